import type { Census, CloseLater } from '../../../model/census.js';
import type { CloudInput } from '../../../model/cloud.js';
import { once } from '../../../model/collections.js';
import { readConfig } from '../config.js';
import { Marks } from '../discovery/marks.js';
import { observeProject, routedPorts, routesOn } from '../discovery/observed.js';
import { resourcesIn } from '../discovery/resources.js';
import { discoveredRoutes } from '../discovery/routes.js';
import { NovaInstances } from '../instances.js';
import { KINDS } from '../load-balancers/plan/resources.js';
import { Session } from '../session.js';
import { examine, instanceOf } from './details.js';
import { keysFor, sightingsIn } from './sightings.js';

const NOTHING = { loadBalancers: [], listeners: [], floatingIps: [], securityGroups: [] };

export async function takeCensus(login: CloudInput, clusters: CloudInput[], closeLater: CloseLater): Promise<Census> {
  const config = readConfig(login);
  const configs = clusters.map(readConfig);
  const session = new Session(config, login.clock);
  closeLater(session);
  // A cloud on which no known cluster has load balancers may have no Octavia.
  const hasBalancers =
    configs.some(({ loadBalancer }) => loadBalancer.enabled) ||
    session.endpoints(await session.identity(), 'Octavia').length > 0;
  const routerIds = [...new Set(configs.map(({ routerId }) => routerId))];
  const [project, routers] = await Promise.all([
    hasBalancers ? observeProject(session) : NOTHING,
    Promise.all(routerIds.map((id) => routesOn(session, id))),
  ]);
  const sightings = sightingsIn(project);
  return {
    sightings,
    kinds: [KINDS.loadBalancer, KINDS.floatingIp, KINDS.securityGroup],
    keysFor: ({ clusterName }, services) => keysFor(clusterName, services, project),
    nameOf: ({ clusterName }) => clusterName,
    instanceOf,
    describe: ({ clusterName }, { name = clusterName }) => ({ clusterName: name, overrides: [] }),
    async discover(cluster, request) {
      const { clusterName, loadBalancer, routerId } = readConfig(cluster);
      const routes = routers[routerIds.indexOf(routerId)] ?? [];
      return [
        ...resourcesIn(loadBalancer.enabled ? project : NOTHING, new Marks(request, clusterName), request),
        ...(await discoveredRoutes(
          routes,
          request,
          once(() => routedPorts(session, routerId)),
        )),
      ];
    },
    examine: (leaks) => examine(leaks, sightings, project, session, new NovaInstances(session, config)),
  };
}
