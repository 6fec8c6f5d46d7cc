import { CONTROL_PLANE_LABEL } from '../../../lib/controllers/shared/nodes.js';
import { SECOND } from '../../../lib/model/clock.js';
import { awsAddresses } from '../../support/aws/public-addresses.js';
import { insist, note, range, type Result } from '../result.js';
import { SkippingClock, startStage } from '../stage.js';
import { LATENCY_MS } from '../template.js';
import { awsWorld } from '../worlds.js';
import { billOf, itemized, metered, MINUTES } from './cost.js';

const LOOKS_PER_MINUTE = 6;

/** What the `failover` work queue adds to a cluster's bill, at the default interval and without probes. */
export async function failoverCost(): Promise<Result[]> {
  const clock = new SkippingClock();
  const stage = await startStage(clock);
  const world = await awsWorld(clock);
  const addresses = awsAddresses(world.aws, world.user);
  const ip = await addresses.allocate();
  for (const index of range(3)) {
    const machine = await world.launch();
    await world.kubectl.createNode(machine.name, { labels: { [CONTROL_PLANE_LABEL]: '' } });
    if (index === 0) await addresses.attach(ip, machine);
  }
  await stage.add(world, '--controllers', '*,api-failover', '--api-address', ip);
  const reconcile = await metered(stage, 'reconcile');
  await stage.settle(reconcile.lambda, world.clusterName);
  const otherCalls = () => world.aws.requests().length + world.rig.kubernetes.requests().length;
  const invoke = (at: number) =>
    reconcile.invoke({
      Records: [{ messageId: '0', body: JSON.stringify({ cluster: world.clusterName, lane: 'failover', at }) }],
    });

  async function run(minutes: number): Promise<number> {
    const before = otherCalls();
    reconcile.reset();
    for (const look of range(minutes * LOOKS_PER_MINUTE)) {
      clock.aheadMs += 10 * SECOND;
      await invoke(clock.now());
      // Each minute's sweep overtakes one request, which is then delivered in vain.
      if (look % LOOKS_PER_MINUTE === 0) await invoke(0);
    }
    return otherCalls() - before;
  }
  await run(5);
  const calls = await run(MINUTES);
  insist(calls >= MINUTES * LOOKS_PER_MINUTE * 2, 'every look reads the cloud');
  note(`${calls} calls to the API server and the cloud`);
  const measured = itemized(billOf('reconcile', reconcile, calls * LATENCY_MS.other));
  await Promise.all([reconcile.close(), world.close(), stage.close()]);
  return [{ work: '`api-failover` on AWS, per month', target: '', measured, met: true }];
}
