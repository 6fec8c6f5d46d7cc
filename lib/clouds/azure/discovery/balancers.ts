import { canonicalIp } from '../../../config/ip.js';
import { groupBy } from '../../../model/collections.js';
import type { DiscoveredResource, Forward } from '../../../model/discovery.js';
import { printLine } from '../../shared/diff.js';
import { same } from '../arm/ids.js';
import { type Frontend, isBusy, type LoadBalancer, type Rule } from '../arm/resources.js';
import { put, type Write } from '../arm/writes.js';
import { configuredBalancers, FRONTEND, KINDS, RULE } from '../load-balancers/plan/context.js';
import { isServedAt, servicesWith } from '../load-balancers/plan/desired.js';
import { frontendsIn } from '../load-balancers/plan/frontends.js';
import { byPoolName } from '../load-balancers/plan/lookups.js';
import { childId, frontendId, isClusterPool, markIn, markOf, Names, poolId } from '../load-balancers/plan/names.js';
import { isManagedLink, isOn } from '../load-balancers/plan/private-links.js';
import { reasonToKeep } from '../load-balancers/plan/removal.js';
import { replaceEntries, usersOf } from '../load-balancers/plan/rules.js';
import { entryKeyOf } from '../load-balancers/plan/service-plan.js';
import { CLUSTER_TAG, tagOf } from '../tags.js';
import type { ObservedResources } from './observed.js';
import { type Origin, UNKNOWN_NAMESPACE } from './owners.js';

/** A frontend that some Service uses, with its present owner. */
export interface FoundFrontend {
  id: string;
  frontend: Frontend;
  address: string | undefined;
  origin: Origin;
  /** Every Service that uses it. */
  users: Origin[];
}

/** A load balancer, seen by Service. */
export interface FoundBalancer {
  balancer: LoadBalancer;
  frontends: FoundFrontend[];
  /** By the mark that starts their names. */
  rules: { origin: Origin; rule: Rule }[];
  originOf: (entry: { name: string }) => Origin | undefined;
}

/** On a load balancer that is neither configured nor tagged as ours, a name alone counts for nothing. */
export function examine(balancer: LoadBalancer, observed: ObservedResources): FoundBalancer {
  const { config, request, owners, publicIps } = observed;
  const isHome =
    tagOf(balancer, CLUSTER_TAG) === request.clusterUid ||
    configuredBalancers(config).some(({ id }) => same(id, balancer.id));
  const originOf: FoundBalancer['originOf'] = (entry) => {
    const mark = markIn(entry);
    const origin = mark === undefined ? undefined : owners.ofMark(mark, balancer);
    return isHome || origin?.proof ? origin : undefined;
  };
  const frontends = frontendsIn(balancer).flatMap((frontend): FoundFrontend[] => {
    const id = frontendId(balancer, frontend);
    const { publicIPAddress, privateIPAddress } = frontend.properties;
    const publicIp = publicIps.get(publicIPAddress?.id.toLowerCase() ?? '');
    const address = canonicalIp(publicIp?.properties.ipAddress ?? privateIPAddress ?? '');
    const entries = usersOf(balancer, frontend);
    const served = isHome
      ? servicesWith(owners.desiredServices, address).filter((desired) => isServedAt(desired, address))
      : [];
    const sharers = [
      ...entries.flatMap((entry) => originOf(entry) ?? []),
      ...served.map(({ names }) => owners.ofMark(names.mark)),
      ...owners.holdersOf(id),
    ];
    const maker = originOf(frontend);
    const origin = owners.keeperAmong(sharers) ?? maker;
    if (!origin) return [];
    const foreign = entries.find((entry) => !originOf(entry));
    const reasons = [
      origin.spared,
      markIn(frontend) ? undefined : `the frontend ${frontend.name} is someone else's`,
      foreign && `the rule ${foreign.name}, which is someone else's, needs the frontend ${frontend.name}`,
    ];
    const users = sharers.length > 0 ? sharers : [origin];
    return [{ id, frontend, address, origin: { ...origin, spared: reasons.find(Boolean) }, users }];
  });
  const rules = (balancer.properties.loadBalancingRules ?? []).flatMap((rule) => {
    const origin = originOf(rule);
    return origin ? [{ origin, rule }] : [];
  });
  return { balancer, frontends, rules, originOf };
}

export function discoveredBalancers(examined: FoundBalancer, observed: ObservedResources): DiscoveredResource<Write>[] {
  const { balancer, frontends, rules, originOf } = examined;
  const { owners } = observed;
  const part = (
    kind: string,
    collection: string,
    { name }: { name: string },
    origin: Origin,
  ): DiscoveredResource<never> => owners.find(kind, { name, id: childId(balancer, collection, name) }, origin);
  const pools = discoveredPools(examined, observed);
  return [
    ...frontends.flatMap((found) => discoveredFrontends(found, observed)),
    ...rules.map(({ origin, rule }) => ({
      ...part(RULE, 'loadBalancingRules', rule, origin),
      forwards: owners.exists(origin) ? undefined : forwardsOf(balancer, rule, origin),
    })),
    ...(balancer.properties.probes ?? []).flatMap((probe) => {
      const origin = originOf(probe);
      return origin ? [part('probe', 'probes', probe, origin)] : [];
    }),
    ...pools,
    ...discoveredWhole(examined, pools, observed),
  ];
}

/** The frontend, and the Private Link Service that goes with it. */
function discoveredFrontends(
  { id, frontend, origin }: FoundFrontend,
  { config, request, owners, links }: ObservedResources,
): DiscoveredResource<never>[] {
  const onIt = links.filter((link) => isOn(link, id));
  const foreign = onIt.find((link) => !isManagedLink(link, config, request.clusterUid));
  return [
    {
      ...owners.find(FRONTEND, { id, name: frontend.name }, origin),
      entryKey: entryKeyOf(FRONTEND, id),
      obstacle: foreign && `the Private Link Service ${foreign.name}, which is someone else's, is on it`,
    },
    ...onIt
      .filter((link) => link !== foreign)
      .map((link) => ({
        ...owners.find(KINDS.privateLink, link, origin),
        entryKey: entryKeyOf(KINDS.privateLink, link.id),
      })),
  ];
}

/** Those of Local Services. As for the planner, a pool's name is not enough: only that Service's rules may use it. */
function discoveredPools(
  { balancer, originOf }: FoundBalancer,
  { config, owners }: ObservedResources,
): DiscoveredResource<never>[] {
  if (!config.multipleStandardLoadBalancerConfigurations?.length) return [];
  const { backendAddressPools = [], loadBalancingRules = [] } = balancer.properties;
  return backendAddressPools.flatMap(({ name }) => {
    const id = poolId(balancer, name);
    const rules = byPoolName(loadBalancingRules, name);
    const [only, ...others] = groupBy(rules, (rule) => markIn(rule) ?? '').values();
    const origin = only ? originOf(only[0]) : owners.holdersOf(id)[0];
    if (!origin || others.length > 0 || isClusterPool(config, name)) return [];
    const names = namesOf(origin);
    const fits = [names.localPool('IPv4'), names.localPool('IPv6')].some((each) => same(each, name));
    return fits || origin.owner.namespace === UNKNOWN_NAMESPACE
      ? [{ ...owners.find(KINDS.pool, { id, name }, origin), entryKey: entryKeyOf(KINDS.pool, id) }]
      : [];
  });
}

/** A load balancer goes with its last frontend, so it is listed once none of them is to stay. */
function discoveredWhole(
  { balancer, frontends }: FoundBalancer,
  pools: DiscoveredResource[],
  { config, request, owners }: ObservedResources,
): DiscoveredResource<never>[] {
  const origins = frontends.map(({ origin }) => origin);
  const keeper = owners.keeperAmong(origins.toReversed());
  if (!keeper || frontends.length < frontendsIn(balancer).length || owners.stays(keeper) || keeper.spared) return [];
  const backendAddressPools = balancer.properties.backendAddressPools?.filter(
    ({ name }) => !pools.some(({ resource }) => same(resource.name, name)),
  );
  const isPreconfigured = configuredBalancers(config).some(
    (balancerSpec) => same(balancerSpec.id, balancer.id) && balancerSpec.isPreconfigured,
  );
  const emptied = { ...balancer, properties: { backendAddressPools } };
  const obstacle = reasonToKeep(config, request.clusterUid, emptied, isPreconfigured);
  return [{ ...owners.find(KINDS.loadBalancer, balancer, keeper), obstacle }];
}

/** With floating IP, traffic keeps the frontend's address and port, and so reaches no node port. */
function forwardsOf(balancer: LoadBalancer, rule: Rule, origin: Origin): Forward<Write>[] {
  if (rule.properties.enableFloatingIP) return [];
  const mark = markOf(origin.owner.uid);
  const rules = balancer.properties.loadBalancingRules?.filter((each) => each !== rule && markIn(each) === mark);
  const { next, diff } = replaceEntries(namesOf(origin), balancer, { rules });
  const close = isBusy(balancer)
    ? undefined
    : { ...put(KINDS.loadBalancer, next, balancer), diff: diff.map(printLine) };
  return [{ nodePort: rule.properties.backendPort, close }];
}

function namesOf({ owner }: Origin): Names {
  return new Names({ metadata: owner, spec: {} }, undefined);
}
