import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { failure } from '../../sandbox/kubernetes/status.js';
import { deploy } from '../../support/deploy.js';
import { placePods } from '../../support/endpoints.js';
import { OVN, portsOf, threeNodes } from '../../support/openstack/backends.js';
import {
  builtByUpstream,
  groupsOf,
  lb,
  onPort,
  portById,
  settleEventually,
  troubledSweep,
  upstreamListener,
} from '../../support/openstack/helpers.js';
import { ovnCluster } from '../../support/openstack/ovn.js';
import { sandboxWorld } from '../../support/openstack/start.js';

const LOCAL = { externalTrafficPolicy: 'Local' };
const NO_MONITOR = { ...LOCAL, annotations: lb({ 'enable-health-monitor': 'false' }) };
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const UNCHECKED = 'LocalTrafficNotHealthChecked';
const isOfSlices = ({ path }: { path: string }) => path.includes('/endpointslices');
const overQuota = (collection: string) => ({
  match: ({ method, path }) => method === 'POST' && path.endsWith(collection),
  effect: { status: 403, body: { faultstring: 'Quota has been met for resources' } },
});

test('on OVN the pools hold only the Nodes with a ready endpoint, and every Node keeps the security group', async () => {
  const { world, kubectl, a, b, c, pools, monitors, warnings } = await threeNodes({
    ...OVN,
    'manage-security-groups': 'true',
  });
  await kubectl.createService('web', { ...LOCAL, ports: portsOf('TCP', 'UDP', 'SCTP') });
  await placePods(kubectl, 'web', { ready: [a], starting: [b] });
  await placePods(kubectl, 'other', { ready: [c] });
  await world.settle();

  expect([await pools(), await monitors()]).toEqual([
    ['a', 'a', 'a'],
    [undefined, undefined, undefined],
  ]);
  expect(await warnings()).toEqual([UNCHECKED]);
  expect((await world.run('status')).stdout).toContain('ovn does not support HTTP monitors');
  const groups = await Promise.all(
    [a, b, c].map(async ({ portId }) => (await portById(world, portId)).security_groups),
  );
  const [{ id }] = await groupsOf(world, await kubectl.service('web'));
  expect(groups).toEqual([[id], [id], [id]]);
  expect((await world.settle()).writes).toEqual([]);

  await placePods(kubectl, 'web', { ready: [b, c], draining: [a] });
  const { cloudWrites } = await world.settle();
  expect(await pools()).toEqual(['bc', 'bc', 'bc']);
  expect(cloudWrites.filter((write) => !write.endsWith('/members'))).toEqual([]);
});

test.each([
  [26, undefined],
  [27, 'TCP'],
])(
  'on OVN with the API 2.%i, Local implies the monitor %s, and another Service can still join',
  async (octaviaMinor, type) => {
    const { world, node, routeOf } = await ovnCluster({ octaviaMinor, ovn: { isCurrent: octaviaMinor > 26 } });
    await world.kubectl.createService('web', { ...LOCAL, ports: portsOf('TCP', 'UDP') });
    await placePods(world.kubectl, 'web', { ready: [node] });
    await world.settle();
    const { id, listeners } = await world.loadBalancer('web');
    expect(listeners.map(({ pool }) => pool.monitor?.type)).toEqual([type, undefined]);

    await world.kubectl.createService('guest', onPort(9000, { 'load-balancer-id': id }));
    await world.settle();

    expect(await routeOf('guest', 9000)).toMatchObject({ backends: [node.ip] });
  },
);

test('with no ready endpoint the pools keep the Nodes whose Pods still serve, or else stay as they are', async () => {
  const { world, kubectl, a, b, c, pools, warnings } = await threeNodes();
  await kubectl.createService('web', { ...NO_MONITOR, ports: portsOf('TCP', 'UDP') });
  await world.settle();
  expect(await pools()).toEqual(['abc', 'abc']);

  await placePods(kubectl, 'web', { draining: [a, b], stopping: [c] });
  await world.settle();
  expect(await pools()).toEqual(['ab', 'ab']);

  for (const pods of [{ stopping: [a], starting: [c] }, {}]) {
    await placePods(kubectl, 'web', pods);
    expect((await world.settle()).writes).toEqual([]);
  }
  expect(await warnings()).toEqual([]);

  await kubectl.patchService('web', { spec: { externalTrafficPolicy: 'Cluster' } });
  await world.settle();
  expect(await pools()).toEqual(['abc', 'abc']);
});

test('before API 2.16 only the UDP pool follows the endpoints', async () => {
  const { world, kubectl, b, pools, monitors, warnings } = await threeNodes({}, { octaviaMinor: 15 });
  await kubectl.createService('web', { ...LOCAL, ports: portsOf('TCP', 'UDP') });
  await placePods(kubectl, 'web', { ready: [b] });
  await world.settle();

  expect([await pools(), await monitors(), await warnings()]).toEqual([['abc', 'b'], ['HTTP', undefined], [UNCHECKED]]);
});

test('a pool with an HTTP monitor has every Node, and its cluster lists no EndpointSlices and is not rechecked', async () => {
  const { world, kubectl, a, pools, warnings } = await threeNodes();
  await kubectl.createService('web', LOCAL);
  await kubectl.createService('plain');
  for (const name of ['web', 'plain']) await placePods(kubectl, name, { ready: [a] });
  const before = world.rig.kubernetes.requests().length;
  const deployment = await deploy(world);
  await deployment.runFor(MINUTE + 5 * SECOND);

  expect([await pools(), await pools('plain'), await warnings()]).toEqual([['abc'], ['abc'], []]);
  expect(world.rig.kubernetes.requests().slice(before).filter(isOfSlices)).toEqual([]);
  expect(deployment.queue.nextDueAt).toBeUndefined();
});

test('a Pod that moves is followed within seconds, with no webhook and no schedule, and waiting reads no cloud', async () => {
  const { world, kubectl, a, b, pools } = await threeNodes();
  await kubectl.createService('web', NO_MONITOR);
  await placePods(kubectl, 'web', { ready: [a] });
  const deployment = await deploy(world);
  await deployment.runFor(30 * SECOND);
  deployment.nextSweepAt = Infinity;

  await placePods(kubectl, 'web', { ready: [b] });
  await deployment.runFor(12 * SECOND);
  expect(await pools()).toEqual(['b']);

  // A resync may fall into one of these, and not into both.
  const readsIn = async (ms: number) => {
    const before = world.openstack.requests().length;
    await deployment.runFor(ms);
    return world.openstack.requests().length - before;
  };
  expect([await readsIn(20 * SECOND), await readsIn(20 * SECOND)]).toContain(0);

  await world.run('pause');
  await deployment.runFor(12 * SECOND);
  expect(deployment.queue.nextDueAt).toBeUndefined();
});

test('without the right to list EndpointSlices every Node is a member, and a warning names the fix', async () => {
  const { world, kubectl, a, pools, warnings } = await threeNodes();
  await kubectl.createService('web', NO_MONITOR);
  await placePods(kubectl, 'web', { ready: [a] });
  const { status, body } = failure(403, 'Forbidden', 'endpointslices.discovery.k8s.io is forbidden').reply;
  const grant = world.rig.kubernetes.faults.add({ match: isOfSlices, effect: { status, body } });

  expect((await world.settle()).json.warnings).toMatchObject([
    { message: expect.stringContaining('outrigger manifests') },
  ]);
  expect([await pools(), await warnings()]).toEqual([['abc'], ['EndpointSlicesForbidden']]);
  expect((await world.settle()).writes).toEqual([]);

  grant();
  expect((await world.settle()).json.warnings).toEqual([]);
  expect(await pools()).toEqual(['a']);

  // Any other failure says nothing about the Pods.
  world.rig.kubernetes.faults.add({ match: isOfSlices, effect: { status: 500, body: {} } });
  expect(await world.run('sweep', '--timeout', '1s')).toMatchObject({ code: 1, cloudWrites: [] });
});

test('manifests grant that right, and doctor only warns without it', async () => {
  const { world } = await threeNodes();
  expect((await world.cli(['manifests', ...world.cloudFlags])).stdout).toContain('endpointslices');

  world.rig.kubernetes.faults.add({
    match: ({ body }) => JSON.stringify(body ?? '').includes('endpointslices'),
    effect: { status: 201, body: { status: { allowed: false } } },
  });
  const { code, json } = await world.run('doctor');
  expect([code, json.findings.filter(({ status }) => status !== 'ok')]).toMatchObject([
    0,
    [{ status: 'warning', message: expect.stringContaining('may not list endpointslices, so a Local Service') }],
  ]);
});

test("upstream's pool with no monitor is taken over without a write, and then follows the endpoints", async () => {
  const { world, kubectl, a, b, c, pools, monitors, warnings } = await threeNodes();
  await world.settle();
  for (const { name } of [b, c]) await kubectl.patchNode(name, { metadata: { labels: { [EXCLUDED]: '' } } });
  await builtByUpstream(world, a, { spec: LOCAL });
  await placePods(kubectl, 'web', { ready: [a] });
  expect((await world.settle()).writes.filter((write) => !write.includes('/leases'))).toEqual([]);

  for (const { name } of [b, c]) await kubectl.patchNode(name, { metadata: { labels: { [EXCLUDED]: null } } });
  await placePods(kubectl, 'web', { ready: [a, c] });
  await world.settle();
  expect([await pools(), await monitors(), await warnings()]).toEqual([['ac'], [undefined], [UNCHECKED]]);

  await kubectl.annotateService('web', lb({ 'enable-health-monitor': 'true' }));
  await world.settle();
  expect([await pools(), await monitors()]).toEqual([['abc'], ['HTTP']]);
  expect((await world.settle()).requests.filter(isOfSlices)).toEqual([]);
});

test.each([
  ['followed them before', NO_MONITOR, 'a'],
  ['had the policy Cluster', {}, 'abc'],
])('a pool that %s follows the endpoints for as long as Octavia refuses its monitor', async (_, before, atFirst) => {
  const { world, kubectl, a, b, pools, monitors } = await threeNodes();
  await kubectl.createService('web', before);
  await placePods(kubectl, 'web', { ready: [a] });
  await world.settle();
  const allow = world.openstack.faults.add(overQuota('/healthmonitors'));

  const annotations = lb({ 'enable-health-monitor': 'true' });
  await kubectl.patchService('web', { metadata: { annotations }, spec: LOCAL });
  await troubledSweep(world);
  expect(await pools()).toEqual([atFirst]);
  await placePods(kubectl, 'web', { ready: [b] });
  await troubledSweep(world);
  expect(await pools()).toEqual(['b']);

  allow();
  await settleEventually(world);
  expect([await pools(), await monitors()]).toEqual([['abc'], ['HTTP']]);
});

test("a listener that Octavia refuses does not keep the other ports' pools from following a Pod", async () => {
  const { world, kubectl, a, b, pools } = await threeNodes(OVN);
  await kubectl.createService('web', { ...LOCAL, ports: portsOf('TCP', 'UDP') });
  await placePods(kubectl, 'web', { ready: [a] });
  await world.settle();
  const allow = world.openstack.faults.add(overQuota('/listeners'));
  const { ports } = (await kubectl.service('web')).spec;
  await kubectl.patchService('web', { spec: { ports: [{ name: 'new', port: 79 }, ...ports] } });
  await troubledSweep(world);

  await placePods(kubectl, 'web', { ready: [b] });
  await troubledSweep(world);
  expect(await pools()).toEqual(['b', 'b']);

  allow();
  await settleEventually(world);
  expect(await pools()).toEqual(['b', 'b', 'b']);
});

test('an invalid Service follows its Pods, but a malformed selector lets no Node in and does not empty the pool', async () => {
  const { world, kubectl, a, b, c, pools } = await threeNodes();
  await kubectl.createService('web', NO_MONITOR);
  await placePods(kubectl, 'web', { ready: [a] });
  await world.settle();

  await kubectl.annotateService('web', lb({ 'connection-limit': 'many' }));
  await placePods(kubectl, 'web', { ready: [b] });
  await world.run('sweep');
  expect(await pools()).toEqual(['b']);

  await kubectl.annotateService('web', lb({ 'node-selector': '=,=' }));
  await placePods(kubectl, 'web', { ready: [c] });
  expect(await world.run('sweep')).toMatchObject({ code: 1, cloudWrites: [] });
});

test("on OVN, upstream's Local Service is taken over with no cloud write, and gets no monitor", async () => {
  const world = await sandboxWorld({ buildMs: 500, updateMs: 200 });
  world.configure({ LoadBalancer: OVN });
  const node = await world.joinNode('a');
  await world.settle();
  const balancer = (service) => {
    const { allowed_cidrs: _, default_pool, ...listener } = upstreamListener(world.upstreamName('web'), service, node);
    const members = default_pool.members.map((member) => ({ ...member, subnet_id: world.openstack.ids.subnet }));
    const pool = { ...default_pool, members, lb_algorithm: 'SOURCE_IP_PORT' };
    return { provider: 'ovn', listeners: [{ ...listener, default_pool: pool }] };
  };
  await builtByUpstream(world, node, { spec: LOCAL, balancer });
  await placePods(world.kubectl, 'web', { ready: [node] });

  expect(await world.settle()).toMatchObject({ cloudWrites: [], json: { warnings: [{ reason: UNCHECKED }] } });
});
