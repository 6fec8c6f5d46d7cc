import { MINUTE } from '../../../../../model/clock.js';
import type { Condition } from '../../../../../model/plan.js';
import { held, waitingForLoadBalancer } from '../../../../shared/conditions.js';
import { timeOf } from '../../../ports.js';
import { type PlanInput, type PlanResult, waitingFor } from '../input.js';
import { type Attachment, listenersOf, poolsOf } from '../ownership.js';
import { isBusy, type LoadBalancer, type Provisioned } from '../resources.js';
import { isOvn } from './provider.js';

/**
 * The provider splits a request into jobs, and the first to end reports the load balancer ACTIVE. Octavia then takes
 * another write, which can overtake the rest. A job that throws reports nothing, and nothing runs it again.
 */

const LONGEST_PAUSE_MS = 2 * MINUTE;
const LONGEST_PENDING_MS = 5 * MINUTE;
const LEFT = 'unfinished parts';
const LAST_PROGRESS = 'last progress';
const STALLED = 'stalled';

/** Has a condition while the jobs of an ACTIVE load balancer are still ending. */
export function awaitJobs({ desired: { notes }, now }: PlanInput, attachment: Attachment): PlanResult {
  const { loadBalancer } = attachment;
  const left = isOvn(loadBalancer) ? unfinishedParts(attachment).length : 0;
  if (left === 0) return notes?.[LEFT] ? { notes: { [LEFT]: 0, [STALLED]: false } } : {};
  const since = notes?.[LEFT] === left ? Number(notes[LAST_PROGRESS]) : now;
  // From then on, the progress comes from our repairs.
  if (notes?.[STALLED] || now >= since + LONGEST_PAUSE_MS) return { notes: { [STALLED]: true } };
  return {
    condition: waitingForLoadBalancer(`Octavia is working on the parts of the load balancer ${loadBalancer.id}.`),
    notes: { [LEFT]: left, [LAST_PROGRESS]: since },
  };
}

/** A listener or pool in PENDING_UPDATE has no job: the provider leaves it out of some reports. */
function unfinishedParts(attachment: Attachment): Provisioned[] {
  const pools = poolsOf(attachment);
  const parents = [...listenersOf(attachment), ...pools].filter(
    ({ provisioning_status }) => provisioning_status !== 'PENDING_UPDATE',
  );
  return [...parents, ...pools.flatMap(({ members }) => members)].filter(isBusy);
}

/** For a load balancer that is pending. Octavia refuses every write to it, even an administrator's. */
export function waitingOrStuck(loadBalancer: LoadBalancer, now: number): Condition {
  const { id, provisioning_status, created_at, updated_at } = loadBalancer;
  const since = timeOf(updated_at ?? created_at) ?? now;
  if (!isOvn(loadBalancer) || now < since + LONGEST_PENDING_MS) return waitingFor(loadBalancer);
  return held(
    'LoadBalancerStuck',
    `The load balancer ${id} has been in ${provisioning_status} for over ${LONGEST_PENDING_MS / MINUTE} minutes, so the provider ovn has lost a job, and Octavia lets no one change or delete it. Ask the cloud's operator to set its provisioning_status to ERROR in the table load_balancer of Octavia's database. It can then be deleted or replaced.`,
  );
}
