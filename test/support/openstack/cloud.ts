import { randomUUID } from 'node:crypto';
import type { SimulatedCloud, TestCloud } from '../test-cloud.js';
import { INTERNAL } from './helpers.js';
import { openStackPower } from './power.js';
import { openStackAddresses } from './public-addresses.js';
import { openStackWorld, sandboxWorld } from './start.js';
import type { OpenStackWorld } from './world.js';

export async function openStackCloud(): Promise<TestCloud> {
  return cloudOf(await openStackWorld());
}

export async function simulatedOpenStack(): Promise<SimulatedCloud> {
  const world = await sandboxWorld();
  const { faults } = world.openstack;
  return {
    ...cloudOf(world),
    world,
    faults,
    power: openStackPower(world.openstack),
    addresses: openStackAddresses(world),
    requests: () => world.openstack.requests().filter(({ agent }) => agent !== 'scenario'),
    isLogin: ({ service }) => service === 'keystone',
    isWrite: ({ method, service }) => method !== 'GET' && service !== 'keystone',
    isInstanceRead: ({ service }) => service === 'nova',
    isLoadBalancerRead: ({ method, path }) => method === 'GET' && path.includes('/lbaas/'),
    isCreateOf: {
      'load balancer': ({ method, path }) => method === 'POST' && path.endsWith('/loadbalancers'),
      'other part': ({ method, path }) => method === 'POST' && path.endsWith('/floatingips'),
    },
    land: ({ path, body }) =>
      path.endsWith('/floatingips')
        ? world.tenant.neutron('POST', '/floatingips', body)
        : world.tenant.octavia('POST', '/loadbalancers', body),
    error: (status, code, message = code) => ({
      status,
      headers: { 'x-openstack-request-id': 'req-42' },
      body: { faultstring: message },
    }),
    async bootTerminable() {
      const { name } = await world.bootServer('terminable');
      const rewrite = (body: { server: object }) => ({ server: { ...body.server, status: 'DELETED' } });
      return { name, terminate: () => faults.add({ match: ({ service }) => service === 'nova', effect: { rewrite } }) };
    },
  };
}

function cloudOf(world: OpenStackWorld): TestCloud {
  const { tenant } = world;
  async function idleBalancer(service: string) {
    await world.idle((await world.loadBalancer(service)).id);
    return world.loadBalancer(service);
  }
  return {
    world,
    async boot(label, name = `${label}-${world.suffix}`) {
      const { id, portId, ...server } = await world.bootServer(label, { name });
      return {
        ...server,
        id,
        name,
        async setPower(power) {
          await tenant.nova('POST', `/servers/${id}/action`, { [power === 'on' ? 'os-start' : 'os-stop']: null });
          await world.serverReaches(id, power === 'on' ? 'ACTIVE' : 'SHUTOFF');
        },
        destroy: () => world.destroyServer(id),
        async addPublicAddress() {
          const { floating_ip_address: address } = await world.allocateFloatingIp({ port_id: portId });
          await world.until('Nova shows the address', async () =>
            JSON.stringify(await tenant.nova('GET', `/servers/${id}`)).includes(address),
          );
          return address;
        },
      };
    },
    async bootWithManyAddresses() {
      const subnets = {
        '10.0.0.1': '10.0.0.0/24',
        '172.16.0.1': '172.16.0.0/24',
        'fd00:1:2:3:4::': 'fd00:1:2:3::/64',
        '192.168.0.1': '192.168.0.0/24',
        '2001:db2::1': '2001:db2::/64',
      };
      const { network } = await tenant.neutron('POST', '/networks', { network: { name: `many-${world.suffix}` } });
      const fixed_ips: object[] = [];
      for (const [ip_address, cidr] of Object.entries(subnets)) {
        const subnet = {
          network_id: network.id,
          cidr,
          ip_version: cidr.includes(':') ? 6 : 4,
          gateway_ip: null,
          enable_dhcp: false,
        };
        fixed_ips.push({ ip_address, subnet_id: (await tenant.neutron('POST', '/subnets', { subnet })).subnet.id });
      }
      const { port } = await tenant.neutron('POST', '/ports', { port: { network_id: network.id, fixed_ips } });
      const { providerID } = await world.bootServer('many', {
        networks: [{ port: port.id }],
        accessIPv4: '203.0.113.7',
        metadata: { hostname: 'many.example' },
      });
      const ips = Object.keys(subnets);
      return {
        providerID,
        ipv4: ips.filter((ip) => !ip.includes(':')),
        ipv6: ips.filter((ip) => ip.includes(':')),
        others: () => [
          { type: 'ExternalIP', address: '203.0.113.7' },
          { type: 'Hostname', address: 'many.example' },
        ],
      };
    },
    missingProviderId: () => `openstack:///${randomUUID()}`,
    foreignProviderId: `openstack://elsewhere/${randomUUID()}`,
    async logInElsewhere() {
      const { username, projectId } = world.openstack.otherTenant;
      world.configure({ Global: { username, 'tenant-id': projectId } });
      return projectId;
    },
    internalAnnotation: INTERNAL,
    parts: async (service) => [...(await world.loadBalancers(service)), ...(await world.floatingIps(service))],
    balancers: async (service) => Promise.all((await world.loadBalancers(service)).map((each) => world.inFull(each))),
    async backends(service) {
      const { listeners } = await idleBalancer(service);
      return listeners[0].pool.members.map(({ address }) => address).toSorted();
    },
    async sources(service) {
      const { listeners } = await world.loadBalancer(service);
      return Object.fromEntries(listeners.map(({ protocol_port, allowed_cidrs }) => [protocol_port, allowed_cidrs]));
    },
    hasPublicAddress: async (service) => (await world.floatingIps(service)).length > 0,
    async isPublished(service) {
      const [floatingIp, ...others] = await world.floatingIps(service);
      if (others.length > 0) throw new Error(`${service} has several floating IPs`);
      return floatingIp !== undefined && floatingIp.floating_ip_address === (await world.kubectl.address(service));
    },
    unpublish: async (service) => tenant.neutron('DELETE', `/floatingips/${(await world.floatingIps(service))[0].id}`),
  };
}
