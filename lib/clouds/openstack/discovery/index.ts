import type { InstanceQuery } from '../../../model/cloud.js';
import { once } from '../../../model/collections.js';
import type { DiscoveredResource, Discovery, DiscoveryRequest } from '../../../model/discovery.js';
import type { Config } from '../config.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import { KINDS } from '../load-balancers/plan/resources.js';
import type { Call, Session } from '../session.js';
import { backendsOf } from './backends.js';
import { Marks } from './marks.js';
import { observeProject, routedPorts, routesOn } from './observed.js';
import { resourcesIn, forwardsOf } from './resources.js';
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
      this.#config.loadBalancer.enabled ? observeProject(this.#session) : undefined,
      routesOn(this.#session, this.#config.routerId),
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
        once(() => routedPorts(this.#session, this.#config.routerId)),
      )),
    ];
  }

  backendsOf(resources: DiscoveredResource[]): Promise<InstanceQuery[]> {
    return backendsOf(resources, this.#session);
  }
}
