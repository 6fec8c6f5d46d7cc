import type { Machine, SimulatedCloud } from './test-cloud.js';

export const AWAITING = 'outrigger/awaiting-address';
export const POOL_LABEL = 'outrigger/address-pool';
export const WITH_POOLS = ['--controllers', '*,address-pools'];

/** What the user of address pools does and sees. */
export function poolKit<Cloud extends SimulatedCloud>(cloud: Cloud) {
  const { world } = cloud;
  const { kubectl } = world;
  const sweep = (...flags: string[]) => world.run('sweep', ...WITH_POOLS, ...flags);
  async function register({ name }: Pick<Machine, 'name'>, pool: string | null = 'egress') {
    const { spec } = await kubectl.createNode(name, { labels: pool === null ? {} : { [POOL_LABEL]: pool } });
    await kubectl.patchNode(name, { spec: { taints: [...spec.taints, { key: AWAITING, effect: 'NoSchedule' }] } });
  }
  return {
    ...cloud,
    addresses: cloud.addresses!,
    register,
    newMachine: (label: string) => cloud.boot(label),
    join: async (label: string, pool: string | null = 'egress') => {
      const machine = await cloud.boot(label);
      await register(machine, pool);
      return machine;
    },
    leave: ({ name }: Machine) => kubectl.patchNode(name, { metadata: { labels: { [POOL_LABEL]: null } } }),
    awaits: async ({ name }: Machine) => (await kubectl.taints(name)).includes(AWAITING),
    sweep,
    settle: (...flags: string[]) => world.settle(...WITH_POOLS, ...flags),
    blocked: async (...flags: string[]): Promise<string[]> =>
      (await sweep(...flags)).json.blocked.map(({ state, reason }) => `${state} ${reason}`),
    shown: async ({ name }: Pick<Machine, 'name'>): Promise<string[]> =>
      (await kubectl.node(name)).status.addresses.flatMap(({ type, address }) =>
        type === 'ExternalIP' ? address : [],
      ),
  };
}
