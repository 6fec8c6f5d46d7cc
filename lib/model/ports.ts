import type { ReconcileRequest } from './work-queue.js';
import type { KubernetesObject, Lease, LeaseSpec, ObjectRef, ResourceKind } from './objects.js';
import type { Permit } from './permit.js';
import type { KubernetesWrite, Event } from './plan.js';

export interface Queue {
  /** Resolves only once every reconcile request is queued. Each arrives at least once, in any order, no sooner than `delayMs`. */
  send(requests: ReconcileRequest[], delayMs?: number): Promise<void>;
}

export interface RecordKey {
  partition: string;
  id: string;
}

export interface StoredRecord {
  id: string;
  /** Differs after every write. */
  revision: string;
  value: unknown;
  /** Set in place of a value that cannot be read: what is wrong, and the fix. */
  damage?: string;
}

/** JSON records of up to 400 KB. Reads are consistent, and every write is conditional. */
export interface Store {
  get(key: RecordKey): Promise<StoredRecord | undefined>;
  /** In the order of the keys, and perhaps a moment old. Only a store that saves calls by it has this. */
  getMany?(keys: RecordKey[]): Promise<(StoredRecord | undefined)[]>;
  /** Sorted by ID. */
  list(partition: string, idPrefix: string): Promise<StoredRecord[]>;
  /** Writes only if the record is at `revision`, or is absent when none is given. False if it was not. */
  put(key: RecordKey, value: unknown, revision: string | undefined): Promise<boolean>;
  delete(key: RecordKey, revision: string): Promise<boolean>;
  /** Throws if writes would fail. It leaves nothing behind. Only a store that can be read and not written has this. */
  tryWriting?(): Promise<void>;
}

export interface Secrets {
  get(name: string): Promise<string | undefined>;
  put(name: string, value: string): Promise<void>;
  delete(name: string): Promise<void>;
}

/** Lets a lock be taken early when its holder is known to be dead. */
export interface Processes {
  self: string;
  /** A process that is gone stays so. */
  isGone(process: string): boolean | Promise<boolean>;
  /** Only where a process that falls silent counts as gone, although it may be just frozen or cut off. */
  heartbeat?: Heartbeat;
}

/** What keeps the others from taking the locks of `self`. */
export interface Heartbeat {
  /** Nobody has taken them, and nobody can before a write that starts now has had time to arrive. */
  readonly isFresh: boolean;
  /** Brings `isFresh` up to date. Throws if the store does not answer. */
  confirm(): Promise<void>;
  /** Of the locks that are in use. Any other lock of `self` was left behind when the store failed. */
  readonly lockTokens: Set<string>;
}

export interface LeaseName {
  namespace: string;
  name: string;
}

export interface KubernetesEvent extends Event {
  type: 'Normal' | 'Warning';
  object: ObjectRef;
  /** The upstream controller whose Event this is. */
  component: string;
}

/** An RBAC rule. Without a namespace it holds in the whole cluster. */
export interface PolicyRule {
  group: string;
  /** With the subresource after a slash. */
  resource: string;
  namespace?: string;
  name?: string;
  verbs: string[];
  /** Set if the work goes on without it: what is lost then. It completes "so …". */
  ifMissing?: string;
}

/** One of the API servers behind `sharedIp`. */
export interface ProbeTarget {
  ip: string;
  port: number;
  sharedIp: string;
  timeoutMs: number;
}

/** `silent` may be the fault of our own network. `untrusted` has a certificate that the cluster's clients would refuse. */
export type Readiness = { state: 'ready' } | { state: 'failing' | 'silent' | 'untrusted'; why: string };

/** A bookmark's object has only its resourceVersion. */
export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: KubernetesObject;
}

export interface Snapshot<Item> {
  objects: Item[];
  /** From which a watch tells of every later change. */
  resourceVersion: string;
}

export interface WatchTerms {
  resourceVersion: string;
  /** The events end then. If the API server has not ended them soon after, they fail. */
  lastsMs: number;
  signal: AbortSignal;
}

/** One kind of a cluster's objects, as a watch keeps them. */
export interface ObjectCache {
  /** Undefined if they must be listed. */
  read(): KubernetesObject[] | undefined;
  /** Resolves to what `list` does. If that agrees with the cache, the cache can be read from then on. */
  checkAgainst<Item extends KubernetesObject>(list: () => Promise<Item[]>): Promise<Item[]>;
  /** Keeps the cache from being read until it has that version, or has lost the object if none is given. */
  awaitVersion(uid: string, resourceVersion: string | undefined): void;
}

export type CacheOf = (kind: ResourceKind) => ObjectCache | undefined;

/** A reconcile's place in the succession of its work queue's reconciles. */
export interface CacheTurn {
  clusterUid: string;
  startedAt: number;
  /** When the one before it started, if that one was acting and has finished. */
  follows: number | undefined;
}

export interface Caches {
  /** For one work queue of each cluster. */
  lend(cluster: string, turn: CacheTurn): CacheOf;
  /** Has the cluster's next reconcile list. */
  expire(cluster: string): void;
}

export interface KubernetesApi {
  /** The same connection, for one reconcile: no call waits for a throttling server past that time. */
  until(deadline: number, requestTimeoutMs?: number): KubernetesApi;
  /** Asks for `/readyz` on a new connection. */
  probe(target: ProbeTarget): Promise<Readiness>;
  /** Whether the kubeconfig's server is that address, or a name for it alone. */
  leadsTo(ip: string): Promise<boolean>;
  /** Such as `v1.34.3`. */
  version(): Promise<string | undefined>;
  /** The UID of `kube-system`. */
  clusterUid(): Promise<string>;
  list<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Item[]>;
  snapshot<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Snapshot<Item>>;
  /** Resolves once the API server has accepted the watch. */
  watch(kind: ResourceKind, terms: WatchTerms): Promise<AsyncIterable<WatchEvent>>;
  get<Item extends KubernetesObject>(
    kind: ResourceKind<Item>,
    name: Pick<ObjectRef, 'namespace' | 'name'>,
  ): Promise<Item | undefined>;
  /** Takes effect only if the object is still as `seen`. Resolves to it as it now is, or to undefined after a delete. */
  write(
    kind: ResourceKind,
    seen: KubernetesObject,
    write: KubernetesWrite,
    permit: Permit,
  ): Promise<KubernetesObject | undefined>;
  /** Begins to delete the Pod with that UID, if its disruption budget allows. A refusal has an `EvictionRefusal` as its code. */
  evict(pod: ObjectRef, permit: Permit): Promise<void>;
  emit(kind: ResourceKind, event: KubernetesEvent, permit: Permit): Promise<void>;
  getLease(lease: LeaseName): Promise<Lease | undefined>;
  /** Creates the Lease, or replaces `current` if it has not changed since. */
  putLease(lease: LeaseName, spec: LeaseSpec, current: Lease | undefined): Promise<Lease>;
  allows(right: Omit<PolicyRule, 'verbs'>, verb: string): Promise<boolean>;
  /** Undefined if the credentials do not say. */
  credentialsExpireAt(): Promise<number | undefined>;
  /** Ends every open request. */
  close(): void;
}
