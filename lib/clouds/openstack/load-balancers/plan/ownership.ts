import { canonicalIp } from '../../../../config/ip.js';
import { boolean } from '../../../../config/types.js';
import type { Backend } from '../../../../model/cloud.js';
import { ADOPT_ANNOTATION } from '../../../../model/objects.js';
import { whyKept } from '../../public-addresses.js';
import { LOAD_BALANCER_ADDRESS } from '../../annotations.js';
import type { Found } from '../observe/index.js';
import type { Desired } from './desired.js';
import {
  childName,
  floatingIpDescription,
  hasOurTags,
  isAnotherClusters,
  isAnotherServices,
  KEEP_FLOATING_IP_TAG,
  type Names,
  UPSTREAM_PREFIX,
} from './names.js';
import {
  type FloatingIp,
  type Listener,
  type LoadBalancer,
  type LoadBalancerTree,
  type Member,
  type PoolTree,
  sharedEntryKey,
  ENTRY_KEYS,
} from './resources.js';
import { publishedAddresses } from './status.js';

/** How a Service is attached to one load balancer. */
export interface Attachment {
  loadBalancer: LoadBalancerTree;
  /** A guest has only its listeners there. A newcomer points at the load balancer and has nothing there yet. */
  role: 'owner' | 'guest' | 'newcomer';
  /** Upstream's name for the Service there. It is the old one after the cluster has been renamed. */
  name: string;
  /** Each of these tags makes a listener the Service's. */
  marks: string[];
}

/** `unproven`: it bears the Service's name, and nothing shows which cluster's Service that is. */
type OwnershipDoubt = 'unproven' | 'foreign';

export function attachmentFor(
  loadBalancer: LoadBalancerTree,
  role: Attachment['role'],
  names: Pick<Names, 'loadBalancer' | 'serviceTag'>,
  alias = names.loadBalancer,
): Attachment {
  const name = role === 'owner' && loadBalancer.name.startsWith(UPSTREAM_PREFIX) ? loadBalancer.name : alias;
  return { loadBalancer, role, name, marks: [name, names.loadBalancer, names.serviceTag] };
}

export function attachmentOn(
  loadBalancer: LoadBalancerTree,
  desired: Desired,
  found: Found,
  nodes: Backend[],
): Attachment | OwnershipDoubt {
  const { names, annotatedId, service } = desired;
  if (isMadeFor(loadBalancer, desired)) return attachmentFor(loadBalancer, 'owner', names);
  const alias = aliasOn(loadBalancer, names);
  if (alias !== undefined) {
    const attachment = attachmentFor(loadBalancer, alias === loadBalancer.name ? 'owner' : 'guest', names, alias);
    const doubt = doubtAbout(attachment, desired, found, nodes);
    if (!doubt) return attachment;
    // Under another cluster's name, it is the original of a copied Service, unless the user wrote the ID by hand.
    if (alias === names.loadBalancer) return doubt;
    if (service.metadata.annotations?.[LOAD_BALANCER_ADDRESS]) return 'foreign';
  }
  return annotatedId === loadBalancer.id ? attachmentFor(loadBalancer, 'newcomer', names) : 'foreign';
}

/** Whether the load balancer is proven to be the Service's without being adopted. */
function isMadeFor(loadBalancer: LoadBalancer, { names, owned }: Desired): boolean {
  if (isAnotherClusters(loadBalancer, names)) return false;
  const { id, name, tags = [] } = loadBalancer;
  const wasLeftToGuests =
    name === names.loadBalancer && tags.includes(names.clusterTag) && !isAnotherServices(loadBalancer, names);
  // The legacy name holds the Service's UID.
  return (
    hasOurTags(loadBalancer, names) ||
    id === owned[ENTRY_KEYS.loadBalancer]?.id ||
    name === names.legacy ||
    wasLeftToGuests
  );
}

/** The name under which a Service of this namespace and name is on the load balancer, in any cluster. */
function aliasOn(loadBalancer: LoadBalancerTree, names: Names): string | undefined {
  const present = [loadBalancer.name, ...usersOf(loadBalancer)];
  if (present.includes(names.loadBalancer)) return names.loadBalancer;
  return present.find((name) => name.startsWith(UPSTREAM_PREFIX) && name.endsWith(names.serviceSuffix));
}

function doubtAbout(
  attachment: Attachment,
  desired: Desired,
  found: Found,
  nodes: Backend[],
): OwnershipDoubt | undefined {
  const { loadBalancer, role } = attachment;
  const { names, owned, annotatedId, service } = desired;
  const listeners = listenersOf(attachment);
  const marked = role === 'owner' ? [loadBalancer] : listeners;
  if (marked.some((each) => isAnotherClusters(each, names))) return 'foreign';
  const isAnnotated = annotatedId === loadBalancer.id;
  const isHeld = sharedEntryKey(loadBalancer.id) in owned;
  if (role === 'guest' && listeners.some((each) => hasOurTags(each, names))) return undefined;
  if (role === 'guest' && attachment.name === names.loadBalancer) {
    // A tag with no listener is a join that was cut short, and there is nothing to seize.
    const isHalfJoined = isAnnotated && listeners.length === 0 && !isAnotherClusters(loadBalancer, names);
    if (isHalfJoined || isHeld) return undefined;
  }
  // Under the cluster's former name, only the tag is left once its listeners have gone.
  if (role === 'guest' && isHeld && !desired.wanted && listeners.length === 0) return undefined;

  const members = listeners.flatMap((listener) => poolOf(attachment, listener)?.members ?? []);
  const servesOurNode = members.some((member) => isOneOf(nodes, member, desired));
  const servesOnlyStrangers = members.length > 0 && !servesOurNode;
  const published = publishedAddresses(desired);
  if (published.includes(floatingIpOn(loadBalancer, found)?.floating_ip_address ?? '')) return undefined;
  // A private address can recur on another cluster's network.
  const showsVip = published.includes(loadBalancer.vip_address ?? '');
  const isAnotherMeant = found.loadBalancers.some(
    ({ id, vip_address }) => id === annotatedId && vip_address === loadBalancer.vip_address,
  );
  if (showsVip && (isAnnotated || !(isAnotherMeant || servesOnlyStrangers))) return undefined;
  if (!isAnnotated && (annotatedId !== undefined || role === 'guest')) return 'foreign';

  const adopt = boolean.parse(service.metadata.annotations?.[ADOPT_ANNOTATION]?.trim() ?? '');
  // While a Service is being deleted, its own load balancer may have gone already.
  const isOnlyOne = !hasNamesake(loadBalancer, found, names) && (desired.wanted || !servesOnlyStrangers);
  const isSingledOut = isAnnotated || servesOurNode || isOnlyOne;
  if (adopt === undefined ? isAnnotated && servesOurNode : adopt && isSingledOut) return undefined;
  const ruledOut =
    adopt === false ||
    marked.some((each) => isAnotherServices(each, names)) ||
    (servesOnlyStrangers && !((isAnnotated || showsVip || adopt) && desired.wanted));
  return ruledOut ? 'foreign' : 'unproven';
}

/** Another load balancer has its name, and could be this cluster's just as well. */
export function hasNamesake({ id, name }: LoadBalancer, { loadBalancers }: Found, names: Names): boolean {
  return loadBalancers.some((other) => other.id !== id && other.name === name && !isAnotherClusters(other, names));
}

/** Clusters on separate networks can have the same addresses, so the name and the subnet must agree too. */
function isOneOf(nodes: Backend[], { name, address, subnet_id }: Member, { memberSubnetId }: Desired): boolean {
  if (subnet_id && memberSubnetId && subnet_id !== memberSubnetId) return false;
  return nodes.some(
    ({ nodeName, addresses }) =>
      `_${name}_`.includes(`_${nodeName}_`) &&
      addresses.some((each) => canonicalIp(each.address) === canonicalIp(address)),
  );
}

/** Old releases of upstream left the owner's listeners untagged, and the oldest left them unnamed. */
export function listenersOf({ loadBalancer, role, marks }: Attachment): Listener[] {
  return (loadBalancer.children?.listeners ?? []).filter(({ tags = [], name }) => {
    if (tags.some((tag) => marks.includes(tag))) return true;
    return role === 'owner' && !tags.some(isUpstreamName) && (name === '' || name.startsWith('listener_'));
  });
}

export function poolOf({ loadBalancer }: Attachment, { default_pool_id }: Listener): PoolTree | undefined {
  return loadBalancer.children?.pools.find(({ id }) => id === default_pool_id);
}

/** Deleting a listener leaves its pool behind. */
export function sparePoolsOf(attachment: Attachment): PoolTree[] {
  return (attachment.loadBalancer.children?.pools ?? []).filter(
    ({ name, listeners }) =>
      listeners.length === 0 && name === childName('pool', /^pool_(\d+)_/.exec(name)?.[1] ?? '', attachment.name),
  );
}

/** The Service's own, with or without a listener. */
export function poolsOf(attachment: Attachment): PoolTree[] {
  const used = listenersOf(attachment).flatMap((listener) => poolOf(attachment, listener) ?? []);
  return [...new Set(used), ...sparePoolsOf(attachment)];
}

/** Upstream's names of the other Services on the load balancer. */
export function othersOn({ loadBalancer, marks }: Attachment): string[] {
  return usersOf(loadBalancer).filter((name) => !marks.includes(name));
}

/** Listeners count too, since upstream makes a guest's before it tags the load balancer. */
function usersOf({ tags = [], children }: LoadBalancerTree): string[] {
  return [...new Set([...tags, ...(children?.listeners.flatMap((listener) => listener.tags ?? []) ?? [])])].filter(
    isUpstreamName,
  );
}

function isUpstreamName(tag: string): boolean {
  return tag.startsWith(UPSTREAM_PREFIX);
}

/** Only an address that we or upstream made for this Service, or for a load balancer in its charge, is ours to delete. */
export function ownsFloatingIp(floatingIp: FloatingIp, desired: Desired, homes: LoadBalancer[]): boolean {
  const { names, owned, requestedAddress } = desired;
  const { id, description, port_id, floating_ip_address: address } = floatingIp;
  const entry = owned[ENTRY_KEYS.floatingIp];
  if (isAnotherClusters(floatingIp, names) || whyKept(floatingIp, desired)) return false;
  if (hasOurTags(floatingIp, names) || id === entry?.id) return true;
  const home = homes.find(({ vip_port_id }) => vip_port_id === port_id);
  const isMadeForService = description === names.floatingIpDescription;
  const answersLostCreate =
    entry !== undefined && entry.id === undefined && (home !== undefined || address === requestedAddress);
  if (isMadeForService && answersLostCreate) return true;
  // An address that was kept and is now asked for by number is the user's, whatever its description says.
  if (address === requestedAddress || home?.tags?.includes(KEEP_FLOATING_IP_TAG)) return false;
  if (home) return isMadeForService || description === floatingIpDescription(home.description ?? '');
  return isMadeForService && port_id === null && publishedAddresses(desired).includes(address);
}

export function floatingIpOn({ vip_port_id }: LoadBalancer, { floatingIps }: Found): FloatingIp | undefined {
  return floatingIps.find(({ port_id }) => port_id === vip_port_id);
}
