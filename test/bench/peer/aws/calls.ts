import { periodOf } from '../../../../lib/engine/schedule/resync.js';
import { MINUTE, SECOND } from '../../../../lib/model/clock.js';
import { DEFAULT_SETTINGS } from '../../../../lib/model/cluster.js';
import { startRig } from '../../../lab/rig.js';
import { startAws } from '../../../sandbox/aws/index.js';
import { isWrite } from '../../../support/aws/actions.js';
import { AwsWorld } from '../../../support/aws/world.js';
import { insist, range } from '../../result.js';
import { NLB, RAISED_QUOTAS, THREE_PORTS } from '../../worlds.js';
import { TUNED } from '../contenders.js';
import { noteKinds, PATIENCE_MS, startServe, untilQuiet, untilServed } from '../counting.js';
import { configureForUpstream, startUpstream } from './upstream.js';

export const BALANCERS = 50;

const SIDES = {
  defaults: (world: AwsWorld, binary: string) => startUpstream(binary, world),
  tuned: (world: AwsWorld, binary: string) => startUpstream(binary, world, TUNED),
  outrigger: (world: AwsWorld) => startServe(world),
};

/** The calls to AWS with which a running controller initializes one Node, and adds it to the NLBs that it has built. */
export async function countCallsForNode(binary: string, side: keyof typeof SIDES) {
  const rig = await startRig();
  // Upstream takes a read that lags behind its write for a failure, which would add retries to its count.
  const aws = await startAws({ clock: rig.clock, quotas: RAISED_QUOTAS, lagMs: 0 });
  const world = await new AwsWorld(rig, aws).build();
  const groups = aws.account.targetGroups;
  async function untilRegistered(nodes: number) {
    const isDone = () =>
      [...groups.values()].filter(({ drainedAt }) => drainedAt.size === nodes).length === 3 * BALANCERS;
    await world.until(`each target group has ${nodes} Nodes`, isDone, PATIENCE_MS);
    await untilQuiet(world, aws);
  }
  try {
    configureForUpstream(world, { NLBSecurityGroupMode: 'Managed' });
    await world.joinNode();
    const running = await SIDES[side](world, binary);
    try {
      await world.until('the first Node is initialized', () => isInitialized(world));
      for (const index of range(BALANCERS)) await world.createService(`s${index}`, NLB, THREE_PORTS);
      await untilServed(world, BALANCERS);
      await untilRegistered(1);
      if (side === 'outrigger') await untilBetweenResyncs(world);
      const { name, providerID } = await world.launch();
      const before = aws.requests().length;
      // Without a providerID, upstream would sync some Services twice: before the Node is initialized, and after.
      await world.kubectl.createNode(name, { providerID });
      await untilRegistered(2);
      insist(await isInitialized(world), 'the new Node is initialized');
      const calls = aws.requests().slice(before);
      noteKinds(side, calls, ({ path, status }) => (status === 200 ? path : `${path} (${status})`));
      return {
        calls: calls.length,
        writes: calls.filter(({ path }) => isWrite(path)).length,
        refused: calls.filter(({ status }) => status !== 200).length,
      };
    } finally {
      await running.stop();
    }
  } finally {
    await Promise.all([world.close(), aws.close()]);
  }
}

/** Upstream has no resync, so none of Outrigger's is to fall among the calls that are counted. */
async function untilBetweenResyncs(world: AwsWorld): Promise<void> {
  const periodIn = (ms: number) =>
    periodOf(world.clock.now() + ms, world.clusterName, DEFAULT_SETTINGS.fullReadIntervalMs);
  // One begins at the first sweep of each period.
  await world.until('no resync is near', () => periodIn(-70 * SECOND) === periodIn(MINUTE), PATIENCE_MS);
  await untilQuiet(world, world.aws);
}

async function isInitialized({ kubectl }: AwsWorld): Promise<boolean> {
  const { items } = await kubectl.call('GET', '/api/v1/nodes');
  return items.every(({ spec }) => spec.providerID && !spec.taints?.some(({ key }) => key.endsWith('/uninitialized')));
}
