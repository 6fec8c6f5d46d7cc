import { type Node, type ObjectRef, refTo } from '../../model/objects.js';
import type { Change, Condition, Event, KubernetesChange, Outcome } from '../../model/plan.js';
import type { WatchedNode } from '../shared/node-watch.js';
import { nextPollAt } from '../shared/polling.js';
import { FENCING_ANNOTATION, type Incident } from './incident.js';

export interface PowerRequest {
  call: 'power-off' | 'start';
  node: ObjectRef;
  providerId: string;
  plannedAt: number;
  /** Of its kubelet's Lease, as the plan saw it. */
  renewTime: string;
}

export type NodePlan = Omit<Outcome, 'owner'> & { changes?: Change<PowerRequest>[] };

/** Writes the step on the Node, or with no step removes the annotation. */
export function noteStep(
  node: Node,
  step: Omit<Incident, 'at'> | undefined,
  { reason, now, event }: { reason: string; now: number; event?: Event },
): KubernetesChange {
  const text = step ? JSON.stringify({ ...step, at: new Date(now).toISOString() }) : null;
  return {
    target: 'kubernetes',
    action: 'update',
    resource: { kind: 'Node', name: node.metadata.name },
    owners: [refTo('Node', node)],
    reason,
    diff: [step ? `~ annotation ${FENCING_ANNOTATION}: ${step.step}` : `- annotation ${FENCING_ANNOTATION}`],
    operation: { verb: 'patch', patch: { metadata: { annotations: { [FENCING_ANNOTATION]: text } } } },
    event,
  };
}

export function powerOff(each: WatchedNode, attempt: number, reason: string, now: number): Change<PowerRequest>[] {
  const event = { reason: 'PoweringOff', message: `Powering off its instance because ${reason}` };
  const changes = [
    noteStep(each.node, { step: 'powering-off', attempt }, { reason, now }),
    { ...request('power-off', each, reason, now), diff: ['~ power: off'], event },
  ];
  return changes.map((change) => ({ ...change, effects: ['disrupts'] }));
}

export function start(each: WatchedNode, attempt: number, now: number): Change<PowerRequest>[] {
  const reason = 'it was fenced, and its Pods and volumes are released';
  const event = { reason: 'Starting', message: `Starting its instance because ${reason}` };
  return [
    noteStep(each.node, { step: 'starting', attempt, renewTime: renewTimeOf(each) }, { reason, now }),
    { ...request('start', each, reason, now), diff: ['~ power: on'], event },
  ];
}

export function renewTimeOf({ silence }: WatchedNode): string {
  return String(silence.notes.renewTime);
}

export function waiting(reason: string, message: string, retryAt?: number): Condition {
  return { state: 'waiting', reason, message, retryAt };
}

/** The usual back-off would be minutes late in seeing it end. */
export function held(reason: string, message: string, now: number): Condition {
  return { state: 'held', reason, message, retryAt: nextPollAt(now) };
}

function request(
  call: PowerRequest['call'],
  each: WatchedNode,
  reason: string,
  plannedAt: number,
): Change<PowerRequest> {
  const { node } = each;
  const [owner, providerId = ''] = [refTo('Node', node), node.spec.providerID];
  return {
    target: 'cloud',
    action: 'update',
    resource: { kind: 'instance', name: node.metadata.name, id: providerId },
    owners: [owner],
    reason,
    operation: { call, node: owner, providerId, plannedAt, renewTime: renewTimeOf(each) },
  };
}
