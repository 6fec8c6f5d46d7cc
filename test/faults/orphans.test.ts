import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { deploy } from '../support/deploy.js';
import { cleanUp, vanish } from '../support/leak-scenarios.js';
import {
  builtByUpstream,
  createBalancer,
  floatingIpById,
  groupsOf,
  lb,
  listenerPorts,
  onPort,
} from '../support/openstack/helpers.js';
import { clusterWith } from '../support/openstack/settled.js';

test.each([false, true])(
  'the schedule deletes an orphan after 30 minutes and not before (memory lost: %s)',
  async (losesMemory) => {
    const { world, partsOf } = await clusterWith('web', 'live');
    await vanish(world, 'web');
    if (losesMemory) world.loseMemory();
    const deployment = await deploy(world);

    await deployment.runFor(29.9 * MINUTE);
    expect(await partsOf('web')).toBe(2);
    await deployment.runFor(MINUTE);

    expect([await partsOf('web'), await partsOf('live')]).toEqual([0, 2]);
    expect((await world.run('status')).json.blocked).toEqual([]);
    expect(await deployment.store.list(`ledger/${await world.kubectl.clusterUid()}`, '')).toHaveLength(1);
  },
);

test('a half-built load balancer, whose create was never answered, is found and deleted', async () => {
  const { world, partsOf } = await clusterWith();
  await world.kubectl.createService('web');
  world.openstack.faults.add({
    match: ({ method, service }) => method === 'POST' && service === 'octavia',
    times: 1,
    effect: 'lose-reply',
  });
  await world.run('sweep', '--timeout', '1s');
  await vanish(world, 'web');
  expect(await partsOf('web')).toBe(1);
  await world.settle('--orphan-grace', '0s');
  expect(await partsOf('web')).toBe(0);
});

test('a Service recreated under a new UID gets its own, and only the old one goes', async () => {
  const { world } = await clusterWith('web');
  const old = await world.loadBalancer('web');
  await vanish(world, 'web');
  await world.kubectl.createService('web');

  await world.settle('--orphan-grace', '0s');

  const current = await world.loadBalancer('web');
  expect(current.id).not.toBe(old.id);
  expect(await world.floatingIps('web')).toMatchObject([
    { port_id: current.vip_port_id, floating_ip_address: await world.kubectl.address('web') },
  ]);
});

test.each([{}, { 'outrigger/ignore': 'true' }])(
  'a Service restored with its annotations and %j keeps what the old one had',
  async (more) => {
    const { world, partsOf } = await clusterWith('web');
    const [{ id }, { metadata }] = [await world.loadBalancer('web'), await world.kubectl.service('web')];
    await vanish(world, 'web');
    await world.kubectl.createService('web', { annotations: { ...metadata.annotations, ...more } });

    await world.settle('--orphan-grace', '0s');

    expect([(await world.loadBalancer('web')).id, await partsOf('web')]).toEqual([id, 2]);
    expect((await world.run('cleanup', '--orphans', '--include-unproven')).json.changes).toEqual([]);
  },
);

test('three orphans go by themselves; a fourth holds all four, even after some are dealt with', async () => {
  const { world, partsOf } = await clusterWith(...'abcdefg'.split(''));
  for (const name of 'abc') await vanish(world, name);
  await world.settle('--orphan-grace', '0s');
  expect(await partsOf('a')).toBe(0);

  for (const name of 'defg') await vanish(world, name);
  await world.run('sweep', '--orphan-grace', '0s');
  await cleanUp(world, '--service', 'default/d');
  await (await deploy(world)).runFor(45 * MINUTE);

  expect(await Promise.all(['d', 'e', 'f', 'g'].map(partsOf))).toEqual([0, 2, 2, 2]);
});

test.each([
  ['an unreachable API server', ({ rig }) => rig.kubernetes.suspend()],
  [
    'a failing list of Services',
    ({ rig }) =>
      rig.kubernetes.faults.add({ match: ({ path }) => path.startsWith('/api/v1/services'), effect: { status: 500 } }),
  ],
  [
    'a list of Services that omits it',
    ({ rig }) =>
      rig.kubernetes.faults.add({
        match: ({ path }) => path.startsWith('/api/v1/services'),
        effect: { rewrite: (body) => ({ ...body, items: [] }) },
      }),
  ],
])('%s never makes an orphan', async (_, sabotage) => {
  const { world, partsOf } = await clusterWith('web');
  await sabotage(world);
  await (await deploy(world, '--orphan-grace', '0s')).runFor(11 * MINUTE);
  expect(await partsOf('web')).toBe(2);
});

test('a failing list in the cloud deletes nothing, and status says so', async () => {
  const { world, partsOf } = await clusterWith('web');
  await vanish(world, 'web');
  world.openstack.faults.add({ match: ({ path }) => path.includes('/listeners'), effect: { status: 500 } });
  expect(await world.run('sweep', '--orphan-grace', '0s')).toMatchObject({ code: 1, cloudWrites: [] });
  expect(await partsOf('web')).toBe(2);
  expect((await world.run('status')).json.survey.error).toContain('Octavia answered 500');
});

test("what matches by name only is reported, and goes only with --include-unproven; the user's own never does", async () => {
  const { world, node, partsOf } = await clusterWith();
  await builtByUpstream(world, node);
  await vanish(world, 'web');
  const users = await createBalancer(world, { name: 'mine' });
  const neighbours = await createBalancer(world, { name: `kube_service_${world.clusterName}_x_default_web` });

  expect((await world.settle('--orphan-grace', '0s')).cloudWrites).toEqual([]);
  const status = await world.cli(['status', ...world.clusterFlags, '--state-dir', world.stateDir]);
  expect(status.stdout).toMatch(/by name only[^]*load balancer kube_service_.*, made for Service default\/web/);
  expect((await world.run('cleanup', '--orphans')).json).toMatchObject({
    changes: [],
    skipped: [{ why: expect.stringContaining('name only') }, {}],
  });

  await cleanUp(world, '--orphans', '--include-unproven');

  expect(await partsOf('web')).toBe(0);
  const { loadbalancers } = await world.tenant.octavia('GET', '/loadbalancers');
  expect(new Set(loadbalancers.map(({ id }) => id))).toEqual(new Set([users.id, neighbours.id]));
});

test('what was adopted from upstream is proven by the ledger, and goes', async () => {
  const { world, node, partsOf } = await clusterWith();
  await builtByUpstream(world, node);
  await world.settle();
  await vanish(world, 'web');
  await world.settle('--orphan-grace', '0s');
  expect(await partsOf('web')).toBe(0);
});

test.each([
  [
    'marked to keep, with the memory lost',
    async (world) => [
      await world.kubectl.createService('web', { annotations: lb({ 'keep-floatingip': 'true' }) }),
      await world.settle(),
      world.loseMemory(),
    ],
  ],
  [
    'adopted and marked to keep',
    async (world, node) => [
      await builtByUpstream(world, node, { spec: { annotations: lb({ 'keep-floatingip': 'true' }) } }),
      await world.settle(),
    ],
  ],
  [
    'kept once, and then asked for by number',
    async (world) => {
      const { floating_ip_address } = await world.allocateFloatingIp({
        description: world.floatingIpDescription('web'),
      });
      await world.kubectl.createService('web', { loadBalancerIP: floating_ip_address });
      await world.settle();
    },
  ],
  [
    'kept once, and then asked for by number, with the memory lost',
    async (world) => {
      const { floating_ip_address } = await world.allocateFloatingIp({
        description: world.floatingIpDescription('web'),
      });
      await world.clock.sleep(MINUTE);
      await world.kubectl.createService('web', { loadBalancerIP: floating_ip_address });
      await world.settle();
      world.loseMemory();
    },
  ],
  [
    'attached elsewhere by now',
    async (world, node) => {
      await world.kubectl.createService('web');
      await world.settle();
      await world.tenant.neutron('PUT', `/floatingips/${(await world.floatingIps('web'))[0].id}`, {
        floatingip: { port_id: node.portId },
      });
    },
  ],
])('a floating IP that is %s outlives its orphaned load balancer', async (_, prepare) => {
  const { world, node } = await clusterWith();
  await prepare(world, node);
  const [{ id }] = await world.floatingIps('web');
  await vanish(world, 'web');

  await world.settle('--orphan-grace', '0s');
  await world.settle('--orphan-grace', '0s');

  expect(await world.loadBalancers('web')).toEqual([]);
  expect(await floatingIpById(world, id)).toBeDefined();
});

test('a floating IP that never got its tags goes with its orphaned load balancer, though the memory is lost', async () => {
  const { world, partsOf } = await clusterWith('web');
  const [{ id }] = await world.floatingIps('web');
  await world.tenant.neutron('PUT', `/floatingips/${id}/tags`, { tags: [] });
  await vanish(world, 'web');
  world.loseMemory();

  await world.settle('--orphan-grace', '0s');
  await world.settle('--orphan-grace', '0s');

  expect(await partsOf('web')).toBe(0);
  expect(await floatingIpById(world, id)).toBeUndefined();
});

test('what an ignored Service leaves is not deleted without a person', async () => {
  const { world, partsOf } = await clusterWith('web');
  await world.kubectl.annotateService('web', { 'outrigger/ignore': 'true' });
  await world.settle();
  await vanish(world, 'web');
  expect((await world.settle('--orphan-grace', '0s')).cloudWrites).toEqual([]);
  expect((await world.run('cleanup', '--orphans')).json.skipped[0].why).toMatch(/^its Service had outrigger\/ignore/);
  await cleanUp(world, '--orphans', '--include-unproven');
  expect(await partsOf('web')).toBe(0);
});

test.each([
  ['guest', 'web', 80],
  ['web', 'guest', 81],
])(
  'when %s vanishes from a shared load balancer, %s keeps it and its address, until it vanishes too',
  async (first, second, port) => {
    const { world, partsOf } = await clusterWith('web');
    const { id } = await world.loadBalancer('web');
    await world.kubectl.createService('guest', onPort(81, { 'load-balancer-id': id }));
    await world.settle();

    await vanish(world, first);
    await world.settle('--orphan-grace', '0s');
    expect([await listenerPorts(world, id), await partsOf('web')]).toEqual([[port], 2]);

    await vanish(world, second);
    await world.settle('--orphan-grace', '0s');
    expect(await partsOf('web')).toBe(0);
  },
);

test('a reassigned node port is closed within seconds, even under the brake', async () => {
  const { world } = await clusterWith(...'abcd'.split(''));
  const [{ nodePort }] = (await world.kubectl.service('a')).spec.ports;
  for (const name of 'abcd') await vanish(world, name);
  const deployment = await deploy(world);
  deployment.receiveFrom(world.rig.kubernetes, 'audit', world.clusterName, 'example-token');
  await deployment.runFor(10 * SECOND);

  await world.kubectl.createService('private', { type: 'NodePort', ports: [{ port: 1, nodePort }] });
  await deployment.runFor(3 * SECOND);

  expect([(await world.loadBalancer('a')).listeners.length, (await world.loadBalancer('b')).listeners.length]).toEqual([
    0, 1,
  ]);
});

test.each([81, 82])(
  "a guest recreated under a new UID, on port %d, loses nothing to its predecessor's removal",
  async (port) => {
    const { world } = await clusterWith('web');
    const { id } = await world.loadBalancer('web');
    const create = (on) => world.kubectl.createService('guest', onPort(on, { 'load-balancer-id': id }));
    await create(81);
    await world.settle();
    await vanish(world, 'guest');
    await create(port);

    await world.settle('--orphan-grace', '0s');

    expect(await listenerPorts(world, id)).toEqual([80, port]);
    expect((await world.settle('--orphan-grace', '0s')).writes).toEqual([]);
    expect((await world.run('cleanup', '--orphans')).json.changes).toEqual([]);
  },
);

test.each([false, true])(
  "a vanished owner's keep-floatingip binds the guest that leaves last (memory lost: %s)",
  async (losesMemory) => {
    const { world } = await clusterWith();
    await world.kubectl.createService('web', onPort(80, { 'keep-floatingip': 'true' }));
    await world.settle();
    const [{ id }, [floatingIp]] = [await world.loadBalancer('web'), await world.floatingIps('web')];
    await world.kubectl.createService('guest', onPort(81, { 'load-balancer-id': id }));
    await world.settle();
    await vanish(world, 'web');
    if (losesMemory) world.loseMemory();
    await world.settle('--orphan-grace', '0s');

    await world.kubectl.deleteService('guest');
    await world.settle();

    expect(await world.loadBalancers('web')).toEqual([]);
    expect(await floatingIpById(world, floatingIp.id)).toMatchObject({ port_id: null });
  },
);

test("a restored Service's keep-floatingip protects the address that bears its predecessor's tags", async () => {
  const { world } = await clusterWith('web');
  const [[{ id }], { metadata }] = [await world.floatingIps('web'), await world.kubectl.service('web')];
  await vanish(world, 'web');
  const annotations = { ...metadata.annotations, ...lb({ 'keep-floatingip': 'true' }) };
  await world.kubectl.createService('web', { annotations });
  await world.settle();
  await vanish(world, 'web');

  await world.settle('--orphan-grace', '0s');
  await world.settle('--orphan-grace', '0s');

  expect(await world.loadBalancers('web')).toEqual([]);
  expect(await floatingIpById(world, id)).toBeDefined();
});

test('what a Service left when it changed its type without its finalizer goes, even with the memory lost', async () => {
  const { world, partsOf } = await clusterWith('web', 'live');
  await world.kubectl.patchService('web', { metadata: { finalizers: null }, spec: { type: 'NodePort' } });
  world.loseMemory();
  await (await deploy(world)).runFor(2 * MINUTE);
  expect([await partsOf('web'), await partsOf('live')]).toEqual([0, 2]);
});

test('a failed login neither restarts the grace period nor lifts the brake', async () => {
  const { world, partsOf } = await clusterWith(...'abcde'.split(''));
  const failOnce = async () => {
    const mend = world.openstack.faults.add({
      match: ({ service }) => service === 'keystone',
      effect: { status: 503 },
    });
    await world.run('sweep');
    mend();
  };
  await vanish(world, 'e');
  await world.run('sweep');
  await world.clock.sleep(30 * MINUTE);
  await failOnce();
  await world.settle();
  expect(await partsOf('e')).toBe(0);

  for (const name of 'abcd') await vanish(world, name);
  await world.run('sweep');
  await cleanUp(world, '--service', 'default/d');
  await failOnce();
  expect(await world.run('sweep', '--orphan-grace', '0s')).toMatchObject({ code: 1, cloudWrites: [] });
});

test('a security group leaves the Nodes and goes when its Service has vanished, but not when a list omits that', async () => {
  const { world } = await clusterWith();
  world.configure({ LoadBalancer: { 'manage-security-groups': 'true' } });
  const service = await world.kubectl.createService('web', onPort(80, { internal: 'true' }));
  await world.settle();
  const { id } = await world.loadBalancer('web');
  await world.tenant.octavia('DELETE', `/loadbalancers/${id}?cascade=true`);
  await world.idle(id);
  world.rig.kubernetes.faults.add({
    match: ({ path }) => path.startsWith('/api/v1/services'),
    effect: { rewrite: (body) => ({ ...body, items: [] }) },
  });
  expect((await world.run('sweep', '--orphan-grace', '0s')).cloudWrites).toEqual([]);

  await vanish(world, 'web');
  await world.settle('--orphan-grace', '0s');
  expect(await groupsOf(world, service)).toEqual([]);
});
