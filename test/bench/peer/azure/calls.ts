import type { AzureWorld } from '../../../support/azure/world.js';
import { insist, range } from '../../result.js';
import { THREE_PORTS } from '../../worlds.js';
import { TUNED_CLIENT } from '../contenders.js';
import { noteKinds, startServe, untilQuiet, untilServed } from '../counting.js';
import { initializeNodes, startUpstream, watchArm, withAzure } from './upstream.js';

export const SERVICES = 50;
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
  outrigger: (world: AzureWorld) => startServe(world),
};

/** The calls to ARM with which a running controller, that already serves one Service, builds many more. */
export function countCalls(binary: string, side: keyof typeof SIDES, operationMs: number) {
  return withAzure(operationMs, async (world) => {
    async function untilDone(count: number) {
      await untilServed(world, count);
      const servedAt = Date.now();
      await untilQuiet(world, world.azure);
      return servedAt;
    }
    for (const index of range(5)) await world.joinInstance('set', index);
    await initializeNodes(world);
    await world.createService('first');
    const running = await SIDES[side](world, binary);
    try {
      await untilDone(1);
      const [start, made] = [Date.now(), watchArm(world)];
      await Promise.all(range(SERVICES).map((index) => world.createService(`s${index}`, {}, THREE_PORTS)));
      const ms = (await untilDone(SERVICES + 1)) - start;
      insist(world.balancer().loadBalancingRules.length === 3 * SERVICES + 1, 'each port has its rule');
      insist(world.members().length === 5, 'each Node is in the pool');
      for (const index of range(SERVICES))
        insist(world.access((await world.ingress(`s${index}`))[0]).length === 3, 'each port is open');
      // A throttled call is made again, and counts once.
      const calls = made().filter(({ status }) => status !== 429);
      const kinds = noteKinds(side, calls, ({ method, path }) => `${method} ${kindOf(path)}`);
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
