import type { InstanceQuery } from '../../../model/cloud.js';
import type { DiscoveredResource } from '../../../model/discovery.js';
import { each, type Facts } from '../arm/facts.js';
import { named, nameIn, parentOf } from '../arm/ids.js';
import { addressesIn, interfacesIn, type LoadBalancer, type Nic, poolsOf } from '../arm/resources.js';
import { RULE } from '../load-balancers/plan/context.js';

export function backendsOf(resources: Pick<DiscoveredResource, 'resource'>[], facts: Facts): InstanceQuery[] {
  const rules = resources.filter(({ resource }) => resource.kind === RULE);
  const pools = each(rules, ({ resource: { id, name } }) => {
    const { loadBalancingRules, backendAddressPools } = facts.get<LoadBalancer>(parentOf(id, 2))?.properties ?? {};
    const rule = named(loadBalancingRules, name);
    return (rule ? poolsOf(rule) : []).flatMap((pool) => named(backendAddressPools, pool) ?? []);
  });
  const distinct = [...new Set(pools.flat())];
  const machines = each(distinct.flatMap(interfacesIn), ({ id }) => machineAt(parentOf(id, 2), facts) ?? []).flat();
  return [
    ...machines.map((id) => ({ nodeName: nameIn(id), providerId: `azure://${id}` })),
    // In an address pool, an entry has its Node's name.
    ...distinct.flatMap(addressesIn).flatMap(({ name }) => (name ? [{ nodeName: name }] : [])),
  ];
}

/** A scale-set instance's interface is its child. */
function machineAt(nicId: string, facts: Facts): string | undefined {
  if (/\/virtualMachineScaleSets\//i.test(nicId)) return parentOf(nicId, 2);
  return facts.find<Nic>(nicId, parentOf(nicId, 1))?.properties.virtualMachine?.id;
}
