import { canonicalIp, familyOf, type IpFamily } from '../../../../config/ip.js';
import { type IgnoredRestriction, ignoredRestrictions, limitsClients } from '../../../../config/restrictions.js';
import { ingressOf, isLocal, qualifiedName, type PlannedService, type ServicePort } from '../../../../model/objects.js';
import type { Event } from '../../../../model/plan.js';
import { quoted } from '../../../../model/text.js';
import { LOCAL_UNCHECKED } from '../../../shared/members.js';
import { ANNOTATIONS, PREFIX, readPortSettings, readSettings, type Settings } from '../../annotations.js';
import { type Config, usesAddressPools } from '../../config.js';
import { lookupBy, memo } from '../../memo.js';
import { network, strayEntries } from '../../value-types.js';
import { Names } from './names.js';
import { probeFor, type ProbeSpec } from './probes.js';

const ACCESS_KEYS = /ranges|service-tags|nsg-rule|floating-ip/;
const RANGE_KEYS = ['azure-allowed-ip-ranges', 'load-balancer-source-ranges'] as const;

/** What a Service asks of one address family. */
export interface Pins {
  publicIpName?: string;
  prefixId?: string;
  address?: string;
}

/** A Service, parsed once. With any `problems`, only its backends, narrowing and removal are acted on. */
export interface Desired {
  service: PlannedService;
  /** `namespace/name` */
  name: string;
  names: Names;
  settings: Settings;
  families: IpFamily[];
  pins: Record<IpFamily, Pins>;
  /** The addresses in its status. */
  published: string[];
  isInternal: boolean;
  highAvailability: boolean;
  floatingIp: boolean;
  /** The ports that get a rule. */
  rules: { port: ServicePort; probe?: ProbeSpec }[];
  ranges: string[];
  deniesOthers: boolean;
  /** Upstream denies all others when a list of ranges has an empty entry. Such a rule is neither made nor removed. */
  keepsDenial: boolean;
  /** Whether the settings for who may connect are valid, even if others are malformed. */
  isAccessValid: boolean;
  /** Whether it is safe to narrow access to its ranges, even though it may have meant to admit fewer clients. */
  mayNarrow: boolean;
  ignoredRestrictions: IgnoredRestriction[];
  /** The annotations whose values cannot be read, without their prefix. `settings` has their defaults. */
  malformedKeys: ReadonlySet<string>;
  problems: string[];
  warnings: Event[];
}

const parsed = memo((config: Config) => memo((service: PlannedService) => parse(service, config)));

export function desiredOf(service: PlannedService, config: Config): Desired {
  return parsed(config)(service);
}

const UNPROBED_LOCAL: Event = {
  reason: LOCAL_UNCHECKED,
  message:
    'One of its ports has no probe, and its backend pool is shared, so Nodes without a Pod get traffic and drop it. Remove the annotation that turns the probe off, run a Pod on every Node, or set externalTrafficPolicy to Cluster.',
};

function parse(service: PlannedService, config: Config): Desired {
  const { values: settings, problems: malformed } = readSettings(service);
  const isInternal = settings['azure-load-balancer-internal'];
  const highAvailability = isInternal && settings['azure-load-balancer-enable-high-availability-ports'];
  const { ranges, problem: rangeProblem } = rangesOf(service, settings);
  const inVain = ignoredRestrictions(service, {
    known: Object.keys(ANNOTATIONS),
    internalKey: `${PREFIX}azure-load-balancer-internal`,
    isInternal,
    isRestricted: limitsClients(ranges) || settings['azure-allowed-service-tags'] !== undefined,
  });
  const mayNarrow = !rangeProblem && ![...malformed.keys()].some((key) => ACCESS_KEYS.test(key));
  const desired: Desired = {
    service,
    name: qualifiedName(service.metadata),
    names: new Names(service, isInternal ? settings['azure-load-balancer-internal-subnet'] : undefined),
    settings,
    families: service.spec.ipFamilies ?? ['IPv4'],
    pins: { IPv4: pinsOf(service, settings, 'IPv4'), IPv6: pinsOf(service, settings, 'IPv6') },
    published: ingressOf(service).flatMap(({ ip = '' }) => canonicalIp(ip) ?? []),
    isInternal,
    highAvailability,
    floatingIp: !settings['azure-disable-load-balancer-floating-ip'],
    rules: [],
    ranges,
    deniesOthers: settings['azure-deny-all-except-load-balancer-source-ranges'] && ranges.length > 0,
    keepsDenial: RANGE_KEYS.some((key) => /(^|,)\s*,|,\s*$/.test(service.metadata.annotations?.[PREFIX + key] ?? '')),
    ignoredRestrictions: inVain,
    malformedKeys: new Set(malformed.keys()),
    mayNarrow,
    isAccessValid: mayNarrow && inVain.length === 0 && !malformed.has('azure-load-balancer-internal'),
    problems: [...malformed.values(), ...(rangeProblem ? [rangeProblem] : []), ...inVain.map(({ message }) => message)],
    warnings: [],
  };
  for (const port of service.spec.ports ?? []) {
    const { values, problems } = readPortSettings(service, port.port);
    desired.problems.push(...problems.values());
    if (values.no_lb_rule) continue;
    const { probe, problem, warning } = probeFor({ service, settings, config }, port, values);
    if (problem) desired.problems.push(problem);
    if (warning) desired.warnings.push(warning);
    desired.rules.push({ port, probe });
  }
  if (highAvailability) desired.rules = oneForAllPorts(desired.rules);
  desired.problems.push(...conflictsIn(desired, config));
  desired.warnings.push(...spellingWarnings(desired), ...tagWarnings(service));
  if (isLocal(service) && lacksProbe(desired) && !config.multipleStandardLoadBalancerConfigurations?.length)
    desired.warnings.push(UNPROBED_LOCAL);
  return desired;
}

export function lacksProbe({ rules }: Desired): boolean {
  return rules.some(({ probe }) => !probe);
}

function pinsOf(service: PlannedService, settings: Settings, family: IpFamily): Pins {
  const fromSpec = canonicalIp(service.spec.loadBalancerIP ?? '');
  const address = settings[family === 'IPv4' ? 'azure-load-balancer-ipv4' : 'azure-load-balancer-ipv6'];
  const pick = (key: 'azure-pip-name' | 'azure-pip-prefix-id'): string | undefined =>
    family === 'IPv4'
      ? settings[key]
      : (settings[`${key}-ipv6`] ?? (service.spec.ipFamilies?.length === 1 ? settings[key] : undefined));
  return {
    publicIpName: pick('azure-pip-name'),
    prefixId: pick('azure-pip-prefix-id'),
    address: address ?? (fromSpec && familyOf(fromSpec) === family ? fromSpec : undefined),
  };
}

/** Finds Services by their name or mark, or by an address or a public IP's name that they show or ask for. */
export const servicesWith = lookupBy(({ name, names, published, pins, settings }: Desired) => [
  name,
  names.mark,
  ...published,
  ...(settings['azure-additional-public-ips'] ?? []),
  ...Object.values(pins).flatMap(({ address, publicIpName }) => [address, publicIpName]),
]);

export function isPublished({ published }: Desired, address: string | undefined): boolean {
  return address !== undefined && published.includes(address);
}

/** Whether its status shows the address as that of a frontend, and not as an additional one. */
export function isServedAt(desired: Desired, address: string | undefined): boolean {
  return isPublished(desired, address) && !desired.settings['azure-additional-public-ips']?.includes(address ?? '');
}

/** Azure has no floating IP on an internal IPv6 frontend. */
export function floatsIn({ floatingIp, isInternal }: Desired, family: IpFamily): boolean {
  return floatingIp && !(isInternal && family === 'IPv6');
}

function oneForAllPorts([first, ...others]: Desired['rules']): Desired['rules'] {
  return first ? [{ port: first.port, probe: [first, ...others].find(({ probe }) => probe)?.probe }] : [];
}

function rangesOf({ spec }: PlannedService, settings: Settings): { ranges: string[]; problem?: string } {
  const annotated = RANGE_KEYS.flatMap((key) => settings[key] ?? []);
  const given = spec.loadBalancerSourceRanges ?? [];
  const ranges = [...annotated, ...given.flatMap((range) => network.parse(range.trim()) ?? [])];
  const malformed = given.find((range) => network.parse(range.trim()) === undefined);
  if (malformed !== undefined)
    return {
      ranges,
      problem: `spec.loadBalancerSourceRanges holds "${malformed}". Each entry must be ${network.expected}.`,
    };
  if (annotated.length === 0 || given.length === 0) return { ranges };
  return {
    ranges,
    problem: 'Source ranges are given both in spec.loadBalancerSourceRanges and in an annotation. Keep one.',
  };
}

function* conflictsIn(desired: Desired, config: Config): Iterable<string> {
  const { service, settings, isInternal, families, rules } = desired;
  const { loadBalancerIP } = service.spec;
  if (loadBalancerIP && !canonicalIp(loadBalancerIP)) yield 'spec.loadBalancerIP must be an IP address.';
  if (!isInternal && rules.some(({ port }) => port.protocol === 'SCTP'))
    yield `SCTP needs an internal load balancer. Set ${PREFIX}azure-load-balancer-internal, or remove the port.`;
  const needsNodePorts = !desired.highAvailability && families.some((family) => !floatsIn(desired, family));
  if (needsNodePorts && rules.some(({ port }) => !port.nodePort))
    yield 'Without floating IP, traffic goes to node ports. Set spec.allocateLoadBalancerNodePorts to true.';
  if (!settings['azure-pls-create']) return;
  const subject = `${PREFIX}azure-pls-create`;
  if (!isInternal && desired.floatingIp) yield `${subject} needs an internal load balancer, or floating IP off.`;
  if (!families.includes('IPv4')) yield `${subject} needs IPv4.`;
  if (usesAddressPools(config))
    yield `${subject} needs loadBalancerBackendPoolConfigurationType "nodeIPConfiguration".`;
  if (
    (settings['azure-pls-ip-configuration-ip-address']?.length ?? 0) >
    settings['azure-pls-ip-configuration-ip-address-count']
  )
    yield `${PREFIX}azure-pls-ip-configuration-ip-address lists more addresses than its -count allows. Raise the count.`;
}

function spellingWarnings({ service, isInternal }: Desired): Event[] {
  const key = `${PREFIX}azure-load-balancer-internal`;
  const written = service.metadata.annotations?.[key];
  if (!isInternal || written === 'true') return [];
  const message = `${key} is ${quoted(written ?? '')}, which counts as true here, but upstream would build a public load balancer for it. Write "true".`;
  return [{ reason: 'AmbiguousAnnotation', message }];
}

function tagWarnings({ metadata }: PlannedService): Event[] {
  const key = `${PREFIX}azure-pip-tags`;
  const [stray] = strayEntries(metadata.annotations?.[key]);
  const message = `The entry ${quoted(stray ?? '')} of ${key} is left out. Write each as key=value.`;
  return stray === undefined ? [] : [{ reason: 'MalformedTag', message }];
}
