import type { OpenStackOptions } from '../../sandbox/openstack/index.js';
import { sandboxWorld } from './start.js';

export { OVN } from './ovn.js';

/** A sandbox cluster with the Nodes a, b and c. */
export async function threeNodes(
  LoadBalancer: Record<string, string> = {},
  options: Omit<OpenStackOptions, 'clock'> = {},
) {
  const world = await sandboxWorld({ buildMs: 500, updateMs: 200, ...options });
  world.configure({ LoadBalancer });
  const nodes = { a: await world.joinNode('a'), b: await world.joinNode('b'), c: await world.joinNode('c') };
  /** For each port of the Service, its members' letters. */
  async function pools(service = 'web'): Promise<string[]> {
    return (await world.loadBalancer(service)).listeners.map(({ pool }) =>
      Object.entries(nodes)
        .flatMap(([letter, { ip }]) => (pool.members.some(({ address }) => address === ip) ? letter : []))
        .join(''),
    );
  }
  async function monitors(service = 'web'): Promise<(string | undefined)[]> {
    return (await world.loadBalancer(service)).listeners.map(({ pool }) => pool.monitor?.type);
  }
  async function warnings(service = 'web'): Promise<string[]> {
    const events = await world.kubectl.events(service);
    return events.flatMap(({ type, reason }) => (type === 'Warning' ? reason : [])).toSorted();
  }
  return { world, kubectl: world.kubectl, ...nodes, pools, monitors, warnings };
}

/** On the ports 80, 81 and so on. */
export function portsOf(...protocols: string[]) {
  return protocols.map((protocol, index) => ({ name: `p${index}`, protocol, port: 80 + index }));
}
