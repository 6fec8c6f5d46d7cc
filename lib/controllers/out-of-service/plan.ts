import { MINUTE, SECOND } from '../../model/clock.js';
import { formatDuration } from '../../model/duration.js';
import { type Node, refTo, type Taint } from '../../model/objects.js';
import { blockedBy, type Condition, type KubernetesChange, type Outcome, type Plan } from '../../model/plan.js';
import type { WatchedNode } from '../shared/node-watch.js';
import { hasOurOutOfServiceTaint, isOurTaint, isOutOfService, OUT_OF_SERVICE_TAINT } from '../shared/nodes.js';
import { nextPollAt } from '../shared/polling.js';
import { isReleased, RELEASE_ADVICE, RELEASE_DEADLINE_MS, type Unreleased } from '../shared/release.js';
import { isSilent, seemsSilent, showsLife } from '../shared/silence.js';

export const TAINT_FAILED = 'OutOfServiceFailed';
/** A cloud's reads may lag, so "off" this soon after "on" may be the old state again. */
const READ_LAG_MS = 30 * SECOND;
const STOPPING_DEADLINE_MS = 5 * MINUTE;
const TAINT = `taint ${OUT_OF_SERVICE_TAINT.key}`;
const AFTER_TAINT = 'remove that taint once the machine is back and its Pods and volumes are released';

export interface TaintCandidate extends WatchedNode {
  /** Read if `needsUnreleased`. */
  unreleased?: Unreleased;
  /** By the rules under which a Node is deleted for a not-found answer. */
  isProvenGone: boolean;
}

export interface ObservedTaints {
  nodes: TaintCandidate[];
  /** `fencing` runs too, and reports on the machines that still run. */
  isFencing: boolean;
  /** `cloud-node-lifecycle` runs too. */
  judgesAbsence: boolean;
  now: number;
}

type NodePlan = Omit<Outcome, 'owner'> & { change?: KubernetesChange };

export function planTaints(observed: ObservedTaints): Plan<never> {
  const plans = observed.nodes.map((each) => {
    const plan = hasOurOutOfServiceTaint(each.node) ? planTainted(each, observed) : planUntainted(each, observed);
    return { ...plan, owner: refTo('Node', each.node), notes: { ...each.silence.notes, ...plan.notes } };
  });
  return {
    changes: plans.flatMap(({ change }) => change ?? []),
    outcomes: plans.map(({ change: _, ...outcome }) => outcome),
  };
}

/** A Node that stays off is not asked about its Pods for ever. */
export function needsUnreleased(each: WatchedNode): boolean {
  return hasOurOutOfServiceTaint(each.node) && (each.notes.isReleased !== true || isBack(each));
}

/** Not only Ready, which may need a Pod that the taint keeps away. */
function isBack({ node, silence, power }: WatchedNode): boolean {
  return power?.state === 'on' || showsLife(node, silence);
}

function planUntainted(each: TaintCandidate, observed: ObservedTaints): NodePlan {
  const { node, silence, power, notes } = each;
  const { now } = observed;
  const trustedAt = Math.min(Number(notes.backAt ?? -Infinity), now) + READ_LAG_MS;
  const kept = trustedAt > now ? { backAt: trustedAt - READ_LAG_MS } : undefined;
  if (!power || !seemsSilent(node, silence) || isOutOfService(node)) return { notes: kept };
  const proof = proofOf(each);
  if (!proof) {
    const plan = planUnproven(each, observed);
    return { ...plan, notes: { ...kept, ...plan.notes } };
  }
  if (!isSilent(node, silence) || trustedAt > now) {
    const message = `Its instance ${proof}. It is marked out of service if that lasts and its kubelet stays silent.`;
    const retryAt = Math.max(isSilent(node, silence) ? 0 : silence.stoppedAt, trustedAt);
    const condition = { state: 'waiting', reason: 'ConfirmingSilence', message, retryAt } as const;
    return { condition, notes: kept, follows: [`add the ${TAINT}`] };
  }
  const reason = `its instance ${proof} and its kubelet is silent`;
  return {
    change: {
      ...retaint(node, [...(node.spec.taints ?? []), OUT_OF_SERVICE_TAINT], reason, `+ ${TAINT}`),
      effects: ['disrupts'],
      event: { reason: 'MarkedOutOfService', message: `Marked out of service because ${reason}` },
    },
    follows: power.state === 'off' ? [AFTER_TAINT] : [],
  };
}

/** Completes "its instance …". */
function proofOf({ power, isProvenGone }: TaintCandidate): string | undefined {
  if (power?.state === 'off') return 'is powered off';
  if (power?.state === 'terminated') return 'is terminated';
  return power?.state === 'not-found' && isProvenGone ? 'is gone' : undefined;
}

function planUnproven({ node, silence, power, notes }: TaintCandidate, observed: ObservedTaints): NodePlan {
  const { now, isFencing, judgesAbsence } = observed;
  const stays = 'so its Pods and volumes stay where they are';
  if (power?.state === 'unknown') return { condition: blockedBy(power.error, TAINT_FAILED) };
  if (power?.state === 'stopping' || power?.state === 'unproven') {
    const unprovenSince = Math.min(Number(notes.unprovenSince ?? now), now);
    const shows = `Its instance is ${power.shows}, which does not prove that it is off`;
    if (power.state === 'stopping' && now < unprovenSince + STOPPING_DEADLINE_MS) {
      const retryAt = nextPollAt(now, now - unprovenSince);
      const condition = { state: 'waiting', reason: 'InstanceStopping', message: `${shows} yet.`, retryAt } as const;
      return { condition, notes: { unprovenSince }, follows: [`add the ${TAINT} once it is off`] };
    }
    const message = `${shows}, ${stays}. Power it off for good, or bring it back.`;
    return { condition: held('PowerOffUnproven', message, now), notes: { unprovenSince } };
  }
  if (!isSilent(node, silence)) return {};
  if (power?.state === 'on' && !isFencing) {
    const message = `Its kubelet is silent but its instance runs, ${stays}. Power it off, or turn on the fencing controller.`;
    return { warnings: [{ reason: 'InstanceStillRuns', message }] };
  }
  if (power?.state === 'not-found' && !judgesAbsence) {
    const message = `Its instance is not found. Only cloud-node-lifecycle can prove that it is gone, ${stays}. Add that to --controllers.`;
    return { warnings: [{ reason: 'AbsenceUnproven', message }] };
  }
  return {};
}

function planTainted(each: TaintCandidate, { now }: ObservedTaints): NodePlan {
  const { node, power, notes, unreleased = { pods: 0, volumes: 0 } } = each;
  const taintedAt = Math.min(Number(notes.taintedAt ?? now), now);
  const isOverdue = now >= taintedAt + RELEASE_DEADLINE_MS;
  // A volume that no Pod wants is not mounted again, and its CSI controller may need this very Node.
  if (isBack(each) && (isReleased(unreleased) || (isOverdue && unreleased.pods === 0))) {
    const reason = 'its machine is back, and none of its former Pods can start on it';
    const taints = node.spec.taints?.filter((taint) => !isOurTaint(taint)) ?? [];
    const event = { reason: 'BackInService', message: `Back in service because ${reason}` };
    return { change: { ...retaint(node, taints, reason, `- ${TAINT}`), event }, notes: { taintedAt, backAt: now } };
  }
  if (isReleased(unreleased)) {
    const condition = power?.state === 'unknown' ? blockedBy(power.error, TAINT_FAILED) : undefined;
    return { condition, notes: { taintedAt, isReleased: true } };
  }
  const left = unreleased.pods > 0 ? 'Pods' : 'volumes';
  const late = `Its ${left} are not released ${formatDuration(RELEASE_DEADLINE_MS)} after it was marked out of service. ${RELEASE_ADVICE}`;
  const message = `It is out of service, and Kubernetes is releasing its ${left}.`;
  const condition: Condition = isOverdue
    ? held('ReleaseOverdue', late, now)
    : { state: 'waiting', reason: 'AwaitingRelease', message, retryAt: nextPollAt(now, now - taintedAt) };
  return { condition, notes: { taintedAt }, follows: [AFTER_TAINT] };
}

function retaint(node: Node, taints: Taint[], reason: string, diff: string): KubernetesChange {
  return {
    target: 'kubernetes',
    action: 'update',
    resource: { kind: 'Node', name: node.metadata.name },
    owners: [refTo('Node', node)],
    reason,
    diff: [diff],
    operation: { verb: 'patch', patch: { spec: { taints } } },
  };
}

/** The usual back-off would be minutes late in seeing it end. */
function held(reason: string, message: string, now: number): Condition {
  return { state: 'held', reason, message, retryAt: nextPollAt(now) };
}
