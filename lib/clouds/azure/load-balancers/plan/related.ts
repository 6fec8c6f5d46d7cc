import type { Endpoints, LoadBalancerRequest, RelatedObjects } from '../../../../model/cloud.js';
import { type Desired, lacksProbe } from './desired.js';

/** What the plans need of the cluster besides Nodes and Services. */
export interface Related {
  /** The providerIDs of backends whose Nodes were lately deleted. Their machines may still run. */
  formerBackends: string[];
  /** By namespace. Read only if a load balancer selects Services by them. */
  namespaceLabels?: ReadonlyMap<string, Record<string, string>>;
  /** Read only if a Service has a pool of its own. */
  endpoints?: Endpoints;
  /** The names of the backends that were off, and whose machines run again. Read only if a rule has no probe. */
  restarted?: string[];
}

/** The Nodes for a Service's own pool. A probe keeps the traffic from those whose Pods are not ready, if it has one. */
export function endpointNodesOf(desired: Desired, endpoints: Endpoints | undefined): string[] | undefined {
  const nodes = endpoints?.get(desired.name);
  return lacksProbe(desired) ? [nodes?.ready, nodes?.draining, nodes?.all].find((names) => names?.length) : nodes?.all;
}

/** A request has what `readRelated` gave, or nothing during a cleanup. */
export function relatedOf({ related }: LoadBalancerRequest): Related {
  return (related as (Related & RelatedObjects) | undefined) ?? { formerBackends: [] };
}
