import { type Cluster, type ClusterStatus, needsAttention } from '../../model/cluster.js';
import { earliest } from '../../model/collections.js';
import type { ControllerDefinition, Watchdog } from '../../model/definition.js';
import { settingsOf, workQueuesOf } from '../../model/selection.js';
import type { WorkQueue } from '../../model/work-queue.js';
import type { ReconcileResult } from './result.js';

export interface WatchdogTerms extends Watchdog {
  controller: string;
  otherWorkQueues: WorkQueue[];
}

/** Undefined unless that work queue is a watchdog's. */
export function watchdogOf(
  enabled: ControllerDefinition[],
  { settings }: Cluster,
  workQueue: WorkQueue,
): WatchdogTerms | undefined {
  const definition = enabled.find((each) => each.workQueue === workQueue && each.watchdog !== undefined);
  const terms = definition?.watchdog?.(settingsOf(definition, settings));
  const otherWorkQueues = workQueuesOf(enabled).filter((other) => other !== workQueue);
  return definition && terms && { ...terms, controller: definition.name, otherWorkQueues };
}

/** A watchdog looks again however its reconcile ended, short of a halt, and tells the others when an outage is over. */
export function asWatchdog(
  result: ReconcileResult,
  { everyMs, controller, otherWorkQueues }: WatchdogTerms,
  previous: ClusterStatus | undefined,
): ReconcileResult {
  const { status } = result;
  if (status.state === 'halted') return result;
  const recheckInMs = earliest([result.recheckInMs, everyMs]);
  if (needsAttention(status)) return { ...result, recheckInMs };
  const wakes = previous?.state === 'degraded' ? otherWorkQueues : result.wakes;
  // That it may write says nothing of who holds upstream's Lease.
  return { ...result, recheckInMs, wakes, status: { ...status, controller } };
}
