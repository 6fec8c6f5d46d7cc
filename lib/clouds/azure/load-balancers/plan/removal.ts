import { removed } from '../../../shared/diff.js';
import { machineId, named, nameIn, same, startsWith } from '../../arm/ids.js';
import {
  hasFailed,
  interfacesIn,
  isBusy,
  type LoadBalancer,
  rulesOfPool,
  withProperties,
} from '../../arm/resources.js';
import type { Config } from '../../config.js';
import { CLUSTER_TAG, tagOf } from '../../tags.js';
import { type Balancer, FRONTEND, KINDS, type PlanContext } from './context.js';
import { frontendRemoved, frontendsIn, frontendsOf, withoutFrontends } from './frontends.js';
import { detachAll } from './interface-pools.js';
import { byName } from './lookups.js';
import { frontendId, isClusterPool } from './names.js';
import { replaceEntries } from './rules.js';
import { attemptFor, type ServicePlan, refused } from './service-plan.js';

/** Takes the Service off a load balancer. True once it takes no traffic there and nothing more can be removed. */
export function withdraw(plan: ServicePlan, balancer: Balancer): boolean {
  const { draft } = balancer;
  const frontends = frontendsOf(plan, draft.current);
  const pools = heldPools(plan, balancer).filter((name) => !isClusterPool(plan.context.config, name));
  const ruleless = replaceEntries(plan.desired.names, draft.next, { pools });
  const wasHere = plan.held(FRONTEND).some((id) => startsWith(id, `${draft.next.id}/`));
  if (frontends.length + ruleless.diff.length === 0 && !wasHere) return true;
  if (same(draft.next.sku?.name, 'Basic'))
    throw refused(
      'BasicLoadBalancer',
      `The load balancer ${draft.next.name} has the Basic SKU, which is not supported. Remove the Service's frontend by hand.`,
    );
  const awaited = plan.awaited.size;
  let edited = withoutFrontends(
    plan,
    balancer,
    ruleless,
    frontends.filter(({ name }) => byName(frontendsIn(draft.next), name).length > 0),
  );
  const obstacle =
    frontendsIn(edited.next).length === 0 && frontends.length > 0
      ? obstacleToDeletion(plan.context, balancer, edited.next)
      : undefined;
  if (obstacle) {
    const message = `Its frontend is the last on ${draft.title}, which Azure allows no fewer, and ${obstacle}. Add another frontend there, and this one goes.`;
    plan.condition ??= refused('LastFrontend', message).condition;
    edited = ruleless;
  }
  plan.edit(draft, edited.next, edited.diff);
  return plan.watch(draft) && edited.diff.length === 0 && plan.awaited.size === awaited;
}

function heldPools(plan: ServicePlan, { draft }: Balancer): string[] {
  return plan.held(KINDS.pool).flatMap((id) => (startsWith(id, `${draft.next.id}/`) ? nameIn(id) : []));
}

/** Only a cleanup of the whole cluster records its pools as owned. They are removed from a load balancer that stays. */
export function dropClusterPools(context: PlanContext, balancer: Balancer, leaving: ServicePlan[]): void {
  const { draft } = balancer;
  const { current } = draft;
  for (const plan of current && !balancer.isPreconfigured ? leaving : []) {
    const pools = heldPools(plan, balancer)
      .filter((name) => isClusterPool(context.config, name))
      .flatMap((name) => named(draft.next.properties.backendAddressPools, name) ?? []);
    if (pools.length === 0) continue;
    const isIdle = plan.watch(draft) && draft.owners.size === 0;
    const unused = pools.filter(({ name }) => rulesOfPool(draft.next, name).length === 0);
    if (unused.length > 0 || draft.owners.size > 0) plan.awaited.add(draft.completion);
    if (!isIdle || unused.length === 0 || !plan.attempt(() => detachAll(context, draft, unused, [plan]))) continue;
    const backendAddressPools = draft.next.properties.backendAddressPools?.filter((pool) => !unused.includes(pool));
    const diff = unused.map(({ name }) => removed(`pool ${name}`));
    plan.edit(draft, withProperties(draft.next, { backendAddressPools }), diff);
  }
}

/** Releases the entries of the frontends that are gone. */
export function forgetGoneFrontends(plan: ServicePlan): void {
  for (const id of plan.held(FRONTEND)) {
    const current = plan.context.balancers.find(({ draft }) => startsWith(id, `${draft.next.id}/`))?.draft.current;
    const isThere =
      current && byName(frontendsIn(current), nameIn(id)).some((frontend) => same(frontendId(current, frontend), id));
    if (!isThere && !isBusy(current) && !hasFailed(current)) plan.releaseKeys(FRONTEND, id);
  }
}

/**
 * For a load balancer whose last frontend is to go. Azure wants one frontend at least, so that stays, with no rules,
 * until the pools are empty and the whole can be deleted. It also keeps its Service responsible until then.
 */
export function retire(context: PlanContext, { draft }: Balancer, plans: ServicePlan[]): void {
  const { current } = draft;
  if (!current || isBusy(current)) return;
  const anchor = frontendsIn(current).findLast((frontend) =>
    plans.some((plan) => frontendsOf(plan, current).includes(frontend)),
  );
  const pools = current.properties.backendAddressPools ?? [];
  if (current.properties.loadBalancingRules?.length) {
    draft.next = withProperties(draft.next, { frontendIPConfigurations: anchor ? [anchor] : [] });
    if (anchor) draft.diff.delete(frontendRemoved(anchor));
    return;
  }
  const isBackingOff = hasFailed(current) && !draft.isRetried;
  draft.isDeleted = !isBackingOff && (attemptFor(plans, () => detachAll(context, draft, pools, plans)) ?? false);
  if (!draft.isDeleted) draft.owners.clear();
}

/** Why a load balancer must outlast its last Service, whatever is in its pools. */
export function reasonToKeep(
  config: Config,
  clusterUid: string,
  balancer: LoadBalancer,
  isPreconfigured: boolean,
): string | undefined {
  if (isPreconfigured) return 'preConfiguredBackendPoolLoadBalancerTypes keeps that load balancer';
  if ((tagOf(balancer, CLUSTER_TAG) ?? clusterUid) !== clusterUid) return "that load balancer is another cluster's";
  const foreign = balancer.properties.backendAddressPools?.find(({ name }) => !isClusterPool(config, name));
  return foreign && `the pool ${foreign.name} there is someone else's`;
}

function obstacleToDeletion(
  { config, request }: PlanContext,
  { isPreconfigured }: Balancer,
  balancer: LoadBalancer,
): string | undefined {
  const reason = reasonToKeep(config, request.clusterUid, balancer, isPreconfigured);
  if (reason) return reason;
  const groups = [
    `/subscriptions/${config.subscriptionId}/resourceGroups/${config.resourceGroup}`,
    ...new Set(request.nodes.flatMap(({ providerId }) => machineId(providerId)?.group ?? [])),
  ];
  const members = (balancer.properties.backendAddressPools ?? []).flatMap(interfacesIn);
  const stranger = members.find(({ id }) => !groups.some((group) => startsWith(id, `${group}/`)));
  return stranger && `its pool holds ${stranger.id}, which is not in the cluster's resource group`;
}
