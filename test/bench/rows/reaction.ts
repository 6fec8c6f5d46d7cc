import { EventEmitter, once } from 'node:events';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { sweepCluster } from '../../../lib/operations/sweep.js';
import { systemClock } from '../../../lib/runtime/clock.js';
import { FileStore } from '../../../lib/runtime/embedded/file-store.js';
import { loopbackCertificate } from '../../sandbox/certificate.js';
import { isWrite } from '../../support/aws/actions.js';
import { startOutrigger } from '../../support/processes.js';
import { TOKEN } from '../../support/register.js';
import { insist, note, percentile, range, type Result, seconds } from '../result.js';
import { simulatedStage } from '../simulated-stage.js';
import { awsWorld, NLB } from '../worlds.js';

type World = Awaited<ReturnType<typeof awsWorld>>;
const EVENTS = 20;
const SERVICES = 1000;

/** From the webhook's request for a new Service to the first cloud write, with nothing else to do. */
export async function idle(): Promise<Result[]> {
  const world = await settledWorld(10);
  const server = await serve(world);
  const p95 = { audit: 0, admission: 0 };
  for (const route of ['audit', 'admission'] as const) {
    const delays: number[] = [];
    for (const index of range(EVENTS)) {
      await server.quiet();
      delays.push(await server.timeNewService(`${route}-${index}`, route));
    }
    p95[route] = percentile(delays, 95);
  }
  await server.close();
  return [
    {
      work: 'Event received to first cloud write, idle, `serve`',
      target: 'under 2 s at the 95th percentile',
      measured: `${seconds(p95.audit)} by audit webhook, ${seconds(p95.admission)} by admission webhook`,
      met: Math.max(p95.audit, p95.admission) < 2 * SECOND,
    },
  ];
}

/** The same while a resync is under way, first under ELB's rate limits and then without them. */
export async function busy(): Promise<Result[]> {
  const world = await settledWorld(SERVICES);
  const before = world.aws.requests().length;
  const read = () =>
    world.aws
      .requests()
      .slice(before)
      .filter(({ path, status }) => path === 'elbv2:DescribeListeners' && status === 200).length;
  world.aws.account.options.throttles = true;
  const server = await serve(world, '--sweep-interval', '2s');
  const results: Result[] = [];
  for (const throttles of [true, false]) {
    world.aws.account.options.throttles = throttles;
    const delays: number[] = [];
    for (const index of range(3)) {
      const seen = read();
      await world.until('the resync goes on', () => read() > seen + 5);
      if (read() >= SERVICES) break;
      delays.push(await server.timeNewService(`new-${Number(throttles)}-${index}`, 'audit'));
      note(`${seconds(delays.at(-1)!)}, with ${read()} of ${SERVICES} read`);
      if (read() >= SERVICES) break;
    }
    const slowest = percentile(delays, 100);
    results.unshift({
      work: throttles ? "The same under ELB's rate limits" : 'A new Service during a resync of 1,000 NLBs, `serve`',
      upstream: 'waits for all, by its source',
      target: 'first cloud write within 5 s',
      measured: `${seconds(slowest)}, the slowest of ${delays.length}`,
      met: slowest <= 5 * SECOND,
    });
  }
  await server.close();
  return results;
}

async function settledWorld(services: number): Promise<World> {
  const world = await awsWorld(systemClock);
  // Without groups of their own, NLBs are quicker to build, and take as many calls to read.
  world.configure({});
  await world.joinNode();
  for (const index of range(services)) await world.createService(`s${index}`, NLB);
  // Building with the memory in files would take most of the row's time, so it is copied there afterwards.
  const { engine } = simulatedStage(new Map([[world.clusterName, world]]), systemClock, () => {});
  insist(
    (await sweepCluster(engine, (await engine.cluster(world.clusterName))!, 30 * MINUTE)).settled,
    'the cluster settles',
  );
  engine.disconnect();
  const files = new FileStore(world.stateDir);
  for (const partition of [`cluster/${world.clusterName}`, `ledger/${await world.kubectl.clusterUid()}`])
    for (const { id, value } of await engine.store.list(partition, ''))
      await files.put({ partition, id }, value, undefined);
  return world;
}

/** The built command in a process of its own. */
async function serve(world: World, ...flags: string[]) {
  const { cert, key } = await loopbackCertificate();
  const tls = ['--tls-cert', world.writeFile('cert.pem', cert), '--tls-key', world.writeFile('key.pem', key)];
  const child = startOutrigger(
    [
      'serve',
      '--no-watch',
      ...world.clusterFlags,
      '--state-dir',
      world.stateDir,
      '--listen',
      '127.0.0.1:0',
      ...tls,
      ...flags,
    ],
    { AWS_ENDPOINT_URL: world.aws.url, OUTRIGGER_WEBHOOK_TOKEN: TOKEN },
  );
  process.once('exit', () => void child.close());
  const [, url] = await child.prints(/Listening on (\S+)\. /);
  const seen = new EventEmitter();
  let lastCallAt = Date.now();
  const match = ({ service, path, agent }) => {
    if (agent !== 'scenario') lastCallAt = Date.now();
    if (service === 'aws' && isWrite(path)) seen.emit('cloud write');
    return false;
  };
  for (const { faults } of [world.aws, world.rig.kubernetes]) faults.add({ match, effect: 'drop' });
  world.rig.kubernetes.onWrite((payloads) => seen.emit('event', payloads));

  return {
    quiet: () => world.until('nothing is going on', () => Date.now() - lastCallAt > 300),
    async timeNewService(name: string, route: 'audit' | 'admission'): Promise<number> {
      const [[payloads]] = await Promise.all([once(seen, 'event'), world.createService(name, NLB)]);
      const path = route === 'audit' ? `/audit/${world.clusterName}` : `/admission/${world.clusterName}/${TOKEN}`;
      const start = performance.now();
      const written = once(seen, 'cloud write', { signal: AbortSignal.timeout(120 * SECOND) });
      await world.api.call('POST', url + path, payloads[route], { authorization: `Bearer ${TOKEN}` }, cert);
      await written;
      const delay = performance.now() - start;
      await world.until(`${name} has its address`, () => world.kubectl.address(name));
      return delay;
    },
    async close() {
      await child.close();
      await world.close();
    },
  };
}
