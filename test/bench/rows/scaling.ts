import { growth } from '../growth.js';
import { insist, note, range, type Result, seconds } from '../result.js';
import { SkippingClock, startStage, type Usage } from '../stage.js';
import { addNodes, awsWorld, azureWorld, NLB, openStackWorld } from '../worlds.js';

const SERVICES = 20;
const CLUSTERS = 2;
/** The median counts: a small resync is so short that one garbage collection can double it. */
const RESYNCS = 5;

/** A cluster with one Node and so many new Services. */
const CLOUDS = {
  async AWS(clock: SkippingClock, count: number) {
    const world = await awsWorld(clock);
    await world.joinNode();
    for (const index of range(count)) await world.createService(`s${index}`, NLB);
    return world;
  },
  async Azure(clock: SkippingClock, count: number) {
    const world = await azureWorld(clock, 0);
    await world.joinInstance('set', 0);
    for (const index of range(count)) await world.createService(`s${index}`);
    return world;
  },
  async OpenStack(clock: SkippingClock, count: number) {
    const world = await openStackWorld(clock);
    await world.joinNode('node');
    for (const index of range(count)) await world.kubectl.createService(`s${index}`);
    return world;
  },
};

export function services(): Promise<Result[]> {
  return buildAndResync(CLOUDS, SERVICES);
}

/** Up to the 600 frontends that a load balancer takes. Only a pool of addresses can have that many rules. */
export function azureServices({ throttles = true } = {}): Promise<Result[]> {
  async function Azure(clock: SkippingClock, count: number) {
    const world = await CLOUDS.Azure(clock, count);
    world.configure({ loadBalancerBackendPoolConfigurationType: 'nodeIP' });
    // ARM throttles the larger run alone, which therefore also tries Services again.
    if (!throttles) world.azure.buckets.take = () => {};
    return world;
  }
  return buildAndResync({ Azure }, 60);
}

/** The `reconcile` bundle builds the load balancers, then reads them in full. */
async function buildAndResync(clouds: Partial<typeof CLOUDS>, few: number): Promise<Result[]> {
  const clock = new SkippingClock();
  const stage = await startStage(clock);
  const results: Result[] = [];
  for (const [cloud, make] of Object.entries(clouds)) {
    let reconcile: ReturnType<typeof stage.start> | undefined;
    const runs: Usage[] = [];
    const resyncs: Usage[] = [];
    // The first run warms the process up, which would otherwise flatter the ratio.
    for (const [index, count] of [few, few, 10 * few].entries()) {
      const world = await make(clock, count);
      world.clusterName = `${cloud.toLowerCase()}-${index}`;
      await stage.add(world);
      reconcile ??= stage.start('reconcile');
      const built = await stage.settle(reconcile, world.clusterName);
      const reads: (Usage & { writes: number })[] = [];
      while (reads.length < RESYNCS) reads.push(await stage.settle(reconcile, world.clusterName));
      insist(built.writes > count && reads.every(({ writes }) => writes === 0), 'only the first sweep writes');
      const read = reads.toSorted((left, right) => left.cpuMs - right.cpuMs)[RESYNCS >> 1]!;
      note(`${cloud}, ${count} Services: ${seconds(built.cpuMs)} of CPU to build, ${seconds(read.cpuMs)} to read`);
      runs.push({ ...read, cpuMs: built.cpuMs + read.cpuMs });
      resyncs.push(read);
      await world.close();
    }
    await reconcile?.close();
    results.push(growth(`Services, ${few} to ${10 * few} (${cloud}, build and resync)`, runs[1]!, runs[2]!));
    results.push(growth(`Services, ${few} to ${10 * few} (${cloud}, resync alone)`, resyncs[1]!, resyncs[2]!));
  }
  await stage.close();
  return results;
}

/** One warm process reads every cluster in full. Each has an account of its own. */
export async function clusters(): Promise<Result[]> {
  const clock = new SkippingClock();
  const stage = await startStage(clock);
  const builder = stage.start('reconcile');
  const worlds: Awaited<ReturnType<typeof awsWorld>>[] = [];
  for (let round = 0; round < 10 * CLUSTERS; round++) {
    const world = await awsWorld(clock, String(1e11 + round));
    worlds.push(world);
    await addNodes(world, 5);
    await world.createService('web', NLB);
    await stage.add(world);
    await stage.settle(builder, world.clusterName);
  }
  await builder.close();
  const names = worlds.map(({ clusterName }) => clusterName);
  async function measure(count: number) {
    const reconcile = stage.start('reconcile');
    // As many reads to warm up for either size.
    for (let round = 0; round < names.length / count; round++) await stage.fullRead(reconcile, names.slice(0, count));
    return stage.fullRead(reconcile, names.slice(0, count)).finally(() => reconcile.close());
  }
  const [few, many] = [await measure(CLUSTERS), await measure(names.length)];
  await Promise.all([stage.close(), ...worlds.map((world) => world.close())]);
  return [growth(`clusters, ${CLUSTERS} to ${names.length} (AWS, resync)`, few, many)];
}
