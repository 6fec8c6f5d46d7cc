import { SECOND } from '../../model/clock.js';
import type { Cluster, ClusterStatus } from '../../model/cluster.js';
import { messageOf, RequestError } from '../../model/errors.js';
import { enabledControllers, isSupported, workQueuesOf } from '../../model/selection.js';
import { type Engine, openOfflineContext, openContext } from '../context.js';
import { policyOf } from '../controller-run.js';
import { deniedStatus } from '../guard/denials.js';
import { emptyResult, type ReconcileResult } from './result.js';
import { type ReconcileOptions, runReconcile } from './run.js';
import { asWatchdog, watchdogOf } from './watchdog.js';
import { within } from './within.js';

const TIME_TO_UNLOCK_MS = 2 * SECOND;
const WHY_IDLE: Partial<Record<ClusterStatus['state'], string>> = {
  observing: 'the mode is observe',
  'standing-by': 'another controller may be at work',
};

/** A broken cluster is a result to report, not a fault of the request. Undefined if it has no such work queue, or does not exist. */
export async function attemptReconcile(
  engine: Engine,
  name: string,
  options: ReconcileOptions,
): Promise<ReconcileResult | undefined> {
  const leftMs = options.deadline - engine.clock.now() - TIME_TO_UNLOCK_MS;
  try {
    const work = engine.cluster(name).then((cluster) => cluster && reconcileWorkQueue(engine, cluster, options));
    // A reconcile left behind here can start no write, as the guard sees the same deadline.
    return await within(leftMs, 'The reconcile ran out of time. The cloud or the API server answers too slowly.', work);
  } catch (error) {
    return failedResult(error);
  }
}

function failedResult(error: unknown): ReconcileResult {
  return emptyResult(deniedStatus(error) ?? { state: 'failing', message: messageOf(error) });
}

async function reconcileWorkQueue(
  engine: Engine,
  cluster: Cluster,
  options: ReconcileOptions,
): Promise<ReconcileResult | undefined> {
  const { handover, previous, workQueue } = options;
  const enabled = enabledControllers(engine.controllers, cluster);
  handover.workQueues = workQueuesOf(enabled);
  if (!handover.workQueues.includes(workQueue)) return undefined;
  const watchdog = watchdogOf(enabled, cluster, workQueue);
  const work = reconcileOrDegrade(engine, cluster, options, watchdog?.timeoutMs);
  return watchdog ? asWatchdog(await work.catch(failedResult), watchdog, previous) : work;
}

async function reconcileOrDegrade(
  engine: Engine,
  cluster: Cluster,
  options: ReconcileOptions,
  requestTimeoutMs: number | undefined,
): Promise<ReconcileResult> {
  const { previous, deadline } = options;
  try {
    const kubernetes = cluster.kubernetes.until(deadline, requestTimeoutMs);
    return await runReconcile(engine, await openContext(engine, { ...cluster, kubernetes }, deadline), options);
  } catch (error) {
    const failure = error instanceof RequestError && error.failure.fromApiServer ? error.failure : undefined;
    if (failure?.kind !== 'transient' || engine.signal?.aborted) throw error;
    // An outage must not lift a stop that the operator or a changed pin has caused.
    if (previous?.state === 'halted' && previous.controller === undefined) return emptyResult(previous);
    // A server that sheds load is up, so nothing may be done without it.
    if (failure.status === 429)
      return emptyResult({ state: 'failing', message: messageOf(error), until: failure.retryAt });
    return reconcileOffline(engine, cluster, options, error);
  }
}

/** Every work queue gives the same status, which speaks of all of the cluster's offline controllers. */
async function reconcileOffline(
  engine: Engine,
  cluster: Cluster,
  options: ReconcileOptions,
  cause: unknown,
): Promise<ReconcileResult> {
  const definitions = enabledControllers(engine.controllers, cluster).filter(
    (each) => each.runs.offline && isSupported(each, cluster.cloud),
  );
  const degraded = (rest: string): ClusterStatus => ({
    state: 'degraded',
    message: `${messageOf(cause)}. Until it is back, nothing is changed${rest}.`,
  });
  const work = (some = definitions): string => some.map(({ runs }) => runs.offline?.does).join(', and to ');
  const idle = (why: string): ReconcileResult => emptyResult(degraded(`, not even to ${work()}: ${why}`));
  if (definitions.length === 0) return emptyResult(degraded(''));
  if (options.handover.isOutdated) return idle('what that goes by could not be saved');
  const context = await openOfflineContext(engine, cluster, options.deadline);
  if (!context) return idle('no instance of this cluster has been seen yet');
  const states: ClusterStatus['state'][] = [];
  for (const policy of definitions.map((each) => policyOf(each, cluster))) {
    await context.guard.look(policy);
    states.push(context.guard.statusOf(policy).state);
  }
  const acting = definitions.filter((_, index) => states[index] === 'acting');
  const [state = 'standing-by'] = states;
  if (acting.length === 0) return idle(WHY_IDLE[state] ?? `the cluster is ${state}`);
  const status = degraded(` but to ${work(acting)}`);
  if (!acting.some(({ workQueue }) => workQueue === options.workQueue)) return emptyResult(status);
  const result = await runReconcile(engine, context, options);
  return result.status.state === 'halted' ? result : { ...result, status };
}
