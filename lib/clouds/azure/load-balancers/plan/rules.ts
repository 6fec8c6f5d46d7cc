import type { IpFamily } from '../../../../config/ip.js';
import { added, changed, type DiffLine, removed } from '../../../shared/diff.js';
import { named, nameIn, same } from '../../arm/ids.js';
import {
  type Child,
  type Frontend,
  type LoadBalancer,
  poolsOf,
  type Probe,
  type Rule,
  withProperties,
} from '../../arm/resources.js';
import { floatsIn } from './desired.js';
import { byFrontendName, byMark, byName, byPoolName, byProbeName } from './lookups.js';
import { hasOwnPool } from './members.js';
import { childId, clusterPool, frontendId, isClusterPool, type Names, poolId, SHARED_PROBE } from './names.js';
import { invalid, type ServicePlan, refused } from './service-plan.js';

const PROTOCOLS = { TCP: 'Tcp', UDP: 'Udp', SCTP: 'All' } as const;
const FAMILIES = ['IPv4', 'IPv6'] as const;

/** A frontend that a Service's rules are to be on. */
export interface FamilyFrontend {
  family: IpFamily;
  frontend: Frontend;
}

export interface Edited {
  next: LoadBalancer;
  diff: DiffLine[];
}

function poolNameOf(plan: ServicePlan, family: IpFamily): string {
  return hasOwnPool(plan) ? plan.desired.names.localPool(family) : clusterPool(plan.context.config, family);
}

/** Every entry of any kind that needs the frontend. */
export function usersOf({ properties }: LoadBalancer, frontend: Frontend): { name: string }[] {
  const isIt = (reference: { id: string } | undefined): boolean => same(nameIn(reference?.id ?? ''), frontend.name);
  const { loadBalancingRules, inboundNatRules, inboundNatPools, outboundRules = [] } = properties;
  return [
    ...[loadBalancingRules, inboundNatRules, inboundNatPools].flatMap((rules) => byFrontendName(rules, frontend.name)),
    ...outboundRules.filter((rule) => rule.properties.frontendIPConfigurations?.some(isIt)),
  ];
}

/** The load balancer with the Service's rules, probes and pools for these frontends, and no others of its own. */
export function withRules(plan: ServicePlan, balancer: LoadBalancer, familyFrontends: FamilyFrontend[]): Edited {
  const wanted = familyFrontends.flatMap((familyFrontend) => entriesFor(plan, balancer, familyFrontend));
  const rules = wanted.map(({ rule }) => rule);
  const probes = new Map(wanted.flatMap(({ probe }) => (probe ? [[probe.name, probe] as const] : [])));
  for (const rule of rules) refuseClash(plan.desired.names, balancer, rule);
  const edited = replaceEntries(plan.desired.names, balancer, { rules, probes: [...probes.values()] });
  for (const name of new Set(rules.flatMap(poolsOf))) addPool(plan, edited, name);
  return edited;
}

interface Entries {
  rules?: Rule[];
  probes?: Probe[];
  /** The names of pools that the Service is recorded to own. They go unless a rule uses them. */
  pools?: string[];
}

export function replaceEntries(
  names: Names,
  balancer: LoadBalancer,
  { rules: wantedRules = [], probes: wantedProbes = [], pools = [] }: Entries = {},
): Edited {
  const { loadBalancingRules = [], probes = [], backendAddressPools = [] } = balancer.properties;
  const diff: DiffLine[] = [];
  const ownRules = byMark(loadBalancingRules, names.mark);
  const { entries: rules, replaced: dropped } = merge('rule', loadBalancingRules, wantedRules, ownRules, diff);
  const isProbedBy = (some: Rule[], { name }: Probe): boolean => byProbeName(some, name).length > 0;
  const goingProbes = [
    ...byMark(probes, names.mark),
    ...byName(probes, SHARED_PROBE).filter((probe) => isProbedBy(dropped, probe)),
  ].filter((probe) => !named(wantedProbes, probe.name) && !isProbedBy(rules, probe));
  // A pool is not ours for its name alone: a rule of the Service must have used it.
  const poolsBefore = dropped
    .flatMap(poolsOf)
    .filter((name) => FAMILIES.some((family) => same(name, names.localPool(family))));
  const unused = [...poolsBefore, ...pools].filter((name) => byPoolName(rules, name).length === 0);
  const next = withProperties(balancer, {
    loadBalancingRules: rules,
    probes: merge('probe', probes, wantedProbes, goingProbes, diff).entries,
    backendAddressPools: merge('pool', backendAddressPools, [], byName(backendAddressPools, ...unused), diff).entries,
  });
  return { next, diff };
}

function entriesFor(
  plan: ServicePlan,
  balancer: LoadBalancer,
  { family, frontend }: FamilyFrontend,
): { rule: Rule; probe?: Probe }[] {
  const { desired, context } = plan;
  const { names, settings, highAvailability, service } = desired;
  const floats = floatsIn(desired, family);
  return desired.rules.map(({ port, probe: spec }) => {
    const probe = spec && {
      name: spec.namedAfter ? names.rule(spec.namedAfter, family) : SHARED_PROBE,
      properties: spec.properties,
    };
    const protocol = highAvailability ? 'All' : PROTOCOLS[port.protocol];
    const resets = protocol === 'Tcp' || highAvailability;
    const properties = {
      protocol,
      frontendPort: highAvailability ? 0 : port.port,
      backendPort: highAvailability ? 0 : floats ? port.port : (port.nodePort ?? 0),
      enableFloatingIP: floats,
      loadDistribution: service.spec.sessionAffinity === 'ClientIP' ? 'SourceIP' : 'Default',
      ...(resets && { enableTcpReset: !settings['azure-load-balancer-disable-tcp-reset'] }),
      idleTimeoutInMinutes: settings['azure-load-balancer-tcp-idle-timeout'],
      disableOutboundSnat: context.config.disableOutboundSNAT,
      frontendIPConfiguration: { id: frontendId(balancer, frontend) },
      backendAddressPool: { id: poolId(balancer, poolNameOf(plan, family)) },
      probe: probe && { id: childId(balancer, 'probes', probe.name) },
    };
    return { rule: { name: names.rule(port, family), properties }, probe };
  });
}

function refuseClash(names: Names, { properties }: LoadBalancer, { properties: wanted }: Rule): void {
  const frontendName = nameIn(wanted.frontendIPConfiguration?.id ?? '');
  const neighbours = [properties.loadBalancingRules, properties.inboundNatRules].flatMap((rules) =>
    byFrontendName(rules, frontendName),
  );
  const clash = neighbours.find((rule) => {
    const { frontendIPConfiguration, frontendPort, protocol } = rule.properties;
    if (names.owns(rule) || !same(frontendIPConfiguration?.id, wanted.frontendIPConfiguration?.id)) return false;
    const protocolsMeet = same(protocol, wanted.protocol) || same(protocol, 'All') || wanted.protocol === 'All';
    return protocolsMeet && (frontendPort === wanted.frontendPort || frontendPort === 0 || wanted.frontendPort === 0);
  });
  if (clash)
    throw invalid(
      `Port ${wanted.frontendPort} of its address is taken by the rule ${clash.name}. Use another port or another address.`,
    );
}

function addPool({ desired, context }: ServicePlan, edited: Edited, name: string): void {
  const { backendAddressPools = [], loadBalancingRules = [] } = edited.next.properties;
  if (byName(backendAddressPools, name).length === 0) {
    edited.next = withProperties(edited.next, {
      backendAddressPools: [...backendAddressPools, { name, properties: {} }],
    });
    edited.diff.push(added(`pool ${name}`));
  }
  if (isClusterPool(context.config, name)) return;
  const stranger = byPoolName(loadBalancingRules, name).find((rule) => !desired.names.owns(rule));
  if (stranger)
    throw refused(
      'PoolNameTaken',
      `The pool ${name} serves the rule ${stranger.name}, which is not this Service's. Rename the Service or the pool.`,
    );
}

/**
 * Keeps the order, and every field that `wanted` does not set. Those in `going` go unless they are wanted. With no
 * change it gives back the same list, whose indexes then still hold.
 */
function merge<Entry extends Child<object>>(
  kind: string,
  current: Entry[],
  wanted: Entry[],
  going: Entry[],
  diff: DiffLine[],
): { entries: Entry[]; replaced: Entry[] } {
  const successors = new Map<Entry, Entry[]>();
  for (const entry of byName(current, ...[...wanted, ...going].map(({ name }) => name))) {
    const twin = named(wanted, entry.name);
    const fields = twin ? differences(entry.properties, twin.properties) : [];
    if (twin && fields.length === 0) continue;
    diff.push(twin ? changed(`${kind} ${entry.name}: ${fields.join(', ')}`) : removed(`${kind} ${entry.name}`));
    // ARM echoes a rule's pool under a second key, which would contradict a new one.
    const echo = fields.includes('backendAddressPool') ? { backendAddressPools: undefined } : {};
    successors.set(entry, twin ? [withProperties(entry, { ...twin.properties, ...echo })] : []);
  }
  const missing = wanted.filter(({ name }) => byName(current, name).length === 0);
  diff.push(...missing.map(({ name }) => added(`${kind} ${name}`)));
  const kept = successors.size > 0 ? current.flatMap((entry) => successors.get(entry) ?? [entry]) : current;
  return { entries: missing.length > 0 ? [...kept, ...missing] : kept, replaced: [...successors.keys()] };
}

function differences(current: object, wanted: object): string[] {
  const comparable = (key: string, value: unknown): unknown => {
    if (typeof value === 'object' && value !== null && 'id' in value) return String(value.id).toLowerCase();
    return typeof value === 'string' && key !== 'requestPath' ? value.toLowerCase() : value || undefined;
  };
  return Object.entries(wanted).flatMap(([key, value]) =>
    comparable(key, Reflect.get(current, key)) === comparable(key, value) ? [] : key,
  );
}
