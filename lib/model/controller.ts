import type { Clock } from './clock.js';
import type { Cloud, InstanceQuery, InstanceReading } from './cloud.js';
import type { ClusterSettings } from './cluster.js';
import type { KubernetesObject, ObjectRef, ResourceKind } from './objects.js';
import type { Permit } from './permit.js';
import type { Condition, Notes, OwnedEntries, Plan, StateWrite } from './plan.js';
import type { KubernetesApi } from './ports.js';
import type { PowerQuery, PowerReading } from './power.js';
import type { WorkQueue } from './work-queue.js';

/** An object that a controller looks after. */
export interface WatchedObject {
  ref: ObjectRef;
  /** Differs after any change that could change its plan. Such a change also ends its back-off. */
  fingerprint: string;
  /** Where the fingerprint covers more than plans rest on: the digest of only that much. */
  basis?: () => string;
  /** When the cloud is read for it while it is settled, resyncs aside. */
  reread: 'always' | 'on-change' | 'never';
  /** It is new or being deleted, so it goes before the objects that only need a refresh. */
  isUrgent: boolean;
  /** A digest of what its user has asked for. A change in that is urgent too. */
  intent?: () => string;
  /** Limits its back-off. */
  retryWithinMs?: number;
}

/** A plan for the object holds for as long as this stays the same. */
export function basisOf(object: WatchedObject | undefined): string | undefined {
  return object?.basis?.() ?? object?.fingerprint;
}

/**
 * A resync in an account that is short of calls. Its reads are best spread over its slot. A `light` one also does
 * without lists of the whole account, where it can.
 */
export type CrowdedResync = 'light' | 'listing';

/** An object with what is remembered of it. */
export interface ObjectState {
  ref: ObjectRef;
  notes: Notes;
  owned: OwnedEntries;
  /** The failure that its last reconcile ended in. */
  lastFailure?: Condition;
  /** It is looked at because something changed, and not to find drift. */
  mayReadPartially?: boolean;
  /** It is looked at for drift, in a crowded account. */
  crowdedResync?: CrowdedResync;
  /** With `mayReadPartially`: its user has changed what it asks for since it was last carried out. */
  isEdited?: boolean;
}

/** How many objects are observed and planned together. The engine takes fewer while the cloud is slow. */
export interface BatchSize {
  min: number;
  max: number;
  /**
   * Where one listing serves a whole batch of settled objects: how many a resync always takes. If more than `max` of
   * them need a change, those are left to ordinary batches.
   */
  inResync?: number;
}

/** One job, such as Nodes or load balancers. A controller lives for one reconcile, and writes only in `apply`. */
export interface Controller<Observed = unknown, Operation = unknown> {
  /** For Events: the upstream controller that does this job, and its reason for a failure. */
  component: string;
  failureReason: string;
  batchSize: BatchSize;
  /** The ID of the controller whose owned resources it works on, if not its own. */
  ownsAs?(owner: ObjectRef): string;
  /** Where its objects are not in Kubernetes: the listed object that gets an owner's Events. */
  eventsGoTo?(owner: ObjectRef): ObjectRef | undefined;
  /** The engine leaves out those with `outrigger/ignore`. */
  list(notesOf: (ref: ObjectRef) => Notes): Promise<{ objects: WatchedObject[]; save?: StateWrite[] }>;
  /** The object as last read or written, or undefined once it needs no more care. */
  object(ref: ObjectRef): WatchedObject | undefined;
  /** Looks in the cloud for resources that no object points to. It runs at the start of each resync. */
  discover?(crowdedResync?: CrowdedResync): Promise<StateWrite[]>;
  observe(states: ObjectState[]): Promise<Observed>;
  /** Pure. It gives one outcome per object. */
  plan(observed: Observed): Plan<Operation>;
  /** Where a whole account shares one rate limit: the time for which the reads so far have used our part of it. */
  rateLimitSpentMs?(): number;
  /** Where its plans rest on something that no webhook reports: how soon after this reconcile to list again. */
  recheckInMs?(): number | undefined;
  /** Makes one cloud write. Only a controller that plans such writes has it. */
  apply?(operation: Operation, permit: Permit): Promise<string | undefined>;
  /** Throws if the cloud is known to be throttling that write, which spares the state store a note of the try. */
  assertSendable?(operation: Operation): void;
}

/** A reading of an instance, with when and where it was taken. */
export interface InstanceStatus {
  reading: InstanceReading;
  startedAt: number;
  endedAt: number;
  /** Two not-found answers count together only if they are to the same question, in the same scope. */
  question: string;
}

/** An object that has owned resources. It may be gone. */
export interface Owner {
  owner: ObjectRef;
  owned: OwnedEntries;
  /** It was last seen with `outrigger/ignore`, so its resources do not become orphans with it. */
  ignored?: true;
}

/** It stays current as the reconcile goes on. */
export interface Owners {
  get(uid: string): Owner | undefined;
  all(): Owner[];
}

/** All that a controller is given. Nothing here can write: the cloud's writes need a permit. */
export interface Reader {
  readonly clock: Clock;
  readonly cloud: Cloud;
  readonly clusterUid: string;
  readonly settings: ClusterSettings;
  /** Changes with the cloud configuration. */
  readonly configDigest: string;
  /** The API server is down, so only the cloud and the stored state can be read. */
  readonly isOffline: boolean;
  /** When the API server was first seen to answer after its last outage. */
  readonly apiServerBackAt?: number;
  /** Each call asks the API server afresh. */
  readonly api: Pick<KubernetesApi, 'getLease' | 'list' | 'probe' | 'leadsTo'>;
  /** Whether the cluster has the controller of that name. */
  isEnabled(name: string): boolean;
  /** Each kind is listed once per reconcile, and then kept current by the reconcile's own reads and writes. */
  list<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Item[]>;
  /** As `list`, except that where that came from a watch's cache, each call asks the API server. */
  listUncached<Item extends KubernetesObject>(kind: ResourceKind<Item>): Promise<Item[]>;
  /** One of those listed. */
  get<Item extends KubernetesObject>(kind: ResourceKind<Item>, uid: string): Item | undefined;
  /** One status per query, in order. Queries with the same `uid`, usually the Node's, share one reading per reconcile. */
  instances(queries: (InstanceQuery & { uid: string })[]): Promise<InstanceStatus[]>;
  /** One reading per query, in order. It may be one that this reconcile took a moment ago. It needs `powerStates`. */
  power(queries: PowerQuery[]): Promise<PowerReading[]>;
  /** Whether an instance of this cluster has ever been seen. Unlike `scope`, it needs no cloud login. */
  isPinned(): boolean;
  /** Where the cloud login is for, in words, and how that compares with the pinned scope. */
  scope(): Promise<{ description: string; pin: 'none' | 'same' | 'other' }>;
  /** Of the controllers with these IDs. */
  owners(...controllers: string[]): Promise<Owners>;
  /** The notes on the objects that a controller remembers. */
  notesOf(workQueue: WorkQueue, controller: string): Promise<{ ref: ObjectRef; notes: Notes }[]>;
  /** The records that a `StateWrite` has saved under a prefix, by the rest of their IDs. */
  records<Value>(prefix: string): { get(id?: string): Promise<Value | undefined>; all(): Promise<Map<string, Value>> };
  log(type: 'info' | 'warning' | 'error', message: string): void;
}

/** For a controller that has named the capability in its `needs`. */
export function capabilityOf<Name extends keyof Cloud>({ cloud }: Reader, name: Name): NonNullable<Cloud[Name]> {
  const capability = cloud[name];
  if (!capability) throw new Error(`A controller uses the cloud's ${name}, and does not say that it needs them`);
  return capability;
}
