import type { Owners, Reader } from '../../model/controller.js';
import { groupBy } from '../../model/collections.js';
import {
  describeObject,
  type Node,
  NODES,
  SERVICES,
  type ObjectRef,
  qualifiedName,
  refTo,
  type Service,
} from '../../model/objects.js';
import type { Claim, OwnedEntries } from '../../model/plan.js';
import { entryList } from '../../model/record-size.js';
import type { DiscoveredResource, Discovery, DiscoveryRequest } from '../../model/discovery.js';
import { apiAddressOf } from '../../model/public-addresses.js';

/** The objects that exist. A dead cluster has none. */
export interface LiveObjects {
  services: Service[];
  nodes: Node[];
}

export interface Judged extends DiscoveredResource {
  ownerExists: boolean;
  /** Why it must stay even if its owner is gone. */
  keep?: string;
  /** Its owner was last seen with `outrigger/ignore`, so it counts as unproven. */
  wasIgnored?: boolean;
}

/** The ID of the controller that makes the resources of such an owner. */
export function makerOf({ kind }: ObjectRef): string {
  return kind === 'Node' ? 'routes' : 'services';
}

export function ownersOfResources(reader: Pick<Reader, 'owners'>): Promise<Owners> {
  return reader.owners('services', 'routes');
}

export async function liveObjectsIn(reader: Reader): Promise<LiveObjects> {
  const [services, nodes] = await Promise.all([reader.listUncached(SERVICES), reader.listUncached(NODES)]);
  return { services, nodes };
}

/** Everything in the cloud that may be this cluster's, and whether anything alive needs it. */
export async function discoverResources(
  reader: Pick<Reader, 'clusterUid' | 'settings' | 'owners'> & { cloud: { discovery: Pick<Discovery, 'find'> } },
  { services, nodes }: LiveObjects,
  cleanup?: DiscoveryRequest['cleanup'],
): Promise<Judged[]> {
  const request = {
    clusterUid: reader.clusterUid,
    apiAddress: apiAddressOf(reader.settings),
    ownedResources: (await ownersOfResources(reader)).all(),
    services,
    nodes: nodes.map((node) => ({
      ref: refTo('Node', node),
      podCidrs: node.spec.podCIDRs ?? [],
      addresses: node.status?.addresses ?? [],
    })),
    clusterCidrs: reader.settings.clusterCidrs,
    cleanup,
  };
  const ignored = new Set(request.ownedResources.filter((record) => record.ignored).map(({ owner }) => owner.uid));
  // What an ignored Service left goes only by a person's word, as what is unproven does.
  const resources = (await reader.cloud.discovery.find(request)).map((find) =>
    ignored.has(find.owner.uid) ? { ...find, proof: undefined, wasIgnored: true } : find,
  );
  return judge(resources, request);
}

function judge(resources: DiscoveredResource[], { services, nodes, ownedResources }: DiscoveryRequest): Judged[] {
  const live = new Set([...services.map(({ metadata }) => metadata.uid), ...nodes.map(({ ref }) => ref.uid)]);
  const heldBy = groupBy(
    ownedResources.flatMap(({ owner, owned }) =>
      live.has(owner.uid) ? Object.values(owned).map(({ id = '' }) => ({ id, owner })) : [],
    ),
    ({ id }) => id,
  );
  const userOf = ({ usedBy, resource, owner }: DiscoveredResource): ObjectRef | undefined =>
    usedBy ?? heldBy.get(resource.id)?.find((holder) => holder.owner.uid !== owner.uid)?.owner;
  // A Service that was recreated and took over shares upstream's marks with the old one, so no part can be told apart.
  const successors = new Map<string, ObjectRef>();
  for (const find of resources) {
    const user = userOf(find);
    if (user && qualifiedName(user) === qualifiedName(find.owner)) successors.set(find.owner.uid, user);
  }
  return resources.map((find) => {
    const user = userOf(find) ?? successors.get(find.owner.uid);
    return {
      ...find,
      usedBy: user,
      ownerExists: live.has(find.owner.uid),
      keep: find.spared ?? (user && `${describeObject(user)} uses it`),
    };
  });
}

export function isOrphan({ ownerExists, keep }: Judged): boolean {
  return !ownerExists && keep === undefined;
}

export function byOwner<Item extends DiscoveredResource>(resources: Item[]): Map<string, [Item, ...Item[]]> {
  return groupBy(resources, ({ owner }) => owner.uid);
}

/** The claims that make these resources their owners'. Planners look there, and they outlast the marks that led to them. */
export function claimsOn(resources: DiscoveredResource[], owners: Owners): { owner: ObjectRef; claims: Claim[] }[] {
  return [...byOwner(resources).values()].map((group) => {
    const [{ owner }] = group;
    const owned = owners.get(owner.uid)?.owned ?? {};
    const held = new Set(Object.values(owned).map(({ id }) => id));
    const present = new Set(group.map(({ resource }) => resource.id));
    const claims = group.flatMap(({ resource: { kind, id }, entryKey = `found/${id}`, item }): Claim[] =>
      item !== undefined || held.has(id) || present.has(owned[entryKey]?.id ?? '') ? [] : [{ entryKey, kind, id }],
    );
    return { owner, claims: [...claims, ...listClaims(group, owned)] };
  });
}

function listClaims(resources: DiscoveredResource[], owned: OwnedEntries): Claim[] {
  const listed = resources.flatMap(({ resource: { kind }, entryKey, item }) =>
    entryKey && item ? [{ entryKey, kind, item }] : [],
  );
  return [...groupBy(listed, ({ entryKey }) => entryKey)].map(([entryKey, group]) => ({
    entryKey,
    kind: owned[entryKey]?.kind ?? group[0].kind,
    id: entryList([...group.map(({ item }) => item), ...(owned[entryKey]?.id?.split(',') ?? [])]),
  }));
}
