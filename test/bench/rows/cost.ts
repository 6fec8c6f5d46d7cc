import { MINUTE } from '../../../lib/model/clock.js';
import { ApiClient } from '../../support/api-client.js';
import { startRelay } from '../../support/relay.js';
import { deployFile } from '../../support/deploy-file.js';
import { insist, note, range, type Result, sum } from '../result.js';
import { SkippingClock, type Stage, startStage } from '../stage.js';
import { LATENCY_MS, memoryMbOf, onLambdaMs } from '../template.js';
import { addNodes, awsWorld, NLB } from '../worlds.js';

/** Assumed rates, in US dollars for us-east-1 without the free tier. See docs/contributing/benchmarks.md. */
const PRICE = {
  gbSecond: 0.000_013_333_4,
  invocation: 0.2e-6,
  sqsRequest: 0.4e-6,
  readUnit: 0.125e-6,
  writeUnit: 0.625e-6,
  secret: 0.4,
  secretRead: 5e-6,
  logByte: 0.5e-9,
  alarm: 0.1,
  metric: 0.3,
  dashboard: 3,
};
const MINUTES_PER_MONTH = 730 * 60;
export const [WARM_UP_MINUTES, MINUTES] = [20, 20];
/** Lambda's own lines for each invocation. */
const PLATFORM_LOG_BYTES = 350;
/** Lambda keeps up to five long polls of 20 s open on a queue. */
const POLLS_PER_MINUTE = 15;
const monthly = (amount: number) => (amount * MINUTES_PER_MONTH) / MINUTES;
const dollars = (amount: number) => `$${amount.toFixed(2)}`;

/** Runs the schedule through the `sweep` and `reconcile` bundles, and prices what they use. */
export async function cost(): Promise<Result[]> {
  const clock = new SkippingClock();
  const stage = await startStage(clock);
  const world = await awsWorld(clock);
  await addNodes(world, 50);
  for (const index of range(10)) await world.createService(`s${index}`, NLB);
  await stage.add(world);
  const functions = { reconcile: await metered(stage, 'reconcile'), sweep: await metered(stage, 'sweep') };
  await stage.settle(functions.reconcile.lambda, world.clusterName);
  const otherCalls = () => world.aws.requests().length + world.rig.kubernetes.requests().length;

  async function run(minutes: number) {
    const before = [otherCalls(), stage.aws.secrets.requests().length] as const;
    for (const each of Object.values(functions)) each.reset();
    for (let round = 0; round < minutes; round++) {
      clock.aheadMs += MINUTE;
      await functions.sweep.invoke({});
      // An invocation for each hint, which is the dearest way.
      for (const record of await stage.aws.receive()) await functions.reconcile.invoke({ Records: [record] });
    }
    return { calls: otherCalls() - before[0], secretReads: stage.aws.secrets.requests().length - before[1] };
  }
  await run(WARM_UP_MINUTES);
  const since = clock.now();
  const { calls, secretReads } = await run(MINUTES);
  insist(await stage.hasReadInFull([world.clusterName], since), 'the cluster is settled, and read in full');

  note(`${calls} calls to the API server and the cloud`);
  const secret = PRICE.secret + monthly(secretReads * PRICE.secretRead);
  const sweep = billOf('sweep', functions.sweep, 0);
  const own = billOf('reconcile', functions.reconcile, calls * LATENCY_MS.other);
  // The sweep's reads and hints grow with the fleet, so they count as the cluster's.
  const cluster = {
    ...own,
    DynamoDB: own.DynamoDB + sweep.DynamoDB,
    SQS: own.SQS + sweep.SQS,
    'Secrets Manager': secret,
  };
  const fixed = {
    ...monitoring(),
    '`sweep`': sweep.Lambda + sweep.Logs,
    'polls of the queue': POLLS_PER_MINUTE * MINUTES_PER_MONTH * PRICE.sqsRequest,
  };
  await Promise.all([...Object.values(functions).map((each) => each.close()), world.close(), stage.close()]);
  return [
    {
      work: 'An idle cluster of 50 Nodes and 10 NLBs, per month',
      target: 'under $1',
      measured: itemized(cluster),
      met: sum(Object.values(cluster)) < 1,
    },
    { work: 'A stage, per month, whatever its clusters', target: '', measured: itemized(fixed), met: true },
  ];
}

/** For a month, from what a function used in `MINUTES`. */
export function billOf(name: string, { used, lambda }: Awaited<ReturnType<typeof metered>>, waitMs: number) {
  const memoryMb = memoryMbOf(name);
  // Calls are priced as if none overlapped.
  const ms = onLambdaMs(name, used.cpuMs) + used.stageCalls * LATENCY_MS.stage + waitMs;
  note(
    `${name} in ${MINUTES} min: ${JSON.stringify({ ...used, cpuMs: Math.round(used.cpuMs), billedMs: Math.round(ms) })}`,
  );
  return {
    Lambda: monthly((ms / 1000) * (memoryMb / 1024) * PRICE.gbSecond + used.invocations * PRICE.invocation),
    DynamoDB: monthly(used.readUnits * PRICE.readUnit + used.writeUnits * PRICE.writeUnit),
    // A hint is also received and deleted.
    SQS: monthly((used.sends + (name === 'reconcile' ? 2 * used.invocations : 0)) * PRICE.sqsRequest),
    Logs: monthly((lambda.logBytes + used.invocations * PLATFORM_LOG_BYTES) * PRICE.logByte),
  };
}

export function itemized(bill: Record<string, number>): string {
  const items = Object.entries(bill).map(([name, amount]) => `${name} ${dollars(amount)}`);
  return `${dollars(sum(Object.values(bill)))}: ${items.join(', ')}`;
}

function monitoring() {
  const { Resources } = deployFile('monitoring');
  const count = (type: string) =>
    Object.values<{ Type: string }>(Resources).filter(({ Type }) => Type === `AWS::CloudWatch::${type}`).length;
  const metrics = new Set(Resources.Dashboard.Properties.DashboardBody.match(/"\w+", "service"/g));
  return {
    dashboard: count('Dashboard') * PRICE.dashboard,
    metrics: metrics.size * PRICE.metric,
    alarms: count('Alarm') * PRICE.alarm,
  };
}

/** A function whose calls to the table and the queue are counted on their way. dynalite reckons the units. */
export async function metered({ aws, start }: Stage, name: string) {
  const nothing = { invocations: 0, cpuMs: 0, stageCalls: 0, readUnits: 0, writeUnits: 0, sends: 0 };
  const used = { ...nothing };
  const api = new ApiClient();
  const relay = await startRelay(async ({ path, headers: { 'content-length': _, ...headers }, body }) => {
    used.stageCalls++;
    if (path.startsWith('/sqs')) {
      used.sends++;
      return { passTo: aws.sqsUrl };
    }
    const request = { ...JSON.parse(body), ReturnConsumedCapacity: 'TOTAL' };
    const reply = await api.send('POST', aws.dynamoUrl, request, headers);
    const isRead = /GetItem|Query/.test(String(headers['x-amz-target']));
    used[isRead ? 'readUnits' : 'writeUnits'] += Math.max(
      1,
      [reply.body.ConsumedCapacity].flat()[0]?.CapacityUnits ?? 1,
    );
    return { status: reply.status, body: reply.body };
  });
  const lambda = start(name, {
    AWS_ENDPOINT_URL_DYNAMODB: `${relay.url}/dynamodb`,
    AWS_ENDPOINT_URL_SQS: `${relay.url}/sqs`,
  });
  return {
    lambda,
    used,
    reset() {
      Object.assign(used, nothing);
      lambda.logBytes = 0;
    },
    async invoke(event: unknown) {
      const { cpuMs } = await lambda.invoke(event);
      used.cpuMs += cpuMs;
      used.invocations++;
    },
    async close() {
      await lambda.close();
      relay.close();
      api.close();
    },
  };
}
