import { describe, expect, test } from '@jest/globals';
import { planNodes } from '../../../lib/controllers/nodes/plan.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import type { Instance, InstanceReading } from '../../../lib/model/cloud.js';
import { DELETED } from '../../../lib/model/deleted.js';
import { type Node, SHUTDOWN_TAINT } from '../../../lib/model/objects.js';
import type { Notes } from '../../../lib/model/plan.js';

const START = Date.parse('2030-01-01T00:00:00Z');
const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
const SHUTDOWN = 'node.cloudprovider.kubernetes.io/shutdown';
const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';
const PROVIDER_ID = 'cloud:///one';
const ADDRESS = { type: 'InternalIP', address: '10.0.0.1' } as const;

/** What one pass sees. Times are in seconds after the first pass. */
interface Pass {
  at: number;
  cloudSays: InstanceReading['state'] | 'deleted';
  /** How long the cloud took to answer. */
  readFor: number;
  /** Left out, the kubelet has no Lease. */
  renewedAt?: number;
  /** When the API server took that renewal, by its own clock. Left out, it does not say. */
  stampedAt?: number;
  apiServerBackAt?: number;
  scope: string;
  scopeIsPinned: boolean;
  /** A person runs `cleanup --nodes`. */
  isConfirmed: boolean;
  marksOutOfService: boolean;
  graceMs: number;
  createdAt: number;
  /** `False` is a kubelet's own report, and `false` is the control plane's Unknown. */
  ready: boolean | 'False';
  providerID?: string;
  taints: string[];
  node: { labels?: Record<string, string>; annotations?: Record<string, string>; addresses?: object[] };
  instance: Partial<Instance>;
}

/** An old, initialized Node that is not Ready, in a pinned scope that does not show its instance. */
const USUAL: Pass = {
  at: 0,
  cloudSays: 'not-found',
  readFor: 0,
  scope: 'account A',
  scopeIsPinned: true,
  isConfirmed: false,
  marksOutOfService: false,
  graceMs: 5 * MINUTE,
  createdAt: -3600,
  ready: false,
  providerID: PROVIDER_ID,
  taints: [],
  node: {},
  instance: {},
};

/** Plans one Node once for each pass, handing the notes on as the engine does, and gives the last plan. */
function plan(always: Partial<Pass>, passes: Partial<Pass>[] = [{}]) {
  const time = (seconds: number) => START + seconds * SECOND;
  const stamp = (seconds: number) => new Date(time(seconds)).toISOString();
  let notes: Notes = {};
  const plans = passes.map((each) => {
    const pass = { ...USUAL, ...always, ...each };
    const { addresses = [ADDRESS], ...marks } = pass.node;
    const metadata = { name: 'one', uid: 'uid', resourceVersion: '1', creationTimestamp: stamp(pass.createdAt) };
    const node = {
      metadata: { ...metadata, ...marks },
      spec: { providerID: pass.providerID, taints: pass.taints.map((key) => ({ key, effect: 'NoSchedule' })) },
      status: {
        addresses,
        conditions: [{ type: 'Ready', status: { true: 'True', false: 'Unknown', False: 'False' }[`${pass.ready}`] }],
      },
    } as Node;
    const instance = { providerId: PROVIDER_ID, addresses: [ADDRESS], ...pass.instance };
    const reading = {
      running: { state: 'running', instance },
      stopped: { state: 'stopped', instance },
      terminated: { state: 'terminated' },
      'not-found': { state: 'not-found' },
      deleted: DELETED,
      foreign: { state: 'foreign', why: 'It is in another region' },
      unknown: { state: 'unknown', error: new Error('The cloud is down') },
    }[pass.cloudSays] as InstanceReading;
    const now = time(pass.at);
    const status = { reading, startedAt: time(pass.at - pass.readFor), endedAt: now, question: pass.scope };
    const lease =
      pass.renewedAt === undefined
        ? undefined
        : {
            metadata,
            spec: { renewTime: stamp(pass.renewedAt), leaseDurationSeconds: 40 },
            unrenewedMs: pass.stampedAt === undefined ? undefined : now - time(pass.stampedAt),
          };
    const isAbsent = reading.state === 'terminated' || reading.state === 'not-found';
    const { scope, scopeIsPinned, isConfirmed, marksOutOfService, graceMs } = pass;
    const { changes, outcomes } = planNodes({
      nodes: [{ node, status, notes, kubeletLease: isAbsent ? { lease, startedAt: now, endedAt: now } : undefined }],
      scope,
      scopeIsPinned,
      isConfirmed,
      shutdownTaints: [
        SHUTDOWN_TAINT,
        ...(marksOutOfService ? [{ key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' }] : []),
      ],
      graceMs,
      apiServerBackAt: pass.apiServerBackAt === undefined ? undefined : time(pass.apiServerBackAt),
      now,
    });
    const { condition, warnings = [], notes: next = {} } = outcomes[0]!;
    notes = next;
    const nextTry = condition?.retryAt === undefined ? '' : ` until ${(condition.retryAt - START) / SECOND}`;
    return {
      operations: changes.map(({ operation }) => operation),
      /** The writes, then what stands in the way, then the warnings. */
      steps: [
        ...changes.flatMap(({ action, diff = [] }) => (action === 'delete' ? ['delete'] : diff)),
        ...(condition ? [`${condition.state} ${condition.reason}${nextTry}`] : []),
        ...warnings.map(({ reason }) => `warning ${reason}`),
      ],
    };
  });
  return plans.at(-1)!;
}

const at = (...seconds: number[]) => seconds.map((each) => ({ at: each }));
const DELETE = ['delete'];
const confirming = (until: number) => [`waiting ConfirmingInstanceGone until ${until}`];
const ONCE = at(0);
const TWICE = at(0, 10);
/** Its kubelet renews once while the instance is not found, and then falls silent for good. */
const OUTLIVED = [
  { at: 0, renewedAt: 0 },
  { at: 10, renewedAt: 10 },
  { at: 600, renewedAt: 10 },
];

type Row = [name: string, always: Partial<Pass>, passes: Partial<Pass>[], steps: string[]];

test.each<Row>([
  ['is deleted at the first reading', {}, ONCE, DELETE],
  ['is deleted while it is young', { createdAt: 0 }, ONCE, DELETE],
  ['is deleted though the scope is not pinned', { scopeIsPinned: false }, ONCE, DELETE],
  ['is kept while it is Ready', { ready: true }, at(0, 600), []],
  ['is kept until its fresh Lease has been still for its duration', { renewedAt: 0 }, at(0, 39), confirming(40)],
  ['is deleted once it has', { renewedAt: 0 }, at(0, 40), DELETE],
  ['is kept while its kubelet renews', {}, OUTLIVED.slice(0, 2), ['held KubeletStillAlive until 50']],
  ['is deleted once that kubelet stops', {}, OUTLIVED, DELETE],
])('a Node whose instance is terminated %s', (_, always, passes, steps) => {
  expect(plan({ ...always, cloudSays: 'terminated' }, passes).steps).toEqual(steps);
});

describe.each(['terminated', 'deleted'] as const)(
  'a Node with an expired Lease, whose instance is %s,',
  (cloudSays) => {
    test.each<Row>([
      ['is deleted at once if the control plane has seen its kubelet stop', {}, ONCE, DELETE],
      ['is watched if the API server took a renewal 39 s ago', { stampedAt: -39 }, ONCE, confirming(13.334)],
      [
        'is watched if the API server does not say when it took one',
        { stampedAt: undefined },
        ONCE,
        confirming(13.334),
      ],
      ['is watched if only its kubelet has said that it is not Ready', { ready: 'False' }, ONCE, confirming(13.334)],
      ["is watched if the Lease has not expired by the kubelet's clock", { renewedAt: -5 }, ONCE, confirming(40)],
      ['is watched after an outage', { apiServerBackAt: 0 }, at(0, 39), confirming(40)],
      ['is watched if the cloud only fails to find it', {}, [{ cloudSays: 'not-found' }], confirming(13.334)],
      [
        'is watched once its kubelet has been seen to renew',
        {},
        [{ stampedAt: 0 }, { at: 100, renewedAt: -590, stampedAt: 10 }],
        ['held KubeletStillAlive until 140'],
      ],
    ])('%s', (_, always, passes, steps) => {
      expect(plan({ cloudSays, renewedAt: -600, stampedAt: -40, ...always }, passes).steps).toEqual(steps);
    });
  },
);

test.each<Row>([
  ['is deleted at a second reading 10 s later', {}, TWICE, DELETE],
  ['is kept at the first reading', {}, ONCE, confirming(10)],
  ['is kept at a second reading 9 s later', {}, at(0, 9), confirming(10)],
  ['is kept if the second reading ended late but began early', {}, [{}, { at: 15, readFor: 6 }], confirming(10)],
  ['is kept if the first reading was in another scope', {}, [{ scope: 'account B' }, { at: 10 }], confirming(20)],
  ['is kept if it was seen in between', {}, [{}, { at: 5, cloudSays: 'running' }, { at: 10 }], confirming(20)],
  ['is deleted though the cloud failed in between', {}, [{}, { at: 5, cloudSays: 'unknown' }, { at: 10 }], DELETE],
  ['is kept if the first reading was an error', {}, [{ cloudSays: 'unknown' }, { at: 10 }], confirming(20)],
  ['is kept while it is Ready', { ready: true }, at(0, 600), []],

  ['is deleted once it is as old as the grace period', { createdAt: -290 }, TWICE, DELETE],
  ['is kept while it is a second younger', { createdAt: -289 }, TWICE, ['held InstanceNotVisible until 11']],
  ['is looked at again soon while it is young', { createdAt: 0 }, TWICE, ['held InstanceNotVisible until 20']],
  ['is deleted with no grace period, whatever the clocks say', { createdAt: 60, graceMs: 0 }, TWICE, DELETE],
  [
    'is kept while young, even by cleanup',
    { createdAt: 0, isConfirmed: true },
    TWICE,
    ['held InstanceNotVisible until 20'],
  ],

  ['is held if the scope is not pinned', { scopeIsPinned: false }, TWICE, ['held ScopeNotPinned']],
  ['is deleted there by cleanup', { scopeIsPinned: false, isConfirmed: true }, TWICE, DELETE],
  ['is kept at the first reading, even by cleanup', { isConfirmed: true }, ONCE, confirming(10)],

  [
    'is deleted with no providerID, if never initialized',
    { providerID: undefined, taints: [UNINITIALIZED] },
    TWICE,
    DELETE,
  ],
  ['is held with no providerID, if initialized', { providerID: undefined }, TWICE, ['held InstanceUnknown']],
  ['is deleted then by cleanup', { providerID: undefined, isConfirmed: true }, TWICE, DELETE],

  [
    'is kept until an expired Lease has been still for a third of its duration',
    { renewedAt: -600 },
    at(0, 13),
    confirming(13.334),
  ],
  ['is deleted once it has', { renewedAt: -600 }, at(0, 14), DELETE],
  [
    'is kept until the API server has been back for a whole Lease',
    { renewedAt: -600, apiServerBackAt: 0 },
    at(0, 39),
    confirming(40),
  ],
  ['is deleted once it has been', { renewedAt: -600, apiServerBackAt: 0 }, at(0, 40), DELETE],
  [
    'is kept while a kubelet with a slow clock renews',
    {},
    [{ renewedAt: -3600 }, { at: 14, renewedAt: -3590 }],
    ['held KubeletStillAlive until 54'],
  ],
  ['is deleted once a kubelet with a fast clock is still', { renewedAt: 3600 }, at(0, 40), DELETE],

  ['is held for good if its kubelet renewed after that answer', {}, OUTLIVED, ['held InstanceOutOfSight']],
  [
    'is still held after the cloud has failed',
    {},
    [...OUTLIVED, { at: 610, cloudSays: 'unknown' }, { at: 620, renewedAt: 10 }],
    ['held InstanceOutOfSight'],
  ],
  ['is deleted after that by cleanup', { isConfirmed: true }, OUTLIVED, DELETE],
  [
    'is kept by cleanup while that kubelet renews',
    { isConfirmed: true },
    OUTLIVED.slice(0, 2),
    ['held KubeletStillAlive until 50'],
  ],
  ['gets a warning if it is Ready and renews', { ready: true }, OUTLIVED.slice(0, 2), ['warning InstanceOutOfSight']],
])('a Node whose instance is not found %s', (_, always, passes, steps) => {
  expect(plan(always, passes).steps).toEqual(steps);
});

test.each<[Pass['cloudSays'], string[]]>([
  ['running', []],
  ['stopped', [`+ taint ${SHUTDOWN}`]],
  ['foreign', []],
  ['unknown', ['failed SyncNodeFailed']],
])('a silent Node whose instance is %s is never deleted, even by cleanup', (cloudSays, steps) => {
  expect(plan({ cloudSays, isConfirmed: true }, at(0, 10, 3600)).steps).toEqual(steps);
});

const BOTH = [SHUTDOWN, OUT_OF_SERVICE];

test.each<[string, Partial<Pass>, string[] | undefined]>([
  ['goes on a stopped Node, beside its other taints', { taints: ['own'] }, ['own', SHUTDOWN]],
  ['does not go on while the Node is Ready', { ready: true }, undefined],
  ['does not go on twice', { taints: [SHUTDOWN] }, undefined],
  ['comes with out-of-service where the cloud does that', { marksOutOfService: true }, BOTH],
  [
    'comes off a Ready Node, and no other taint does',
    { cloudSays: 'running', ready: true, taints: BOTH },
    [OUT_OF_SERVICE],
  ],
  ['stays on a restarted Node that is not Ready', { cloudSays: 'running', taints: [SHUTDOWN] }, undefined],
  ["stays on another provider's Node", { cloudSays: 'foreign', ready: true, taints: [SHUTDOWN] }, undefined],
  [
    'comes off with our out-of-service',
    { cloudSays: 'running', ready: true, marksOutOfService: true, taints: BOTH },
    [],
  ],
  [
    "is what tells our out-of-service from an operator's",
    { cloudSays: 'running', ready: true, marksOutOfService: true, taints: [OUT_OF_SERVICE] },
    undefined,
  ],
])('the shutdown taint %s', (_, pass, keys) => {
  const taints = keys?.map((key) => expect.objectContaining({ key }));
  expect(plan({ cloudSays: 'stopped', ...pass }).operations).toEqual(
    taints ? [{ verb: 'patch', patch: { spec: { taints } } }] : [],
  );
});

const UNTAINT = `- taint ${UNINITIALIZED}`;
const nodeIp = (ip: string) => ({ annotations: { 'alpha.kubernetes.io/provided-node-ip': ip } });
const ZONE = 'topology.kubernetes.io/zone';
const LEGACY_ZONE = 'failure-domain.beta.kubernetes.io/zone';

test.each<[string, Partial<Pass>, string[]]>([
  [
    'gets its addresses first and loses its taint last',
    { providerID: undefined, node: { addresses: [] }, instance: { zone: 'a' } },
    ['+ InternalIP 10.0.0.1', `+ providerID ${PROVIDER_ID}`, `+ label ${ZONE}=a`, `+ label ${LEGACY_ZONE}=a`, UNTAINT],
  ],
  ["keeps the kubelet's providerID", { providerID: 'cloud://region/one' }, [UNTAINT]],
  [
    "gets the provider's labels, but for those it has and reserved ones",
    { node: { labels: { rack: '1' } }, instance: { labels: { rack: '2', row: '3', 'kubernetes.io/os': 'x' } } },
    ['+ label row=3', UNTAINT],
  ],
  ['is initialized before it gets the shutdown taint', { cloudSays: 'stopped', ready: false }, [UNTAINT]],
  ['is initialized with a --node-ip that its instance has', { node: nodeIp('10.0.0.1') }, [UNTAINT]],
  ['stays tainted with one that it lacks', { node: nodeIp('10.9.9.9') }, ['failed InvalidNodeIP']],
  ['stays tainted while its instance has no address', { instance: { addresses: [] } }, ['held InstanceHasNoAddress']],
  ['stays tainted while its instance is not found', { cloudSays: 'not-found' }, ['held InstanceNotFound']],
  ['stays tainted if its instance is elsewhere', { cloudSays: 'foreign' }, ['held InstanceNotFound']],
  ['stays tainted while the cloud fails', { cloudSays: 'unknown' }, ['failed SyncNodeFailed']],
])('a new Node %s', (_, pass, steps) => {
  expect(plan({ cloudSays: 'running', ready: true, taints: [UNINITIALIZED], ...pass }).steps).toEqual(steps);
});

test.each<[string, Partial<Pass>, string[]]>([
  ['gets no write when nothing has changed', {}, []],
  [
    "follows its instance's address",
    { instance: { addresses: [{ ...ADDRESS, address: '10.0.0.2' }] } },
    ['- InternalIP 10.0.0.1', '+ InternalIP 10.0.0.2'],
  ],
  ['keeps its addresses when its instance shows none', { instance: { addresses: [] } }, []],
  ["keeps the kubelet's hostname", { node: { addresses: [ADDRESS, { type: 'Hostname', address: 'one' }] } }, []],
  ['is not labelled again from its instance', { instance: { zone: 'b' } }, []],
  ['gets the stable twin of a legacy label', { node: { labels: { [LEGACY_ZONE]: 'a' } } }, [`+ label ${ZONE}=a`]],
  ["does not if it is another provider's", { cloudSays: 'foreign', node: { labels: { [LEGACY_ZONE]: 'a' } } }, []],
])('an initialized Node %s', (_, pass, steps) => {
  expect(plan({ cloudSays: 'running', ready: true, ...pass }).steps).toEqual(steps);
});
