// Built `serve` processes on a real PostgreSQL, with a simulated cluster and cloud in real time.
import { once } from 'node:events';
import https from 'node:https';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { systemClock } from '../../lib/runtime/clock.js';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { startRig } from '../sandbox/rig.js';
import { OpenStackWorld } from '../support/openstack/world.js';
import { startOutrigger } from '../support/processes.js';
import { TOKEN } from '../support/register.js';
import type { LabPostgres } from './postgres.js';

/** A way to the database that can fall silent, as a dead machine does: it then passes on no data, FIN or reset. */
async function startLink(port: number) {
  const sockets = new Set<net.Socket>();
  let isSilent = false;
  function join(from: net.Socket, to: net.Socket) {
    sockets.add(from);
    from.on('error', () => undefined);
    from.on('data', (data) => isSilent || to.write(data));
    from.on('close', () => isSilent || to.destroy());
  }
  const server = net.createServer((near) => {
    const far = net.connect(port, '127.0.0.1');
    join(near, far);
    join(far, near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as net.AddressInfo).port,
    setSilent: (silent: boolean) => void (isSilent = silent),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** No scheduled sweep comes after the first, so only an event or a takeover starts work. */
export async function startFleet(postgres: LabPostgres) {
  const database = await postgres.createDatabase();
  const env = { OUTRIGGER_STATE_URL: database.url, OUTRIGGER_STATE_KEY: 'a1'.repeat(32) };
  const rig = await startRig({ clock: systemClock });
  const world = new OpenStackWorld(rig, await rig.openStack({ buildMs: 0, updateMs: 0 }));
  const opened: { close(): unknown }[] = [world];
  const { cert, key } = await loopbackCertificate();
  const tls = ['--tls-cert', world.writeFile('crt', cert), '--tls-key', world.writeFile('key', key)];
  /** In a process of its own, since jest refuses imports on demand once any of the concurrent tests has ended. */
  async function run(...argv: string[]) {
    const variables = { ...env, OUTRIGGER_WEBHOOK_TOKEN: TOKEN };
    const result = await startOutrigger([...argv, '--cluster', 'prod'], variables).exited;
    if (result.code !== 0) throw new Error(result.stderr + result.stdout);
  }
  await world.joinNode('a');
  await run('cluster', 'add', ...world.clusterFlags, '--mode', 'sole');
  await run('sweep');

  const lanes = async () =>
    (await database.sql(`SELECT doc FROM outrigger_records WHERE id LIKE 'lane/%'`)).map(
      ({ doc }) => JSON.parse(doc).data,
    );
  /** Until every work queue has been reconciled since then, and none is locked. */
  const reconciledSince = (time: number) =>
    world.until('it has reconciled', async () =>
      (await lanes()).every(({ lock, coveredThrough }) => !lock && coveredThrough >= time),
    );

  async function startReplica() {
    const link = await startLink(postgres.port);
    const startedAt = Date.now();
    const serve = startOutrigger(['serve', '--listen', '127.0.0.1:0', ...tls, '--sweep-interval', '1h', '--no-watch'], {
      ...env,
      OUTRIGGER_STATE_URL: database.url.replace(`:${postgres.port}/`, `:${link.port}/`),
    });
    opened.push(link, serve);
    const [url] = await serve.prints(/https:\/\/127.0.0.1:\d+/);
    await reconciledSince(startedAt);
    async function request(method: string, path: string, body?: object) {
      const headers = { 'content-type': 'application/json', authorization: `Bearer ${TOKEN}` };
      const sent = https.request(url + path, { method, headers, ca: cert, agent: false });
      const [reply] = await once(sent.end(JSON.stringify(body)), 'response');
      return { status: reply.statusCode, text: await text(reply) };
    }
    const event = (resource: string) => ({
      stage: 'ResponseComplete',
      verb: 'create',
      objectRef: { resource, name: 'any' },
      responseStatus: { code: 201 },
    });
    const batch = { apiVersion: 'audit.k8s.io/v1', kind: 'EventList', items: ['services', 'nodes'].map(event) };
    return {
      ...serve,
      link,
      health: () => request('GET', '/healthz'),
      wake: () => request('POST', '/audit/prod', batch),
    };
  }

  return {
    world,
    run,
    startReplica,
    reconciledSince,
    /** To the API server and the cloud, by the product. */
    writes: () =>
      [...rig.kubernetes.requests(), ...world.openstack.requests()].filter(
        ({ method, path, agent }) => method !== 'GET' && agent.startsWith('outrigger/') && !path.includes('/tokens'),
      ),
    /** Runs `act` when the next load balancer's create has arrived, and before it is answered. */
    duringCreate: (act: () => unknown) =>
      new Promise<void>((resolve) => {
        world.openstack.faults.add({
          match: ({ method, service }) => method === 'POST' && service === 'octavia',
          times: 1,
          effect: { before: async () => Promise.resolve(act()).then(() => resolve()) },
        });
      }),
    close: async () => {
      for (const each of opened.toReversed()) await each.close();
    },
  };
}
