import { setTimeout } from 'node:timers/promises';
import type { Engine } from '../../engine/context.js';
import { MINUTE, SECOND } from '../../model/clock.js';
import type { ControllerDefinition, Watch } from '../../model/definition.js';
import { messageOf, RequestError } from '../../model/errors.js';
import type { ResourceKind } from '../../model/objects.js';
import type { KubernetesApi } from '../../model/ports.js';
import { enabledControllers, workQueuesWatching } from '../../model/selection.js';
import { requestsFor } from '../../model/work-queue.js';
import { WatchCache } from './watch-cache.js';

const BARREN_WATCHES_TO_WARN = 3;
/** For the next watch to open, after one has ended. */
const REOPENING_MS = SECOND;

export interface WatchTimes {
  /** The API server ends each watch after this long. One that is still open a while later has gone silent. */
  lastsMs: number;
  /** Between two watches, so that a server that ends each at once is not hammered. It doubles while they fail. */
  pauseMs: number;
}

/** Watches one kind of one cluster's objects, keeps them in a cache, and wakes the work queues that a change concerns. */
export class KindWatch {
  readonly cache = new WatchCache();
  readonly #engine: Engine;
  readonly #cluster: string;
  readonly #kind: ResourceKind;
  readonly #times: WatchTimes;
  readonly #signal: AbortSignal;
  /** Missing until the objects have been listed. */
  #version: string | undefined;
  #failures = 0;
  /** How many in a row have brought no event. In an outage the list fails first, so it adds at most one. */
  #barrenWatches = 0;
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
        else {
          this.#forget();
          pauseMs = MINUTE;
        }
      } catch (error) {
        this.#noteFailure(error);
        pauseMs = Math.min(pauseMs * 2 ** this.#failures++, this.#times.lastsMs);
      }
      const leftMs = Math.max(0, startedAt + pauseMs - performance.now());
      await setTimeout(leftMs, undefined, { signal: this.#signal, ref: false }).catch(() => undefined);
    }
  }

  async #watch(kubernetes: KubernetesApi, controllers: ControllerDefinition[]): Promise<void> {
    if (this.cache.isWrong) this.#forget();
    const hasGap = this.#version === undefined || this.#failures > 0;
    // A watch can send the objects itself, but Kubernetes 1.34 refuses that on an etcd that cannot report its progress.
    this.#version ??= await this.#list(kubernetes);
    const terms = { resourceVersion: this.#version, lastsMs: this.#times.lastsMs, signal: this.#signal };
    this.#barrenWatches++;
    const events = await kubernetes.watch(this.#kind, terms);
    this.cache.watchLasts(this.#times.lastsMs + REOPENING_MS);
    if (hasGap) await this.#wake(controllers);
    for await (const event of events) {
      const { type, object } = event;
      this.#noteSuccess();
      this.#version = object.metadata.resourceVersion;
      if (type === 'BOOKMARK') continue;
      const before = this.cache.apply(event) ?? null;
      const [current, old] = type === 'DELETED' ? [null, object] : [object, before];
      await this.#wake(controllers, ({ admission }) => admission.matters(current, old));
    }
    this.#noteSuccess();
  }

  async #list(kubernetes: KubernetesApi): Promise<string> {
    const { objects, resourceVersion } = await kubernetes.snapshot(this.#kind);
    this.cache.fill(objects);
    return resourceVersion;
  }

  #forget(): void {
    this.cache.fill([]);
    this.cache.watchLasts(0);
    this.#version = undefined;
  }

  #noteSuccess(): void {
    this.#failures = this.#barrenWatches = 0;
    this.#hasWarned = false;
  }

  /** The reconciles report an outage, a refused login or list, and a broken configuration. The rest is the watch's own. */
  #noteFailure(error: unknown): void {
    this.cache.watchLasts(0);
    const hasListed = this.#version !== undefined;
    if (hasListed && error instanceof RequestError && error.failure.status === 403)
      return this.#warn(error, 'Apply the output of "outrigger manifests --watch", or give --no-watch.');
    // Not only after a 410: the server may have been restored from a backup, to older versions.
    this.#forget();
    if (this.#barrenWatches >= BARREN_WATCHES_TO_WARN)
      this.#warn(error, 'Check that any proxy before the API server passes watches on, or give --no-watch.');
  }

  #warn(error: unknown, fix: string): void {
    if (this.#hasWarned) return;
    this.#hasWarned = true;
    const message = `${messageOf(error)}. Without a webhook, a change to ${this.#kind.resource} waits for the next sweep. ${fix}`;
    this.#engine.report({ type: 'warning', cluster: this.#cluster, message });
  }

  #workQueues(controllers: ControllerDefinition[], matters = (_: Watch): boolean => true): string[] {
    return workQueuesWatching(controllers, (watch) => watch.kind === this.#kind && matters(watch));
  }

  async #wake(controllers: ControllerDefinition[], matters?: (watch: Watch) => boolean): Promise<void> {
    const { queue, clock } = this.#engine;
    const requests = requestsFor(this.#cluster, this.#workQueues(controllers, matters), clock.now());
    if (requests.length > 0) await queue.send(requests);
  }
}
