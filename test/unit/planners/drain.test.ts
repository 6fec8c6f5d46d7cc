import { expect, test } from '@jest/globals';
import { brakedAmong } from '../../../lib/controllers/drain/brake.js';
import { type ObservedNode, planDrains } from '../../../lib/controllers/drain/plan.js';
import type { Pod } from '../../../lib/controllers/drain/pods.js';
import { dueAmong } from '../../../lib/controllers/drain/timetable.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import type { Notice } from '../../../lib/model/notices.js';
import type { Node } from '../../../lib/model/objects.js';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const ago = (ms: number) => new Date(NOW - ms).toISOString();
const metadataOf = (name: string) => ({ name, uid: name, resourceVersion: '1', creationTimestamp: ago(99 * MINUTE) });

const spot = (leftMs: number): Notice => ({ kind: 'interruption', what: 'Spot', at: NOW + leftMs });
const maintenance = (leftMs: number): Notice => ({ kind: 'maintenance', what: 'a reboot', at: NOW + leftMs });
const termination = (more = {}): Notice => ({
  kind: 'termination',
  what: 'a scale-in',
  hook: { name: 'drain', group: 'workers', timeoutMs: 60 * MINUTE, isWaiting: true, ...more },
});

function nodeWith({
  name = 'a',
  label,
  cordoned,
  mark,
  ready = true,
  ignored,
}: Partial<{
  name: string;
  label: string;
  cordoned: boolean;
  mark: object | string;
  ready: boolean;
  ignored: boolean;
}> = {}): Node {
  const annotations = {
    ...(mark && { 'outrigger/drain': typeof mark === 'string' ? mark : JSON.stringify(mark) }),
    ...(ignored && { 'outrigger/ignore': 'true' }),
  };
  return {
    metadata: { ...metadataOf(name), labels: label === undefined ? {} : { [LABEL]: label }, annotations },
    spec: { providerID: 'id', unschedulable: cordoned },
    status: { conditions: [{ type: 'Ready', status: ready ? 'True' : 'Unknown' }] },
  };
}

const draining = (forMs: number, mark = {}) =>
  nodeWith({ label: 'true', cordoned: true, mark: { since: ago(forMs), excluded: true, cordoned: true, ...mark } });

function pod(metadata = {}, spec = {}, phase = 'Running'): Pod {
  return { metadata: { ...metadataOf('web'), namespace: 'shop', ...metadata }, spec, status: { phase } };
}

function plan(given: Partial<ObservedNode>) {
  const usual = { node: draining(2 * MINUTE), due: [termination()], pods: [], notes: {}, isBraked: false };
  const nodes: ObservedNode[] = [{ ...usual, power: { state: 'on' }, ...given }];
  return planDrains({ nodes, now: NOW, read: { startedAt: NOW, endedAt: NOW } });
}

const HOOK = 'LifecycleHookCompleted';
const TOLERANT = { tolerations: [{ operator: 'Exists' }] };
const CONFIRMED = { due: [], notes: { clearSince: NOW - 15 * SECOND } };

test.each<[string, Partial<ObservedNode>, string]>([
  ['a new notice', { node: nodeWith(), pods: [pod()] }, 'ExcludedFromLoadBalancers Cordoned'],
  [
    'a label that excludes nothing',
    { node: nodeWith({ label: 'false', cordoned: true }) },
    'ExcludedFromLoadBalancers',
  ],
  ['a Node that its operator has isolated', { node: nodeWith({ label: '', cordoned: true }) }, 'DrainStarted'],
  ['an uncordon during the drain', { node: nodeWith({ label: '', mark: { since: ago(0) } }) }, 'Cordoned'],
  ['the brake', { node: nodeWith(), due: [maintenance(MINUTE)], isBraked: true }, 'held TooManyNodesOut'],
  [
    '19 s into Spot',
    { node: draining(19 * SECOND), due: [spot(101 * SECOND)], pods: [pod()] },
    'waiting WaitingForLoadBalancers',
  ],
  ['20 s into Spot', { node: draining(20 * SECOND), due: [spot(100 * SECOND)], pods: [pod()] }, 'EvictedPod'],
  ['Spot seen too late', { node: draining(0), due: [spot(-SECOND)], pods: [pod()] }, 'EvictedPod'],
  ['59 s into an hour', { node: draining(59 * SECOND) }, 'waiting WaitingForLoadBalancers'],
  [
    'Spot during a slow drain',
    { node: draining(30 * SECOND), due: [termination(), spot(MINUTE)], pods: [pod()] },
    'EvictedPod',
  ],
  ['a Node that had no traffic', { node: draining(0, { excluded: undefined }), pods: [pod()] }, 'EvictedPod'],
  ['an unknown power state', { pods: [pod()], power: { state: 'unknown', error: 'x' } }, 'EvictedPod'],
  ["a DaemonSet's Pod", { pods: [pod({ ownerReferences: [{ kind: 'DaemonSet', controller: true }] })] }, HOOK],
  [
    "a ReplicaSet's Pod",
    { pods: [pod({ ownerReferences: [{ kind: 'ReplicaSet', controller: true }] })] },
    'EvictedPod',
  ],
  ['a mirror Pod', { pods: [pod({ annotations: { 'kubernetes.io/config.mirror': '' } })] }, HOOK],
  ['a finished Pod', { pods: [pod({}, {}, 'Succeeded')] }, HOOK],
  ['a pending Pod', { pods: [pod({}, {}, 'Pending')] }, 'EvictedPod'],
  ['a new Pod that tolerates the cordon', { pods: [pod({ creationTimestamp: ago(0) }, TOLERANT)] }, HOOK],
  ['an old Pod that tolerates the cordon', { pods: [pod({}, TOLERANT)] }, 'EvictedPod'],
  ['a new Pod that raced the cordon', { pods: [pod({ creationTimestamp: ago(0) })] }, 'EvictedPod'],
  ['a terminating Pod', { pods: [pod({ deletionTimestamp: ago(59 * SECOND) })] }, 'waiting WaitingForPods'],
  ['a Pod that is stuck terminating', { pods: [pod({ deletionTimestamp: ago(MINUTE) })] }, HOOK],
  ['a hook that is not reached yet', { due: [termination({ isWaiting: false })] }, 'waiting Drained'],
  ['a hook that is completed', { node: draining(MINUTE, { hookCompleted: true }) }, 'waiting Drained'],
  ['a group without the hook', { due: [termination({ timeoutMs: undefined })] }, 'held LifecycleHookMissing'],
  ['a hook that cannot be read', { due: [{ ...termination(), hook: undefined }], error: 'x' }, 'failed DrainFailed'],
  ['a stopped machine that a hook holds', { node: nodeWith(), power: { state: 'off' } }, HOOK],
  ['a stopped machine with maintenance', { node: nodeWith(), due: [maintenance(0)], power: { state: 'off' } }, ''],
  ['the first reading without a notice', { due: [] }, 'waiting ConfirmingWithdrawal'],
  ['a second one too soon', { due: [], notes: { clearSince: NOW - 14 * SECOND } }, 'waiting ConfirmingWithdrawal'],
  ['a confirmed withdrawal', CONFIRMED, 'DrainUndone'],
  ['the same with a failed read', { ...CONFIRMED, error: 'x' }, 'failed DrainFailed'],
  [
    'the same with an unknown power state',
    { ...CONFIRMED, power: { state: 'unknown', error: 'x' } },
    'failed DrainFailed',
  ],
  ['the same with the machine off', { ...CONFIRMED, power: { state: 'off' } }, ''],
  ['the same with the machine not found', { ...CONFIRMED, power: { state: 'not-found' } }, ''],
  ['the same with a garbled annotation', { ...CONFIRMED, node: nodeWith({ cordoned: true, mark: '{' }) }, ''],
])('%s', (_, given, expected) => {
  const { changes, outcomes } = plan(given);
  const { state, reason } = outcomes[0]!.condition ?? {};
  expect([...changes.flatMap(({ event }) => event?.reason ?? []), ...(state ? [state, reason] : [])].join(' ')).toBe(
    expected,
  );
});

test.each([
  ['removes our label', 'true', {}, { [LABEL]: null }],
  ['gives the label its earlier value', 'true', { label: 'false' }, { [LABEL]: 'false' }],
  ['leaves a label that was changed since', 'mine', {}, undefined],
])('undoing a drain %s', (_, label, more, labels) => {
  const node = nodeWith({ label, mark: { since: ago(0), excluded: true, ...more } });
  const [change] = plan({ ...CONFIRMED, node }).changes;
  expect(change!.operation).toEqual({
    verb: 'patch',
    patch: { metadata: { annotations: { 'outrigger/drain': null }, labels } },
  });
});

test.each([
  [spot(31 * SECOND), 89 * SECOND, 'waiting'],
  [spot(30 * SECOND), 90 * SECOND, 'held'],
  [maintenance(11 * MINUTE), 49 * MINUTE, 'waiting'],
  [maintenance(10 * MINUTE), 50 * MINUTE, 'held'],
])("a budget's refusal before %j, %i ms into the drain, is %s", (notice, forMs, state) => {
  const [change] = plan({ node: draining(forMs), due: [notice], pods: [pod()] }).changes;
  expect(change!.ifRefused!['DisruptionBudget']!.state).toBe(state);
});

test('only maintenance waits for the lead time', () => {
  const due = [maintenance(MINUTE), maintenance(-MINUTE), spot(2 * MINUTE), termination()];
  expect(dueAmong([maintenance(MINUTE + 1), ...due], MINUTE, NOW)).toEqual(due);
});

/** A letter for each Node: it is healthy, has maintenance, has a Spot notice, and so on. A digit is the minutes to its maintenance. */
const KINDS = {
  h: [{}, []],
  c: [{ cordoned: true }, []],
  n: [{ ready: false }, []],
  d: [{ mark: { since: ago(0) } }, [maintenance(30 * MINUTE)]],
  s: [{}, [spot(MINUTE)]],
  i: [{ ignored: true }, [maintenance(0)]],
  N: [{ ready: false }, [maintenance(0)]],
};

test.each([
  ['1h', []],
  ['1', [0]],
  ['1c', [0]],
  ['21hhh', [0]],
  ['321hhh', [0]],
  ['1dhhh', [0]],
  ['1nhhh', [0]],
  ['1shhh', [0]],
  ['1ihhh', []],
  ['Nhhhh', []],
  ['sssss', []],
  ['ddddh', []],
])('among the Nodes %s, the brake holds %j', (letters, braked) => {
  const members = letters.split('').map((letter, index) => {
    const [given, due] = KINDS[letter] ?? [{}, [maintenance(Number(letter) * MINUTE)]];
    return { node: nodeWith({ name: String(index), ...given }), due };
  });
  expect([...brakedAmong(members)].map(Number)).toEqual(braked);
});

test('a failed read is reported even on a Node that has nothing else to say', () => {
  const warningsWith = (error?: string) => plan({ due: [], power: { state: 'off' }, error }).outcomes[0]!.warnings;
  expect([warningsWith('denied'), warningsWith()]).toEqual([[{ reason: 'NoticesUnreadable', message: 'denied' }], []]);
});
