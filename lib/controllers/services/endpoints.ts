import type { EndpointNodes, Endpoints } from '../../model/cloud.js';
import { SECOND } from '../../model/clock.js';
import { groupBy } from '../../model/collections.js';
import type { Reader } from '../../model/controller.js';
import {
  ENDPOINT_SLICES,
  type EndpointSlice,
  isLocal,
  qualifiedName,
  type Service,
  SERVICE_NAME_LABEL,
} from '../../model/objects.js';

/** More could make the URL too long for a proxy. */
const MOST_NAMES_SELECTED = 50;
const SHORTEST_RECHECK_MS = 10 * SECOND;
/** Rechecks keep a large cluster's API server busy for a twentieth of the time, at most. */
const IDLE_PER_LISTING = 20;

/** Lists the EndpointSlices of the Local ones among `services`. */
export async function readEndpoints(reader: Pick<Reader, 'list'>, services: Service[]): Promise<Endpoints> {
  const names = [...new Set(services.filter(isLocal).map(({ metadata }) => metadata.name))];
  const isFew = names.length > 0 && names.length <= MOST_NAMES_SELECTED;
  const labelSelector = isFew ? `${SERVICE_NAME_LABEL} in (${names.join()})` : SERVICE_NAME_LABEL;
  const byService = groupBy(await reader.list({ ...ENDPOINT_SLICES, labelSelector }), ({ metadata }) =>
    qualifiedName({ namespace: metadata.namespace, name: metadata.labels?.[SERVICE_NAME_LABEL] ?? '' }),
  );
  return new Map([...byService].map(([name, slices]) => [name, nodesOf(slices)]));
}

/** A webhook would be called for every Pod of the cluster, since an EndpointSlice does not show its Service's type. */
export function recheckDelay(listingMs: number): number {
  return Math.max(SHORTEST_RECHECK_MS, listingMs * IDLE_PER_LISTING);
}

/** As the API has it, a condition that is missing counts as true. */
function nodesOf(slices: EndpointSlice[]): EndpointNodes {
  const all = slices.flatMap(({ endpoints }) => endpoints ?? []);
  const names = (some: typeof all): string[] => [...new Set(some.flatMap(({ nodeName }) => nodeName ?? []))].toSorted();
  return {
    all: names(all),
    ready: names(all.filter(({ conditions }) => conditions?.ready ?? true)),
    draining: names(all.filter(({ conditions }) => conditions?.terminating && (conditions.serving ?? true))),
  };
}
