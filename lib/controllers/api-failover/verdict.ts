import { SECOND } from '../../model/clock.js';
import { blockedBy, type Condition } from '../../model/plan.js';
import { absenceOf } from '../shared/absence.js';
import { notOurs } from './custody.js';
import { isWithin, type Memory } from './memory.js';
import { FAILOVER_FAILED, held, isWell, type MemberState, type ObservedFailover, waiting } from './observed.js';

export const FAILING_FOR_MS = 20 * SECOND;
const FAILING_LOOKS = 3;
const LOOK_AGAIN_MS = 5 * SECOND;
/** Failures that are further apart say nothing of the time between them. */
const LONGEST_GAP_MS = 30 * SECOND;

export interface Verdict {
  /** Set once the holder has failed. `why` completes "because …". */
  proof?: { why: string; isDown: boolean };
  condition?: Condition;
  evidence?: Pick<Memory, 'absence' | 'failing' | 'wasUnwell'>;
}

/** Whether the holder has failed. */
export function verdictOn(holder: MemberState, observed: ObservedFailover, memory: Memory): Verdict {
  const isFree = observed.address.state === 'free';
  const isServing = holder.power.state === 'on' && observed.answersThroughAddress === true;
  if (isWell(holder) || isServing) return isFree ? { condition: notOurs(observed) } : {};
  const byCloud = cloudsVerdict(holder, observed, memory);
  const mayProbe = !isFree && holder.probe !== undefined && holder.probe.state !== 'ready';
  const verdict = mayProbe ? probesVerdict(holder, observed, memory) : byCloud;
  // A stopped machine keeps its address, so only a person has taken it off.
  if (isFree && (holder.power.state === 'on' || holder.power.state === 'off')) return { condition: notOurs(observed) };
  const wasUnwell = holder.power.state !== 'unknown' || mayProbe || undefined;
  return { ...verdict, evidence: { ...verdict.evidence, wasUnwell } };
}

function cloudsVerdict({ member, power }: MemberState, { startedAt, now }: ObservedFailover, memory: Memory): Verdict {
  const instance = `the instance of Node ${member.nodeName}`;
  const itsHolder = `Its holder, ${instance},`;
  switch (power.state) {
    case 'on':
      return {};
    case 'off':
      return { proof: { why: `${instance} is off`, isDown: true } };
    case 'terminated':
    case 'not-found': {
      const status = { reading: power, startedAt, endedAt: now, question: member.providerId };
      const { confirmAt, notes: absence } = absenceOf(status, memory.absence ?? {}) ?? {};
      if (confirmAt === undefined)
        return { proof: { why: `${instance} is gone`, isDown: true }, evidence: { absence } };
      const message = `${itsHolder} seems to be gone. The address moves if a second reading agrees.`;
      return { condition: waiting('ConfirmingInstanceGone', message, confirmAt), evidence: { absence } };
    }
    case 'stopping':
    case 'starting':
      return {
        condition: waiting(
          'HolderInTransition',
          `${itsHolder} is ${power.shows}. The address moves if it ends up off.`,
        ),
      };
    case 'unknown':
      return { condition: blockedBy(power.error, FAILOVER_FAILED) };
    default: {
      const shows = power.state === 'unproven' ? `is ${power.shows}` : `cannot be read (${power.why})`;
      const message = `${itsHolder} ${shows}, which does not prove it off. Stop or start the instance, or give --api-probe-port.`;
      return { condition: held('HolderUnproven', message) };
    }
  }
}

/** A failure counts only while another member passes from the same place: otherwise the fault may be ours. */
function probesVerdict(holder: MemberState, { states, settings, now }: ObservedFailover, memory: Memory): Verdict {
  const node = `Node ${holder.member.nodeName}`;
  if (!states.some((other) => other !== holder && other.probe?.state === 'ready')) {
    const message = `Its holder, ${node}, does not pass /readyz, and nor does any other control-plane Node, so the address stays. Check etcd's quorum, and Outrigger's route to port ${settings.apiProbePort} of these Nodes.`;
    return { condition: held('NoMemberReady', message) };
  }
  const earlier = isWithin(LONGEST_GAP_MS, memory.failing?.at, now) ? memory.failing : undefined;
  const failing = { since: Math.min(earlier?.since ?? now, now), at: now, looks: (earlier?.looks ?? 0) + 1 };
  if (failing.looks >= FAILING_LOOKS && now - failing.since >= FAILING_FOR_MS)
    return { proof: { why: `${node} kept failing /readyz`, isDown: false }, evidence: { failing } };
  const message = `Its holder, ${node}, does not pass /readyz. The address moves if that lasts ${FAILING_FOR_MS / SECOND} s.`;
  const retryAt = now + Math.min(LOOK_AGAIN_MS, settings.apiProbeIntervalMs);
  return { condition: waiting('HolderFailing', message, retryAt), evidence: { failing } };
}
