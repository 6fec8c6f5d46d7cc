import { cpSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { COMMANDS } from '../../lib/clouds/aws/actions.js';
import { AUTO_SCALING_COMMANDS } from '../../lib/clouds/aws/auto-scaling.js';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { errorReply } from '../sandbox/aws/index.js';
import { failure } from '../sandbox/kubernetes/status.js';
import { documentedPermissions } from '../support/aws/actions.js';
import { awsSandbox } from '../support/aws/start.js';
import { deploy } from '../support/deploy.js';
import { drainKit, EXCLUDE_LABEL } from '../support/drain.js';
import { expectEvictionsToRespectBudgets } from '../support/eviction-story.js';
import { sampleEvent } from '../support/function-url.js';
import { simulateCloud } from '../support/stories.js';

const HOUR = 60 * MINUTE;
const ALONE = ['--controllers', 'drain', '--drain-lifecycle-hook', 'drain'];
const ALL = ['label', 'cordon', 'note'];
const COMPLETE = 'autoscaling:CompleteLifecycleAction';
const isEviction = ({ path }: { path: string }) => path.endsWith('/eviction');

/** Two Nodes in a group with the hook `drain`, and the Pod `web-1` on the first. */
async function cluster() {
  const world = await awsSandbox();
  const kit = { ...drainKit(world), world };
  const [node, other] = [await kit.addNode(), await kit.addNode()];
  kit.notices.addHook('workers', 'drain');
  for (const { id } of [node, other]) kit.notices.join(id, 'workers');
  await kit.addPod('web-1', node);
  /** Reconciles for that long. */
  const sweep = (timeout = '1s') => world.run('sweep', ...ALONE, '--timeout', timeout);
  const reasonAfter = async (timeout?: string) =>
    (await sweep(timeout)).json.blocked.map(({ state, reason }) => `${state} ${reason}`).join();
  return { ...kit, node, other, sweep, reasonAfter, member: kit.notices.members.get(node.id)! };
}

test('each answer of the Eviction API is understood', async () => {
  const kit = drainKit(await awsSandbox());
  await expectEvictionsToRespectBudgets(kit, () => kit.world.run('sweep', ...ALONE, '--timeout', '1s'));
});

test('a Spot interruption takes the Node out of its load balancer before any Pod is evicted', async () => {
  const { world, kubectl, notices, node, other, marks, evicted, finishPods } = await cluster();
  await world.createService('web');
  const stage = await deploy(world, '--controllers', '*,drain');
  await stage.runFor(MINUTE + SECOND);
  const targets = async () => (await world.balancer('web')).targets;
  expect(await targets()).toHaveLength(2);
  stage.nextSweepAt = Infinity;

  // The event is ahead of the API.
  expect(await stage.cloudEvent(sampleEvent('ec2-spot-interruption'))).toEqual({ clusters: 1 });
  const warnedAt = world.clock.now();
  await stage.runFor(3 * SECOND);
  expect(await marks(node)).toEqual([]);
  notices.setSpotStatus(node.id, 'instance-terminated-no-capacity', warnedAt);
  await stage.runFor(20 * SECOND);

  expect([await marks(node), await marks(other), await targets(), await evicted()]).toEqual([ALL, [], [other.id], []]);
  await stage.runFor(10 * SECOND);
  expect(await evicted()).toEqual(['web-1']);
  await finishPods();
  await stage.runFor(10 * SECOND);
  await stage.sweep();
  expect(stage.metrics).toMatchObject({ DrainingNodes: 1, HeldRescues: 0 });
  expect(await kubectl.eventReasons(node.name)).toEqual(
    [
      'ExcludedFromLoadBalancers',
      'Cordoned',
      'WaitingForLoadBalancers',
      'EvictedPod',
      'WaitingForPods',
      'Drained',
    ].toSorted(),
  );
  const podLists = world.rig.kubernetes
    .requests()
    .filter(({ agent, path }) => agent !== 'scenario' && path.includes('/pods?'));
  expect(new Set(podLists.map(({ path }) => new URLSearchParams(path.split('?')[1]).get('fieldSelector')))).toEqual(
    new Set([`spec.nodeName=${node.name}`]),
  );

  // The notice ends with the instance, which withdraws nothing.
  await world.user.ec2.terminateInstances({ InstanceIds: [node.id] });
  notices.setSpotStatus(node.id, 'pending-evaluation');
  stage.nextSweepAt = world.clock.now();
  await stage.runFor(2 * MINUTE);
  expect(await marks(node)).toEqual(ALL);
  expect(stage.metrics).toMatchObject({ DrainingNodes: 0, HeldRescues: 0 });
});

test('forged events and notices that are over or far off drain nothing, in three calls', async () => {
  const { world, notices, node, other, marks, sweep } = await cluster();
  notices.setSpotStatus(node.id, 'request-canceled-and-instance-running');
  notices.setSpotStatus((await world.launch()).id, 'marked-for-termination');
  notices.schedule(node.id, world.clock.now() - HOUR, '[Completed] The instance is scheduled for a reboot');
  notices.schedule(other.id, world.clock.now() + 2 * HOUR);
  await sweep();
  const { code, writes, calls, requests } = await sweep();
  expect({ code, writes }).toEqual({ code: 0, writes: [] });
  expect(calls.filter(({ path }) => !path.startsWith('sts'))).toHaveLength(3);
  expect(requests.filter(({ path }) => path.includes('/pods'))).toEqual([]);

  const stage = await deploy(world, ...ALONE);
  for (const name of ['ec2-spot-interruption', 'ec2-lifecycle-action', 'ec2-scheduled-change']) {
    const event = JSON.parse(JSON.stringify(sampleEvent(name)).replaceAll('i-0123456789abcdef0', node.id));
    expect(await stage.cloudEvent(event)).toEqual({ clusters: 1 });
    expect(await stage.cloudEvent({ ...event, account: '210987654321' })).toEqual({ clusters: 0 });
  }
  await stage.runFor(MINUTE);
  expect([await marks(node), await marks(other)]).toEqual([[], []]);
});

test('with the controller off, a notice is neither read nor a reason to reconcile', async () => {
  const { world, notices, node, marks } = await cluster();
  notices.setSpotStatus(node.id, 'marked-for-stop');
  const { calls } = await world.settle();
  expect(calls.filter(({ path }) => /Spot|InstanceStatus|autoscaling/.test(path))).toEqual([]);
  expect(await marks(node)).toEqual([]);
  expect(await (await deploy(world)).cloudEvent(sampleEvent('ec2-spot-interruption'))).toEqual({ clusters: 0 });
});

test("`plan` shows each step and writes nothing, and the drain goes on beside upstream's controller", async () => {
  const { world, kubectl, notices, node, marks, evicted } = await cluster();
  await kubectl.renewLease('kube-system', 'cloud-controller-manager', 'ccm', 3600);
  notices.scaleIn(node.id);
  const flags = [...ALONE, '--mode', 'standby'];

  const { json, writes } = await world.run('plan', ...flags);

  expect(writes).toEqual([]);
  expect(json.changes.flatMap(({ diff }) => diff)).toEqual([`+ label ${EXCLUDE_LABEL}=true`, '+ unschedulable']);
  expect(json.follows.map(({ step }) => step)).toEqual([
    'evict Pod default/web-1',
    'complete the lifecycle hook drain',
  ]);
  await world.run('sweep', ...flags, '--timeout', '1m');
  expect([await marks(node), await evicted()]).toEqual([ALL, ['web-1']]);
  const { stdout } = await world.cli(['status', ...world.clusterFlags, '--state-dir', world.stateDir, ...flags]);
  expect(stdout).toMatch(new RegExp(`Node ${node.name}[^]*Pods are shutting down`));
});

describe('a notice that is withdrawn', () => {
  test.each([
    ['nothing', {}, []],
    ['a cordon', { spec: { unschedulable: true } }, ['cordon']],
    ['the label', { metadata: { labels: { [EXCLUDE_LABEL]: 'true' } } }, ['label']],
  ])('leaves what the operator had set, which is %s, even if the state store is lost', async (_, patch, left) => {
    const { world, kubectl, notices, node, marks, sweep } = await cluster();
    await kubectl.patchNode(node.name, patch);
    notices.schedule(node.id, world.clock.now() + HOUR);
    await sweep();
    expect(await marks(node)).toEqual(ALL);

    world.loseMemory();
    notices.schedule(node.id, world.clock.now() + HOUR, '[Canceled] The instance is scheduled for a reboot');

    expect((await sweep('2m')).code).toBe(0);
    expect(await marks(node)).toEqual(left);
    expect((await sweep()).writes).toEqual([]);
  });

  test("leaves a cordon that the operator sets between Outrigger's read and its write", async () => {
    const { world, kubectl, notices, node, marks, sweep } = await cluster();
    notices.schedule(node.id, world.clock.now() + HOUR);
    world.rig.kubernetes.faults.add({
      match: ({ method, body }) => method === 'PATCH' && JSON.stringify(body).includes('cordoned'),
      times: 1,
      effect: { before: () => kubectl.patchNode(node.name, { spec: { unschedulable: true } }) },
    });
    await sweep();
    notices.events.clear();
    await sweep('1m');
    expect(await marks(node)).toEqual(['cordon']);
  });

  test('is not assumed from a failed read, or from one list that leaves it out', async () => {
    const { world, notices, node, marks, sweep, reasonAfter } = await cluster();
    const at = world.clock.now() + HOUR;
    notices.schedule(node.id, at);
    await sweep();
    const action = 'ec2:DescribeInstanceStatus';
    const mend = world.aws.faults.add({
      match: ({ path }) => path === action,
      effect: errorReply(action, 'Unavailable', '', 503),
    });
    expect(await reasonAfter('1m')).toBe('failed DrainFailed');
    mend();

    for (let round = 0; round < 2; round++) {
      notices.events.clear();
      expect(await reasonAfter()).toBe('waiting ConfirmingWithdrawal');
      notices.schedule(node.id, at);
      await world.clock.sleep(MINUTE);
      await sweep();
    }
    expect(await marks(node)).toEqual(ALL);
  });
});

test('a kind of notice that cannot be read is reported, and does not hide the others', async () => {
  const { world, notices, node, marks, sweep } = await cluster();
  world.aws.account.allowed.delete('autoscaling:DescribeAutoScalingInstances');
  expect((await sweep()).json.standing).toMatchObject({
    state: 'failing',
    message: expect.stringContaining('Allow autoscaling:DescribeAutoScalingInstances'),
  });
  notices.setSpotStatus(node.id, 'marked-for-stop');
  expect((await sweep()).json.warnings).toMatchObject([{ reason: 'NoticesUnreadable' }]);
  expect(await marks(node)).toEqual(ALL);
});

test('the brake lets one Node at a time go for maintenance, and the next once that is back', async () => {
  const { world, notices, node, other, marks, sweep, reasonAfter } = await cluster();
  notices.schedule(node.id, world.clock.now() + 50 * MINUTE);
  notices.schedule(other.id, world.clock.now() + 40 * MINUTE);
  expect(await reasonAfter()).toContain('held TooManyNodesOut');
  expect([await marks(node), await marks(other)]).toEqual([[], ALL]);
  notices.events.delete(other.id);
  await sweep('1m');
  await sweep();
  expect([await marks(node), await marks(other)]).toEqual([ALL, []]);
});

test('a budget that refuses until near the deadline raises the alarm, and the Pod is never forced out', async () => {
  const { world, notices, node, addBudget, setBudget, evicted, member } = await cluster();
  await addBudget('web', 'web', 0);
  const stage = await deploy(world, ...ALONE);
  notices.scaleIn(node.id);
  await stage.runFor(3 * MINUTE + SECOND);
  expect(stage.metrics).toMatchObject({ DrainingNodes: 1, HeldRescues: 0 });
  await stage.runFor(MINUTE);
  expect(stage.metrics).toMatchObject({ HeldRescues: 1 });
  expect([await evicted(), member.state]).toEqual([[], 'Terminating:Wait']);
  await setBudget('web', 1);
  await stage.runFor(6 * SECOND);
  expect(await evicted()).toEqual(['web-1']);
});

test.each([
  [429, 'TooManyRequests', 'waiting EvictionDelayed'],
  [403, 'Forbidden', 'held EvictionForbidden'],
  [500, 'InternalError', 'failed DrainFailed'],
])("a %i to one Pod's eviction stops neither the controller nor the other evictions", async (code, reason, shown) => {
  const { world, notices, node, addPod, evicted, sweep } = await cluster();
  await addPod('web-2', node);
  notices.scaleIn(node.id);
  const effect = failure(code, reason, 'no').reply;
  world.rig.kubernetes.faults.add({ match: ({ path }) => path.endsWith('web-1/eviction'), effect });
  const { standing, blocked } = (await sweep('51s')).json;
  expect([standing.state, `${blocked[0].state} ${blocked[0].reason}`]).toEqual(['acting', shown]);
  expect(await evicted()).toEqual(['web-2']);
});

test('a Pod that is replaced under its name on another Node just before its eviction is left alone', async () => {
  const { world, kubectl, notices, node, other, addPod, evicted, sweep, member } = await cluster();
  notices.scaleIn(node.id);
  async function before() {
    await kubectl.call('DELETE', '/api/v1/namespaces/default/pods/web-1');
    await addPod('web-1', other);
  }
  world.rig.kubernetes.faults.add({ match: isEviction, times: 1, effect: { before } });
  await sweep('1m');
  expect([await evicted(), member.state]).toEqual([[], 'Terminating:Proceed']);
});

describe('the lifecycle hook', () => {
  test('is the only one completed, once, even if the reply is lost while another hook holds the instance', async () => {
    const { world, notices, node, sweep, reasonAfter, member } = await cluster();
    notices.addHook('workers', 'backup');
    notices.scaleIn(node.id);
    world.aws.faults.add({ match: ({ path }) => path === COMPLETE, times: 1, effect: 'lose-reply' });
    // No kubelet ends the Pod, so the wait for it runs out.
    expect(await reasonAfter('4m')).toBe('waiting Drained');
    expect(member).toMatchObject({ state: 'Terminating:Wait', waitsFor: new Set(['backup']) });
    world.loseMemory();
    expect((await sweep('3m')).cloudWrites).toEqual([]);
  });

  test('needs a person if it may not be completed, or if the group has none of that name', async () => {
    const { world, notices, other, reasonAfter } = await cluster();
    notices.scaleIn(other.id);
    world.aws.account.allowed.delete(COMPLETE);
    expect(await reasonAfter('1m')).toBe('failed DrainFailed');
    notices.hooks.clear();
    notices.addHook('workers', 'drain', 300, 'autoscaling:EC2_INSTANCE_LAUNCHING');
    expect(await reasonAfter()).toBe('held LifecycleHookMissing');
  });

  test('is checked by doctor, as is each read', async () => {
    const { world, notices } = await cluster();
    const troubles = async (flags = ALONE) =>
      (await world.run('doctor', ...flags)).json.findings.flatMap(({ status, check }) =>
        status !== 'ok' && /Describe|hook/.test(check) ? [status] : [],
      );
    expect(await troubles()).toEqual([]);
    const policy = documentedPermissions('drain.md');
    expect(Object.keys({ ...COMMANDS, ...AUTO_SCALING_COMMANDS })).toEqual(expect.arrayContaining(policy));
    for (const action of policy.filter((each) => each !== COMPLETE)) {
      world.aws.account.allowed.delete(action);
      expect([await troubles(), await troubles([])]).toEqual([['failed'], []]);
      world.aws.account.allowed.add(action);
    }
    notices.hooks.clear();
    expect(await troubles()).toEqual(['warning']);
  });
});

test.each([0, 1, 2, 3, 4])(
  'a drain whose write number %i is its last is finished by the next process',
  async (last) => {
    const { world, notices, node, marks, sweep, member } = await cluster();
    notices.scaleIn(node.id);
    const servers = [world.rig.kubernetes, world.aws];
    const kept = `${world.stateDir}-at-death`;
    let writes = 0;
    // The write takes effect. After it the process reaches no server, and what it stores is thrown away.
    for (const { faults } of servers) {
      faults.add({ match: () => writes > last, effect: 'drop' });
      faults.add({
        match(request) {
          const isWrite = request.method === 'PATCH' || isEviction(request) || request.path === COMPLETE;
          if (!isWrite || writes > last || writes++ < last) return false;
          cpSync(world.stateDir, kept, { recursive: true });
          return true;
        },
        effect: 'lose-reply',
      });
    }
    await sweep('4m');
    expect(writes).toBe(last + 1);
    for (const { faults } of servers) faults.clear();
    world.loseMemory();
    cpSync(kept, world.stateDir, { recursive: true });
    await world.clock.sleep(2 * MINUTE);

    await sweep('4m');

    expect([await marks(node), member.state]).toEqual([ALL, 'Terminating:Proceed']);
    const evictions = world.rig.kubernetes.requests().filter(isEviction);
    expect(evictions).toHaveLength(1);
    notices.members.clear();
    await sweep('1m');
    expect(await marks(node)).toEqual([]);
  },
);

test.each(['azure', 'openstack'] as const)('naming it on %s is an error that says why', async (provider) => {
  const { world } = await simulateCloud(provider);
  const { code, stdout } = await world.run('sweep', '--controllers', '*,drain');
  expect([code, stdout]).toEqual([
    2,
    expect.stringMatching(/no drain controller: it needs advance notice .* from outside/),
  ]);
});

test.each([
  ['--drain-lead', '60', 'a duration with its unit'],
  ['--drain-lifecycle-hook', 'my hook', "a lifecycle hook's name"],
])('%s %s is refused', async (flag, value, expected) => {
  const { world } = await simulateCloud('aws');
  const { code, stdout } = await world.run('plan', '--controllers', 'drain', flag, value);
  expect([code, stdout]).toEqual([2, expect.stringContaining(expected)]);
});
