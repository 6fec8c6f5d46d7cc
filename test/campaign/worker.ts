// Runs its share of one cloud's trials, and tells its parent of each.
import { rmSync } from 'node:fs';
import { Chance, seedIds } from './chance.js';
import type { Restore } from './checkpoint.js';
import { Cluster } from './cluster.js';
import { FAILOVER_STORIES } from './failover/stories.js';
import { Failovers } from './failover/trials.js';
import { Histories } from './histories.js';
import { Violation } from './invariants.js';
import { FaultPoints, type Point } from './points.js';
import { prepare } from './pools/ground.js';
import { POOL_STORIES } from './pools/stories.js';
import * as pools from './pools/trials.js';
import { STORIES } from './rescue/stories.js';
import { Rescues } from './rescue/trials.js';
import { Run } from './run.js';
import { SCENARIOS } from './scenarios.js';
import { simulateTimers } from './simulation.js';
import { bypassSockets } from './wire.js';

export interface Job {
  cloud: string;
  /** Each is `scenario`, or `scenario:call:effect`, where `*` is any, and a call is a position or part of a label. */
  points: string[];
  seed: number;
  count: number;
  /** How many histories of dead and hung Nodes. */
  rescues: number;
  /** How many histories of the API address. */
  failovers: number;
  /** How many histories of an address pool. */
  pools?: number;
  /** It takes every `stride`th trial, from `offset` on. */
  stride: number;
  offset: number;
  /** It stops after this many failures. */
  bail: number;
  /** It starts no trial after this time. */
  until: number;
  trace: boolean;
}

export interface Failure {
  /** Missing if the campaign itself broke. */
  promise?: string;
  message: string;
  /** The flags that replay it. */
  replay: string;
}

export interface Tally {
  planned: Record<Trial['kind'], number>;
  done: Record<Trial['kind'], number>;
  cpuMs: number;
  failures: Failure[];
}

function isNamed(point: Point, call = '*', effect = '*'): boolean {
  const isCall = /^\d+$/.test(call) ? point.call === Number(call) : call === '*' || point.label.includes(call);
  return isCall && (effect === '*' || effect === point.effect);
}

function patternsFor({ points }: Job, scenario: string): string[][] {
  const matches = (wanted = '') =>
    wanted.endsWith('*') ? scenario.startsWith(wanted.slice(0, -1)) : wanted === scenario;
  return points.map((each) => each.split(':')).filter(([wanted]) => matches(wanted));
}

function named(points: Point[], patterns: string[][]): Point[] {
  return points.filter((point) => patterns.some(([, call, effect]) => isNamed(point, call, effect)));
}

interface Trial {
  kind: 'points' | 'histories';
  replay: string;
  run(): Promise<void>;
}

/** Resolves to false, and reports why, if the action fails. */
type Attempt = (replay: string, action: () => Promise<unknown>) => Promise<boolean>;

async function trialsOf(job: Job, cluster: Cluster, attempt: Attempt): Promise<Trial[]> {
  const trials: Trial[] = [];
  const first = new Run(cluster);
  if (!(await attempt('--count 1', () => first.edit({ node: 0, to: 'ready' }).then(() => first.finish())))) return [];
  const base = cluster.checkpoint();
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    const patterns = patternsFor(job, name);
    if (patterns.length === 0 || scenario.clouds?.includes(job.cloud) === false) continue;
    base();
    await attempt(`--point ${name}`, async () => {
      const found = await FaultPoints.of(cluster, scenario);
      for (const point of named(found.points, patterns))
        trials.push({
          kind: 'points',
          replay: `--point ${name}:${point.call}:${point.effect}`,
          run: () => found.try(point),
        });
    });
  }
  trials.push(...(await rescueTrialsOf(job, cluster, base, attempt)));
  trials.push(...(await failoverTrialsOf(job, cluster, base, attempt)));
  trials.push(...(await poolTrialsOf(job, cluster, base, attempt)));
  if (job.count === 0) return trials;
  await attempt('--count 1', async () => {
    const histories = await Histories.on(cluster, base);
    for (let seed = job.seed; seed < job.seed + job.count; seed++)
      trials.push({ kind: 'histories', replay: `--seed ${seed} --count 1`, run: () => histories.try(seed) });
  });
  return trials;
}

async function rescueTrialsOf(job: Job, cluster: Cluster, base: Restore, attempt: Attempt): Promise<Trial[]> {
  const trials: Trial[] = [];
  const stories = Object.entries(STORIES).filter(([name]) => patternsFor(job, name).length > 0);
  if (stories.length + job.rescues === 0) return trials;
  const rescues = await Rescues.on(cluster, base);
  for (const [name, story] of stories) {
    await attempt(`--point ${name}`, async () => {
      for (const point of named(await rescues.pointsOf(story), patternsFor(job, name))) {
        const replay = `--point ${name}:${point.call}:${point.effect}`;
        trials.push({ kind: 'points', replay, run: () => rescues.try(story, point) });
      }
    });
  }
  for (let seed = job.seed; seed < job.seed + job.rescues; seed++)
    trials.push({ kind: 'histories', replay: `--seed ${seed} --rescues 1`, run: () => rescues.tryHistory(seed) });
  return trials;
}

async function failoverTrialsOf(job: Job, cluster: Cluster, base: Restore, attempt: Attempt): Promise<Trial[]> {
  const trials: Trial[] = [];
  const stories = Object.entries(FAILOVER_STORIES).filter(([name]) => patternsFor(job, name).length > 0);
  const failovers = stories.length + job.failovers > 0 && (await Failovers.on(cluster, base));
  if (!failovers) return trials;
  for (const [name, story] of stories) {
    await attempt(`--point ${name}`, async () => {
      for (const point of named(await failovers.pointsOf(story), patternsFor(job, name))) {
        const replay = `--point ${name}:${point.call}:${point.effect}`;
        trials.push({ kind: 'points', replay, run: () => failovers.try(story, point) });
      }
    });
  }
  for (let seed = job.seed; seed < job.seed + job.failovers; seed++)
    trials.push({ kind: 'histories', replay: `--seed ${seed} --failovers 1`, run: () => failovers.tryHistory(seed) });
  return trials;
}

async function poolTrialsOf(job: Job, cluster: Cluster, base: Restore, attempt: Attempt): Promise<Trial[]> {
  const trials: Trial[] = [];
  const stories = Object.entries(POOL_STORIES).filter(([name]) => patternsFor(job, name).length > 0);
  if (stories.length === 0 && !job.pools) return trials;
  const ground = await prepare(job.cloud, cluster, base);
  for (const [name, story] of stories) {
    await attempt(`--point ${name}`, async () => {
      for (const point of named(await pools.pointsOf(ground, story), patternsFor(job, name))) {
        const replay = `--point ${name}:${point.call}:${point.effect}`;
        trials.push({ kind: 'points', replay, run: () => pools.tryPoint(ground, story, point) });
      }
    });
  }
  for (let seed = job.seed; seed < job.seed + (job.pools ?? 0); seed++)
    trials.push({ kind: 'histories', replay: `--seed ${seed} --pools 1`, run: () => pools.tryHistory(ground, seed) });
  return trials;
}

async function work(job: Job): Promise<Tally> {
  const failures: Failure[] = [];
  const attempt: Attempt = (replay, action) =>
    action().then(
      () => true,
      (error) => {
        const { promise, message } = error instanceof Violation ? error : { promise: undefined, message: error.stack };
        failures.push({ promise, message, replay: `--cloud ${job.cloud} ${replay}` });
        process.send!({ failure: failures.at(-1) });
        return false;
      },
    );
  const cluster = await Cluster.start(job.cloud);
  // Nothing that a trial needs is on disk.
  rmSync(cluster.bed.world.folder, { recursive: true });
  // Shuffled, so that a run that is cut short is an even sample.
  const order = new Chance(1);
  const trials = (await trialsOf(job, cluster, attempt))
    .map((trial) => ({ ...trial, place: order.word() }))
    .toSorted((left, right) => left.place - right.place)
    .filter((_, index) => index % job.stride === job.offset);
  const planned = { points: 0, histories: 0 };
  const done = { ...planned };
  Run.trace = job.trace ? console.log : undefined;
  for (const trial of trials) {
    planned[trial.kind]++;
    if (failures.length >= job.bail || Date.now() > job.until) continue;
    await attempt(trial.replay, () => trial.run());
    done[trial.kind]++;
  }
  const { user, system } = process.cpuUsage();
  return { planned, done, failures, cpuMs: (user + system) / 1000 };
}

seedIds();
simulateTimers();
bypassSockets();
process.once('disconnect', () => process.exit());
process.send!({ tally: await work(JSON.parse(process.argv[2]!)) }, () => process.exit());
