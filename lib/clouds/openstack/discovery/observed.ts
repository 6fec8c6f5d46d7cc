import { path } from '../../../http/urls.js';
import { unlessNotFound } from '../../../model/errors.js';
import type { FloatingIp, Listener, LoadBalancer, SecurityGroup } from '../load-balancers/plan/resources.js';
import { listWhere, type Port } from '../ports.js';
import type { Route } from '../routes/plan/owned.js';
import type { ServiceName, Session } from '../session.js';
import type { ObservedResources } from './resources.js';

export async function observeProject(session: Session): Promise<ObservedResources> {
  const query = { project_id: await session.projectId() };
  const list = <Item extends { id: string }>(service: ServiceName, folder: string, key: string): Promise<Item[]> =>
    session.list(service, folder, key, { query });
  const [loadBalancers, listeners, floatingIps, securityGroups = []] = await Promise.all([
    list<LoadBalancer>('Octavia', '/lbaas/loadbalancers', 'loadbalancers'),
    list<Listener>('Octavia', '/lbaas/listeners', 'listeners'),
    list<FloatingIp>('Neutron', '/floatingips', 'floatingips'),
    // Neutron can run without security groups.
    unlessNotFound(list<SecurityGroup>('Neutron', '/security-groups', 'security_groups')),
  ]);
  const exists = ({ provisioning_status }: LoadBalancer | Listener): boolean => provisioning_status !== 'DELETED';
  return {
    loadBalancers: loadBalancers.filter(exists),
    listeners: listeners.filter(exists),
    floatingIps,
    securityGroups,
  };
}

/** Those on the router's own networks: the same address and pair can recur on another cluster's. */
export async function routedPorts(session: Session, routerId: string | undefined): Promise<Port[]> {
  const interfaces = await listWhere<Port>(session, 'ports', 'device_id', [routerId ?? '']);
  return listWhere<Port>(
    session,
    'ports',
    'network_id',
    interfaces.map(({ network_id }) => network_id),
  );
}

export async function routesOn(session: Session, routerId: string | undefined): Promise<Route[]> {
  const reply = routerId
    ? await unlessNotFound(session.get<{ router: { routes?: Route[] } }>('Neutron', path`/routers/${routerId}`))
    : undefined;
  return reply?.router.routes ?? [];
}
