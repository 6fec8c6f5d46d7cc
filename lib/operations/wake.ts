import { controllersOf } from '../controllers/all.js';
import type { Engine } from '../engine/context.js';
import { Records } from '../engine/state/records.js';
import { StateStore } from '../engine/state/store.js';
import type { Store } from '../model/ports.js';
import { workQueuesOf } from '../model/selection.js';
import { requestsFor } from '../model/work-queue.js';
import type { InstanceEvent } from '../triggers/ec2.js';
import { type FleetMember, registryOf } from './registry.js';

type Sleeper = Pick<FleetMember, 'name' | 'workQueues'>;

export async function wakeClusters(
  { queue, clock }: Pick<Engine, 'queue' | 'clock'>,
  clusters: Sleeper[],
  delayMs = 0,
): Promise<{ clusters: number }> {
  const at = clock.now() + delayMs;
  await queue.send(
    clusters.flatMap(({ name, workQueues }) => requestsFor(name, workQueues, at)),
    delayMs,
  );
  return { clusters: clusters.length };
}

/** Those of the event's provider, unless they are known to be pinned to somewhere else. */
export async function clustersConcernedBy(
  { provider, account, region, needs }: InstanceEvent,
  store: Store,
): Promise<Sleeper[]> {
  const clusters = [...(await registryOf(store).each())].flatMap(([name, registration]) => {
    if (registration?.provider !== provider) return [];
    const concerned = controllersOf(registration).filter((each) => !needs || each.needs.includes(needs));
    return concerned.length > 0 ? [{ name, workQueues: workQueuesOf(concerned) }] : [];
  });
  const reads = Records.getMany(
    store,
    clusters.map(({ name }) => [new StateStore(store, name).pins]),
  );
  const pins = await Promise.all(reads.map((read) => read.catch(() => undefined)));
  return clusters.filter((_, index) => {
    const pinned = pins[index]?.scopeFields;
    return !pinned || (pinned.account === account && pinned.region === region);
  });
}
