import { SERVICE_FINALIZER } from '../../../../model/objects.js';
import { createdOnce } from '../../../../model/plan.js';
import { held, syncFailed, waiting } from '../../../shared/conditions.js';
import { LOAD_BALANCER_ADDRESS, LOAD_BALANCER_ID, PREFIX } from '../../annotations.js';
import { CREATE_REFUSED } from '../../faults.js';
import { fixedIpOf } from '../../ports.js';
import { bareLoadBalancerBody, populatedListeners, vipFields } from './bodies.js';
import { type Desired, requestedVip } from './desired.js';
import { FloatingIps } from './floating-ips.js';
import { type PlanInput, type PlanResult } from './input.js';
import { isOvn, vipPortProblem } from './ovn/provider.js';
import { floatingIpOn } from './ownership.js';
import { REPLACED_VIP, ENTRY_KEYS } from './resources.js';
import { stillValid } from './status.js';
import { LOAD_BALANCERS, type Step } from './steps.js';
import { sentNote } from './stray-ports.js';

/** The note that a refused create has left its VIP's port behind. */
export const STEP_BY_STEP = 'step by step';
const SHORTEST_UDP_DELAY = 3;

/** The plan for a Service that wants a load balancer and has none. */
export function planCreation(input: PlanInput): PlanResult {
  const { desired, found, attachments } = input;
  const provider = desired.conf['lb-provider'];
  const floatingIps = new FloatingIps(input, []);
  const ingress = stillValid(desired, [
    ...(desired.internal ? [] : floatingIps.usable.map((each) => each.floating_ip_address)),
    ...attachments.flatMap(({ loadBalancer }) => [
      loadBalancer.vip_address ?? '',
      floatingIpOn(loadBalancer, found)?.floating_ip_address ?? '',
    ]),
  ]);
  const problems = [
    ...desired.problems.map(({ message }) => message),
    ...(found.vipNetwork?.problems ?? []),
    monitorProblem(desired) ?? [],
    vipPortProblem(desired, { provider, vip_port_id: desired.vipPortId }) ?? [],
    floatingIps.problemWithRequest(undefined) ?? [],
    found.annotatedIsMissing && !hasHadOne(desired) ? pointsAtNothing(desired) : [],
  ].flat();
  if (problems.length > 0) return { ingress, condition: syncFailed(problems.join(' ')) };
  if (!(desired.vipPortId ?? desired.vipSubnetId ?? desired.vipNetworkId ?? found.nodeSubnetId)) {
    const message = 'No Node shows which subnet to use. Wait for one to join, or set subnet-id in [LoadBalancer].';
    return { ingress, condition: held('NoSubnet', message) };
  }

  const address = vipAddressOf(desired);
  const inTheWay = address && found.strayPorts.find((port) => fixedIpOf(port, address));
  if (inTheWay) {
    const message = `Octavia refused a create and left the address ${address} on the port ${inTheWay.id}, which is deleted first.`;
    return { ingress, condition: waiting('RemovingStrayPort', message) };
  }

  const { conf, notes, lastFailure } = desired;
  const hasLeftPort = found.strayPorts.length > 0 || notes?.[STEP_BY_STEP] === true;
  // Octavia leaves the VIP's port behind each time that it refuses a one-call create for one of its parts.
  const mayBeForPart = lastFailure?.code === CREATE_REFUSED;
  const isBare = conf['provider-requires-serial-api-calls'] || mayBeForPart || hasLeftPort;
  return {
    ingress,
    steps: [creation(input, isBare)],
    follows: [
      ...(isBare ? ['create its listeners, pools and members, one by one'] : []),
      ...(isOvn({ provider }) && desired.ports.some(({ monitor }) => monitor) ? ['create its health monitors'] : []),
      ...(desired.internal ? [] : ['attach a floating IP']),
      ...(conf['manage-security-groups'] ? ["open the Nodes' ports with a security group"] : []),
      'publish its address',
    ],
  };
}

export function pointsAtNothing({ annotatedId }: Desired): string {
  return `${LOAD_BALANCER_ID} is ${annotatedId}, and the project has no such load balancer. Correct the annotation, or remove it to get a new one.`;
}

/** Then an ID that points at nothing was written back for a load balancer since deleted, rather than mistyped. */
function hasHadOne({ service: { metadata } }: Desired): boolean {
  return (
    metadata.finalizers?.includes(SERVICE_FINALIZER) === true ||
    metadata.annotations?.[LOAD_BALANCER_ADDRESS] !== undefined
  );
}

function monitorProblem({ ports }: Desired): string | undefined {
  const delay = ports.find(({ monitor }) => monitor?.type === 'UDP-CONNECT')?.monitor?.delay;
  if (delay === undefined || delay >= SHORTEST_UDP_DELAY) return undefined;
  return `Its monitor's delay is ${delay} s, and Octavia wants at least ${SHORTEST_UDP_DELAY} s on a UDP port. Raise ${PREFIX}health-monitor-delay.`;
}

/** An internal Service's clients know its VIP, so a replacement asks for it once. */
function vipAddressOf(desired: Desired): string | undefined {
  const formerVip = desired.internal ? String(desired.notes?.[REPLACED_VIP] ?? '') : '';
  return requestedVip(desired) ?? (formerVip || undefined);
}

function creation({ desired, found, now }: PlanInput, isBare: boolean): Step {
  const { vipNetwork, nodeSubnetId, backendSubnets } = found;
  const { names, ports, notes } = desired;
  const ovn = isOvn({ provider: desired.conf['lb-provider'] }) ? { backendSubnets } : undefined;
  const listenerInput = { desired, name: names.loadBalancer, isGuest: false, nodeSubnetId, ovn };
  const vip = vipFields(listenerInput, vipNetwork?.vipSubnetId);
  const body = {
    ...bareLoadBalancerBody(listenerInput),
    ...vip,
    vip_address: vipAddressOf(desired),
    listeners: isBare ? undefined : populatedListeners(listenerInput),
  };
  const counted = ({ length }: unknown[]): string => `${length} ${length === 1 ? 'member' : 'members'}`;
  return {
    ...LOAD_BALANCERS.create(names.loadBalancer, body, 'the Service has no load balancer'),
    diff: (isBare ? [] : ports).map(
      ({ listenerProtocol, port, nodePort, members }) =>
        `+ listener ${listenerProtocol}/${port} to ${nodePort ? `node port ${nodePort} on ${counted(members)}` : 'no node port'}`,
    ),
    once: createdOnce(ENTRY_KEYS.loadBalancer),
    notes: {
      ...(notes?.[REPLACED_VIP] ? { [REPLACED_VIP]: '' } : {}),
      ...(vipNetwork && !vip.vip_port_id
        ? sentNote(vipNetwork.vipPorts, vip.vip_subnet_id ?? vip.vip_network_id, now)
        : {}),
    },
  };
}
