import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { groupBy } from '../../../lib/model/collections.js';
import { SHUTDOWN_TAINT } from '../../../lib/model/objects.js';
import { deploy, TOKEN } from '../../support/deploy.js';
import { sandboxWorld } from '../../support/openstack/start.js';

const NAMES = Array.from({ length: 10 }, (_, index) => `s${index}`);
const ports = [80, 81, 82].map((port) => ({ name: `p${port}`, port }));

async function withServices(names: string[], options = {}, LoadBalancer = {}) {
  const world = await sandboxWorld(options);
  world.configure({ LoadBalancer });
  await Promise.all(['a', 'b', 'c'].map((label) => world.joinNode(label)));
  await world.settle();
  for (const name of names) await world.kubectl.createService(name, { ports });
  return { world, built: await world.settle() };
}

/** Of Nova, Neutron and Octavia, by a new process: so with the Nodes, the orphan survey and the API's version. */
async function readsOfSweep(world) {
  const { requests, writes } = await world.settle();
  expect(writes).toEqual([]);
  const apiServer = new URL(world.rig.kubernetes.url).host;
  return requests.filter(({ host, method }) => host !== apiServer && method === 'GET').length;
}

async function deployWithEvents(world) {
  const deployment = await deploy(world);
  deployment.receiveFrom(world.rig.kubernetes, 'audit', world.clusterName, TOKEN);
  await deployment.runFor(SECOND);
  return deployment;
}

async function memberCounts(world, name: string) {
  return (await world.loadBalancer(name)).listeners.map(({ pool }) => pool.members.length);
}

test('10 three-port Services take 3 writes each, 23 reads to check, and at most 3 updates per pool for 100 new Nodes', async () => {
  const { world, built } = await withServices(NAMES, { buildMs: MINUTE });
  expect(built.cloudWrites).toHaveLength(30);
  // No member is read while its load balancer is being built.
  expect(built.requests.filter(({ path }) => path.includes('/members'))).toEqual([]);
  expect(await readsOfSweep(world)).toBe(23);

  const servers = await Promise.all(Array.from({ length: 100 }, (_, index) => world.bootServer(`n${index}`)));
  const deployment = await deployWithEvents(world);
  const before = world.openstack.requests().length;
  for (const { name } of servers) await world.kubectl.createNode(name);
  await deployment.runFor(30 * SECOND);

  const updates = world.openstack
    .requests()
    .slice(before)
    .filter(({ method, service }) => service === 'octavia' && method !== 'GET');
  const perPool = [...groupBy(updates, ({ path }) => path).values()].map(({ length }) => length);
  expect(perPool).toHaveLength(30);
  expect(Math.max(...perPool)).toBeLessThanOrEqual(3);
  for (const name of NAMES) expect(await memberCounts(world, name)).toEqual([103, 103, 103]);
});

test('Services that began to wait at different times share their polls, and are soon published', async () => {
  const world = await sandboxWorld({ buildMs: 2 * MINUTE });
  await world.joinNode('a');
  await world.settle();
  const deployment = await deployWithEvents(world);
  for (const name of NAMES.slice(0, 6)) {
    await world.kubectl.createService(name);
    await deployment.runFor(3 * SECOND);
  }
  await deployment.runFor(MINUTE);
  const before = world.openstack.requests().length;

  await deployment.runFor(30 * SECOND);

  const polls = world.openstack
    .requests()
    .slice(before)
    .filter(({ path }) => path.includes('/loadbalancers'));
  expect(polls.length).toBeLessThanOrEqual(10);
  await deployment.runFor(34 * SECOND);
  for (const name of NAMES.slice(0, 6)) expect(await world.kubectl.address(name)).toBeDefined();
});

test('a pool with a monitor costs a read of its own, since only that shows a changed monitor port', async () => {
  const { world } = await withServices(NAMES, { buildMs: SECOND }, { 'create-monitor': 'true' });
  expect(await readsOfSweep(world)).toBe(44);

  const { id, listeners } = await world.loadBalancer('s0');
  const { pool } = listeners[1];
  await world.tenant.octavia('PUT', `/pools/${pool.id}/members/${pool.members[0].id}`, { member: { monitor_port: 9 } });
  await world.idle(id);
  expect((await world.settle()).cloudWrites).toEqual([`PUT /v2.0/lbaas/pools/${pool.id}/members`]);
});

test.each([
  ['listeners', { loadBalancerSourceRanges: ['192.0.2.0/24'] }, ['floatingips', 'listeners', 'loadbalancers']],
  ['pools', { sessionAffinity: 'ClientIP' }, ['floatingips', 'listeners', 'loadbalancers', 'pools', 'status']],
])(
  'an edit that concerns the %s reads only what its first write needs, and all is done',
  async (kind, spec, needed) => {
    const { world } = await withServices(['web']);
    const deployment = await deployWithEvents(world);
    await world.joinNode('d');
    await world.kubectl.patchService('web', { spec });
    const before = world.openstack.requests().length;

    await deployment.runFor(30 * SECOND);

    const requests = world.openstack.requests().slice(before);
    const firstWrite = requests.findIndex(({ method, service }) => service === 'octavia' && method === 'PUT');
    const reads = requests.slice(0, firstWrite).filter(({ path }) => /lbaas|floatingips/.test(path));
    expect(new Set(reads.map(({ path }) => /(\w+)(\?|$)/.exec(path)![1]))).toEqual(new Set(needed));
    expect(new Set(reads.map(({ path }) => path)).size).toBe(reads.length);
    expect(requests[firstWrite]!.path).toContain(`/${kind}/`);
    expect(await memberCounts(world, 'web')).toEqual([4, 4, 4]);
    expect((await world.settle()).writes).toEqual([]);
  },
);

test('while Nodes keep joining, every pool gets its turn', async () => {
  const { world } = await withServices(['web'], { updateMs: 2 * SECOND });
  const servers = await Promise.all(Array.from({ length: 15 }, (_, index) => world.bootServer(`n${index}`)));
  const deployment = await deployWithEvents(world);
  for (const { name } of servers) {
    await world.kubectl.createNode(name);
    await deployment.runFor(SECOND);
  }
  expect(Math.min(...(await memberCounts(world, 'web')))).toBeGreaterThan(6);
});

test('Nodes that join within seconds share one list of servers, and no other Node goes by it', async () => {
  const { world } = await withServices([]);
  const servers = await Promise.all(Array.from({ length: 18 }, (_, index) => world.bootServer(`n${index}`)));
  const deployment = await deployWithEvents(world);
  async function listsFor(joining: typeof servers) {
    const before = world.openstack.requests().length;
    for (const { name, providerID } of joining) await world.kubectl.createNode(name, { providerID });
    await deployment.runFor(2 * SECOND);
    for (const { name } of joining) expect((await world.kubectl.node(name)).status.addresses).not.toEqual([]);
    const requests = world.openstack.requests().slice(before);
    return requests.filter(({ path }) => path.includes('/servers/')).length;
  }
  expect(await listsFor(servers.slice(0, 6))).toBe(1);
  expect(await listsFor(servers.slice(6, 12))).toBe(0);

  const { id, name } = servers[0]!;
  await world.tenant.nova('POST', `/servers/${id}/action`, { 'os-stop': null });
  await world.serverReaches(id, 'SHUTOFF');
  await world.kubectl.setReady(name, false);
  // The audit webhook takes a patch of the status for a heartbeat.
  await world.kubectl.patchNode(name, { metadata: { labels: { edited: 'true' } } });
  await deployment.runFor(2 * SECOND);
  expect((await world.kubectl.node(name)).spec.taints).toContainEqual(expect.objectContaining(SHUTDOWN_TAINT));

  await world.kubectl.deleteNode(name);
  await deployment.runFor(15 * SECOND);
  expect(await listsFor(servers.slice(12))).toBe(1);
});

test.each([
  ['archived', 0, 0],
  ['deleted', 1, 0],
  ['there', 1, 8],
])('Nodes that are not Ready, and whose servers are %s, cost %i lists with details', async (state, lists, left) => {
  const { world } = await withServices([]);
  const servers = await Promise.all(Array.from({ length: 8 }, (_, index) => world.bootServer(`n${index}`)));
  for (const { id, name } of servers) {
    await world.kubectl.createNode(name, { providerID: `openstack:///${id}`, initialized: true, ready: false });
    if (state !== 'there') await world.destroyServer(id);
  }
  if (state === 'archived') world.openstack.state.servers.archive();

  const { requests } = await world.settle('--node-grace', '0s');

  expect(requests.filter(({ path }) => path.includes('/servers/detail'))).toHaveLength(lists);
  expect(await world.kubectl.nodeNames()).toHaveLength(3 + left);
});
