import type { BackendState, Details, Sighting } from '../../../model/census.js';
import type { InstanceQuery, Instances } from '../../../model/cloud.js';
import { backendState } from '../../shared/backend-state.js';
import { portsOfProject, queryFor } from '../discovery/backends.js';
import type { ObservedResources } from '../discovery/resources.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import { type Children, KINDS, type Member } from '../load-balancers/plan/resources.js';
import { parseProviderId } from '../provider-id.js';
import type { Session } from '../session.js';
import { LISTENER, type OpenStackSighting } from './sightings.js';

/** A listener has none, since its pool and its Service's tag would stay. */
const DELETIONS: Record<string, string[]> = {
  [KINDS.loadBalancer]: ['loadbalancer', 'delete', '--cascade'],
  [KINDS.floatingIp]: ['floating', 'ip', 'delete'],
  [KINDS.securityGroup]: ['security', 'group', 'delete'],
};
const CHARGES: Record<string, Details['charges']> = {
  [KINDS.loadBalancer]: { 'openstack-load-balancer': 1 },
  [KINDS.floatingIp]: { 'openstack-floating-ip': 1 },
};

export function instanceOf(providerId: string): string | undefined {
  return parseProviderId(providerId)?.serverId;
}

export async function examine(
  leaks: Sighting[],
  sightings: OpenStackSighting[],
  project: ObservedResources,
  session: Session,
  instances: Instances,
): Promise<Details[]> {
  const balancerOf = new Map(sightings.map(({ id, balancer }) => [id, balancer]));
  const wanted = new Set(leaks.map(({ id }) => balancerOf.get(id)));
  const balancers = project.loadBalancers.filter(({ id }) => wanted.has(id));
  const inventory = new Inventory(session, balancers.length);
  const childrenOf = new Map(
    await Promise.all(balancers.map(async (each) => [each.id, await inventory.children(each, () => true)] as const)),
  );
  const members = [...childrenOf.values()].flatMap(({ pools }) => pools.flatMap((pool) => pool.members));
  const states = await statesOf(members, session, instances);
  return leaks.map(({ kind, id }) => {
    const all = childrenOf.get(balancerOf.get(id) ?? '');
    const children = all && kind === LISTENER ? behind(id, all) : all;
    const places = new Set(children?.pools.flatMap((pool) => pool.members.map(placeOf)));
    const deletion = DELETIONS[kind];
    return {
      backends: children && [...places].flatMap((place) => states.get(place) ?? []),
      charges: CHARGES[kind],
      quota: { [kind]: 1, ...(children && [KINDS.loadBalancer, LISTENER].includes(kind) && quotaOf(children)) },
      command: deletion && ['openstack', ...deletion, id],
    };
  });
}

function behind(listenerId: string, children: Children): Children {
  const listeners = children.listeners.filter(({ id }) => id === listenerId);
  return { listeners, pools: children.pools.filter(({ id }) => id === listeners[0]?.default_pool_id) };
}

function quotaOf({ listeners, pools }: Children): Record<string, number> {
  return { listener: listeners.length, pool: pools.length, member: pools.flatMap(({ members }) => members).length };
}

function placeOf({ subnet_id, address, name }: Member): string {
  return `${subnet_id} ${address} ${name}`;
}

async function statesOf(members: Member[], session: Session, instances: Instances): Promise<Map<string, BackendState>> {
  if (members.length === 0) return new Map();
  const ports = await portsOfProject(session);
  const distinct = [...new Map(members.map((member) => [placeOf(member), member]))];
  const queries = distinct.map(([, member]): InstanceQuery => queryFor(member, ports));
  const readings = await instances.read(queries);
  return new Map(
    distinct.map(([place, { name, address, subnet_id }], index) => {
      // A member without a subnet is looked up by name, and a Node need not be named after its server.
      const isUnsure = !subnet_id && readings[index]?.state === 'not-found' && isTaken(address);
      return [place, backendState(name || address, isUnsure ? undefined : readings[index], instanceOf)];
    }),
  );

  function isTaken(address: string): boolean {
    return ports.some(({ fixed_ips }) => fixed_ips.some(({ ip_address }) => ip_address === address));
  }
}
