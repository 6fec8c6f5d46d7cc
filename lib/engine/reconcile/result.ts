import { type ClusterStatus, needsAttention } from '../../model/cluster.js';
import { earliest, groupBy } from '../../model/collections.js';
import type { WorkQueue } from '../../model/work-queue.js';
import type { ReconcileContext } from '../context.js';
import { forbiddenStatus } from '../guard/denials.js';
import type { Policy } from '../guard/guard.js';
import type { ObjectRecord, Tally } from '../state/store.js';

export interface ReconcileResult {
  status: ClusterStatus;
  /** The work queue's objects that are not settled. */
  unsettled: ObjectRecord[];
  /** Those of them whose controller has neither failed nor been halted. */
  retried: ObjectRecord[];
  /** Those of these whose controller may write. */
  inProgress: ObjectRecord[];
  /** The objects that have warnings. */
  warned: ObjectRecord[];
  /** Work remains that the next reconcile can start on at once. */
  hasMore: boolean;
  /** How soon a controller that may write wants to list its objects again. A manual sweep does not wait for that. */
  recheckInMs?: number;
  /** The other work queues that watch what was written. Our own writes do not wake them through the webhooks. */
  wakes: WorkQueue[];
}

export function emptyResult(status: ClusterStatus): ReconcileResult {
  return { status, unsettled: [], retried: [], inProgress: [], warned: [], hasMore: false, wakes: [] };
}

interface Unsettled {
  policy: Policy;
  unsettled: ObjectRecord[];
}

/** One status for the controllers of a work queue. Trouble comes first, then what the holder of upstream's Lease means. */
export function statusOfWorkQueue(
  { guard, unsaved }: ReconcileContext,
  policies: [Policy, ...Policy[]],
  { failure, parts }: { failure: ClusterStatus | undefined; parts: Unsettled[] },
): ClusterStatus {
  const statuses = policies.map((policy) => guard.statusOf(policy));
  const trouble = statuses.find(needsAttention) ?? failure ?? unsaved.status ?? lockedOut(parts);
  if (trouble) return trouble;
  const status = guard.statusOf(policies.find(({ lease }) => lease === 'upstream') ?? policies[0]);
  const acting = policies.filter((_, index) => statuses[index]?.state === 'acting').map(({ name }) => name);
  if (status.state === 'acting' || acting.length === 0) return status;
  return { ...status, message: `${status.message} Acting under a Lease of its own: ${acting.join(', ')}.` };
}

/** The objects' records outlast the reconcile, so this holds between their tries, when nothing is refused. */
function lockedOut(parts: Unsettled[]): ClusterStatus | undefined {
  for (const { policy, unsettled } of parts) {
    for (const condition of unsettled.flatMap(({ trouble }) => trouble?.blocker ?? [])) {
      if (condition.isForbidden) return forbiddenStatus(condition.message, policy.name);
      if (condition.isLoginRefused)
        return { state: 'failing', message: `The cloud refuses the login. ${condition.message}` };
    }
  }
  return undefined;
}

export function tally(controller: string, records: ObjectRecord[]): Tally[] {
  const conditions = records.flatMap(({ trouble }) =>
    trouble ? [{ ...trouble.blocker, since: trouble.unsettledSince }] : [],
  );
  return [...groupBy(conditions, ({ state, reason }) => `${state} ${reason}`).values()].map((group) => {
    const [{ state, reason, since }] = group;
    return { controller, state, reason, count: group.length, since: earliest(group.map((one) => one.since)) ?? since };
  });
}
