import { expect, test } from '@jest/globals';
import { Pace } from '../../../lib/clouds/aws/pace.js';
import { Records } from '../../../lib/engine/state/records.js';
import { StateStore } from '../../../lib/engine/state/store.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { errorReply } from '../../sandbox/aws/index.js';
import { managedWorld } from '../../support/aws/start.js';
import { deploy } from '../../support/deploy.js';

const NLB = { type: 'nlb' };
const ACCOUNT = 'account/AWS account 123456789012 in us-east-1';
const WAIT_MS = 90 * SECOND;
const LISTS = ['elb:DescribeLoadBalancers', 'elbv2:DescribeLoadBalancers', 'elbv2:DescribeTargetGroups'];

/** Two settled NLBs, in an account whose next free slot is always some way off. */
async function crowded() {
  const { world } = await managedWorld();
  for (const name of ['web', 'api']) await world.createService(name, NLB);
  await world.settle();
  await world.clock.sleep(2 * MINUTE);
  await world.settle();
  const deployment = await deploy(world);
  const bookings = new Records<{ freeAt: number }>(deployment.store, ACCOUNT);
  const { workQueues } = new StateStore(deployment.store, world.clusterName);

  /** Runs the next resync. `listedAgoMs` is the age that the cluster's last listing has when its slot comes. */
  async function resync({ listedAgoMs = 0, waitMs = WAIT_MS } = {}) {
    await world.clock.sleep(5 * MINUTE);
    const freeAt = world.clock.now() + waitMs;
    await bookings.update(() => ({ freeAt }), 'turns');
    await workQueues.update((record) => {
      const { progress } = record!;
      return { ...record!, progress: { ...progress!, turn: { ...progress!.turn!, listedAt: freeAt - listedAgoMs } } };
    }, 'services');
    const [before, activities] = [world.aws.requests().length, deployment.activities.length];
    deployment.nextSweepAt = world.clock.now();
    await deployment.runFor(SECOND);
    deployment.nextSweepAt = Infinity;
    await deployment.runFor(waitMs + 20 * SECOND);
    const calls = world.aws.requests().slice(before);
    return {
      reads: calls.map(({ path }) => path).filter((path) => /^elb(v2)?:Describe/.test(path)),
      writes: deployment.activities.slice(activities).filter(({ type }) => type === 'write'),
      longestMs: Math.max(
        ...deployment.activities.slice(activities).map((each) => (each.type === 'pass' ? each.durationMs : 0)),
      ),
      bookedMs: (await bookings.get('turns'))!.freeAt - freeAt,
    };
  }
  return { world, deployment, resync };
}

const listsIn = (reads: string[]) => reads.filter((action) => LISTS.includes(action));

test('a light resync reads each part once, slowly, and lists nothing, and each kind books what it last cost', async () => {
  const { deployment, resync } = await crowded();

  const first = await resync();
  const listing = await resync({ listedAgoMs: 120 * MINUTE });
  const light = await resync();

  expect(light.reads.toSorted()).toEqual(
    ['Listeners', 'Listeners', 'LoadBalancerAttributes', 'LoadBalancerAttributes', 'LoadBalancers', 'Tags']
      .concat('TargetGroups', 'TargetHealth', 'TargetHealth')
      .map((what) => `elbv2:Describe${what}`),
  );
  expect(listsIn(listing.reads)).toHaveLength(2 * LISTS.length);
  expect(light.bookedMs / light.reads.length).toBe(listing.bookedMs / listing.reads.length);
  expect(light.longestMs).toBeGreaterThanOrEqual((light.reads.length - 1) * 100);
  expect([...first.writes, ...listing.writes, ...light.writes]).toEqual([]);
  // So no cluster can see, or be misled by, what another's credentials have read.
  expect(await deployment.store.list(ACCOUNT, '')).toMatchObject([
    { id: 'turns', value: { data: { freeAt: expect.any(Number) } } },
  ]);
});

test('a resync is not light if its slot is near, or if a person asks for it', async () => {
  const { world, resync } = await crowded();
  await resync();

  const { calls } = await world.settle();
  expect(calls.map(({ path }) => path)).toContain('elb:DescribeLoadBalancers');
  expect(listsIn((await resync({ waitMs: 30 * SECOND })).reads)).toHaveLength(2 * LISTS.length);
});

test('a cluster without load balancers goes on taking light turns', async () => {
  const { world, resync } = await crowded();
  for (const name of ['web', 'api']) await world.kubectl.deleteService(name);
  await resync({ listedAgoMs: 120 * MINUTE });

  for (let turn = 0; turn < 3; turn++) {
    const { reads } = await resync();
    // The deleted Services' node ports make the first of them search.
    if (turn > 0) expect(reads).toEqual([]);
  }
});

test('a light resync repairs drift, and lists the account before it writes', async () => {
  const { world, resync } = await crowded();
  await world.user.elbv2.deleteListener({ ListenerArn: (await world.balancer('web')).listeners[0].ListenerArn });
  const before = world.aws.requests().length;

  await resync();

  const calls = world.aws.requests().slice(before);
  const actions = calls.map(({ path }) => path);
  expect(actions.slice(0, actions.indexOf('elbv2:CreateListener'))).toContain('elb:DescribeLoadBalancers');
  expect((await world.balancer('web')).listeners).toHaveLength(1);
});

test('a light resync rebuilds a deleted NLB, and writes nothing for one that only a single read misses', async () => {
  const { world, resync } = await crowded();
  const action = 'elbv2:DescribeLoadBalancers';
  const effect = errorReply(action, 'LoadBalancerNotFound');
  world.aws.faults.add({ match: ({ path }) => path === action, effect, times: 1 });
  expect((await resync()).writes).toEqual([]);

  const [web, api] = [await world.balancer('web'), await world.balancer('api')];
  await world.user.elbv2.deleteLoadBalancer({ LoadBalancerArn: web.LoadBalancerArn });
  await resync();

  expect((await world.balancer('web')).listeners).toHaveLength(1);
  expect((await world.balancer('api')).LoadBalancerArn).toBe(api.LoadBalancerArn);
});

test("a light resync keeps a Service's old security group while a load balancer that it does not read has it", async () => {
  const { world, resync } = await crowded();
  const { SecurityGroups } = await world.balancer('web');
  const { elbv2 } = world.user;
  const made = await elbv2.createLoadBalancer({
    Name: 'theirs',
    Type: 'network',
    Subnets: [world.ids.publicA],
    SecurityGroups,
  });
  await world.annotate('web', { 'security-groups': await world.addGroup('own') });
  await world.settle();
  const deletions = () => world.aws.requests().filter(({ path }) => path === 'ec2:DeleteSecurityGroup');

  await resync();
  expect(deletions()).toEqual([]);

  await elbv2.deleteLoadBalancer({ LoadBalancerArn: made.LoadBalancers![0]!.LoadBalancerArn });
  await resync();
  expect(await world.user.securityGroup(SecurityGroups[0])).toBeUndefined();
});

test('an orphan that is not on record is found by the next listing, or at once after a failed search or a new node port', async () => {
  const { world, deployment, resync } = await crowded();
  const isKnown = async (uid: string) =>
    JSON.stringify(await deployment.store.list(`ledger/${await world.kubectl.clusterUid()}`, '')).includes(uid);
  async function leaveOrphan(Name: string, uid: string) {
    const identity = { 'outrigger-cluster': await world.kubectl.clusterUid(), 'outrigger-service': uid };
    const Tags = Object.entries(identity).map(([Key, Value]) => ({ Key, Value }));
    await world.user.elbv2.createTargetGroup({ Name, Port: 30999, Protocol: 'TCP', VpcId: world.ids.vpc, Tags });
    return uid;
  }
  const first = await leaveOrphan('k8s-default-gone-0123456789', '11111111-1111-4111-8111-111111111111');

  await resync();
  expect(await isKnown(first)).toBe(false);

  const action = 'elb:DescribeLoadBalancers';
  let isDown = true;
  world.aws.faults.add({
    match: ({ path }) => isDown && path === action,
    effect: errorReply(action, 'InternalFailure', 'Down', 500),
  });
  await resync({ listedAgoMs: 120 * MINUTE });
  expect(await isKnown(first)).toBe(false);
  isDown = false;
  await resync();
  expect(await isKnown(first)).toBe(true);

  const second = await leaveOrphan('k8s-default-lost-0123456789', '22222222-2222-4222-8222-222222222222');
  await resync({ listedAgoMs: 120 * MINUTE });
  expect(await isKnown(second)).toBe(true);

  const third = await leaveOrphan('k8s-default-open-0123456789', '33333333-3333-4333-8333-333333333333');
  await world.kubectl.createService('private', { type: 'NodePort', ports: [{ port: 80, nodePort: 30999 }] });
  await resync();
  expect(await isKnown(third)).toBe(true);
  await world.clock.sleep(30 * MINUTE);
  await resync();
  expect(world.aws.account.targetGroups.size).toBe(2);
  expect((await world.balancer('web')).listeners).toHaveLength(1);
});

test("a resync's reads keep their gap, and throttling long ago does not slow a change", () => {
  const pace = new Pace();
  const next = (now: number, leastGapMs?: number) => pace.book(now, Infinity, leastGapMs)!.at - now;
  expect([next(0, 100), next(0, 100), next(0), next(0)]).toEqual([0, 100, 200, 200]);

  pace.slowDown(0, SECOND);
  expect([next(2 * SECOND), next(2 * SECOND)]).toEqual([0, 50]);
  expect([next(MINUTE), next(MINUTE)]).toEqual([0, 0]);
});
