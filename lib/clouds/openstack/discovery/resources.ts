import { groupBy } from '../../../model/collections.js';
import type { DiscoveredResource, DiscoveryRequest, Forward } from '../../../model/discovery.js';
import { describeObject, type ObjectRef, qualifiedName, refTo, type Service } from '../../../model/objects.js';
import { whyKept } from '../public-addresses.js';
import type { Origin } from '../../shared/origin.js';
import { LOAD_BALANCER_ID } from '../annotations.js';
import { KEEP_FLOATING_IP_TAG, UPSTREAM_PREFIX } from '../load-balancers/plan/names.js';
import {
  type Children,
  type FloatingIp,
  KINDS,
  type Listener,
  type LoadBalancer,
  type SecurityGroup,
  sharedEntryKey,
  ENTRY_KEYS,
} from '../load-balancers/plan/resources.js';
import { LISTENERS } from '../load-balancers/plan/steps.js';
import type { Call } from '../session.js';
import type { Marked, Marks } from './marks.js';

/** The project's resources, whoever made them. */
export interface ObservedResources {
  loadBalancers: LoadBalancer[];
  listeners: Listener[];
  floatingIps: FloatingIp[];
  securityGroups: SecurityGroup[];
}

/** A discovered resource, with its owner's listeners on the load balancer. */
export interface DiscoveredWithListeners extends DiscoveredResource<Call> {
  on?: { loadBalancer: LoadBalancer; listeners: Listener[] };
}

export function resourcesIn(
  observed: ObservedResources,
  marks: Marks,
  request: DiscoveryRequest,
): DiscoveredWithListeners[] {
  const { services } = request;
  const listenersOn = groupBy(observed.listeners, ({ loadbalancers }) => loadbalancers[0]?.id ?? '');
  const floatingIpsOn = groupBy(observed.floatingIps, ({ port_id }) => port_id ?? 'none');
  const balancers = observed.loadBalancers.flatMap((each) => {
    const parts = {
      listeners: listenersOn.get(each.id) ?? [],
      floatingIps: floatingIpsOn.get(each.vip_port_id ?? '') ?? [],
    };
    return discoveredBalancers(each, parts, marks, services);
  });
  const byPort = new Map(
    balancers.flatMap((find) =>
      find.on && find.resource.kind === KINDS.loadBalancer ? [[find.on.loadBalancer.vip_port_id, find] as const] : [],
    ),
  );
  return [
    ...balancers,
    ...observed.floatingIps.flatMap(
      (each) => discoveredFloatingIp(each, byPort.get(each.port_id ?? ''), marks, request) ?? [],
    ),
    ...observed.securityGroups.flatMap((each) => discoveredGroup(each, marks) ?? []),
  ];
}

/** The load balancer itself, and where it is shared, each listener, since those go one Service at a time. */
function discoveredBalancers(
  loadBalancer: LoadBalancer,
  { listeners, floatingIps }: Pick<ObservedResources, 'listeners' | 'floatingIps'>,
  marks: Marks,
  services: Service[],
): DiscoveredWithListeners[] {
  const { id, name, description, tags = [], vip_address } = loadBalancer;
  const inName = marks.nameReader([loadBalancer, ...listeners]);
  const origin = marks.originOf(KINDS.loadBalancer, {
    id,
    tags,
    madeFor: inName(name) ?? marks.inDescription(description),
  });
  const guestNames = [...new Set([tags, ...listeners.map((each) => each.tags ?? [])].flat())].filter(
    (tag) => tag.startsWith(UPSTREAM_PREFIX) && tag !== name,
  );
  const isGuests = (listener: Listener): boolean => guestNames.some((guest) => listener.tags?.includes(guest));
  const part = (listener: Listener): Pick<DiscoveredWithListeners, 'resource' | 'createdAt' | 'on'> => ({
    ...described('listener', listener.name || listener.id, listener),
    on: { loadBalancer, listeners: [listener] },
  });
  const addresses = [...(vip_address ? [vip_address] : []), ...floatingIps.map((each) => each.floating_ip_address)];
  const users = services
    .filter((service) => service.metadata.annotations?.[LOAD_BALANCER_ID]?.trim() === id || shows(service, addresses))
    .map((service) => refTo('Service', service));
  const successorOf = (owner: ObjectRef): ObjectRef | undefined =>
    users.find((user) => user.uid !== owner.uid && qualifiedName(user) === qualifiedName(owner));
  const asGuests = (
    whose: Origin | undefined,
    found: Pick<DiscoveredWithListeners, 'resource'>,
  ): DiscoveredWithListeners[] =>
    whose ? [{ ...whose, ...found, entryKey: sharedEntryKey(id), usedBy: successorOf(whose.owner) }] : [];

  const guests = [
    ...listeners.filter(isGuests).flatMap((listener) => {
      const madeFor = listener.tags?.map(inName).find(Boolean);
      return asGuests(guestOrigin('listener', { ...listener, madeFor }, id, marks), part(listener));
    }),
    ...guestNames
      .filter((guest) => !listeners.some((listener) => listener.tags?.includes(guest)))
      .flatMap((guest) => {
        const resource = tagOn(id, guest);
        const whose = guestOrigin(resource.kind, { id: resource.id, madeFor: inName(guest) }, id, marks);
        return asGuests(whose && { ...whose, proof: whose.proof ?? origin?.proof, spared: origin?.spared }, {
          resource,
        });
      }),
  ];
  if (!origin) return guests;
  const own = listeners.filter((listener) => !isGuests(listener));
  const staysFor = guests.find(
    ({ spared, owner }) => spared !== undefined || (owner.uid !== origin.owner.uid && marks.exists(owner)),
  )?.owner;
  const hasStranger = guestNames.some((guest) => !inName(guest));
  const whole: DiscoveredWithListeners = {
    ...origin,
    ...described(KINDS.loadBalancer, name, loadBalancer),
    entryKey: ENTRY_KEYS.loadBalancer,
    usedBy: successorOf(origin.owner) ?? users.find(({ uid }) => uid !== origin.owner.uid),
    spared: origin.spared ?? sharedWith(staysFor, hasStranger),
    on: { loadBalancer, listeners: own },
  };
  const stays = (whole.usedBy !== undefined || whole.spared !== undefined) && !origin.spared;
  const owners = [...own.map(part), ...(tags.includes(name) ? [{ resource: tagOn(id, name) }] : [])];
  return [whole, ...guests, ...(stays ? owners.map((each) => ({ ...origin, ...each })) : [])];
}

/** A Service's tag comes first and goes last, and alone is enough to keep a load balancer from being deleted. */
function tagOn(loadBalancerId: string, name: string): DiscoveredResource['resource'] {
  return { kind: 'load balancer tag', name, id: `${loadBalancerId}/${name}` };
}

function guestOrigin(kind: string, marked: Marked, loadBalancerId: string, marks: Marks): Origin | undefined {
  const { madeFor } = marked;
  const origin = marks.originOf(kind, marked);
  if (!origin || !madeFor || origin.spared || origin.proof) return origin;
  const attachedOwner = marks.guestOf(loadBalancerId, madeFor);
  if (attachedOwner) return { owner: attachedOwner, proof: 'ledger' };
  // All of a guest's parts must have the one owner.
  return marks.exists(origin.owner)
    ? origin
    : { owner: { ...origin.owner, uid: `${loadBalancerId}.${madeFor.namespace}.${madeFor.name}` } };
}

function sharedWith(guest: ObjectRef | undefined, hasStranger: boolean): string | undefined {
  if (guest) return `${describeObject(guest)} shares it`;
  return hasStranger ? "another cluster's Service shares it" : undefined;
}

function discoveredFloatingIp(
  floatingIp: FloatingIp,
  home: DiscoveredWithListeners | undefined,
  marks: Marks,
  request: DiscoveryRequest,
): DiscoveredWithListeners | undefined {
  const { id, tags = [], description, port_id, floating_ip_address: address } = floatingIp;
  const origin = marks.originOf(KINDS.floatingIp, { id, tags, madeFor: marks.inDescription(description) });
  if (!origin) return undefined;
  const isHomes =
    home &&
    !origin.proof &&
    !origin.spared &&
    home.owner.name === origin.owner.name &&
    home.owner.namespace === origin.owner.namespace;
  const { owner } = isHomes ? home : origin;
  const found = described(KINDS.floatingIp, address, floatingIp);
  // Neutron takes no tags in a create. An address that was kept, and then asked for again, is older than its home.
  const isUntaggedNew =
    isHomes &&
    home.proof === 'identity tag' &&
    !marks.knows(owner) &&
    (found.createdAt ?? 0) >= (home.createdAt ?? Infinity);
  const isKept =
    [tags, home?.on?.loadBalancer.tags ?? []].flat().includes(KEEP_FLOATING_IP_TAG) ||
    marks.isHeld(ENTRY_KEYS.keptFloatingIp, id);
  const user = request.services.find(
    (service) =>
      service.metadata.uid !== owner.uid &&
      (service.spec.loadBalancerIP?.trim() === address || shows(service, [address])),
  );
  const host = home && home.owner.uid !== owner.uid && marks.exists(home.owner) ? home.owner : undefined;
  const usedBy = user ? refTo('Service', user) : (home?.usedBy ?? host);
  const reasons = [
    whyKept(floatingIp, request),
    origin.spared,
    isKept ? 'it is marked to keep' : undefined,
    port_id !== null && !home ? `it is attached to the port ${port_id}` : undefined,
    home?.spared && `it is on the load balancer ${home.resource.name}, which stays`,
    host && host.uid !== usedBy?.uid ? `${describeObject(host)} uses it too` : undefined,
  ];
  return {
    owner,
    proof: isUntaggedNew ? 'made on our load balancer' : origin.proof,
    ...found,
    entryKey: ENTRY_KEYS.floatingIp,
    usedBy,
    spared: reasons.find(Boolean),
  };
}

function discoveredGroup(group: SecurityGroup, marks: Marks): DiscoveredWithListeners | undefined {
  const origin = marks.originOf(KINDS.securityGroup, { ...group, madeFor: marks.inGroup(group) });
  return (
    origin && { ...origin, ...described(KINDS.securityGroup, group.name, group), entryKey: ENTRY_KEYS.securityGroup }
  );
}

/** A listener is closed by deleting it. Its pool goes with the rest. */
export function forwardsOf(
  { loadBalancer, listeners }: Required<DiscoveredWithListeners>['on'],
  { pools }: Children,
): Forward<Call>[] {
  return listeners.flatMap((listener) => {
    const members = pools.find(({ id }) => id === listener.default_pool_id)?.members ?? [];
    const close = loadBalancer.provisioning_status === 'ACTIVE' ? LISTENERS.delete(listener, '') : undefined;
    return [...new Set(members.map(({ protocol_port }) => protocol_port))].map((nodePort) => ({ nodePort, close }));
  });
}

function described(
  kind: string,
  name: string,
  { id, created_at }: { id: string; created_at?: string },
): Pick<DiscoveredResource, 'resource' | 'createdAt'> {
  // Octavia's times are UTC without saying so.
  return {
    resource: { kind, name, id },
    createdAt: created_at ? Date.parse(created_at.replace(/Z?$/, 'Z')) : undefined,
  };
}

function shows({ status }: Service, addresses: string[]): boolean {
  return status?.loadBalancer?.ingress?.some(({ ip }) => addresses.includes(ip ?? '')) ?? false;
}
