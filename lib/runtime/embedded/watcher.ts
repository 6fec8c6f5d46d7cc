import type { Engine } from '../../engine/context.js';
import { SECOND } from '../../model/clock.js';
import type { ResourceKind } from '../../model/objects.js';
import type { CacheOf, Caches, CacheTurn, Queue } from '../../model/ports.js';
import { KindWatch, type WatchTimes } from './kind-watch.js';

const USUAL_TIMES: WatchTimes = { lastsMs: 30 * SECOND, pauseMs: SECOND };

interface Followed {
  watches: Map<ResourceKind, KindWatch>;
  stopper: AbortController;
  /** The last reconcile that was given the caches. */
  lastTurn?: CacheTurn;
}

/** Turns changes in the clusters into reconcile requests, and lends the reconciles what it knows of the objects. */
export class Watcher implements Caches {
  readonly #engine: Engine;
  readonly #times: WatchTimes;
  readonly #clusters = new Map<string, Followed>();

  constructor(engine: Engine, times = USUAL_TIMES) {
    this.#engine = engine;
    this.#times = times;
  }

  /** From now on it watches these clusters, and no others. */
  follow(names: string[]): void {
    const wanted = new Set(this.#engine.signal?.aborted ? [] : names);
    for (const [name, { stopper }] of this.#clusters) {
      if (wanted.delete(name)) continue;
      stopper.abort();
      this.#clusters.delete(name);
    }
    const kinds = new Set(this.#engine.controllers.flatMap(({ watches }) => watches.map(({ kind }) => kind)));
    for (const name of wanted) {
      const stopper = new AbortController();
      const watches = new Map<ResourceKind, KindWatch>();
      for (const kind of kinds) watches.set(kind, new KindWatch(this.#engine, name, kind, this.#times, stopper.signal));
      this.#clusters.set(name, { watches, stopper });
      for (const watch of watches.values()) void watch.run();
    }
  }

  lend(cluster: string, turn: CacheTurn): CacheOf {
    const followed = this.#clusters.get(cluster);
    if (!followed) return () => undefined;
    const { lastTurn, watches } = followed;
    // Another process may have acted on newer objects than these.
    if (lastTurn?.clusterUid !== turn.clusterUid || lastTurn.startedAt !== turn.follows) this.expire(cluster);
    followed.lastTurn = turn;
    return (kind) => watches.get(kind)?.cache;
  }

  /** The queue for the sweeps and the webhooks, which must not depend on a watch: their reconciles list. */
  get listingQueue(): Queue {
    return {
      send: (requests, delayMs) => {
        for (const { cluster } of requests) this.expire(cluster, delayMs);
        return this.#engine.queue.send(requests, delayMs);
      },
    };
  }

  expire(cluster: string, delayMs?: number): void {
    for (const { cache } of this.#clusters.get(cluster)?.watches.values() ?? []) cache.expire(delayMs);
  }
}
