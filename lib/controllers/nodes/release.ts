import { formatDuration } from '../../model/duration.js';
import type { Condition, Notes } from '../../model/plan.js';
import { nextPollAt } from '../shared/polling.js';
import { isReleased, RELEASE_DEADLINE_MS, type Unreleased } from '../shared/release.js';

/**
 * Kubernetes looks the out-of-service taint up on the Node, so deleting that first would cost its volumes six minutes.
 * There is no condition once a Node that is proven gone may be deleted.
 */
export function awaitRelease(
  unreleased: Unreleased | 'unknown' | undefined,
  notes: Notes,
  now: number,
): { condition?: Condition; notes: Notes } {
  const provenGoneAt = Math.min(Number(notes.provenGoneAt ?? now), now);
  if (!unreleased || (unreleased !== 'unknown' && isReleased(unreleased))) return { notes: {} };
  if (now >= provenGoneAt + RELEASE_DEADLINE_MS) return { notes: { provenGoneAt } };
  const message = `Its instance is gone. It is deleted once its Pods and volumes are released, or after ${formatDuration(RELEASE_DEADLINE_MS)}.`;
  const retryAt = nextPollAt(now, now - provenGoneAt);
  return {
    condition: { state: 'waiting', reason: 'DeletionAwaitsRelease', message, retryAt },
    notes: { provenGoneAt },
  };
}

/** From a Node's notes: only the release stands between it and its deletion. */
export function isProvenGone(notes: Notes): boolean {
  return notes.provenGoneAt !== undefined;
}
