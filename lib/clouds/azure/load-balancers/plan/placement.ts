import { PREFIX } from '../../annotations.js';
import { same, startsWith } from '../../arm/ids.js';
import { type LoadBalancer, type PublicIp, sizeOf } from '../../arm/resources.js';
import { bestMatches, selects } from '../../selectors.js';
import { CLUSTER_TAG, tagOf } from '../../tags.js';
import type { Balancer } from './context.js';
import { frontendsIn, frontendsOf } from './frontends.js';
import { relatedOf } from './related.js';
import { invalid, type ServicePlan, refused } from './service-plan.js';

/** The load balancer that the Service belongs on. */
export function place(plan: ServicePlan, publicIps: PublicIp[]): Balancer {
  const { context, desired } = plan;
  const all = context.balancers.filter(({ isInternal }) => isInternal === desired.isInternal);
  // One whose pools are empty carries no traffic, so nothing is lost by leaving it.
  const former = all.find(
    ({ isFormer, draft }) => isFormer && frontendsOf(plan, draft.current).length > 0 && hasMembers(draft.next),
  );
  if (former) {
    const message = `It is on ${former.draft.title}, which the configuration no longer names. Restore --cluster-name and azure.json's load balancer keys, or move its clients to a new Service.`;
    throw refused('LoadBalancerRenamed', message);
  }
  const side = all.filter(({ isFormer }) => !isFormer);
  const eligible = context.isMultiple ? eligibleAmong(plan, side) : side;
  const ruleCount = ({ draft }: Balancer): number => draft.next.properties.loadBalancingRules?.length ?? 0;
  const home =
    eligible.find((balancer) => hasPinnedAddress(plan, balancer, publicIps)) ??
    eligible.find(({ draft }) => frontendsOf(plan, draft.current).length > 0) ??
    eligible.toSorted((left, right) => ruleCount(left) - ruleCount(right))[0];
  if (!home) {
    throw invalid(
      `No entry of multipleStandardLoadBalancerConfigurations takes it. Check its labels, its namespace's, and ${PREFIX}azure-load-balancer-configurations.`,
    );
  }
  const { name, sku } = home.draft.next;
  if (same(sku?.name, 'Basic'))
    throw refused(
      'BasicLoadBalancer',
      `The load balancer ${name} has the Basic SKU, which is not supported. Upgrade it to Standard.`,
    );
  if ((tagOf(home.draft.next, CLUSTER_TAG) ?? context.request.clusterUid) !== context.request.clusterUid) {
    const message = `The load balancer ${name} was made by another cluster of the same name. Set loadBalancerName, or if that cluster is gone, run "outrigger cleanup --all --cluster-uid ${tagOf(home.draft.next, CLUSTER_TAG)}".`;
    throw refused('ForeignLoadBalancer', message);
  }
  return home;
}

function hasMembers({ properties }: LoadBalancer): boolean {
  return properties.backendAddressPools?.some((pool) => sizeOf(pool) > 0) ?? false;
}

function eligibleAmong(plan: ServicePlan, side: Balancer[]): Balancer[] {
  const { service, settings } = plan.desired;
  const asked = settings['azure-load-balancer-configurations'];
  const open = side
    .filter(({ entry }) => !asked || asked.some((name) => same(name, entry.name)))
    .filter(({ entry, draft }) => entry.allowServicePlacement !== false || frontendsOf(plan, draft.current).length > 0);
  const namespaceLabels = relatedOf(plan.context.request).namespaceLabels?.get(service.metadata.namespace ?? '');
  const allowed = open.filter(({ entry }) => selects(entry.serviceNamespaceSelector, namespaceLabels));
  const byLabels = bestMatches(allowed, ({ entry }) => entry.serviceLabelSelector, service.metadata.labels);
  return bestMatches(byLabels, ({ entry }) => entry.serviceNamespaceSelector, namespaceLabels);
}

function hasPinnedAddress({ context, desired }: ServicePlan, { draft }: Balancer, publicIps: PublicIp[]): boolean {
  if (publicIps.some(({ properties }) => startsWith(properties.ipConfiguration?.id, `${draft.next.id}/`))) return true;
  const pinned = desired.isInternal ? desired.families.flatMap((family) => desired.pins[family].address ?? []) : [];
  return pinned.some((address) => context.byAddress(frontendsIn(draft.next), address).length > 0);
}
