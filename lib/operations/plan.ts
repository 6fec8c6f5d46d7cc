import { type Engine, openContext, openOfflineContext, type ReconcileContext } from '../engine/context.js';
import { ControllerRun, policyOf, runnableIn } from '../engine/controller-run.js';
import { refusalByLimits } from '../engine/guard/decide.js';
import { policiesToReport } from '../engine/reconcile/run.js';
import { statusOfWorkQueue } from '../engine/reconcile/result.js';
import { ControllerFailures } from '../engine/reconcile/failures.js';
import { observeAndPlan } from '../engine/reconcile/settle.js';
import type { Cluster, ClusterStatus } from '../model/cluster.js';
import { chunks } from '../model/collections.js';
import { messageOf, RequestError } from '../model/errors.js';
import { enabledControllers, workQueuesOf } from '../model/selection.js';
import type { ObjectRef } from '../model/objects.js';
import { type ChangeSummary, type Plan, summarize } from '../model/plan.js';
import { type Blocked, blocked, type Warning } from './blocked.js';
import { ScratchStore } from './scratch-store.js';

export interface PlanReport {
  cluster: string;
  standing: Pick<ClusterStatus, 'state' | 'message'>;
  /** What a sweep would do first. */
  changes: ChangeSummary[];
  /** What it would go on to do. */
  follows: { object: ObjectRef; step: string }[];
  blocked: Blocked[];
  warnings: Warning[];
}

/** A resync and its plan. It writes nothing, not even to the state store. */
export async function planCluster(realEngine: Engine, cluster: Cluster): Promise<PlanReport> {
  const engine = { ...realEngine, store: new ScratchStore(realEngine.store) };
  const { context, outage } = await openForPlan(engine, cluster);
  const definitions = workQueuesOf(context.enabled).flatMap((workQueue) => runnableIn(context, workQueue));
  const failures = new ControllerFailures(context);
  const plans: Plan[] = [];
  let unreadable: ClusterStatus | undefined;
  for (const definition of context.pins.mismatch ? [] : definitions) {
    // Someone who may not read the Lease can still be shown the plan.
    await context.guard.look(policyOf(definition, cluster)).catch((error: unknown) => {
      unreadable ??= { state: 'failing', message: messageOf(error) };
    });
    await failures.isolate(definition.name, async () => {
      const records = context.stateStore.objects(definition.workQueue);
      // A watchdog lists only some of the Nodes, so it shares no view with the others.
      const own = definition.watchdog && !outage ? await openContext(engine, cluster, Infinity) : context;
      const run = await ControllerRun.load(definition, own, { records, known: await records.all(), freshSince: 0 });
      await run.list();
      await run.discover();
      const refs = (await run.list()).map(({ ref }) => ref);
      for (const batch of chunks(refs, run.controller.batchSize.max))
        plans.push(withinLimits(await observeAndPlan(run, batch), run));
    });
  }
  await failures.requireApiServer(definitions.length);
  const outcomes = plans.flatMap((plan) => plan.outcomes);
  const policies = await policiesToReport(context, definitions);
  const { state, message } = statusOfWorkQueue(context, policies, {
    failure: outage ?? failures.status ?? unreadable,
    parts: [],
  });
  return {
    cluster: cluster.name,
    standing: { state, message },
    changes: plans.flatMap((plan) => plan.changes.map(summarize)),
    follows: outcomes.flatMap(({ owner, follows = [] }) => follows.map((step) => ({ object: owner, step }))),
    blocked: outcomes.flatMap(({ owner, condition }) =>
      condition && condition.state !== 'deferred' ? [blocked(owner, condition)] : [],
    ),
    warnings: outcomes.flatMap(({ owner, warnings = [] }) =>
      warnings.map(({ reason, message }) => ({ object: owner, reason, message })),
    ),
  };
}

/** A watchdog's work begins when the API server is down, so with one there is a plan to show then too. */
async function openForPlan(
  engine: Engine,
  cluster: Cluster,
): Promise<{ context: ReconcileContext; outage?: ClusterStatus }> {
  try {
    return { context: await openContext(engine, cluster, Infinity) };
  } catch (error) {
    const failure = error instanceof RequestError ? error.failure : undefined;
    const isDown = failure?.fromApiServer && failure.kind === 'transient' && failure.status !== 429;
    const hasWatchdog = enabledControllers(engine.controllers, cluster).some((each) => each.watchdog !== undefined);
    const context = isDown && hasWatchdog && (await openOfflineContext(engine, cluster, Infinity));
    if (!context) throw error;
    const message = `${messageOf(error)}. This plan has only what can be done without it.`;
    return { context, outage: { state: 'degraded', message } };
  }
}

/** Shows as held what the guard would hold whatever the mode. */
function withinLimits(plan: Plan, { policy: { brake } }: ControllerRun): Plan {
  const judged = plan.changes.map((change) => ({ change, refusal: refusalByLimits(change, { ...plan, brake }) }));
  const held = new Map(
    judged.flatMap(({ change, refusal }) => (refusal ? change.owners.map(({ uid }) => [uid, refusal]) : [])),
  );
  return {
    changes: judged.flatMap(({ change, refusal }) => (refusal ? [] : [change])),
    outcomes: plan.outcomes.map((outcome) => ({
      ...outcome,
      condition: held.get(outcome.owner.uid) ?? outcome.condition,
    })),
  };
}
