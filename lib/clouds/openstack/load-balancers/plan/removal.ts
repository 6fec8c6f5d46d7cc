import { held } from '../../../shared/conditions.js';
import { LOAD_BALANCER_ADDRESS, LOAD_BALANCER_ID } from '../../annotations.js';
import { FloatingIps } from './floating-ips.js';
import type { PlanInput, PlanResult } from './input.js';
import { listenerRemoval } from './listeners.js';
import { isAnotherClusters, KEEP_FLOATING_IP_TAG, withTags } from './names.js';
import { awaitJobs, waitingOrStuck } from './ovn/jobs.js';
import { hasMonitorInOvn, monitorRemovals } from './ovn/monitors.js';
import { isOvn } from './ovn/provider.js';
import { floatingIpOn, listenersOf, othersOn, ownsFloatingIp, type Attachment, sparePoolsOf } from './ownership.js';
import { adviceOnError, cascadeDeletion } from './repairs.js';
import { isBusy, type PoolTree } from './resources.js';
import { removeGroups } from './security-groups.js';
import { describeStep, listDiff, LISTENERS, LOAD_BALANCERS, MONITORS, POOLS, type Step } from './steps.js';

/** The plan toward nothing. Each part is looked for by itself, so a missing load balancer hides nothing. */
export function planRemoval(input: PlanInput): PlanResult {
  const { desired, found, attachments } = input;
  const reason = desired.service.metadata.deletionTimestamp
    ? 'the Service is being deleted'
    : 'the Service no longer wants a load balancer';
  const { steps = [], ...leaving } = planLeaving(input, attachments, reason);
  const groups = removeGroups(found.securityGroups, found, reason);
  if (steps.length > 0 || leaving.condition || found.securityGroups.length > 0)
    return { ...leaving, steps: [...steps, ...groups.steps], portEdits: groups.portEdits, ingress: [] };
  return { released: true, ingress: [], annotations: { [LOAD_BALANCER_ID]: null, [LOAD_BALANCER_ADDRESS]: null } };
}

/** Takes the Service off these load balancers, and deletes those on which it is the last. */
export function planLeaving(input: PlanInput, attachments: Attachment[], reason: string): PlanResult {
  const doomed = attachments.filter((attachment) => isLastOn(attachment, input));
  const plans = attachments
    .map((attachment) => ({
      ...attachment,
      steps: doomed.includes(attachment) ? collector(input, attachment, reason) : departure(input, attachment, reason),
    }))
    .filter(({ steps }) => steps.length > 0);
  const isStuck = ({ loadBalancer }: Attachment): boolean =>
    loadBalancer.provisioning_status === 'ERROR' &&
    !doomed.some((attachment) => attachment.loadBalancer === loadBalancer);
  const busy = plans.find(({ loadBalancer }) => isBusy(loadBalancer));
  const stuck = plans.find(isStuck)?.loadBalancer;
  const active = plans.find(({ loadBalancer }) => loadBalancer.provisioning_status === 'ACTIVE');
  const jobs = active ? awaitJobs(input, active) : {};
  const now = plans.flatMap((plan) =>
    isBusy(plan.loadBalancer) || isStuck(plan) || (plan === active && jobs.condition) ? [] : plan.steps.slice(0, 1),
  );
  const inError =
    stuck &&
    held(
      'LoadBalancerInError',
      `The shared load balancer ${stuck.id} is in ERROR, so the Service cannot leave it. ${adviceOnError(stuck)}`,
    );
  return {
    // The floating IP goes first, while being on our port still proves that it is ours.
    steps: [...new FloatingIps(input, doomed).releaseSteps(reason), ...now],
    follows: plans.flatMap(({ steps }) => steps.slice(1)).map(describeStep),
    condition: inError ?? (busy ? waitingOrStuck(busy.loadBalancer, input.now) : jobs.condition),
    notes: jobs.notes,
  };
}

export function isLastOn(attachment: Attachment, { desired: { names }, sharingIntents }: PlanInput): boolean {
  const { loadBalancer, role } = attachment;
  const { id, name, tags = [], children } = loadBalancer;
  // No one can leave a load balancer in ERROR, so those who are all leaving it would wait for each other.
  const isStranded = (other: string): boolean =>
    loadBalancer.provisioning_status === 'ERROR' &&
    sharingIntents(other)?.isLeaving === true &&
    sharingIntents(other)?.loadBalancerId === id;
  const others = othersOn(attachment);
  if (!others.every(isStranded)) return false;
  if (role === 'owner') return true;
  const isThisClusters =
    tags.includes(names.clusterTag) ||
    (name.startsWith(names.clusterPrefix) && !isAnotherClusters(loadBalancer, names));
  // An owner of an old release has no tag, but it has listeners.
  const ours = listenersOf(attachment);
  const isEmpty = children?.listeners.every(
    (each) => ours.includes(each) || each.tags?.some((tag) => others.includes(tag)),
  );
  return role === 'guest' && isThisClusters && isEmpty === true;
}

function collector({ desired }: PlanInput, attachment: Attachment, reason: string): Step[] {
  const { loadBalancer } = attachment;
  // The children of a load balancer in ERROR cannot be deleted singly.
  if (desired.conf['cascade-delete'] || loadBalancer.provisioning_status === 'ERROR')
    return [cascadeDeletion(attachment, reason)];
  const { listeners = [], pools = [] } = loadBalancer.children ?? {};
  const takesDeletion = (pool: PoolTree): boolean =>
    pool.provisioning_status === 'ACTIVE' && (!isOvn(loadBalancer) || hasMonitorInOvn(pool));
  return [
    ...pools.flatMap((pool) => [
      ...(pool.monitor && takesDeletion(pool) ? [MONITORS.delete(pool.monitor, reason)] : []),
      POOLS.delete(pool, reason),
    ]),
    ...listeners.map((listener) => LISTENERS.delete(listener, reason)),
    LOAD_BALANCERS.delete(loadBalancer, reason),
  ];
}

/** Its tag goes last, so that no one deletes the load balancer or takes its place until it has gone. */
function departure(input: PlanInput, attachment: Attachment, reason: string): Step[] {
  const { loadBalancer, role, marks } = attachment;
  const current = loadBalancer.tags ?? [];
  const kept = current.filter((tag) => tag !== '' && !marks.includes(tag));
  const tags = role === 'owner' ? withTags({ tags: kept }, bequest(input, attachment)) : kept;
  const diff = listDiff('tag', current.filter(Boolean), tags);
  return [
    ...monitorRemovals(input, attachment),
    ...listenersOf(attachment).flatMap((listener) => listenerRemoval(attachment, listener, reason)),
    ...sparePoolsOf(attachment).map((pool) => POOLS.delete(pool, reason)),
    ...(diff.length > 0
      ? [{ ...LOAD_BALANCERS.update(loadBalancer, { tags }, reason, diff), effects: ['removes'] } satisfies Step]
      : []),
  ];
}

/** What the last guest must know: that the load balancer is this cluster's, and whether the address may go with it. */
function bequest({ desired, found }: PlanInput, { loadBalancer }: Attachment): string[] {
  const attached = floatingIpOn(loadBalancer, found);
  const keep =
    attached &&
    (desired.keepFloatingIp ||
      attached.tags?.includes(KEEP_FLOATING_IP_TAG) ||
      !ownsFloatingIp(attached, desired, [loadBalancer]));
  return [desired.names.clusterTag, ...(keep ? [KEEP_FLOATING_IP_TAG] : [])];
}
