import type { LifecycleHook } from '../../model/notices.js';
import { type Node, qualifiedName, refTo } from '../../model/objects.js';
import type { Change, Condition, Event, EvictionRefusal, KubernetesChange } from '../../model/plan.js';
import { EXCLUDE_LABEL, isExcluded } from '../shared/backends.js';
import { DRAIN_ANNOTATION, type Mark } from './mark.js';
import type { Pod } from './pods.js';
import type { Timetable } from './timetable.js';

/** The writes of a drain, and of its undoing. */

const EXCLUDED = 'true';

export interface HookCompletion {
  providerId: string;
  hook: Pick<LifecycleHook, 'name' | 'group'>;
}

interface Edit {
  reason: string;
  diff: string[];
  event?: Event;
  /** Null removes it. */
  mark: Mark | null;
  labels?: Record<string, string | null>;
  spec?: { unschedulable: true | null };
}

function edit(node: Node, { mark, labels, spec, ...said }: Edit): KubernetesChange {
  const metadata = { annotations: { [DRAIN_ANNOTATION]: mark && JSON.stringify(mark) }, ...(labels && { labels }) };
  return {
    target: 'kubernetes',
    action: 'update',
    resource: { kind: 'Node', name: node.metadata.name },
    owners: [refTo('Node', node)],
    ...said,
    operation: { verb: 'patch', patch: { metadata, ...(spec && { spec }) } },
  };
}

/** What is left of taking the Node out of load balancers and cordoning it. What an operator has done already stays theirs. */
export function isolation(node: Node, marked: Mark | undefined, what: string, now: number): KubernetesChange[] {
  const changes: KubernetesChange[] = [];
  const event = (reason: string, done: string): Event => ({ reason, message: `${done} because of ${what}.` });
  let mark = marked ?? { since: new Date(now).toISOString() };
  const said = { reason: `it is drained because of ${what}` };
  if (!isExcluded(node.metadata.labels)) {
    mark = { ...mark, excluded: true, label: node.metadata.labels?.[EXCLUDE_LABEL] };
    changes.push(
      edit(node, {
        ...said,
        mark,
        labels: { [EXCLUDE_LABEL]: EXCLUDED },
        diff: [`+ label ${EXCLUDE_LABEL}=${EXCLUDED}`],
        event: event('ExcludedFromLoadBalancers', 'The Node is taken out of load balancers'),
      }),
    );
  }
  if (!node.spec.unschedulable) {
    mark = { ...mark, cordoned: true };
    const cordon = { spec: { unschedulable: true }, diff: ['+ unschedulable'] } satisfies Partial<Edit>;
    changes.push(edit(node, { ...said, ...cordon, mark, event: event('Cordoned', 'The Node is cordoned') }));
  }
  if (marked || changes.length > 0) return changes;
  const diff = [`+ annotation ${DRAIN_ANNOTATION}`];
  return [edit(node, { ...said, mark, diff, event: event('DrainStarted', 'The Node is drained') })];
}

export function restoration(node: Node, { excluded, label, cordoned }: Mark): KubernetesChange {
  // Another value is somebody else's.
  const includes = excluded && node.metadata.labels?.[EXCLUDE_LABEL] === EXCLUDED;
  const uncordons = cordoned && node.spec.unschedulable;
  return edit(node, {
    reason: 'the cloud no longer has a notice for it',
    mark: null,
    ...(includes && { labels: { [EXCLUDE_LABEL]: label ?? null } }),
    ...(uncordons && { spec: { unschedulable: null } }),
    diff: [
      ...(includes ? [`- label ${EXCLUDE_LABEL}=${EXCLUDED}`] : []),
      ...(uncordons ? ['- unschedulable'] : []),
      `- annotation ${DRAIN_ANNOTATION}`,
    ],
    event: {
      reason: 'DrainUndone',
      message: 'The cloud no longer has a notice for the Node, so what Outrigger changed on it is undone.',
    },
  });
}

export function eviction(node: Node, pod: Pod, timetable: Timetable, now: number): KubernetesChange {
  const name = qualifiedName(pod.metadata);
  return {
    target: 'kubernetes',
    action: 'delete',
    resource: { kind: 'Pod', name },
    owners: [refTo('Node', node)],
    object: refTo('Pod', pod),
    reason: `it is evicted because of ${timetable.notice.what}`,
    effects: ['disrupts'],
    independent: true,
    operation: { verb: 'evict' },
    event: { reason: 'EvictedPod', message: `Pod ${name} is evicted.` },
    ifRefused: refusalsOf(name, timetable, now),
  };
}

function refusalsOf(pod: string, timetable: Timetable, now: number): Record<EvictionRefusal, Condition> {
  const { deadline, alarmAt, pollMs } = timetable;
  const retryAt = now + pollMs;
  const waiting = (reason: string, message: string): Condition => ({ state: 'waiting', reason, message, retryAt });
  const held = (reason: string, message: string): Condition => ({ state: 'held', reason, message, retryAt });
  const overdue = (fix: string): Condition | undefined =>
    now >= alarmAt
      ? held(
          'EvictionOverdue',
          `Pod ${pod} still cannot be evicted, and its machine may go at ${new Date(deadline).toISOString()}. ${fix}`,
        )
      : undefined;
  return {
    DisruptionBudget:
      overdue('Make room for its replacements, loosen its PodDisruptionBudget, or delete the Pod.') ??
      waiting('WaitingForDisruptionBudget', `Pod ${pod} is evicted once its PodDisruptionBudget allows.`),
    TryLater:
      overdue('Look for an admission webhook that delays evictions, or delete the Pod.') ??
      waiting('EvictionDelayed', `The eviction of Pod ${pod} is tried again.`),
    NamespaceTerminating: waiting('WaitingForPods', `Pod ${pod} is deleted with its namespace.`),
    Forbidden: held(
      'EvictionForbidden',
      `Pod ${pod} may not be evicted. Apply the output of "outrigger manifests", or look for an admission policy that forbids it.`,
    ),
    Unsupported: held(
      'EvictionUnsupported',
      `Pod ${pod} cannot be evicted. If several PodDisruptionBudgets select it, edit them so that only one does.`,
    ),
  };
}

/** Another of the group's hooks may go on holding the machine, so the Node must show that ours is done. */
export function completion(node: Node, mark: Mark, { name, group }: LifecycleHook): Change<HookCompletion>[] {
  return [
    {
      target: 'cloud',
      action: 'update',
      resource: { kind: 'lifecycle hook', name: `${group}/${name}` },
      owners: [refTo('Node', node)],
      reason: 'nothing is left to drain from the Node',
      diff: ['~ completed'],
      effects: ['disrupts'],
      operation: { providerId: node.spec.providerID ?? '', hook: { name, group } },
      event: { reason: 'LifecycleHookCompleted', message: `The lifecycle hook ${name} of ${group} is completed.` },
    },
    edit(node, {
      reason: 'its lifecycle hook is completed',
      mark: { ...mark, hookCompleted: true },
      diff: [`~ annotation ${DRAIN_ANNOTATION}`],
    }),
  ];
}
