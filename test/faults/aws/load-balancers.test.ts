import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { errorReply } from '../../sandbox/aws/index.js';
import { isWrite } from '../../support/aws/actions.js';
import { awsSandbox, managedWorld } from '../../support/aws/start.js';
import { upstreamNlb } from '../../support/aws/upstream.js';
import { CLUSTER_TAG, HTTP, HTTPS } from '../../support/aws/world.js';
import { deploy } from '../../support/deploy.js';
import { FINALIZER } from '../../support/kubectl.js';

const NLB = { type: 'nlb' };
const ours =
  (action: string) =>
  ({ path, agent }) =>
    path === action && agent.includes('outrigger/');

test('the finalizer is held through minutes of DependencyViolation', async () => {
  const { world, before } = await managedWorld({ releaseAfterMs: 4 * MINUTE });
  await world.createService('web', NLB);
  await world.settle();
  await world.kubectl.deleteService('web');

  const { web } = await world.blockers('--timeout', '12s');
  expect(web).toContain('DependencyViolation');
  expect(await world.kubectl.service('web')).toMatchObject({ metadata: { finalizers: [FINALIZER] } });
  expect(await world.kubectl.address('web')).toBeUndefined();

  await world.clock.sleep(4 * MINUTE - 30 * SECOND);
  world.loseMemory();
  await world.settle();
  expect(await world.kubectl.service('web')).toBeUndefined();
  expect(await world.user.snapshot()).toEqual(before);
});

test('a lost reply to each kind of write doubles and leaks nothing', async () => {
  const { world, before } = await managedWorld();
  const lost = new Set<string>();
  world.aws.faults.add({
    match: ({ path, agent }) => agent.includes('outrigger/') && isWrite(path) && !lost.has(path) && !!lost.add(path),
    effect: 'lose-reply',
  });
  await world.createService('nlb', NLB);
  await world.createService('elb');
  // A sweep gives up on an object after four failures in a row.
  const converge = () => world.until('it settles', async () => (await world.run('sweep')).json.settled, 10 * MINUTE);

  await converge();
  const built = await world.user.snapshot();
  expect([built.network, built.classic, built.targetGroups].map((each) => each.length)).toEqual([1, 1, 1]);
  expect(built.securityGroups).toHaveLength(3);

  await world.kubectl.deleteService('nlb');
  await world.kubectl.deleteService('elb');
  await converge();
  expect(await world.user.snapshot()).toEqual(before);
  expect(lost.size).toBeGreaterThan(12);
});

test('what is not visible yet is neither created again nor forgotten', async () => {
  const { world, before } = await managedWorld({ visibleAfterMs: 4 * SECOND });
  await world.createService('web', NLB);
  const creates = (await world.settle()).cloudWrites.filter((action) => action.includes(':Create'));
  expect(creates).toEqual([...new Set(creates)]);

  await world.createService('brief', NLB);
  await world.run('sweep', '--timeout', '1ms');
  await world.deleteAndSettle('brief', 'web');
  await world.clock.sleep(MINUTE);
  expect(await world.user.snapshot()).toEqual(before);
});

test('a half-built or half-deleted NLB is removed, with no memory of it (B1)', async () => {
  const { world, node, before } = await managedWorld({ quotas: { network: 1 } });
  await world.createService('theirs', NLB);
  const { LoadBalancerArn } = await upstreamNlb(world, 'theirs', [node.id], { managed: true });
  await world.createService('ours', NLB);
  expect((await world.blockers()).ours).toMatch(/TooManyLoadBalancers.*Service Quotas/);
  await world.user.elbv2.deleteLoadBalancer({ LoadBalancerArn });
  world.loseMemory();

  await world.deleteAndSettle('theirs', 'ours');
  expect(await world.user.snapshot()).toEqual(before);
});

test("only the Service's own rules are revoked, also from an untagged group (B4, B5)", async () => {
  const world = await awsSandbox();
  const nodes = await world.addGroup('untagged');
  await world.joinNode({}, { groups: [nodes] });
  await world.allow(nodes, '-1', undefined, nodes);
  await world.allow(nodes, 'tcp', 30080, '203.0.113.0/24', 'monitoring');
  await world.allow(nodes, 'tcp', 30443, '0.0.0.0/0');
  const usersGroup = await world.addGroup('mine');
  const before = await world.user.snapshot();
  await world.createService('nlb', NLB, { ports: [HTTP, HTTPS] });
  await world.createService('elb');
  await world.settle();

  await world.annotate('elb', { 'security-groups': usersGroup });
  await world.settle();
  const fromGroups = (await world.rules(nodes)).filter((rule) => rule.startsWith('-1'));
  expect(fromGroups).toEqual([`-1 ${nodes}`, `-1 ${usersGroup} outrigger/elb=elb`].toSorted());

  await world.deleteAndSettle('nlb', 'elb');
  expect(await world.user.snapshot()).toEqual(before);
});

test('ElbSecurityGroup is never edited, and the Nodes admit it until the last load balancer goes (B3)', async () => {
  const world = await awsSandbox();
  await world.joinNode();
  const shared = await world.addGroup('all-elbs', CLUSTER_TAG);
  world.configure({ ElbSecurityGroup: shared });
  const before = await world.user.snapshot();
  await world.createService('first');
  await world.settle();
  for (const name of ['second', 'third']) await world.createService(name);
  await world.settle();
  expect((await world.balancer('third')).SecurityGroups).toEqual([shared]);

  await world.deleteAndSettle('first', 'second');
  expect(await world.rules()).toEqual([`-1 ${shared} outrigger/elb=third`]);

  await world.deleteAndSettle('third');
  expect(await world.user.snapshot()).toEqual(before);
});

test('a listener changes between TCP and TLS, and keeps working if the certificate is refused (B7)', async () => {
  const { world } = await managedWorld();
  await world.createService('web', NLB, { ports: [HTTPS] });
  await world.settle();
  const protocols = async () =>
    (await world.balancer('web')).listeners.map((each) => `${each.Protocol}>${each.group.Protocol}`);

  await world.annotate('web', { 'ssl-cert': 'arn:aws:acm:us-east-1:000000000000:certificate/unknown' });
  expect((await world.blockers()).web).toContain('CertificateNotFound');
  expect(await protocols()).toEqual(['TCP>TCP']);

  await world.annotate('web', { 'ssl-cert': world.aws.certificate, 'backend-protocol': 'ssl' });
  await world.settle();
  expect(await protocols()).toEqual(['TLS>TLS']);

  await world.annotate('web', { 'ssl-cert': null });
  await world.kubectl.patchService('web', { spec: { ports: [{ ...HTTPS, nodePort: 30444 }] } });
  await world.settle();
  expect(await protocols()).toEqual(['TCP>TCP']);
  expect(await world.user.targetGroups()).toMatchObject([{ Port: 30444 }]);
});

test("addresses pair with subnets in the annotation's order (B9), and an Elastic IP is waited for and kept", async () => {
  const world = await awsSandbox({ releaseAfterMs: 20 * SECOND });
  const { ids, user } = world;
  await world.joinNode();
  const eips = [(await user.ec2.allocateAddress({})).AllocationId, (await user.ec2.allocateAddress({})).AllocationId];
  const placed = { ...NLB, subnets: `public-b, ${ids.publicA}`, 'eip-allocations': eips.join() };
  const zones = (subnets, key, values) =>
    subnets.map((SubnetId, index) => ({ SubnetId, LoadBalancerAddresses: [{ [key]: values[index] }] }));
  await world.createService('old', placed);
  await world.createService('inner', {
    ...NLB,
    internal: '0.0.0.0/0',
    'private-ipv4-addresses': '10.0.11.9,10.0.12.9',
  });
  await world.settle();
  await world.createService('new', placed);

  await world.deleteAndSettle('old');

  expect((await world.balancer('new')).AvailabilityZones).toMatchObject(
    zones([ids.publicB, ids.publicA], 'AllocationId', eips),
  );
  expect((await world.balancer('inner')).AvailabilityZones).toMatchObject(
    zones([ids.privateA, ids.privateB], 'PrivateIPv4Address', ['10.0.11.9', '10.0.12.9']),
  );
  await world.annotate('inner', { internal: 'false' });
  expect((await world.settle()).cloudWrites.filter((action) => action.startsWith('elb'))).toEqual([]);
  expect(await world.kubectl.eventReasons('inner')).toContain('AnnotationNotApplied');
});

test.each([[NLB], [{}]])(
  'a public load balancer whose Service is marked internal goes on serving, but opens nothing more, given %j',
  async (type) => {
    const { world } = await managedWorld();
    await world.createService('web', type, { ports: [HTTP], loadBalancerSourceRanges: ['192.0.2.0/24'] });
    await world.settle();
    const before = await world.user.snapshot();

    await world.annotate('web', { internal: 'true' });
    await world.kubectl.patchService('web', { spec: { ports: [HTTP, HTTPS], loadBalancerSourceRanges: null } });

    expect(await world.blockers()).toEqual({ web: expect.stringContaining('its load balancer is public') });
    expect(await world.user.snapshot()).toEqual(before);
    expect(await world.kubectl.address('web')).toBeDefined();

    await world.annotate('web', { internal: null });
    await world.settle();
    expect(await world.user.snapshot()).not.toEqual(before);
  },
);

test("tag and threshold edits are followed (B10): on upstream's NLB only once it is adopted", async () => {
  const world = await awsSandbox();
  const node = await world.joinNode();
  await world.createService('theirs', NLB);
  await upstreamNlb(world, 'theirs', [node.id]);
  await world.createService('ours', { ...NLB, 'additional-resource-tags': 'team=a,old=1' });
  await world.settle();
  const ResourceArns = [(await world.balancer('ours')).LoadBalancerArn];
  await world.user.elbv2.addTags({ ResourceArns, Tags: [{ Key: 'billing', Value: 'x' }] });
  async function state(name: string) {
    const {
      tags,
      listeners: [{ group }],
    } = await world.balancer(name);
    return [tags.team, tags.old, tags.billing, group.tags.team, group.UnhealthyThresholdCount];
  }

  for (const name of ['ours', 'theirs'])
    await world.annotate(name, { 'additional-resource-tags': 'team=b', 'healthcheck-unhealthy-threshold': '5' });
  await world.settle();
  expect(await state('ours')).toEqual(['b', undefined, 'x', 'b', 5]);
  expect(await state('theirs')).toEqual([undefined, undefined, undefined, undefined, 3]);

  await world.kubectl.annotateService('theirs', { 'outrigger/adopt': 'true' });
  await world.settle();
  expect(await state('theirs')).toEqual(['b', undefined, undefined, 'b', 5]);
});

test('targets are the running, tagged and selected instances (B13), and a stopped one that is a target stays', async () => {
  const world = await awsSandbox();
  const edge = { labels: { edge: 'yes', disk: 'ssd' } };
  const [running, later, stopped] = [
    await world.joinNode(edge),
    await world.joinNode(edge),
    await world.joinNode(edge),
  ];
  await world.joinNode({ labels: { edge: 'no', disk: 'ssd' } });
  await world.kubectl.createNode('untagged', { ...edge, providerID: (await world.launch({ tags: {} })).providerID });
  await world.user.ec2.stopInstances({ InstanceIds: [stopped.id] });
  const selector = { 'target-node-labels': 'edge=yes,disk' };
  await world.createService('nlb', { ...NLB, ...selector });
  await world.createService('elb', selector);
  await world.settle();

  await world.user.ec2.stopInstances({ InstanceIds: [later.id] });
  await world.settle();

  const targets = [running.id, later.id].toSorted();
  expect((await world.balancer('nlb')).listeners[0].group.targets).toEqual(targets);
  expect((await world.balancer('elb')).targets).toEqual(targets);
});

test('every list is read to its last page (B14)', async () => {
  const { world, before } = await managedWorld({ pageSize: 1 });
  for (const name of ['a', 'b'])
    await world.createService(name, NLB, {
      ports: (name === 'a' ? [80, 81] : [80]).map((port) => ({ name: `p${port}`, port })),
    });
  for (const name of ['c', 'd']) await world.createService(name);
  await world.settle();
  world.loseMemory();
  expect((await world.settle()).cloudWrites).toEqual([]);
  expect((await world.user.targetGroups()).map(({ targets }) => targets.length)).toEqual([1, 1, 1]);
  await world.deleteAndSettle('a', 'b', 'c', 'd');
  expect(await world.user.snapshot()).toEqual(before);
});

test('under throttling it slows down and finishes, in batches that AWS accepts', async () => {
  const world = await awsSandbox({ throttles: true });
  await world.joinNode();
  const names = Array.from({ length: 13 }, (_, index) => `web${index}`);
  for (const name of names) await world.createService(name, NLB);

  const { calls } = await world.settle();

  const refused = calls.filter(({ status }) => status !== 200).length;
  expect(refused).toBeGreaterThan(0);
  expect(refused).toBeLessThan(calls.length / 4);
  for (const name of names) expect(await world.kubectl.address(name)).toContain('.elb.');
});

test('a failed or incomplete read deletes nothing and releases nothing', async () => {
  const { world } = await managedWorld();
  await world.createService('web', NLB);
  await world.settle();
  const omit = {
    status: 200,
    body: '<R><DescribeLoadBalancersResult><LoadBalancers/></DescribeLoadBalancersResult></R>',
  };
  const isList = (request) => ours('elbv2:DescribeLoadBalancers')(request) && !request.body.includes('Names');
  world.aws.faults.add({ match: isList, effect: omit });
  expect((await world.settle()).writes).toEqual([]);

  world.aws.faults.clear();
  await world.kubectl.deleteService('web');
  const action = 'elbv2:DescribeTargetGroups';
  world.aws.faults.add({ match: ours(action), effect: errorReply(action, 'AccessDenied', 'No', 403) });
  const sweep = await world.run('sweep');
  expect(sweep.cloudWrites).toEqual([]);
  expect(sweep.json.blocked[0]).toMatchObject({
    message: expect.stringContaining('Allow elasticloadbalancing:DescribeTargetGroups'),
    requestId: expect.any(String),
  });
});

test("deletion protection, another cluster's tag and a wrong cluster ID each stop every write", async () => {
  const { world } = await managedWorld();
  const { elbv2 } = world.user;
  await world.createService('web', NLB);
  await world.settle();
  const { LoadBalancerArn } = await world.balancer('web');
  const built = await world.user.snapshot();

  expect((await world.blockers('--set', 'Global.KubernetesClusterID=typo')).web).toContain(
    'Correct KubernetesClusterID',
  );
  expect(await world.user.snapshot()).toEqual(built);

  await elbv2.modifyLoadBalancerAttributes({
    LoadBalancerArn,
    Attributes: [{ Key: 'deletion_protection.enabled', Value: 'true' }],
  });
  await world.kubectl.deleteService('web');
  expect((await world.blockers()).web).toContain('deletion protection');
  expect(await world.kubectl.address('web')).toBeDefined();

  await elbv2.addTags({ ResourceArns: [LoadBalancerArn], Tags: [{ Key: 'outrigger-cluster', Value: 'another' }] });
  expect((await world.settle()).cloudWrites).toEqual([]);
  expect(await world.kubectl.service('web')).toBeUndefined();
});

test("under another --cluster-name than upstream's, its NLB's group is not replaced", async () => {
  const { world, node } = await managedWorld();
  await world.createService('web', NLB);
  await upstreamNlb(world, 'web', [node.id], { managed: true });
  const { json, cloudWrites } = await world.run('sweep', '--cluster-name', 'kubernetes');
  expect(json.blocked).toMatchObject([{ message: expect.stringContaining('Set --cluster-name') }]);
  expect(cloudWrites).toEqual([]);
});

test("a Service made again does not take the target group of its predecessor's NLB", async () => {
  const { world } = await managedWorld();
  await world.createService('web', NLB, { ports: [HTTP] });
  await world.settle();
  const [leftBehind] = await world.user.targetGroups();
  await world.kubectl.patchService('web', { metadata: { finalizers: null } });
  await world.kubectl.deleteService('web');
  await world.createService('web', NLB, { ports: [HTTP] });
  await world.run('sweep');
  expect((await world.balancer('web')).listeners[0].group.TargetGroupArn).not.toBe(leftBehind.TargetGroupArn);

  await world.kubectl.deleteService('web');
  await world.run('sweep');
  expect(await world.kubectl.service('web')).toBeUndefined();
  expect(await world.user.targetGroups()).toMatchObject([{ TargetGroupArn: leftBehind.TargetGroupArn }]);
});

test('the load balancer of a Service handed to aws-load-balancer-controller runs on until the Service goes (B2)', async () => {
  const { world, before } = await managedWorld();
  await world.createService('web', NLB);
  await world.settle();
  const built = await world.user.snapshot();

  await world.annotate('web', { type: 'external' });
  await world.settle();
  expect(await world.user.snapshot()).toEqual(built);
  expect(await world.kubectl.eventReasons('web')).toContain('LoadBalancerLeftRunning');

  await world.deleteAndSettle('web');
  expect(await world.user.snapshot()).toEqual(before);
});

test("upstream's finalizer on a Service of aws-load-balancer-controller goes on deletion, and nothing else", async () => {
  const world = await awsSandbox();
  await world.createService('web', { type: 'nlb-ip' }, { finalizers: [FINALIZER, 'service.k8s.aws/resources'] });
  expect((await world.settle()).json.changes).toEqual([]);
  expect((await world.deleteAndSettle('web')).cloudWrites).toEqual([]);
  expect((await world.kubectl.service('web')).metadata.finalizers).toEqual(['service.k8s.aws/resources']);
});

test('without the API server, gone instances leave their pools, but never the last', async () => {
  const { world, node } = await managedWorld();
  const other = await world.joinNode();
  await world.createService('nlb', NLB);
  await world.createService('elb');
  const deployment = await deploy(world);
  await deployment.runFor(5 * SECOND);
  await world.rig.kubernetes.suspend();

  for (const { id } of [node, other]) {
    await world.user.ec2.terminateInstances({ InstanceIds: [id] });
    await deployment.runFor(2 * MINUTE);
    expect((await world.balancer('nlb')).listeners[0].group.targets).toEqual([other.id]);
    expect((await world.balancer('elb')).targets).toEqual([other.id]);
  }
});
