import { resolve } from 'node:path';
import { pendingResync } from '../../lib/engine/schedule/resync.js';
import { StateStore } from '../../lib/engine/state/store.js';
import { type Clock, MINUTE, SECOND } from '../../lib/model/clock.js';
import { type Cluster, DEFAULT_SETTINGS, needsAttention } from '../../lib/model/cluster.js';
import { chunks } from '../../lib/model/collections.js';
import { type WorkQueue } from '../../lib/model/work-queue.js';
import { registryOf } from '../../lib/operations/registry.js';
import { systemClock } from '../../lib/runtime/clock.js';
import { resourcesOf } from '../../lib/runtime/deployed/aws.js';
import { DynamoStore } from '../../lib/runtime/deployed/dynamo-store.js';
import { SecretsManager } from '../../lib/runtime/deployed/secrets-manager.js';
import { awsRuntime } from '../lab/tools.js';
import { STAGE, startAwsServices } from '../support/aws-services.js';
import { startEnvironment } from '../support/lambda/execution-environment.js';
import { arn } from '../support/lambda/stack.js';
import { TOKEN } from '../support/register.js';
import { startRelay } from '../support/relay.js';
import type { World } from '../support/world.js';
import { insist } from './result.js';
import { memoryMbOf, TEMPLATE, timeoutOf } from './template.js';

/** Those of the usual controllers. */
export const WORK_QUEUES = ['nodes', 'services'];

export interface Usage {
  cpuMs: number;
  wallMs: number;
  /** Of the process so far. */
  peakMb: number;
}

/** Real time, which can be put forward. A function is told of that with each invocation. */
export class SkippingClock implements Clock {
  aheadMs = 0;
  now = () => Date.now() + this.aheadMs;
  sleep = (ms: number) => systemClock.sleep(ms);
}

/** A handler under AWS's runtime client, with the memory and the timeout of the function of that name. */
export function startLambda(file: string, name: string, clock: SkippingClock, env: object = {}) {
  const folder = process.env.OUTRIGGER_BENCH_PROFILES;
  const runtime = awsRuntime();
  runtime.node.push(...(folder ? ['--cpu-prof', `--cpu-prof-dir=${resolve(folder)}`] : []));
  const properties = {
    Arn: arn('lambda', `function:${name}`),
    FunctionName: name,
    Handler: 'test/bench/measured.handler',
    MemorySize: memoryMbOf(name),
    Timeout: timeoutOf(name),
  };
  const inherited = Object.entries(process.env).filter(([variable]) => /^(AWS_|OUTRIGGER_)/.test(variable));
  const variables = { ...Object.fromEntries(inherited), ...env, MEASURED_FILE: resolve(file) };
  const surroundings = { runtime, env: variables, now: clock.now };
  const started = startEnvironment(properties, resolve(), surroundings, (text) => (lambda.logBytes += text.length));
  const lambda = {
    logBytes: 0,
    async invoke(event: unknown) {
      const environment = await started;
      return { ...(await environment.invoke({ event, aheadMs: clock.aheadMs })), peakMb: environment.peakMb() };
    },
    async close() {
      const environment = await started;
      if (folder) await environment.invoke({ isLast: true }).catch(() => {});
      await environment.close();
    },
  };
  return lambda;
}

export type Lambda = ReturnType<typeof startLambda>;
export type Stage = Awaited<ReturnType<typeof startStage>>;

/** The real bundles, over dynalite, fauxqs and our Secrets Manager. */
export async function startStage(clock: SkippingClock) {
  const aws = await startAwsServices();
  // `cluster add` asks Lambda for the webhook's URL.
  const lambdaApi = await startRelay(async () => ({ status: 200, body: { FunctionUrl: 'https://127.0.0.1:9/' } }));
  Object.assign(process.env, aws.env, {
    AWS_ENDPOINT_URL_LAMBDA: lambdaApi.url,
    OUTRIGGER_STAGE: STAGE,
    OUTRIGGER_QUEUE_URL: aws.queueUrl,
  });
  const store = new DynamoStore(aws.table);
  const secrets = new SecretsManager(resourcesOf(STAGE).secretPrefix);
  const start = (name: string, env: object = {}) =>
    startLambda(`dist/functions/${name.replace('E', '-e')}.cjs`, name, clock, env);

  /** Delivers hints in the largest batches that the function takes, and adds up what they cost. */
  async function deliver(reconcile: Lambda, Records: { messageId: string; body: string }[]): Promise<Usage> {
    const total = { cpuMs: 0, wallMs: 0, peakMb: 0 };
    for (const batch of chunks(Records, TEMPLATE.functions.reconcile.events[0].sqs.batchSize)) {
      const { result, cpuMs, wallMs, peakMb } = await reconcile.invoke({ Records: batch });
      insist(result.batchItemFailures.length === 0, 'every hint is served');
      Object.assign(total, { cpuMs: total.cpuMs + cpuMs, wallMs: total.wallMs + wallMs, peakMb });
    }
    return total;
  }

  const stage = {
    aws,
    start,
    deliver,
    async add(world: World, ...flags: string[]) {
      const argv = ['cluster', 'add', world.clusterName, '--stage', STAGE, '--mode', 'sole', ...flags];
      const { code, stderr } = await world.cli([...argv, ...world.clusterFlags], {
        env: { OUTRIGGER_WEBHOOK_TOKEN: TOKEN },
      });
      insist(code === 0, `the cluster is added: ${stderr}`);
    },
    /** Registers a cluster again, to be observed only. `cluster add` would refuse. */
    async alias(cluster: string, name: string) {
      const registration = (await registryOf(store).get(cluster))!;
      await registryOf(store).update(
        () => ({ ...registration, settings: { ...registration.settings, mode: 'observe' } }),
        name,
      );
      await secrets.put(name, (await secrets.get(cluster))!);
    },
    async copyMemory(cluster: string, name: string) {
      for (const { id, value } of await store.list(`cluster/${cluster}`, ''))
        await store.put({ partition: `cluster/${name}`, id }, value, undefined);
    },
    /** Whether every lane has finished a full read since then, with nothing left unsettled. */
    async hasReadInFull(clusters: string[], since: number): Promise<boolean> {
      const records = await Promise.all(
        clusters.flatMap((name) => WORK_QUEUES.map((lane) => new StateStore(store, name).workQueues.get(lane))),
      );
      return records.every(
        (record) =>
          record?.progress?.tallies.length === 0 &&
          !needsAttention(record.progress.standing) &&
          Object.values(record.progress.fullReads).every(({ finishedAt = 0 }) => finishedAt >= since),
      );
    },
    /** Moves on to the start of a cluster's period, so that no full read falls due among the passes that follow. */
    startOfPeriod(name: string) {
      const last = { startedAt: clock.now(), finishedAt: clock.now() };
      while (!pendingResync(last, { name, settings: DEFAULT_SETTINGS } as Cluster, clock.now(), 0))
        clock.aheadMs += SECOND;
    },
    /** A pass over each lane of each cluster. */
    async pass(reconcile: Lambda, clusters: string[], lanes: readonly WorkQueue[] = WORK_QUEUES): Promise<Usage> {
      await clock.sleep(2);
      const hints = clusters.flatMap((cluster) => lanes.map((lane) => ({ cluster, lane, at: clock.now() })));
      return deliver(
        reconcile,
        hints.map((hint, index) => ({ messageId: String(index), body: JSON.stringify(hint) })),
      );
    },
    /** A full read, then passes until the cluster is settled. Also counts the writes. */
    async settle(reconcile: Lambda, cluster: string): Promise<Usage & { writes: number }> {
      const total = { cpuMs: 0, wallMs: 0, peakMb: 0, writes: 0 };
      for (let startedAt: number | undefined; total.wallMs < 10 * MINUTE;) {
        const { result, cpuMs, wallMs, peakMb } = await reconcile.invoke({ command: 'sweep', cluster, startedAt });
        total.cpuMs += cpuMs;
        total.wallMs += wallMs;
        total.writes += result.changes.length;
        if (result.settled) return { ...total, peakMb };
        insist(result.timedOut, `${cluster} settles: ${JSON.stringify([result.standing, result.blocked[0]])}`);
        ({ startedAt } = result);
      }
      throw new Error(`${cluster} did not settle in time`);
    },
    /** Moves on to when a full read is due, and runs passes until it is finished. */
    async fullRead(reconcile: Lambda, clusters: string[]): Promise<Usage> {
      clock.aheadMs += 5 * MINUTE;
      const since = clock.now();
      let [cpuMs, wallMs] = [0, 0];
      for (let left = clusters, passes = 0; passes < 50; passes++, clock.aheadMs += 5 * SECOND) {
        const usage = await stage.pass(reconcile, left);
        [cpuMs, wallMs] = [cpuMs + usage.cpuMs, wallMs + usage.wallMs];
        const done = await Promise.all(left.map((name) => stage.hasReadInFull([name], since)));
        left = left.filter((_, index) => !done[index]);
        if (left.length === 0) return { ...usage, cpuMs, wallMs };
      }
      throw new Error('The full read does not end');
    },
    close() {
      lambdaApi.close();
      return aws.close();
    },
  };
  return stage;
}
