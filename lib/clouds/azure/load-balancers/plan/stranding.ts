import type { Backend } from '../../../../model/cloud.js';
import { each } from '../../arm/facts.js';
import { machineId, named, same } from '../../arm/ids.js';
import { type LoadBalancer, type Pool, primaryOf } from '../../arm/resources.js';
import { usesAddressPools } from '../../config.js';
import { EGRESS_FIX, hasOutboundRule, hasWayOut, lendsFrontend, someOf, subnetOf } from '../../egress.js';
import { nicsOf } from '../../machines.js';
import type { Balancer, PlanContext } from './context.js';
import { isIn, membersOf } from './members.js';
import { clusterPool, poolId } from './names.js';
import type { ServicePlan } from './service-plan.js';

/** Notes the Nodes whose last way to the Internet goes with this plan. That holds nothing back. */
export function noteStranded(context: PlanContext, { draft, isInternal }: Balancer, plans: ServicePlan[]): void {
  const { current, next } = draft;
  const pool = named(current?.properties.backendAddressPools, clusterPool(context.config, 'IPv4'));
  if (isInternal || !current || !pool || !carries(current, pool)) return;
  const isCut = !carries(next, pool);
  // A machine that leaves for being off is put back when it runs.
  const leavers = context.leaversOf(poolId(current, pool.name)).filter(({ isOff }) => !isOff);
  const leaving = isCut ? context.request.nodes : leavers;
  const isOther = (balancer: LoadBalancer, other: Pool): boolean =>
    carries(balancer, other) && !(balancer === next && same(other.name, pool.name));
  const known = context.balancers.map((balancer) => balancer.draft.next);
  const isStranded = (node: Backend): boolean => {
    const id = machineId(node.providerId);
    const nic = id && isIn(context, pool, node) ? primaryOf(nicsOf(context.facts, id)) : undefined;
    return nic !== undefined && !hasWayOut(context.facts, nic, known, isOther);
  };
  const stranded = each(
    leaving,
    (node) => (isStranded(node) ? [node.nodeName] : []),
    (_, node) => [node.nodeName],
  ).flat();
  if (stranded.length === 0) return;
  const causes = plans.filter((plan) =>
    isCut ? draft.owners.has(plan.owner) : plan.isWanted && !plan.desired.isInternal,
  );
  for (const plan of causes) plan.note({ stranded: someOf(stranded) });
}

/** Joining a Standard load balancer ends Azure's default access. Notes the Nodes to which a new pool will do that. */
export function noteIsolated(context: PlanContext, balancer: Balancer, plans: ServicePlan[]): void {
  const { config, facts } = context;
  const poolIn = (some: LoadBalancer | undefined): Pool | undefined =>
    named(some?.properties.backendAddressPools, clusterPool(config, 'IPv4'));
  const { draft, isPreconfigured } = balancer;
  if (usesAddressPools(config) || isPreconfigured || poolIn(draft.current) || !poolIn(draft.next)) return;
  const known = context.balancers.map((other) => other.draft.next);
  const willCarry = (some: LoadBalancer, pool = poolIn(some)): boolean => pool !== undefined && carries(some, pool);
  if (known.some((some) => willCarry(some))) return;
  const isIsolated = ({ providerId }: Backend): boolean => {
    const id = machineId(providerId);
    const nic = id && primaryOf(nicsOf(facts, id));
    if (!nic || subnetOf(facts, nic)?.properties.defaultOutboundAccess === false) return false;
    return !hasWayOut(facts, nic, known, carries);
  };
  const isolated = each(
    membersOf(context, balancer),
    (node) => (isIsolated(node) ? [node.nodeName] : []),
    () => [],
  ).flat();
  const causes = plans.filter(({ owner, notes }) => draft.owners.has(owner) && notes.stranded === undefined);
  for (const plan of isolated.length > 0 ? causes : []) plan.note({ isolated: someOf(isolated) });
}

/** Reads the Nodes from the notes, since the write that cuts them off also removes the evidence. */
export function warnOfStranded({ notes: { stranded, isolated }, warnings }: ServicePlan): void {
  const warn = (cause: string, effect: string): void => {
    const message = `${cause}, and no NAT gateway, outbound rule, public IP or default route to an appliance is left. ${effect} ${EGRESS_FIX}`;
    warnings.push({ reason: 'NodesLoseOutboundAccess', message });
  };
  if (stranded !== undefined)
    warn(
      `The public load balancer stops carrying the outbound traffic of ${stranded}`,
      'Their outbound address changes, or they lose the Internet.',
    );
  if (isolated !== undefined)
    warn(`Joining its load balancer ends the default outbound access of ${isolated}`, 'They lose the Internet.');
}

function carries(balancer: LoadBalancer, pool: Pool): boolean {
  return lendsFrontend(balancer, pool) || hasOutboundRule(balancer, pool);
}
