// Two real API servers behind one floating IP, with `outrigger serve` using that address, for a test or a benchmark.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { TOKEN } from '../../support/register.js';
import { condaProgram } from '../install/conda.js';
import { createCertificate } from '../kubernetes/credentials.js';
import { writeKubeconfig } from '../kubernetes/endpoint.js';
import type { Daemon } from '../run/daemon.js';
import { claimPort } from '../run/ports.js';
import { Cluster, type LabNode } from './cluster.js';
import { CONTROL_PLANE_ADDRESS, VISITOR } from './network.js';
import { CONTROL_PLANE, entering, runIn, startIn } from './programs.js';

export const API_PORT = '6443';
const OUTRIGGER = fileURLToPath(new URL('../../../bin/outrigger.js', import.meta.url));

export type Failover = Awaited<ReturnType<typeof startFailover>>;

/** Their etcd is on another machine. The tests, the kubelets and the controller manager use a third API server there. */
export async function startFailover(...serveFlags: string[]) {
  const cluster = await Cluster.start();
  const { tenant, kubectl, rig } = cluster;
  const [a, b] = await Promise.all([cluster.addNode('a'), cluster.addNode('b')]);
  const { id: addressId, floating_ip_address: address } = await cluster.allocateFloatingIp({ port_id: a.portId });
  const serving = rig.authority.issue('/CN=kube-apiserver', address);
  const apiServers = new Map<LabNode, Daemon>();

  function startApiServer(node: LabNode) {
    const flags = [
      ...rig.kubernetes.replicaFlags(CONTROL_PLANE_ADDRESS),
      `--secure-port=${API_PORT}`,
      `--advertise-address=${node.ip}`,
      `--tls-cert-file=${serving.certFile}`,
      `--tls-private-key-file=${serving.keyFile}`,
    ];
    const server = node.machine.startService('kube-apiserver', [
      condaProgram('kubernetes', 'kube-apiserver'),
      ...flags,
    ]);
    apiServers.set(node, server);
    const direct = [`--server=https://${node.ip}:${API_PORT}`, `--tls-server-name=${address}`];
    return server.waitUntilReady(() => succeeds(CONTROL_PLANE, ...direct, 'get', '--raw=/readyz'));
  }

  const endpoint = { url: `https://${address}:${API_PORT}`, ca: fs.readFileSync(rig.authority.own.certFile, 'utf8') };
  const [adminConfig, ownConfig] = [`${cluster.folder}/admin.conf`, `${cluster.folder}/outrigger.conf`];
  writeKubeconfig(adminConfig, { ...endpoint, token: rig.kubernetes.adminToken });

  function succeeds(namespace: string, ...args: string[]): Promise<boolean> {
    const flags = [`--kubeconfig=${adminConfig}`, `--cache-dir=${cluster.folder}/kubectl`, '--request-timeout=1s'];
    return promisify(execFile)('nsenter', [
      ...entering(namespace),
      condaProgram('kubernetes', 'kubectl'),
      ...flags,
      ...args,
    ]).then(
      () => true,
      () => false,
    );
  }
  const kubectlWorks = () => succeeds(VISITOR.namespace, 'get', '--raw=/api/v1/nodes');

  const group = (await tenant.neutron('POST', '/security-groups', { security_group: { name: 'api' } })).security_group;
  const rule = {
    security_group_id: group.id,
    direction: 'ingress',
    protocol: 'tcp',
    port_range_min: API_PORT,
    port_range_max: API_PORT,
  };
  await tenant.neutron('POST', '/security-group-rules', { security_group_rule: rule });
  for (const { name, portId } of [a, b]) {
    const { security_groups } = (await tenant.neutron('GET', `/ports/${portId}`)).port;
    await tenant.neutron('PUT', `/ports/${portId}`, { port: { security_groups: [...security_groups, group.id] } });
    await kubectl.patchNode(name, { metadata: { labels: { 'node-role.kubernetes.io/control-plane': '' } } });
  }
  await Promise.all([cluster.settle(), startApiServer(a), startApiServer(b)]);
  await cluster.until('kubectl works', kubectlWorks);

  // Later flags override earlier ones.
  const flags = [...cluster.cloudFlags, '--controllers', '*,api-failover', '--api-address', address, ...serveFlags];
  const manifests = await cluster.cli(['manifests', ...flags, '--cluster-name', cluster.clusterName, '-o', 'json']);
  writeKubeconfig(ownConfig, { ...endpoint, token: await rig.grant!(manifests.json.items) });
  const own = [
    ...flags,
    '--kubeconfig',
    ownConfig,
    '--cluster-name',
    cluster.clusterName,
    '--state-dir',
    cluster.stateDir,
  ];
  const { certFile, keyFile } = createCertificate(cluster.folder);
  const listen = ['--listen', `127.0.0.1:${await claimPort()}`, '--tls-cert', certFile, '--tls-key', keyFile];
  // It must reach more than loopback. Its namespace leads nowhere but into the lab.
  const serve = startIn(
    CONTROL_PLANE,
    [process.execPath, OUTRIGGER, 'serve', ...own, ...listen],
    `${cluster.folder}/serve.log`,
    {
      OUTRIGGER_WEBHOOK_TOKEN: TOKEN,
    },
  );
  await serve.waitUntilReady(() => serve.log().includes('Listening'));
  const outrigger = (command: string) => runIn(CONTROL_PLANE, [process.execPath, OUTRIGGER, command, ...own]);
  await promisify(execFile)(process.execPath, [OUTRIGGER, 'sweep', ...own]);

  return {
    cluster,
    a,
    b,
    address,
    serve,
    outrigger,
    kubectlWorks,
    startApiServer,
    killApiServer: (node: LabNode) => apiServers.get(node)!.stop(),
    /** Its `revision_number` counts the writes to it. */
    floatingIp: async () => (await tenant.neutron('GET', `/floatingips/${addressId}`)).floatingip,
    /** Drops all that Outrigger sends to the API servers while `work` runs. Everyone else still reaches them. */
    async withoutPath(work: () => Promise<unknown>) {
      const match = ['OUTPUT', '-d', [address, a.ip, b.ip].join(), '-p', 'tcp', '--dport', API_PORT, '-j', 'DROP'];
      runIn(CONTROL_PLANE, ['iptables', '--append', ...match]);
      await work().finally(() => runIn(CONTROL_PLANE, ['iptables', '--delete', ...match]));
    },
    async close() {
      await serve.stop();
      await cluster.close();
    },
  };
}
