import { isIP } from 'node:net';
import type { Networking } from '../neutron/networking.js';
import type { Port } from '../neutron/ports.js';
import type { Server } from './servers.js';

export const FLAVOR = { name: 'small', vcpus: 1, ram: 512, disk: 1 };

const STATES = {
  building: { status: 'BUILD', power: 0 },
  active: { status: 'ACTIVE', power: 1 },
  stopped: { status: 'SHUTOFF', power: 4 },
  suspended: { status: 'SUSPENDED', power: 4 },
  shelved: { status: 'SHELVED', power: 4 },
  shelved_offloaded: { status: 'SHELVED_OFFLOADED', power: 4 },
  'soft-delete': { status: 'SOFT_DELETED', power: 4 },
  deleted: { status: 'DELETED', power: 0 },
};

export const statusOf = (server: Server) => STATES[server.vmState].status;

export function linksTo(origin: string, path: string): object[] {
  return [
    { rel: 'self', href: `${origin}/v2.1/${path}` },
    { rel: 'bookmark', href: `${origin}/${path}` },
  ];
}

/** `minor` is the microversion's second number. */
export function serverView(server: Server, networking: Networking, origin: string, minor: number): object {
  const reference = (kind: string, id: string) => ({ id, links: linksTo(origin, `${kind}/${id}`).slice(1) });
  const { name: original_name, ...size } = FLAVOR;
  return {
    id: server.id,
    name: server.name,
    status: statusOf(server),
    tenant_id: server.projectId,
    user_id: server.userId,
    metadata: server.metadata,
    hostId: server.vmState === 'building' ? '' : 'f'.repeat(56),
    image: reference('images', server.imageRef),
    flavor:
      minor >= 47
        ? { ...size, ephemeral: 0, swap: 0, original_name, extra_specs: {} }
        : reference('flavors', server.flavorRef),
    created: server.created,
    updated: server.updated,
    addresses: server.vmState === 'building' ? {} : addressesOf(server, networking),
    accessIPv4: server.accessIPv4 ?? '',
    accessIPv6: server.accessIPv6 ?? '',
    links: linksTo(origin, `servers/${server.id}`),
    key_name: null,
    'OS-EXT-AZ:availability_zone': 'nova',
    'OS-EXT-STS:task_state': server.taskState,
    'OS-EXT-STS:vm_state': server.vmState,
    'OS-EXT-STS:power_state': STATES[server.vmState].power,
    'os-extended-volumes:volumes_attached': [],
    ...(minor >= 9 && { locked: false }),
    ...(minor >= 26 && { tags: [] }),
  };
}

function addressesOf(server: Server, { ports, networks, floatingIps }: Networking): Record<string, object[]> {
  const addresses: Record<string, object[]> = {};
  for (const port of ports.ofDevice(server.id)) {
    const entries = (addresses[networks.byId(port.network_id)!.name] ??= []);
    const add = (addr: string, type: string) =>
      entries.push({ version: isIP(addr), addr, 'OS-EXT-IPS:type': type, 'OS-EXT-IPS-MAC:mac_addr': port.mac_address });
    for (const { ip_address } of port.fixed_ips) {
      add(ip_address, 'fixed');
      const floatingIp = floatingIps.onPort(port.id).find(({ fixed_ip_address }) => fixed_ip_address === ip_address);
      if (floatingIp) add(floatingIp.floating_ip_address, 'floating');
    }
  }
  return addresses;
}

export function interfaceView({ id, network_id, mac_address, status, fixed_ips }: Port): object {
  return { net_id: network_id, port_id: id, mac_addr: mac_address, port_state: status, fixed_ips };
}
