import { setTimeout } from 'node:timers/promises';
import type { Engine } from '../../engine/context.js';
import { MINUTE, SECOND } from '../../model/clock.js';
import type { ControllerDefinition, Watch } from '../../model/definition.js';
import { failedAs, messageOf, RequestError } from '../../model/errors.js';
import type { KubernetesObject, ResourceKind } from '../../model/objects.js';
import type { KubernetesApi } from '../../model/ports.js';
import { enabledControllers, workQueuesWatching } from '../../model/selection.js';
import { requestsFor } from '../../model/work-queue.js';

/** The API server starts with every object that it has, from its cache. */
const FROM_THE_START = '0';

export interface WatchTimes {
  /** The API server ends each watch after this long. One that is still open a while later has gone silent. */
  lastsMs: number;
  /** Between two watches, so that a server that ends each at once is not hammered. It doubles while they fail. */
  pauseMs: number;
}

const USUAL_TIMES: WatchTimes = { lastsMs: 30 * SECOND, pauseMs: SECOND };

/** Turns changes in the clusters into reconcile requests. What it keeps only tells a change from a heartbeat. */
export class Watcher {
  readonly #engine: Engine;
  readonly #times: WatchTimes;
  readonly #clusters = new Map<string, AbortController>();

  constructor(engine: Engine, times = USUAL_TIMES) {
    this.#engine = engine;
    this.#times = times;
  }

  /** From now on it watches these clusters, and no others. */
  follow(names: string[]): void {
    const wanted = new Set(this.#engine.signal?.aborted ? [] : names);
    for (const [name, watching] of this.#clusters) {
      if (wanted.delete(name)) continue;
      watching.abort();
      this.#clusters.delete(name);
    }
    const kinds = new Set(this.#engine.controllers.flatMap(({ watches }) => watches.map(({ kind }) => kind)));
    for (const name of wanted) {
      const watching = new AbortController();
      this.#clusters.set(name, watching);
      for (const kind of kinds) void new KindWatch(this.#engine, name, kind, this.#times, watching.signal).run();
    }
  }
}

class KindWatch {
  readonly #engine: Engine;
  readonly #cluster: string;
  readonly #kind: ResourceKind;
  readonly #times: WatchTimes;
  readonly #signal: AbortSignal;
  readonly #byUid = new Map<string, KubernetesObject>();
  #version = FROM_THE_START;
  #failures = 0;
  #hasWarned = false;

  constructor(engine: Engine, cluster: string, kind: ResourceKind, times: WatchTimes, signal: AbortSignal) {
    this.#engine = engine;
    this.#cluster = cluster;
    this.#kind = kind;
    this.#times = times;
    this.#signal = signal;
  }

  /** Never throws. The cluster is looked up for each watch, since its credentials and its controllers can change. */
  async run(): Promise<void> {
    while (!this.#signal.aborted) {
      const startedAt = performance.now();
      let pauseMs = this.#times.pauseMs;
      try {
        const cluster = await this.#engine.cluster(this.#cluster);
        const controllers = cluster ? enabledControllers(this.#engine.controllers, cluster) : [];
        if (cluster && this.#workQueues(controllers).length > 0) await this.#watch(cluster.kubernetes, controllers);
        else pauseMs = this.#restart(MINUTE);
      } catch (error) {
        this.#warnOf(error);
        pauseMs = this.#restart(Math.min(pauseMs * 2 ** this.#failures++, this.#times.lastsMs));
      }
      const leftMs = Math.max(0, startedAt + pauseMs - performance.now());
      await setTimeout(leftMs, undefined, { signal: this.#signal, ref: false }).catch(() => undefined);
    }
  }

  async #watch(kubernetes: KubernetesApi, controllers: ControllerDefinition[]): Promise<void> {
    const terms = { resourceVersion: this.#version, lastsMs: this.#times.lastsMs, signal: this.#signal };
    const events = await kubernetes.watch(this.#kind, terms);
    this.#hasWarned = false;
    // No event tells of an object that was deleted in the gap.
    if (this.#failures > 0) await this.#wake(controllers);
    for await (const { type, object } of events) {
      this.#failures = 0;
      const { uid, resourceVersion } = object.metadata;
      this.#version = resourceVersion;
      if (type === 'BOOKMARK') continue;
      const [current, old] = type === 'DELETED' ? [null, object] : [object, this.#byUid.get(uid) ?? null];
      if (current) this.#byUid.set(uid, current);
      else this.#byUid.delete(uid);
      await this.#wake(controllers, ({ admission }) => admission.matters(current, old));
    }
    this.#failures = 0;
  }

  /** After any failure, not only a 410: the server may have been restored from a backup, to older versions. */
  #restart(pauseMs: number): number {
    this.#byUid.clear();
    this.#version = FROM_THE_START;
    return pauseMs;
  }

  #workQueues(controllers: ControllerDefinition[], matters = (_: Watch): boolean => true): string[] {
    return workQueuesWatching(controllers, (watch) => watch.kind === this.#kind && matters(watch));
  }

  async #wake(controllers: ControllerDefinition[], matters?: (watch: Watch) => boolean): Promise<void> {
    const { queue, clock } = this.#engine;
    const requests = requestsFor(this.#cluster, this.#workQueues(controllers, matters), clock.now());
    if (requests.length > 0) await queue.send(requests);
  }

  /** The reconciles report an outage, a refused login and a broken configuration. Only this right is the watch's own. */
  #warnOf(error: unknown): void {
    const isForbidden = failedAs(error, 'denied') && error instanceof RequestError && error.failure.status === 403;
    if (!isForbidden || this.#hasWarned) return;
    this.#hasWarned = true;
    this.#engine.report({
      type: 'warning',
      cluster: this.#cluster,
      message: `${messageOf(error)}. Without a webhook, a change to ${this.#kind.resource} waits for the next sweep. Apply the output of "outrigger manifests --watch", or give --no-watch.`,
    });
  }
}
