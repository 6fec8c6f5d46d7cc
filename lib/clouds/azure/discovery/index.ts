import type { InstanceQuery } from '../../../model/cloud.js';
import type { DiscoveredResource, Discovery, DiscoveryRequest } from '../../../model/discovery.js';
import type { ArmClient } from '../arm/client.js';
import { Facts } from '../arm/facts.js';
import type { RouteTable } from '../arm/resources.js';
import type { Write } from '../arm/writes.js';
import type { Config } from '../config.js';
import { KINDS } from '../load-balancers/plan/context.js';
import { ROUTE_TABLE, routeTableId } from '../routes/plan/index.js';
import { backendsOf } from './backends.js';
import { discoveredBalancers, examine } from './balancers.js';
import { observeResources } from './observed.js';
import { discoveredPublicIps } from './public-ips.js';
import { discoveredRemnants } from './remnants.js';
import { discoveredRoutes } from './routes.js';
import { discoveredSecurityRules } from './security.js';

export class AzureDiscovery implements Discovery<Write> {
  readonly kinds = [KINDS.loadBalancer, KINDS.publicIp, KINDS.privateLink, ROUTE_TABLE];
  readonly #arm: ArmClient;
  readonly #config: Config;

  constructor(arm: ArmClient, config: Config) {
    this.#arm = arm;
    this.#config = config;
  }

  async backendsOf(resources: DiscoveredResource[]): Promise<InstanceQuery[]> {
    return backendsOf(resources, await Facts.gather(this.#arm, (facts) => backendsOf(resources, facts)));
  }

  async find(request: DiscoveryRequest): Promise<DiscoveredResource<Write>[]> {
    const discovery = (facts: Facts): DiscoveredResource<Write>[] => resourcesIn(this.#config, request, facts);
    return discovery(await Facts.gather(this.#arm, discovery));
  }
}

export function resourcesIn(config: Config, request: DiscoveryRequest, facts: Facts): DiscoveredResource<Write>[] {
  const tableId = routeTableId(config);
  const table = tableId ? facts.get<RouteTable>(tableId) : undefined;
  const observed = observeResources(config, request, facts);
  const examined = observed.balancers.map((balancer) => examine(balancer, observed));
  const frontends = examined.flatMap((balancer) => balancer.frontends);
  const resources = [
    ...examined.flatMap((balancer) => discoveredBalancers(balancer, observed)),
    ...discoveredPublicIps(frontends, observed),
  ];
  const owned = [...resources, ...discoveredSecurityRules(examined, resources, observed)];
  return [
    ...owned,
    ...discoveredRemnants(examined, owned, observed),
    ...(table ? discoveredRoutes(table, request) : []),
  ];
}
