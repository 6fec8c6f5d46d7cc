import { setTimeout } from 'node:timers/promises';
import type { Cluster } from './cluster.js';
import type { Server } from './servers.js';

const POLL_MS = 500;

/**
 * The least that any controller must do for new Services: send every create at once, and see them all ACTIVE. It reads
 * nothing first, tags nothing, and tells Kubernetes nothing.
 */
export async function buildByBareScript({ world }: Cluster, count: number, ports: number[], servers: Server[]) {
  const { tenant, openstack, clusterName } = world;
  const { subnet, externalNetwork } = openstack.ids;
  const listeners = ports.map((port) => ({
    protocol: 'TCP',
    protocol_port: port,
    default_pool: {
      protocol: 'TCP',
      name: `pool-${port}`,
      lb_algorithm: 'ROUND_ROBIN',
      members: servers.map(({ address }) => ({ address, protocol_port: 30_000 + (port % 1000), subnet_id: subnet })),
    },
  }));
  await Promise.all(
    Array.from({ length: count }, async (_, index) => {
      const wanted = { name: `${clusterName}-${index}`, vip_subnet_id: subnet, listeners };
      const { loadbalancer } = await tenant.octavia('POST', '/loadbalancers', { loadbalancer: wanted });
      const floatingip = { floating_network_id: externalNetwork, port_id: loadbalancer.vip_port_id };
      await tenant.neutron('POST', '/floatingips', { floatingip });
    }),
  );
  // One short list, since every question takes CPU from the builds.
  const building = async () => {
    const { loadbalancers } = await tenant.octavia('GET', '/loadbalancers?provisioning_status=PENDING_CREATE&limit=1');
    return loadbalancers.length > 0;
  };
  while (await building()) await setTimeout(POLL_MS);
}
