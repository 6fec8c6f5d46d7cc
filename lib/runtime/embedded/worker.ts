import type { Engine } from '../../engine/context.js';
import { reconcile } from '../../engine/reconcile/batch.js';
import { SECOND } from '../../model/clock.js';
import type { MemoryQueue } from './memory-queue.js';
import type { Replica } from './replica.js';

const REDELIVER_MS = 5 * SECOND;

/** Does for the in-memory queue what Lambda does for SQS. Batches overlap, so no cluster waits for another. */
export function startWorker(engine: Engine, queue: MemoryQueue, replica?: Replica): { stop: () => Promise<void> } {
  const running = new Set<Promise<unknown>>();
  let timer: NodeJS.Timeout | undefined;

  function deliver(): void {
    const due = queue.takeDue();
    const processes = replica?.processes ?? engine.processes;
    // A replica reports an outage once, and not for each work queue.
    const batch = (replica?.isReady === false ? Promise.resolve(due) : reconcile({ ...engine, processes }, due))
      .then((failed) => queue.send(failed, REDELIVER_MS))
      .finally(() => running.delete(batch));
    running.add(batch);
    schedule();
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
      await Promise.all(running);
    },
  };
}
