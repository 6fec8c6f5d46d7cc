import type { Route, RouteTable } from '@aws-sdk/client-ec2';
import { cidrContains } from '../../../config/ip.js';
import type { DiscoveredResource, DiscoveryRequest } from '../../../model/discovery.js';
import type { ObjectRef } from '../../../model/objects.js';
import type { Config } from '../config.js';
import { outageOf, readMachines } from '../machines.js';
import type { Network } from '../network.js';
import { hasLostInstance, heldRoutes, ROUTE_KIND, routeClaim, routeResource } from '../routes/plan/owned.js';
import { podTablesAmong } from '../routes/plan/table.js';
import type { Session } from '../session.js';

interface Place {
  tableId: string;
  cidr: string;
}

/**
 * Routes take no tag, so only our record of owned resources proves one ours. Lying within --cluster-cidr only suggests
 * it.
 */
export async function discoveredRoutes(
  { ownedResources, nodes, clusterCidrs }: DiscoveryRequest,
  session: Session,
  network: Pick<Network, 'routeTables'>,
  config: Config,
): Promise<DiscoveredResource<never>[]> {
  const holdsAny = ownedResources.some(({ owned }) => Object.values(owned).some(({ kind }) => kind === ROUTE_KIND));
  if (!holdsAny && clusterCidrs.length === 0) return [];
  const tables = await network.routeTables();
  const nodeByCidr = new Map(nodes.flatMap(({ ref, podCidrs }) => podCidrs.map((cidr) => [cidr, ref] as const)));

  const held = ownedResources.flatMap(({ owner, owned }) =>
    heldRoutes(owned, tables)
      .filter(({ isThere }) => isThere)
      .map((route): DiscoveredResource<never> => {
        const user = nodeByCidr.get(route.cidr);
        return { ...found(route, owner), proof: 'ledger', usedBy: user?.uid === owner.uid ? undefined : user };
      }),
  );
  const heldKeys = new Set(held.map(({ entryKey }) => entryKey));
  const unheld = podTablesAmong(tables, config)
    .flatMap((table) => podRoutesIn(table, clusterCidrs))
    .map((each) => ({ ...each, ...routeClaim(each.tableId, each.cidr, each.route.InstanceId) }))
    .filter(({ entryKey }) => !heldKeys.has(entryKey));
  const ownerless = unheld.filter(({ cidr }) => !nodeByCidr.has(cidr));
  const machines = await readMachines(
    session,
    ownerless.flatMap(({ route: { InstanceId: id } }) => (id ? [{ id }] : [])),
  );
  const unproven = unheld.map(({ route: { InstanceId: instance = '' }, ...place }): DiscoveredResource<never> => {
    const node = nodeByCidr.get(place.cidr);
    if (node) return found(place, node);
    const machine = machines.get(instance);
    // It may be a Node of another cluster that shares the table, or a VPN.
    const exists = machine !== undefined && !('State' in machine && machine.State?.Name === 'terminated');
    const owner: ObjectRef = { kind: 'Node', name: instance || 'unknown', uid: place.id };
    const why = outageOf(machines, instance) ? 'cannot be read' : 'still exists';
    return { ...found(place, owner), spared: exists ? `its instance ${instance} ${why}` : undefined };
  });
  return [...held, ...unproven];
}

function podRoutesIn({ RouteTableId = '', Routes = [] }: RouteTable, ranges: string[]): (Place & { route: Route })[] {
  return Routes.filter((route) => route.InstanceId !== undefined || hasLostInstance(route))
    .map((route) => ({ tableId: RouteTableId, cidr: route.DestinationCidrBlock ?? '', route }))
    .filter(({ cidr }) => cidr !== '' && ranges.some((range) => cidrContains(range, cidr)));
}

function found(
  { tableId, cidr, entryKey, id }: Place & { entryKey: string; id: string },
  owner: ObjectRef,
): DiscoveredResource<never> {
  return { resource: { ...routeResource(tableId, cidr), id }, owner, entryKey };
}
