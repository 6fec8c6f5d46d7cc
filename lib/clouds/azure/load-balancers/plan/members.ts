import { canonicalIp } from '../../../../config/ip.js';
import type { Backend } from '../../../../model/cloud.js';
import { each } from '../../arm/facts.js';
import { machineId, named, nameIn, parentOf, same, startsWith } from '../../arm/ids.js';
import { addressesIn, interfacesIn, type Machine, type Pool } from '../../arm/resources.js';
import { type Config, usesAddressPools } from '../../config.js';
import { GROUP_LABEL, internalIps, isUnmanaged, nicsOf } from '../../machines.js';
import { bestMatches } from '../../selectors.js';
import type { Balancer, PlanContext } from './context.js';
import { clusterPool } from './names.js';
import { endpointNodesOf, relatedOf } from './related.js';
import type { ServicePlan } from './service-plan.js';

const ROLE_LABELS = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master'];
const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const assignments = new WeakMap<PlanContext, Map<Balancer, Backend[]>>();

/** The Nodes that should get the Service's traffic. */
export function membersFor(plan: ServicePlan, balancer: Balancer): Backend[] {
  if (!hasOwnPool(plan)) return membersOf(plan.context, balancer);
  const names = endpointNodesOf(plan.desired, relatedOf(plan.context.request).endpoints) ?? [];
  return eligibleNodes(plan.context).filter(({ nodeName }) => names.includes(nodeName));
}

export function hasOwnPool({ context, desired }: ServicePlan): boolean {
  return context.isMultiple && desired.service.spec.externalTrafficPolicy === 'Local';
}

/** The Nodes that belong in the load balancer's cluster pools. */
export function membersOf(context: PlanContext, balancer: Balancer): Backend[] {
  if (!context.isMultiple) return eligibleNodes(context);
  const assigned = assignments.get(context) ?? new Map([...assign(context, false), ...assign(context, true)]);
  assignments.set(context, assigned);
  return assigned.get(balancer) ?? [];
}

export function isInClusterPool({ config }: PlanContext, { draft }: Balancer, { nodeName }: Backend): boolean {
  return (['IPv4', 'IPv6'] as const).some((family) => {
    const pool = named(draft.current?.properties.backendAddressPools, clusterPool(config, family));
    return named(pool?.properties.loadBalancerBackendAddresses, nodeName);
  });
}

/**
 * Nodes that are neither put into a pool of interfaces nor taken out, such as control-plane and draining ones.
 * The pool may be their way out to the Internet, or serve the API server's own rule.
 */
export function untouchedNodes(context: PlanContext): Backend[] {
  const { config, request } = context;
  if (usesAddressPools(config)) return [];
  const namesOf = (nodes: Backend[]): Set<string> => new Set(nodes.map(({ nodeName }) => nodeName));
  const [eligible, backends] = [namesOf(eligibleNodes(context)), namesOf(request.backends)];
  return request.nodes.filter((node) => {
    const isLabelledOut = EXCLUDE_LABEL in node.labels && !backends.has(node.nodeName);
    return !eligible.has(node.nodeName) && !isLabelledOut && !isOutsider(config, node);
  });
}

/** The Nodes at which the Service's traffic arrives. */
export function recipientsOf(plan: ServicePlan, balancer: Balancer): Backend[] {
  const { context } = plan;
  const pools = plan.desired.families.flatMap(
    (family) =>
      named(balancer.draft.current?.properties.backendAddressPools, clusterPool(context.config, family)) ?? [],
  );
  const present = untouchedNodes(context).filter((node) => pools.some((pool) => isIn(context, pool, node)));
  return [...membersFor(plan, balancer), ...present];
}

/** Whether Azure shows the Node among a pool's members. */
export function isIn({ facts }: PlanContext, pool: Pool, node: Backend): boolean {
  const [id, present] = [machineId(node.providerId), interfacesIn(pool)];
  if (!id || present.length === 0)
    return addressesIn(pool).some(({ properties }) =>
      internalIps(node).includes(canonicalIp(properties.ipAddress ?? '') ?? ''),
    );
  const parents = id.scaleSet ? [id] : nicsOf(facts, id);
  return present.some((member) => parents.some((parent) => startsWith(member.id, `${parent.id}/`)));
}

/** Why none of the Nodes that take traffic belongs in the Service's pool. Each completes "… since". */
export function reasonsForNoMembers(plan: ServicePlan, balancer: Balancer): string[] {
  const { config, request } = plan.context;
  const unselected = hasOwnPool(plan)
    ? 'no Node that may join it has an endpoint of this Local Service. Start its Pods on one'
    : `no Node is assigned to ${balancer.draft.title}. Check primaryVMSet and nodeSelector in azure.json`;
  const reasons = request.backends.map((node) => exclusionOf(config, node));
  return reasons.includes(undefined) ? [unselected] : reasons.flatMap((reason) => reason ?? []);
}

function eligibleNodes({ config, request }: PlanContext): Backend[] {
  return request.backends.filter((node) => exclusionOf(config, node) === undefined);
}

function exclusionOf(config: Config, node: Backend): string | undefined {
  const { labels } = node;
  if (isUnmanaged(node)) return 'Nodes labelled kubernetes.azure.com/managed=false are left out. Add a managed Node';
  if (isOutsider(config, node))
    return `Nodes whose label ${GROUP_LABEL} names another group than resourceGroup are left out. Add a Node in ${config.resourceGroup}`;
  if (!ROLE_LABELS.some((label) => label in labels) && labels['kubernetes.io/role'] !== 'master') return undefined;
  if (usesAddressPools(config)) return 'control-plane Nodes are left out of nodeIP pools. Add a worker Node';
  return config.excludeMasterFromStandardLB
    ? 'control-plane Nodes are left out. Add a worker Node, or set excludeMasterFromStandardLB to false in azure.json'
    : undefined;
}

function isOutsider({ resourceGroup }: Config, node: Backend): boolean {
  return isUnmanaged(node) || !same(node.labels[GROUP_LABEL] ?? resourceGroup, resourceGroup);
}

/** Each Node goes on one of the load balancers that exist: its set's, else one that selects it, where it is or has fewest. */
function assign(context: PlanContext, internal: boolean): Map<Balancer, Backend[]> {
  const built = context.balancers.filter(
    ({ isInternal, isFormer, draft }) => isInternal === internal && !isFormer && draft.current,
  );
  const members = new Map(built.map((balancer): [Balancer, Backend[]] => [balancer, []]));
  if (built.length === 0) return members;
  const choices = each(eligibleNodes(context), (node) => {
    const setName = setOf(context, node);
    const primary = built.filter(({ entry }) => same(entry.primaryVMSet ?? undefined, setName));
    const candidates =
      primary.length > 0 ? primary : bestMatches(built, ({ entry }) => entry.nodeSelector, node.labels);
    const present = candidates.find((balancer) => isInClusterPool(context, balancer, node));
    return { node, candidates: present ? [present] : candidates };
  });
  const size = (balancer: Balancer): number => members.get(balancer)?.length ?? 0;
  for (const { node, candidates } of choices.toSorted(
    (left, right) => left.candidates.length - right.candidates.length,
  )) {
    const [emptiest] = candidates.toSorted((left, right) => size(left) - size(right));
    if (emptiest) members.get(emptiest)?.push(node);
  }
  return members;
}

function setOf({ facts }: PlanContext, { providerId }: Backend): string | undefined {
  const id = machineId(providerId);
  if (!id || id.scaleSet) return id?.scaleSet && nameIn(id.scaleSet);
  const { virtualMachineScaleSet, availabilitySet } = facts.find<Machine>(id.id, parentOf(id.id, 1))?.properties ?? {};
  const set = virtualMachineScaleSet ?? availabilitySet;
  return set && nameIn(set.id);
}
