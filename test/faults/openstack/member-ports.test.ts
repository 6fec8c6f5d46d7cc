// A member drops traffic while its port lacks the Service's security group.
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../lib/model/clock.js';
import { groupsOf, portById } from '../../support/openstack/helpers.js';
import { sandboxWorld } from '../../support/openstack/start.js';

const EXCLUDED = { metadata: { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' } } };
const isMemberWrite = ({ method, path }) => method === 'PUT' && path.endsWith('/members');

async function twoServices() {
  const world = await sandboxWorld();
  world.configure({ LoadBalancer: { 'manage-security-groups': 'true' } });
  const [a, b] = [await world.joinNode('a'), await world.joinNode('b')];
  const ports = [80, 81].map((port) => ({ name: `p${port}`, port }));
  const services = [await world.kubectl.createService('one', { ports }), await world.kubectl.createService('two')];
  await world.settle();
  const [one, two] = await Promise.all(services.map(async (each) => (await groupsOf(world, each))[0].id));
  const groupsOn = async ({ portId }) => (await portById(world, portId)).security_groups;
  return { world, a, b, groups: { one, two }, groupsOn };
}

test('a joining Node gets every group, in one write, before any pool sends to it', async () => {
  const { world, groups, groupsOn } = await twoServices();
  const c = await world.joinNode('c');
  const seen: string[][] = [];
  world.openstack.faults.add({ match: isMemberWrite, effect: { before: async () => seen.push(await groupsOn(c)) } });

  const { cloudWrites } = await world.settle();

  expect(seen.length).toBeGreaterThan(0);
  for (const each of seen) expect(each).toEqual(expect.arrayContaining(Object.values(groups)));
  expect(cloudWrites.filter((write) => write.includes('/ports/'))).toHaveLength(1);
});

test('a leaving Node keeps a group until it has left the last of its pools', async () => {
  const { world, a, b, groups, groupsOn } = await twoServices();
  const pools: string[] = (await world.loadBalancer('one')).listeners.map(({ pool }) => pool.id);
  const seen: string[][] = [];
  world.openstack.faults.add({
    match: (request) => isMemberWrite(request) && pools.some((id) => request.path.includes(id)),
    effect: { before: async () => seen.push(await groupsOn(b)) },
  });
  await world.kubectl.patchNode(b.name, EXCLUDED);

  await world.settle();

  expect(seen).toEqual([expect.arrayContaining([groups.one]), expect.arrayContaining([groups.one])]);
  expect(await groupsOn(b)).not.toContain(groups.one);
  expect(await groupsOn(a)).toContain(groups.one);
});

test('a port that takes no write does not keep another Node in the pools', async () => {
  const { world, b } = await twoServices();
  const c = await world.joinNode('c');
  const match = ({ method, path }) => method === 'PUT' && path.endsWith(c.portId);
  world.openstack.faults.add({ match, effect: { status: 500, body: {} } });
  await world.kubectl.patchNode(b.name, EXCLUDED);

  for (let sweep = 0; sweep < 3; sweep++) {
    expect(await world.run('sweep')).toMatchObject({ code: 1 });
    await world.clock.sleep(MINUTE);
  }

  for (const name of ['one', 'two']) expect(await world.memberAddresses(name)).not.toContain(b.ip);
});
