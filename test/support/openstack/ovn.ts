import type { OpenStackOptions } from '../../sandbox/openstack/index.js';
import { builtByUpstream, upstreamListener } from './helpers.js';
import { sandboxWorld } from './start.js';

export const OVN = { 'lb-provider': 'ovn', 'lb-method': 'SOURCE_IP_PORT' };

/** A sandbox cluster with one Node, whose new load balancers are OVN's. */
export async function ovnCluster(options?: Omit<OpenStackOptions, 'clock'>) {
  const world = await sandboxWorld({ buildMs: 1000, ...options });
  world.configure({ LoadBalancer: OVN });
  const node = await world.joinNode('a');
  const { ovn } = world.openstack.state.balancing;
  return {
    world,
    node,
    ovn,
    /** Where OVN sends the traffic to a port of the address that the Service publishes. */
    routeOf: async (service: string, port: number, protocol?: string) =>
      ovn.route((await world.kubectl.address(service)) ?? '', port, protocol),
    /** A Service `web`, built as upstream does it: in one call. `pool` is added to its pool's body. */
    takeOver: (spec: object = {}, pool: object = {}) =>
      builtByUpstream(world, node, {
        spec,
        balancer(service) {
          const {
            allowed_cidrs: _,
            default_pool,
            ...rest
          } = upstreamListener(world.upstreamName('web'), service, node);
          const members = default_pool.members.map((each) => ({ ...each, subnet_id: world.openstack.ids.subnet }));
          const fitted = { ...default_pool, lb_algorithm: OVN['lb-method'], members, ...pool };
          return { provider: 'ovn', listeners: [{ ...rest, default_pool: fitted }] };
        },
      }),
  };
}

/** A sweep's writes to Octavia, each as a method and a collection, such as `PUT members`. */
export function octaviaWrites({ cloudWrites }: { cloudWrites: string[] }): string[] {
  return cloudWrites
    .filter((write) => write.includes('/lbaas/'))
    .map((write) => write.replace(/\/[\da-f-]{36}$/, '').replace(/ .*\//, ' '));
}
