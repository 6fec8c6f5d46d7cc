// A StatefulSet's only Pod behind a public load balancer, with `outrigger serve` running, for a test or a benchmark.
import { startOutrigger } from '../../support/processes.js';
import { TOKEN } from '../../support/register.js';
import { createCertificate } from '../kubernetes/credentials.js';
import { claimPort } from '../run/ports.js';
import { Cluster, type LabNode } from './cluster.js';
import { VISITOR } from './network.js';
import { send } from './traffic.js';
import { podTemplate } from './workload.js';

export type Rescue = Awaited<ReturnType<typeof startRescue>>;

export async function startRescue(controllers: string[], ...serveFlags: string[]) {
  const cluster = await Cluster.start(...controllers);
  const nodes = await Promise.all(['a', 'b'].map((label) => cluster.addNode(label)));
  await cluster.expose('db', 'db');
  await cluster.settle();
  await cluster.kubectl.call('POST', '/apis/apps/v1/namespaces/default/statefulsets', {
    metadata: { name: 'db' },
    spec: { selector: { matchLabels: { app: 'db' } }, template: podTemplate('db') },
  });
  await cluster.until('the Pod is ready', async () => (await cluster.endpointNodes('db')).length === 1);
  const target = await cluster.targetOf('db');
  await cluster.traffic(VISITOR, target);

  const { certFile, keyFile } = createCertificate(cluster.folder);
  const listen = ['--listen', `127.0.0.1:${await claimPort()}`, '--tls-cert', certFile, '--tls-key', keyFile];
  const argv = ['serve', ...cluster.clusterFlags, '--state-dir', cluster.stateDir, ...listen, ...serveFlags];
  const serve = startOutrigger(argv, { OUTRIGGER_WEBHOOK_TOKEN: TOKEN });
  await serve.prints(/Listening/);

  return {
    cluster,
    serve,
    target,
    /** The Node that has the Pod, and the other one. */
    async roles(): Promise<[LabNode, LabNode]> {
      const [host] = await cluster.endpointNodes('db');
      const [a, b] = nodes as [LabNode, LabNode];
      return a.name === host ? [a, b] : [b, a];
    },
    /** Resolves once a request from outside is answered by a Pod on that Node. */
    answersFrom: ({ name }: LabNode, timeoutMs = 400_000) =>
      cluster.until(
        `the Pod answers from ${name}`,
        async () =>
          (await cluster.endpointNodes('db')).includes(name) && (await send(VISITOR, target, 8)).nodes.includes(name),
        timeoutMs,
      ),
    /** The hypervisor's part in a power-off that Outrigger has asked of Nova. */
    async awaitPowerOff({ id, machine }: LabNode) {
      const isOff = async () => (await cluster.tenant.nova('GET', `/servers/${id}`)).server.status === 'SHUTOFF';
      await cluster.until('Nova has stopped the server', isOff, 400_000);
      await machine.cutPower();
    },
    async close() {
      await serve.close();
      await cluster.close();
    },
  };
}
