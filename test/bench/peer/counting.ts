import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { groupBy } from '../../../lib/model/collections.js';
import { startOutrigger } from '../../support/processes.js';
import type { World } from '../../support/world.js';
import { note } from '../result.js';
import type { Running } from './contenders.js';

/** What the counts of calls to a simulated cloud have in common. */

/** Longer than either controller's pause between two polls. */
const QUIET_MS = 8 * SECOND;
export const PATIENCE_MS = 30 * MINUTE;

export async function startServe(world: World): Promise<Running> {
  await world.useLeastRights('--watch');
  const serve = startOutrigger(['serve', ...world.clusterFlags, '--state-dir', world.stateDir], world.env);
  return { stop: () => serve.stop('SIGTERM') };
}

export async function untilServed(world: World, count: number): Promise<void> {
  const haveAddresses = async () => {
    const { items } = await world.kubectl.call('GET', '/api/v1/services');
    return items.filter(({ status }) => status.loadBalancer.ingress?.length).length === count;
  };
  await world.until(`${count} Services have an address`, haveAddresses, PATIENCE_MS);
}

export async function untilQuiet({ clock }: World, cloud: { requests(): unknown[] }): Promise<void> {
  for (let seen = -1; seen < cloud.requests().length; await clock.sleep(QUIET_MS)) seen = cloud.requests().length;
}

/** Prints how many calls there are of each kind, and gives them by kind. */
export function noteKinds<Call>(side: string, calls: Call[], kindOf: (call: Call) => string) {
  const kinds = groupBy(calls, kindOf);
  note(`${side}: ${[...kinds].map(([kind, { length }]) => `${length} ${kind}`).join(', ')}`);
  return kinds;
}
