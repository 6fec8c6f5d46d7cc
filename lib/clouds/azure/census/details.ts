import type { BackendState, Details, Sighting } from '../../../model/census.js';
import type { InstanceQuery } from '../../../model/cloud.js';
import { backendState } from '../../shared/backend-state.js';
import type { ArmClient } from '../arm/client.js';
import { each, Facts } from '../arm/facts.js';
import { groupIn, machineId, nameIn, parentOf, same } from '../arm/ids.js';
import type { LoadBalancer, PublicIp, Resource } from '../arm/resources.js';
import type { Config } from '../config.js';
import { backendsOf } from '../discovery/backends.js';
import { AzureInstances } from '../instances.js';
import { KINDS, RULE } from '../load-balancers/plan/context.js';
import { type AzureSighting, SECURITY_RULE } from './sightings.js';

const RULES_IN_BASE_PRICE = 5;
/** An entry in a load balancer has none: the CCM writes that as a whole, and may be doing so. */
const DELETIONS: Record<string, string[]> = {
  [KINDS.loadBalancer]: ['lb'],
  [KINDS.publicIp]: ['public-ip'],
  [KINDS.privateLink]: ['private-link-service'],
  [SECURITY_RULE]: ['nsg', 'rule'],
};

interface Access {
  arm: ArmClient;
  config: Config;
  facts: Facts;
}

export function instanceOf(providerId: string): string | undefined {
  return machineId(providerId)?.id.toLowerCase();
}

export async function examine(leaks: Sighting[], sightings: AzureSighting[], access: Access): Promise<Details[]> {
  const byId = new Map(sightings.map((sighting) => [sighting.id, sighting]));
  const backends = await backendsByRule([...new Set(leaks.flatMap(({ id }) => byId.get(id)?.rules ?? []))], access);
  const leaked = new Set(leaks.map(({ id }) => id));
  const rulesLeft = new Map<string, number>();

  /** What is saved as each leaked rule goes, one after another. A load balancer that leaks whole has it all. */
  function chargesOfRule(id: string): Details['charges'] {
    const balancer = access.facts.get<LoadBalancer>(parentOf(id));
    if (!balancer || leaked.has(parentOf(id)) || isBasic(balancer)) return undefined;
    const left = rulesLeft.get(balancer.id) ?? billedRules(balancer);
    rulesLeft.set(balancer.id, left - 1);
    if (left === 1) return { 'azure-load-balancer': 1 };
    return left > RULES_IN_BASE_PRICE ? { 'azure-further-rule': 1 } : undefined;
  }

  return leaks.map(({ kind, id }) => {
    const { rules, resource } = byId.get(id) ?? {};
    const deletion = DELETIONS[kind];
    // A public IP cannot be deleted until its frontend is.
    const frontend = kind === KINDS.publicIp ? (resource as PublicIp).properties.ipConfiguration?.id : undefined;
    const isPinned = frontend !== undefined && ![...leaked].some((other) => same(other, parentOf(frontend)));
    return {
      backends: rules && [...new Set(rules.flatMap((rule) => backends.get(rule) ?? []))],
      charges: kind === RULE ? chargesOfRule(id) : resource && chargesOf(kind, resource),
      command: deletion && !isPinned ? ['az', 'network', ...deletion, 'delete', '--ids', id] : undefined,
    };
  });
}

function chargesOf(kind: string, resource: Resource): Details['charges'] {
  if (kind === KINDS.publicIp)
    return same((resource as PublicIp).properties.publicIPAddressVersion, 'IPv6')
      ? undefined
      : { 'azure-public-ip': 1 };
  const rules = kind === KINDS.loadBalancer && !isBasic(resource) ? billedRules(resource) : 0;
  return rules > 0
    ? { 'azure-load-balancer': 1, 'azure-further-rule': Math.max(0, rules - RULES_IN_BASE_PRICE) }
    : undefined;
}

function isBasic({ sku }: Resource): boolean {
  return same(sku?.name, 'Basic');
}

function billedRules({ properties: { loadBalancingRules = [], outboundRules = [] } }: LoadBalancer): number {
  return loadBalancingRules.length + outboundRules.length;
}

async function backendsByRule(rules: string[], { arm, config, facts }: Access): Promise<Map<string, BackendState[]>> {
  const read = (some: Facts): InstanceQuery[][] =>
    each(rules, (id) => backendsOf([{ resource: { kind: RULE, name: nameIn(id), id } }], some));
  const lists = read(await Facts.gather(arm, read, facts));
  const keyOf = ({ nodeName, providerId }: InstanceQuery): string => providerId ?? nodeName;
  const queries = [...new Map(lists.flat().map((query) => [keyOf(query), query])).values()];
  const readings = await new AzureInstances(arm, config).read(queries);
  const states = new Map(
    queries.map((query, index) => [keyOf(query), backendState(query.nodeName, readings[index], instanceOf)]),
  );
  return new Map(
    rules.map((id, index) => {
      // A name is looked up in our own group, which says nothing of a cluster that only shares the load balancers' group.
      const isOwnGroup = same(groupIn(id), config.resourceGroup);
      const backends = (lists[index] ?? []).flatMap((query): BackendState[] => {
        const state = states.get(keyOf(query));
        if (state?.state !== 'not running' || query.providerId || isOwnGroup) return state ? [state] : [];
        return [{ name: state.name, state: 'unknown' }];
      });
      return [id, backends];
    }),
  );
}
