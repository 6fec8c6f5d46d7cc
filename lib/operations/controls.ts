import { KEYS, type Memory, toResume } from '../controllers/api-failover/memory.js';
import { StateStore, type Pins } from '../engine/state/store.js';
import type { Store } from '../model/ports.js';

/** The guard reads this before every write, so it holds from the next one on. */
export async function pauseCluster(
  store: Store,
  cluster: string,
  since: number,
  reason: string | undefined,
): Promise<void> {
  await new StateStore(store, cluster).pause.update((current) => ({
    since: current?.since ?? since,
    reason: reason ?? current?.reason,
  }));
}

/** Also lifts the holds of `api-failover`, which must be possible with the API server down. */
export async function resumeCluster(store: Store, cluster: string): Promise<void> {
  const stateStore = new StateStore(store, cluster);
  await stateStore.pause.update(() => undefined);
  const resumed = toResume(await stateStore.records<Memory>(KEYS.memory).get());
  if (resumed) await stateStore.records(KEYS.resumed).update(() => resumed);
}

/** The next instance seen pins the cluster anew. Resolves to the pins that were dropped. */
export async function dropPins(store: Store, cluster: string): Promise<Pick<Pins, 'clusterUid' | 'scope'> | undefined> {
  const { pins } = new StateStore(store, cluster);
  const dropped = await pins.get();
  await pins.update(() => undefined);
  return dropped && { clusterUid: dropped.clusterUid, scope: dropped.scope };
}
