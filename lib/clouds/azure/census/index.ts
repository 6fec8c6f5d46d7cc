import type { Census, CloseLater } from '../../../model/census.js';
import type { CloudInput } from '../../../model/cloud.js';
import type { DiscoveredResource } from '../../../model/discovery.js';
import { ArmClient } from '../arm/client.js';
import { Facts } from '../arm/facts.js';
import { readConfig } from '../config.js';
import { resourcesIn } from '../discovery/index.js';
import { DESTINATION, securityGroupId } from '../load-balancers/plan/access.js';
import { FRONTEND, KINDS, RULE } from '../load-balancers/plan/context.js';
import { markOf } from '../load-balancers/plan/names.js';
import { examine, instanceOf } from './details.js';
import { readGroups } from './groups.js';
import { type AzureSighting, keysFor, sightingsIn } from './sightings.js';

export async function takeCensus(login: CloudInput, clusters: CloudInput[], closeLater: CloseLater): Promise<Census> {
  const config = readConfig(login);
  const configs = clusters.map(readConfig);
  const arm = new ArmClient(config, login);
  closeLater(arm);
  const facts = await Facts.gather(arm, (some) => readGroups(some, config, configs));
  const groups = readGroups(facts, config, configs);
  const sightings = sightingsIn(groups, configs);
  return {
    sightings,
    kinds: [KINDS.loadBalancer, KINDS.publicIp, KINDS.privateLink, FRONTEND, RULE],
    keysFor: (cluster, services) => keysFor(readConfig(cluster), services),
    nameOf: ({ clusterName }) => clusterName,
    instanceOf,
    describe: ({ clusterName }, { name = clusterName }) => ({ clusterName: name, overrides: [] }),
    async discover(cluster, request) {
      const own = readConfig(cluster);
      const discovery = (some: Facts): DiscoveredResource[] => resourcesIn(own, request, some);
      return discovery(await Facts.gather(arm, discovery, facts)).flatMap((find) =>
        find.resource.kind === DESTINATION ? asSighted(find, securityGroupId(own), sightings) : [find],
      );
    },
    examine: (leaks) => examine(leaks, sightings, { arm, config, facts }),
  };
}

/** Discovery names a security group's entry by its owner and address, and a census by its group, address and port. */
function asSighted(find: DiscoveredResource, groupId = '', sightings: AzureSighting[]): DiscoveredResource[] {
  const mark = markOf(find.owner.uid);
  return sightings
    .filter(({ entry }) => entry?.group === groupId.toLowerCase() && entry.address === find.item)
    .filter(({ entry }) => !entry?.forwarders.length || entry.forwarders.includes(mark))
    .map(({ kind, name, id }) => ({ ...find, resource: { kind, name, id } }));
}
