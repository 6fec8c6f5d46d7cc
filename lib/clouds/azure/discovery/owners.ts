import { groupBy } from '../../../model/collections.js';
import type { DiscoveredResource, DiscoveryRequest } from '../../../model/discovery.js';
import { type ObjectRef, refTo } from '../../../model/objects.js';
import type { LoadBalancer, Resource } from '../arm/resources.js';
import type { Config } from '../config.js';
import { desiredServicesAmong } from '../load-balancers/plan/context.js';
import type { Desired } from '../load-balancers/plan/desired.js';
import { markOf, SERVICE_MARK } from '../load-balancers/plan/names.js';
import { signatureOf, signersOf } from '../load-balancers/plan/signatures.js';
import { CLUSTER_NAME, CLUSTER_TAG, isAnotherClusters, OWNER_SERVICE, SERVICE_TAG, SERVICES, tagOf } from '../tags.js';

export const UNKNOWN_NAMESPACE = 'unknown';

/** Whom something was made for, and how we know. All of one Service's parts are proven together, as they go together. */
export type Origin = Pick<DiscoveredResource, 'owner' | 'proof' | 'spared'>;

/** Finds the Service behind each mark, from the cluster, the owned resources and the tags. */
export class Owners {
  readonly desiredServices: Desired[];
  readonly #config: Config;
  readonly #request: DiscoveryRequest;
  readonly #origins = new Map<string, Origin>();
  readonly #live: ReadonlySet<string>;
  readonly #residing: ReadonlySet<string>;
  readonly #signers: ReadonlyMap<string, string>;
  readonly #entries: Map<string, { owner: ObjectRef; id: string; createdAt?: number }[]>;

  /** `tagged` are public IPs and Private Link Services. */
  constructor(config: Config, request: DiscoveryRequest, balancers: LoadBalancer[], tagged: Resource[]) {
    const { services, ownedResources } = request;
    this.#config = config;
    this.#request = request;
    this.desiredServices = desiredServicesAmong(services, config);
    this.#live = new Set(services.map(({ metadata }) => metadata.uid));
    this.#residing = new Set(this.desiredServices.map(({ service }) => service.metadata.uid));
    this.#signers = new Map(balancers.flatMap((balancer) => [...signersOf(balancer)]));
    const records = ownedResources.filter(({ owner }) => owner.kind === 'Service');
    const entries = records.flatMap(({ owner, owned }) =>
      Object.values(owned).flatMap(({ id, origin, at }) =>
        id ? [{ owner, id: id.toLowerCase(), createdAt: origin === 'created' ? at : undefined }] : [],
      ),
    );
    this.#entries = groupBy(entries, ({ id }) => id);

    // Each later source is more reliable, and overrides the earlier ones.
    const byWeight = tagged.toSorted((left, right) => weightOf(left) - weightOf(right));
    for (const resource of byWeight) this.#learnFrom(resource);
    for (const { owner } of records) this.#origins.set(markOf(owner.uid), { owner, proof: 'ledger' });
    for (const service of services)
      this.#origins.set(markOf(service.metadata.uid), { owner: refTo('Service', service), proof: 'UID in its name' });
  }

  /** `home` is the load balancer that the mark was found on. */
  ofMark(mark: string, home?: LoadBalancer): Origin {
    const known = this.#origins.get(mark);
    if (known?.proof || known?.spared) return known;
    const owner = known?.owner ?? standIn(mark);
    const signer = this.#signers.get(signatureOf(mark));
    if (signer === this.#request.clusterUid) return { owner, proof: 'identity tag' };
    // Only a signature proves an entry: upstream may have put it on our load balancer for a cluster of the same name.
    const cluster = signer ?? (home && tagOf(home, CLUSTER_TAG)) ?? this.#request.clusterUid;
    return cluster === this.#request.clusterUid ? { owner } : { owner, spared: bearsIdentity(cluster) };
  }

  /** For a public IP or a Private Link Service, by its own marks. */
  ofResource(resource: Resource): Origin | undefined {
    const mark = markOn(resource);
    if (mark) return this.ofMark(mark);
    const name = nameOn(resource);
    // A public IP under a name of its user's choice, whose tags are all that we have.
    return name
      ? { owner: { ...standIn(resource.id.toLowerCase(), name), uid: resource.id.toLowerCase() } }
      : undefined;
  }

  /** The owners that have this ID among their owned resources. */
  holdersOf(id: string): Origin[] {
    return (this.#entries.get(id.toLowerCase()) ?? []).map(({ owner }) => ({ owner, proof: 'ledger' }));
  }

  exists({ owner }: Origin): boolean {
    return this.#live.has(owner.uid);
  }

  /** It exists, and wants a load balancer. */
  stays({ owner }: Origin): boolean {
    return this.#residing.has(owner.uid);
  }

  /** Of the Services that share a resource, the one with the strongest reason to keep it. */
  keeperAmong(origins: Origin[]): Origin | undefined {
    return (
      origins.find((origin) => this.stays(origin)) ??
      origins.find(({ spared }) => spared) ??
      origins.find(({ proof }) => !proof) ??
      origins.find((origin) => this.exists(origin)) ??
      origins[0]
    );
  }

  /** ARM does not say when a network resource was made, so only our own record gives an age. */
  find(kind: string, resource: Pick<Resource, 'id' | 'name' | 'tags'>, origin: Origin): DiscoveredResource<never> {
    const id = resource.id.toLowerCase();
    const isTagged = tagOf(resource, CLUSTER_TAG) === this.#request.clusterUid;
    return {
      ...origin,
      resource: { kind, name: resource.name, id },
      proof: origin.proof && isTagged ? 'identity tag' : origin.proof,
      createdAt: this.#entries.get(id)?.find(({ createdAt }) => createdAt)?.createdAt,
    };
  }

  /** Why a tagged resource is not this cluster's, if it is not. */
  foreignness(resource: Resource): string | undefined {
    if (!isAnotherClusters(resource, this.#config, this.#request.clusterUid)) return undefined;
    const cluster = tagOf(resource, CLUSTER_TAG);
    return cluster ? bearsIdentity(cluster) : `it is tagged for the cluster ${tagOf(resource, ...CLUSTER_NAME)}`;
  }

  #learnFrom(resource: Resource): void {
    const mark = markOn(resource);
    if (!mark) return;
    const uid = tagOf(resource, SERVICE_TAG);
    const owner = { ...standIn(mark, nameOn(resource)), ...(uid && { uid }) };
    const spared = this.foreignness(resource);
    const proof = !spared && tagOf(resource, CLUSTER_TAG) ? 'identity tag' : undefined;
    this.#origins.set(mark, { owner, proof, spared });
  }
}

function weightOf(resource: Resource): number {
  return [CLUSTER_TAG, SERVICE_TAG].filter((key) => tagOf(resource, key)).length;
}

export function markOn(resource: Resource): string | undefined {
  const uid = tagOf(resource, SERVICE_TAG);
  // The last in the name, since a cluster's name may look like one too.
  const inName = resource.name.split('-').findLast((part) => SERVICE_MARK.exec(part)?.[0] === part);
  return uid ? markOf(uid) : inName?.toLowerCase();
}

export function nameOn(resource: Resource): string | undefined {
  return tagOf(resource, OWNER_SERVICE, ...SERVICES)
    ?.split(',')[0]
    ?.trim();
}

/** A mark lacks the last digit of its UID, and any digit there leads to the same names. */
export function standIn(mark: string, qualified = ''): ObjectRef {
  const [, namespace = UNKNOWN_NAMESPACE, name = mark] = /^(.+)\/(.+)$/.exec(qualified) ?? [];
  const uid = `${mark.slice(1)}0`.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  return { kind: 'Service', namespace, name, uid };
}

function bearsIdentity(cluster: string): string {
  return `it bears the identity of the cluster ${cluster}`;
}
