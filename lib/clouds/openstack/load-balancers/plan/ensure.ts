import { familyOf } from '../../../../config/ip.js';
import { unavailable } from '../../../../model/cloud.js';
import type { Event } from '../../../../model/plan.js';
import { syncFailed } from '../../../shared/conditions.js';
import { LOAD_BALANCER_ADDRESS, LOAD_BALANCER_ID } from '../../annotations.js';
import type { ListenerInput } from './bodies.js';
import { FloatingIps } from './floating-ips.js';
import type { PlanInput, PlanResult } from './input.js';
import { childSteps, portConflicts, safeChildSteps } from './listeners.js';
import { hasOurTags } from './names.js';
import { membersBeforeRetry, stalestPoolFirst } from './order.js';
import { awaitJobs, waitingOrStuck } from './ovn/jobs.js';
import { listenerProblems, type MonitorPlan, planOvnMonitors } from './ovn/monitors.js';
import { isOvn, vipPortProblem } from './ovn/provider.js';
import { floatingIpOn, listenersOf, poolOf, type Attachment } from './ownership.js';
import { planLeaving } from './removal.js';
import { nextStep, planOtherFamily, planRescue } from './repairs.js';
import { isBusy } from './resources.js';
import { planSecurityGroup } from './security-groups.js';
import { admissionProblems, exposureProblem, tagSteps } from './sharing.js';
import { ingressFor, statusWarnings, stillValid } from './status.js';
import { describeStep, type Step } from './steps.js';

const NO_FLOATING_NETWORK: Event = {
  reason: 'LoadBalancerFloatingIPSkipped',
  message:
    'There is no external network, so the VIP is published. Set floating-network-id in [LoadBalancer], or make the Service internal.',
};

const NO_ADDRESSES = unavailable(
  'No Node that could serve it has an address yet, so its pools are empty. "outrigger status" says what the Nodes wait for.',
);

/** The attachments whose floating IP a Service on `attachment` is in charge of. */
export function homesOf({ attachments }: PlanInput, attachment: Attachment | undefined): Attachment[] {
  return attachment?.role === 'owner' ? attachments.filter(({ role }) => role === 'owner') : [];
}

/** Everything that stands between the Service and this load balancer. */
export function problemsOn(input: PlanInput, attachment: Attachment): string[] {
  const { desired, found } = input;
  const floatingIps = new FloatingIps(input, homesOf(input, attachment));
  const attached = floatingIpOn(attachment.loadBalancer, found);
  return [
    ...desired.problems.map(({ message }) => message),
    ...admissionProblems(desired, attachment),
    ...portConflicts(desired, attachment),
    ...listenerProblems(input, attachment),
    exposureProblem(input, attachment) ?? [],
    (attachment.role === 'owner' ? floatingIps.problemWithRequest(attached) : undefined) ?? [],
    (attached ? undefined : vipPortProblem(desired, attachment.loadBalancer)) ?? [],
  ].flat();
}

/** The plan for a Service on the load balancer that it is to use. */
export function planEnsure(input: PlanInput, attachment: Attachment): PlanResult {
  const { desired, found, attachments } = input;
  const { loadBalancer } = attachment;
  const replacement = planOtherFamily(input, attachment);
  if (replacement) return replacement;
  const problems = problemsOn(input, attachment);
  const isValid = problems.length === 0;
  const isActive = loadBalancer.provisioning_status === 'ACTIVE';
  // Its pools are not read yet.
  const isNew = loadBalancer.provisioning_status === 'PENDING_CREATE';
  const listenerInput = listenerInputFor(input, attachment);
  const monitors = planOvnMonitors(input, listenerInput, attachment, isValid);
  const pending = octaviaSteps(listenerInput, attachment, monitors, isValid);
  const active = isActive ? planActive(input, attachment, pending) : undefined;
  // OVN hears of a floating IP once, and loses it if it is still writing its own records of the load balancer.
  const takesAddress = isOvn(loadBalancer)
    ? active !== undefined && !active.steps && active.condition?.state !== 'waiting'
    : isActive || isNew;
  // The public side opens only once everything that is to be closed is closed.
  const mayOpen = isValid && takesAddress && !pending.some(({ purpose }) => purpose === 'closes');
  const addressPlan = planAddress(input, attachment, mayOpen);
  const octavia = active ?? planInactive(input, attachment, addressPlan.valid);
  const group = planSecurityGroup(desired, found, isOvn(loadBalancer));
  const groupSteps = isValid || found.securityGroups.length > 0 ? group.steps : [];

  // A failure is retried with back-off, which would hold up an invalid Service's next change of members.
  const isWaiting = octavia.condition?.state === 'waiting';
  const condition = isValid || isWaiting || isBusy(loadBalancer) ? octavia.condition : syncFailed(problems.join(' '));
  const { address } = addressPlan;
  const isReady =
    address !== undefined &&
    isActive &&
    !condition &&
    pending.length + groupSteps.length + group.portEdits.length === 0;
  const duplicates = homesOf(input, attachment).filter((each) => each !== attachment);
  // A create that left a frozen process late makes a second one, with our tags. Any other is for a person to judge.
  const doubtful = duplicates.filter((each) => !hasOurTags(each.loadBalancer, desired.names));
  const former = attachments.filter((each) => each !== attachment && !doubtful.includes(each));
  // It leaves its former load balancer only once this one has taken over.
  const leaving =
    isReady && (former.length > 0 || attachment.role !== 'owner')
      ? planLeaving(input, former, 'the Service uses another load balancer')
      : {};
  const formerAddresses = former.flatMap((each) => [
    each.loadBalancer.vip_address ?? '',
    floatingIpOn(each.loadBalancer, found)?.floating_ip_address ?? '',
  ]);
  const annotate =
    isValid &&
    (address !== undefined || condition !== undefined) &&
    !addressPlan.steps.some(({ action }) => action === 'create');
  // A Node keeps the group for as long as a pool may send to it.
  const mayHaveFormerMembers =
    !isActive || pending.some(({ purpose, repairs }) => purpose === 'follows-nodes' && !repairs);
  const inOctavia = octavia.steps ?? [];
  const ingress = isReady
    ? ingressFor(desired, address)
    : stillValid(desired, [...addressPlan.valid, ...formerAddresses]);
  return {
    // Closing the public side cannot wait for Octavia, and a refused floating IP must not hold up the members.
    steps: [
      ...(desired.internal
        ? [...addressPlan.steps, ...inOctavia, ...groupSteps]
        : [...inOctavia, ...groupSteps, ...addressPlan.steps]),
      ...(leaving.steps ?? []),
    ],
    portEdits: group.portEdits.filter(({ attach, removes }) => attach || removes || !mayHaveFormerMembers),
    follows: isNew ? [] : pending.filter((step) => step.operation !== inOctavia[0]?.operation).map(describeStep),
    condition: condition ?? leaving.condition,
    notes: { ...octavia.notes, ...leaving.notes },
    ingress,
    annotations: annotate
      ? { [LOAD_BALANCER_ID]: loadBalancer.id, [LOAD_BALANCER_ADDRESS]: address ?? null }
      : undefined,
    warnings: [
      ...addressPlan.warnings,
      ...(desired.awaitsAddresses && isActive ? [NO_ADDRESSES] : []),
      ...disabledWarnings(attachment),
      ...(isWaiting ? [] : monitors.warnings),
      ...statusWarnings(desired, ingress),
      ...doubtful.map(duplicateWarning),
    ],
  };
}

function listenerInputFor({ desired, found }: PlanInput, { name, role, loadBalancer }: Attachment): ListenerInput {
  const { nodeSubnetId, backendSubnets } = found;
  const ovn = isOvn(loadBalancer) ? { backendSubnets } : undefined;
  return { desired, name, isGuest: role !== 'owner', nodeSubnetId, ovn };
}

function octaviaSteps(
  listenerInput: ListenerInput,
  attachment: Attachment,
  { first, last }: MonitorPlan,
  isValid: boolean,
): Step[] {
  if (!attachment.loadBalancer.children) return [];
  if (!isValid) return [...first, ...stalestPoolFirst(safeChildSteps(listenerInput, attachment))];
  const steps = [...first, ...stalestPoolFirst(childSteps(listenerInput, attachment)), ...last];
  const closing = steps.filter(({ purpose }) => purpose === 'closes');
  const rest = [...tagSteps(listenerInput.desired, attachment), ...steps.filter((step) => !closing.includes(step))];
  return [...closing, ...membersBeforeRetry(rest, listenerInput.desired)];
}

function planActive(input: PlanInput, attachment: Attachment, pending: Step[]): PlanResult {
  const jobs = awaitJobs(input, attachment);
  if (jobs.condition) return jobs;
  const next = nextStep(pending, input, attachment.loadBalancer.id);
  return { ...next, notes: { ...jobs.notes, ...next.notes } };
}

function planInactive(input: PlanInput, attachment: Attachment, addresses: string[]): PlanResult {
  return isBusy(attachment.loadBalancer)
    ? { condition: waitingOrStuck(attachment.loadBalancer, input.now) }
    : planRescue(input, attachment, addresses);
}

/** The address that clients use. */
interface AddressPlan {
  steps: Step[];
  /** Missing until it is the one asked for. */
  address?: string;
  /** What the status may go on showing meanwhile. */
  valid: string[];
  warnings: Event[];
}

function planAddress(input: PlanInput, attachment: Attachment, mayOpen: boolean): AddressPlan {
  const { desired, found } = input;
  const { loadBalancer } = attachment;
  const vip = loadBalancer.vip_address;
  const floatingIps = new FloatingIps(input, homesOf(input, attachment));
  const mayChange = attachment.role === 'owner' && exposureProblem(input, attachment) === undefined;
  const attached = floatingIpOn(loadBalancer, found);
  if (!vip) {
    const kept = desired.internal ? [] : floatingIps.usable;
    return { steps: [], valid: kept.map((each) => each.floating_ip_address), warnings: [] };
  }
  if (desired.internal || familyOf(vip) === 'IPv6') {
    // A refused owner is still public. So is a guest, but it would not hear when the owner releases the address.
    const valid = attached && !mayChange && attachment.role === 'owner' ? [vip, attached.floating_ip_address] : [vip];
    return { steps: mayChange ? floatingIps.closeSteps() : [], address: vip, valid, warnings: [] };
  }

  const opening = mayChange ? floatingIps.openSteps(loadBalancer) : [];
  const lacksNetwork = mayChange && !attached && opening.length === 0;
  const current = lacksNetwork ? vip : attached?.floating_ip_address;
  return {
    steps: mayChange ? [...floatingIps.tidySteps(attached), ...(mayOpen ? opening : [])] : [],
    address: opening.length > 0 ? undefined : current,
    valid: [vip, ...(attached ? [attached] : floatingIps.usable).map((each) => each.floating_ip_address)],
    warnings: lacksNetwork ? [NO_FLOATING_NETWORK] : [],
  };
}

/** Someone meant to turn it off, so it is not turned on again. */
function disabledWarnings(attachment: Attachment): Event[] {
  const listeners = listenersOf(attachment);
  const parts = {
    loadbalancer: [attachment.loadBalancer],
    'loadbalancer listener': listeners,
    'loadbalancer pool': listeners.flatMap((listener) => poolOf(attachment, listener) ?? []),
  };
  return Object.entries(parts).flatMap(([command, some]) =>
    some
      .filter(({ admin_state_up }) => admin_state_up === false)
      .map(({ id, name }) =>
        unavailable(
          `${name || id} is disabled in Octavia. To turn it on, run "openstack ${command} set --enable ${id}".`,
        ),
      ),
  );
}

function duplicateWarning({ loadBalancer: { id } }: Attachment): Event {
  return {
    reason: 'DuplicateLoadBalancer',
    message: `The load balancer ${id} is also this Service's, and the Service's status does not show it. It goes with the Service, or can be deleted once no client uses its address.`,
  };
}
