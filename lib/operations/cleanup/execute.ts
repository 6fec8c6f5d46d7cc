import { NodeCleanup } from '../../controllers/nodes/cleanup.js';
import { claimsOn, makerOf, ownersOfResources } from '../../controllers/orphans/discovery.js';
import { CleanupController } from '../../controllers/orphans/cleanup-controller.js';
import { ControllerRun } from '../../engine/controller-run.js';
import type { Engine } from '../../engine/context.js';
import { WorkQueueLock } from '../../engine/state/lock.js';
import { StateStore, type ObjectRecord } from '../../engine/state/store.js';
import { settle } from '../../engine/reconcile/settle.js';
import { SECOND } from '../../model/clock.js';
import type { Cluster, ClusterStatus } from '../../model/cluster.js';
import { chunks } from '../../model/collections.js';
import type { Controller } from '../../model/controller.js';
import { type Blocked, blockedAmong } from '../blocked.js';
import { Patience } from '../patience.js';
import { ScratchStore } from '../scratch-store.js';
import { type Ground, openGround } from './ground.js';
import type { Listing } from './listing.js';
import type { CleanupRequest } from './request.js';
import { CLEANUP_POLICY } from './policy.js';

export interface Execution {
  standing?: ClusterStatus;
  /** It ran out of time, or was interrupted, with work still under way. */
  timedOut: boolean;
  blocked: Blocked[];
  /** What kept a Service's resources from being deleted when it was freed all the same. */
  abandoned: Blocked[];
}

/** Reconciles the confirmed owners, each under the work queue's lock, until nothing is left that is worth waiting for. */
export async function execute(
  engine: Engine,
  cluster: Cluster,
  request: CleanupRequest,
  listing: Listing,
  end: number,
): Promise<Execution> {
  const { clock } = engine;
  const run = new Run(engine, cluster, request, listing);
  const patience = new Patience();
  let abandoned: Blocked[] = [];
  let standing: ClusterStatus | undefined;
  for (let next: number | undefined = clock.now(); next !== undefined;) {
    if (next >= end || engine.signal?.aborted)
      return { standing, timedOut: true, blocked: blockedAmong(run.unsettled), abandoned };
    // In short naps, so that an interruption is noticed.
    if (next > clock.now()) await clock.sleep(Math.min(next - clock.now(), SECOND));
    if (next > clock.now()) continue;
    standing = await run.reconcile(abandoned.length > 0);
    next = standing
      ? patience.nextReconcileAt(
          {
            hasMore: false,
            status: standing,
            unsettled: run.unsettled,
            inProgress: standing.state === 'acting' ? run.unsettled : [],
          },
          clock.now(),
          run.hasUnrecordedResources,
        )
      : clock.now() + SECOND;
    if (
      next === undefined &&
      request.scope.of === 'service' &&
      standing?.state === 'acting' &&
      abandoned.length === 0
    ) {
      abandoned = blockedAmong(run.unsettled);
      if (abandoned.length > 0) next = clock.now();
    }
  }
  return { standing, timedOut: false, blocked: blockedAmong(run.unsettled), abandoned };
}

class Run {
  readonly #engine: Engine;
  readonly #cluster: Cluster;
  readonly #request: CleanupRequest;
  readonly #listing: Listing;
  /** A cleanup's waits and back-off are its own, and end with it. */
  readonly #known = new Map<string, ObjectRecord>();
  #isRecorded = false;

  constructor(engine: Engine, cluster: Cluster, request: CleanupRequest, listing: Listing) {
    this.#engine = engine;
    this.#cluster = cluster;
    this.#request = request;
    this.#listing = listing;
  }

  get unsettled(): ObjectRecord[] {
    return [...this.#known.values()].filter(({ trouble }) => trouble);
  }

  /** The planners do not see what matches by name only until it is recorded, which waits for the Lease. */
  get hasUnrecordedResources(): boolean {
    return !this.#isRecorded && this.#listing.doomed.length > 0;
  }

  /** Undefined if another reconcile has the work queue. */
  async reconcile(givesUp: boolean): Promise<ClusterStatus | undefined> {
    const { store, report } = this.#engine;
    const { name } = this.#cluster;
    const lane = this.#request.scope.of === 'nodes' ? 'nodes' : 'services';
    const lock = new WorkQueueLock(this.#engine, name, lane);
    if (!(await lock.take()).taken) return undefined;
    try {
      const ground = await openGround(this.#engine, this.#cluster, this.#request, lock.expiresAt);
      const { context, reader } = ground;
      await context.guard.look(CLEANUP_POLICY);
      if (!this.#isRecorded && context.guard.statusOf(CLEANUP_POLICY).state === 'acting') {
        for (const claims of claimsOn(this.#listing.doomed, await ownersOfResources(reader)))
          await context.ownedResources.reconcile(makerOf(claims.owner), claims, context.clock.now());
        this.#isRecorded = true;
        // An owner that seemed done while we stood by has work now.
        this.#known.clear();
      }
      const controller = this.#controller(ground, givesUp);
      const records = {
        records: new StateStore(new ScratchStore(store), name).objects(lane),
        known: this.#known,
        freshSince: 0,
      };
      const run = new ControllerRun({ id: 'cleanup', policy: CLEANUP_POLICY, controller }, context, records);
      const objects = await run.list();
      await run.tracker.dropAllBut(objects);
      const due = objects.filter((object) => givesUp || run.tracker.needOf(object)).map(({ ref }) => ref);
      try {
        for (const batch of chunks(due, controller.batchSize.max)) await settle(run, batch);
      } finally {
        await context.history.close();
      }
      report({
        type: 'progress',
        cluster: name,
        message: `${this.unsettled.length} of ${objects.length} owners not cleaned up yet`,
      });
      return context.guard.statusOf(CLEANUP_POLICY);
    } finally {
      await lock.release();
    }
  }

  #controller({ reader, live }: Ground, givesUp: boolean): Controller {
    const { changes, spared } = this.#listing;
    const approved = new Set(changes.map(({ resource }) => resource.id));
    if (this.#request.scope.of === 'nodes') return new NodeCleanup(reader, approved);
    const owners = [...new Map(changes.map(({ owners: [owner] }) => [owner.uid, owner])).values()];
    return new CleanupController(reader, { owners, approval: { approved, spared: new Set(spared) }, live, givesUp });
  }
}
