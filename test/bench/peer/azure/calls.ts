import { MINUTE, SECOND } from '../../../../lib/model/clock.js';
import { groupBy } from '../../../../lib/model/collections.js';
import type { AzureWorld } from '../../../support/azure/world.js';
import { startOutrigger } from '../../../support/processes.js';
import { insist, note, range } from '../../result.js';
import { THREE_PORTS } from '../../worlds.js';
import { type Running, TUNED_CLIENT } from '../contenders.js';
import { initializeNodes, startUpstream, watchArm, withAzure } from './upstream.js';

export const SERVICES = 50;
/** Longer than either controller's pause between two polls. */
const QUIET_MS = 8 * SECOND;
/** No cache expires during the run. Upstream refuses to start with more than one worker for Services. */
const LONG_CACHES = Object.fromEntries(
  ['loadBalancer', 'nsg', 'publicIP', 'pls', 'vm', 'vmss', 'vmssVirtualMachines', 'nonVmssUniformNodes'].map((kind) => [
    `${kind}CacheTTLInSeconds`,
    3600,
  ]),
);

const SIDES = {
  defaults: (world: AzureWorld, binary: string) => startUpstream(binary, world),
  tuned: (world: AzureWorld, binary: string) => startUpstream(binary, world, TUNED_CLIENT, LONG_CACHES),
  async outrigger(world: AzureWorld): Promise<Running> {
    await world.useLeastRights();
    const serve = startOutrigger(['serve', ...world.clusterFlags, '--state-dir', world.stateDir], world.env);
    return { stop: () => serve.stop('SIGTERM') };
  },
};

/** The calls to ARM with which a running controller, that already serves one Service, builds many more. */
export function countCalls(binary: string, side: keyof typeof SIDES, operationMs: number) {
  return withAzure(operationMs, async (world) => {
    async function untilServed(count: number) {
      const haveAddresses = async () => {
        const { items } = await world.kubectl.call('GET', '/api/v1/services');
        return items.filter(({ status }) => status.loadBalancer.ingress?.length).length === count;
      };
      await world.until(`${count} Services have an address`, haveAddresses, 30 * MINUTE);
      const servedAt = Date.now();
      for (let seen = -1; seen < world.azure.requests().length; await world.clock.sleep(QUIET_MS))
        seen = world.azure.requests().length;
      return servedAt;
    }
    for (const index of range(5)) await world.joinInstance('set', index);
    await initializeNodes(world);
    await world.createService('first');
    const running = await SIDES[side](world, binary);
    try {
      await untilServed(1);
      const [start, made] = [Date.now(), watchArm(world)];
      await Promise.all(range(SERVICES).map((index) => world.createService(`s${index}`, {}, THREE_PORTS)));
      const ms = (await untilServed(SERVICES + 1)) - start;
      insist(world.balancer().loadBalancingRules.length === 3 * SERVICES + 1, 'each port has its rule');
      insist(world.members().length === 5, 'each Node is in the pool');
      for (const index of range(SERVICES))
        insist(world.access((await world.ingress(`s${index}`))[0]).length === 3, 'each port is open');
      // A throttled call is made again, and counts once.
      const calls = made().filter(({ status }) => status !== 429);
      const kinds = groupBy(calls, ({ method, path }) => `${method} ${kindOf(path)}`);
      note(`${side}: ${[...kinds].map(([kind, { length }]) => `${length} ${kind}`).join(', ')}`);
      const writes = calls.filter(({ method }) => method !== 'GET').length;
      const polls = kinds.get('GET operations')?.length ?? 0;
      return { calls: calls.length, writes, polls, throttled: made().length - calls.length, ms };
    } finally {
      await running.stop();
    }
  });
}

function kindOf(path: string): string {
  const segments = path.split('?')[0]!.split('/');
  return segments.length % 2 === 0 ? `${segments.at(-1)} (list)` : segments.at(-2)!;
}
