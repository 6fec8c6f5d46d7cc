import { parentOf } from '../../arm/ids.js';
import { interfacesIn, type LoadBalancer, type Pool, rulesOfPool } from '../../arm/resources.js';
import { usesAddressPools } from '../../config.js';
import type { Balancer, PlanContext } from './context.js';
import { isClusterPool } from './names.js';
import { refused } from './service-plan.js';

export const LIMITS = { frontends: 600, rules: 1500, rulesPerNic: 300 };

/** Throws if `next` has grown past what Azure allows. */
export function checkLimits(context: PlanContext, home: Balancer, next: LoadBalancer): void {
  const { frontendIPConfigurations = [], loadBalancingRules = [], inboundNatRules = [] } = next.properties;
  const over = (what: string, limit: number): never => {
    throw refused(
      'LoadBalancerFull',
      `The load balancer ${next.name} would have more than the ${limit} ${what} that Azure allows. Remove ports that are no longer used, or spread the Services with multipleStandardLoadBalancerConfigurations.`,
    );
  };
  if (frontendIPConfigurations.length > LIMITS.frontends) over('frontends', LIMITS.frontends);
  if (loadBalancingRules.length <= (home.draft.next.properties.loadBalancingRules?.length ?? 0)) return;
  if (loadBalancingRules.length + inboundNatRules.length > LIMITS.rules) over('rules', LIMITS.rules);
  // Azure does not say how it counts for pools of addresses, so that check is left to Azure.
  if (usesAddressPools(context.config)) return;
  const balancers = context.balancers.flatMap((each) => (each === home ? next : each.isFormer ? [] : each.draft.next));
  if (mostRulesOnANic(context, balancers) > LIMITS.rulesPerNic)
    over('rules for one network interface, over both families and both load balancers,', LIMITS.rulesPerNic);
}

/** A Node is in every one of the cluster's pools. Other pools, and NAT rules, add to that for some Nodes. */
function mostRulesOnANic({ config }: PlanContext, balancers: LoadBalancer[]): number {
  const nicsIn = (pool: Pool): string[] => interfacesIn(pool).map(({ id }) => parentOf(id).toLowerCase());
  const pools = balancers.flatMap((balancer) =>
    (balancer.properties.backendAddressPools ?? []).map((pool) => ({
      isOurs: isClusterPool(config, pool.name),
      nics: nicsIn(pool),
      rules: rulesOfPool(balancer, pool.name).length,
    })),
  );
  const direct = balancers
    .flatMap(({ properties }) => properties.inboundNatRules ?? [])
    .flatMap(({ properties: { backendIPConfiguration: target } }) =>
      target ? [{ nics: [parentOf(target.id).toLowerCase()], rules: 1 }] : [],
    );
  const ours = pools.filter(({ isOurs }) => isOurs);
  const extra = new Map(ours.flatMap(({ nics }) => nics.map((nic): [string, number] => [nic, 0])));
  for (const { nics, rules } of [...pools.filter(({ isOurs }) => !isOurs), ...direct])
    for (const nic of nics) if (extra.has(nic)) extra.set(nic, (extra.get(nic) ?? 0) + rules);
  return ours.reduce((sum, { rules }) => sum + rules, 0) + Math.max(0, ...extra.values());
}
