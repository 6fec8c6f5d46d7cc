import { SECOND } from '../../model/clock.js';
import type { Lease, Node } from '../../model/objects.js';
import type { Notes } from '../../model/plan.js';

const KUBELET_LEASE_MS = 40 * SECOND;
/** A kubelet renews at every quarter of its Lease, so a third is enough to see a live one do so. */
export const RENEWALS_PER_LEASE = 3;

/** A kubelet's Lease, read after the cloud's answer about its instance. It was as shown at some time in between. */
export interface LeaseReading {
  lease: Lease | undefined;
  startedAt: number;
  endedAt: number;
}

export interface KubeletWatch {
  /** When a further reading would prove that it has stopped. Missing once that is proven. */
  quietAt?: number;
  /** It renewed its Lease after the cloud had said that its instance is gone. */
  seenRenewing: boolean;
  /** By its own clock, which may be wrong. */
  looksExpired: boolean;
  notes: Notes;
}

/**
 * Silence counts from the end of one reading to the start of a later one, and not from before `apiServerBackAt`, since
 * no kubelet can renew in an outage. An old renewTime only shortens the watch; it proves nothing alone. `wasWatched`
 * says that the control plane has done the watching.
 */
export function watchKubelet(
  reading: LeaseReading,
  notes: Notes,
  apiServerBackAt = 0,
  wasWatched = false,
): KubeletWatch {
  const { lease, startedAt, endedAt } = reading;
  const renewTime = lease?.spec?.renewTime;
  const unchanged = notes.renewTime === renewTime;
  const seenRenewing =
    outlivedItsAbsence(notes) || (notes.renewTime !== undefined && renewTime !== undefined && !unchanged);
  if (renewTime === undefined) return { seenRenewing, looksExpired: true, notes: { renewTime: '', seenRenewing } };

  const quietSince = unchanged ? Math.min(Number(notes.quietSince), endedAt) : endedAt;
  const durationMs = leaseDurationMs(lease);
  const expiredBy = (time: number): boolean => Date.parse(renewTime) + durationMs < time;
  const watchMs = expiredBy(quietSince) && !seenRenewing ? Math.ceil(durationMs / RENEWALS_PER_LEASE) : durationMs;
  const watchEnd = wasWatched && expiredBy(endedAt) && !seenRenewing ? 0 : quietSince + watchMs;
  const quietAt = Math.max(watchEnd, apiServerBackAt + durationMs);
  return {
    quietAt: startedAt >= quietAt ? undefined : quietAt,
    seenRenewing,
    looksExpired: expiredBy(endedAt),
    notes: { renewTime, quietSince, seenRenewing },
  };
}

/**
 * kube-controller-manager calls a Node Unknown only once it has watched the Lease stay unchanged, by its own clock. The
 * API server's clock then shows that the kubelet has not come back since.
 */
export function controlPlaneSawItStop({ status }: Node, { lease }: LeaseReading): boolean {
  const isUnknown = status?.conditions?.some(({ type, status: says }) => type === 'Ready' && says === 'Unknown');
  return isUnknown === true && (lease?.unrenewedMs ?? 0) >= leaseDurationMs(lease);
}

export function leaseDurationMs(lease: Lease | undefined): number {
  const seconds = lease?.spec?.leaseDurationSeconds;
  return seconds === undefined ? KUBELET_LEASE_MS : seconds * SECOND;
}

/** From a Node's notes: its kubelet has shown that "not found" does not mean that its machine is gone. */
export function outlivedItsAbsence(notes: Notes): boolean {
  return notes.seenRenewing === true;
}
