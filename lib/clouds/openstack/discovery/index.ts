import { path } from '../../../http/urls.js';
import type { InstanceQuery } from '../../../model/cloud.js';
import { once } from '../../../model/collections.js';
import type { DiscoveredResource, Discovery, DiscoveryRequest } from '../../../model/discovery.js';
import { unlessNotFound } from '../../../model/errors.js';
import type { Config } from '../config.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import {
  type FloatingIp,
  KINDS,
  type Listener,
  type LoadBalancer,
  type SecurityGroup,
} from '../load-balancers/plan/resources.js';
import { listWhere, type Port } from '../ports.js';
import type { Route } from '../routes/plan/owned.js';
import type { Call, ServiceName, Session } from '../session.js';
import { backendsOf } from './backends.js';
import { Marks } from './marks.js';
import { resourcesIn, forwardsOf, type ObservedResources } from './resources.js';
import { discoveredRoutes } from './routes.js';

export class OpenStackDiscovery implements Discovery<Call> {
  readonly kinds = [KINDS.loadBalancer, KINDS.floatingIp, KINDS.securityGroup];
  readonly #session: Session;
  readonly #config: Config;

  constructor(session: Session, config: Config) {
    this.#session = session;
    this.#config = config;
  }

  async find(request: DiscoveryRequest): Promise<DiscoveredResource<Call>[]> {
    const [observed, routes] = await Promise.all([
      this.#config.loadBalancer.enabled ? this.#observed() : undefined,
      this.#routes(),
    ]);
    const marks = new Marks(request, this.#config.clusterName);
    const placed = observed ? resourcesIn(observed, marks, request) : [];
    // Members cost a read per load balancer, and matter only where an orphan could expose a Service that exists.
    const exposing = placed.filter(
      ({ on, proof, spared, owner }) => on && proof && !spared && !marks.exists(owner) && request.services.length > 0,
    );
    const inventory = new Inventory(this.#session, exposing.length);
    const resources = placed.map(async (each) => {
      const { on, ...find } = each;
      if (!on || !exposing.includes(each)) return find;
      return { ...find, forwards: forwardsOf(on, await inventory.children(on.loadBalancer, () => true)) };
    });
    return [
      ...(await Promise.all(resources)),
      ...(await discoveredRoutes(
        routes,
        request,
        once(() => this.#routedPorts()),
      )),
    ];
  }

  backendsOf(resources: DiscoveredResource[]): Promise<InstanceQuery[]> {
    return backendsOf(resources, this.#session);
  }

  async #observed(): Promise<ObservedResources> {
    const query = { project_id: await this.#session.projectId() };
    const list = <Item extends { id: string }>(service: ServiceName, folder: string, key: string): Promise<Item[]> =>
      this.#session.list(service, folder, key, { query });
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
  async #routedPorts(): Promise<Port[]> {
    const interfaces = await listWhere<Port>(this.#session, 'ports', 'device_id', [this.#config.routerId ?? '']);
    return listWhere<Port>(
      this.#session,
      'ports',
      'network_id',
      interfaces.map(({ network_id }) => network_id),
    );
  }

  async #routes(): Promise<Route[]> {
    const { routerId } = this.#config;
    const reply = routerId
      ? await unlessNotFound(this.#session.get<{ router: { routes?: Route[] } }>('Neutron', path`/routers/${routerId}`))
      : undefined;
    return reply?.router.routes ?? [];
  }
}
