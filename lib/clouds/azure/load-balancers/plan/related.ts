import type { Endpoints, LoadBalancerRequest, RelatedObjects } from '../../../../model/cloud.js';

/** What the plans need of the cluster besides Nodes and Services. */
export interface Related {
  /** The providerIDs of backends whose Nodes were lately deleted. Their machines may still run. */
  formerBackends: string[];
  /** By namespace. Read only if a load balancer selects Services by them. */
  namespaceLabels?: ReadonlyMap<string, Record<string, string>>;
  /** Read only if a Service has a pool of its own. */
  endpoints?: Endpoints;
}

/** A request has what `readRelated` gave, or nothing during a cleanup. */
export function relatedOf({ related }: LoadBalancerRequest): Related {
  return (related as (Related & RelatedObjects) | undefined) ?? { formerBackends: [] };
}
