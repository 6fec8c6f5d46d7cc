import { familyOf } from '../../../../config/ip.js';
import { MINUTE, SECOND } from '../../../../model/clock.js';
import { held, syncFailed, waitingForLoadBalancer } from '../../../shared/conditions.js';
import { PREFIX } from '../../annotations.js';
import { type PlanInput, type PlanResult } from './input.js';
import { hasOurTags } from './names.js';
import { isOvn } from './ovn/provider.js';
import { floatingIpOn, othersOn, type Attachment } from './ownership.js';
import { isBusy, type LoadBalancer, REPLACED_FLOATING_IP, REPLACED_VIP } from './resources.js';
import { stillValid } from './status.js';
import { LOAD_BALANCERS, type Step } from './steps.js';

/** Octavia accepts a repair and fails it later, so the engine's back-off never sees it. The notes hold ours. */

const FIRST_RETRY_MS = 5 * SECOND;
const LAST_RETRY_MS = 15 * MINUTE;
/** A load balancer turns ACTIVE a moment before its parts do. */
const STUCK_AFTER_MS = 3 * SECOND;
const STUCK_SINCE = 'stuck since';
const FAILED_OVER = 'failed over';
const SEE_LOG = "If it recurs, ask the cloud's operator to look at Octavia's log.";

/** The first step that may be made now. Repairs that are not yet due are passed over, and become the condition. */
export function nextStep(steps: Step[], input: PlanInput, loadBalancerId: string): PlanResult {
  const { desired, now } = input;
  const stuckSince = Number(desired.notes?.[STUCK_SINCE] ?? now);
  let waiting: PlanResult | undefined;
  for (const step of steps) {
    const part = step.repairs;
    if (!part) return { steps: [step] };
    const what = `${part.name || part.id} of the load balancer ${loadBalancerId} is in ${part.provisioning_status}`;
    if (isBusy(part) && now < stuckSince + STUCK_AFTER_MS) {
      const message = `${what}. If it stays so, its parts are sent again one by one.`;
      return {
        condition: waitingForLoadBalancer(message),
        notes: { [STUCK_SINCE]: stuckSince },
      };
    }
    const planResult = backedOff(step, part.id, `${what}. It is sent again, with back-off. ${SEE_LOG}`, input);
    if (planResult.steps) return planResult;
    waiting ??= planResult;
  }
  return waiting ?? {};
}

/** Octavia takes no change to a load balancer in ERROR, only a failover or a delete. */
export function planRescue(input: PlanInput, attachment: Attachment, addresses: string[]): PlanResult {
  const { desired } = input;
  const { loadBalancer, role } = attachment;
  const { id, vip_address, operating_status } = loadBalancer;
  const inError = `The load balancer ${id} is in ERROR`;
  const advice = adviceOnError(loadBalancer);
  if (role !== 'owner')
    return { condition: held('LoadBalancerInError', `${inError}, and is not this Service's own. ${advice}`) };

  const isPublished = stillValid(desired, addresses).length > 0;
  // OVN calls every load balancer ONLINE that it has made, and has no failover.
  const isServing = ['ONLINE', 'DEGRADED'].includes(operating_status) && (isPublished || !isOvn(loadBalancer));
  const isShared = othersOn(attachment).length > 0;
  if (!isOvn(loadBalancer) && (isPublished || isServing || isShared) && desired.notes?.[FAILED_OVER] !== id) {
    const { operation, ...step } = LOAD_BALANCERS.update(loadBalancer, {}, 'it is in ERROR', ['~ failover']);
    const call = { ...operation, path: `${operation.path}/failover`, body: undefined };
    return { steps: [{ ...step, operation: call, notes: { [FAILED_OVER]: id } }] };
  }
  if (isServing || isShared) {
    const why = isShared ? 'other Services share it' : 'it still carries traffic';
    const message = `${inError}, and is not replaced because ${why}. ${advice}`;
    return { condition: held('LoadBalancerInError', message) };
  }
  if (desired.problems.length > 0) return {};
  const attached = floatingIpOn(loadBalancer, input.found);
  const deletion = {
    ...cascadeDeletion(attachment, 'it is in ERROR, and is built again'),
    notes: {
      ...(vip_address ? { [REPLACED_VIP]: vip_address } : {}),
      ...(attached ? { [REPLACED_FLOATING_IP]: attached.id } : {}),
    },
  };
  return backedOff(deletion, 'load balancer', `${inError}. It is replaced, with back-off. ${SEE_LOG}`, input);
}

export function adviceOnError(loadBalancer: LoadBalancer): string {
  const { id } = loadBalancer;
  return isOvn(loadBalancer)
    ? `The provider ovn has no failover. Run "openstack loadbalancer delete --cascade ${id}" when its Services can bear a short outage. Its owner then gets a new one, with the same floating IP and another VIP.`
    : `Ask the cloud's operator to run "openstack loadbalancer failover ${id}", which keeps its address and its listeners.`;
}

/** A VIP's family is fixed, and Octavia gives it no listener for the other one. */
export function planOtherFamily(input: PlanInput, attachment: Attachment): PlanResult | undefined {
  const { names, family, problems } = input.desired;
  const { loadBalancer } = attachment;
  const { id, vip_address, provisioning_status, children } = loadBalancer;
  if (!vip_address || familyOf(vip_address) === family || problems.length > 0) return undefined;
  const isEmpty =
    provisioning_status === 'ACTIVE' && children?.listeners.length === 0 && othersOn(attachment).length === 0;
  if (!isEmpty || !hasOurTags(loadBalancer, names)) return undefined;
  const deletion = cascadeDeletion(attachment, `it has no listener, and its VIP is not ${family}`);
  const message = `The Service is ${family}, and Octavia gave the load balancer ${id} the VIP ${vip_address}. Name an ${family} subnet in ${PREFIX}subnet-id.`;
  return { ...backedOff(deletion, 'load balancer', message, input), ingress: [] };
}

export function cascadeDeletion({ loadBalancer }: Attachment, reason: string): Step {
  const step = LOAD_BALANCERS.delete(loadBalancer, reason);
  return { ...step, operation: { ...step.operation, query: { cascade: true } } };
}

function backedOff(step: Step, subject: string, message: string, { desired, now }: PlanInput): PlanResult {
  const [triesKey, dueKey] = [`repairs of ${subject}`, `next repair of ${subject}`];
  const [tries, retryAt] = [Number(desired.notes?.[triesKey] ?? 0), Number(desired.notes?.[dueKey] ?? 0)];
  if (now < retryAt) return { condition: { ...syncFailed(message), retryAt } };
  const delay = Math.min(FIRST_RETRY_MS * 2 ** tries, LAST_RETRY_MS);
  return { steps: [{ ...step, notes: { ...step.notes, [triesKey]: tries + 1, [dueKey]: now + delay } }] };
}
