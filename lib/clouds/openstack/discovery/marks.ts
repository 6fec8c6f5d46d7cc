import type { DiscoveryRequest } from '../../../model/discovery.js';
import { type ObjectRef, qualifiedName, refTo } from '../../../model/objects.js';
import type { Origin } from '../../shared/origin.js';
import { identityIn, legacyName, UPSTREAM_PREFIX } from '../load-balancers/plan/names.js';
import { sharedEntryKey } from '../load-balancers/plan/resources.js';

export type ServiceName = Required<Pick<ObjectRef, 'namespace' | 'name'>>;

export interface Marked {
  id: string;
  tags?: string[];
  /** Whom upstream's marks name, if they are those of a cluster called as ours is. */
  madeFor?: ServiceName & { uid?: string };
}

const LABEL = '[a-z\\d-]+';
const UID = '[\\da-f]{8}(?:-[\\da-f]{4}){3}-[\\da-f]{12}';
/** Only the cluster's name can have an underscore in it. */
export const UPSTREAM_NAME = new RegExp(`${UPSTREAM_PREFIX}(.+)_(${LABEL})_(${LABEL})$`);
export const DESCRIPTION = new RegExp(
  `(?:external service|Security Group for) (?:(${LABEL})/(${LABEL})|(a[\\da-f]{31})) (?:from|Service LoadBalancer in) cluster (.*)$`,
);
const UNKNOWN = 'unknown';

/** Reads the marks on resources, for one cluster. */
export class Marks {
  readonly #request: DiscoveryRequest;
  readonly #clusterName: string;
  readonly #known = new Map<string, ObjectRef>();
  readonly #live = new Map<string, ObjectRef>();
  readonly #holders = new Map<string, ObjectRef>();

  constructor(request: DiscoveryRequest, clusterName: string) {
    this.#request = request;
    this.#clusterName = clusterName;
    for (const { owner, owned } of request.ownedResources) {
      this.#known.set(owner.uid, owner);
      for (const { kind, id } of Object.values(owned)) this.#holders.set(`${kind} ${id}`, owner);
    }
    for (const ref of request.services.map((service) => refTo('Service', service))) {
      this.#known.set(ref.uid, ref);
      this.#live.set(qualifiedName(ref), ref);
    }
  }

  /** Undefined for a resource that has nothing to do with this cluster or its name. */
  originOf(kind: string, { id, tags, madeFor }: Marked): Origin | undefined {
    const { cluster, service = madeFor?.uid } = identityIn({ tags });
    if (cluster !== undefined && cluster !== this.#request.clusterUid)
      return (
        madeFor && { owner: standIn(madeFor, service ?? id), spared: `it bears the identity of the cluster ${cluster}` }
      );
    const known = service === undefined ? undefined : this.#known.get(service);
    if (cluster !== undefined) return { owner: known ?? standIn(madeFor, service ?? id), proof: 'identity tag' };
    const holder = this.#holders.get(`${kind} ${id}`);
    if (holder) return { owner: holder, proof: 'ledger' };
    if (known) return { owner: known, proof: 'UID in its name' };
    if (!madeFor) return undefined;
    return {
      owner: service ? standIn(madeFor, service) : (this.#live.get(qualifiedName(madeFor)) ?? standIn(madeFor, id)),
    };
  }

  /** By anyone: a restored Service holds what bears its predecessor's tags. */
  isHeld(entryKey: string, id: string): boolean {
    return this.#request.ownedResources.some(({ owned }) => owned[entryKey]?.id === id);
  }

  /** The Service of this name whose owned resources include a shared load balancer. */
  guestOf(loadBalancerId: string, name: ServiceName): ObjectRef | undefined {
    const attachedOwner = this.#request.ownedResources.filter(({ owned }) => sharedEntryKey(loadBalancerId) in owned);
    return attachedOwner.find(({ owner }) => qualifiedName(owner) === qualifiedName(name))?.owner;
  }

  /** The Service or its record of owned resources still exists, and can say what it owns. */
  knows({ uid }: ObjectRef): boolean {
    return this.#known.has(uid);
  }

  exists(owner: ObjectRef): boolean {
    return this.#live.get(qualifiedName(owner))?.uid === owner.uid;
  }

  /**
   * Reads upstream's names on one load balancer. Its parts that bear our identity show what else the cluster was
   * called.
   */
  nameReader(parts: { name: string; tags?: string[] }[]): (name: string) => ServiceName | undefined {
    const proven = parts.filter((part) => identityIn(part).cluster === this.#request.clusterUid);
    const clusterNames = new Set([
      this.#clusterName,
      ...proven.flatMap(({ name }) => UPSTREAM_NAME.exec(name)?.[1] ?? []),
    ]);
    return (text) => {
      const [whole, cluster = '', namespace, name] = UPSTREAM_NAME.exec(text) ?? [];
      return whole === text && clusterNames.has(cluster) && namespace && name ? { namespace, name } : undefined;
    };
  }

  /** From the description of a load balancer, a floating IP or a security group. */
  inDescription(description = ''): ServiceName | undefined {
    const [, namespace, name, legacy, cluster] = DESCRIPTION.exec(description) ?? [];
    if (cluster !== this.#clusterName) return undefined;
    if (namespace && name) return { namespace, name };
    const known = [...this.#known.values()].find(({ uid }) => legacyName(uid) === legacy);
    return { namespace: known?.namespace ?? UNKNOWN, name: known?.name ?? legacy ?? UNKNOWN };
  }

  inGroup({ name, description }: { name: string; description?: string }): Marked['madeFor'] {
    const uid = serviceUidIn(name);
    const service = this.inDescription(description) ?? this.#known.get(uid ?? '');
    return uid && service?.namespace ? { namespace: service.namespace, name: service.name, uid } : undefined;
  }
}

export function serviceUidIn(groupName: string): string | undefined {
  return new RegExp(`^lb-sg-(${UID})-`).exec(groupName)?.[1];
}

/** `seed` is the Service's UID, or where that is unknown, the ID of the resource that stands for it. */
function standIn(madeFor: ServiceName | undefined, seed: string): ObjectRef {
  const { namespace = UNKNOWN, name = seed } = madeFor ?? {};
  return { kind: 'Service', namespace, name, uid: seed };
}
