import type { Desired } from './desired.js';
import { NOT_YET, type Step } from './steps.js';

/** Octavia takes one write at a time, so the order decides which writes can keep the others waiting. */

const LAST_TRIED = 'last tried';

/** In the order of the ports, Nodes that keep changing would leave no turn for any pool but the first. */
export function stalestPoolFirst(steps: Step[]): Step[] {
  if (!steps.every(({ purpose, resource }) => purpose === 'follows-nodes' && resource.kind === 'pool')) return steps;
  return steps.toSorted((left, right) => (right.diff?.length ?? 0) - (left.diff?.length ?? 0));
}

/** A step that was tried and is still to do has been refused. The pools follow their Nodes before it is tried again. */
export function membersBeforeRetry(steps: Step[], { notes }: Desired): Step[] {
  const blocker = steps.find((step) => !step.repairs && !isForMembers(step));
  if (!blocker) return steps;
  const key = `${blocker.action} ${blocker.resource.kind} ${blocker.resource.name}`;
  if (notes?.[LAST_TRIED] === key)
    return [...steps.filter(isForMembers), ...steps.filter((step) => !isForMembers(step))];
  return steps.map((step) => (step === blocker ? { ...step, notes: { ...step.notes, [LAST_TRIED]: key } } : step));
}

/** A pool that is not ACTIVE takes no members, so its repair counts too. */
function isForMembers({ purpose, repairs, action, resource, operation }: Step): boolean {
  if (purpose === 'follows-nodes') return !operation.path.includes(NOT_YET);
  return repairs !== undefined && action === 'update' && resource.kind === 'pool';
}
