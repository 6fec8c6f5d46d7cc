import { canonicalCidr, cidrContains, familyOf, type IpFamily } from '../../../../config/ip.js';
import type { OwnedEntries } from '../../../../model/plan.js';
import { entryList } from '../../../../model/record-size.js';
import { TAGS_CHANGED } from '../../../shared/diff.js';
import { nameIn, networkId, same } from '../../arm/ids.js';
import { isBusy, type Rule, type SecurityGroup } from '../../arm/resources.js';
import type { Config } from '../../config.js';
import { lookupBy } from '../../memo.js';
import { tagged } from '../../tags.js';
import { type Draft, KINDS, type PlanContext } from './context.js';
import { type Desired, floatsIn, isPublished } from './desired.js';
import { frontendsIn, frontendsOf } from './frontends.js';
import { byMark, byName } from './lookups.js';
import { markIn } from './names.js';
import { managedAddresses } from './public-ips.js';
import { mergeRanges } from './ranges.js';
import { usersOf } from './rules.js';
import { type Access, type Grant, keepsClientsOut, type Port, SecurityRules } from './security-rules.js';
import { invalid, type ServicePlan } from './service-plan.js';

/** One owned entry lists the addresses that the Service has in the security group, so that none is forgotten. */
export const DESTINATIONS_KEY = 'security-destinations';
/** The kind under which discovery lists those addresses, each with the ID `<mark>/<address>`. */
export const DESTINATION = 'security rule destination';
const PROTOCOLS = { TCP: 'Tcp', UDP: 'Udp', SCTP: '*' } as const;
const CLOSED: Access = { grants: [], deniesOthers: false, denied: [] };
const PROBES = 'AzureLoadBalancer';

/** By the families in which a Service may have entries at the Nodes' addresses. */
const byFamilyAtNodes = lookupBy((desired: Desired) =>
  (['IPv4', 'IPv6'] as const).filter((family) => !floatsIn(desired, family) || !desired.isAccessValid),
);

export interface Destinations {
  /** These get what the Service asks for. */
  open: string[];
  /** These are in use but cannot be brought in line just now, so they are only ever narrowed. */
  lingering: string[];
}

/** Whether the security group has a part in the Service. If so, the group must exist. */
export function checkSecurityGroup({ context, desired }: ServicePlan): void {
  const needsIt = desired.families
    .map((family) => wantedAccess(desired, family))
    .some(({ grants, deniesOthers }) => grants.length > 0 || deniesOthers);
  if (!needsIt || securityGroupOf(context)) return;
  const name = context.config.securityGroupName;
  throw invalid(
    name
      ? `There is no network security group ${name}. Create it, or correct azure.json.`
      : 'azure.json has no securityGroupName. Add it.',
  );
}

export function securityGroupId(config: Config): string | undefined {
  const { securityGroupName: name, securityGroupResourceGroup: group } = config;
  return name && networkId(config, group, `networkSecurityGroups/${name}`);
}

function securityGroupOf(context: PlanContext): Draft<SecurityGroup> | undefined {
  const id = securityGroupId(context.config);
  const current = id ? context.facts.get<SecurityGroup>(id) : undefined;
  return current && context.draft(KINDS.securityGroup, current);
}

/** Gives these addresses the Service's access. True if they have it already. */
export function openAccess(plan: ServicePlan, addresses: string[]): boolean {
  return editAccess(plan, (rules) => {
    for (const address of addresses)
      rules.set(address, sharedAccess(plan, rules, address, accessAt(plan, rules, address)));
  });
}

/** Whether a client that the Service now keeps out may still be let in on one of these ports. Ask before `openAccess`. */
export function mayAdmitOthers(plan: ServicePlan, addresses: string[], ports: string[]): boolean {
  const draft = securityGroupOf(plan.context);
  if (!draft || ports.length === 0 || !isRestricted(plan.desired)) return false;
  const rules = new SecurityRules(draft.next);
  const admitted = ({ grants }: Access): string[] =>
    grants.flatMap(({ protocol, port, sources }) =>
      ports.includes(port) ? sources.map((source) => `${protocol} ${port} ${source}`.toLowerCase()) : [],
    );
  return addresses.some((address) => {
    const wanted = admitted(sharedAccess(plan, rules, address, accessAt(plan, rules, address)));
    // A group that is being written already shows the rules that it is to have.
    return admitted(rules.accessTo(address)).some((each) => isBusy(draft.current) || !wanted.includes(each));
  });
}

/** Closes every other address that the Service has had. True once none is left. */
export function closeAccess(plan: ServicePlan, { open, lingering }: Destinations): boolean {
  const { desired } = plan;
  const kept = new Set([...open, ...lingering]);
  const former = formerAddresses(plan).filter((address) => !kept.has(address));
  const stale: string[] = [];
  const isDone = editAccess(plan, (rules) => {
    for (const address of former) {
      const lines = rules.diff.length;
      rules.set(address, sharedAccess(plan, rules, address, CLOSED));
      if (rules.diff.length > lines) stale.push(address);
    }
    // A node port that it has given up can be another Service's at any time.
    const opensNodePorts = (address: string): boolean =>
      !desired.floatingIp && !desired.isInternal && plan.context.nodeAddresses.has(address);
    for (const address of desired.mayNarrow ? lingering : [])
      if (isRestricted(desired) || opensNodePorts(address)) narrow(plan, rules, address);
  });
  // An unanswered write may yet open a former address. The engine keeps a released entry for that long.
  const mayReopen = kept.size > 0 && (plan.owned[DESTINATIONS_KEY]?.inFlightUntil ?? 0) > plan.context.facts.now;
  const noted = entryList([...stale, ...kept, ...(isDone && !mayReopen ? [] : former)]);
  if (noted)
    plan.claims.set(DESTINATIONS_KEY, { entryKey: DESTINATIONS_KEY, kind: 'security rule destinations', id: noted });
  else plan.releasedKeys.add(DESTINATIONS_KEY);
  return isDone;
}

/** Where traffic for these frontend addresses arrives, as the security group sees it. */
export function destinationsOf(
  { desired }: ServicePlan,
  frontendAddresses: string[],
  nodeAddresses: () => string[],
): string[] {
  if (frontendAddresses.length === 0) return [];
  const additional = desired.settings['azure-additional-public-ips'] ?? [];
  return [...new Set(frontendAddresses.map(familyOf))].flatMap((family) =>
    [...(floatsIn(desired, family) ? frontendAddresses : nodeAddresses()), ...additional].filter(
      (address) => familyOf(address) === family,
    ),
  );
}

export function notedAddresses({ owned }: { owned: OwnedEntries }): string[] {
  const { [DESTINATIONS_KEY]: listed, ...others } = owned;
  // Release 0.1.0 gave each address that discovery found an entry of its own.
  const found = Object.values(others).flatMap(({ kind, id }) => (kind === DESTINATION && id ? nameIn(id) : []));
  return [...(listed?.id?.split(',') ?? []), ...found];
}

function editAccess(plan: ServicePlan, edit: (rules: SecurityRules) => void): boolean {
  const draft = securityGroupOf(plan.context);
  if (!draft) return true;
  const rules = new SecurityRules(draft.next);
  edit(rules);
  // Upstream wrote one rule per Service until 1.28, and never removes those. Left there, they would undo a narrowing.
  if (rules.diff.length > 0 || !plan.isWanted) rules.drop((rule) => plan.desired.names.owns(rule));
  const next = plan.isWanted ? tagged(draft.next, plan.context.config) : draft.next;
  const diff = next === draft.next ? rules.diff : [...rules.diff, TAGS_CHANGED];
  if (diff.length > 0) plan.edit(draft, { ...rules.result(), tags: next.tags }, diff);
  draft.narrows ||= plan.isWanted && rules.diff.some(keepsClientsOut);
  return plan.watch(draft) && diff.length === 0;
}

function formerAddresses(plan: ServicePlan): string[] {
  const { context, desired } = plan;
  const frontends = context.balancers.flatMap(({ draft }) => frontendsOf(plan, draft.current));
  const usedNodes = context.balancers
    .flatMap(({ draft }) => byMark(draft.current?.properties.loadBalancingRules, desired.names.mark))
    .some((rule) => !rule.properties.enableFloatingIP);
  return [
    ...new Set([
      ...notedAddresses(plan),
      ...frontends.flatMap((frontend) => context.addressOf(frontend) ?? []),
      ...(plan.attempt(() => managedAddresses(plan)) ?? []),
      ...(frontends.length > 0 ? (desired.settings['azure-additional-public-ips'] ?? []) : []),
      ...(usedNodes ? context.nodeAddresses : []),
    ]),
  ];
}

/** The port at which a rule's traffic arrives. */
export function portOf({ properties: { protocol, backendPort } }: Rule): Port {
  return { protocol: same(protocol, 'All') ? '*' : protocol, port: String(backendPort) };
}

export function has(ports: Port[], { protocol, port }: Port): boolean {
  return ports.some((each) => each.port === port && same(each.protocol, protocol));
}

function isRestricted({ ranges, settings }: Desired): boolean {
  return ranges.length > 0 || Boolean(settings['azure-allowed-service-tags']?.length);
}

/** Where its traffic of this family arrives. At a Node's address, that can only be a node port. */
export function portsOf(desired: Desired, family: IpFamily, isNode = false): Port[] {
  return (desired.service.spec.ports ?? []).flatMap(({ protocol, port, nodePort }) => {
    const target = floatsIn(desired, family) && !isNode ? port : nodePort;
    return target ? [{ protocol: PROTOCOLS[protocol], port: String(target) }] : [];
  });
}

function wantedAccess(desired: Desired, family: IpFamily, isNode = false, denies = desired.deniesOthers): Access {
  const { settings, ranges, isInternal } = desired;
  if (settings['azure-disable-load-balancer-nsg-rule']) return CLOSED;
  const tags = settings['azure-allowed-service-tags'] ?? [];
  const isOpen = !isRestricted(desired) && !isInternal;
  const sourceSets = [
    ...tags.map((tag) => [tag]),
    mergeRanges(ranges.filter((range) => familyOf(range) === family)),
    isOpen ? ['Internet'] : [],
  ];
  const ports = portsOf(desired, family, isNode);
  const grants = sourceSets.flatMap((sources) =>
    sources.length > 0 ? ports.map((port) => ({ ...port, sources, bundle: desired.names.mark })) : [],
  );
  // A Node's other ports belong to the kubelet, the other Nodes and other Services.
  return { grants, deniesOthers: denies && !isNode, denied: denies && isNode ? ports : [] };
}

/** What the Service asks for at one address. */
function accessAt({ context, desired }: ServicePlan, rules: SecurityRules, address: string): Access {
  const [family, isNode] = [familyOf(address), context.nodeAddresses.has(address)];
  const current = desired.keepsDenial ? rules.accessTo(address) : CLOSED;
  const wasDenied = current.deniesOthers || portsOf(desired, family, isNode).some((port) => has(current.denied, port));
  return wantedAccess(desired, family, isNode, desired.deniesOthers || wasDenied);
}

/** The Service's own access, and what the other Services on that address have there already. */
function sharedAccess(plan: ServicePlan, rules: SecurityRules, address: string, own: Access): Access {
  const current = rules.accessTo(address);
  if (current.grants.length + current.denied.length === 0 && !current.deniesOthers && own === CLOSED) return own;
  const [family, isNode] = [familyOf(address), plan.context.nodeAddresses.has(address)];
  const portsHere = (service: Desired): Port[] => portsOf(service, family, isNode);
  const sharers = sharersOf(plan, address);
  const ownPorts = own === CLOSED ? [] : portsHere(plan.desired);
  const foreignPorts = foreignPortsAt(plan, address);
  const theirPorts = [...sharers.flatMap(portsHere), ...foreignPorts];
  const isTheirs = (port: Port): boolean => has(theirPorts, port) && !has(ownPorts, port);
  const settled = sharers.filter((other) => other.isAccessValid && isPublished(other, address));
  const theirs = settled.map((other) => wantedAccess(other, family, isNode));
  // Upstream denies every port of a Node. That stays until each Service that relies on it has its own ports denied.
  const isGuardedByPort = (other: Desired): boolean =>
    isNode && (!other.families.includes(family) || portsHere(other).every((port) => has(current.denied, port)));
  const reliesOnDenial = (other: Desired): boolean =>
    !other.isAccessValid || ((other.deniesOthers || other.keepsDenial) && !isGuardedByPort(other));
  // Health probes go to the same node ports, and Azure's own rule for them comes after ours.
  const probed = own.denied.filter(({ protocol }) => same(protocol, PROTOCOLS.TCP));
  const grants: Grant[] = [
    ...own.grants,
    ...probed.map((port) => ({ ...port, sources: [PROBES] })),
    ...current.grants.filter(isTheirs),
    ...theirs.flatMap((access) => access.grants.filter((grant) => has(ownPorts, grant))),
  ];
  return {
    // Upstream gives each Service its own rule. Each would list every Node, and a group takes only 4,000 addresses.
    grants: isNode ? grants.map((grant) => ({ ...grant, bundle: undefined })) : grants,
    denied: [...own.denied, ...current.denied.filter(isTheirs)],
    deniesOthers:
      [own, ...theirs].some(({ deniesOthers }) => deniesOthers) ||
      (current.deniesOthers && sharers.some(reliesOnDenial)) ||
      (current.deniesOthers && current.grants.some((grant) => has(foreignPorts, grant))),
  };
}

/** The ports at an address of rules whose Service is not in the cluster: held orphans', or another cluster's. */
function foreignPortsAt({ context, desired }: ServicePlan, address: string): Port[] {
  return context.balancers.flatMap(({ draft: { next } }) =>
    context
      .foreignAmong(next.properties.loadBalancingRules ?? [])
      .filter((rule) => !desired.names.owns(rule))
      .filter(({ properties }) => {
        const [frontend] = byName(frontendsIn(next), nameIn(properties.frontendIPConfiguration?.id ?? ''));
        return !properties.enableFloatingIP || (frontend && context.addressOf(frontend) === address);
      })
      .map(portOf),
  );
}

function sharersOf(plan: ServicePlan, address: string): Desired[] {
  const { context } = plan;
  const family = familyOf(address);
  if (context.nodeAddresses.has(address)) return plan.othersAmong(byFamilyAtNodes(context.desiredServices, family));
  const familyFrontends = context.balancers.flatMap(({ draft: { next } }) =>
    context
      .byAddress(frontendsIn(next), address)
      .map((frontend) => ({ frontend, entries: [frontend, ...usersOf(next, frontend)] })),
  );
  const handles = familyFrontends.flatMap(({ frontend, entries }) => [
    nameIn(frontend.properties.publicIPAddress?.id ?? ''),
    ...entries.map((entry) => markIn(entry)),
  ]);
  return plan.othersWith(address, ...handles).filter((other) => {
    if (isPublished(other, address) || other.settings['azure-additional-public-ips']?.includes(address)) return true;
    const pins = other.pins[family];
    return familyFrontends.some(({ frontend, entries }) => {
      const publicId = frontend.properties.publicIPAddress?.id;
      if (other.isInternal === Boolean(publicId)) return false;
      return (
        entries.some((entry) => other.names.owns(entry)) ||
        pins.address === address ||
        same(pins.publicIpName, nameIn(publicId ?? ''))
      );
    });
  });
}

/** Whether only internal frontends of the Service lead to this address, whatever its annotation says now. */
function isBuiltInternal(plan: ServicePlan, address: string): boolean {
  const { context } = plan;
  const isNode = context.nodeAddresses.has(address);
  const leading = context.balancers.filter(({ draft }) =>
    frontendsOf(plan, draft.next).some((frontend) => isNode || context.addressOf(frontend) === address),
  );
  return leading.length > 0 && leading.every(({ isInternal }) => isInternal);
}

/** Keeps of the wanted access only what is allowed already. */
function narrow(plan: ServicePlan, rules: SecurityRules, address: string): void {
  const { desired } = plan;
  const current = rules.accessTo(address);
  const wanted = accessAt(plan, rules, address);
  const covers = (outer: string, inner: string): boolean =>
    same(outer, inner) ||
    outer === 'Internet' ||
    (Boolean(canonicalCidr(inner) && canonicalCidr(outer)) && cidrContains(outer, inner));
  const isInternal = desired.isInternal || isBuiltInternal(plan, address);
  const grants = wanted.grants.flatMap((grant) => {
    const allowed = current.grants
      .filter(({ protocol, port }) => port === grant.port && same(protocol, grant.protocol))
      .flatMap(({ sources }) => sources);
    const wasOpen = isInternal && !current.deniesOthers && !has(current.denied, grant);
    const inner = grant.sources.filter((source) => wasOpen || allowed.some((outer) => covers(outer, source)));
    const sources = [
      ...new Set([...inner, ...allowed.filter((source) => grant.sources.some((outer) => covers(outer, source)))]),
    ];
    return sources.length > 0 ? [{ ...grant, sources }] : [];
  });
  const ports = portsOf(desired, familyOf(address), true);
  const denied = [...wanted.denied, ...current.denied.filter((port) => has(ports, port))];
  const deniesOthers = wanted.deniesOthers || current.deniesOthers;
  rules.set(address, sharedAccess(plan, rules, address, { grants, denied, deniesOthers }));
}
