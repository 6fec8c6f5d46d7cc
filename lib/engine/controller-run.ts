import type { Cluster } from '../model/cluster.js';
import type { Controller, CrowdedResync, ObjectState, WatchedObject } from '../model/controller.js';
import { type ControllerDefinition, idOf } from '../model/definition.js';
import { type ObjectRef } from '../model/objects.js';
import type { StateWrite } from '../model/plan.js';
import { isSupported, settingsOf } from '../model/selection.js';
import type { WorkQueue } from '../model/work-queue.js';
import type { ReconcileContext } from './context.js';
import type { Policy } from './guard/guard.js';
import { readerOf } from './reader.js';
import { StatusTracker, type TrackedRecords } from './state/status-tracker.js';

/** Those of a work queue that can run in this reconcile, one for each ID. */
export function runnableIn(
  { enabled, cluster, isOffline }: ReconcileContext,
  queue: WorkQueue,
): ControllerDefinition[] {
  const runnable = enabled.filter(
    (each) =>
      each.workQueue === queue &&
      isSupported(each, cluster.cloud) &&
      (isOffline ? each.runs.offline : each.runs.online),
  );
  return runnable.filter((each) => runnable.find((first) => idOf(first) === idOf(each)) === each);
}

export function policyOf(definition: ControllerDefinition, { settings }: Cluster): Policy {
  const { name, lease, runs } = definition;
  return {
    name,
    lease,
    offlineEffects: runs.offline?.effects ?? [],
    ignoresLeaseOffline: runs.offline?.evenInStandby?.(settingsOf(definition, settings)),
    brake: definition.brake?.(settingsOf(definition, settings)),
  };
}

/** A controller in one reconcile, with what the engine does for every controller. */
export class ControllerRun {
  /** What its records are stored under. */
  readonly id: string;
  readonly policy: Policy;
  readonly controller: Controller;
  readonly context: ReconcileContext;
  readonly tracker: StatusTracker;

  static async load(
    definition: ControllerDefinition,
    context: ReconcileContext,
    records: TrackedRecords,
  ): Promise<ControllerRun> {
    const controller = await definition.load(readerOf(context), settingsOf(definition, context.cluster.settings));
    return new ControllerRun(
      { id: idOf(definition), policy: policyOf(definition, context.cluster), controller },
      context,
      records,
    );
  }

  constructor(
    { id, policy, controller }: Pick<ControllerRun, 'id' | 'policy' | 'controller'>,
    context: ReconcileContext,
    records: TrackedRecords,
  ) {
    this.id = id;
    this.policy = policy;
    this.controller = controller;
    this.context = context;
    this.tracker = new StatusTracker(this, context, records);
  }

  async list(): Promise<WatchedObject[]> {
    const { objects, save } = await this.controller.list((ref) => this.tracker.record(ref)?.notes ?? {});
    await this.save(save);
    return objects.filter(({ ref }) => !this.context.view.isIgnored(ref));
  }

  async discover(crowdedResync?: CrowdedResync): Promise<void> {
    await this.save(await this.controller.discover?.(crowdedResync));
  }

  object(ref: ObjectRef): WatchedObject | undefined {
    return this.context.view.isIgnored(ref) ? undefined : this.controller.object(ref);
  }

  /** The controller ID that the owner's entries are filed under. */
  ownsAs(owner: ObjectRef): string {
    return this.controller.ownsAs?.(owner) ?? this.id;
  }

  async stateOf(ref: ObjectRef, mayReadPartially: boolean): Promise<ObjectState> {
    const owned = await this.context.ownedResources.owned(this.ownsAs(ref), ref);
    return { ...this.tracker.stateOf(ref, mayReadPartially), owned };
  }

  async save(writes: StateWrite[] = []): Promise<void> {
    for (const write of writes)
      await this.context.unsaved.tolerate(this.#write(write), {
        isUsedInOutage: 'records' in write && write.isUsedOffline,
      });
  }

  /** Drops the notes of never-repeated writes whose owners are gone. It reads nothing, so it may wait for a resync. */
  async forgetSpentWrites(): Promise<void> {
    const { ownedResources, view, unsaved } = this.context;
    for (const { owner, entries } of ownedResources.loaded) {
      const own = Object.values(entries[this.id] ?? {});
      if (own.length > 0 && own.every(({ isSpent }) => isSpent) && view.kindOf(owner) && !view.get(owner))
        await unsaved.tolerate(ownedResources.forget(this.id, owner));
    }
  }

  async #write(write: StateWrite): Promise<void> {
    const { stateStore, ownedResources, clock } = this.context;
    if ('claims' in write) return ownedResources.reconcile(this.ownsAs(write.owner), write, clock.now());
    if ('ignored' in write) return ownedResources.noteIgnored(write.owner, write.ignored);
    for (const [id, value] of write.records) await stateStore.records(id).update(() => value);
  }
}
