import type { ReconcileResult } from '../engine/reconcile/result.js';
import { SECOND } from '../model/clock.js';
import { needsAttention, type ClusterStatus } from '../model/cluster.js';
import { earliest } from '../model/collections.js';

const LEASE_POLL_MS = 3 * SECOND;
const TRANSIENT_ATTEMPTS = 4;
/** How long a work queue that cannot be run at all is tried again. */
const OUTAGE_PATIENCE_MS = 3 * SECOND;

/** What a person at a terminal would wait for: the cloud, a Lease and a second reading, but not a grace period. */
export class Patience {
  #firstLeaseVersion: string | undefined;
  #firstOutageAt: number | undefined;

  nextReconcileAt(
    {
      hasMore,
      status,
      unsettled,
      inProgress,
    }: Pick<ReconcileResult, 'hasMore' | 'status' | 'unsettled' | 'inProgress'>,
    now: number,
    hasUnplannedWork = false,
  ): number | undefined {
    if (hasMore) return now;
    const retries = inProgress.map(({ trouble }) => {
      const worthIt =
        trouble?.blocker.state === 'waiting' || (trouble?.blocker.transient && trouble.attempts < TRANSIENT_ATTEMPTS);
      return worthIt ? trouble.blocker.retryAt : undefined;
    });
    const waitsForLease = status.state === 'standing-by' && (hasUnplannedWork || unsettled.length > inProgress.length);
    return earliest([
      ...retries,
      waitsForLease ? this.#watchLease(status, now) : undefined,
      needsAttention(status) && status.state !== 'halted' ? this.#rideOut(now) : undefined,
    ]);
  }

  /** Stops as soon as the other controller is seen to renew. */
  #watchLease({ until, leaseVersion }: ClusterStatus, now: number): number | undefined {
    this.#firstLeaseVersion ??= leaseVersion;
    const renewed = leaseVersion !== undefined && leaseVersion !== this.#firstLeaseVersion;
    return until === undefined || renewed ? undefined : Math.min(until, now + LEASE_POLL_MS);
  }

  #rideOut(now: number): number | undefined {
    this.#firstOutageAt ??= now;
    return now - this.#firstOutageAt < OUTAGE_PATIENCE_MS ? now + OUTAGE_PATIENCE_MS / 2 : undefined;
  }
}
