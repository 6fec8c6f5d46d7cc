import type { Engine } from '../../engine/context.js';
import { reconcile } from '../../engine/reconcile/batch.js';
import { SECOND } from '../../model/clock.js';
import type { ReconcileRequest } from '../../model/work-queue.js';
import type { MemoryQueue } from './memory-queue.js';
import type { Replica } from './replica.js';

const REDELIVER_MS = 5 * SECOND;

/**
 * Does for the in-memory queue what Lambda does for SQS. Work queues run side by side, so no cluster waits for another.
 * A request for one that is running here is served the moment that it ends, without trying its lock meanwhile.
 */
export function startWorker(engine: Engine, queue: MemoryQueue, replica?: Replica): { stop: () => Promise<void> } {
  const running = new Map<string, { ended: Promise<unknown>; next?: ReconcileRequest }>();
  let timer: NodeJS.Timeout | undefined;

  function deliver(): void {
    for (const request of queue.takeDue().toSorted((left, right) => right.at - left.at)) {
      const key = `${request.lane} ${request.cluster}`;
      const run = running.get(key);
      if (!run) running.set(key, { ended: serve(request).finally(() => end(key)) });
      else if (!run.next || run.next.at < request.at) run.next = request;
    }
    schedule();
  }

  async function serve(request: ReconcileRequest): Promise<void> {
    const processes = replica?.processes ?? engine.processes;
    // A replica reports an outage once, and not for each work queue.
    const failed = replica?.isReady === false ? [request] : await reconcile({ ...engine, processes }, [request]);
    await queue.send(failed, REDELIVER_MS);
  }

  async function end(key: string): Promise<void> {
    const next = running.get(key)?.next;
    running.delete(key);
    if (next) await queue.send([next]);
  }

  function schedule(): void {
    clearTimeout(timer);
    const dueAt = queue.nextDueAt;
    if (dueAt !== undefined) timer = setTimeout(deliver, Math.max(0, dueAt - engine.clock.now()));
  }

  queue.onSend = schedule;
  schedule();
  return {
    async stop() {
      queue.onSend = undefined;
      clearTimeout(timer);
      await Promise.all([...running.values()].map(({ ended }) => ended));
    },
  };
}
