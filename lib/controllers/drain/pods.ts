import { MINUTE } from '../../model/clock.js';
import type { Metadata, ResourceKind } from '../../model/objects.js';

const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';
const CORDON_TAINT = 'node.kubernetes.io/unschedulable';
/** Past its grace period by this much, a Pod is kept by a finalizer or by a kubelet that is down. */
const OVERDUE_MS = MINUTE;

export interface Pod {
  metadata: Metadata & { ownerReferences?: { kind: string; controller?: boolean }[] };
  spec: { tolerations?: { key?: string; operator?: string; effect?: string }[] };
  status?: { phase?: string };
}

export function podsOn(nodeName: string): ResourceKind<Pod> {
  return { kind: 'Pod', group: '', version: 'v1', resource: 'pods', fieldSelector: `spec.nodeName=${nodeName}` };
}

/** The Pods that a drain which began at `since` has still to evict, and those whose end it waits for. */
export function remainingPods(pods: Pod[], since: number, now: number): { toEvict: Pod[]; terminating: Pod[] } {
  const leaving = pods.filter((pod) => !isPartOfNode(pod) && !hasEnded(pod) && !cameDespiteCordon(pod, since));
  return {
    toEvict: leaving.filter(({ metadata }) => !metadata.deletionTimestamp),
    // The timestamp is the end of the grace period.
    terminating: leaving.filter(
      ({ metadata: { deletionTimestamp: end } }) => end && Date.parse(end) + OVERDUE_MS > now,
    ),
  };
}

function isPartOfNode({ metadata: { annotations, ownerReferences = [] } }: Pod): boolean {
  return (
    annotations?.[MIRROR_ANNOTATION] !== undefined ||
    ownerReferences.some(({ kind, controller }) => controller && kind === 'DaemonSet')
  );
}

function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/** Its replacement could land here again, and be evicted again without end. */
function cameDespiteCordon({ metadata, spec: { tolerations = [] } }: Pod, since: number): boolean {
  return (
    Date.parse(metadata.creationTimestamp) > since &&
    tolerations.some(
      ({ key, operator, effect }) =>
        (key ? key === CORDON_TAINT : operator === 'Exists') && (!effect || effect === 'NoSchedule'),
    )
  );
}
