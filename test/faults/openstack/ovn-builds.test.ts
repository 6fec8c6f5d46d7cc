import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { createBalancer, lb, networkWith, onPort, troubledSweep } from '../../support/openstack/helpers.js';
import { octaviaWrites, OVN, ovnCluster } from '../../support/openstack/ovn.js';

const PATIENT = ['--timeout', '10m'];

test('a floating IP is attached only once OVN has built the load balancer, and so carries traffic', async () => {
  const { world, node, routeOf } = await ovnCluster({ buildMs: 30 * SECOND });
  await world.kubectl.createService('web');

  await world.settle();

  expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);
});

test('a floating IP waits for the parts too', async () => {
  const { world } = await ovnCluster({ ovn: { jobMs: 10 * SECOND } });
  await world.kubectl.createService('web');

  await troubledSweep(world, '--timeout', '25s');

  expect((await world.loadBalancer('web')).provisioning_status).toBe('ACTIVE');
  expect(await world.floatingIps('web')).toEqual([]);
});

test("the port of a refused create is deleted, and another load balancer's is not", async () => {
  const { world } = await ovnCluster();
  const { kubectl, tenant, openstack } = world;
  const vipPorts = async () =>
    (await tenant.neutron('GET', '/ports')).ports
      .filter(({ name }) => name.startsWith('ovn-lb-vip-'))
      .map(({ id }) => id);
  openstack.setQuota('member', 0);
  await kubectl.createService('web', onPort(80, { internal: 'true' }));
  await troubledSweep(world);
  expect(await vipPorts()).toHaveLength(1);
  const other = await createBalancer(world, { provider: 'ovn' });
  openstack.setQuota('member', Infinity);

  await world.settle(...PATIENT);

  const inUse = [other.vip_port_id, (await world.loadBalancer('web')).vip_port_id];
  expect(new Set(await vipPorts())).toEqual(new Set(inUse));
});

test('parts that turn ACTIVE one by one are waited for, however long all of them take', async () => {
  const { world, node, routeOf, takeOver } = await ovnCluster({ ovn: { jobMs: 90 * SECOND } });
  await takeOver();

  expect((await world.settle(...PATIENT)).cloudWrites).toEqual([]);

  expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);
});

test("the members' jobs are not overtaken by the next write, nor by a deletion", async () => {
  const { world, routeOf } = await ovnCluster({ ovn: { jobMs: 10 * SECOND } });
  await Promise.all(['b', 'c'].map((label) => world.joinNode(label)));
  await world.kubectl.createService('web', onPort(80, { 'enable-health-monitor': 'true' }));

  const writes = octaviaWrites(await world.settle());

  expect(writes).toEqual(['POST loadbalancers', 'POST healthmonitors']);
  expect((await routeOf('web', 80))?.backends).toHaveLength(3);

  await world.joinNode('d');
  await troubledSweep(world, '--timeout', '5s');
  await world.kubectl.deleteService('web');
  expect(octaviaWrites(await troubledSweep(world, '--timeout', '5s'))).toEqual([]);
  expect(octaviaWrites(await world.settle())).toEqual(['DELETE loadbalancers']);
});

test("an invalid Service waits for one pool's jobs, and then updates the next pool", async () => {
  const { world, routeOf } = await ovnCluster({ ovn: { jobMs: 2 * SECOND } });
  await world.kubectl.createService('web', { ports: [80, 81].map((port) => ({ name: `p${port}`, port })) });
  await world.settle();
  await world.kubectl.annotateService('web', lb({ 'connection-limit': 'many' }));
  await Promise.all(['b', 'c'].map((label) => world.joinNode(label)));

  expect((await troubledSweep(world)).said).toContain('connection-limit');

  for (const port of [80, 81]) expect((await routeOf('web', port))?.backends).toHaveLength(3);
});

test('parts that OVN never made are deleted and made again, after minutes with no progress', async () => {
  const { world, node, routeOf, takeOver } = await ovnCluster();
  world.openstack.setOctaviaFault('children-stay-pending', true);
  await takeOver();
  const began = world.clock.now();
  expect((await troubledSweep(world, '--timeout', '90s')).cloudWrites).toEqual([]);

  const writes = octaviaWrites(await world.settle(...PATIENT));

  expect(writes.filter((write) => write.startsWith('DELETE'))).toEqual(['DELETE listeners', 'DELETE pools']);
  expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);
  expect(world.clock.now() - began).toBeLessThan(4 * MINUTE);
});

test.each(['network-id', 'subnet-id'])("a member gets its Node's subnet, when the VIP's %s is another", async (key) => {
  const { world, node, routeOf } = await ovnCluster();
  const { id, subnets } = await networkWith(world, '10.9.0.0/24');
  const place = key === 'network-id' ? id : subnets[0];
  world.configure({ LoadBalancer: { ...OVN, 'subnet-id': undefined, [key]: place } });
  await world.kubectl.createService('web', onPort(80, { internal: 'true', 'enable-health-monitor': 'true' }));
  await world.settle();

  // An invalid Service follows its Nodes too.
  await world.kubectl.annotateService('web', lb({ 'connection-limit': 'many' }));
  const far = await world.bootServer('far', { networks: [{ uuid: id }] });
  await world.kubectl.createNode(far.name);
  await troubledSweep(world);

  expect(await routeOf('web', 80)).toMatchObject({ backends: [node.ip, far.ip], isChecked: true });
});

test('members that have no subnet are taken over as they are, and get one when a Node joins', async () => {
  const { world, node, routeOf, takeOver } = await ovnCluster();
  const spec = { ports: [{ port: 80, nodePort: 30080 }] };
  await takeOver(spec, { members: [{ address: node.ip, protocol_port: 30080 }] });
  expect((await world.settle()).cloudWrites).toEqual([]);
  const { id, subnets } = await networkWith(world, '10.9.0.0/24');
  const far = await world.bootServer('far', { networks: [{ uuid: id }] });
  await world.kubectl.createNode(far.name);

  await world.settle();

  const { members } = (await world.loadBalancer('web')).listeners[0].pool;
  expect(new Set(members.map(({ subnet_id }) => subnet_id))).toEqual(new Set([world.openstack.ids.subnet, ...subnets]));
  expect((await routeOf('web', 80))?.backends).toEqual([node.ip, far.ip]);
});

test('member-subnet-id is for new members, and the others keep their subnet', async () => {
  const { world, node } = await ovnCluster();
  const { subnets } = await networkWith(world, '10.9.0.0/24');
  await world.kubectl.createService('web');
  await world.settle();
  await world.kubectl.annotateService('web', lb({ 'member-subnet-id': subnets[0]! }));
  const joined = await world.joinNode('b');

  expect(octaviaWrites(await world.settle())).toEqual(['PUT members']);

  expect((await world.loadBalancer('web')).listeners[0].pool.members).toMatchObject([
    { address: node.ip, subnet_id: world.openstack.ids.subnet },
    { address: joined.ip, subnet_id: subnets[0] },
  ]);
});

test('port-id is refused for a public Service, also one that was internal', async () => {
  const { world, node, routeOf } = await ovnCluster({ ovn: { isCurrent: true } });
  const { kubectl, tenant, openstack } = world;
  const { port } = await tenant.neutron('POST', '/ports', { port: { network_id: openstack.ids.network } });
  await kubectl.createService('web', onPort(80, { 'port-id': port.id }));
  const expectRefusal = async () => {
    const { cloudWrites, said } = await troubledSweep(world);
    expect([cloudWrites, said]).toEqual([[], expect.stringContaining('cannot serve a floating IP on the port')]);
  };
  await expectRefusal();

  await kubectl.annotateService('web', lb({ internal: 'true' }));
  await world.settle();
  expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);

  await kubectl.annotateService('web', lb({ internal: 'false' }));
  await expectRefusal();
});
