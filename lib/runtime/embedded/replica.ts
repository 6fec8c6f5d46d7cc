import type { Reporter } from '../../model/activity.js';
import { type Clock, SECOND } from '../../model/clock.js';
import { messageOf } from '../../model/errors.js';
import type { Processes, StoredRecord } from '../../model/ports.js';
import { FRESH_MS, type HeartbeatRecord, HEARTBEATS, type SharedStores, StoredHeartbeat } from './heartbeat.js';

/** The pause between two beats. */
export const BEAT_MS = 2 * SECOND;
/** The last write that a silent process could start has this long to arrive, as it has at the end of a Lease. */
const MARGIN_MS = 10 * SECOND;
/** Counted in our own beats, so that no two clocks have to agree, and an outage of the store counts against nobody. */
const SILENT_BEATS = (FRESH_MS + MARGIN_MS) / BEAT_MS;

export interface ReplicaOptions {
  clock: Clock;
  report: Reporter;
  /** Given by `serve`. It is called when reconcile requests may have been lost, here or with another replica. */
  onLostRequests?: () => void;
}

interface Sighting {
  stored: StoredRecord;
  silentBeats: number;
}

/** This process among the others that share a store: it keeps its heartbeat up, and deletes those that have stopped. */
export class Replica {
  readonly #stores: SharedStores;
  readonly #options: ReplicaOptions;
  #heartbeat: StoredHeartbeat;
  #others = new Map<string, Sighting>();
  #isCutOff = false;
  #isStopped = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(stores: SharedStores, options: ReplicaOptions) {
    this.#stores = stores;
    this.#options = options;
    this.#heartbeat = this.#newHeartbeat();
  }

  /** It stays with the present name, so a reconcile that has lost its lock cannot write under the next one. */
  get processes(): Processes {
    return {
      self: this.#heartbeat.name,
      heartbeat: this.#heartbeat,
      isGone: async (id) => (await this.#stores.store.get({ partition: HEARTBEATS, id })) === undefined,
    };
  }

  get isReady(): boolean {
    return this.#heartbeat.isFresh;
  }

  /** Throws if the store cannot be written. From then on, it outlasts any outage. */
  async start(): Promise<void> {
    await this.#heartbeat.renew();
    await this.#watchOthers();
    this.#schedule();
  }

  /** Call it once no write is under way. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    // If this fails, the others find out by our silence.
    await this.#heartbeat.end().catch(() => undefined);
  }

  async beat(): Promise<void> {
    const { report, onLostRequests } = this.#options;
    try {
      await this.#renew();
      await this.#watchOthers();
      if (!this.#isCutOff) return;
      this.#isCutOff = false;
      report({ type: 'info', message: 'The database is back.' });
      onLostRequests?.();
    } catch (error) {
      if (!this.#isCutOff) report({ type: 'error', message: `${messageOf(error)} No write starts until it is back.` });
      this.#isCutOff = true;
    }
  }

  #schedule(): void {
    if (!this.#isStopped) this.#timer = setTimeout(() => void this.beat().then(() => this.#schedule()), BEAT_MS);
  }

  async #renew(): Promise<void> {
    await this.#heartbeat.renew();
    if (!this.#heartbeat.hasEnded || this.#isStopped) return;
    this.#heartbeat = this.#newHeartbeat();
    await this.#heartbeat.renew();
    const message = 'This process was silent for so long that the others took over its work.';
    this.#options.report({ type: 'warning', message });
  }

  async #watchOthers(): Promise<void> {
    const others = new Map<string, Sighting>();
    for (const stored of await this.#stores.heartbeatStore.list(HEARTBEATS, '')) {
      const { id, revision } = stored;
      const last = this.#others.get(id);
      const silentBeats = last?.stored.revision === revision ? last.silentBeats + 1 : 0;
      // Of this delete and a renewal, only one can succeed.
      const isGone =
        silentBeats >= SILENT_BEATS &&
        (await this.#stores.heartbeatStore.delete({ partition: HEARTBEATS, id }, revision));
      if (!isGone && id !== this.#heartbeat.name) others.set(id, { stored, silentBeats });
    }
    const gone = [...this.#others].flatMap(([id, { stored }]) => (others.has(id) ? [] : replicaIn(stored)));
    this.#others = others;
    const { report, onLostRequests } = this.#options;
    if (!onLostRequests || gone.length === 0) return;
    for (const { host, pid } of gone)
      report({ type: 'info', message: `The replica on ${host} (process ${pid}) is gone. Taking up its work.` });
    onLostRequests();
  }

  #newHeartbeat(): StoredHeartbeat {
    return new StoredHeartbeat(this.#stores, this.#options.clock, this.#options.onLostRequests !== undefined);
  }
}

function replicaIn({ value }: StoredRecord): HeartbeatRecord[] {
  const record = (value as { data?: HeartbeatRecord } | undefined)?.data;
  return record?.serves ? [record] : [];
}
