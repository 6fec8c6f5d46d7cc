import type { SandboxOpenStack } from '../../sandbox/openstack/index.js';
import type { Rig } from '../rig.js';
import type { SimulatedAddresses } from '../public-addresses.js';
import type { OpenStackWorld } from './world.js';

export function openStackAddresses(world: OpenStackWorld<Rig, SandboxOpenStack>): SimulatedAddresses {
  const { floatingIps, ports } = world.openstack.state.networking;
  const addressOf = (ip: string) => floatingIps.all().find(({ floating_ip_address }) => floating_ip_address === ip);
  return {
    allocate: (pool) => allocateInPool(world, pool),
    attach: (ip, { id }) =>
      world.tenant.neutron('PUT', `/floatingips/${addressOf(ip)!.id}`, {
        floatingip: { port_id: ports.ofDevice(id)[0]!.id },
      }),
    holderOf: (ip) => ports.byId(addressOf(ip)?.port_id ?? '')?.device_id || undefined,
    exists: (ip) => addressOf(ip) !== undefined,
    isMove: ({ method, path }) => method === 'PUT' && /\/floatingips\/[^/]+$/.test(path),
  };
}

export async function allocateInPool(world: OpenStackWorld, pool?: string): Promise<string> {
  const { id, floating_ip_address } = await world.allocateFloatingIp();
  if (pool !== undefined)
    await world.tenant.neutron('PUT', `/floatingips/${id}/tags`, { tags: [`outrigger-pool=${pool}`] });
  return floating_ip_address;
}
