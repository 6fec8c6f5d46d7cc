import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { groupBy } from '../../../lib/model/collections.js';
import { registryOf } from '../../../lib/operations/registry.js';
import { SandboxClock } from '../../sandbox/clock.js';
import { SandboxDeployment } from '../../sandbox/deployment.js';
import { register, TOKEN } from '../../support/register.js';
import { insist, note, range, type Result } from '../result.js';
import { awsWorld, azureWorld, NLB, THREE_PORTS } from '../worlds.js';

const SERVICES = 50;

export async function calls(): Promise<Result[]> {
  return [await newNodeOnAws(), await manyServicesOnAzure()];
}

async function newNodeOnAws(): Promise<Result> {
  const world = await awsWorld(new SandboxClock());
  await world.joinNode();
  for (const index of range(SERVICES)) await world.createService(`s${index}`, NLB, THREE_PORTS);
  await world.settle();
  await register(world);
  const deployment = new SandboxDeployment(world.stateDir, world.clock);
  // No resync is to fall among the calls that are counted.
  await registryOf(deployment.store).update(
    (known) => known && { ...known, settings: { ...known.settings, fullReadIntervalMs: 1e6 * MINUTE } },
    world.clusterName,
  );
  await deployment.runFor(5 * SECOND);
  deployment.nextSweepAt = Infinity;
  deployment.receiveFrom(world.rig.kubernetes, 'audit', world.clusterName, TOKEN);

  const before = world.aws.requests().length;
  await world.joinNode();
  await deployment.runFor(MINUTE);
  const made = world.aws.requests().slice(before);
  const ours = made.filter(({ agent }) => agent.includes('outrigger/'));
  const count = ours.length;
  note([...groupBy(ours, ({ path }) => path)].map(([action, { length }]) => `${length} ${action}`).join(', '));
  const groups = [...world.aws.account.targetGroups.values()];
  insist(groups.filter(({ drainedAt }) => drainedAt.size === 2).length === 3 * SERVICES, 'each group has the Node');
  deployment.close();
  await world.close();
  return {
    work: `AWS: one new Node under ${SERVICES} three-port NLBs`,
    upstream: '902 calls, measured by bench:peer',
    target: 'at most 330',
    measured: `${count} calls`,
    met: count <= 330,
  };
}

async function manyServicesOnAzure(): Promise<Result> {
  const world = await azureWorld(new SandboxClock(), 3 * SECOND);
  for (const index of range(5)) await world.joinInstance('set', index);
  await world.createService('first');
  await world.settle();
  for (const index of range(SERVICES)) await world.createService(`s${index}`, {}, THREE_PORTS);

  const { requests, cloudWrites } = await world.settle();
  const reads = requests.filter(({ method, path }) => method === 'GET' && path.startsWith('/subscriptions')).length;
  const shared = cloudWrites.filter((line) => !line.includes('/publicIPAddresses/')).length;
  insist(world.publicIps.length === SERVICES + 1, 'each Service has its address');
  await world.close();
  return {
    work: `Azure: ${SERVICES} three-port Services at once`,
    upstream: '922 calls, measured by bench:peer with operations that end at once',
    target: 'at most 90 and 6',
    measured: `${reads} reads, polls included, and ${shared} shared writes`,
    met: reads <= 90 && shared <= 6,
  };
}
