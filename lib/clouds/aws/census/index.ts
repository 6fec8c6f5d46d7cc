import { type Census, type CloseLater, KEYS } from '../../../model/census.js';
import type { CloudInput } from '../../../model/cloud.js';
import type { DiscoveredResource, DiscoveryRequest } from '../../../model/discovery.js';
import type { Service } from '../../../model/objects.js';
import { type Config, readConfig } from '../config.js';
import { Marks } from '../discovery/marks.js';
import { discoveredParts } from '../discovery/parts.js';
import { discoveredRoutes } from '../discovery/routes.js';
import { RuleDiscovery } from '../discovery/rules.js';
import { desiredOf } from '../load-balancers/plan/desired.js';
import { networkGroupName } from '../load-balancers/plan/names.js';
import { KINDS } from '../load-balancers/plan/resources.js';
import { RULE_KIND } from '../load-balancers/plan/rule-marks.js';
import { instanceIdOf } from '../provider-id.js';
import { Session } from '../session.js';
import { examine } from './details.js';
import { inVpc, readRegion, type Region } from './region.js';
import { groupKey, sightingsIn, targetGroupKey } from './sightings.js';

export async function takeCensus(login: CloudInput, clusters: CloudInput[], closeLater: CloseLater): Promise<Census> {
  const config = readConfig(login);
  const session = new Session(config, login.clock);
  closeLater(session);
  const region = await readRegion(session);
  const sightings = sightingsIn(region, clusters.map(readConfig));
  return {
    sightings,
    kinds: [...Object.values(KINDS), RULE_KIND],
    keysFor: (cluster, services) => keysFor(readConfig(cluster), services),
    nameOf: (cluster) => readConfig(cluster).clusterId,
    instanceOf: instanceIdOf,
    describe(cluster, { name, network }) {
      const { clusterId, vpc, global } = readConfig(cluster);
      const idKeys = ['KubernetesClusterID', ...(global.KubernetesClusterTag ? ['KubernetesClusterTag'] : [])];
      const overrides = [
        ...(name === undefined || name === clusterId ? [] : idKeys.map((key) => `Global.${key}=${name}`)),
        ...(network === undefined || network === vpc ? [] : [`Global.VPC=${network}`]),
      ];
      return { clusterName: cluster.clusterName, overrides };
    },
    discover: (cluster, request) => discover(region, session, readConfig(cluster), request),
    examine: (leaks) => examine(leaks, sightings, region, session, config.region),
  };
}

function keysFor(config: Config, services: Service[]): string[] {
  return services
    .filter(({ spec }) => spec.type === 'LoadBalancer')
    .flatMap((service) => {
      const { options, ports } = desiredOf(service, config);
      const { namespace, name } = service.metadata;
      return [
        groupKey(networkGroupName(service, config.clusterName)),
        ...ports.map(({ nodePort }) => targetGroupKey(config.vpc, `${namespace}/${name}`, nodePort)),
        ...[options['security-groups'], options['extra-security-groups']].flatMap((ids = []) => ids.map(KEYS.id)),
      ];
    });
}

async function discover(
  region: Region,
  session: Session,
  config: Config,
  request: DiscoveryRequest,
): Promise<DiscoveredResource[]> {
  const [observed, marks] = [inVpc(region, config.vpc), new Marks(request, config)];
  const parts = discoveredParts(observed, marks);
  const network = { routeTables: () => Promise.resolve(observed.routeTables) };
  return [
    ...parts,
    ...new RuleDiscovery(observed, parts, marks).resources(new Map()),
    ...(await discoveredRoutes(request, session, network, config)),
  ];
}
