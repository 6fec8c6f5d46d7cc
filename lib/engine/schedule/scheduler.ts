import type { CrowdedResync, WatchedObject } from '../../model/controller.js';
import type { Change } from '../../model/plan.js';
import type { ControllerRun } from '../controller-run.js';
import { settle } from '../reconcile/settle.js';
import type { ControllerSchedule, Handover, Priority, Resync } from '../state/store.js';
import type { ReconcileContext } from '../context.js';
import { Backlog } from './backlog.js';
import { batchSizeFor, estimateAfter, estimateAt } from './batch-size.js';
import { pendingResync } from './resync.js';
import type { ResyncSlots } from './resync-slots.js';
import { TimeShare } from './time-share.js';

interface Member {
  run: ControllerRun;
  schedule: ControllerSchedule;
  backlog: Backlog;
  objects: WatchedObject[];
  /** Another controller has written to the cluster since it listed: a Node that is initialized needs routes. */
  isOutdated: boolean;
}

export interface SchedulerOptions {
  handover: Handover;
  /** A manual sweep's start: whatever was last read before it is read again. */
  freshSince: number;
  /** False once a controller has failed or been stopped. */
  isRunning(run: ControllerRun): boolean;
  /** Runs one step of a controller's work. It never throws. */
  isolated(run: ControllerRun, step: () => Promise<unknown>): Promise<void>;
}

/** Serves a work queue's objects in batches: by priority, and oldest first within each. It lives for one reconcile. */
export class Scheduler {
  readonly made: Change[] = [];
  readonly #context: ReconcileContext;
  readonly #options: SchedulerOptions;
  readonly #members: Member[] = [];
  readonly #startedAt: number;

  constructor(context: ReconcileContext, options: SchedulerOptions) {
    this.#context = context;
    this.#options = options;
    this.#startedAt = context.clock.now();
  }

  async add(run: ControllerRun): Promise<void> {
    const { handover, freshSince } = this.#options;
    const schedule = ((handover.schedules ??= {})[run.id] ??= {});
    const backlog = new Backlog(run, schedule, { freshSince, now: this.#startedAt });
    const member = { run, schedule, backlog, objects: [], isOutdated: false };
    await this.#list(member);
    await run.tracker.dropAllBut(member.objects);
    this.#members.push(member);
  }

  /** Resolves to whether work is left that the next reconcile can start on at once. */
  async serve(slots: ResyncSlots): Promise<boolean> {
    const { clock, isOffline } = this.#context;
    const share = new TimeShare(clock, this.#options.handover, clock.now() - this.#startedAt);
    await this.#serveDue(['urgent'], share);
    for (const priority of share.background) {
      if (priority === 'refresh') await this.#serveDue(['urgent', 'refresh'], share);
      else if (!isOffline) await this.#serveResyncs(share, slots);
    }
    for (const { run } of this.#running) await this.#options.isolated(run, () => run.forgetSpentWrites());
    if (!share.hasMore) for (const { schedule } of this.#members) schedule.polled = undefined;
    return share.hasMore;
  }

  get #running(): Member[] {
    return this.#members.filter(({ run }) => this.#options.isRunning(run));
  }

  async #serveDue(priorities: Priority[], share: TimeShare): Promise<void> {
    for (;;) {
      for (const member of this.#running)
        if (member.isOutdated) await this.#options.isolated(member.run, () => this.#list(member));
      const candidates = priorities.flatMap((priority) => {
        const waiting = this.#running.map((member) => ({
          member,
          priority,
          since: member.backlog.oldest(priority) ?? Infinity,
        }));
        return waiting.filter(({ since }) => since < Infinity).toSorted((left, right) => left.since - right.since);
      });
      const next = candidates.find(({ priority }) => share.admits(priority, this.#context.guard.isOutOfTime));
      if (!next) return;
      const { member, priority } = next;
      await this.#options.isolated(member.run, () =>
        this.#serveBatch(member, priority, member.backlog.objects(priority)),
      );
    }
  }

  async #serveResyncs(share: TimeShare, slots: ResyncSlots): Promise<void> {
    const { handover, freshSince } = this.#options;
    const { cluster, clock } = this.#context;
    const now = clock.now();
    const pending: { member: Member; resync: Resync }[] = [];
    for (const member of this.#running) {
      const last = handover.fullReads[member.run.id];
      const resync = pendingResync(last, cluster, now, freshSince);
      if (!resync || !(await slots.allows(resync === last ? 'resume' : 'begin'))) continue;
      handover.fullReads[member.run.id] = resync;
      pending.push({ member, resync });
    }
    for (const { member, resync } of pending.toSorted((left, right) => left.resync.startedAt - right.resync.startedAt))
      await this.#options.isolated(member.run, () => this.#resync(member, resync, share, slots.crowded));
  }

  /** Goes by UID, and keeps its place in `resync`, so that the next reconcile can go on from there. */
  async #resync(member: Member, resync: Resync, share: TimeShare, crowded?: CrowdedResync): Promise<void> {
    const { run, backlog } = member;
    const mayGoOn = (): boolean =>
      this.#options.isRunning(run) && share.admits('resync', this.#context.guard.isOutOfTime);
    const discovers = run.controller.discover !== undefined && resync.after === undefined;
    if (discovers) {
      if (!mayGoOn()) return;
      await run.discover(crowded);
      resync.after = '';
    }
    if (discovers || member.isOutdated) await this.#list(member);
    // An object that is always reread is in the backlog instead.
    let remaining = member.objects
      .filter((object) => object.ref.uid > (resync.after ?? '') && object.reread !== 'always')
      .filter((object) => !backlog.wasReadWhole(object) && !run.tracker.isBackingOff(object))
      .toSorted((left, right) => (left.ref.uid < right.ref.uid ? -1 : 1));
    while (remaining.length > 0) {
      if (!mayGoOn()) return;
      const served = await this.#serveBatch(member, 'resync', remaining, crowded);
      resync.after = served.at(-1)?.ref.uid;
      remaining = remaining.slice(served.length);
    }
    resync.after = undefined;
    resync.finishedAt = this.#context.clock.now();
  }

  /** Serves the first of `waiting`, and resolves to them. */
  async #serveBatch(
    member: Member,
    priority: Priority,
    waiting: WatchedObject[],
    crowdedResync?: CrowdedResync,
  ): Promise<WatchedObject[]> {
    const { clock, report, cluster } = this.#context;
    const { run, schedule, backlog } = member;
    const limits = run.controller.batchSize;
    const estimates = (schedule.batches ??= {});
    const startedAt = clock.now();
    const previous = estimateAt(startedAt, limits, priority, estimates[priority]);
    const batch = waiting.slice(0, batchSizeFor(limits, priority, previous));
    report({ type: 'progress', cluster: cluster.name, message: `Checking ${run.id}: ${waiting.length} to go` });
    // This stands if the batch overruns the reconcile.
    estimates[priority] = { size: limits.min, floorMs: 0, at: startedAt };
    const refs = batch.map(({ ref }) => ref).filter((ref) => run.object(ref));
    const made = await settle(run, refs, { mayReadPartially: priority !== 'resync', crowdedResync });
    const at = clock.now();
    const measured = { count: refs.length, tookMs: at - startedAt, at, isPaced: crowdedResync !== undefined };
    estimates[priority] = refs.length > 0 ? estimateAfter(measured, { limits, priority, previous }) : previous;
    backlog.noteServed(batch);
    this.made.push(...made);
    if (made.some(({ target }) => target === 'kubernetes'))
      for (const other of this.#members) other.isOutdated ||= other !== member;
    return batch;
  }

  async #list(member: Member): Promise<void> {
    member.objects = await member.run.list();
    member.isOutdated = false;
    member.backlog.fill(member.objects, this.#startedAt);
  }
}
