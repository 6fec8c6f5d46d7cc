import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../lib/model/clock.js';
import { errorReply } from '../../sandbox/aws/index.js';
import { isWrite } from '../../support/aws/actions.js';
import { awsSandbox, managedWorld, twinOf } from '../../support/aws/start.js';
import { upstreamClassic, upstreamNlb } from '../../support/aws/upstream.js';
import { tagList } from '../../support/aws/user.js';
import { CLUSTER_TAG, HTTP, HTTPS } from '../../support/aws/world.js';
import { cleanUp, vanish } from '../../support/leak-scenarios.js';

const NLB = { type: 'nlb' };
const NOW = ['--orphan-grace', '0s'];
const listed = (entries) => entries.map(({ resource, proof, why }) => `${resource.kind}: ${proof ?? why}`).toSorted();

test('with the memory lost, the sweep finds and removes every part of both kinds, each listed with its proof', async () => {
  const { world, before } = await managedWorld({ releaseAfterMs: 20_000 });
  await world.createService('nlb', NLB, { ports: [HTTP] });
  await world.createService('elb');
  await world.settle();
  for (const name of ['nlb', 'elb']) await vanish(world, name);
  world.loseMemory();

  const { changes } = (await world.run('cleanup', '--orphans')).json;
  expect(listed(changes)).toEqual([
    'classic load balancer: identity tag',
    'network load balancer: identity tag',
    ...Array(3).fill('security group rule: UID in its name'),
    ...Array(2).fill('security group: identity tag'),
    'target group: identity tag',
  ]);
  expect(changes.filter(({ createdAt }) => createdAt)).toHaveLength(2);
  expect((await world.run('sweep')).cloudWrites).toEqual([]);
  await world.clock.sleep(31 * MINUTE);
  await world.settle();

  expect(await world.user.snapshot()).toEqual(before);
});

test('a half-built NLB, with no load balancer yet, is an orphan too', async () => {
  const { world, before } = await managedWorld();
  const action = 'elbv2:CreateLoadBalancer';
  world.aws.faults.add({ match: ({ path }) => path === action, effect: errorReply(action, 'InvalidSubnet') });
  await world.createService('web', NLB);
  await world.blockers();
  expect(await world.user.snapshot()).not.toEqual(before);
  await vanish(world, 'web');
  world.loseMemory();
  await world.settle(...NOW);
  expect(await world.user.snapshot()).toEqual(before);
});

test("an orphan's listener and Node rule close when its port is reassigned, but a rule that the new Service needs is renamed", async () => {
  const { world } = await managedWorld();
  const other = { name: 'other', port: 81, nodePort: 30081 };
  await world.createService('web', NLB, { ports: [HTTP, HTTPS, other] });
  await world.settle();
  const old = world.balancerName('web');
  await vanish(world, 'web');
  await world.createService('web', NLB, { ports: [HTTP] });
  await world.createService('narrow', NLB, { ports: [HTTPS], loadBalancerSourceRanges: ['192.0.2.0/24'] });

  await world.run('sweep');

  const clients = async () => (await world.rules()).filter((rule) => rule.includes('client='));
  const live = ['tcp 30080 0.0.0.0/0 client=web', 'tcp 30443 192.0.2.0/24 client=narrow'];
  expect(await clients()).toEqual([live[0], `tcp 30081 0.0.0.0/0 client=${old}`, live[1]]);
  expect(await world.user.openNodePorts()).toEqual([30080, 30081, 30443]);

  await world.settle(...NOW);
  expect(await clients()).toEqual(live);
  expect(await world.user.targetGroups()).toHaveLength(2);
  expect(await world.user.openNodePorts()).toEqual([30080, 30443]);
});

test('a failed list, or a 404 from something in between, makes no orphan and frees no Service', async () => {
  const { world } = await managedWorld();
  for (const name of ['gone', 'leaving']) await world.createService(name, NLB);
  await world.settle();
  await vanish(world, 'gone');
  await world.kubectl.deleteService('leaving');
  for (const action of [/^elb/, /elbv2:DescribeTags/, /DescribeTargetGroups/, /DescribeSecurityGroups/]) {
    const effect = { status: 404, body: '<ErrorResponse><Error><Code>NotFound</Code></Error></ErrorResponse>' };
    const heal = world.aws.faults.add({ match: ({ path }) => action.test(path), effect });
    expect(await world.run('sweep', ...NOW)).toMatchObject({ code: 1, cloudWrites: [] });
    expect(await world.run('cleanup', '--orphans')).toMatchObject({ code: 1, json: { error: expect.any(String) } });
    expect(await world.kubectl.service('leaving')).toBeDefined();
    heal();
  }
  await world.rig.kubernetes.suspend();
  expect(await world.run('sweep', ...NOW)).toMatchObject({ code: 1, cloudWrites: [] });
});

test("what upstream leaked is only reported, and goes with --include-unproven; what is anyone else's is not even listed", async () => {
  const { world, node } = await managedWorld();
  const { user, ids } = world;
  const untagged = await world.addGroup('untagged');
  await world.addGroup('k8s-default-web-0123456789', CLUSTER_TAG);
  const marks = { ...CLUSTER_TAG, 'kubernetes.io/service-name': 'default/web' };
  const group = { Port: 30080, Protocol: 'TCP', VpcId: ids.vpc } as const;
  const elsewhere = { 'kubernetes.io/cluster/other': 'owned', 'kubernetes.io/service-name': 'default/web' };
  for (const [name, tags] of Object.entries({ lbc: { ...marks, 'elbv2.k8s.aws/cluster': 'demo' }, elsewhere }))
    await user.elbv2.createTargetGroup({ ...group, Name: `k8s-${name}`, Tags: tagList(tags) });
  await user.elbv2.createLoadBalancer({ Name: 'api', Subnets: [ids.publicA], Tags: tagList(marks) });
  await user.elbv2.createLoadBalancer({ Name: 'a'.repeat(32), Subnets: [ids.publicA], Tags: tagList(elsewhere) });
  await world.allow(ids.nodeGroup, 'tcp', 31000, '10.9.0.0/16', `kubernetes.io/rule/nlb/client=${'a'.repeat(32)}`);
  const before = await user.snapshot();
  await world.createService('web', NLB, { ports: [HTTP] });
  await world.createService('classic');
  const { LoadBalancerArn } = await upstreamNlb(world, 'web', [node.id], { managed: true });
  await upstreamClassic(world, 'classic', [node.id]);
  await world.allow(untagged, '-1', undefined, (await world.balancer('classic')).SecurityGroups[0]);
  await world.allow(ids.nodeGroup, 'icmp', 3, '198.51.100.0/24', 'kubernetes.io/rule/nlb/mtu');
  await user.elbv2.deleteLoadBalancer({ LoadBalancerArn });
  for (const name of ['web', 'classic']) await vanish(world, name);

  expect((await world.settle(...NOW)).cloudWrites).toEqual([]);
  const { changes, skipped } = (await world.run('cleanup', '--orphans')).json;
  expect([changes.length, skipped.length]).toEqual([0, 9]);

  expect((await cleanUp(world, '--orphans', '--include-unproven')).confirmed.json.done).toBe(true);
  expect(await user.snapshot()).toEqual(before);
});

test('an orphan stays while a Service shows its address, and its group while another load balancer has it', async () => {
  const { world } = await managedWorld();
  const { user, ids, kubectl } = world;
  for (const name of ['shown', 'lender']) await world.createService(name, NLB);
  await world.settle();
  const [shown, lender] = [await world.balancer('shown'), await world.balancer('lender')];
  await user.elbv2.createLoadBalancer({ Name: 'mine', Subnets: [ids.publicA], SecurityGroups: lender.SecurityGroups });
  await world.createService('restored', { type: 'external' });
  await kubectl.setIngress('restored', [{ hostname: shown.DNSName }]);
  for (const name of ['shown', 'lender']) await vanish(world, name);

  await world.settle(...NOW);

  expect(await world.balancer('shown')).toEqual(shown);
  expect(await world.balancer('lender')).toBeUndefined();
  expect(await world.rules()).toEqual(['icmp 3 0.0.0.0/0 mtu', expect.stringContaining('client=shown')]);
  const { changes, skipped } = (await world.run('cleanup', '--orphans', '--include-unproven')).json;
  expect(changes).toEqual([]);
  expect(listed(skipped)).toContain('security group: the load balancer mine uses it');
});

test("a Service that is deleted halfway through a change of node port leaves no MTU rule, and takes no other's", async () => {
  const world = await awsSandbox();
  await world.joinNode();
  await world.createService('web', NLB, { ports: [HTTP], loadBalancerSourceRanges: ['192.0.2.0/24'] });
  await world.createService('other', NLB, { ports: [{ port: 81, nodePort: 30081 }] });
  await world.settle();
  const action = 'ec2:AuthorizeSecurityGroupIngress';
  world.aws.faults.add({ match: ({ path }) => path === action, effect: errorReply(action, 'UnauthorizedOperation') });
  await world.kubectl.patchService('web', { spec: { ports: [HTTPS] } });
  await world.blockers();

  await world.deleteAndSettle('web');

  expect(await world.rules()).toEqual(['icmp 3 0.0.0.0/0 mtu', 'tcp 30081 0.0.0.0/0 client=other']);
});

test("rules that a neighbouring cluster's load balancers live on pass to them, unless their Nodes are in another group", async () => {
  for (const sharesGroup of [true, false]) {
    const world = await awsSandbox();
    const twin = await twinOf(world);
    const ElbSecurityGroup = await world.addGroup('all-elbs');
    await world.joinNode();
    await twin.joinNode({}, sharesGroup ? {} : { groups: [await world.addGroup('others')] });
    for (const each of [world, twin]) {
      each.configure({ ElbSecurityGroup, ClusterServiceLoadBalancerHealthProbeMode: 'Shared' });
      await each.createService('nlb', NLB, { ports: [HTTP] });
      await each.createService('elb');
      await each.settle();
    }

    await world.deleteAndSettle('nlb', 'elb');

    const inherited = [
      `-1 ${ElbSecurityGroup} outrigger/elb=elb`,
      'icmp 3 0.0.0.0/0 mtu',
      'tcp 10256 10.0.1.0/24 health=nlb',
      'tcp 10256 10.0.2.0/24 health=nlb',
      'tcp 30080 0.0.0.0/0 client=nlb',
    ];
    expect(await twin.rules()).toEqual(sharesGroup ? inherited : []);
    expect((await twin.settle()).cloudWrites).toEqual([]);
    await twin.deleteAndSettle('nlb', 'elb');
    expect(await twin.rules()).toEqual([]);
  }
});

test("an orphan's rules that a live Service needs pass to it, by the sweep or by cleanup, and go with that one", async () => {
  for (const byHand of [false, true]) {
    const world = await awsSandbox();
    await world.joinNode();
    const ElbSecurityGroup = await world.addGroup('all-elbs');
    world.configure({ ElbSecurityGroup, ClusterServiceLoadBalancerHealthProbeMode: 'Shared' });
    const before = await world.user.snapshot();
    for (const age of ['old', 'new']) {
      await world.createService(`${age}-nlb`, NLB);
      await world.createService(`${age}-elb`);
      await world.settle();
    }
    for (const name of ['old-nlb', 'old-elb']) await vanish(world, name);

    expect((byHand ? (await cleanUp(world, '--orphans')).confirmed : await world.settle(...NOW)).code).toBe(0);

    expect((await world.rules()).map((rule) => rule.replace(/.* /, '')).toSorted()).toEqual([
      'client=new-nlb',
      'health=new-nlb',
      'health=new-nlb',
      'mtu',
      'outrigger/elb=new-elb',
    ]);
    await world.deleteAndSettle('new-nlb', 'new-elb');
    expect(await world.user.snapshot()).toEqual(before);
  }
});

test('a Service that lost its finalizer and changed its type is still cleaned up, with the memory lost', async () => {
  const { world, before } = await managedWorld();
  await world.createService('web', NLB);
  await world.settle();
  await world.kubectl.patchService('web', { metadata: { finalizers: null }, spec: { type: 'NodePort' } });
  world.loseMemory();
  await world.settle();
  await world.settle();
  expect(await world.user.snapshot()).toEqual(before);
});

test("a dead cluster's routes go by the ledger, but not one that now leads elsewhere", async () => {
  const world = await awsSandbox();
  const { user, ids } = world;
  const nodes = [await world.joinNode(), await world.joinNode(), await world.joinNode()];
  for (const [index, { name }] of nodes.entries())
    await world.kubectl.patchNode(name, {
      spec: { podCIDR: `10.244.${index}.0/24`, podCIDRs: [`10.244.${index}.0/24`] },
    });
  await world.settle('--cluster-cidr', '10.244.0.0/16');
  await user.ec2.terminateInstances({ InstanceIds: [nodes[1]!.id] });
  const { Routes = [] } = world.aws.account.routeTables.get(ids.podTable)!;
  Routes[Routes.findIndex(({ InstanceId }) => InstanceId === nodes[2]!.id)] = {
    DestinationCidrBlock: '10.244.2.0/24',
    VpcPeeringConnectionId: 'pcx-1',
    State: 'blackhole',
  };
  await user.ec2.deleteTags({ Resources: [ids.podTable], Tags: tagList(CLUSTER_TAG) });
  await world.rig.kubernetes.suspend();

  const { dryRun, confirmed } = await cleanUp(world, '--all');

  expect(listed(dryRun.json.changes)).toEqual(['route: ledger', 'route: ledger']);
  expect(confirmed.json.done).toBe(true);
  expect(await world.podRoutes()).toEqual({ '10.244.2.0/24': 'blackhole' });
});

test('a cleanup cut off after any write is finished by a new one, with no memory of the first', async () => {
  for (let cutAt = 1; cutAt <= 4; cutAt++) {
    const { world, before } = await managedWorld();
    await world.createService('web', NLB);
    await world.settle();
    const flags = ['--all', '--cluster-uid', await world.kubectl.clusterUid()];
    await world.rig.kubernetes.suspend();
    let writes = 0;
    const heal = world.aws.faults.add({ match: ({ path }) => isWrite(path) && ++writes >= cutAt, effect: 'drop' });
    expect((await cleanUp(world, ...flags)).confirmed.json.done).toBe(false);
    heal();
    world.loseMemory();

    expect((await cleanUp(world, ...flags)).confirmed.json.done).toBe(true);
    expect(await world.user.snapshot()).toEqual(before);
  }
});

test('cleanup --service frees a Service that deletion protection holds, says so, and leaves the NLB', async () => {
  const { world, before } = await managedWorld();
  await world.createService('web', NLB);
  await world.settle();
  const { LoadBalancerArn } = await world.balancer('web');
  const protect = (Value: string) =>
    world.user.elbv2.modifyLoadBalancerAttributes({
      LoadBalancerArn,
      Attributes: [{ Key: 'deletion_protection.enabled', Value }],
    });
  await protect('true');
  await world.kubectl.deleteService('web');

  const { dryRun, confirmed } = await cleanUp(world, '--service', 'default/web');

  expect(dryRun.json.notes).toEqual([expect.stringContaining('has deletion protection')]);
  expect(confirmed.cloudWrites).toEqual([]);
  expect(await world.kubectl.service('web')).toBeUndefined();
  await protect('false');
  await world.settle(...NOW);
  expect(await world.user.snapshot()).toEqual(before);
});
