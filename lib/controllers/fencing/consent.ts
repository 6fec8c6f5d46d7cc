import { formatDuration } from '../../model/duration.js';
import { isBraked } from '../../model/limits.js';
import type { Condition, Notes } from '../../model/plan.js';
import { isSilent } from '../shared/silence.js';
import { controlPlaneAhead, isOnlyControlPlane, rivalOf } from './census.js';
import { brakeOf } from './definition.js';
import type { FencingCandidate, ObservedFencing } from './observed.js';
import { held, waiting } from './steps.js';

/** Since when the Node has been silent with the brake off. Each renewal, outage and brake starts that afresh. */
export function silenceNotes({ node, silence, notes }: FencingCandidate, observed: ObservedFencing): Notes {
  const { now, settings, census } = observed;
  if (!isSilent(node, silence) || isBraked(brakeOf(settings), census.silent)) return {};
  return { silentSince: Math.max(Math.min(Number(notes.silentSince ?? now), now), silence.stoppedAt) };
}

/** What keeps the running instance of a Node that seems silent from being powered off now. Nothing, if undefined. */
export function obstacleTo(each: FencingCandidate, observed: ObservedFencing): Condition | undefined {
  const { node, silence, power } = each;
  const { now, settings, census } = observed;
  const brake = brakeOf(settings);
  if (isBraked(brake, census.silent)) return held(brake.reason, brake.message, now);
  const rival = rivalOf(node, census)?.metadata.name;
  if (rival !== undefined) {
    const message = `Node ${rival} names the same instance, so that is not powered off. Delete the Node that is left over.`;
    return held('InstanceShared', message, now);
  }

  const wait = `Its instance runs. It is powered off once its kubelet has been silent for ${formatDuration(settings.fenceAfterMs)}.`;
  const { silentSince } = silenceNotes(each, observed);
  if (silentSince === undefined) return waiting('FencingPending', wait, Math.max(silence.stoppedAt, now));
  // However short the wait, a power-off never rests on the kubelet's own clock.
  const dueAt = Math.max(Number(silentSince) + settings.fenceAfterMs, silence.lapsesAt);
  if (now < dueAt) return waiting('FencingPending', wait, dueAt);

  if (power?.state === 'on' && power.cannotStop !== undefined) {
    const message = `Its instance cannot be stopped: ${power.cannotStop.replace(/\.$/, '')}. Terminate it by hand to release its Pods and volumes.`;
    return held('CannotStop', message, now);
  }
  if (isOnlyControlPlane(node, census)) {
    const message =
      'It is the only control-plane Node, so a power-off would take the API server with it. Restart its kubelet or its machine by hand.';
    return held('OnlyControlPlaneNode', message, now);
  }
  const ahead = controlPlaneAhead(node, census)?.metadata.name;
  if (ahead === undefined) return undefined;
  const message = `Control-plane Nodes are fenced one at a time, and ${ahead} is not back yet. Bring that back, or delete it.`;
  return held('ControlPlaneBusy', message, now);
}
