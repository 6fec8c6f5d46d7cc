import type { Reporter } from '../model/activity.js';
import type { Clock } from '../model/clock.js';
import { type Cluster, ownLease } from '../model/cluster.js';
import type { ControllerDefinition } from '../model/definition.js';
import type { Caches, Processes, Queue, Store } from '../model/ports.js';
import { enabledControllers } from '../model/selection.js';
import { Guard, type GuardParts } from './guard/guard.js';
import { PinCheck } from './guard/pins.js';
import { InstanceReader } from './instances.js';
import { LastKnownLeadership, type Leadership, LeaseLeadership } from './leases/leadership.js';
import { PowerReader } from './power.js';
import { HistoryRecorder } from './reconcile/history.js';
import { OwnedResources } from './state/owned-resources.js';
import { StateStore } from './state/store.js';
import { Unsaved } from './state/unsaved.js';
import { ClusterView } from './view.js';

/** What the engine is given. It knows no cloud and no controller. */
export interface Engine {
  store: Store;
  queue: Queue;
  processes: Processes;
  clock: Clock;
  report: Reporter;
  /** All that there are. Each cluster's settings choose among them. */
  controllers: readonly ControllerDefinition[];
  /** Throws ConfigError if the cluster cannot be used, and resolves to undefined if there is none by that name. */
  cluster: (name: string) => Promise<Cluster | undefined>;
  /** Has the next reconcile use the cluster's credentials as they now are. It never throws. */
  rereadCredentials: (name: string) => Promise<void>;
  /** Only where the clusters are watched. */
  caches?: Caches;
  signal?: AbortSignal;
}

/** Everything that lives for one reconcile. Controllers get only a `Reader` of it. */
export interface ReconcileContext extends GuardParts {
  /** The cluster's, in all of its work queues. */
  enabled: ControllerDefinition[];
  guard: Guard;
  instances: InstanceReader;
  power: PowerReader;
  unsaved: Unsaved;
  history: HistoryRecorder;
  /** When the API server was first seen to answer after its last outage. */
  apiServerBackAt?: number;
  report: Reporter;
}

export async function openContext(engine: Engine, cluster: Cluster, deadline: number): Promise<ReconcileContext> {
  const stateStore = new StateStore(engine.store, cluster.name);
  const [clusterUid, pinned] = await Promise.all([cluster.kubernetes.clusterUid(), stateStore.pins.get()]);
  const pins = new PinCheck(cluster, stateStore, clusterUid, pinned);
  function openLeadership(controller: string | undefined): Leadership {
    const { lease, mode } = cluster.settings;
    const terms =
      controller === undefined
        ? { lease, isStandby: mode === 'standby' }
        : { lease: ownLease(controller), isStandby: false };
    return new LeaseLeadership(cluster, { ...terms, record: stateStore.lease(controller) }, engine);
  }
  return contextOf(engine, { cluster, stateStore, deadline, pins, openLeadership, isOffline: false });
}

/** Undefined if nothing is pinned: the owned resources cannot then be found, and no absence can be proven. */
export async function openOfflineContext(
  engine: Engine,
  cluster: Cluster,
  deadline: number,
): Promise<ReconcileContext | undefined> {
  const stateStore = new StateStore(engine.store, cluster.name);
  const pinned = await stateStore.pins.get();
  if (!pinned) return undefined;
  const pins = new PinCheck(cluster, stateStore, pinned.clusterUid, pinned);
  const openLeadership = (controller: string | undefined): Leadership =>
    new LastKnownLeadership(() => stateStore.lease(controller).get());
  return contextOf(engine, { cluster, stateStore, deadline, pins, openLeadership, isOffline: true });
}

/** The name's pins count only if they are that cluster's: the name may be another's by now. */
export async function openContextOfDeadCluster(
  engine: Engine,
  cluster: Cluster,
  clusterUid: string,
  deadline: number,
): Promise<ReconcileContext> {
  const stateStore = new StateStore(engine.store, cluster.name);
  const pinned = await stateStore.pins.get();
  const pins = new PinCheck(cluster, stateStore, clusterUid, pinned?.clusterUid === clusterUid ? pinned : undefined);
  const openLeadership = (): Leadership => new LastKnownLeadership(() => Promise.resolve({ standingBy: false }));
  return contextOf(engine, { cluster, stateStore, deadline, pins, openLeadership, isOffline: true });
}

function contextOf(
  { store, clock, report, signal, controllers, processes }: Engine,
  given: Omit<GuardParts, 'clock' | 'ownedResources' | 'view'>,
): ReconcileContext {
  const parts = {
    ...given,
    clock,
    signal,
    heartbeat: processes.heartbeat,
    ownedResources: new OwnedResources(store, given.pins.clusterUid),
    view: new ClusterView(given.cluster.kubernetes),
  };
  return {
    ...parts,
    report,
    enabled: enabledControllers(controllers, given.cluster),
    guard: new Guard(parts),
    instances: new InstanceReader(parts),
    power: new PowerReader(given.cluster.cloud, clock),
    unsaved: new Unsaved(),
    history: new HistoryRecorder({ store, clock, report }, given.cluster),
  };
}
