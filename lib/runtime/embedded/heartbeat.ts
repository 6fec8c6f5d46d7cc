import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { seal } from '../../engine/state/records.js';
import { type Clock, SECOND } from '../../model/clock.js';
import type { Heartbeat, RecordKey, Store } from '../../model/ports.js';

/** It has a record for each process that may hold locks. Whoever has none is gone, and never comes back by that name. */
export const HEARTBEATS = 'heartbeats';
/** No write starts on a renewal that began longer ago than this. */
export const FRESH_MS = 10 * SECOND;

/** This is a stored format. Only a change of the record's revision says that the process is alive. */
export interface HeartbeatRecord {
  host: string;
  pid: number;
  /** It has reconcile requests in its memory, which end with it. */
  serves: boolean;
}

/** Two ways to the same records. Only the beats use the second. */
export interface SharedStores {
  store: Store;
  heartbeatStore: Store;
}

/** One name under which this process holds locks, and its record in a store that several machines share. */
export class StoredHeartbeat implements Heartbeat {
  readonly name = randomUUID();
  readonly lockTokens = new Set<string>();
  readonly #key: RecordKey = { partition: HEARTBEATS, id: this.name };
  readonly #stores: SharedStores;
  readonly #clock: Clock;
  readonly #record: HeartbeatRecord;
  #state: 'new' | 'stored' | 'ended' = 'new';
  #renewedAt: { wall: number; monotonic: number } | undefined;
  #renewal: Promise<void> | undefined;

  constructor(stores: SharedStores, clock: Clock, serves: boolean) {
    this.#stores = stores;
    this.#clock = clock;
    this.#record = { host: hostname(), pid: process.pid, serves };
  }

  get hasEnded(): boolean {
    return this.#state === 'ended';
  }

  get isFresh(): boolean {
    return !this.hasEnded && this.#ageMs < FRESH_MS;
  }

  /** It reads even while it seems fresh, since both clocks may have stood still with a paused virtual machine. */
  async confirm(): Promise<void> {
    if (this.#ageMs >= FRESH_MS / 2) return this.renew();
    if (!(await this.#stores.store.get(this.#key))) this.#state = 'ended';
  }

  renew(): Promise<void> {
    return (this.#renewal ??= this.#write().finally(() => (this.#renewal = undefined)));
  }

  /** Tells the others at once. */
  async end(): Promise<void> {
    await this.#renewal?.catch(() => undefined);
    this.#state = 'ended';
    const stored = await this.#stores.heartbeatStore.get(this.#key);
    if (stored) await this.#stores.heartbeatStore.delete(this.#key, stored.revision);
  }

  /** The wall clock can be set back, and the monotonic one stops while the machine is suspended. */
  get #ageMs(): number {
    const at = this.#renewedAt;
    return at ? Math.max(this.#clock.now() - at.wall, performance.now() - at.monotonic) : Infinity;
  }

  async #write(): Promise<void> {
    if (this.hasEnded) return;
    const startedAt = { wall: this.#clock.now(), monotonic: performance.now() };
    try {
      // Read each time, since a renewal whose answer was lost may have been stored.
      const stored = await this.#stores.heartbeatStore.get(this.#key);
      if (!stored && this.#state === 'stored') this.#state = 'ended';
      const isRenewed =
        !this.hasEnded && (await this.#stores.heartbeatStore.put(this.#key, seal(this.#record), stored?.revision));
      this.#renewedAt = isRenewed ? startedAt : undefined;
      if (this.#state === 'new') this.#state = 'stored';
    } catch (error) {
      this.#renewedAt = undefined;
      // A first write that arrives late could bring the record back after the others have deleted it.
      if (this.#state === 'new') this.#state = 'ended';
      throw error;
    }
  }
}
