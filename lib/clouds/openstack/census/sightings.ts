import { KEYS, keysOf, type Sighting } from '../../../model/census.js';
import { groupBy } from '../../../model/collections.js';
import { qualifiedName, type Service } from '../../../model/objects.js';
import { LOAD_BALANCER_ID } from '../annotations.js';
import { DESCRIPTION, serviceUidIn, UPSTREAM_NAME } from '../discovery/marks.js';
import type { ObservedResources } from '../discovery/resources.js';
import { identityIn, KEEP_FLOATING_IP_TAG } from '../load-balancers/plan/names.js';
import { type FloatingIp, KINDS, type Listener, type LoadBalancer } from '../load-balancers/plan/resources.js';
import { timeOf } from '../ports.js';
import { whyKept } from '../public-addresses.js';

export const LISTENER = 'listener';

export interface OpenStackSighting extends Sighting {
  /** The ID of the load balancer that it is, or is a part of. */
  balancer?: string;
}

/** Whom upstream's marks name. */
interface MadeFor {
  cluster?: string;
  service?: string;
  uid?: string;
}

export function sightingsIn(project: ObservedResources): OpenStackSighting[] {
  const listenersOn = groupBy(project.listeners, ({ loadbalancers }) => loadbalancers[0]?.id ?? '');
  const addresses = addressKeys(project);
  const homes = new Map<string | null | undefined, OpenStackSighting & { isAddressKept: boolean }>();
  const balanced = project.loadBalancers.flatMap((balancer) => {
    const listeners = (listenersOn.get(balancer.id) ?? []).flatMap((listener) => listenerOf(listener, balancer) ?? []);
    const whole = balancerOf(balancer, listeners, addresses.get(balancer.id) ?? []);
    if (!whole) return listeners;
    homes.set(balancer.vip_port_id, {
      ...whole,
      isAddressKept: balancer.tags?.includes(KEEP_FLOATING_IP_TAG) ?? false,
    });
    return [whole, ...listeners];
  });
  const floatingIps = project.floatingIps.flatMap((floatingIp) => {
    const home = floatingIp.port_id === null ? undefined : homes.get(floatingIp.port_id);
    const isElsewhere = floatingIp.port_id !== null && !home;
    return isElsewhere || home?.isAddressKept ? [] : (floatingIpOf(floatingIp, home) ?? []);
  });
  const byService = groupBy(balanced, ({ cluster, service }) => `${cluster.name} ${service}`);
  const groups = project.securityGroups.flatMap((group): OpenStackSighting[] => {
    const uid = serviceUidIn(group.name);
    const sighting = uid && marked(KINDS.securityGroup, group, { ...inDescription(group.description), uid });
    if (!sighting) return [];
    // Namesakes cannot be told apart, so it takes the backends of the first.
    const home = byService
      .get(`${sighting.cluster.name} ${sighting.service}`)
      ?.find(({ cluster }) => cluster.uid === sighting.cluster.uid);
    return [{ ...sighting, balancer: home?.balancer }];
  });
  return [...balanced, ...floatingIps, ...groups];
}

/**
 * Many clusters share a name, and have the same Services. So a Service is given what has its name only while it shows
 * no load balancer that exists, which is how one looks that is being built.
 */
export function keysFor(clusterName: string, services: Service[], project: ObservedResources): string[] {
  const byKey = groupBy(
    [...addressKeys(project)].flatMap(([id, keys]) => [KEYS.id(id), ...keys].map((key) => ({ key, id }))),
    ({ key }) => key,
  );
  return services
    .filter(({ spec }) => spec.type === 'LoadBalancer')
    .flatMap((service) => {
      const name = qualifiedName(service.metadata);
      const annotated = service.metadata.annotations?.[LOAD_BALANCER_ID]?.trim();
      const ids = [...(annotated ? [KEYS.id(annotated)] : []), ...keysOf(service)]
        .flatMap((key) => byKey.get(key) ?? [])
        .map(({ id }) => id);
      return ids.length > 0 ? ids.flatMap((id) => [KEYS.id(id), guestKey(id, name)]) : [nameKey(clusterName, name)];
    });
}

function nameKey(cluster: string | undefined, service: string | undefined): string {
  return `name ${cluster} ${service}`;
}

function guestKey(balancerId: string, service: string | undefined): string {
  return `guest ${balancerId} ${service}`;
}

/** By the load balancer's ID. */
function addressKeys({ loadBalancers, floatingIps }: ObservedResources): Map<string, string[]> {
  const byPort = groupBy(floatingIps, ({ port_id }) => port_id ?? 'none');
  return new Map(
    loadBalancers.map(({ id, vip_address, vip_port_id = '' }) => {
      const floating = byPort.get(vip_port_id)?.map((each) => each.floating_ip_address) ?? [];
      return [id, [...(vip_address ? [vip_address] : []), ...floating].map(KEYS.address)];
    }),
  );
}

/** It is in use for as long as any Service that shares it is there. */
function balancerOf(
  balancer: LoadBalancer,
  listeners: OpenStackSighting[],
  addresses: string[],
): OpenStackSighting | undefined {
  const { id, name, description, tags = [] } = balancer;
  const sighting = marked(KINDS.loadBalancer, balancer, inName(name) ?? inDescription(description));
  if (!sighting) return undefined;
  const guests = tags.flatMap((tag) => (tag === name ? [] : (inName(tag) ?? [])));
  const keys = [
    ...sighting.keys,
    ...addresses,
    ...listeners.flatMap((listener) => [KEYS.id(listener.id), ...listener.keys]),
    ...guests.map((guest) => nameKey(guest.cluster, guest.service)),
  ];
  return { ...sighting, keys, balancer: id };
}

function listenerOf(listener: Listener, balancer: LoadBalancer): OpenStackSighting | undefined {
  const madeFor = listener.tags?.map(inName).find(Boolean) ?? inName(listener.name.replace(/^listener_\d+_/, ''));
  const sighting = marked(LISTENER, { ...listener, name: listener.name || listener.id }, madeFor);
  if (!sighting) return undefined;
  const keys = [...sighting.keys, guestKey(balancer.id, sighting.service)];
  return { ...sighting, keys, within: balancer.id, balancer: balancer.id };
}

function floatingIpOf(floatingIp: FloatingIp, home: OpenStackSighting | undefined): OpenStackSighting | undefined {
  const { floating_ip_address: name, description, tags } = floatingIp;
  if (whyKept(floatingIp, {}) || tags?.includes(KEEP_FLOATING_IP_TAG)) return undefined;
  const sighting = marked(KINDS.floatingIp, { ...floatingIp, name }, inDescription(description));
  if (!sighting) return undefined;
  const keys = [KEYS.address(name), ...(home ? [...home.keys, KEYS.id(home.id)] : sighting.keys)];
  // `keep-floatingip` leaves an address detached, with its description and without our tags.
  return { ...sighting, keys, balancer: home?.id, looksKept: !home && sighting.cluster.uid === undefined };
}

function marked(
  kind: string,
  { id, name, tags, created_at }: { id: string; name: string; tags?: string[]; created_at?: string },
  madeFor: MadeFor | undefined,
): OpenStackSighting | undefined {
  const identity = identityIn({ tags });
  if (!madeFor && identity.cluster === undefined) return undefined;
  const { cluster, service, uid = identity.service } = madeFor ?? {};
  return {
    kind,
    id,
    name,
    service,
    cluster: { uid: identity.cluster, name: cluster },
    keys: [uid === undefined ? nameKey(cluster, service) : KEYS.service(uid)],
    createdAt: timeOf(created_at),
  };
}

function inName(text: string): MadeFor | undefined {
  const [whole, cluster, namespace, name] = UPSTREAM_NAME.exec(text) ?? [];
  return whole === text ? { cluster, service: `${namespace}/${name}` } : undefined;
}

function inDescription(description = ''): MadeFor | undefined {
  const [whole, namespace, name, legacy, cluster] = DESCRIPTION.exec(description) ?? [];
  if (whole === undefined) return undefined;
  return legacy ? { cluster, uid: legacy.slice(1) } : { cluster, service: `${namespace}/${name}` };
}
