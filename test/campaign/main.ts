import { availableParallelism } from 'node:os';
import { InvalidArgumentError, Option, program } from 'commander';
import pLimit from 'p-limit';
import { breakGuards } from './break-guards.js';
import { FAILOVER_STORIES } from './failover/stories.js';
import { GUARDS } from './guards.js';
import { runJob, withWorker } from './launch.js';
import { POOL_STORIES } from './pools/stories.js';
import { STORIES } from './rescue/stories.js';
import { SCENARIOS } from './scenarios.js';
import type { Failure, Tally } from './worker.js';

const CLOUDS = ['aws', 'azure', 'openstack'];
const HISTORIES = 3400;
const FAILOVERS = 200;
const POOLS = 100;
const RESCUES = 100;

function whole(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

const flags = program
  .name('npm run test:faults --')
  .description('Runs every fault point and all histories, or only those that the flags name.')
  .addOption(new Option('--cloud <names...>').choices(CLOUDS).default(CLOUDS))
  .option(
    '--point <points...>',
    `SCENARIO[:CALL[:EFFECT]], where * is any, and CALL is a position or some text of the call. Scenarios: ${Object.keys({ ...SCENARIOS, ...POOL_STORIES, ...STORIES, ...FAILOVER_STORIES }).join(', ')}`,
  )
  .option('--seed <number>', "the first history's", whole, 1)
  .option('--count <number>', `histories per cloud (default: ${HISTORIES})`, whole)
  .option('--rescues <number>', `histories of dead and hung Nodes per cloud (default: ${RESCUES})`, whole)
  .option('--failovers <number>', `histories of the API address on AWS and OpenStack (default: ${FAILOVERS})`, whole)
  .option('--pools <number>', `histories of an address pool per cloud (default: ${POOLS})`, whole)
  .option('--workers <number>', 'processes at a time', whole, availableParallelism())
  .option('--bail <number>', 'failures after which a worker stops', whole, 20)
  .option('--minutes <number>', 'stop after this long', whole, 24 * 60)
  .addOption(new Option('--break [guards...]', 'break each guard, and expect a failure').choices(Object.keys(GUARDS)))
  .option('--trace', 'print every call', false)
  .parse()
  .opts();

if (flags.break) process.exit((await breakGuards(flags.break === true ? Object.keys(GUARDS) : flags.break)) ? 0 : 1);

const isWhole = [flags.point, flags.count, flags.rescues, flags.failovers, flags.pools].every(
  (flag) => flag === undefined,
);
const [points, count] = isWhole ? [['*'], HISTORIES] : [flags.point ?? [], flags.count ?? 0];
const rescues = isWhole ? RESCUES : (flags.rescues ?? 0);
const failovers = isWhole ? FAILOVERS : (flags.failovers ?? 0);
const pools = isWhole ? POOLS : (flags.pools ?? 0);
const shards = flags.trace ? 1 : Math.ceil(flags.workers / flags.cloud.length);

function print({ message, replay }: Failure): void {
  console.log(`FAILED ${message}\n  Replay: npm run test:faults -- ${replay} --trace`);
}

await withWorker([], async (bundle) => {
  const limit = pLimit(flags.workers);
  const { seed, bail, trace } = flags;
  const until = Date.now() + flags.minutes * 60_000;
  const ran = await Promise.all(
    flags.cloud.map(async (cloud: string) => {
      const job = { cloud, points, seed, count, pools, rescues, failovers, bail, until, trace, stride: shards };
      const tallies = await limit.map(Array.from({ length: shards }), (_, offset) =>
        runJob(bundle, { ...job, offset }, print),
      );
      const sum = (of: (tally: Tally) => number) => tallies.reduce((total, tally) => total + of(tally), 0);
      const share = (kind: 'points' | 'histories') =>
        `${sum(({ done }) => done[kind])} of ${sum(({ planned }) => planned[kind])}`;
      const failures = sum((tally) => tally.failures.length);
      const seconds = Math.round(sum(({ cpuMs }) => cpuMs) / 1000);
      console.log(
        `${cloud}: ${share('points')} fault points, ${share('histories')} histories, ${failures} failures, ${seconds} s of CPU`,
      );
      if (failures > 0) process.exitCode = 1;
      return sum(({ planned }) => planned.points + planned.histories) + failures;
    }),
  );
  if (ran.every((trials) => trials === 0)) program.error('No fault point or history matches these flags.');
});
