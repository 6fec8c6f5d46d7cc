import type { Instance, InstanceReading } from '../../model/cloud.js';
import { isDeleted } from '../../model/deleted.js';
import { isReady, type Node, type NodeAddress, refTo, SHUTDOWN_TAINT, type Taint } from '../../model/objects.js';
import {
  blockedBy,
  type Condition,
  type KubernetesChange,
  type KubernetesWrite,
  type Notes,
  type Outcome,
  type Plan,
} from '../../model/plan.js';
import { absenceOf } from '../shared/absence.js';
import { chooseAddresses } from './addresses.js';
import { controlPlaneSawItStop, type LeaseReading, outlivedItsAbsence, watchKubelet } from '../shared/kubelet.js';
import { initialLabels, labelsBehindLegacy } from './labels.js';
import { awaitRelease } from './release.js';
import { judgeRemoval, OUT_OF_SIGHT } from './removal.js';
import { hasTaint, OUT_OF_SERVICE_TAINT, taintsWithout, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import type { Unreleased } from '../shared/release.js';
import type { InstanceStatus } from '../../model/controller.js';

export const SYNC_FAILED = 'SyncNodeFailed';
const LIFECYCLE_COMPONENT = 'cloud-node-lifecycle-controller';

export interface ObservedNode {
  node: Node;
  status: InstanceStatus;
  /** Read only if its instance is terminated or not found. */
  kubeletLease?: LeaseReading;
  /** Read only if its deletion is to wait for that. */
  unreleased?: Unreleased | 'unknown';
  /** The reading may be older than the addresses that the Node shows. */
  keepsAddresses?: boolean;
  notes: Notes;
}

export interface ObservedNodes {
  nodes: ObservedNode[];
  scope: string;
  scopeIsPinned: boolean;
  /** By a person, through cleanup. */
  isConfirmed?: boolean;
  graceMs: number;
  shutdownTaints: Taint[];
  /** The one of the two controllers that is turned off, if either is. */
  without?: 'cloud-node' | 'cloud-node-lifecycle';
  /** The out-of-service controller runs too. It alone writes that taint, and a deletion waits for the taint's effect. */
  withOutOfService?: boolean;
  apiServerBackAt?: number;
  now: number;
}

type NodePlan = Omit<Outcome, 'owner'> & { changes: KubernetesChange[] };

export function planNodes(observed: ObservedNodes): Plan<never> {
  const plans = observed.nodes.map((each) => ({ owner: refTo('Node', each.node), ...planNode(each, observed) }));
  return {
    changes: plans.flatMap(({ changes }) => changes),
    outcomes: plans.map(({ changes: _, ...outcome }) => outcome),
  };
}

function planNode(each: ObservedNode, observed: ObservedNodes): NodePlan {
  const { node, status, kubeletLease, notes } = each;
  const { state } = status.reading;
  // The notes are the other controller's, for when it is turned on again.
  if (observed.without === 'cloud-node-lifecycle') return { ...planUpkeep(each, observed), notes };
  const absence = absenceOf(status, notes);
  // An error says nothing, so it must not make us forget what the kubelet has shown.
  if (!absence) return { ...planUpkeep(each, observed), notes: state === 'unknown' ? notes : undefined };

  const terminated = state === 'terminated';
  // A bare "not found" may be a machine out of our sight, so its kubelet gets our own watch too.
  const isOnRecord = terminated || isDeleted(status.reading);
  const wasWatched = isOnRecord && kubeletLease && controlPlaneSawItStop(node, kubeletLease);
  const kubelet = kubeletLease && watchKubelet(kubeletLease, notes, observed.apiServerBackAt, wasWatched);
  const noted = { ...absence.notes, ...(kubelet?.notes ?? notes) };
  if (!kubelet || isReady(node)) {
    const message = `Its kubelet runs, but ${observed.scope} shows no instance for it. It may be in another account or project, or its providerID may be wrong. It is never deleted for being not found; "outrigger cleanup --nodes" can do that.`;
    const seemsAlive = kubelet?.quietAt !== undefined && !kubelet.looksExpired;
    const warnings = outlivedItsAbsence(noted) && !terminated ? [{ reason: OUT_OF_SIGHT, message }] : [];
    return { ...planUpkeep(each, observed), notes: terminated ? undefined : { ...noted, seemsAlive }, warnings };
  }
  const condition = judgeRemoval({ ...observed, node, terminated, absence, kubelet });
  if (!condition) {
    const wait = awaitRelease(each.unreleased, notes, observed.now);
    const kept = { ...noted, ...wait.notes };
    if (!wait.condition) return { notes: kept, changes: [deletion(node, status.reading)] };
    return { condition: wait.condition, notes: kept, changes: [], follows: ['delete the Node'] };
  }
  return { condition, notes: noted, changes: [], follows: condition.state === 'waiting' ? ['delete the Node'] : [] };
}

/** For a Node that is to stay. */
function planUpkeep({ node, status: { reading }, keepsAddresses }: ObservedNode, observed: ObservedNodes): NodePlan {
  if (reading.state === 'foreign' && !hasTaint(node, UNINITIALIZED_TAINT)) return { changes: [] };

  const { without } = observed;
  const upkeep = [
    ...(without === 'cloud-node-lifecycle' ? [] : shutdownTaint(node, reading.state === 'stopped', observed)),
    ...(without === 'cloud-node' ? [] : legacyLabels(node)),
  ];
  if (keepsAddresses || (without === 'cloud-node' && reading.state !== 'unknown')) return { changes: upkeep };
  if ('instance' in reading) {
    const plan = followInstance(node, reading.instance);
    // Both may rewrite the taints, so upkeep waits for the round after initialization.
    const initializes = hasTaint(node, UNINITIALIZED_TAINT) && !plan.condition;
    return initializes ? plan : { ...plan, changes: [...plan.changes, ...upkeep] };
  }
  if (reading.state === 'unknown') return { changes: upkeep, condition: blockedBy(reading.error, SYNC_FAILED) };
  if (!hasTaint(node, UNINITIALIZED_TAINT)) return { changes: upkeep };
  const cause = reading.state === 'foreign' ? reading.why : `No instance for it is visible in ${observed.scope}`;
  return {
    changes: [],
    condition: held(
      'InstanceNotFound',
      `${cause}, so it stays uninitialized. Check its name and the kubelet's --provider-id.`,
    ),
  };
}

/** Addresses come first and the taint goes last, so that a schedulable Node always has addresses. */
function followInstance(node: Node, instance: Instance): NodePlan {
  const uninitialized = hasTaint(node, UNINITIALIZED_TAINT);
  if (instance.addresses.length === 0) {
    return {
      changes: [],
      condition: uninitialized
        ? held('InstanceHasNoAddress', 'Its instance has no address yet, so it stays uninitialized.')
        : undefined,
    };
  }
  const choice = chooseAddresses(node, instance.addresses);
  if ('problem' in choice)
    return { changes: [], condition: { state: 'failed', reason: 'InvalidNodeIP', message: choice.problem } };
  return {
    changes: [...addressChange(node, choice.addresses), ...(uninitialized ? [initialization(node, instance)] : [])],
  };
}

function addressChange(node: Node, addresses: NodeAddress[]): KubernetesChange[] {
  const lines = (list: NodeAddress[]): string[] => list.map(({ type, address }) => `${type} ${address}`);
  const [before, after] = [lines(node.status?.addresses ?? []), lines(addresses)];
  if (before.join() === after.join()) return [];
  const diff = [
    ...before.filter((line) => !after.includes(line)).map((line) => `- ${line}`),
    ...after.filter((line) => !before.includes(line)).map((line) => `+ ${line}`),
  ];
  const write = { verb: 'patch-status', patch: { status: { addresses } } } as const;
  return [
    update(
      node,
      write,
      "its addresses differ from its instance's",
      diff.length > 0 ? diff : [`~ order: ${after.join(', ')}`],
    ),
  ];
}

function initialization(node: Node, instance: Instance): KubernetesChange {
  const labels = initialLabels(node, instance);
  const providerID = node.spec.providerID ? undefined : instance.providerId;
  const patch = { metadata: { labels }, spec: { providerID, taints: taintsWithout(node, UNINITIALIZED_TAINT) } };
  const diff = [
    ...(providerID ? [`+ providerID ${providerID}`] : []),
    ...labelLines(labels),
    `- taint ${UNINITIALIZED_TAINT}`,
  ];
  return {
    ...update(node, { verb: 'patch', patch }, 'it is not initialized', diff),
    event: { reason: 'Synced', message: 'Initialized from its instance' },
  };
}

/** As upstream has it, only becoming Ready removes the taint: a restarted instance does not. */
function shutdownTaint(node: Node, stopped: boolean, observed: ObservedNodes): KubernetesChange[] {
  const { shutdownTaints: ours, withOutOfService } = observed;
  const isAnothers = ({ key }: Taint): boolean => withOutOfService === true && key === OUT_OF_SERVICE_TAINT.key;
  const current = node.spec.taints ?? [];
  const retaint = (taints: Taint[], reason: string, diff: string[]): KubernetesChange[] => [
    update(node, { verb: 'patch', patch: { spec: { taints } } }, reason, diff),
  ];
  if (isReady(node)) {
    // Without the shutdown taint beside it, an out-of-service taint is an operator's.
    if (!hasTaint(node, SHUTDOWN_TAINT.key)) return [];
    // One without a value is from before the out-of-service controller was turned on, and would otherwise stay for ever.
    const dropped = current.filter(
      (taint) => ours.some(({ key }) => key === taint.key) && !(isAnothers(taint) && taint.value),
    );
    const kept = current.filter((taint) => !dropped.includes(taint));
    return retaint(
      kept,
      'it is Ready again',
      dropped.map(({ key }) => `- taint ${key}`),
    );
  }
  const added = stopped ? ours.filter((taint) => !hasTaint(node, taint.key) && !isAnothers(taint)) : [];
  if (added.length === 0) return [];
  return retaint(
    [...current, ...added],
    'its instance is stopped',
    added.map(({ key }) => `+ taint ${key}`),
  );
}

function legacyLabels(node: Node): KubernetesChange[] {
  const labels = labelsBehindLegacy(node);
  if (Object.keys(labels).length === 0) return [];
  return [
    update(
      node,
      { verb: 'patch', patch: { metadata: { labels } } },
      'its legacy labels have no equal stable twins',
      labelLines(labels),
    ),
  ];
}

function deletion(node: Node, reading: InstanceReading): KubernetesChange {
  const absent = isDeleted(reading) ? 'was deleted' : 'was not found, twice,';
  const reason = `its instance ${reading.state === 'terminated' ? 'is terminated' : absent} and its kubelet is silent`;
  const event = { reason: 'DeletingNode', message: `Deleted because ${reason}`, component: LIFECYCLE_COMPONENT };
  return { ...update(node, { verb: 'delete' }, reason, []), action: 'delete', event };
}

function update(node: Node, operation: KubernetesWrite, reason: string, diff: string[]): KubernetesChange {
  const resource = { kind: 'Node', name: node.metadata.name };
  return { target: 'kubernetes', action: 'update', resource, owners: [refTo('Node', node)], reason, diff, operation };
}

function labelLines(labels: Record<string, string>): string[] {
  return Object.entries(labels).map(([key, value]) => `+ label ${key}=${value}`);
}

function held(reason: string, message: string): Condition {
  return { state: 'held', reason, message };
}
