import type { Backend } from '../../../../model/cloud.js';
import { withoutThoseOff } from '../../../shared/members.js';
import { same } from '../../arm/ids.js';
import { type LoadBalancer, type Pool, poolsOf } from '../../arm/resources.js';
import { hasOutboundRule, lendsFrontend } from '../../egress.js';
import type { PlanContext } from './context.js';
import { isIn } from './members.js';
import { relatedOf } from './related.js';

/**
 * Takes the machines that are off out of a pool on which one of the cluster's rules has no probe. That goes by the
 * load balancer and not by the Services at hand, so that all who share the pool agree.
 */
export function withoutStopped(
  context: PlanContext,
  balancer: LoadBalancer,
  pool: Pool,
  members: Backend[],
): Backend[] {
  const isUnprobed = balancer.properties.loadBalancingRules?.some(
    (rule) =>
      !rule.properties.probe && context.isOursByMark(rule) && poolsOf(rule).some((name) => same(name, pool.name)),
  );
  if (!isUnprobed || !members.some(({ isOff }) => isOff)) return members;
  // A kubelet may need the pool to reach the API server, and would then never become Ready outside it.
  const isWayOut = lendsFrontend(balancer, pool) || hasOutboundRule(balancer, pool);
  const restarted = new Set(isWayOut ? relatedOf(context.request).restarted : []);
  const judged = members.map((node) => (restarted.has(node.nodeName) ? { ...node, isOff: undefined } : node));
  const isMember = (node: Backend): boolean => isIn(context, pool, node);
  const kept = withoutThoseOff(judged, isMember);
  // A machine can fail to join, so the last members stay until one has.
  return kept.some(isMember) ? kept : [...kept, ...judged.filter(isMember)];
}
