import type { Scope } from '../../model/cloud.js';
import type { ClusterStatus } from '../../model/cluster.js';
import type { CrowdedResync } from '../../model/controller.js';
import type { WorkQueue } from '../../model/work-queue.js';
import type { ObjectRef } from '../../model/objects.js';
import type { Condition, Notes, Event } from '../../model/plan.js';
import type { Store } from '../../model/ports.js';
import { Records } from './records.js';

/** What is remembered of a cluster. These shapes are a stored format: see docs/contributing/stored-formats.md. */

export interface Resync {
  startedAt: number;
  /** The last UID read, until the read is finished. */
  after?: string;
  finishedAt?: number;
}

/** A work queue's place among the clusters that share a rate limit. */
export interface ResyncSlot {
  /** How much of the limit its latest resync has used. */
  costMs: number;
  /** The kind of that resync, if the account was crowded. */
  crowded?: CrowdedResync;
  /** If that resync was light, the cost of the latest that was not, and the other way round. */
  otherCostMs?: number;
  /** When the latest resync that was not light began. */
  listedAt?: number;
  /** When the next may begin, once that is booked. */
  at?: number;
  /** The kind that is booked, if the account is crowded. */
  nextCrowded?: CrowdedResync;
}

/** How many of a controller's objects are unsettled in the same way. */
export interface Tally extends Pick<Condition, 'state' | 'reason'> {
  controller: string;
  count: number;
  /** The earliest `unsettledSince` among them. */
  since: number;
}

/** In this order: new, edited and deleted objects; then other changes and retries; then the search for drift. */
export type Priority = 'urgent' | 'refresh' | 'resync';

/** Objects that have had something in common since a time. */
export interface Cohort {
  since: number;
  /** Their short IDs, end to end. */
  ids: string;
}

/** How many objects to take at once. */
export interface BatchEstimate {
  size: number;
  /** How long the smallest batch takes. */
  floorMs: number;
  /** When it was measured. */
  at: number;
}

/** One controller's place in its work. */
export interface ControllerSchedule {
  /** The objects that were due and not reached, oldest first. */
  backlog?: Cohort[];
  /** Of the objects that every reconcile would read, those that have been read since work began to be left over. */
  polled?: Cohort;
  batches?: Partial<Record<Priority, BatchEstimate>>;
}

/** What one reconcile hands to the next. It is kept current as the work goes on, so an overrun loses none of it. */
export interface Handover {
  /** The resyncs, by controller ID. */
  fullReads: Record<string, Resync>;
  turn?: ResyncSlot;
  /** By controller ID. */
  schedules?: Record<string, ControllerSchedule>;
  /** Since when work of a lower priority has been passed over. */
  skippedSince?: Partial<Record<Priority, number>>;
  tallies: Tally[];
  /** The cluster's work queues. The records of any other are left over. */
  workQueues?: WorkQueue[];
  /** The size of the objects that a reconcile lists, as JSON. */
  listedBytes?: number;
  /** Something that offline work goes by could not be saved, so none is done. */
  isOutdated?: true;
  /** When the first reconcile after the last outage began. */
  apiServerBackAt?: number;
  /** As last seen, so that an idle reconcile need not look whether the history has anything to delete. */
  oldestHistoryDay?: string;
  /** How many objects have a condition or warnings. Release 0.1.0 did not count them. */
  notableObjects?: number;
}

export interface WorkQueueProgress extends Handover {
  /** When the last reconcile began. */
  lastPassAt: number;
  standing: ClusterStatus;
  /** Since when `standing.state` has been the same. */
  standingSince: number;
}

export interface WorkQueueRecord {
  lock?: { token: string; process: string; expiresAt: number };
  /** How often the lock has been taken since `progress` was written. */
  takenSinceFinish?: number;
  /** Reconcile requests stamped before this time have been served. */
  coveredThrough: number;
  progress?: WorkQueueProgress;
}

/** An object's cloud writes, for as long as reads may lag behind them. */
export interface RecentWrites {
  /** By digest. `unseen`: a plan has repeated it. `seen`: a plan has not. */
  made: Record<string, { at: number; state: 'sent' | 'unseen' | 'seen'; deletes?: true }>;
  /** The write that the cloud last refused, although its reads called for it. */
  refused?: { key: string; since: number };
  /** When a write was made that had not shown when the object was edited. No plan can tell whether it has by now. */
  hiddenSince?: number;
  /** The object's, when it was last planned for. */
  fingerprint?: string;
}

export interface ObjectRecord {
  ref: ObjectRef;
  fingerprint: string;
  /** The last intent that was carried out, or that failed for a reason that time does not mend. */
  intent?: string;
  /** Missing when the object is settled. */
  trouble?: {
    blocker: Condition;
    /** Since when the condition has been the same. */
    since: number;
    /** Since when there has been one. */
    unsettledSince: number;
    checkedAt: number;
    attempts: number;
    /** From then on a reconcile polls it early, so that objects that wait together share their reads. */
    pollableAt?: number;
  };
  /** Its condition arose in a partial read, so the next try may be partial too. */
  skimmed?: true;
  /** Digests of the Events already emitted that still apply. */
  announced?: string[];
  warnings?: Event[];
  notes?: Notes;
  recentWrites?: RecentWrites;
}

export interface Pins {
  clusterUid: string;
  /** The cloud scope, in words. */
  scope: string;
  /** The same as fields. Release 0.1.0 stored only the words, so they are added when the words next match. */
  scopeFields?: Omit<Scope, 'description'>;
}

export interface LeaseRecord {
  /** The name under which we hold the Lease. */
  identity: string;
  /** The other holder's record as last seen, and since when it has been the same. */
  other?: { version: string; since: number; durationMs: number };
  standingBy: boolean;
}

export class StateStore {
  readonly workQueues: Records<WorkQueueRecord>;
  /** By `<work queue>/<controller>/<uid>`. */
  readonly allObjects: Records<ObjectRecord>;
  readonly pins: Records<Pins>;
  readonly pause: Records<{ since: number; reason?: string }>;
  readonly #store: Store;
  readonly #partition: string;

  constructor(store: Store, cluster: string) {
    this.#store = store;
    this.#partition = `cluster/${cluster}`;
    this.workQueues = this.records('lane/');
    this.allObjects = this.records('object/');
    this.pins = this.records('pins');
    this.pause = this.records('pause');
  }

  /** Of upstream's Lease, or of the named controller's own. */
  lease(controller?: string): Records<LeaseRecord> {
    return this.records(controller === undefined ? 'lease' : `lease/${controller}`);
  }

  /** By `<controller>/<uid>`. */
  objects(lane: WorkQueue): Records<ObjectRecord> {
    return this.records(`object/${lane}/`);
  }

  records<Value>(prefix: string): Records<Value> {
    return new Records<Value>(this.#store, this.#partition, prefix);
  }
}
