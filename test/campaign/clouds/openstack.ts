import type { SandboxRig } from '../../sandbox/rig.js';
import { openStackAddresses } from '../../support/openstack/public-addresses.js';
import { OpenStackWorld } from '../../support/openstack/world.js';
import { type Door, EVERYONE, localPolicy, type Machine, type Testbed } from './testbed.js';

const POWER = { active: 'on', stopped: 'off', deleted: 'gone' };
const BALANCER_ID = 'loadbalancer.openstack.org/load-balancer-id';

export async function start(rig: SandboxRig): Promise<Testbed> {
  const openstack = await rig.openStack({ buildMs: 900, updateMs: 400, tokenLifetimeMs: 86_400_000 });
  const world = new OpenStackWorld(rig, openstack);
  world.configure({ LoadBalancer: { 'manage-security-groups': 'true' }, Route: { 'router-id': openstack.ids.router } });
  const { timeline, networking, balancing, servers } = openstack.state;
  const router = networking.routers.byId(openstack.ids.router)!;
  const nodePorts = () => networking.ports.all().filter(({ device_owner }) => device_owner === 'compute:nova');
  function powerOf(id: string): Machine['power'] {
    const server = servers.get(openstack.tenant.projectId, id);
    return {
      id,
      read() {
        timeline.catchUp();
        return server.taskState ? 'changing' : (POWER[server.vmState] ?? 'changing');
      },
      set: (power) => (server.vmState = power === 'on' ? 'active' : 'stopped'),
      neverConfirm: () => void servers.onDeadHypervisor.add(id),
    };
  }

  return {
    world,
    state: [openstack.state],
    changesScheme: true,
    failover: () => ({ addresses: openStackAddresses(world), hasPrecondition: true }),
    async boot(label) {
      const { id, name } = await world.bootServer(label);
      return {
        name,
        destroy: () => world.tenant.nova('DELETE', `/servers/${id}`),
        stop: () => world.tenant.nova('POST', `/servers/${id}/action`, { 'os-stop': null }),
        power: powerOf(id),
      };
    },
    async manifest(shape) {
      const host = shape.host && (await world.kubectl.service(shape.host));
      const annotations = {
        'service.beta.kubernetes.io/openstack-internal-load-balancer': shape.internal ? 'true' : null,
        ...(host && { [BALANCER_ID]: host.metadata.annotations[BALANCER_ID] }),
      };
      return { annotations, ...localPolicy(shape) };
    },
    items() {
      timeline.catchUp();
      const items = new Map<string, unknown>();
      const { floatingIps, securityGroups, rules } = networking;
      for (const item of [
        ...balancing.loadBalancers.values(),
        ...floatingIps.all(),
        ...securityGroups.all(),
        ...rules.all(),
      ])
        items.set(item.id, item);
      for (const route of router.routes) items.set(`route ${route.destination} ${route.nexthop}`, route);
      for (const { fixed_ips, allowed_address_pairs, security_groups } of nodePorts()) {
        const port = fixed_ips[0]!.ip_address;
        for (const { ip_address } of allowed_address_pairs)
          items.set(`pair ${port} ${ip_address}`, { port, ip_address });
        for (const id of security_groups)
          items.set(`group ${port} ${id}`, { port, group: securityGroups.byId(id)?.name });
      }
      return items;
    },
    isLeftToGuests(id) {
      const floating = networking.floatingIps.byId(id);
      const home = [...balancing.loadBalancers.values()].find(({ vip_port_id }) => vip_port_id === floating?.port_id);
      return home?.listeners.some(({ tags }) => !tags?.includes(home.name)) ?? false;
    },
    doors: () =>
      [...balancing.loadBalancers.values()].flatMap((balancer) => {
        const floating = networking.floatingIps.all().find(({ port_id }) => port_id === balancer.vip_port_id);
        const isGoing = ({ provisioning_status }) => provisioning_status === 'PENDING_DELETE';
        return (isGoing(balancer) ? [] : balancer.listeners.filter((each) => !isGoing(each))).map((listener): Door => ({
          address: floating?.floating_ip_address ?? balancer.vip_address,
          behind: floating && balancer.vip_address,
          port: listener.protocol_port,
          isPublic: floating !== undefined,
          sources: listener.allowed_cidrs?.length ? [...listener.allowed_cidrs] : [EVERYONE],
          backends:
            balancer.pools.find(({ id }) => id === listener.default_pool_id)?.members.map(({ address }) => address) ??
            [],
        }));
      }),
    async meddle(serial) {
      const routes = [{ destination: `172.16.${serial}.0/24`, nexthop: '10.0.9.9' }];
      await world.tenant.neutron('PUT', `/routers/${router.id}/add_extraroutes`, { router: { routes } });
      const { id, allowed_address_pairs: pairs } = nodePorts()[0]!;
      const port = { allowed_address_pairs: [...pairs, { ip_address: `192.0.2.${serial}` }] };
      await world.tenant.neutron('PUT', `/ports/${id}`, { port });
    },
    incidental: [
      'created_at',
      'updated_at',
      'revision_number',
      'vip_address',
      'fixed_ip_address',
      'port_details',
      'operating_status',
    ],
    // A part's name has the position that its port had when it was made.
    anonymize: (text) => text.replace(/198\.18\.\d+\.\d+/g, '198.18').replace(/\b(listener|pool|monitor)_\d+_/g, '$1_'),
  };
}
