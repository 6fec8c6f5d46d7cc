import { isInTheFuture } from '../../model/clock.js';
import type { ClusterStatus } from '../../model/cluster.js';
import { earliest } from '../../model/collections.js';
import { type ControllerDefinition, idOf } from '../../model/definition.js';
import { workQueuesWatching } from '../../model/selection.js';
import type { WorkQueue } from '../../model/work-queue.js';
import type { Engine, ReconcileContext } from '../context.js';
import { ControllerRun, policyOf, runnableIn } from '../controller-run.js';
import { mismatchStatus } from '../guard/decide.js';
import type { Policy } from '../guard/guard.js';
import { ResyncSlots } from '../schedule/resync-slots.js';
import { Scheduler } from '../schedule/scheduler.js';
import { dropRecordsOfOthers, recordsOf } from '../state/object-records.js';
import type { Handover, ObjectRecord } from '../state/store.js';
import { ControllerFailures } from './failures.js';
import { emptyResult, type ReconcileResult, statusOfWorkQueue, tally } from './result.js';

export interface ReconcileOptions {
  workQueue: WorkQueue;
  startedAt: number;
  deadline: number;
  /** When the last reconcile began, unless one has since been cut short. */
  previousAt: number | undefined;
  /** How the last reconcile ended. */
  previous: ClusterStatus | undefined;
  /** As the last reconcile left it. This one changes it as it goes. */
  handover: Handover;
  /** A manual sweep's start: whatever was last read before it is read again. */
  freshSince?: number;
}

/** Covers a work queue that has at least one enabled controller. */
export function runReconcile(
  engine: Engine,
  context: ReconcileContext,
  options: ReconcileOptions,
): Promise<ReconcileResult> {
  return runControllers(engine, context, options).finally(() => context.history.close(options.handover));
}

async function runControllers(
  engine: Engine,
  context: ReconcileContext,
  options: ReconcileOptions,
): Promise<ReconcileResult> {
  const { guard, pins, clock, cluster, unsaved } = context;
  const { workQueue, handover, freshSince = 0 } = options;
  context.apiServerBackAt = handover.apiServerBackAt = apiServerBackAt(options, clock.now());
  if (pins.mismatch) return emptyResult(mismatchStatus(pins.mismatch));

  const definitions = runnableIn(context, workQueue);
  if (!context.isOffline && definitions.length > 0 && definitions.every(({ toleratesCache }) => toleratesCache)) {
    const follows = options.previous?.state === 'acting' ? options.previousAt : undefined;
    const turn = { clusterUid: pins.clusterUid, startedAt: options.startedAt, follows };
    context.view.cacheOf = engine.caches?.lend(cluster.name, turn);
  }
  const records = context.stateStore.objects(workQueue);
  const known = await records.all();
  if (!context.isOffline) await dropStateOfOthers(context, definitions, options, known);

  const failures = new ControllerFailures(context);
  const isRunning = (policy: Policy): boolean =>
    !failures.has(policy.name) && guard.statusOf(policy).state !== 'halted';
  const scheduler = new Scheduler(context, {
    handover,
    freshSince,
    isRunning: ({ policy }) => isRunning(policy),
    isolated: ({ policy }, step) => failures.isolate(policy.name, step),
  });
  const runs: ControllerRun[] = [];
  for (const definition of definitions) {
    await failures.isolate(definition.name, async () => {
      await guard.look(policyOf(definition, cluster));
      const run = await ControllerRun.load(definition, context, { records, known, freshSince });
      runs.push(run);
      await scheduler.add(run);
    });
  }
  const metered = runs.find(({ controller }) => controller.rateLimitSpentMs !== undefined)?.controller;
  const spentMs = (): number => metered?.rateLimitSpentMs?.() ?? 0;
  const slots = new ResyncSlots(engine.store, context, { isManual: freshSince > 0, turn: handover.turn, spentMs });
  const hasMore = await scheduler.serve(slots);
  handover.turn = slots.turn;
  // The pins protect every controller, also where none reads instances. Their own reads report what is wrong.
  if (!guard.isOutOfTime && failures.isEmpty) await context.instances.pinIfSeen().catch(() => undefined);
  // A controller that failed has not shown that it can save again.
  handover.isOutdated = unsaved.misleadsInOutage || (failures.isEmpty ? undefined : handover.isOutdated);
  await guard.denials.settled();
  await failures.requireApiServer(definitions.length);
  await unsaved.tolerate(pins.addScopeFields());

  const parts = definitions.map((definition) => {
    const all = recordsOf(known, idOf(definition));
    return {
      id: idOf(definition),
      policy: policyOf(definition, cluster),
      all,
      unsettled: all.filter(({ trouble }) => trouble),
    };
  });
  const running = parts.filter(({ policy }) => isRunning(policy));
  const unsettled = parts.flatMap((part) => part.unsettled);
  const written = new Set(
    scheduler.made.flatMap((change) =>
      change.target === 'kubernetes' ? [(change.object ?? change.owners[0]).kind] : [],
    ),
  );
  handover.tallies = parts.flatMap((part) => tally(part.id, part.unsettled));
  handover.notableObjects = [...known.values()].filter(({ trouble, warnings }) => trouble ?? warnings).length;
  handover.listedBytes = listedBytes(context, definitions, handover);
  return {
    status: statusOfWorkQueue(context, await policiesToReport(context, definitions), {
      failure: failures.status,
      parts,
    }),
    unsettled,
    retried: running.flatMap((part) => part.unsettled),
    inProgress: running.flatMap((part) => (guard.statusOf(part.policy).state === 'acting' ? part.unsettled : [])),
    warned: parts.flatMap(({ all }) => all.filter(({ warnings }) => warnings)),
    hasMore,
    recheckInMs: earliest(
      runs.map(({ policy, controller }) =>
        guard.statusOf(policy).state === 'acting' ? controller.recheckInMs?.() : undefined,
      ),
    ),
    wakes: workQueuesWatching(context.enabled, ({ kind }) => written.has(kind.kind)).filter(
      (other) => other !== workQueue,
    ),
  };
}

/** Where the cloud supports none of a work queue's controllers, the cluster's first speaks for it. */
export async function policiesToReport(
  { enabled, cluster, guard }: ReconcileContext,
  definitions: ControllerDefinition[],
): Promise<[Policy, ...Policy[]]> {
  const [first, ...others] = (definitions.length > 0 ? definitions : enabled.slice(0, 1)).map((each) =>
    policyOf(each, cluster),
  );
  if (!first) throw new Error('The cluster has no controller. Give --controllers a list that leaves one in.');
  if (definitions.length === 0) await guard.look(first);
  return [first, ...others];
}

async function dropStateOfOthers(
  context: ReconcileContext,
  definitions: ControllerDefinition[],
  { handover, workQueue }: ReconcileOptions,
  known: Map<string, ObjectRecord>,
): Promise<void> {
  const ids = new Set(definitions.map(idOf));
  for (const byId of [handover.fullReads, handover.schedules ?? {}])
    for (const id of Object.keys(byId)) if (!ids.has(id)) delete byId[id];
  await dropRecordsOfOthers(context, workQueue, known, ids);
}

/** A controller with nothing to do may leave a kind unlisted, and list it again as soon as it has something. */
function listedBytes(
  { view }: ReconcileContext,
  definitions: ControllerDefinition[],
  { listedBytes: before = 0 }: Handover,
): number {
  const hasListedAll = definitions.every(({ watches }) => watches.every(({ kind }) => view.kindOf(kind)));
  return hasListedAll && view.listedBytes > 0 ? view.listedBytes : Math.max(view.listedBytes, before);
}

function apiServerBackAt({ previous, handover }: ReconcileOptions, now: number): number | undefined {
  const wasThrottled = previous?.state === 'failing' && previous.until !== undefined;
  if (previous?.state === 'degraded' || wasThrottled) return now;
  return isInTheFuture(handover.apiServerBackAt ?? 0, now) ? undefined : handover.apiServerBackAt;
}
