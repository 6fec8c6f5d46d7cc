import type { Problem } from '../../../../config/declarations.js';
import { canonicalIp, familyOf, type IpFamily } from '../../../../config/ip.js';
import { readSourceRanges } from '../../../../config/source-ranges.js';
import { SECOND } from '../../../../model/clock.js';
import {
  type Backend,
  type Endpoints,
  type LoadBalancerRequest,
  type ServiceTarget,
  unavailable,
} from '../../../../model/cloud.js';
import { groupBy } from '../../../../model/collections.js';
import { type ObjectRef, refTo, type PlannedService, type ServicePort } from '../../../../model/objects.js';
import type { Event } from '../../../../model/plan.js';
import { quoted } from '../../../../model/text.js';
import { KEEP_FLOATING_IP, LOAD_BALANCER_ID, PREFIX } from '../../annotations.js';
import type { Config } from '../../config.js';
import { type Names, namesOf } from './names.js';
import { type MonitorSpec, ENTRY_KEYS, type Timeouts } from './resources.js';
import { type Annotations, type Placement, type Settings, settingsOf } from './settings.js';

export type KnownEndpoints = Endpoints | 'forbidden';

export interface DesiredPort {
  /** The position in `spec.ports`, which is part of the children's names. */
  index: number;
  protocol: ServicePort['protocol'];
  port: number;
  nodePort?: number;
  listenerProtocol: string;
  poolProtocol: string;
  tlsRef?: string;
  forwardedFor: boolean;
  monitor?: MonitorSpec;
  monitorPort?: number;
  /** Only `externalTrafficPolicy: Local` asks for the monitor, which upstream would not have made. */
  monitorIsImplied?: boolean;
  /** The backends that its pool is to have. */
  members: Desired['backends'];
}

/** What a Service and the configuration ask for. */
export interface Desired
  extends ServiceTarget, Placement, Pick<Settings, 'internal' | 'flavorId' | 'availabilityZone'> {
  owner: ObjectRef;
  names: Names;
  conf: Config['loadBalancer'];
  /** While there are any, the fields below may only be used to close, narrow and follow Nodes. */
  problems: Problem[];
  warnings: Event[];
  annotatedId?: string;
  family: IpFamily;
  keepFloatingIp: boolean;
  /** `spec.loadBalancerIP`: the VIP if internal, or else the floating IP. */
  requestedAddress?: string;
  apiAddress?: string;
  hostname?: string;
  proxied: boolean;
  algorithm: string;
  sticky: boolean;
  connectionLimit: number;
  /** Missing where the provider has none. */
  timeouts?: Timeouts;
  /** Missing if they are malformed. */
  sourceRanges?: string[];
  /** Whether listeners, rather than the security group, keep other clients out. */
  listenersFilter: boolean;
  /** Missing where Octavia has no tags at all. */
  extraTags?: Record<'loadBalancer' | 'listener' | 'pool', string[]>;
  ports: DesiredPort[];
  /** All that may be members, now or later. `nodeNames` are all the Nodes that have the address. */
  backends: (Backend & { address: string; nodeNames: string[] })[];
  /** Missing unless some Service follows its endpoints. */
  endpoints?: KnownEndpoints;
  /** It has a pool that is to hold only the Nodes with its Pods. */
  followsEndpoints?: boolean;
  /** None of its Nodes is initialized yet, which is usually over before a load balancer is built. */
  awaitsAddresses: boolean;
}

export function desiredFor(target: ServiceTarget, request: LoadBalancerRequest, config: Config): Desired {
  const { service } = target;
  const { spec } = service;
  const conf = config.loadBalancer;
  const settings = settingsOf(service, config);
  const { values, selector } = settings;
  const family = spec.ipFamilies?.[0] ?? 'IPv4';
  const sources = sourceRanges(service, family);
  const problems = [...settings.problems, ...sources.problems, ...contradictions(service, values)];
  const selected = request.backends.filter(({ labels }) => selector?.(labels) ?? true);
  const isUnselectable = hasProblem({ problems }, `${PREFIX}node-selector`);
  const candidates = isUnselectable ? request.backends : selected;
  const backends = addressedBackends(candidates, family);
  const awaitsAddresses = candidates.length > 0 && candidates.every(({ addresses }) => addresses.length === 0);
  const isEmpty = backends.length === 0 && request.backends.length > 0 && !awaitsAddresses;
  return {
    ...target,
    ...settings.placement,
    owner: refTo('Service', service),
    names: namesOf(service, config.clusterName, request.clusterUid),
    conf,
    problems,
    warnings: isEmpty ? [whyNoMember(service, candidates, family, config)] : [],
    annotatedId: values[LOAD_BALANCER_ID],
    family,
    internal: settings.internal,
    // A released address may never come back, so a malformed wish to keep it counts as one.
    keepFloatingIp: values[KEEP_FLOATING_IP] || hasProblem({ problems }, KEEP_FLOATING_IP) || wasKept(target, request),
    requestedAddress: canonicalIp(spec.loadBalancerIP?.trim() ?? ''),
    apiAddress: request.apiAddress,
    hostname: values[`${PREFIX}hostname`],
    proxied: values[`${PREFIX}proxy-protocol`] !== false,
    flavorId: settings.flavorId,
    availabilityZone: settings.availabilityZone,
    algorithm: values[`${PREFIX}lb-method`] ?? conf['lb-method'],
    sticky: spec.sessionAffinity === 'ClientIP',
    connectionLimit: values[`${PREFIX}connection-limit`],
    timeouts: {
      timeout_client_data: values[`${PREFIX}timeout-client-data`],
      timeout_member_connect: values[`${PREFIX}timeout-member-connect`],
      timeout_member_data: values[`${PREFIX}timeout-member-data`],
      timeout_tcp_inspect: values[`${PREFIX}timeout-tcp-inspect`],
    },
    sourceRanges: sources.ranges,
    listenersFilter: true,
    extraTags: {
      loadBalancer: values[`${PREFIX}load-balancer-tags`] ?? [],
      listener: values[`${PREFIX}listener-tags`] ?? [],
      pool: values[`${PREFIX}pool-tags`] ?? [],
    },
    ports: (spec.ports ?? []).map(({ protocol, port, nodePort }, index) => ({
      index,
      protocol,
      port,
      nodePort,
      members: backends,
      ...protocolsOf(protocol, settings),
      ...monitorOf(protocol, service, values, conf),
    })),
    backends,
    awaitsAddresses,
  };
}

/** A Service that has vanished took its annotations with it. */
function wasKept({ service, owned }: ServiceTarget, { services }: LoadBalancerRequest): boolean {
  return ENTRY_KEYS.keptFloatingIp in owned && !services.some(({ metadata }) => metadata.uid === service.metadata.uid);
}

function whyNoMember(
  { metadata }: PlannedService,
  selected: Backend[],
  family: IpFamily,
  { networking }: Config,
): Event {
  if (selected.length === 0) {
    const key = `${PREFIX}node-selector`;
    const source = metadata.annotations?.[key] ? `the annotation ${key}` : 'node-selector in [LoadBalancer]';
    return unavailable(`No Node matches ${source}, so its pools are empty. Label one, or change the selector.`);
  }
  const fix =
    family === 'IPv6' && networking['ipv6-support-disabled']
      ? 'ipv6-support-disabled in [Networking] keeps them off the Nodes'
      : `Give the servers one, and check the kubelet's --node-ip and the network names in [Networking]`;
  return unavailable(`No Node that could serve it has an ${family} address, so its pools are empty. ${fix}.`);
}

export function hasProblem({ problems }: Pick<Desired, 'problems'>, ...keys: string[]): boolean {
  return problems.some(({ key }) => keys.includes(key));
}

export function everyone(family: IpFamily): string {
  return family === 'IPv4' ? '0.0.0.0/0' : '::/0';
}

export function plainMonitorType(protocol: string): string {
  return protocol === 'UDP' ? 'UDP-CONNECT' : protocol;
}

function contradictions({ spec }: PlannedService, values: Annotations): Problem[] {
  const problems: Problem[] = [];
  const requested = canonicalIp(spec.loadBalancerIP?.trim() ?? '');
  const family = spec.ipFamilies?.[0] ?? 'IPv4';
  if (spec.loadBalancerIP && (!requested || familyOf(requested) !== family)) {
    const message = `spec.loadBalancerIP is ${quoted(spec.loadBalancerIP)}. It must be an IP address, of the family ${family}.`;
    problems.push({ key: 'spec.loadBalancerIP', message });
  }
  if (values[`${PREFIX}proxy-protocol`] && values[`${PREFIX}x-forwarded-for`]) {
    const message = `The annotations ${PREFIX}proxy-protocol and ${PREFIX}x-forwarded-for exclude each other. Remove one.`;
    problems.push({ key: `${PREFIX}proxy-protocol`, message });
  }
  return problems;
}

/** Octavia takes only ranges of the VIP's family. */
function sourceRanges(service: PlannedService, family: IpFamily): { ranges?: string[]; problems: Problem[] } {
  const { ranges, problems } = readSourceRanges(service);
  if (!ranges) return { problems };
  if (ranges.length === 0) return { ranges: [everyone(family)], problems };
  const usable = ranges.filter((range) => familyOf(range) === family);
  if (usable.length > 0) return { ranges: usable, problems };
  const message = `Its load balancer is ${family}, but no source range is. Add one.`;
  return { problems: [{ key: 'spec.loadBalancerSourceRanges', message }] };
}

/** TLS, HTTP and the PROXY protocol run over TCP only, so other ports stay plain. */
function protocolsOf(
  protocol: string,
  { values, tlsRef }: Settings,
): Pick<DesiredPort, 'listenerProtocol' | 'poolProtocol' | 'tlsRef' | 'forwardedFor'> {
  if (protocol !== 'TCP') return { listenerProtocol: protocol, poolProtocol: protocol, forwardedFor: false };
  const forwardedFor = values[`${PREFIX}x-forwarded-for`];
  const inner = tlsRef || forwardedFor ? 'HTTP' : 'TCP';
  return {
    listenerProtocol: tlsRef ? 'TERMINATED_HTTPS' : inner,
    poolProtocol: values[`${PREFIX}proxy-protocol`] || inner,
    tlsRef,
    forwardedFor,
  };
}

function monitorOf(
  protocol: string,
  { spec }: PlannedService,
  values: Annotations,
  conf: Config['loadBalancer'],
): Pick<DesiredPort, 'monitor' | 'monitorPort' | 'monitorIsImplied'> {
  const monitorPort = spec.externalTrafficPolicy === 'Local' ? spec.healthCheckNodePort : undefined;
  // Without a monitor, Local would send traffic to Nodes that drop it.
  const asked = values[`${PREFIX}enable-health-monitor`] ?? (conf['create-monitor'] || undefined);
  if (!(asked ?? monitorPort)) return {};
  const monitor = {
    type: monitorPort ? 'HTTP' : plainMonitorType(protocol),
    delay: values[`${PREFIX}health-monitor-delay`] ?? Math.floor(conf['monitor-delay'] / SECOND),
    timeout: values[`${PREFIX}health-monitor-timeout`] ?? Math.floor(conf['monitor-timeout'] / SECOND),
    max_retries: values[`${PREFIX}health-monitor-max-retries`] ?? conf['monitor-max-retries'],
    max_retries_down: values[`${PREFIX}health-monitor-max-retries-down`] ?? conf['monitor-max-retries-down'],
  };
  return { monitor, monitorPort, monitorIsImplied: !asked };
}

/** One per address: a dead Node and its replacement can share one, and Octavia refuses duplicates. */
function addressedBackends(backends: Backend[], family: IpFamily): Desired['backends'] {
  const addressed = backends.flatMap((backend) => {
    const first = (wanted: string): string | undefined =>
      backend.addresses.find(({ type, address }) => type === wanted && familyOf(address) === family)?.address;
    const address = first('InternalIP') ?? first('ExternalIP');
    return address ? [{ ...backend, address }] : [];
  });
  return [...groupBy(addressed, ({ address }) => address).values()].map((sharing) => ({
    ...(sharing.find(({ isOff }) => !isOff) ?? sharing[0]),
    nodeNames: sharing.map(({ nodeName }) => nodeName),
  }));
}

export function requestedVip({ internal, requestedAddress }: Desired): string | undefined {
  return internal ? requestedAddress : undefined;
}
