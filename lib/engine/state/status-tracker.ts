import { isInTheFuture } from '../../model/clock.js';
import { isAvailable } from '../../model/cloud.js';
import type { ObjectState, WatchedObject } from '../../model/controller.js';
import type { ObjectRef } from '../../model/objects.js';
import type { Condition, Notes, Event, Outcome } from '../../model/plan.js';
import { abridged } from '../../model/text.js';
import { pollDelay, retryDelay } from '../reconcile/backoff.js';
import type { ReconcileContext } from '../context.js';
import type { ObjectRecord, Priority, RecentWrites } from './store.js';
import type { Records } from './records.js';
import type { ControllerRun } from '../controller-run.js';

const LONGEST_STORED_WARNING = 1000;
const MOST_STORED_WARNINGS = 25;

export interface TrackedRecords {
  records: Records<ObjectRecord>;
  /** The work queue's records as loaded, by `<controller>/<uid>`. Kept current from here on. */
  known: Map<string, ObjectRecord>;
  /** Trouble last checked before this time is tried again at once, with its back-off reset. */
  freshSince: number;
}

/** Why an object is due. One that is only polled is due in every reconcile, although nothing shows a change. */
export interface Need {
  priority: Exclude<Priority, 'resync'>;
  isPolled: boolean;
}

/** What is remembered of one controller's objects: which are settled, and when the others are tried again. */
export class StatusTracker {
  readonly #controller: Pick<ControllerRun, 'id' | 'object'>;
  readonly #context: ReconcileContext;
  readonly #source: TrackedRecords;
  readonly #carried = new Map<string, Notes>();
  readonly #readPartially = new Set<string>();

  constructor(controller: Pick<ControllerRun, 'id' | 'object'>, context: ReconcileContext, source: TrackedRecords) {
    this.#controller = controller;
    this.#context = context;
    this.#source = source;
  }

  record(ref: ObjectRef): ObjectRecord | undefined {
    return this.#source.known.get(this.#id(ref));
  }

  stateOf(ref: ObjectRef, mayReadPartially: boolean): Omit<ObjectState, 'owned'> {
    const { notes = {}, trouble, skimmed, warnings } = this.record(ref) ?? {};
    const lastFailure = trouble?.blocker.state === 'failed' ? trouble.blocker : undefined;
    mayReadPartially &&= !lastFailure && (!trouble || skimmed === true) && isAvailable(warnings);
    const isEdited = mayReadPartially && this.#isEdited(ref);
    return { ref, notes: this.#carried.get(ref.uid) ?? notes, lastFailure, mayReadPartially, isEdited };
  }

  wasReadPartially({ uid }: ObjectRef): boolean {
    return this.#readPartially.has(uid);
  }

  /** Keeps an outcome's notes for the object's next round. */
  carry({ owner, notes }: Outcome): void {
    if (notes) this.#carried.set(owner.uid, notes);
  }

  /** Undefined unless the object is due. */
  needOf(object: WatchedObject): Need | undefined {
    const record = this.record(object.ref);
    const condition = record?.trouble?.blocker;
    const isChanged = record ? record.fingerprint !== object.fingerprint : object.reread === 'on-change';
    if (condition ? this.isBackingOff(object) : !isChanged && object.reread !== 'always') return undefined;
    // One that cannot be helped must not keep going before the rest.
    const isUrgent = this.#isEdited(object.ref, object) || (object.isUrgent && (!condition || isUnderWay(condition)));
    return {
      priority: isUrgent ? 'urgent' : 'refresh',
      isPolled: !isChanged && (!condition || condition.state === 'deferred'),
    };
  }

  isBackingOff(object: WatchedObject): boolean {
    const trouble = this.#currentTrouble(object);
    if (!trouble || trouble.blocker.state === 'deferred') return false;
    return (trouble.pollableAt ?? trouble.blocker.retryAt ?? 0) > this.#context.clock.now();
  }

  spoilsBatch(ref: ObjectRef): boolean {
    const record = this.record(ref);
    return (
      record?.trouble?.blocker.spoilsBatch === true && record.fingerprint === this.#controller.object(ref)?.fingerprint
    );
  }

  /** Remembers how an object was left. `announced` are the digests of its Events that still apply. */
  async close(
    { owner, condition, notes, isPartial: skimmed, warnings = [] }: Outcome,
    announced: string[],
    recentWrites?: RecentWrites,
  ): Promise<void> {
    this.#carried.delete(owner.uid);
    if (skimmed) this.#readPartially.add(owner.uid);
    const object = this.#controller.object(owner);
    const previous = this.record(owner)?.trouble?.blocker;
    if (object && condition && condition.message !== previous?.message && isAboutObject(condition)) {
      this.#context.report({ type: 'blocked', cluster: this.#context.cluster.name, object: owner, blocker: condition });
    }
    // A reading that failed or was partial has not shown that the earlier warnings are over.
    const earlierWarnings = skimmed || condition?.transient ? (this.record(owner)?.warnings ?? []) : [];
    const record = object && {
      ref: owner,
      fingerprint: object.fingerprint,
      intent: condition && isUnderWay(condition) ? this.record(owner)?.intent : object.intent?.(),
      trouble: condition && this.#trouble(object, condition),
      skimmed: (condition && skimmed) || undefined,
      announced: announced.length > 0 ? announced : undefined,
      warnings: toStore([...warnings, ...earlierWarnings]),
      notes: notes && Object.keys(notes).length > 0 ? notes : undefined,
      recentWrites,
    };
    const worthKeeping =
      object?.reread === 'on-change' || record?.trouble || record?.announced || record?.warnings || record?.notes;
    await this.#save(this.#id(owner), worthKeeping ? record : undefined);
  }

  async dropAllBut(objects: WatchedObject[]): Promise<void> {
    const live = new Set(objects.map(({ ref }) => this.#id(ref)));
    for (const id of this.#source.known.keys()) {
      if (this.#isOurs(id) && !live.has(id)) await this.#save(id, undefined);
    }
  }

  #isEdited(ref: ObjectRef, listed?: WatchedObject): boolean {
    const intent = this.record(ref)?.intent;
    return intent !== undefined && intent !== (listed ?? this.#controller.object(ref))?.intent?.();
  }

  #trouble(object: WatchedObject, condition: Condition): ObjectRecord['trouble'] {
    const now = this.#context.clock.now();
    const current = this.#currentTrouble(object);
    const previous = this.#troubleOf(object.ref);
    const since = previous?.blocker.message === condition.message ? previous.since : now;
    // Time spent leaving it to another controller is not time that we have taken over it, nor the reverse.
    const goesOn = previous && (previous.blocker.state === 'deferred') === (condition.state === 'deferred');
    const unsettledSince = goesOn ? previous.unsettledSince : now;
    const backsOff = condition.state === 'failed' || condition.state === 'held';
    const attempts = backsOff ? (current?.attempts ?? 0) + 1 : 0;
    const delay = Math.min(backsOff ? retryDelay(attempts) : pollDelay(now - since), object.retryWithinMs ?? Infinity);
    const retryAt = condition.retryAt ?? (condition.state === 'deferred' ? undefined : now + delay);
    const isPolled = condition.state === 'waiting' && condition.retryAt === undefined;
    const pollableAt = isPolled ? now + Math.round(delay / 2) : undefined;
    return { blocker: { ...condition, retryAt }, since, unsettledSince, checkedAt: now, attempts, pollableAt };
  }

  /** The remembered trouble, unless an edit or a manual sweep has reset it. */
  #currentTrouble({ ref, fingerprint }: WatchedObject): ObjectRecord['trouble'] {
    const trouble = this.#troubleOf(ref);
    const holds = this.record(ref)?.fingerprint === fingerprint && (trouble?.checkedAt ?? 0) >= this.#source.freshSince;
    return holds ? trouble : undefined;
  }

  #troubleOf(ref: ObjectRef): ObjectRecord['trouble'] {
    const trouble = this.record(ref)?.trouble;
    return trouble && isInTheFuture(trouble.checkedAt, this.#context.clock.now()) ? undefined : trouble;
  }

  async #save(id: string, record: ObjectRecord | undefined): Promise<void> {
    const { known, records } = this.#source;
    if (JSON.stringify(known.get(id)) === JSON.stringify(record)) return;
    await this.#context.unsaved.tolerate(records.update(() => record, id));
    if (record) known.set(id, record);
    else known.delete(id);
  }

  #id({ uid }: ObjectRef): string {
    return `${this.#controller.id}/${uid}`;
  }

  #isOurs(recordId: string): boolean {
    return recordId.startsWith(`${this.#controller.id}/`);
  }
}

function isUnderWay({ state, transient }: Condition): boolean {
  return state === 'waiting' || state === 'deferred' || transient === true;
}

function toStore(warnings: Event[]): Event[] | undefined {
  const short = warnings.map(({ reason, message }) => ({ reason, message: abridged(message, LONGEST_STORED_WARNING) }));
  const distinct = [...new Map(short.map((warning) => [warning.message, warning])).values()];
  return distinct.length > 0 ? distinct.slice(0, MOST_STORED_WARNINGS) : undefined;
}

/** False for what is said once for the whole cluster, and for merely being left to the next reconcile. */
export function isAboutObject({ state, reason }: Condition): boolean {
  return state !== 'deferred' && reason !== 'PassEnded';
}
