import { type KubernetesObject, qualifiedName } from '../../model/objects.js';
import type { ObjectCache, WatchEvent } from '../../model/ports.js';

type Objects = Map<string, KubernetesObject>;

/**
 * One kind of a cluster's objects, as a watch has told of them. A watch can fall silent or behind, so the cache stands in
 * for a list only once a list has borne it out, and never shows an object as older than a reconcile has seen it.
 */
export class WatchCache implements ObjectCache {
  /** A list has shown that the watch misses events, so the watch must start afresh. */
  isWrong = false;
  #byUid: Objects = new Map();
  /** By UID: what a reconcile has seen, and the watch has yet to tell of. No version means a deletion. */
  readonly #awaited = new Map<string, string | undefined>();
  /** When the list that agreed with it began. */
  #borneOutAt: number | undefined;
  #expiresListsBefore = 0;
  #watchEndsAt = 0;

  /** Takes the list that a watch starts from. */
  fill(objects: KubernetesObject[]): void {
    this.#byUid = new Map(objects.map((object) => [object.metadata.uid, withoutManagedFields(object)]));
    this.isWrong = false;
    this.#borneOutAt = undefined;
  }

  /** Gives the object as it was before the event. */
  apply({ type, object }: WatchEvent): KubernetesObject | undefined {
    const { uid, resourceVersion } = object.metadata;
    const old = this.#byUid.get(uid);
    if (type === 'DELETED') this.#byUid.delete(uid);
    else this.#byUid.set(uid, withoutManagedFields(object));
    if (type === 'DELETED' || this.#awaited.get(uid) === resourceVersion) this.#awaited.delete(uid);
    return old;
  }

  /** The cache is not read once that time has passed without another call. */
  watchLasts(ms: number): void {
    this.#watchEndsAt = performance.now() + ms;
  }

  /** The cache is not read until it has been borne out by a list that begins after that delay. */
  expire(delayMs = 0): void {
    this.#expiresListsBefore = Math.max(this.#expiresListsBefore, performance.now() + delayMs);
  }

  read(): KubernetesObject[] | undefined {
    const isBorneOut = this.#borneOutAt !== undefined && this.#borneOutAt >= this.#expiresListsBefore;
    const isCurrent = isBorneOut && this.#awaited.size === 0 && performance.now() < this.#watchEndsAt;
    return isCurrent ? [...this.#byUid.values()].toSorted(asListed) : undefined;
  }

  async checkAgainst<Item extends KubernetesObject>(list: () => Promise<Item[]>): Promise<Item[]> {
    const held = this.#byUid;
    const before = new Map(held);
    const startedAt = performance.now();
    const wasWatching = startedAt < this.#watchEndsAt;
    this.#borneOutAt = undefined;
    this.#awaited.clear();
    const listed = await list();
    // Filled anew meanwhile, perhaps from an older list.
    if (held !== this.#byUid) return listed;
    const isBorneOut = agrees(listed, before, held);
    if (isBorneOut) this.#borneOutAt = startedAt;
    this.isWrong = wasWatching && !isBorneOut;
    return listed;
  }

  awaitVersion(uid: string, resourceVersion: string | undefined): void {
    const held = this.#byUid.get(uid);
    if (held && held.metadata.resourceVersion !== resourceVersion) this.#awaited.set(uid, resourceVersion);
    else this.#awaited.delete(uid);
  }
}

/** Events go on during a list, so each object may be listed as it was before it, or as it is after it. */
function agrees(listed: KubernetesObject[], before: Objects, after: Objects): boolean {
  const versions = new Map(listed.map(({ metadata }) => [metadata.uid, metadata.resourceVersion]));
  const isAsIn = (objects: Objects, uid: string): boolean =>
    objects.get(uid)?.metadata.resourceVersion === versions.get(uid);
  return [...versions.keys(), ...after.keys()].every((uid) => isAsIn(before, uid) || isAsIn(after, uid));
}

/** Fingerprints depend on the order, so it must be the API server's. */
function asListed(left: KubernetesObject, right: KubernetesObject): number {
  return qualifiedName(left.metadata) < qualifiedName(right.metadata) ? -1 : 1;
}

function withoutManagedFields(object: KubernetesObject): KubernetesObject {
  const metadata = { ...object.metadata, managedFields: undefined };
  return { ...object, metadata };
}
