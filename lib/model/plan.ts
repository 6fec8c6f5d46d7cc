import { messageOf, RequestError } from './errors.js';
import type { Affected, DeletionAllowList } from './limits.js';
import type { ObjectRef } from './objects.js';

/** What an Event says. `reason` is one CamelCase word. */
export interface Event {
  reason: string;
  message: string;
  /** Set where upstream emits it from another controller than the usual one. */
  component?: string;
}

/** A change as people and logs see it. */
export interface ChangeSummary {
  action: 'create' | 'update' | 'delete';
  resource: { kind: string; name: string; id?: string };
  /** Changes that share an owner are made in order, and a failure skips the rest. */
  owners: ObjectRef[];
  reason: string;
  /** Lines that start with `+ `, `- ` or `~ `. */
  diff?: string[];
}

export type Effect =
  | 'adds'
  /** It adds untagged entries to a shared resource. If it gets no answer, its owners are kept until it cannot land. */
  | 'adds-entries'
  | 'updates'
  /** It keeps clients out. That must not wait for a Service to stop changing, so its owners are not read again. */
  | 'narrows'
  /** It only drops backends whose instance is proven gone. */
  | 'prunes'
  /** It takes something away, so its owners are read again first. */
  | 'removes'
  /** It powers off, evicts or moves something that may be in use. Its owners are read again first. */
  | 'disrupts';

/** For a write that would take effect twice. It is noted in its owners' owned resources, under `key`, before it is sent. */
export interface Once {
  key: string;
  /**
   * - `if-never-seen`: a create. It is sent again if its result has not shown by the time it can no longer be in flight.
   * - `never`: such as a reboot, with a key that names the incident. Only a definite refusal lets it be sent again.
   */
  repeat: 'if-never-seen' | 'never';
}

interface TypedChange extends ChangeSummary {
  /** Left out, a create adds, an update updates, and a delete removes. */
  effects?: Effect[];
  once?: Once;
  /** Emitted on the owners once the change is made. */
  event?: Event;
  /** Its owners' later changes neither wait for it nor stop when it fails. */
  independent?: boolean;
  /** By the error's `code`: the refusals that are to be expected, and so are no failure. The error's words are added. */
  ifRefused?: Readonly<Record<string, Condition>>;
}

export interface CloudChange<Operation = unknown> extends TypedChange {
  target: 'cloud';
  operation: Operation;
  /** Added to the owners' notes once the write has been tried, whether or not it succeeded. */
  notes?: Notes;
  /** It carries each owner's own edits. If the cloud rejects it, they are tried apart to find the one at fault. */
  batched?: boolean;
}

/** Patches are JSON merge patches. Every write is conditional on the object being as it was last seen. */
export type KubernetesWrite =
  | { verb: 'patch'; patch: { metadata?: object; spec?: object } }
  | { verb: 'patch-status'; patch: { status: object } }
  /** Replaces a subresource, such as `approval`. The body is the whole object. */
  | { verb: 'update'; subresource: string; body: object }
  | { verb: 'delete' };

/** The `code` of an eviction that the API server declines. Each is about that Pod, and none is about our rights or our pace. */
export type EvictionRefusal =
  /** Its disruption budget allows none just now. */
  | 'DisruptionBudget'
  /** The server or an admission webhook says to try again. */
  | 'TryLater'
  /** The Pod goes with its namespace. */
  | 'NamespaceTerminating'
  /** Time alone is not likely to change the answer. */
  | 'Forbidden'
  /** Most likely, two budgets select the Pod. */
  | 'Unsupported';

export interface KubernetesChange extends TypedChange {
  target: 'kubernetes';
  owners: [ObjectRef];
  /** The object that is written, if it is not the owner. Only a Pod to evict need not have been listed. */
  object?: ObjectRef;
  operation: KubernetesWrite | { verb: 'evict' };
  /** Ends our care for the owner, so nothing may still be in flight for it. */
  releasesOwner?: boolean;
}

export type Change<Operation = unknown> = CloudChange<Operation> | KubernetesChange;

const USUAL_EFFECTS = { create: 'adds', update: 'updates', delete: 'removes' } as const;

export function effectsOf({ effects, action }: Pick<Change, 'effects' | 'action'>): Effect[] {
  return effects ?? [USUAL_EFFECTS[action]];
}

export function createdOnce(key: string): Once {
  return { key, repeat: 'if-never-seen' };
}

/** Why an object is not settled. */
export interface Condition extends Event {
  /**
   * - `waiting`: time alone will clear it.
   * - `held`: we could act but will not, until a grace period ends or a person decides.
   * - `failed`: a call failed or the object is invalid.
   * - `deferred`: its controller may not write at all just now.
   */
  state: 'waiting' | 'held' | 'failed' | 'deferred';
  /** Left out, the engine polls (`waiting`) or backs off. */
  retryAt?: number;
  /** Kept apart from the message, which must not change between tries. */
  requestId?: string;
  /** The failed call's HTTP status, and the code that its client gave the cause. */
  status?: number;
  code?: string;
  transient?: boolean;
  /** Other credentials may help. */
  denied?: boolean;
  isLoginRefused?: boolean;
  /** The API server answered 403. */
  isForbidden?: boolean;
  /** The cloud rejected its part of a batched write, so it is tried on its own until it is edited. */
  spoilsBatch?: boolean;
}

/** A cloud resource that was seen and proven to belong to an owner. */
export interface Claim {
  entryKey: string;
  kind: string;
  id: string;
}

export interface OwnedEntry {
  kind: string;
  /** Missing while the create's reply has not been seen. */
  id?: string;
  origin: 'created' | 'adopted';
  at: number;
  /** Until then an unanswered write may still take effect: its create, or one that adds entries for its owner. */
  inFlightUntil?: number;
  /** It stands for a write that is never repeated, and not for a resource. */
  isSpent?: true;
}

/** What one controller has created or adopted for one owner, by entry key. */
export type OwnedEntries = Readonly<Record<string, OwnedEntry>>;

/** What a planner wants to be told again next time: IDs, hashes and timestamps only. */
export type Notes = Readonly<Record<string, string | number | boolean>>;

/** What a planner concluded about one object, beside its changes. */
export interface Outcome {
  owner: ObjectRef;
  /** What stands in the way once the changes possible now are made. */
  condition?: Condition;
  warnings?: Event[];
  /** Display only: the steps that come after the changes possible now. */
  follows?: string[];
  claims?: Claim[];
  /** The keys of the entries whose resource is proven gone, or is no longer ours. */
  releasedKeys?: string[];
  /** The owner is gone and nothing of it is left to remove, so all of its entries go. */
  forget?: boolean;
  notes?: Notes;
  /** They take the place of `notes` if every one of the owner's changes is made. */
  notesOnceMade?: Notes;
  /** Only what an edit affects was read, so the resync must still visit it, and its warnings stand. */
  isPartial?: boolean;
}

/** Something for the engine to put in the state store. If that fails, the work goes on. */
export type StateWrite =
  /** Written in order, up to the first failure. An undefined value deletes the record. */
  | { records: [id: string, value: unknown][]; /** Offline work would be misled without it. */ isUsedOffline?: boolean }
  | { owner: ObjectRef; claims: Claim[] }
  | { owner: ObjectRef; ignored: boolean };

export interface Plan<Operation = unknown> {
  changes: Change<Operation>[];
  outcomes: Outcome[];
  /** Saved before any change is made. */
  save?: StateWrite[];
  /** For the controller's brake, which holds if this is left out. */
  affected?: Affected;
  allowList?: DeletionAllowList;
}

export function summarize({ action, resource, owners, reason, diff }: ChangeSummary): ChangeSummary {
  return { action, resource, owners, reason, ...(diff?.length ? { diff } : {}) };
}

export function blockedBy(error: unknown, reason: string): Condition {
  const failure = error instanceof RequestError ? error.failure : undefined;
  if (failure?.retryAt !== undefined)
    return { state: 'waiting', reason: 'WaitingForCloud', message: messageOf(error), retryAt: failure.retryAt };
  return {
    state: 'failed',
    reason,
    message: messageOf(error),
    requestId: failure?.requestId,
    status: failure?.status,
    code: failure?.code,
    transient: failure?.kind === 'transient' || failure?.kind === 'conflict',
    denied: failure?.kind === 'denied' || failure?.status === 401 || undefined,
    isLoginRefused: failure?.isLoginRefused || undefined,
    isForbidden: (failure?.fromApiServer && failure.kind === 'denied' && failure.status === 403) || undefined,
  };
}
