import { discoverResources, isOrphan, type Judged, type LiveObjects } from '../../controllers/orphans/discovery.js';
import { type Census, KEYS, keysOf, type Sighting } from '../../model/census.js';
import type { CloudInput } from '../../model/cloud.js';
import type { ClusterSettings } from '../../model/cluster.js';
import type { Owners } from '../../model/controller.js';
import type { DiscoveryRequest } from '../../model/discovery.js';
import { qualifiedName } from '../../model/objects.js';
import { apiAddressOf } from '../../model/public-addresses.js';
import { type Answer, type Connection, identityOf, type Known } from './members.js';

export type Answering = Known & { connection: Connection; answer: Answer };

/** Something that no Service or Node of a cluster that answers owns. */
export interface Unowned extends Sighting {
  /** Set if it is proven to be that cluster's. */
  orphanOf?: { member: Answering; find: Judged };
  /** A cluster that cannot be read, and whose it may be. */
  suspect?: Known;
  /** A cluster in which Outrigger acts, and which seems to have kept it on purpose. */
  keeper?: Known;
}

/** A cluster as a cleanup would be told of it. */
export interface Viewpoint {
  input: CloudInput;
  clusterUid: string;
  settings: ClusterSettings;
  owners: Owners;
  live: LiveObjects;
}

/** One scope's census, and its clusters. */
export interface Scene {
  census: Census;
  members: Known[];
  /** The clusters of the account's other resource groups, which can have resources in this one. */
  neighbours: Known[];
}

export function isAnswering(member: Known): member is Answering {
  return member.connection !== undefined && member.answer !== undefined;
}

export function viewpointOf({ connection: { cluster, input }, answer, owners }: Answering): Viewpoint {
  return { input, clusterUid: answer.clusterUid, settings: cluster.settings, owners, live: answer };
}

export function discoverFrom(
  census: Census,
  { input, owners, live, ...cluster }: Viewpoint,
  cleanup: DiscoveryRequest['cleanup'],
): Promise<Judged[]> {
  const discovery = { find: (request: DiscoveryRequest) => census.discover(input, request) };
  return discoverResources({ ...cluster, owners: () => Promise.resolve(owners), cloud: { discovery } }, live, cleanup);
}

export function idOf({ resource }: Judged): string {
  return KEYS.id(resource.id);
}

export async function findUnowned({ census, members, neighbours }: Scene): Promise<Unowned[]> {
  const everyone = [...members, ...neighbours];
  const inUse = new Set(everyone.flatMap((member) => keysInUse(member, census)));
  const orphans = new Map<string, Required<Unowned>['orphanOf']>();
  const strays = new Map<string, Judged>();
  const [kept, needed] = [new Set<string>(), new Set<string>()];
  for (const member of members.filter(isAnswering))
    for (const find of await discoverFrom(census, viewpointOf(member), 'orphans')) {
      // Such as a load balancer that has someone else's pool. The cloud's own client would not spare it.
      if (find.proof && find.obstacle) inUse.add(idOf(find));
      // What matches by name only is left to the census, which does not mistake one namesake for another.
      if (find.proof && isOrphan(find)) orphans.set(idOf(find), { member, find });
      else if (find.proof && find.keep) kept.add(idOf(find));
      if (find.owner.kind !== 'Node') continue;
      if (isOrphan(find)) strays.set(idOf(find), find);
      else needed.add(idOf(find));
    }

  // Only discovery knows routes, and the lesser parts of what it has proven.
  const sighted = new Set(census.sightings.map(({ id }) => KEYS.id(id)));
  const finds = new Map([...strays, ...[...orphans].map(([id, { find }]) => [id, find] as const)]);
  const others = [...finds].flatMap(([id, find]) => (sighted.has(id) || needed.has(id) ? [] : sightingOf(find)));
  const silent = everyone.filter((member) => member.silence).map((member) => claimsOf(member, census, members));
  const managed = new Map<string | undefined, Known>(
    members
      .filter(isAnswering)
      .filter(({ pins, connection }) => pins && connection.cluster.settings.mode !== 'observe')
      .map((member) => [census.nameOf(member.connection.input), member]),
  );
  return [...census.sightings, ...others]
    .filter(({ id, keys }) => !kept.has(KEYS.id(id)) && ![KEYS.id(id), ...keys].some((key) => inUse.has(key)))
    .map((sighting) => {
      const holder = silent.find(({ holds }) => holds(sighting))?.member;
      const orphanOf = holder ? undefined : orphans.get(KEYS.id(sighting.id));
      const suspect = orphanOf ? undefined : (holder ?? silent.find(({ resembles }) => resembles(sighting))?.member);
      const keeper = sighting.looksKept && !orphanOf ? managed.get(sighting.cluster.name) : undefined;
      return { ...sighting, orphanOf, suspect, keeper };
    });
}

function keysInUse({ connection, answer, owners }: Known, census: Census): string[] {
  const apiAddress = connection && apiAddressOf(connection.cluster.settings);
  const reserved = apiAddress === undefined ? [] : [KEYS.address(apiAddress)];
  if (!connection || !answer) return reserved;
  const { services, nodes } = answer;
  const held = [...services, ...nodes].flatMap(({ metadata }) => Object.values(owners.get(metadata.uid)?.owned ?? {}));
  return [
    ...reserved,
    ...services.flatMap(keysOf),
    ...census.keysFor(connection.input, services),
    ...held.flatMap(({ id }) => (id === undefined ? [] : KEYS.id(id))),
  ];
}

interface Claims {
  member: Known;
  /** Its records have it, or its Service. */
  holds: (sighting: Sighting) => boolean;
  /** Nothing in its marks rules the cluster out. */
  resembles: (sighting: Sighting) => boolean;
}

function claimsOf(member: Known, census: Census, inScope: Known[]): Claims {
  const recorded = new Set(
    member.owners
      .all()
      .flatMap(({ owner, owned }) => [
        KEYS.service(owner.uid),
        ...Object.values(owned).flatMap(({ id }) => (id === undefined ? [] : KEYS.id(id))),
      ]),
  );
  const uid = identityOf(member);
  const name = member.connection && census.nameOf(member.connection.input);
  const mayMatch = (one?: string, other?: string): boolean => one === undefined || other === undefined || one === other;
  return {
    member,
    holds: ({ id, keys, cluster }) =>
      (uid !== undefined && cluster.uid === uid) || [KEYS.id(id), ...keys].some((key) => recorded.has(key)),
    resembles: ({ cluster }) => inScope.includes(member) && mayMatch(cluster.uid, uid) && mayMatch(cluster.name, name),
  };
}

function sightingOf({ resource, owner, createdAt }: Judged): Sighting {
  const isService = owner.kind === 'Service';
  return {
    ...resource,
    service: isService ? qualifiedName(owner) : undefined,
    cluster: {},
    keys: isService ? [KEYS.service(owner.uid)] : [],
    createdAt,
  };
}
