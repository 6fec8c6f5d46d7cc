import { SECOND } from '../../model/clock.js';
import { isReady, type Lease, type Node } from '../../model/objects.js';
import type { Notes } from '../../model/plan.js';
import { leaseDurationMs, type LeaseReading, RENEWALS_PER_LEASE } from './kubelet.js';

/** A kubelet renews every 10 s. */
const OVERDUE_AFTER_MS = 15 * SECOND;

export interface Silence {
  /** `unsure`: it has not been watched for long enough to see it renew, or to see it fail to. */
  kubelet: 'renewing' | 'unsure' | 'stopped';
  /** When a further reading would prove that it has stopped. */
  stoppedAt: number;
  /** Since when it could have renewed and has not, by our clock. */
  quietSince: number;
  /** The same, plus one whole Lease. */
  lapsesAt: number;
  /** By its own clock, which may be wrong. */
  looksExpired: boolean;
  notes: Notes;
}

/**
 * Unlike `watchKubelet`, this may begin while the Node is still Ready, so that it is over by the time the Node is not.
 * Only our own clock proves anything. A Lease that looks expired shortens the watch to more than one renewal period,
 * unless it has been seen to change. No kubelet can renew in an outage, so a whole Lease must pass after one.
 */
export function watchSilence(reading: LeaseReading, notes: Notes, apiServerBackAt = 0): Silence {
  const { lease, startedAt, endedAt } = reading;
  const renewTime = lease?.spec?.renewTime ?? '';
  const isUnchanged = notes.renewTime === renewTime;
  const hasRenewed = notes.hasRenewed === true || (notes.renewTime !== undefined && renewTime !== '' && !isUnchanged);
  const unchangedSince = isUnchanged ? Math.min(Number(notes.unchangedSince), endedAt) : endedAt;
  const durationMs = leaseDurationMs(lease);
  const expiresAt = renewTime === '' ? Infinity : Date.parse(renewTime) + durationMs;
  const shortWatchEnd = Math.max(unchangedSince + Math.ceil(durationMs / RENEWALS_PER_LEASE), expiresAt);
  const watchEnd = Math.min(unchangedSince + durationMs, hasRenewed ? Infinity : shortWatchEnd);
  const stoppedAt = Math.max(watchEnd, apiServerBackAt + durationMs);
  const hasStopped = startedAt >= stoppedAt;
  return {
    kubelet: hasStopped ? 'stopped' : hasRenewed && startedAt < watchEnd ? 'renewing' : 'unsure',
    stoppedAt,
    quietSince: Math.max(unchangedSince, apiServerBackAt),
    lapsesAt: Math.max(unchangedSince, apiServerBackAt) + durationMs,
    looksExpired: expiresAt < endedAt,
    notes: { renewTime, unchangedSince, hasRenewed },
  };
}

export function isSilent(node: Node, { kubelet }: Silence): boolean {
  return !isReady(node) && kubelet === 'stopped';
}

/** It is silent, or will be if it stays as it is. A Node that is only joining is not Ready either, and is neither. */
export function seemsSilent(node: Node, { kubelet, looksExpired }: Silence): boolean {
  if (isReady(node)) return false;
  const saysNotReady = node.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'False');
  // kube-controller-manager calls a Node Unknown for its silence, which a renewal that we saw late does not disprove.
  if (kubelet === 'renewing') return looksExpired && !saysNotReady;
  return kubelet === 'stopped' || looksExpired || !saysNotReady;
}

/** A change that is seen late, in a Lease that has expired since, is no sign of life. */
export function showsLife(node: Node, { kubelet, looksExpired }: Silence): boolean {
  return isReady(node) || (kubelet === 'renewing' && !looksExpired);
}

/** Only a reason to start watching, since it goes by the kubelet's clock. */
export function looksOverdue(lease: Lease | undefined, now: number): boolean {
  return Date.parse(lease?.spec?.renewTime ?? '') + OVERDUE_AFTER_MS < now;
}
