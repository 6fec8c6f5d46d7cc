import type { InstanceQuery } from '../../../model/cloud.js';
import type { DiscoveredResource } from '../../../model/discovery.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import { KINDS, type Member } from '../load-balancers/plan/resources.js';
import { fixedIpOf, type Port } from '../ports.js';
import type { Session } from '../session.js';

export async function backendsOf(resources: DiscoveredResource[], session: Session): Promise<InstanceQuery[]> {
  const ids = new Set(resources.flatMap(({ resource }) => (resource.kind === KINDS.loadBalancer ? [resource.id] : [])));
  const inventory = new Inventory(session, ids.size);
  const membersOf = async (id: string): Promise<Member[]> => {
    const loadBalancer = await inventory.loadBalancers.byId(id);
    const children = loadBalancer && (await inventory.children(loadBalancer, () => true));
    return children?.pools.flatMap((pool) => pool.members) ?? [];
  };
  const members = (await Promise.all([...ids].map(membersOf))).flat();
  if (members.length === 0) return [];
  const ports = await portsOfProject(session);
  const distinct = new Map(members.map((member) => [`${member.subnet_id} ${member.address}`, member]));
  return [...distinct.values()].map((member) => queryFor(member, ports));
}

export async function portsOfProject(session: Session): Promise<Port[]> {
  return session.list<Port>('Neutron', '/ports', 'ports', { query: { project_id: await session.projectId() } });
}

/** Addresses repeat from one network to the next, so a member is known by its address in its subnet, or by its name. */
export function queryFor({ name, address, subnet_id }: Member, ports: Port[]): InstanceQuery {
  const port = ports.find((each) => subnet_id && fixedIpOf(each, address)?.subnet_id === subnet_id);
  return { nodeName: name || address, providerId: port?.device_id ? `openstack:///${port.device_id}` : undefined };
}
