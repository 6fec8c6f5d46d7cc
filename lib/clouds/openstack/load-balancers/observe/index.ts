import { familyOf } from '../../../../config/ip.js';
import { messageOf, RequestError, unlessNotFound } from '../../../../model/errors.js';
import { fixedIpOf, type Port } from '../../ports.js';
import { serverIdOf } from '../../provider-id.js';
import { barbicanPath } from '../../value-types.js';
import { lackOf } from '../plan/capabilities.js';
import type { Desired } from '../plan/desired.js';
import { staysAsItIs } from '../plan/listeners.js';
import { hasOurTags, isAnotherClusters } from '../plan/names.js';
import { isOvn } from '../plan/ovn/provider.js';
import {
  type FloatingIp,
  heldLoadBalancerIds,
  isBusy,
  type Listener,
  type LoadBalancer,
  type LoadBalancerTree,
  type Member,
  REPLACED_FLOATING_IP,
  type SecurityGroup,
  sharedEntryKey,
  ENTRY_KEYS,
} from '../plan/resources.js';
import { publishedAddresses } from '../plan/status.js';
import { findBackendSubnets } from './backend-subnets.js';
import type { Inventory } from './inventory.js';
import { placeVip, unseenSubnet } from './placement.js';
import { findStrayPorts } from './stray-ports.js';

/** Everything that might be a Service's. Whether it is, is for the planner to prove. */
export interface Found {
  octaviaMinor: number;
  /** A partial read, in which no load balancer shows its pools. */
  withoutPools?: boolean;
  /** An owned ID that is missing here got a not-found answer. The same goes for the next two. */
  loadBalancers: LoadBalancerTree[];
  floatingIps: FloatingIp[];
  /** The one that is recorded as owned comes first. */
  securityGroups: SecurityGroup[];
  /** The members' ports, and every port that has one of those groups. */
  ports: Port[];
  /** The ID annotation names no load balancer of this project. */
  annotatedIsMissing: boolean;
  certificateProblem?: string;
  /** What refused creates left behind. */
  strayPorts: Port[];
  /** Read only for a Service that may need a new load balancer. */
  vipNetwork?: ObservedVipNetwork;
  /** The subnet that the configuration gives the members is of the other family, so the Nodes' own stands in. */
  memberSubnetMisfits?: boolean;
  /** The rest is looked up only where it is needed, and the configuration leaves it open. */
  nodeSubnetId?: string;
  /** By address. OVN looks for each member on the subnet that it is given. */
  backendSubnets?: ReadonlyMap<string, string>;
  memberCidr?: string;
  externalNetworkId?: string;
  floatingSubnetIds?: string[];
}

interface ObservedVipNetwork {
  vipSubnetId?: string;
  problems: string[];
  vipPorts: Port[];
}

export async function observeService(
  desired: Desired,
  inventory: Inventory,
  { octaviaMinor, withoutPools }: Pick<Found, 'octaviaMinor' | 'withoutPools'>,
): Promise<Found> {
  const { names, wanted, annotatedId } = desired;
  const hasTags = lackOf('tags', { minor: octaviaMinor, provider: '' }) === undefined;
  const [candidates, tagged] = await Promise.all([
    findLoadBalancers(desired, inventory, hasTags),
    inventory.floatingIps.where({ tags: names.serviceTag }, (each) => hasOurTags(each, names)),
  ]);
  const usable = candidates.filter((each) => each.name !== names.loadBalancer || !isAnotherClusters(each, names));
  const [floatingIps, securityGroups] = await Promise.all([
    findFloatingIps(desired, usable, tagged, inventory),
    findSecurityGroups(desired, inventory),
  ]);
  const hasItsAddress = ({ vip_port_id }: LoadBalancer): boolean =>
    floatingIps.some(
      (each) =>
        each.port_id === vip_port_id &&
        each.floating_ip_address === (desired.requestedAddress ?? each.floating_ip_address),
    );
  const needsAddress = wanted && !desired.internal && !(usable.length > 0 && usable.every(hasItsAddress));

  const loadBalancers = await Promise.all(
    candidates.map(async (each): Promise<LoadBalancerTree> => {
      const onlyWaits = each.provisioning_status === 'PENDING_DELETE' || (wanted && isBusy(each) && !needsAddress);
      const isNeeded = usable.includes(each) && !(onlyWaits && hasOurTags(each, names));
      // Nothing can be written to a load balancer in the making, and its floating IP waits only on what listeners let in.
      const isInTheMaking = wanted && each.provisioning_status === 'PENDING_CREATE' && hasOurTags(each, names);
      if (isNeeded && (isInTheMaking || withoutPools))
        return { ...each, children: { listeners: await inventory.listeners(each), pools: [] } };
      // Proving that it is ours can take the members' subnets.
      const isProven = hasOurTags(each, names) || heldLoadBalancerIds(desired.owned).includes(each.id);
      const suffices = isProven
        ? (listener: Listener, members: Member[]) => staysAsItIs(desired, listener, members)
        : undefined;
      return isNeeded ? { ...each, children: await inventory.children(each, suffices) } : each;
    }),
  );
  const mayCreate = wanted && !candidates.some((each) => isInUseBy(desired, each));
  const memberSubnet = wanted ? await findMemberSubnet(desired, usable, mayCreate, inventory) : {};
  const leavesSubnetsOpen = wanted && (!desired.namesMemberSubnet || memberSubnet.memberSubnetMisfits);
  const mayWriteOvnMembers =
    (mayCreate && isOvn({ provider: desired.conf['lb-provider'] })) ||
    loadBalancers.some((each) => isOvn(each) && each.children && !isBusy(each));
  const [vipNetwork, strayPorts, backendSubnets] = await Promise.all([
    mayCreate ? observeVipNetwork(desired, memberSubnet.nodeSubnetId, inventory) : undefined,
    findStrayPorts(desired, inventory),
    leavesSubnetsOpen && mayWriteOvnMembers ? findBackendSubnets(desired, inventory) : undefined,
  ]);
  return {
    vipNetwork,
    strayPorts,
    backendSubnets,
    octaviaMinor,
    withoutPools,
    loadBalancers,
    floatingIps,
    securityGroups,
    ports: await findPorts(desired, securityGroups, inventory),
    annotatedIsMissing: annotatedId !== undefined && !candidates.some(({ id }) => id === annotatedId),
    ...memberSubnet,
    ...(needsAddress ? await findFloatingSources(desired, inventory) : {}),
    certificateProblem: wanted ? await checkCertificate(desired, loadBalancers, inventory) : undefined,
  };
}

async function findLoadBalancers(
  { names, owned, annotatedId, wanted }: Desired,
  inventory: Inventory,
  hasTags: boolean,
): Promise<LoadBalancer[]> {
  const found = new Map<string, LoadBalancer>();
  const add = (list: (LoadBalancer | undefined)[]): void => {
    for (const each of list) if (each && each.provisioning_status !== 'DELETED') found.set(each.id, each);
  };
  const named = (name: string): Promise<LoadBalancer[]> =>
    inventory.loadBalancers.where({ name }, (each) => each.name === name);
  const heldIds = heldLoadBalancerIds(owned);

  add(await named(names.loadBalancer));
  for (const id of heldIds) if (!found.has(id)) add([await inventory.loadBalancers.byId(id)]);
  if (annotatedId !== undefined && !found.has(annotatedId)) add([await findAnnotated(annotatedId, inventory)]);
  if (!wanted || !heldIds.some((id) => found.has(id))) {
    const marks = [names.serviceTag, names.loadBalancer];
    const isMarked = ({ tags = [] }: LoadBalancer): boolean => marks.some((mark) => tags.includes(mark));
    const tagged = hasTags ? inventory.loadBalancers.where({ 'tags-any': marks.join() }, isMarked) : [];
    add((await Promise.all([tagged, named(names.legacy)])).flat());
  }
  return [...found.values()];
}

/** A Service copied from another project names a load balancer that Octavia forbids, or shows to an administrator. */
async function findAnnotated(id: string, inventory: Inventory): Promise<LoadBalancer | undefined> {
  try {
    const loadBalancer = await inventory.loadBalancers.byId(id);
    return loadBalancer?.project_id === (await inventory.projectId()) ? loadBalancer : undefined;
  } catch (error) {
    if (error instanceof RequestError && error.failure.status === 403) return undefined;
    throw error;
  }
}

async function findFloatingIps(
  desired: Desired,
  loadBalancers: LoadBalancer[],
  tagged: FloatingIp[],
  inventory: Inventory,
): Promise<FloatingIp[]> {
  const { owned, notes, internal, requestedAddress } = desired;
  const found = [...tagged];
  const ensure = async (field: 'port_id' | 'floating_ip_address', value: string | undefined): Promise<void> => {
    const matches = (each: FloatingIp): boolean => each[field] === value;
    if (value && !found.some(matches)) found.push(...(await inventory.floatingIps.where({ [field]: value }, matches)));
  };

  for (const { vip_port_id } of loadBalancers) await ensure('port_id', vip_port_id);
  for (const knownId of [owned[ENTRY_KEYS.floatingIp]?.id, notes?.[REPLACED_FLOATING_IP]]) {
    if (typeof knownId !== 'string' || found.some(({ id }) => id === knownId)) continue;
    const known = await inventory.floatingIps.byId(knownId);
    if (known) found.push(known);
  }
  const [published] = publishedAddresses(desired);
  if (!loadBalancers.some(({ vip_address }) => vip_address === published))
    await ensure('floating_ip_address', published);
  if (!internal) await ensure('floating_ip_address', requestedAddress);
  return [...new Map(found.map((each) => [each.id, each])).values()];
}

/** With the option off, a group from when it was on is looked for once, and again at the end. */
async function findSecurityGroups(
  { names, owned, conf, wanted }: Desired,
  inventory: Inventory,
): Promise<SecurityGroup[]> {
  const isManaged = conf['manage-security-groups'];
  const entry = owned[ENTRY_KEYS.securityGroup];
  if (!isManaged && wanted && !entry && heldLoadBalancerIds(owned).length > 0) return [];
  const listing = inventory.securityGroups.where(
    { name: names.securityGroup },
    ({ name }) => name === names.securityGroup,
  );
  // Neutron can run without security groups.
  const named = (await (isManaged ? listing : unlessNotFound(listing))) ?? [];
  const held =
    entry?.id && (named.find(({ id }) => id === entry.id) ?? (await inventory.securityGroups.byId(entry.id)));
  return [...(held ? [held] : []), ...named.filter(({ id }) => id !== entry?.id)].filter(
    (group) => !isAnotherClusters(group, names),
  );
}

async function findPorts(
  { backends, wanted }: Desired,
  groups: SecurityGroup[],
  inventory: Inventory,
): Promise<Port[]> {
  if (groups.length === 0) return [];
  const serverIds = wanted ? backends.flatMap((backend) => serverIdOf(backend) ?? []) : [];
  const ports = await Promise.all([inventory.portsOf(serverIds), ...groups.map(({ id }) => inventory.portsIn(id))]);
  return [...new Map(ports.flat().map((port) => [port.id, port])).values()];
}

function isInUseBy({ names, owned, annotatedId }: Desired, loadBalancer: LoadBalancer): boolean {
  const { id } = loadBalancer;
  const isGuest = id === annotatedId && sharedEntryKey(id) in owned;
  return isGuest || hasOurTags(loadBalancer, names) || id === owned[ENTRY_KEYS.loadBalancer]?.id;
}

async function observeVipNetwork(
  desired: Desired,
  nodeSubnetId: string | undefined,
  inventory: Inventory,
): Promise<ObservedVipNetwork> {
  const { memberSubnetId, vipSubnetId, vipPortId } = desired;
  const [vip, vipPorts] = await Promise.all([
    placeVip(desired, inventory, nodeSubnetId),
    vipPortId ? [] : inventory.vipPorts(desired.conf['lb-provider']),
  ]);
  const isUnseen =
    memberSubnetId && (vipPortId || memberSubnetId !== vipSubnetId) && !(await inventory.subnet(memberSubnetId));
  const problems = [vip.problem ?? [], isUnseen ? unseenSubnet("The members' subnet", memberSubnetId) : []].flat();
  return { vipSubnetId: vip.subnetId, problems, vipPorts };
}

async function findMemberSubnet(
  desired: Desired,
  loadBalancers: LoadBalancer[],
  mayCreate: boolean,
  inventory: Inventory,
): Promise<Pick<Found, 'nodeSubnetId' | 'memberCidr' | 'memberSubnetMisfits'>> {
  const { vipSubnetId, vipNetworkId, conf, names } = desired;
  // What upstream built keeps the subnet that upstream chose.
  const isOurWork = loadBalancers.length === 0 || loadBalancers.some((each) => hasOurTags(each, names));
  const memberSubnetMisfits = isOurWork && (await isOfOtherFamily(desired, loadBalancers, inventory));
  const memberSubnetId = memberSubnetMisfits ? undefined : desired.memberSubnetId;
  const isManaged = conf['manage-security-groups'];
  const isOpen = vipNetworkId ? isManaged && !memberSubnetId : !memberSubnetId || !vipSubnetId;
  const isNeeded = isOpen || memberSubnetMisfits || (mayCreate && desired.family === 'IPv6');
  const nodeSubnetId = isNeeded ? await findNodeSubnet(desired, inventory) : undefined;
  const subnetId = isManaged ? (memberSubnetId ?? nodeSubnetId) : undefined;
  const subnet = subnetId ? await inventory.subnet(subnetId) : undefined;
  if (subnetId && !subnet && !mayCreate)
    throw new RequestError(unseenSubnet("The members' subnet", subnetId), { kind: 'rejected' });
  return { nodeSubnetId, memberCidr: subnet?.cidr, memberSubnetMisfits };
}

async function isOfOtherFamily(
  { memberSubnetId, family }: Desired,
  loadBalancers: LoadBalancer[],
  inventory: Inventory,
): Promise<boolean> {
  if (!memberSubnetId) return false;
  const sample =
    loadBalancers.find(({ vip_subnet_id }) => vip_subnet_id === memberSubnetId)?.vip_address ??
    (await inventory.subnet(memberSubnetId))?.cidr;
  return sample !== undefined && familyOf(sample) !== family;
}

async function findNodeSubnet({ backends }: Desired, inventory: Inventory): Promise<string | undefined> {
  for (const backend of backends) {
    const serverId = serverIdOf(backend);
    const ports = serverId ? await inventory.portsOf([serverId]) : [];
    const [fixedIp] = ports.flatMap((port) => fixedIpOf(port, backend.address) ?? []);
    if (fixedIp) return fixedIp.subnet_id;
  }
  return undefined;
}

async function findFloatingSources(
  { floatingNetworkId, floatingSubnet: { id, name, tags } }: Desired,
  inventory: Inventory,
): Promise<Pick<Found, 'externalNetworkId' | 'floatingSubnetIds'>> {
  const externalNetworkId = floatingNetworkId ?? (await inventory.externalNetworkId());
  if (!externalNetworkId || id || !(name ?? tags)) return { externalNetworkId };
  const matching = (await inventory.subnetsOf(externalNetworkId)).filter(
    (subnet) => subnet.ip_version === 4 && (name?.(subnet.name) ?? true) && (tags?.(subnet.tags ?? []) ?? true),
  );
  return { externalNetworkId, floatingSubnetIds: matching.map((subnet) => subnet.id) };
}

/** Only a certificate that is about to be used is checked, and a failed check holds up no Node. */
async function checkCertificate(
  { ports, conf }: Desired,
  loadBalancers: LoadBalancerTree[],
  inventory: Inventory,
): Promise<string | undefined> {
  const reference = ports.find(({ tlsRef }) => tlsRef)?.tlsRef;
  if (!reference || conf['container-store'] !== 'barbican') return undefined;
  const isInUse = ({ children }: LoadBalancerTree): boolean =>
    children?.listeners.some((listener) => listener.default_tls_container_ref === reference) ?? false;
  if (loadBalancers.some(isInUse)) return undefined;
  const subject = `default-tls-container-ref is ${JSON.stringify(reference)}`;
  const where = barbicanPath(reference);
  if (!where) return `${subject}. It must end in containers/<id> or secrets/<id>, unless container-store is external.`;
  try {
    return (await inventory.hasCertificate(where))
      ? undefined
      : `${subject}, which Barbican does not have. Correct it.`;
  } catch (error) {
    return `${subject}, which cannot be checked: ${messageOf(error)}`;
  }
}
