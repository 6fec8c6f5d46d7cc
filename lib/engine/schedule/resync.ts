import { isInTheFuture } from '../../model/clock.js';
import type { Cluster } from '../../model/cluster.js';
import { digest } from '../../model/digest.js';
import type { Resync } from '../state/store.js';

/** The resync to go on with, or a new one if that is due. Undefined if there is nothing to do. */
export function pendingResync(
  last: Resync | undefined,
  cluster: Cluster,
  now: number,
  freshSince: number,
): Resync | undefined {
  if (!last || last.startedAt < freshSince || isInTheFuture(last.startedAt, now)) return { startedAt: now };
  if (last.finishedAt === undefined) return last;
  // A manual sweep resyncs once, however long that takes.
  if (freshSince > 0) return undefined;
  const periodAt = (time: number): number => periodOf(time, cluster.name, cluster.settings.fullReadIntervalMs);
  return periodAt(now) > periodAt(last.startedAt) ? { startedAt: now } : undefined;
}

/** Each cluster's periods start at an offset of its own, which spreads a fleet's reads evenly. */
export function periodOf(time: number, cluster: string, lengthMs: number): number {
  const offset = Number.parseInt(digest(cluster).slice(0, 8), 16) % lengthMs;
  return Math.floor((time + offset) / lengthMs);
}
