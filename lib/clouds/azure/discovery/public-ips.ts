import type { DiscoveredResource } from '../../../model/discovery.js';
import { parentOf, same, startsWith } from '../arm/ids.js';
import type { PublicIp } from '../arm/resources.js';
import { KINDS } from '../load-balancers/plan/context.js';
import { publicIpList, servicesNeeding, whyKept } from '../load-balancers/plan/public-ips.js';
import { entryKeyOf } from '../load-balancers/plan/service-plan.js';
import { CLUSTER_NAME, CLUSTER_TAG, servicesIn, tagOf } from '../tags.js';
import type { FoundFrontend } from './balancers.js';
import type { ObservedResources } from './observed.js';
import type { Origin } from './owners.js';

export function discoveredPublicIps(
  frontends: FoundFrontend[],
  observed: ObservedResources,
): DiscoveredResource<never>[] {
  const byPublicIp = new Map(
    frontends.map((found) => [found.frontend.properties.publicIPAddress?.id.toLowerCase(), found]),
  );
  return [...observed.publicIps].flatMap(([id, publicIp]) => {
    const origin = originOf(publicIp, byPublicIp.get(id), observed);
    return origin
      ? [{ ...observed.owners.find(KINDS.publicIp, publicIp, origin), entryKey: entryKeyOf(KINDS.publicIp, id) }]
      : [];
  });
}

function originOf(
  publicIp: PublicIp,
  found: FoundFrontend | undefined,
  observed: ObservedResources,
): Origin | undefined {
  const { config, request, owners } = observed;
  const isTagged = tagOf(publicIp, CLUSTER_TAG) === request.clusterUid;
  const isManaged = servicesIn(publicIp).length > 0;
  const holders = owners.holdersOf(publicIp.id);
  if (!isManaged && !isTagged) return undefined;
  if (!isTagged && !found && holders.length === 0 && !matchesByName(publicIp, observed)) return undefined;
  const needing = servicesNeeding(config, owners.desiredServices, publicIp).map(({ names }) =>
    owners.ofMark(names.mark),
  );
  const origin = owners.keeperAmong([...needing, ...(found ? [found.origin] : holders)]) ?? owners.ofResource(publicIp);
  const user = publicIp.properties.ipConfiguration?.id;
  const reasons = [
    whyKept(publicIp, request),
    owners.foreignness(publicIp),
    isManaged ? undefined : "its tag k8s-azure-service was removed, so it is the user's own",
    origin?.spared,
    user && !found ? `it is attached to ${user}` : undefined,
  ];
  return origin && { ...origin, spared: reasons.find(Boolean) };
}

/** Only in the cluster's own group: a cluster of the same name in another group is the common case. */
function matchesByName(publicIp: PublicIp, { config }: ObservedResources): boolean {
  const name = tagOf(publicIp, ...CLUSTER_NAME);
  const isNamed = name ? same(name, config.clusterName) : startsWith(publicIp.name, `${config.clusterName}-`);
  return isNamed && same(parentOf(publicIp.id, 1), publicIpList(config));
}
