import { canonicalIp } from '../../../../config/ip.js';
import { isLocal, qualifiedName } from '../../../../model/objects.js';
import type { Event } from '../../../../model/plan.js';
import { LOCAL_UNCHECKED, withoutThoseOff } from '../../../shared/members.js';
import { PREFIX } from '../../annotations.js';
import { lackOfHttpMonitor, type Octavia } from './capabilities.js';
import { type Desired, type DesiredPort, hasProblem } from './desired.js';
import { type PortParts, partsByPort } from './listeners.js';
import { hasOurTags } from './names.js';
import { isOvn } from './ovn/provider.js';
import type { Attachment } from './ownership.js';
import type { PoolTree } from './resources.js';

/** Which Nodes get each port's traffic. Where no monitor can pick them, the pool's members must. */

/** The note on a Service that has a pool which follows its endpoints. */
export const FOLLOWS_ENDPOINTS = 'follows endpoints';

const FORBIDDEN: Event = {
  reason: 'EndpointSlicesForbidden',
  message:
    'Outrigger may not list EndpointSlices, so every Node gets its traffic, and those without a Pod drop it. Run "outrigger manifests" with --cluster, or with --cloud-provider and --cloud-config, and apply its output.',
};

type Member = Desired['backends'][number];

/** `desired` must be fitted to `octavia`. `attachment` is missing for a load balancer that is still to be made. */
export function withMembers(desired: Desired, octavia: Octavia, attachment?: Attachment): Desired {
  const parts: PortParts[] = attachment ? partsByPort(desired, attachment) : desired.ports.map((port) => ({ port }));
  const choices = parts.map(({ port: asked, listener, pool }) => {
    const isOurWork =
      !attachment || [attachment.loadBalancer, listener ?? {}].some((each) => hasOurTags(each, desired.names));
    // Upstream makes no monitor for `externalTrafficPolicy: Local` alone, and taking over must not add one.
    const isWithheld = asked.monitorIsImplied === true && !isOurWork && pool?.monitor?.type !== 'HTTP';
    const port = isWithheld ? { ...asked, monitor: undefined, monitorPort: undefined } : asked;
    // An invalid Service's monitor stays as it is.
    const monitor = pool && desired.problems.length > 0 ? pool.monitor : port.monitor;
    // Octavia may refuse a monitor. So after a failure, or if the members were picked so far, it must be there first.
    const isWary = desired.lastFailure !== undefined || desired.notes?.[FOLLOWS_ENDPOINTS] === true;
    const awaitsMonitor = isWary && pool !== undefined && pool.monitor?.type !== monitor?.type;
    if (isReliable(monitor?.type, desired, octavia) && !awaitsMonitor) return { port, follows: false };
    const follows = isLocal(desired.service);
    const members = membersOf(desired, pool);
    // An Event is a write too, so a takeover that changes nothing says nothing.
    const wouldHelp = isWithheld && members.length < desired.backends.length;
    const warning = follows ? whyUnchecked(port, octavia, wouldHelp) : undefined;
    return { port: { ...port, members }, follows, warning };
  });
  const followsEndpoints = choices.some(({ follows }) => follows);
  const [warning] = choices.flatMap((choice) => choice.warning ?? []);
  const said = followsEndpoints && desired.endpoints === 'forbidden' ? FORBIDDEN : warning;
  return {
    ...desired,
    ports: choices.map(({ port }) => port),
    followsEndpoints,
    warnings: [...desired.warnings, ...(said ? [said] : [])],
  };
}

/** A port that is to have no monitor is the same on every load balancer, so this much is known before one is read. */
export function withUnmonitoredMembers(desired: Desired): Desired {
  const ports = desired.ports.map((port) => (port.monitor ? port : { ...port, members: membersOf(desired) }));
  return { ...desired, ports };
}

/** Whether a monitor of that type takes out every member that would drop the traffic. */
function isReliable(type: string | undefined, { service }: Desired, octavia: Octavia): boolean {
  // Before its release 4.0.0, the provider checks the VIP's traffic and not the floating IP's.
  if (isOvn(octavia) || type === undefined) return false;
  // UDP-CONNECT takes silence for health, and a machine that is off is silent.
  return isLocal(service) ? type === 'HTTP' : type !== 'UDP-CONNECT';
}

function membersOf(desired: Desired, pool?: PoolTree): Member[] {
  const { service, endpoints, backends } = desired;
  const addresses = new Set(pool?.members.map(({ address }) => canonicalIp(address)));
  const isMember = ({ address }: Member): boolean => addresses.has(canonicalIp(address));
  // No Node joins while the selector is malformed, so choosing one that is not a member could empty the pool.
  const candidates = pool && hasProblem(desired, `${PREFIX}node-selector`) ? backends.filter(isMember) : backends;
  if (!isLocal(service) || typeof endpoints !== 'object') return withoutThoseOff(candidates, isMember);

  const { ready = [], draining = [] } = endpoints.get(qualifiedName(service.metadata)) ?? {};
  const on = (names: Set<string>): Member[] =>
    candidates.filter(({ isOff, nodeNames }) => !isOff && nodeNames.some((name) => names.has(name)));
  // kube-proxy uses a Node's terminating Pods if it has no other. With no Pod at all, no write would help.
  const choices = [on(new Set(ready)), on(new Set(draining)), candidates.filter(isMember)];
  return withoutThoseOff(choices.find(({ length }) => length > 0) ?? candidates, isMember);
}

/** Nothing is said to a user who has turned monitors off where they would work. */
function whyUnchecked(port: DesiredPort, octavia: Octavia, monitorWouldHelp: boolean): Event | undefined {
  const lack = lackOfHttpMonitor(port, octavia);
  if (!lack && !monitorWouldHelp) return undefined;
  const cause = lack ?? 'Its load balancer was adopted without a health monitor.';
  const fix = lack
    ? 'Give its Pods a preStop delay of 30 s, or set externalTrafficPolicy to Cluster.'
    : `Set ${PREFIX}enable-health-monitor to "true".`;
  const message = `${cause} Outrigger sends the traffic only to Nodes with a ready endpoint instead, and takes some seconds to follow a Pod that moves. ${fix}`;
  return { reason: LOCAL_UNCHECKED, message };
}
