import { expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { managedWorld } from '../support/aws/start.js';
import type { AwsWorld } from '../support/aws/world.js';
import { worldWithNode } from '../support/azure/start.js';
import { vanish } from '../support/leak-scenarios.js';
import { clusterWith } from '../support/openstack/settled.js';

const ports = (first: number) => [
  { name: 'a', port: 80, protocol: 'TCP', nodePort: first },
  { name: 'b', port: 81, protocol: 'TCP', nodePort: 30081 },
];
const PRIVATE = { type: 'NodePort', ports: [{ port: 5432, nodePort: 30080 }] };

async function forwardedPorts({ user }: AwsWorld) {
  const { network, classic } = await user.snapshot();
  return [
    ...network.flatMap(({ listeners }) => listeners.map(({ group }) => group.Port)),
    ...classic.flatMap(({ ListenerDescriptions }) => ListenerDescriptions.map(({ Listener }) => Listener.InstancePort)),
  ].toSorted((left, right) => left - right);
}

async function protectedNlb() {
  const { world } = await managedWorld();
  await world.createService('web', { type: 'nlb' }, { ports: ports(30080) });
  await world.settle();
  await world.user.elbv2.modifyLoadBalancerAttributes({
    LoadBalancerArn: (await world.balancer('web')).LoadBalancerArn,
    Attributes: [{ Key: 'deletion_protection.enabled', Value: 'true' }],
  });
  return world;
}

test('a protected orphan past its grace period stops forwarding to a reassigned node port, and to no other', async () => {
  const world = await protectedNlb();
  await vanish(world, 'web');
  await world.run('sweep');
  await world.clock.sleep(31 * MINUTE);
  expect(await world.blockers()).toEqual({ web: expect.stringContaining('deletion protection') });
  expect(await forwardedPorts(world)).toEqual([30080, 30081]);

  await world.kubectl.createService('private', PRIVATE);
  await world.run('sweep');

  expect(await forwardedPorts(world)).toEqual([30081]);
  expect((await world.rules()).filter((rule) => rule.includes('30080'))).toEqual([]);
});

test('an orphan that the cloud refuses to delete stops forwarding to a reassigned node port', async () => {
  const { world } = await clusterWith();
  await world.kubectl.createService('web', { ports: ports(30080) });
  await world.settle();
  const match = ({ method, path }) => method === 'DELETE' && path.includes('/loadbalancers/');
  world.openstack.faults.add({ match, effect: { status: 403, body: { faultstring: 'Not allowed' } } });
  await vanish(world, 'web');
  await world.run('sweep', '--orphan-grace', '0s');

  await world.kubectl.createService('private', PRIVATE);
  await world.run('sweep', '--orphan-grace', '0s');

  await world.idle((await world.loadBalancer('web')).id);
  const { listeners } = await world.tenant.octavia('GET', '/listeners');
  expect(listeners.map(({ protocol_port }) => protocol_port)).toEqual([81]);
});

test('a protected NLB serves on while its Service has the node ports, and closes once they are given up', async () => {
  const world = await protectedNlb();
  await world.kubectl.patchService('web', { spec: { type: 'NodePort' } });
  await world.run('sweep');
  expect(await forwardedPorts(world)).toEqual([30080, 30081]);

  await world.kubectl.patchService('web', {
    spec: { type: 'ClusterIP', externalTrafficPolicy: null, ports: [{ port: 80 }] },
  });

  expect(await world.blockers()).toEqual({ web: expect.stringContaining('deletion protection') });
  expect(await forwardedPorts(world)).toEqual([]);
});

test.each([[{ type: 'nlb' }], [{}]])(
  'on AWS, an invalid Service stops forwarding to a node port that it gave up, given %j',
  async (type) => {
    const { world } = await managedWorld();
    await world.createService('web', type, { ports: ports(30080) });
    await world.settle();
    await world.annotate('web', { 'healthcheck-interval': 'often' });
    await world.kubectl.patchService('web', { spec: { ports: ports(30090) } });

    await world.blockers();

    expect(await forwardedPorts(world)).toEqual([30081]);
  },
);

test('on Azure, its security rules stop admitting that port', async () => {
  const world = await worldWithNode();
  await world.createService('web', { 'azure-disable-load-balancer-floating-ip': 'true' }, { ports: ports(30080) });
  await world.settle();
  const annotations = { 'service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout': 'long' };
  await world.kubectl.patchService('web', { metadata: { annotations }, spec: { ports: ports(30090) } });

  expect((await world.run('sweep')).code).toBe(1);

  const rules = world.azure.state.all('networksecuritygroups').flatMap(({ properties }) => properties.securityRules);
  expect(rules.flatMap(({ properties }) => properties.destinationPortRanges ?? [])).toEqual(['30081']);
});

test('on OpenStack, its members move to the new port', async () => {
  const { world } = await clusterWith();
  await world.kubectl.createService('web', { ports: ports(30080) });
  await world.settle();
  const annotations = { 'loadbalancer.openstack.org/connection-limit': 'many' };
  await world.kubectl.patchService('web', { metadata: { annotations }, spec: { ports: ports(30090) } });

  expect((await world.run('sweep')).code).toBe(1);

  const { pools } = await world.tenant.octavia('GET', '/pools');
  const lists = await Promise.all(pools.map(({ id }) => world.tenant.octavia('GET', `/pools/${id}/members`)));
  expect(new Set(lists.flatMap(({ members }) => members.map((each) => each.protocol_port)))).toEqual(
    new Set([30081, 30090]),
  );
});
