import { MINUTE, SECOND } from '../../model/clock.js';
import { digest } from '../../model/digest.js';
import { formatDuration } from '../../model/duration.js';
import { isReady } from '../../model/objects.js';
import { blockedBy, type Condition } from '../../model/plan.js';
import { isOutOfService } from '../shared/nodes.js';
import { nextPollAt } from '../shared/polling.js';
import { isReleased, RELEASE_ADVICE, RELEASE_DEADLINE_MS } from '../shared/release.js';
import { isSilent, seemsSilent, showsLife } from '../shared/silence.js';
import { obstacleTo } from './consent.js';
import { FENCING_ANNOTATION, type Incident } from './incident.js';
import { FENCING_FAILED, type FencingCandidate, type ObservedFencing } from './observed.js';
import { held, type NodePlan, noteStep, powerOff, renewTimeOf, start, waiting } from './steps.js';

/** A request leaves within this time of its plan, or not at all. */
export const SEND_WITHIN_MS = 30 * SECOND;
/** From a step's annotation until its request can no longer be in flight, nor a read show what came before. */
const IN_FLIGHT_MS = SEND_WITHIN_MS + 90 * SECOND;
const MAX_ATTEMPTS = 3;
const CONFIRM_WITHIN_MS = 5 * MINUTE;
const BOOT_WITHIN_MS = 10 * MINUTE;
const PROBATION_MS = 30 * MINUTE;
const BY_HAND = `To have it fenced again, remove its annotation ${FENCING_ANNOTATION}.`;

interface Progress extends FencingCandidate {
  attempt: number;
  /** How long we have seen this step. Its own time is from a clock that may be another's. */
  ageMs: number;
  now: number;
}

export function isOnProbation({ step, at }: Incident, now: number): boolean {
  return step === 'recovered' && Math.abs(now - Date.parse(at)) < PROBATION_MS;
}

/** For a Node that has an incident. */
export function planProgress(incident: Incident, each: FencingCandidate, observed: ObservedFencing): NodePlan {
  const { now } = observed;
  const step = digest(incident);
  const stepSince = each.notes.step === step ? Math.min(Number(each.notes.stepSince), now) : now;
  const progress = { ...each, attempt: incident.attempt ?? 1, ageMs: now - stepSince, now };
  return { ...planStep(incident, progress, observed), notes: { step, stepSince } };
}

function planStep(incident: Incident, progress: Progress, observed: ObservedFencing): NodePlan {
  const { node, power, unsent, now } = progress;
  if (incident.step === 'recovered') return planProbation(incident, progress);
  if (unsent?.plannedAt === Date.parse(incident.at) && incident.attempt !== undefined) {
    // A machine that goes off from here on was stopped by somebody else, and is not ours to start.
    const before = incident.step === 'starting' ? ({ step: 'off', renewTime: incident.renewTime } as const) : undefined;
    return { changes: [noteStep(node, before, { reason: 'the request had no effect', now })] };
  }
  if (unsent) return { condition: unsent.why };
  if (power?.state === 'unknown') return { condition: blockedBy(power.error, FENCING_FAILED) };
  // Its Node is deleted next.
  if (power?.state === 'terminated') return {};
  if (incident.step === 'powering-off') return planPoweringOff(progress, observed);
  if (hasRunSince(incident, progress))
    return { changes: [noteStep(node, { step: 'started' }, { reason: 'its kubelet has run since it was off', now })] };
  if (incident.step === 'off') return planOff(progress, observed);
  return incident.step === 'starting' ? planStarting(progress) : planStarted(progress);
}

/** If it is off even so, somebody else has stopped it. */
function hasRunSince({ renewTime }: Incident, progress: Progress): boolean {
  return renewTime !== undefined && ![renewTime, ''].includes(renewTimeOf(progress));
}

function planPoweringOff(progress: Progress, observed: ObservedFencing): NodePlan {
  const { node, silence, power, attempt, ageMs, now } = progress;
  if (power?.state === 'off') {
    const event = { reason: 'PoweredOff', message: 'The cloud shows its instance powered off' };
    const step = { step: 'off', renewTime: renewTimeOf(progress) } as const;
    return { changes: [noteStep(node, step, { reason: 'its instance is off', now, event })] };
  }
  if (power?.state === 'on' && ageMs >= IN_FLIGHT_MS) {
    if (showsLife(node, silence)) return recovery(progress);
    if (attempt < MAX_ATTEMPTS) {
      const condition = obstacleTo(progress, observed);
      const reason = 'it still runs after an earlier request, and its kubelet is still silent';
      return condition ? { condition } : { changes: powerOff(progress, attempt + 1, reason, now) };
    }
  } else if (ageMs < CONFIRM_WITHIN_MS) {
    return {
      condition: polled(progress, 'AwaitingPowerOff', 'A power-off was requested, and the cloud does not show it yet.'),
    };
  }
  const message = `A power-off was requested, but its instance is ${shown(progress)}. That is no proof, so its Pods and volumes stay where they are. Its host may be down: have the cloud's operator confirm that it is off, and then add the out-of-service taint by hand.`;
  return { condition: held('PowerOffUnconfirmed', message, now) };
}

function planOff(progress: Progress, { settings }: ObservedFencing): NodePlan {
  const { node, silence, power, unreleased, ageMs, now } = progress;
  if (power?.state === 'on' || power?.state === 'starting') {
    const reason = 'somebody else has started its instance';
    const isOldNews = ageMs < IN_FLIGHT_MS && !showsLife(node, silence);
    if (!isOldNews) return { changes: [noteStep(node, { step: 'started' }, { reason, now })] };
    return {
      condition: polled(progress, 'AwaitingKubelet', 'Its instance seems to have been started by somebody else.'),
    };
  }
  if (power?.state !== 'off') return { condition: held('LeftOff', leftAs(progress), now) };
  if (settings.fenceAction === 'power-off') {
    const message = 'It was fenced, and --fence-action power-off leaves it off. Start its instance, or replace it.';
    return { condition: held('LeftOff', message, now) };
  }
  if (mayStart(progress)) return { changes: start(progress, 1, now) };
  if (ageMs < RELEASE_DEADLINE_MS) {
    const message = 'Its instance is powered off. It is started once its Pods and volumes are released.';
    return { condition: polled(progress, 'StartAwaitsRelease', message), follows: ['start its instance'] };
  }
  const lacking = unreleased ? 'its Pods and volumes are not released' : 'it is not marked out of service';
  const message = `Its instance stays off, because ${lacking} ${formatDuration(RELEASE_DEADLINE_MS)} after the power-off. ${RELEASE_ADVICE}`;
  return { condition: held('LeftOff', message, now) };
}

function mayStart({ node, unreleased }: Progress): boolean {
  return isOutOfService(node) && unreleased !== undefined && isReleased(unreleased);
}

function planStarting(progress: Progress): NodePlan {
  const { node, silence, power, attempt, ageMs, now } = progress;
  if (power?.state === 'on' || showsLife(node, silence))
    return { changes: [noteStep(node, { step: 'started' }, { reason: 'its instance runs again', now })] };
  if (power?.state === 'off' && ageMs >= IN_FLIGHT_MS) {
    if (attempt < MAX_ATTEMPTS) return { changes: start(progress, attempt + 1, now) };
  } else if (ageMs < CONFIRM_WITHIN_MS) {
    return {
      condition: polled(progress, 'AwaitingStart', 'A start was requested, and the cloud does not show it yet.'),
    };
  }
  return { condition: held('LeftOff', leftAs(progress), now) };
}

function planStarted(progress: Progress): NodePlan {
  const { node, silence, power, ageMs, now } = progress;
  // A Node stays Ready for a while after its machine is stopped.
  if (showsLife(node, silence) && power?.state !== 'off') return recovery(progress);
  if (ageMs < BOOT_WITHIN_MS) {
    // No poll is needed, and no sweep need wait: a renewal makes the Node due.
    const message = 'Its instance was started, and its kubelet has not reported yet.';
    return { condition: waiting('AwaitingKubelet', message, now - ageMs + BOOT_WITHIN_MS) };
  }
  const message = `It is still silent ${formatDuration(BOOT_WITHIN_MS)} after its instance was started, and the instance is ${shown(progress)}. Repair the machine, or replace it. ${BY_HAND}`;
  return { condition: held('StillSilent', message, now) };
}

/** The annotation outlasts the probation of a Node that is silent, so the hold does too. */
function planProbation(incident: Incident, { node, silence, power, now }: Progress): NodePlan {
  if (isSilent(node, silence) && power?.state === 'on') {
    const message = `It is silent again soon after it was fenced, so another power-off is unlikely to help. Repair the machine, or replace it. ${BY_HAND}`;
    return { condition: held('SilentAgain', message, now) };
  }
  if (seemsSilent(node, silence) && power?.state === 'on')
    return { condition: waiting('AwaitingKubelet', 'Its kubelet may have stopped again.', silence.stoppedAt) };
  if (isOnProbation(incident, now) || !isReady(node)) return {};
  return { changes: [noteStep(node, undefined, { reason: 'it has stayed well since it was fenced', now })] };
}

function recovery({ node, now }: Progress): NodePlan {
  const event = { reason: 'Recovered', message: 'Its kubelet is back' };
  return { changes: [noteStep(node, { step: 'recovered' }, { reason: 'its kubelet is back', now, event })] };
}

function polled({ now, ageMs }: Progress, reason: string, message: string): Condition {
  return waiting(reason, message, nextPollAt(now, ageMs));
}

function leftAs(progress: Progress): string {
  return `It was fenced, and its instance is ${shown(progress)}. Start it by hand, or replace it.`;
}

/** Completes "its instance is …". */
function shown({ power }: Progress): string {
  if (power && 'shows' in power) return power.shows;
  if (power?.state === 'on') return 'running';
  return power?.state === 'off' ? 'off' : 'not visible';
}
