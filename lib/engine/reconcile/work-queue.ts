import { isInTheFuture, SECOND } from '../../model/clock.js';
import { needsAttention, type ClusterStatus } from '../../model/cluster.js';
import { earliest } from '../../model/collections.js';
import { type ReconcileRequest, requestsFor } from '../../model/work-queue.js';
import { abridged } from '../../model/text.js';
import { attemptReconcile } from './attempt.js';
import { outageDelay } from './backoff.js';
import type { Engine } from '../context.js';
import { WorkQueueLock } from '../state/lock.js';
import type { Handover, WorkQueueProgress, WorkQueueRecord } from '../state/store.js';
import type { ReconcileResult } from './result.js';
import type { Room } from './room.js';

const LOCKED_RETRY_MS = SECOND;

export interface RunOptions {
  /** The end of the invocation. */
  deadline?: number;
  freshSince?: number;
  /** Shared by the reconciles of one batch. A work queue that does not fit is sent again, as if it were locked. */
  room?: Room;
}

export type RunResult = 'covered' | 'locked' | 'no-such-work-queue' | ReconcileResult;

/**
 * Serves a reconcile request. None is lost: it is either older than a finished reconcile, sent again, or served by a reconcile
 * whose follow-up is queued before the work queue is marked as covered.
 */
export async function runWorkQueue(
  engine: Engine,
  request: ReconcileRequest,
  options: RunOptions = {},
): Promise<RunResult> {
  const lock = new WorkQueueLock(engine, request.cluster, request.lane, options.deadline);
  const start = lock.startedAt;
  const { taken, record } = await lock.take(
    ({ coveredThrough, progress }) =>
      isCovered(request, coveredThrough, start) ||
      options.room?.admits(`${request.lane} ${request.cluster}`, progress?.listedBytes) === false,
  );
  if (!taken) {
    if (isCovered(request, record.coveredThrough, start)) return 'covered';
    await engine.queue.send([request], LOCKED_RETRY_MS);
    return 'locked';
  }

  let finished: WorkQueueRecord | undefined;
  try {
    const { progress } = record;
    const handover: Handover = structuredClone(progress) ?? { fullReads: {}, tallies: [] };
    const result = await attemptReconcile(engine, request.cluster, {
      workQueue: request.lane,
      startedAt: start,
      deadline: lock.expiresAt,
      previousAt: record.takenSinceFinish === 1 ? progress?.lastPassAt : undefined,
      previous: progress?.standing,
      handover,
      freshSince: options.freshSince,
    });
    if (!result) return 'no-such-work-queue';
    const standing = { ...result.status, message: abridged(result.status.message) };
    const standingSince = progress?.standing.state === standing.state ? Math.min(progress.standingSince, start) : start;
    // A copy, since a reconcile that has overrun may still change the original.
    const next = { ...structuredClone(handover), lastPassAt: start, standing, standingSince };
    if (mayBeLockedOut(result)) await engine.rereadCredentials(request.cluster);
    if (isNews(standing, progress?.standing))
      engine.report({ type: 'standing', cluster: request.cluster, lane: request.lane, standing });
    await followUp(engine, request, result, next);
    finished = { coveredThrough: start, progress: next };
    engine.report({
      type: 'pass',
      cluster: request.cluster,
      lane: request.lane,
      durationMs: engine.clock.now() - start,
    });
    return result;
  } finally {
    await lock.release(finished);
  }
}

function mayBeLockedOut({ status, unsettled }: ReconcileResult): boolean {
  return needsAttention(status) || unsettled.some(({ trouble }) => trouble?.blocker.denied);
}

function isCovered({ at }: ReconcileRequest, coveredThrough: number, now: number): boolean {
  return at < coveredThrough && !isInTheFuture(coveredThrough, now);
}

/** Trouble that stops the whole work queue is told on every reconcile, so that the latest log lines explain an alarm. */
function isNews(standing: ClusterStatus, previous: ClusterStatus | undefined): boolean {
  return standing.message !== previous?.message || needsAttention(standing);
}

async function followUp(
  { queue, clock, caches }: Engine,
  { cluster, lane }: ReconcileRequest,
  result: ReconcileResult,
  progress: WorkQueueProgress,
): Promise<void> {
  const now = clock.now();
  if (result.wakes.length > 0) {
    // They must see our writes even if a watch is slow to tell of them: a drain goes by time.
    caches?.expire(cluster);
    await queue.send(requestsFor(cluster, result.wakes, now));
  }
  const next = nextReconcileAt(result, progress, now);
  if (next !== undefined) await queue.send([{ cluster, lane, at: now }], Math.max(0, next - now));
}

/** When the work queue should be run again even if no reconcile request arrives. */
function nextReconcileAt(
  { retried, hasMore, status, recheckInMs }: ReconcileResult,
  { standingSince, turn }: WorkQueueProgress,
  now: number,
): number | undefined {
  if (hasMore) return now;
  const retry = needsAttention(status)
    ? Math.max(now + outageDelay(now - standingSince), status.until ?? 0)
    : undefined;
  const turnAt = status.state !== 'halted' && turn?.at !== undefined && turn.at > now ? turn.at : undefined;
  const recheckAt = recheckInMs === undefined ? undefined : now + recheckInMs;
  return earliest([retry, turnAt, recheckAt, ...retried.map(({ trouble }) => trouble?.blocker.retryAt)]);
}
