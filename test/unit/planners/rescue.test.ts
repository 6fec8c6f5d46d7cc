import { describe, expect, test } from '@jest/globals';
import type { FencingSettings } from '../../../lib/controllers/fencing/definition.js';
import type { FencingCandidate } from '../../../lib/controllers/fencing/observed.js';
import { planFencing } from '../../../lib/controllers/fencing/plan.js';
import { planTaints, type TaintCandidate } from '../../../lib/controllers/out-of-service/plan.js';
import { type BoundPod, unreleasedOf } from '../../../lib/controllers/shared/release.js';
import { seemsSilent, watchSilence } from '../../../lib/controllers/shared/silence.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import type { Lease, Node, Taint } from '../../../lib/model/objects.js';
import type { Notes, Plan } from '../../../lib/model/plan.js';
import type { PowerReading } from '../../../lib/model/power.js';

const T0 = Date.parse('2030-01-01T00:00:00Z');
const KEY = 'node.kubernetes.io/out-of-service';
const OURS = { key: KEY, value: 'outrigger', effect: 'NoExecute' };
const THEIRS = { ...OURS, value: 'nodeshutdown' };
const [ON, OFF] = [{ state: 'on' }, { state: 'off' }] as const;
const STOPPING = { state: 'stopping', shows: 'stopping' } as const;
const [NOTHING, A_POD, A_VOLUME] = [
  { pods: 0, volumes: 0 },
  { pods: 1, volumes: 0 },
  { pods: 0, volumes: 1 },
];

interface NodeFacts {
  name?: string;
  ready?: string;
  taints?: Taint[];
  step?: string;
  attempt?: number;
  renewTime?: string;
  isControlPlane?: boolean;
  providerID?: string;
}

function nodeOf(facts: NodeFacts): Node {
  const { name = 'a', ready = 'Unknown', taints, step, attempt, renewTime, isControlPlane, providerID } = facts;
  const incident = JSON.stringify({ step, attempt, renewTime, at: new Date(T0).toISOString() });
  return {
    metadata: {
      name,
      uid: name,
      resourceVersion: '1',
      creationTimestamp: '',
      labels: isControlPlane ? { 'node-role.kubernetes.io/control-plane': '' } : {},
      annotations: step ? { 'outrigger/fencing': incident } : {},
    },
    spec: { providerID: providerID ?? `aws:///zone/i-${name}`, taints },
    status: { conditions: [{ type: 'Ready', status: ready }] },
  };
}

function silenceAt(now: number, renewedAt: number | undefined, notes: Notes, apiServerBackAt?: number) {
  const lease =
    renewedAt === undefined ? undefined : ({ spec: { renewTime: new Date(renewedAt).toISOString() } } as Lease);
  return watchSilence({ lease, startedAt: now, endedAt: now }, notes, apiServerBackAt);
}

function summaryOf({ changes, outcomes: [outcome] }: Plan): string {
  const { condition, warnings = [] } = outcome!;
  const steps = changes.map(({ diff }) => diff!.join().replace(/ annotation \S+| taint \S+/, ''));
  return [
    ...steps,
    ...(condition ? [`${condition.state} ${condition.reason}`] : []),
    ...warnings.map((each) => each.reason),
  ].join(', ');
}

/** What is so at one look, in seconds from the first. Each look keeps what it does not name from the one before. */
interface Look extends NodeFacts, Partial<Pick<FencingCandidate, 'unreleased' | 'unsent'>> {
  at?: number;
  power?: PowerReading;
  renews?: boolean;
  backAt?: number;
  isProvenGone?: boolean;
  silent?: number;
  others?: NodeFacts[];
  settings?: Partial<FencingSettings>;
}

/** Plans at each look with the notes of the one before. The kubelet was proven silent at second 0, after a long watch. */
function lastOf(looks: Look[], plan: (each: TaintCandidate, look: Look, now: number) => Plan): string {
  let renewedAt = T0 - 55 * SECOND;
  let notes = silenceAt(T0 - 40 * SECOND, renewedAt, {}).notes;
  let [look, summary]: [Look, string] = [{}, ''];
  for (const next of looks) {
    look = { ...look, ...next };
    const now = T0 + (look.at ?? 0) * SECOND;
    if (look.renews) renewedAt = now;
    const silence = silenceAt(now, renewedAt, notes, look.backAt && T0 + look.backAt * SECOND);
    const planned = plan({ isProvenGone: false, ...look, node: nodeOf(look), silence, notes }, look, now);
    [notes, summary] = [planned.outcomes[0]!.notes!, summaryOf(planned)];
  }
  return summary;
}

describe('a kubelet', () => {
  /** Each reading is the second at which it is taken, and the second that the Lease shows. */
  test.each<[string, [number, number | undefined][], string]>([
    ['is not judged by one old-looking reading', [[0, -600]], 'unsure'],
    [
      'may renew within one period, though its Lease looks old',
      [
        [0, -600],
        [13, -600],
      ],
      'unsure',
    ],
    [
      'has stopped after more than a period, if its Lease looks old',
      [
        [0, -600],
        [14, -600],
      ],
      'stopped',
    ],
    [
      'that is watched from when it is overdue has not stopped before its Lease ends',
      [
        [16, 0],
        [39, 0],
      ],
      'unsure',
    ],
    [
      'that is watched from when it is overdue has stopped when its Lease ends',
      [
        [16, 0],
        [40, 0],
      ],
      'stopped',
    ],
    [
      'whose slow clock has moved gets a whole Lease',
      [
        [0, -600],
        [10, -590],
        [49, -590],
      ],
      'renewing',
    ],
    [
      'whose slow clock has moved gets no more',
      [
        [0, -600],
        [10, -590],
        [50, -590],
      ],
      'stopped',
    ],
    [
      'with a fast clock gets a whole Lease',
      [
        [0, 600],
        [39, 600],
      ],
      'unsure',
    ],
    [
      'with a fast clock gets no more',
      [
        [0, 600],
        [40, 600],
      ],
      'stopped',
    ],
    [
      'without a Lease may be about to make one',
      [
        [0, undefined],
        [39, undefined],
      ],
      'unsure',
    ],
    [
      'without a Lease for that long has stopped',
      [
        [0, undefined],
        [40, undefined],
      ],
      'stopped',
    ],
  ])('%s', (_, readings, expected) => {
    const last = readings.reduce<ReturnType<typeof silenceAt> | undefined>(
      (before, [at, shows]) =>
        silenceAt(T0 + at * SECOND, shows === undefined ? undefined : T0 + shows * SECOND, before?.notes ?? {}),
      undefined,
    );
    expect(last!.kubelet).toBe(expected);
  });

  test.each([
    ['that is joining', 'False', 0, {}, false],
    ['that is Unknown', 'Unknown', 0, {}, true],
    ['that is Unknown, and renews', 'Unknown', 0, { renewTime: 'earlier' }, false],
    ['that is Unknown, and whose last renewal is seen late', 'Unknown', -60, { renewTime: 'earlier' }, true],
    ['that is not Ready, and renews by a slow clock', 'False', -60, { renewTime: 'earlier' }, false],
  ])('%s counts toward the brake or not', (_, ready, shows, notes, expected) => {
    expect(seemsSilent(nodeOf({ ready }), silenceAt(T0, T0 + shows * SECOND, notes))).toBe(expected);
  });
});

test.each<[string, Partial<BoundPod['metadata']>, BoundPod['spec']['tolerations'], string, object]>([
  ['a running Pod', {}, [], 'Running', { pods: 1, volumes: 1 }],
  ['a finished Pod', {}, [], 'Succeeded', A_VOLUME],
  [
    'a terminating Pod',
    { deletionTimestamp: 'x', deletionGracePeriodSeconds: 30 },
    [],
    'Running',
    { pods: 1, volumes: 1 },
  ],
  [
    'a Pod that only a finalizer keeps',
    { deletionTimestamp: 'x', deletionGracePeriodSeconds: 0 },
    [],
    'Running',
    A_VOLUME,
  ],
  ['a mirror Pod', { annotations: { 'kubernetes.io/config.mirror': 'x' } }, [], 'Running', A_VOLUME],
  ['a Pod that tolerates everything', {}, [{ operator: 'Exists' }], 'Running', NOTHING],
  [
    'the same Pod, terminating',
    { deletionTimestamp: 'x' },
    [{ operator: 'Exists' }],
    'Running',
    { pods: 1, volumes: 1 },
  ],
  [
    'a Pod that tolerates another effect',
    {},
    [{ operator: 'Exists', effect: 'NoSchedule' }],
    'Running',
    { pods: 1, volumes: 1 },
  ],
  ['a Pod that tolerates another value', {}, [THEIRS], 'Running', { pods: 1, volumes: 1 }],
])('what is unreleased with %s and its volume', (_, metadata, tolerations, phase, expected) => {
  const node = { ...nodeOf({}), status: { volumesAttached: [{ name: 'data' }] } };
  const pod = {
    metadata,
    spec: { tolerations, volumes: [{ persistentVolumeClaim: {} }] },
    status: { phase },
  } as BoundPod;
  expect(unreleasedOf(node, [pod])).toEqual(expected);
});

describe('out-of-service', () => {
  const tainted = { taints: [OURS], power: OFF, unreleased: NOTHING };
  test.each<[string, Look[], string]>([
    ['taints a machine that is off', [{ power: OFF }], '+'],
    ['taints one that is terminated', [{ power: { state: 'terminated' } }], '+'],
    ['taints one that is proven gone', [{ power: { state: 'not-found' }, isProvenGone: true }], '+'],
    ['does not go by one not-found answer', [{ power: { state: 'not-found' } }], ''],
    ['does not go by an error', [{ power: { state: 'unknown', error: new Error('no') } }], 'failed OutOfServiceFailed'],
    ['leaves a foreign one alone', [{ power: { state: 'foreign', why: '' } }], ''],
    ['warns of one that runs', [{ power: ON }], 'InstanceStillRuns'],
    ['waits for one that is stopping', [{ power: STOPPING }, { at: 299 }], 'waiting InstanceStopping'],
    ['holds one that never stops', [{ power: STOPPING }, { at: 300 }], 'held PowerOffUnproven'],
    ['does not taint a Ready Node', [{ power: OFF, ready: 'True' }], ''],
    ['does not taint one whose kubelet renews', [{ power: OFF, renews: true }], ''],
    ['gives the kubelets a Lease after an outage', [{ power: OFF, backAt: 1, at: 40 }], 'waiting ConfirmingSilence'],
    ['gives them no more', [{ power: OFF, backAt: 1, at: 41 }], '+'],
    ["adds nothing to an operator's taint", [{ power: OFF, taints: [THEIRS] }], ''],
    ['adds to one that evicts nothing', [{ power: OFF, taints: [{ ...THEIRS, effect: 'NoSchedule' }] }], '+'],
    ["leaves an operator's taint on", [{ power: ON, ready: 'True', taints: [THEIRS] }], ''],
    ['keeps its taint while the machine is off', [tainted], ''],
    ['removes it when the machine runs', [{ ...tainted, power: ON }], '-'],
    ['removes it when the kubelet renews, whatever the cloud says', [{ ...tainted, renews: true }], '-'],
    ['keeps it while a Pod is left', [{ ...tainted, power: ON, unreleased: A_POD }], 'waiting AwaitingRelease'],
    [
      'keeps it for a Pod past the deadline',
      [{ ...tainted, power: ON, unreleased: A_POD }, { at: 300 }],
      'held ReleaseOverdue',
    ],
    [
      'keeps it while a volume is left',
      [{ ...tainted, power: ON, unreleased: A_VOLUME }, { at: 299 }],
      'waiting AwaitingRelease',
    ],
    [
      'does not keep it for a volume past the deadline',
      [{ ...tainted, power: ON, unreleased: A_VOLUME }, { at: 300 }],
      '-',
    ],
    [
      'doubts "off" just after "on"',
      [
        { ...tainted, power: ON },
        { taints: [], power: OFF, at: 29 },
      ],
      'waiting ConfirmingSilence',
    ],
    ['believes it later', [{ ...tainted, power: ON }, { taints: [], power: OFF, at: 29 }, { at: 30 }], '+'],
  ])('%s', (_, looks, expected) => {
    const plan = (each: TaintCandidate, _look: Look, now: number) =>
      planTaints({ nodes: [each], isFencing: false, judgesAbsence: true, now });
    expect(lastOf(looks, plan)).toBe(expected);
  });
});

describe('fencing', () => {
  const SETTINGS = { fenceAfterMs: MINUTE, fenceAction: 'reboot', fenceMaxUnhealthy: '20%' } as const;
  const [POWERS_OFF, STARTS] = ['~ powering-off, ~ power: off', '~ starting, ~ power: on'];
  const PENDING = 'waiting FencingPending';
  const hung = (look: Look = {}, at = 60): Look[] => [{ power: ON, ...look }, { at }];
  const sent = { step: 'powering-off', attempt: 1, power: ON };
  const off = {
    step: 'off',
    renewTime: new Date(T0 - 55 * SECOND).toISOString(),
    power: OFF,
    taints: [OURS],
    unreleased: NOTHING,
  };
  const starting = { ...off, step: 'starting', attempt: 1 };
  const peer = { name: 'b', isControlPlane: true };
  const unsent = { plannedAt: T0, why: { state: 'failed', reason: 'Refused', message: '' } } as const;

  test.each<[string, Look[], string]>([
    ['waits for a minute', hung({}, 59), PENDING],
    ['then notes the step and powers off', hung(), POWERS_OFF],
    [
      'waits afresh after a renewal',
      [{ power: ON }, { at: 10, renews: true }, { at: 50, renews: false }, { at: 109 }],
      PENDING,
    ],
    ['waits afresh after an outage', [{ power: ON }, { at: 100, backAt: 50 }, { at: 149 }], PENDING],
    ['acts after that wait', [{ power: ON }, { at: 100, backAt: 50 }, { at: 150 }], POWERS_OFF],
    ['leaves a live kubelet alone', hung({ renews: true }, 600), ''],
    ['leaves a machine that is off alone', hung({ power: OFF }), ''],
    ['leaves one that is stopping alone', hung({ power: STOPPING }), ''],
    ['rounds the brake up', hung({ silent: 3 }), POWERS_OFF],
    ['holds above it', hung({ silent: 4 }), 'held TooManySilentNodes'],
    ['waits afresh after the brake', [...hung({ silent: 4 }), { at: 70, silent: 1 }, { at: 129 }], PENDING],
    ['acts after that wait too', [...hung({ silent: 4 }), { at: 70, silent: 1 }, { at: 130 }], POWERS_OFF],
    ['holds one that cannot stop', hung({ power: { state: 'on', cannotStop: 'it is locked' } }), 'held CannotStop'],
    [
      "holds one whose instance is another Node's",
      hung({ others: [{ name: 'b', providerID: 'aws:////I-a' }] }),
      'held InstanceShared',
    ],
    [
      'tells scale sets apart',
      hung({ providerID: 'azure:///x/0', others: [{ name: 'b', providerID: 'azure:///y/0' }] }),
      POWERS_OFF,
    ],
    ['spares the only control-plane Node', hung({ isControlPlane: true }), 'held OnlyControlPlaneNode'],
    ['takes one of several', hung({ isControlPlane: true, others: [{ ...peer, step: 'recovered' }] }), POWERS_OFF],
    [
      'takes no second one',
      hung({ isControlPlane: true, others: [{ ...peer, step: 'started' }] }),
      'held ControlPlaneBusy',
    ],
    ['takes a worker meanwhile', hung({ others: [{ ...peer, step: 'started' }] }), POWERS_OFF],
    ['holds for an annotation that it cannot read', hung({ step: 'other' }), 'held InvalidAnnotation'],

    ['does not repeat a request in flight', hung(sent, 119), 'waiting AwaitingPowerOff'],
    ['repeats one that had no effect', hung(sent, 120), POWERS_OFF],
    ['does not repeat it under the brake', hung({ ...sent, silent: 4 }, 120), 'held TooManySilentNodes'],
    ['does not repeat it for a kubelet that is back', hung({ ...sent, renews: true }, 120), '~ recovered'],
    ['does not repeat it for ever', hung({ ...sent, attempt: 3 }, 120), 'held PowerOffUnconfirmed'],
    ['does not repeat one that is under way', hung({ ...sent, power: STOPPING }, 299), 'waiting AwaitingPowerOff'],
    ['holds one that is never confirmed', hung({ ...sent, power: STOPPING }, 300), 'held PowerOffUnconfirmed'],
    ['takes back a step whose request was refused', [{ ...sent, unsent }], '-'],
    ["does not take back another Outrigger's", [{ ...sent, unsent: { ...unsent, plannedAt: 0 } }], 'failed Refused'],
    ['notes that the machine is off', [{ ...sent, power: OFF }], '~ off'],

    ['starts it once it is released', [off], STARTS],
    ['starts it under the brake', [{ ...off, silent: 4 }], STARTS],
    ['does not start one that has run since', [{ ...off, renewTime: 'earlier' }], '~ started'],
    ['does not start it untainted', [{ ...off, taints: [] }], 'waiting StartAwaitsRelease'],
    ['does not start it with a volume', [{ ...off, unreleased: A_VOLUME }], 'waiting StartAwaitsRelease'],
    ['reports that it stays off', hung({ ...off, unreleased: A_POD }, 300), 'held LeftOff'],
    ['leaves it off if told to', [{ ...off, settings: { fenceAction: 'power-off' } }], 'held LeftOff'],
    ['does not take a stale "on" for a start', [{ ...off, power: ON }], 'waiting AwaitingKubelet'],
    ["notes somebody else's start", hung({ ...off, power: ON }, 120), '~ started'],
    ['does not repeat a start in flight', hung(starting, 119), 'waiting AwaitingStart'],
    ['repeats one that had no effect too', hung(starting, 120), STARTS],
    ['gives up on it', hung({ ...starting, attempt: 3 }, 120), 'held LeftOff'],
    ['goes back to off after a refused start', [{ ...starting, unsent }], '~ off'],
    [
      'does not start one that is stopped after its start',
      hung({ ...off, step: 'started', renewTime: undefined }, 600),
      'held StillSilent',
    ],
    [
      'does not call a Ready Node back while it is off',
      [{ step: 'started', power: OFF, ready: 'True' }],
      'waiting AwaitingKubelet',
    ],
    ['notes that the kubelet is back', [{ step: 'started', power: ON, renews: true }], '~ recovered'],

    ['leaves a repeat to a person, however long it lasts', hung({ step: 'recovered' }, 7200), 'held SilentAgain'],
    ['remembers a recovery for half an hour', [{ step: 'recovered', ready: 'True', at: 1799 }], ''],
    ['then forgets it', [{ step: 'recovered', ready: 'True', at: 1800 }], '-'],
  ])('%s', (_, looks, expected) => {
    const plan = (each: TaintCandidate, { silent = 1, others = [], settings }: Look, now: number) => {
      const census = { nodes: [each.node, ...others.map(nodeOf)], silent: { count: silent, total: 11 } };
      return planFencing({ nodes: [each], census, settings: { ...SETTINGS, ...settings }, now });
    };
    expect(lastOf(looks, plan)).toBe(expected);
  });
});
