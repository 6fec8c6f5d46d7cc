import type { Event } from '../../../../model/plan.js';
import { PREFIX } from '../../annotations.js';
import { type Desired, type DesiredPort, everyone, plainMonitorType } from './desired.js';
import { isOvn, mayHaveFragileMonitors } from './ovn/provider.js';

/** The Octavia API 2.x that each feature came in, and whether the OVN provider has it. */
const FEATURES = {
  timeouts: { since: 1, ovn: false },
  tags: { since: 5, ovn: true },
  flavors: { since: 6, ovn: false },
  'source ranges': { since: 12, ovn: false },
  'availability zones': { since: 14, ovn: false },
  'HTTP monitors': { since: 0, ovn: false },
  'HTTP monitors on UDP or SCTP': { since: 16, ovn: false },
  'TLS termination': { since: 0, ovn: false },
  'X-Forwarded-For': { since: 0, ovn: false },
  'the PROXY protocol': { since: 0, ovn: false },
  'the PROXY protocol v2': { since: 22, ovn: false },
  SCTP: { since: 23, ovn: true },
} as const;

type Feature = keyof typeof FEATURES;

export interface Octavia {
  /** The x of the API's version 2.x. */
  minor: number;
  provider: string;
}

/** Why this Octavia lacks a feature, or undefined if it has it. */
export function lackOf(feature: Feature, { minor, provider }: Octavia): string | undefined {
  const { since, ovn } = FEATURES[feature];
  if (isOvn({ provider }) && !ovn) return `The provider ovn does not support ${feature}.`;
  return minor < since ? `Octavia's API is 2.${minor}, and does not support ${feature} before 2.${since}.` : undefined;
}

/** What a newer API would add. */
export function featuresAfter(minor: number): string[] {
  return Object.entries(FEATURES).flatMap(([feature, { since }]) => (minor < since ? [feature] : []));
}

/** What the cloud cannot do is refused if it protects or changes the traffic, and otherwise left out with a warning. */
export function fitted(desired: Desired, octavia: Octavia): Desired {
  const has = (feature: Feature): boolean => lackOf(feature, octavia) === undefined;
  return {
    ...desired,
    problems: [...desired.problems, ...refusals(desired, octavia).map((message) => ({ key: 'provider', message }))],
    warnings: [...desired.warnings, ...omissions(desired, octavia), ...ovnWarnings(desired, octavia)],
    timeouts: has('timeouts') ? desired.timeouts : undefined,
    extraTags: has('tags') ? desired.extraTags : undefined,
    flavorId: has('flavors') ? desired.flavorId : undefined,
    availabilityZone: has('availability zones') ? desired.availabilityZone : undefined,
    listenersFilter: has('source ranges'),
    ports: desired.ports.map((port) => (lackOfHttpMonitor(port, octavia) ? withPlainMonitor(port, octavia) : port)),
  };
}

/** Why the port cannot be checked on the Service's health check node port, or undefined if it can. */
export function lackOfHttpMonitor({ protocol }: DesiredPort, octavia: Octavia): string | undefined {
  const onOther = protocol === 'TCP' ? undefined : lackOf('HTTP monitors on UDP or SCTP', octavia);
  return lackOf('HTTP monitors', octavia) ?? onOther;
}

/** Under Local, a Node without a Pod drops what reaches its node port. Only a TCP probe takes that for a failure. */
function withPlainMonitor({ monitor, monitorPort: _, ...port }: DesiredPort, octavia: Octavia): DesiredPort {
  const { protocol, monitorIsImplied } = port;
  const isPossible = protocol !== 'SCTP' || !isOvn(octavia);
  // Such a monitor misses the floating IP, and keeps other Services from adding a port, so it is made only if asked for.
  const isFragile = isOvn(octavia) && mayHaveFragileMonitors(octavia.minor);
  const isKept = monitor && isPossible && (!monitorIsImplied || (protocol === 'TCP' && !isFragile));
  return isKept
    ? { ...port, monitor: { ...monitor, type: plainMonitorType(protocol) } }
    : { ...port, monitorIsImplied: undefined };
}

function refusals({ ports, sourceRanges, family, algorithm, conf }: Desired, octavia: Octavia): string[] {
  const isRestricted = sourceRanges !== undefined && !sourceRanges.includes(everyone(family));
  const rangesFix = isOvn(octavia)
    ? 'Set manage-security-groups in [LoadBalancer].'
    : 'Remove them only if every client may connect.';
  const needs: [boolean, Feature, string][] = [
    [isRestricted && !(isOvn(octavia) && conf['manage-security-groups']), 'source ranges', rangesFix],
    [ports.some(({ tlsRef }) => tlsRef), 'TLS termination', `Set ${PREFIX}default-tls-container-ref to "".`],
    [ports.some(({ forwardedFor }) => forwardedFor), 'X-Forwarded-For', `Remove ${PREFIX}x-forwarded-for.`],
    [ports.some((port) => port.poolProtocol === 'PROXY'), 'the PROXY protocol', `Remove ${PREFIX}proxy-protocol.`],
    [ports.some((port) => port.poolProtocol === 'PROXYV2'), 'the PROXY protocol v2', `Change ${PREFIX}proxy-protocol.`],
    [ports.some(({ protocol }) => protocol === 'SCTP'), 'SCTP', 'Remove that port.'],
  ];
  const messages = needs.flatMap(([needed, feature, fix]) => {
    const lack = needed && lackOf(feature, octavia);
    return lack ? [`${lack} ${fix}`] : [];
  });
  const misfit = algorithmMisfit(octavia.provider, algorithm);
  return misfit ? [...messages, `${misfit.message} ${misfit.fix}`] : messages;
}

/** Later releases of the provider ovn also take SOURCE_IP. */
export function algorithmMisfit(provider: string, algorithm: string): { message: string; fix: string } | undefined {
  const message = `The provider ${provider} does not support ${algorithm}.`;
  if (isOvn({ provider }) && !algorithm.startsWith('SOURCE_IP'))
    return { message, fix: 'Set lb-method to SOURCE_IP_PORT.' };
  const isAmphora = provider === 'amphora' || provider === 'amphorav2';
  return isAmphora && algorithm === 'SOURCE_IP_PORT' ? { message, fix: 'Set lb-method to SOURCE_IP.' } : undefined;
}

function ovnWarnings({ ports, sticky, algorithm }: Desired, { provider }: Octavia): Event[] {
  if (!isOvn({ provider })) return [];
  const warnings: Event[] = [];
  if (ports.some(({ protocol, monitor, monitorIsImplied }) => protocol === 'SCTP' && monitor && !monitorIsImplied))
    warnings.push({
      reason: 'LoadBalancerMonitorIgnored',
      message: `The provider ovn does not support SCTP monitors, so its SCTP ports have none. If it needs no monitor on other ports, set ${PREFIX}enable-health-monitor to "false".`,
    });
  // No API shows the provider's release. Every release takes session persistence, so it is sent all the same.
  if (sticky && algorithm !== 'SOURCE_IP')
    warnings.push({
      reason: 'SessionAffinityMayBeIgnored',
      message:
        "Before OpenStack 2023.2, the provider ovn accepts sessionAffinity: ClientIP and ignores it. Ask the cloud's operator which release it runs. On an older one, use the provider amphora, or remove sessionAffinity.",
    });
  return warnings;
}

function omissions(
  { service, extraTags = { loadBalancer: [], listener: [], pool: [] }, ...desired }: Desired,
  octavia: Octavia,
): Event[] {
  const hasTimeouts = Object.keys(service.metadata.annotations ?? {}).some((key) =>
    key.startsWith(`${PREFIX}timeout-`),
  );
  const asked: [unknown, Feature, string][] = [
    [hasTimeouts, 'timeouts', 'LoadBalancerTimeoutsIgnored'],
    [Object.values(extraTags).flat().length, 'tags', 'LoadBalancerTagsIgnored'],
    [desired.flavorId, 'flavors', 'LoadBalancerFlavorIgnored'],
    [desired.availabilityZone, 'availability zones', 'LoadBalancerAvailabilityZonesIgnored'],
  ];
  return asked.flatMap(([isAsked, feature, reason]) => {
    const lack = isAsked ? lackOf(feature, octavia) : undefined;
    return lack ? [{ reason, message: `${lack} That setting is ignored: remove it.` }] : [];
  });
}
