import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../lib/model/clock.js';
import { troubledSweep } from '../../support/openstack/helpers.js';
import { clusterWith } from '../../support/openstack/settled.js';

const SHUTDOWN = 'node.cloudprovider.kubernetes.io/shutdown';

test.each(['shelved', 'shelved_offloaded', 'soft-delete'] as const)(
  'the Node of a server that is %s is tainted until it is back, and never deleted',
  async (vmState) => {
    const { world, node } = await clusterWith();
    const { kubectl, openstack } = world;
    const server = openstack.state.servers.get(openstack.tenant.projectId, node.id);
    server.vmState = vmState;
    await kubectl.setReady(node.name, false);
    await world.clock.sleep(10 * MINUTE);
    await world.settle();
    expect(await kubectl.taints(node.name)).toContain(SHUTDOWN);

    server.vmState = 'active';
    await kubectl.setReady(node.name, true);
    await world.settle();
    expect(await kubectl.taints(node.name)).not.toContain(SHUTDOWN);
  },
);

test('while a cell is down no Node is deleted or dropped, and afterwards only the one that has no server', async () => {
  const { world, node } = await clusterWith('web');
  const { kubectl } = world;
  const { inDownCell } = world.openstack.state.servers;
  const unnamed = await world.joinNode('b', { ready: false });
  await kubectl.createNode('ghost', { ready: false });
  await kubectl.setReady(node.name, false);
  for (const { id } of [node, unnamed]) inDownCell.add(id);
  await world.clock.sleep(10 * MINUTE);

  expect((await troubledSweep(world, '--timeout', '1m')).said).toMatch(/cells is down.*--provider-id/);
  expect(await kubectl.nodeNames()).toEqual([node.name, unnamed.name, 'ghost']);
  expect(await world.memberAddresses('web')).toEqual([node.ip]);

  inDownCell.clear();
  await world.settle();
  expect(await kubectl.nodeNames()).toEqual([node.name, unnamed.name]);
});

test('dead Nodes of which Nova has no record cost two lists of server IDs, no list of details, and two reads each', async () => {
  const { world, node } = await clusterWith();
  const suspect = await world.joinNode('suspect');
  await world.settle();
  await world.kubectl.setReady(suspect.name, false);
  await world.destroyServer(suspect.id);
  await world.clock.sleep(6 * MINUTE);
  for (const index of [1, 2, 3, 4, 5, 6])
    await world.kubectl.createNode(`n${index}`, { ready: false, providerID: `openstack:///gone-${index}` });

  const paths = (await world.settle('--node-grace', '0s')).requests.map(({ path }) => path);

  expect(paths.filter((path) => /\/servers(\/detail)?(\?|$)/.test(path))).toEqual([
    expect.stringMatching(/\/servers$/),
    expect.stringMatching(/\/servers\?changes-since=/),
  ]);
  expect(paths.filter((path) => path.includes('/servers/gone-'))).toHaveLength(12);
  expect(await world.kubectl.nodeNames()).toEqual([node.name]);
});
