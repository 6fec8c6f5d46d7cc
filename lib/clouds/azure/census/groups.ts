import { each, type Facts, listEverywhere } from '../arm/facts.js';
import { groupIn, networkId, parentOf } from '../arm/ids.js';
import type { LoadBalancer, PrivateLink, PublicIp, Resource, SecurityGroup } from '../arm/resources.js';
import type { Config } from '../config.js';
import { balancerList } from '../discovery/observed.js';
import { securityGroupId } from '../load-balancers/plan/access.js';
import { frontendsIn } from '../load-balancers/plan/frontends.js';
import { routeTableId } from '../routes/plan/index.js';

/** The network resources of the clusters' resource groups, and of the others too if the login may read those. */
export interface Groups {
  balancers: LoadBalancer[];
  publicIps: PublicIp[];
  links: PrivateLink[];
  /** Only those of the clusters' groups, and those that they are configured with. */
  securityGroups: SecurityGroup[];
  isInScope: (resource: Resource) => boolean;
}

export function readGroups(facts: Facts, config: Config, configs: Config[]): Groups {
  const names = configs.flatMap((one) => [one.loadBalancerResourceGroup, one.privateLinkServiceResourceGroup]);
  const others = [...new Set(names.flatMap((name) => name ?? []))];
  const inScope = new Set([config.resourceGroup, ...others].map((name) => name.toLowerCase()));
  const everywhere = <Item>(type: string, more: string[] = []): Item[] =>
    listEverywhere(facts, config, [
      networkId(config, undefined, type),
      ...others.map((name) => networkId(config, name, type)),
      ...more,
    ]);
  const isInScope = ({ id }: Resource): boolean => inScope.has(groupIn(id).toLowerCase());

  // Discovery rests on these, and must see nothing newer than the clusters' answers.
  each(configs.map(balancerList), (list) => facts.list(list));
  each(
    configs.flatMap((one) => routeTableId(one) || []),
    (id) => facts.get(id),
  );
  const configured = each(
    configs.flatMap((one) => securityGroupId(one) || []),
    (id) => facts.get<SecurityGroup>(id) ?? [],
  );
  const listed = facts.list<SecurityGroup>(networkId(config, undefined, 'networkSecurityGroups'));
  const balancers = everywhere<LoadBalancer>('loadBalancers');
  const attached = balancers
    .flatMap(frontendsIn)
    .flatMap(({ properties: { publicIPAddress } }) => (publicIPAddress ? parentOf(publicIPAddress.id, 1) : []));
  return {
    balancers,
    publicIps: everywhere('publicIPAddresses', attached),
    links: everywhere('privateLinkServices'),
    securityGroups: [...new Map([...listed, ...configured.flat()].map((one) => [one.id.toLowerCase(), one])).values()],
    isInScope,
  };
}
