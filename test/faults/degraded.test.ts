import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { deploy, register } from '../support/deploy.js';
import { UNINITIALIZED } from '../support/kubectl.js';
import { sandboxWorld } from '../support/openstack/start.js';

async function settledCluster() {
  const world = await sandboxWorld();
  const nodes = [await world.joinNode('a'), await world.joinNode('b')] as const;
  await world.kubectl.createService('web', {
    ports: [
      { name: 'http', port: 80 },
      { name: 'tls', port: 443 },
    ],
  });
  await world.settle();
  return { world, nodes };
}

test('an API server that answers 503 counts as down: the schedule drops the gone backend from every pool, and alarms', async () => {
  const { world, nodes } = await settledCluster();
  const deployment = await deploy(world);
  const heal = world.rig.kubernetes.faults.add({ match: () => true, effect: { status: 503 } });
  await world.destroyServer(nodes[0].id);

  await deployment.runFor(9 * SECOND);
  expect(await world.memberAddresses('web')).toHaveLength(2);
  await deployment.runFor(MINUTE);

  const only = { pool: { members: [{ address: nodes[1].ip }] } };
  expect((await world.loadBalancer('web')).listeners).toMatchObject([only, only]);
  expect(deployment.activities).toContainEqual(
    expect.objectContaining({ standing: expect.objectContaining({ state: 'degraded' }) }),
  );

  heal();
  await world.kubectl.createService('late');
  await deployment.runFor(2 * MINUTE);
  expect(await world.memberAddresses('late')).toEqual([nodes[1].ip]);
});

test('the last backend is never dropped', async () => {
  const { world, nodes } = await settledCluster();
  await world.rig.kubernetes.suspend();
  for (const { id } of nodes) await world.destroyServer(id);
  await (await deploy(world)).runFor(5 * MINUTE);
  expect((await world.loadBalancer('web')).listeners.map(({ pool }) => pool.members.length)).toEqual([1, 1]);
});

test.each([
  [['--prune-backends-in-standby'], 1],
  [['--prune-backends-in-standby=false'], 2],
  [['--prune-backends-in-standby', '--mode', 'observe'], 2],
])('having only ever stood by, with %j, it leaves %i of two backends', async (flags, left) => {
  const { world, nodes } = await settledCluster();
  world.loseMemory();
  await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', 'ccm', 600);
  const deployment = await deploy(world, '--mode', 'standby', ...flags);
  await deployment.runFor(MINUTE);
  await world.rig.kubernetes.suspend();
  await world.destroyServer(nodes[0].id);
  await deployment.runFor(2 * MINUTE);
  expect(await world.memberAddresses('web')).toHaveLength(left);
});

type Cluster = Awaited<ReturnType<typeof settledCluster>>;

test.each<[string, (cluster: Cluster) => unknown, string[]?]>([
  [
    'it was last seen standing by',
    async ({ world }) => [
      await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', 'ccm', 15),
      await world.run('sweep'),
    ],
  ],
  ['it is paused', ({ world }) => world.run('pause')],
  ['the mode is observe', () => undefined, ['--mode', 'observe']],
  [
    'the Service is ignored',
    async ({ world }) => [
      await world.kubectl.annotateService('web', { 'outrigger/ignore': 'true' }),
      await world.settle(),
    ],
  ],
  ['the memory is lost', ({ world }) => world.loseMemory()],
  [
    'Nova fails',
    ({ world }) =>
      world.openstack.faults.add({
        match: ({ service, agent }) => service === 'nova' && agent !== 'scenario',
        effect: { status: 500 },
      }),
  ],
  [
    'the login is for another project',
    ({ world }) =>
      world.configure({ Global: { username: 'other', 'tenant-id': world.openstack.otherTenant.projectId } }),
  ],
  [
    'its rights were revoked before the outage',
    async ({ world }) => [
      world.rig.kubernetes.faults.add({ match: () => true, effect: { status: 403 } }),
      await world.run('sweep'),
    ],
  ],
])('no backend is dropped when %s', async (_, prepare, flags = []) => {
  const cluster = await settledCluster();
  const { world, nodes } = cluster;
  await prepare(cluster);
  await world.rig.kubernetes.suspend();
  await world.destroyServer(nodes[0].id);

  await (await deploy(world, ...flags)).runFor(3 * MINUTE);

  expect(await world.memberAddresses('web')).toHaveLength(2);
});

test('a hanging API server is given up on, and another cluster in the same batch does not wait for it', async () => {
  const [hanging, healthy] = [await sandboxWorld(), await sandboxWorld()];
  const node = await healthy.joinNode('a');
  hanging.rig.kubernetes.faults.add({ match: () => true, effect: 'stall' });
  await register(hanging, '--state-dir', healthy.stateDir);
  const deployment = await deploy(healthy);

  await deployment.runFor(0);

  const order = deployment.activities.flatMap((activity) =>
    activity.type === 'write' || activity.type === 'standing' ? [activity.cluster] : [],
  );
  expect(order.lastIndexOf(healthy.clusterName)).toBeLessThan(order.indexOf(hanging.clusterName));
  expect(await healthy.kubectl.taints(node.name)).not.toContain(UNINITIALIZED.key);
  const status = await hanging.run('status', '--state-dir', healthy.stateDir);
  expect(status.json.standing).toMatchObject({
    state: 'degraded',
    message: expect.stringContaining('no answer within 10s'),
  });
});
