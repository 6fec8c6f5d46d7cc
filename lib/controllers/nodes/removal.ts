import { SECOND } from '../../model/clock.js';
import { formatDuration } from '../../model/duration.js';
import type { Node } from '../../model/objects.js';
import type { Condition } from '../../model/plan.js';
import type { Absence } from '../shared/absence.js';
import type { KubeletWatch } from '../shared/kubelet.js';
import { hasTaint, UNINITIALIZED_TAINT } from '../shared/nodes.js';

export const CONFIRMING_GONE = 'ConfirmingInstanceGone';
export const OUT_OF_SIGHT = 'InstanceOutOfSight';
const BY_HAND = 'If the machine is gone, run "outrigger cleanup --nodes".';
const YOUNG_RETRY_MS = 10 * SECOND;

export interface RemovalFacts {
  node: Node;
  terminated: boolean;
  absence: Absence;
  kubelet: KubeletWatch;
  scope: string;
  scopeIsPinned: boolean;
  isConfirmed?: boolean;
  graceMs: number;
  now: number;
}

/** Whether a Node that is not Ready and has no instance may be deleted: it may if there is no condition. */
export function judgeRemoval(facts: RemovalFacts): Condition | undefined {
  const { kubelet, terminated, isConfirmed, scope } = facts;
  const hold = terminated ? undefined : doubtAboutAbsence(facts);
  if (hold) return hold;
  // A dry run keeps no notes, so it goes by how the Lease looks. The cleanup itself watches it before it deletes.
  if (kubelet.seenRenewing && kubelet.quietAt !== undefined && !(isConfirmed && kubelet.looksExpired)) {
    const message =
      'The cloud has no instance for it, but its kubelet still renews its Lease, so it is not deleted. Check its providerID.';
    return { state: 'held', reason: 'KubeletStillAlive', message, retryAt: kubelet.quietAt };
  }
  if (kubelet.seenRenewing && !terminated && !isConfirmed) {
    const message = `Its kubelet has run while ${scope} showed no instance for it, so "not found" does not prove that it is gone. ${BY_HAND}`;
    return { state: 'held', reason: OUT_OF_SIGHT, message };
  }
  const retryAt = Math.max(facts.absence.confirmAt ?? 0, kubelet.quietAt ?? 0);
  if (retryAt === 0) return undefined;
  const message =
    terminated || facts.absence.notes.isDeleted
      ? 'Its instance is gone. It is deleted if its kubelet stays silent.'
      : 'Its instance seems to be gone. It is deleted if a second reading agrees and its kubelet stays silent.';
  return { state: 'waiting', reason: CONFIRMING_GONE, message, retryAt };
}

function doubtAboutAbsence({
  node,
  scope,
  scopeIsPinned,
  isConfirmed,
  graceMs,
  now,
}: RemovalFacts): Condition | undefined {
  const held = (reason: string, message: string, retryAt?: number): Condition => ({
    state: 'held',
    reason,
    message,
    retryAt,
  });
  if (!isConfirmed && !node.spec.providerID && !hasTaint(node, UNINITIALIZED_TAINT)) {
    return held(
      'InstanceUnknown',
      `It has no providerID and no instance has its name, so it may not be from this cloud. ${BY_HAND}`,
    );
  }
  const graceEnd = Date.parse(node.metadata.creationTimestamp) + graceMs;
  if (graceMs > 0 && now < graceEnd) {
    const message = `Its instance is not visible in ${scope}. A Node younger than ${formatDuration(graceMs)} is not deleted for that.`;
    return held('InstanceNotVisible', message, Math.min(graceEnd, now + YOUNG_RETRY_MS));
  }
  if (scopeIsPinned || isConfirmed) return undefined;
  const message = `Its instance is not in ${scope}, but no instance of this cluster has been seen there, so the login may be for the wrong place. Check the cloud configuration. ${BY_HAND}`;
  return held('ScopeNotPinned', message);
}
