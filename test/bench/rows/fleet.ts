import { pendingResync } from '../../../lib/engine/schedule/resync.js';
import { StateStore } from '../../../lib/engine/state/store.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { sweepCluster } from '../../../lib/operations/sweep.js';
import { startAws } from '../../sandbox/aws/index.js';
import { startRig } from '../../sandbox/rig.js';
import { AwsWorld } from '../../support/aws/world.js';
import { EventClock } from '../event-clock.js';
import { insist, median, note, percentile, range, type Result, seconds } from '../result.js';
import { simulatedStage } from '../simulated-stage.js';

const CLUSTERS = 200;
const BALANCERS = 10;
/** With the edited cluster's, the account's lists then have five pages, as 2,000 load balancers do in pages of 400. */
const [EDITED_BALANCERS, PAGE_SIZE] = [3, 3];
const PERIODS_WANTED = 20;
/** ELBv2 has one bucket for an account's reads in a region, refilled at this rate. Classic and EC2 have their own. */
const READS_PER_SECOND = 10;
const SLOWEST_EDIT_MS = 5 * SECOND;
const MOST_TIMES_FLOOR = 1.3;
const LONGEST_RUN_MS = 90 * MINUTE;
/** Falls on a different second of each minute, so that changes meet every phase of the schedule. */
const CHANGE_EVERY_MS = 97 * SECOND;
const minutes = (ms: number) => `${(ms / MINUTE).toFixed(1)} min`;

/** The fewest ELBv2 reads that show every part of every NLB once, if all clusters could share every call. */
function fewestReads(): number {
  const [balancers, targetGroups] = [CLUSTERS * BALANCERS, CLUSTERS * BALANCERS];
  const pages = Math.ceil(balancers / 400) + Math.ceil(targetGroups / 400);
  const tags = Math.ceil((balancers + targetGroups) / 20);
  // DescribeListeners, DescribeLoadBalancerAttributes and DescribeTargetHealth each take a single ARN.
  return pages + tags + 2 * balancers + targetGroups;
}

/**
 * Many clusters share one account's rate limits, in simulated time, while another is edited now and then. They are
 * one cluster under many names: a settled cluster only reads, so that makes the same calls for far less CPU.
 */
export async function fleet(): Promise<Result[]> {
  const clock = new EventClock();
  const aws = await startAws({ clock, accountPageSize: PAGE_SIZE });
  const worlds = new Map<string, AwsWorld>();
  const names = range(CLUSTERS).map((index) => `cluster-${index}`);
  const finished = new Map(names.map((name) => [name, new Set<number>()]));
  const warnings: string[] = [];
  let onWrite = () => {};
  const { engine, queue } = simulatedStage(worlds, clock, (activity) => {
    if (activity.type === 'warning') warnings.push(activity.message);
    if (activity.type === 'write' && activity.change.resource.kind !== 'Service') onWrite();
  });
  const { store } = engine;
  const wake = (some: string[]) => queue.send(some.map((cluster) => ({ cluster, lane: 'services', at: clock.now() })));
  const settle = async (name: string) =>
    insist((await sweepCluster(engine, (await engine.cluster(name))!, 10 * MINUTE)).settled, `${name} settles`);

  async function addCluster(name: string, balancers: number) {
    const world = await new AwsWorld(await startRig({ clock }), aws).build();
    worlds.set(name, world);
    await world.joinNode();
    for (const number of range(balancers)) await world.createService(`s${number}`, { type: 'nlb' });
    await settle(name);
    return world;
  }

  async function build() {
    const [edited, model] = [await addCluster('edited', EDITED_BALANCERS), await addCluster('model', BALANCERS)];
    await clock.sleep(2 * MINUTE);
    for (const name of worlds.keys()) await settle(name);
    for (const name of names) {
      worlds.set(name, model);
      for (const { id, value } of await store.list('cluster/model', ''))
        await store.put({ partition: `cluster/${name}`, id }, value, undefined);
    }
    return edited;
  }
  const edited = await clock.drive(build());
  const [start, callsBefore] = [clock.now(), aws.requests().length];
  aws.account.options.throttles = queue.isOpen = true;

  /** Notes a finished resync. Reconciles that would find none due make no cloud call, and are left out. */
  async function isDue(name: string): Promise<boolean> {
    const { fullReads, turn, tallies } = (await new StateStore(store, name).workQueues.get('services'))!.progress!;
    const ends = Object.values(fullReads).map(({ finishedAt = 0 }) => finishedAt);
    if (Math.min(...ends) > start && tallies.length === 0) finished.get(name)?.add(Math.max(...ends));
    const cluster = (await engine.cluster(name))!;
    const isWaiting = (turn?.at ?? 0) > clock.now();
    return !isWaiting && Object.values(fullReads).some((last) => pendingResync(last, cluster, clock.now(), 0));
  }
  const unread = () => [...finished.values()].filter(({ size }) => size === 0).length;
  // Until a cluster has made a light resync, its slots are sized for a listing. Its first rounds are not typical.
  const periods = () =>
    [...finished.values()].flatMap(([, , third, fourth]) => (third && fourth ? [fourth - third] : []));

  const delays: number[] = [];
  async function edit() {
    for (await clock.sleep(CHANGE_EVERY_MS); queue.isOpen; await clock.sleep(CHANGE_EVERY_MS)) {
      await edited.annotate('s0', { 'cross-zone-load-balancing-enabled': String(delays.length % 2 === 0) });
      const [at, index] = [clock.now(), delays.push(Infinity) - 1];
      onWrite = () => (delays[index] = Math.min(delays[index]!, clock.now() - at));
      await wake(['edited']);
    }
  }
  async function schedule() {
    const isOver = () => unread() === 0 && periods().length >= PERIODS_WANTED && delays.at(-1) !== Infinity;
    for (let age = 0; !isOver() && age < LONGEST_RUN_MS; age += MINUTE) {
      const due = await Promise.all(names.map(isDue));
      await wake(names.filter((_, index) => due[index]));
      if (age % (5 * MINUTE) === 0) note(`${minutes(age)}: ${unread()} clusters are still to be read`);
      await clock.sleep(MINUTE);
    }
    queue.isOpen = false;
  }
  void edit();
  await clock.drive(schedule());

  const calls = aws.requests().slice(callsBefore);
  const answered = calls.filter(({ path, status }) => path.startsWith('elbv2:Describe') && status === 200).length;
  const throttled = calls.filter(({ status }) => status >= 400).length;
  note(`${minutes(clock.now() - start)}: ${answered} ELBv2 reads, ${throttled} calls throttled`);
  note(`The edits were written after ${delays.map((ms) => (ms / SECOND).toFixed(1)).join(', ')} s`);
  for (const warning of new Set(warnings)) note(warning);
  engine.disconnect();
  await Promise.all([aws.close(), ...[...new Set(worlds.values())].map((world) => world.close())]);
  const slowest = percentile(delays, 100);
  const floorMs = (fewestReads() / READS_PER_SECOND) * SECOND;
  const periodMs = periods().length > 0 ? median(periods()) : Infinity;
  note(`The floor is ${fewestReads()} ELBv2 reads at ${READS_PER_SECOND} a second`);
  const drift = `${minutes(periodMs)} between resyncs, which is ${(periodMs / floorMs).toFixed(2)} times the floor`;
  return [
    {
      work: `${CLUSTERS} clusters of ${BALANCERS} NLBs in one account, under ELB's rate limits (simulated time)`,
      target: `every resync finishes, within ${MOST_TIMES_FLOOR} times the floor of ${minutes(floorMs)}; changes go first`,
      measured: `${CLUSTERS - unread()} of ${CLUSTERS} finished; ${drift}; an edit is written after ${seconds(median(delays))}, and the slowest of ${delays.length} after ${seconds(slowest)}`,
      met:
        unread() === 0 && warnings.length === 0 && slowest < SLOWEST_EDIT_MS && periodMs <= MOST_TIMES_FLOOR * floorMs,
    },
  ];
}
