import { SECOND } from '../../model/clock.js';
import type { BatchSize } from '../../model/controller.js';
import type { BatchEstimate, Priority } from '../state/store.js';

/**
 * A batch cannot be interrupted, so a new object waits for the one under way. Each is sized to take only this much
 * longer than the smallest would.
 */
const EXTRA_MS: Record<Priority, number> = { urgent: 20 * SECOND, refresh: 1.5 * SECOND, resync: 1.5 * SECOND };
/** In a crowded account, a resync is slow on purpose, and smaller batches would cost more calls. */
const PACED_EXTRA_MS = 6 * SECOND;
/**
 * A first batch is this many times the smallest. Nothing outranks urgent work, so that is only kept from overrunning
 * the lock. A resync seldom writes, and each of its batches lists the cloud again.
 */
const FIRST_FACTOR: Record<Priority, number> = { urgent: 16, refresh: 1, resync: 4 };
const PAUSE_MS = 5 * SECOND;
const AFTER_PAUSE_FACTOR = 4;

/** The cloud may have slowed down during a pause, so a batch that a new object would wait for starts small again. */
export function estimateAt(
  now: number,
  { min }: BatchSize,
  priority: Priority,
  estimate: BatchEstimate | undefined,
): BatchEstimate | undefined {
  if (!estimate || priority === 'urgent' || Math.abs(now - estimate.at) <= PAUSE_MS) return estimate;
  return { ...estimate, size: Math.min(estimate.size, min * AFTER_PAUSE_FACTOR) };
}

export function batchSizeFor(
  { min, max, inResync }: BatchSize,
  priority: Priority,
  estimate: BatchEstimate | undefined,
): number {
  if (priority === 'resync' && inResync) return inResync;
  const size = estimate?.size ?? min * FIRST_FACTOR[priority];
  return Math.min(Math.max(size, min), max);
}

/** It takes time to be proportional to size. Concurrent calls make a larger batch cheaper than that, so it errs low. */
export function estimateAfter(
  { count, tookMs, at, isPaced }: { count: number; tookMs: number; at: number; isPaced?: boolean },
  { limits, priority, previous }: { limits: BatchSize; priority: Priority; previous: BatchEstimate | undefined },
): BatchEstimate {
  const { floorMs: before = 0 } = previous ?? {};
  // One batch that had little to do must not make all of the later ones seem too slow.
  const floorMs = count <= limits.min ? tookMs : Math.min(before, Math.round((3 * before + tookMs) / 4));
  const allowedMs = floorMs + (isPaced ? PACED_EXTRA_MS : EXTRA_MS[priority]);
  const fitting = (count * allowedMs) / Math.max(tookMs, 1);
  // A quick batch that was not full says nothing against the size. A slow one shrinks it, until the floor is measured anew.
  const size =
    tookMs < allowedMs
      ? Math.max(Math.ceil(fitting), batchSizeFor(limits, priority, previous))
      : Math.ceil(fitting) - 1;
  return { size: Math.min(size, limits.max), floorMs, at };
}
