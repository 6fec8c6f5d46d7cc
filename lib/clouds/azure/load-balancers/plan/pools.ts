import { canonicalIp, type IpFamily } from '../../../../config/ip.js';
import { type Backend, unavailable } from '../../../../model/cloud.js';
import { added, removed } from '../../../shared/diff.js';
import { named, same } from '../../arm/ids.js';
import {
  addressesIn,
  interfacesIn,
  isBusy,
  type LoadBalancer,
  type Pool,
  type PoolAddress,
  poolsOf,
  type Resource,
  sizeOf,
  withProperties,
} from '../../arm/resources.js';
import { usesAddressPools } from '../../config.js';
import { internalIps } from '../../machines.js';
import { CLUSTER_TAG, tagOf } from '../../tags.js';
import { type Balancer, KINDS, type PlanContext } from './context.js';
import { type PoolMembership, fillInterfacePool } from './interface-pools.js';
import { byMark, byName, byPoolName } from './lookups.js';
import { hasOwnPool, isInClusterPool, membersFor, membersOf, reasonsForNoMembers } from './members.js';
import { clusterPool, poolId, SERVICE_MARK } from './names.js';
import { attemptFor, type ServicePlan, refused } from './service-plan.js';
import { withoutStopped } from './stopped-machines.js';
import { vnetId } from './subnets.js';

const REASONS_SHOWN = 3;

/** Brings a load balancer's pools in line with the Nodes, once for all of its Services. */
export function fillPools(context: PlanContext, balancer: Balancer, wanted: ServicePlan[]): void {
  const { current, owners } = balancer.draft;
  const users = wanted.filter(({ homes }) => homes.has(balancer));
  // With several load balancers, a Node can join one only by leaving another.
  const plans = users.length === 0 && context.isMultiple ? wanted : users;
  if (!current || balancer.isFormer || same(current.sku?.name, 'Basic')) return;
  if ((tagOf(current, CLUSTER_TAG) ?? context.request.clusterUid) !== context.request.clusterUid) return;
  if (balancer.isPreconfigured) {
    for (const plan of users)
      for (const pool of poolsUsedBy(plan, current))
        warnIfEmpty(plan, pool, ['preConfiguredBackendPoolLoadBalancerTypes leaves it to you. Put the Nodes in it']);
    return;
  }
  // A pool is part of its load balancer, so only one of the two can be written at a time.
  if (isBusy(current) || owners.size > 0) {
    for (const { awaited } of plans) awaited.add(balancer.draft.completion);
    return;
  }
  let isWritten = false;
  const fill = (name: string, family: IpFamily, owning: ServicePlan[], members: () => Backend[]): void => {
    const pool = named(current.properties.backendAddressPools, name);
    if (!pool || owning.length === 0) return;
    const progress = attemptFor(owning, () => {
      const running = withoutStopped(context, current, pool, members());
      const membership = { context, balancer: current, pool, family, members: running, plans: owning };
      refuseMixedModes(membership);
      const hasNodes = membership.members.length > 0;
      if (usesAddressPools(context.config)) {
        const reasons = [`no Node has an ${family} InternalIP. Give the machines an ${family} address`];
        const isUnderWay = !fillAddressPool(membership, balancer, isWritten);
        return { hasNodes, reasons, isUnderWay, isPremature: isUnderWay && sizeOf(pool) === 0 };
      }
      const moves = fillInterfacePool(membership);
      const isPremature = (moves.isUnderWay || moves.isStuck) && !moves.hasSettledMember(pool);
      return { hasNodes, reasons: [...moves.reasons], isUnderWay: moves.isUnderWay, isPremature };
    });
    isWritten ||= progress?.isUnderWay === true;
    for (const plan of owning) {
      if (progress?.isUnderWay) plan.awaited.add(`the Nodes of the pool ${pool.name} to be updated`);
      if (sizeOf(pool) > 0 && !progress?.isPremature) continue;
      if (!plan.homes.has(balancer) || !poolsUsedBy(plan, current).includes(pool)) continue;
      if (progress?.isPremature ?? true) plan.ready = undefined;
      if (!progress || progress.isUnderWay) continue;
      warnIfEmpty(plan, pool, progress.hasNodes ? progress.reasons : reasonsForNoMembers(plan, balancer));
    }
  };
  for (const family of ['IPv4', 'IPv6'] as const) {
    const inFamily = plans.filter(({ desired }) => desired.families.includes(family));
    fill(clusterPool(context.config, family), family, inFamily, () => membersOf(context, balancer));
    for (const plan of users.filter((each) => hasOwnPool(each) && inFamily.includes(each))) {
      const name = plan.desired.names.localPool(family);
      const rules = rulesOn(current, name);
      if (rules.length > 0 && rules.every((rule) => plan.desired.names.owns(rule)))
        fill(name, family, [plan], () => membersFor(plan, balancer));
    }
  }
}

function poolsUsedBy({ desired }: ServicePlan, balancer: LoadBalancer): Pool[] {
  const { loadBalancingRules, backendAddressPools } = balancer.properties;
  return byName(backendAddressPools, ...byMark(loadBalancingRules, desired.names.mark).flatMap(poolsOf));
}

/** Each reason completes "… since". That no Node takes traffic at all is said for every cloud alike. */
function warnIfEmpty({ context, warnings }: ServicePlan, pool: Pool, reasons: string[]): void {
  if (sizeOf(pool) > 0 || context.request.backends.length === 0) return;
  const why = [...new Set(reasons)].slice(0, REASONS_SHOWN).join('. Also, ') || "no Node's machine was found";
  // First, since only so many warnings are kept.
  warnings.unshift(unavailable(`No Node is in the pool ${pool.name}, since ${why}.`));
}

/** A pool has its load balancer's ETag. */
export function asResource(balancer: LoadBalancer, pool: Pool): Resource<Pool['properties']> {
  return { ...pool, id: poolId(balancer, pool.name), etag: balancer.etag };
}

function rulesOn({ properties }: LoadBalancer, poolName: string): { name: string }[] {
  return byPoolName(properties.loadBalancingRules, poolName);
}

function refuseMixedModes({ context, pool }: PoolMembership): void {
  const others = usesAddressPools(context.config) ? interfacesIn(pool) : addressesIn(pool);
  if (others.length === 0) return;
  const message = `The members of the pool ${pool.name} are not of the kind that loadBalancerBackendPoolConfigurationType names. Set it back, or migrate the pool first.`;
  throw refused('PoolModeDiffers', message);
}

/** True if it is as it should be. */
function fillAddressPool(
  { context, balancer, pool, family, members, plans }: PoolMembership,
  home: Balancer,
  mustWait: boolean,
): boolean {
  const isClusterPool = same(pool.name, clusterPool(context.config, family));
  const wanted = new Map(
    members.flatMap((node) =>
      internalIps(node, family)
        .slice(0, 1)
        .map((ip) => [ip, node] as const),
    ),
  );
  const entries = addressesIn(pool);
  const ipOf = ({ properties }: PoolAddress): string => canonicalIp(properties.ipAddress ?? '') ?? '';
  // Another cluster's rule on the pool means that an address which is none of our Nodes may be one of its own.
  const isShared = rulesOn(balancer, pool.name).some(
    (rule) => SERVICE_MARK.test(rule.name) && !context.isOursByMark(rule),
  );
  const mayEmpty = context.isMultiple || wanted.size > 0;
  const extra = entries.filter((entry) => {
    const isNode = context.nodeAddresses.has(ipOf(entry));
    return !wanted.has(ipOf(entry)) && (isNode ? mayEmpty : !isShared);
  });
  const present = new Set(entries.map(ipOf));
  const missing = [...wanted].filter(([ip]) => !present.has(ip));
  if (missing.length + extra.length === 0) return true;
  const siblings = context.balancers.filter(
    (other) => isClusterPool && other !== home && other.isInternal === home.isInternal,
  );
  const joining = missing.filter(([, node]) => !siblings.some((other) => isInClusterPool(context, other, node)));
  const loadBalancerBackendAddresses = [
    // Old releases of upstream named the network on each address, and ARM takes it there or on the pool but not both.
    ...entries
      .filter((entry) => !extra.includes(entry))
      .map((entry) => withProperties(entry, { virtualNetwork: undefined })),
    ...joining.map(([ipAddress, { nodeName }]) => ({ name: nodeName, properties: { ipAddress } })),
  ];
  const diff = [
    ...extra.map((entry) => removed(`${entry.name} ${ipOf(entry)}`)),
    ...joining.map(([ip, { nodeName }]) => added(`${nodeName} ${ip}`)),
  ];
  const draft = context.draft(KINDS.pool, asResource(balancer, pool));
  const next = withProperties(draft.next, {
    virtualNetwork: pool.properties.virtualNetwork ?? { id: vnetId(context.config) },
    loadBalancerBackendAddresses,
  });
  if (!mustWait) for (const plan of plans) plan.edit(draft, next, diff);
  // With several load balancers, a Node leaves one to join another.
  if (!mustWait && !context.isMultiple) for (const { name } of extra) context.noteLeaver(draft.next.id, name);
  return false;
}
