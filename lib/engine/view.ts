import { isDeepStrictEqual } from 'node:util';
import { failedAs, RequestError } from '../model/errors.js';
import { isIgnored, type KubernetesObject, type ObjectRef, type ResourceKind } from '../model/objects.js';
import type { Permit } from '../model/permit.js';
import type { KubernetesWrite } from '../model/plan.js';
import type { CacheOf, KubernetesApi } from '../model/ports.js';
import { jsonBytes } from '../model/record-size.js';

const MAX_ATTEMPTS = 4;

interface Listed {
  kind: ResourceKind;
  byUid: Map<string, KubernetesObject>;
  isCached: boolean;
}

/** The cluster's objects as one reconcile knows them: listed or taken from a cache once, then kept current by its own reads and writes. */
export class ClusterView {
  /** The size of all that it has listed, as JSON. */
  listedBytes = 0;
  /** Set before the first list, if a watch's cache may stand in for it. */
  cacheOf: CacheOf | undefined;
  readonly #api: KubernetesApi;
  readonly #listings = new Map<string, Promise<Listed>>();
  readonly #listed = new Map<string, Listed>();

  constructor(api: KubernetesApi) {
    this.#api = api;
  }

  async list<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Item[]> {
    const listing = this.#listings.get(kind.kind) ?? this.#list(kind);
    this.#listings.set(kind.kind, listing);
    return [...(await listing).byUid.values()] as Item[];
  }

  /** For proof that no object refers to something, which a cache cannot give. */
  async listUncached<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Item[]> {
    const objects = await this.list(kind);
    return this.#listed.get(kind.kind)?.isCached ? this.#checkedList(kind) : objects;
  }

  get({ kind, uid }: Pick<ObjectRef, 'kind' | 'uid'>): KubernetesObject | undefined {
    return this.#listed.get(kind)?.byUid.get(uid);
  }

  isIgnored(ref: ObjectRef): boolean {
    const object = this.get(ref);
    return object !== undefined && isIgnored(object);
  }

  /** Undefined unless that kind has been listed. */
  kindOf({ kind }: Pick<ObjectRef, 'kind'>): ResourceKind | undefined {
    return this.#listed.get(kind)?.kind;
  }

  /** Another object under the same name counts as this one being gone. An owner of no listed kind is no object. */
  async reread(ref: ObjectRef): Promise<void> {
    const kind = this.kindOf(ref);
    if (kind) this.#remember(ref, await this.#api.get(kind, ref));
  }

  /**
   * Takes effect only if nobody else has written the object since we last saw it. Some controllers rewrite an annotation
   * or a label all the time, so a patch that loses to no more than that is sent again for as long as `mayRepeat` says.
   */
  async write(ref: ObjectRef, write: KubernetesWrite, permit: Permit, mayRepeat: () => boolean): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const [kind, seen] = [this.kindOf(ref), this.get(ref)];
      if (!kind || !seen) throw new RequestError(`${ref.kind} ${ref.name} is gone`, { kind: 'conflict' });
      try {
        return this.#remember(ref, await this.#api.write(kind, seen, write, permit));
      } catch (error) {
        if (!failedAs(error, 'conflict', 'not-found')) throw error;
        await this.reread(ref);
        const current = this.get(ref);
        const stillFits = current && isDeepStrictEqual(touchedBy(write, seen), touchedBy(write, current));
        if (!stillFits || attempt === MAX_ATTEMPTS || !mayRepeat()) throw error;
      }
    }
  }

  #remember({ kind, uid }: ObjectRef, object: KubernetesObject | undefined): void {
    const listed = this.#listed.get(kind);
    if (!listed) return;
    const same = object?.metadata.uid === uid ? object : undefined;
    if (same) listed.byUid.set(uid, listed.kind.trim?.(same) ?? same);
    else listed.byUid.delete(uid);
    this.cacheOf?.(listed.kind)?.awaitVersion(uid, same?.metadata.resourceVersion);
  }

  async #list(kind: ResourceKind): Promise<Listed> {
    const cached = this.cacheOf?.(kind)?.read();
    const objects = cached ?? (await this.#checkedList(kind));
    if (!cached) for (const object of objects) this.listedBytes += jsonBytes(object);
    const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
    const listed = { kind, byUid, isCached: cached !== undefined };
    this.#listed.set(kind.kind, listed);
    return listed;
  }

  #checkedList<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Item[]> {
    const list = (): Promise<Item[]> => this.#api.list(kind);
    return this.cacheOf?.(kind)?.checkAgainst(list) ?? list();
  }
}

/** What a write may replace, or was planned from without the object's basis covering it. */
function touchedBy(write: KubernetesWrite, object: KubernetesObject): unknown {
  if (write.verb === 'delete' || write.verb === 'update') return object;
  const {
    metadata: { finalizers, labels },
    spec,
    status,
  } = object as KubernetesObject & Record<string, unknown>;
  const setsLabels = write.verb === 'patch' && 'labels' in (write.patch.metadata ?? {});
  return [spec, status, finalizers, setsLabels && labels];
}
