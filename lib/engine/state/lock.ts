import { randomUUID } from 'node:crypto';
import { MINUTE } from '../../model/clock.js';
import type { WorkQueue } from '../../model/work-queue.js';
import type { Engine } from '../context.js';
import { type WorkQueueRecord, StateStore } from './store.js';
import type { Records } from './records.js';

const LOCK_MS = 2 * MINUTE;

type IsNeedless = (record: WorkQueueRecord) => boolean;

/** One attempt at a work queue's lock. It is never renewed: a reconcile ends before it does. */
export class WorkQueueLock {
  readonly startedAt: number;
  readonly expiresAt: number;
  readonly #token = randomUUID();
  readonly #engine: Engine;
  readonly #workQueues: Records<WorkQueueRecord>;
  readonly #lane: WorkQueue;

  constructor(engine: Engine, cluster: string, lane: WorkQueue, deadline = Infinity) {
    this.startedAt = engine.clock.now();
    this.expiresAt = Math.min(deadline, this.startedAt + LOCK_MS);
    this.#engine = engine;
    this.#workQueues = new StateStore(engine.store, cluster).workQueues;
    this.#lane = lane;
  }

  async take(isNeedless: IsNeedless = () => false): Promise<{ taken: boolean; record: WorkQueueRecord }> {
    const { heartbeat } = this.#engine.processes;
    await heartbeat?.confirm();
    if (heartbeat?.isFresh === false)
      throw new Error('This process was silent for so long that another may have taken over its work. Try again.');
    let taken = false;
    heartbeat?.lockTokens.add(this.#token);
    try {
      let record = await this.#takeIfFree(isNeedless);
      const { lock } = record;
      if (lock && lock.token !== this.#token && (await this.#isAbandoned(lock)))
        record = await this.#takeIfFree(isNeedless, lock.token);
      taken = record.lock?.token === this.#token;
      return { taken, record };
    } finally {
      if (!taken) heartbeat?.lockTokens.delete(this.#token);
    }
  }

  /** Without `finished`, the work queue's progress is left as it was found. */
  async release(finished?: WorkQueueRecord): Promise<void> {
    try {
      await this.#workQueues.update((current) => {
        if (current?.lock?.token !== this.#token) return current;
        return finished ?? (current.progress && { ...current, lock: undefined });
      }, this.#lane);
    } finally {
      this.#engine.processes.heartbeat?.lockTokens.delete(this.#token);
    }
  }

  #takeIfFree(isNeedless: IsNeedless, abandonedToken?: string): Promise<WorkQueueRecord> {
    const lock = { token: this.#token, process: this.#engine.processes.self, expiresAt: this.expiresAt };
    return this.#workQueues.update((current = { coveredThrough: 0 }) => {
      const isHeld = current.lock && current.lock.expiresAt > this.startedAt && current.lock.token !== abandonedToken;
      return isHeld || isNeedless(current)
        ? current
        : { ...current, lock, takenSinceFinish: (current.takenSinceFinish ?? 0) + 1 };
    }, this.#lane);
  }

  async #isAbandoned({ process, token }: NonNullable<WorkQueueRecord['lock']>): Promise<boolean> {
    const { processes } = this.#engine;
    if (processes.heartbeat && process === processes.self) return !processes.heartbeat.lockTokens.has(token);
    return processes.isGone(process);
  }
}
