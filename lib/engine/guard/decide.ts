import { SECOND } from '../../model/clock.js';
import type { ClusterStatus, Mode } from '../../model/cluster.js';
import { type Brake, isBraked, isOnAllowList, notListed } from '../../model/limits.js';
import { describeObject, IGNORE_ANNOTATION, type ObjectRef } from '../../model/objects.js';
import { type Change, type Condition, type Effect, effectsOf, type OwnedEntry, type Plan } from '../../model/plan.js';
import type { PinMismatch } from './pins.js';

/** Every rule on whether a write may be made, as pure functions. `Guard` only gathers the facts. */

/** No write starts this close to the end of the lock or the invocation. */
const END_MARGIN_MS = 15 * SECOND;

/** What stops all of one controller's writes. */
export interface Stops {
  mode: Mode;
  /** The API server has refused our credentials, or one of this controller's requests. */
  denial?: ClusterStatus;
  pinMismatch?: PinMismatch;
  pause?: { since: number; reason?: string };
  /** Why its Lease cannot be taken. */
  leaseRefusal?: ClusterStatus;
}

export interface Time {
  now: number;
  /** The end of the work queue's lock or of the invocation, whichever is first. */
  deadline: number;
  /** The process is stopping. */
  isStopping?: boolean;
  /** We took the Lease, but too little of it is left. */
  isLeaseRunningOut?: boolean;
  /** Our heartbeat is too old, so another process may take the lock, or has. */
  mayLoseLock?: boolean;
}

/** What holds for a whole plan. */
export interface Limits extends Pick<Plan, 'affected' | 'allowList'> {
  brake?: Brake;
}

export interface Facts extends Stops, Time, Limits {
  /** Set while the API server is down: the effects that the controller may have then. */
  offlineEffects?: readonly Effect[];
  /** One of the change's objects that has `outrigger/ignore`. */
  ignored?: ObjectRef;
  /** An owner that was read again, and is not as it was when the change was planned. */
  changedOwner?: ObjectRef;
  /** What is noted under the change's `once` key. */
  earlier?: OwnedEntry;
  /** Until then an unanswered write for the owner may still take effect. */
  inFlightUntil?: number;
}

export type Refusal =
  | { is: 'blocked'; condition: Condition }
  /** The object must be planned for again. */
  | { is: 'stale'; owner: ObjectRef };

/** Undefined if the change may be made. */
export function decide(change: Change, facts: Facts): Refusal | undefined {
  if (facts.changedOwner) return { is: 'stale', owner: facts.changedOwner };
  const condition =
    refusalByAnnotation(facts) ??
    refusalByLimits(change, facts) ??
    refusalOffline(change, facts) ??
    refusalOfAnyWrite(facts) ??
    refusalToRepeat(change, facts) ??
    refusalToRelease(change, facts);
  return condition && { is: 'blocked', condition };
}

/** A write to the owner itself needs no such read, as it is conditional on the owner's resourceVersion. */
export function mustRereadOwners(change: Change, { offlineEffects }: Facts): boolean {
  if (offlineEffects || (change.target === 'kubernetes' && !change.object)) return false;
  return effectsOf(change).some((effect) => effect === 'removes' || effect === 'disrupts');
}

export function statusOf({ mode, denial, pinMismatch, pause, leaseRefusal }: Stops): ClusterStatus {
  if (denial) return denial;
  if (pinMismatch) return mismatchStatus(pinMismatch);
  if (pause) return pausedStatus(pause);
  if (mode === 'observe')
    return {
      state: 'observing',
      message: 'The mode is observe, so nothing is written. Use --mode standby or sole to act.',
    };
  return leaseRefusal ?? { state: 'acting', message: `The mode is ${mode}, and no other controller holds the Lease.` };
}

export function isOutOfTime({ now, deadline, isStopping, isLeaseRunningOut, mayLoseLock }: Time): boolean {
  return now > deadline - END_MARGIN_MS || [isStopping, isLeaseRunningOut, mayLoseLock].includes(true);
}

export function refusalOfAnyWrite(facts: Stops & Time): Condition | undefined {
  const { state, message, until } = statusOf(facts);
  if (state !== 'acting') return { state: 'deferred', reason: 'NotActing', message, retryAt: until };
  return isOutOfTime(facts) ? outOfTime(facts.now) : undefined;
}

export function refusalByLimits(change: Change, { brake, affected, allowList }: Limits): Condition | undefined {
  if (brake && effectsOf(change).includes(brake.effect) && (!affected || isBraked(brake, affected)))
    return { state: 'held', reason: brake.reason, message: brake.message };
  return allowList && !isOnAllowList(allowList, change) ? notListed(change) : undefined;
}

function refusalByAnnotation({ ignored }: Facts): Condition | undefined {
  const message = ignored && `${describeObject(ignored)} is left alone because of its annotation ${IGNORE_ANNOTATION}.`;
  return message === undefined ? undefined : { state: 'held', reason: 'Ignored', message };
}

function refusalOffline(change: Change, { offlineEffects }: Facts): Condition | undefined {
  if (!offlineEffects) return undefined;
  const effects = effectsOf(change);
  if (change.target === 'cloud' && effects.length > 0 && effects.every((effect) => offlineEffects.includes(effect)))
    return undefined;
  return { state: 'deferred', reason: 'NotActing', message: 'This change waits until the API server is back.' };
}

function refusalToRepeat({ once, resource }: Change, { earlier, now }: Facts): Condition | undefined {
  if (!once || !earlier) return undefined;
  if (once.repeat === 'never') {
    const message = `The request for the ${resource.kind} ${resource.name} may have been sent at ${new Date(earlier.at).toISOString()}, and is never sent twice. If it had no effect, make it by hand.`;
    return { state: 'held', reason: 'AlreadySent', message };
  }
  // An entry with an ID is only on hold: no create of it is in flight.
  return earlier.id === undefined && (earlier.inFlightUntil ?? 0) > now
    ? inFlight(`the ${resource.kind} is not requested again until it shows, or until 90 s have passed`)
    : undefined;
}

function refusalToRelease(change: Change, { inFlightUntil = 0, now }: Facts): Condition | undefined {
  return change.target === 'kubernetes' && change.releasesOwner && inFlightUntil > now
    ? inFlight('the finalizer stays for up to 90 s, to remove whatever it leaves')
    : undefined;
}

export function mismatchStatus({ cause, fix }: PinMismatch): ClusterStatus {
  return { state: 'halted', message: `${cause} ${fix}` };
}

export function pausedStatus({ since, reason }: { since: number; reason?: string }): ClusterStatus {
  const why = reason ? ` (${reason})` : '';
  return {
    state: 'paused',
    message: `Paused since ${new Date(since).toISOString()}${why}. Run "outrigger resume" to go on.`,
  };
}

export function outOfTime(now: number): Condition {
  return { state: 'waiting', reason: 'PassEnded', message: 'The next reconcile goes on with it.', retryAt: now };
}

function inFlight(consequence: string): Condition {
  const message = `An earlier request got no answer and may still take effect, so ${consequence}.`;
  return { state: 'waiting', reason: 'CreateInFlight', message };
}
