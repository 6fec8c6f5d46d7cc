import { MINUTE, SECOND } from '../../model/clock.js';
import { messageOf } from '../../model/errors.js';
import type { LifecycleHook, Notice } from '../../model/notices.js';
import { type Node, qualifiedName, refTo } from '../../model/objects.js';
import { blockedBy, type Change, type Condition, type Notes, type Outcome, type Plan } from '../../model/plan.js';
import type { PowerReading } from '../../model/power.js';
import { MOST_OUT_PERCENT } from './brake.js';
import { type Mark, markOf } from './mark.js';
import { type Pod, remainingPods } from './pods.js';
import { completion, eviction, type HookCompletion, isolation, restoration } from './steps.js';
import { timetableOf } from './timetable.js';

export const DRAIN_FAILED = 'DrainFailed';

/** The cloud's lists are eventually consistent, so one that leaves a notice out does not yet withdraw it. */
const CONFIRMATION_MS = 15 * SECOND;
const BRAKE_POLL_MS = 30 * SECOND;
/** The states in which no Pod runs for much longer. */
const DOWN = new Set<PowerReading['state']>(['stopping', 'off', 'unproven', 'terminated']);

export interface ObservedNode {
  node: Node;
  /** Those that call for a drain now. */
  due: Notice[];
  /** Why there may be more. */
  error?: unknown;
  power: PowerReading;
  isBraked: boolean;
  /** Read only if `needsPods`. */
  pods: Pod[];
  notes: Notes;
}

export interface ObservedDrains {
  nodes: ObservedNode[];
  now: number;
  /** The notices were read between these times. */
  read: { startedAt: number; endedAt: number };
}

type Step = Omit<Outcome, 'owner'> & { changes?: Change<HookCompletion>[] };

export function needsPods({ due, power, isBraked }: Pick<ObservedNode, 'due' | 'power' | 'isBraked'>): boolean {
  return due.length > 0 && !isBraked && !DOWN.has(power.state);
}

export function planDrains({ nodes, now, read }: ObservedDrains): Plan<HookCompletion> {
  const planned = nodes.map((observed) => {
    const [first, ...rest] = observed.due;
    const step = first ? drainStep(observed, [first, ...rest], now) : withdrawalStep(observed, read);
    // Notes that are left out would be carried into the next round.
    const { changes = [], ...outcome } = { notes: {}, ...step };
    const warnings = observed.error ? [{ reason: 'NoticesUnreadable', message: messageOf(observed.error) }] : [];
    return { changes, outcome: { owner: refTo('Node', observed.node), warnings, ...outcome } };
  });
  return { changes: planned.flatMap(({ changes }) => changes), outcomes: planned.map(({ outcome }) => outcome) };
}

function drainStep(observed: ObservedNode, due: [Notice, ...Notice[]], now: number): Step {
  const { node, power, isBraked } = observed;
  const marked = markOf(node);
  const mark = marked ?? { since: new Date(now).toISOString() };
  const since = Date.parse(mark.since);
  const timetable = timetableOf(due, since);
  const { notice, handedOverAt, deadline, pollMs } = timetable;
  const hook = mark.hookCompleted ? undefined : due.find((each) => each.hook)?.hook;
  if (DOWN.has(power.state)) return hookStep(observed, mark, hook) ?? {};
  if (isBraked) return { condition: braked(notice, now) };

  const { toEvict, terminating } = remainingPods(observed.pods, since, now);
  const completing = hook?.timeoutMs === undefined ? [] : [`complete the lifecycle hook ${hook.name}`];
  const follows = [...toEvict.map(({ metadata }) => `evict Pod ${qualifiedName(metadata)}`), ...completing];
  const isolating = isolation(node, marked, notice.what, now);
  if (isolating.length > 0) return { changes: isolating, follows };

  const waiting = (reason: string, state: string, retryAt: number): Step => ({
    condition: { state: 'waiting', reason, message: `${state} It is drained because of ${notice.what}.`, retryAt },
    follows,
  });
  // A Node that its operator keeps out of load balancers has no traffic to hand over.
  if (mark.excluded && now < handedOverAt)
    return waiting('WaitingForLoadBalancers', 'Load balancers are given time to stop using the Node.', handedOverAt);
  if (toEvict.length > 0)
    return { changes: toEvict.map((pod) => eviction(node, pod, timetable, now)), follows: completing };
  if (terminating.length > 0) return waiting('WaitingForPods', "The Node's Pods are shutting down.", now + pollMs);
  const lookAgainAt = Math.min(Math.max(deadline, now + MINUTE), now + 10 * MINUTE);
  return hookStep(observed, mark, hook) ?? waiting('Drained', 'The Node has no Pod left to evict.', lookAgainAt);
}

/** For a Node that has nothing left to drain. Undefined if no hook is to be completed now. */
function hookStep({ node, due, error }: ObservedNode, mark: Mark, hook: LifecycleHook | undefined): Step | undefined {
  const isUnread = !mark.hookCompleted && due.some((each) => each.kind === 'termination' && !each.hook);
  if (isUnread) return { condition: blockedBy(error, DRAIN_FAILED) };
  if (!hook?.isWaiting) return undefined;
  if (hook.timeoutMs !== undefined) return { changes: completion(node, mark, hook) };
  const message = `Nothing is left to drain, but the group ${hook.group} has no terminate hook ${hook.name}, and another hook holds the instance. Correct --drain-lifecycle-hook, or add that hook to the group.`;
  return { condition: { state: 'held', reason: 'LifecycleHookMissing', message } };
}

/** A notice also ends when the machine goes, so only a Node whose machine runs gets its place back. */
function withdrawalStep({ node, error, power, notes }: ObservedNode, read: ObservedDrains['read']): Step {
  const mark = markOf(node);
  if (!mark) return {};
  if (power.state === 'unknown') return { condition: blockedBy(power.error, DRAIN_FAILED) };
  if (power.state !== 'on') return {};
  if (error) return { condition: blockedBy(error, DRAIN_FAILED) };
  const clearSince = Math.min(Number(notes.clearSince ?? Infinity), read.endedAt);
  const retryAt = clearSince + CONFIRMATION_MS;
  if (read.startedAt >= retryAt) return { changes: [restoration(node, mark)], notes: { clearSince } };
  const message = 'The cloud no longer shows a notice for the Node. The drain is undone if a second reading agrees.';
  return {
    condition: { state: 'waiting', reason: 'ConfirmingWithdrawal', message, retryAt },
    follows: ['undo the drain'],
    notes: { clearSince },
  };
}

function braked({ what }: Notice, now: number): Condition {
  const message = `The Node is not yet drained for ${what}: more than ${MOST_OUT_PERCENT}% of the Nodes would then be drained or not Ready, or none would be left to take its Pods. Add Nodes, reschedule the maintenance, or run "kubectl drain" yourself.`;
  return { state: 'held', reason: 'TooManyNodesOut', message, retryAt: now + BRAKE_POLL_MS };
}
