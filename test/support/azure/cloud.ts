import { randomUUID } from 'node:crypto';
import type { SandboxRig } from '../../sandbox/rig.js';
import type { SimulatedCloud } from '../test-cloud.js';
import { azurePower } from './power.js';
import { azureAddresses } from './public-addresses.js';
import { azureWorld } from './start.js';
import type { AzureWorld } from './world.js';

/** Azure itself takes a deleted machine out of a pool of interfaces, which leaves a story nothing to see. */
const CONFIG = { loadBalancerBackendPoolConfigurationType: 'nodeIP' };

export async function azureCloud(): Promise<SimulatedCloud> {
  const world = (await azureWorld(CONFIG)) as AzureWorld<SandboxRig>;
  const { azure, fleet, kubectl } = world;
  const vmIn = (subscription: string) =>
    `azure:///subscriptions/${subscription}/resourceGroups/nodes/providers/Microsoft.Compute/virtualMachines/${randomUUID()}`;
  const balancer = () => world.balancer() ?? world.balancer('kube-internal');

  return {
    world,
    faults: azure.faults,
    power: azurePower(azure),
    addresses: azureAddresses(world),
    async boot(label, name = `${label}-${world.suffix}`) {
      const vm = fleet.vm(name);
      return {
        ...vm,
        ip: vm.ip!,
        setPower: (power) => fleet.setPower(vm.id, power === 'on' ? 'running' : 'deallocated'),
        destroy: () => fleet.destroy(vm),
        async addPublicAddress() {
          const { id, properties } = world.userPublicIp(`${name}-ip`);
          azure.edit(vm.nic, (nic) => (nic.properties.ipConfigurations[0].properties.publicIPAddress = { id }));
          return properties.ipAddress;
        },
      };
    },
    async bootWithManyAddresses() {
      const { providerID, ip, ipv6, publicIp } = fleet.vm('many', { dualStack: true, withPublicIp: true });
      const others = (nodeName: string) => [
        { type: 'Hostname', address: nodeName },
        { type: 'ExternalIP', address: publicIp! },
      ];
      return { providerID, ipv4: [ip!], ipv6: [ipv6!], others };
    },
    async bootTerminable() {
      const { id, name } = fleet.instance('set', 0);
      return { name, terminate: () => azure.state.start(id, 600_000, { deletes: true }) };
    },
    missingProviderId: () => vmIn(azure.subscription),
    foreignProviderId: vmIn(randomUUID()),
    async logInElsewhere() {
      const subscriptionId = randomUUID();
      world.configure({ ...CONFIG, subscriptionId });
      return subscriptionId;
    },

    internalAnnotation: 'service.beta.kubernetes.io/azure-load-balancer-internal',
    parts: async () => world.leftovers,
    balancers: async () => structuredClone(azure.all('loadbalancers')),
    backends: async () =>
      balancer()
        .backendAddressPools[0].properties.loadBalancerBackendAddresses.map(({ properties }) => properties.ipAddress)
        .toSorted(),
    async sources(service) {
      const rules = world.access(await kubectl.address(service)).map((rule) => rule.split(' '));
      const admitted = (port) => rules.filter((rule) => rule[0] === 'Allow' && rule[2] === String(port));
      const ports = balancer().loadBalancingRules.map(({ properties }) => properties.frontendPort);
      return Object.fromEntries(ports.map((port) => [port, admitted(port).flatMap((rule) => rule.slice(3))]));
    },
    hasPublicAddress: async () => world.publicIps.length > 0,
    async isPublished(service) {
      const address = await kubectl.address(service);
      const isPublic = world.publicIps.some(({ properties }) => properties.ipAddress === address);
      return isPublic && world.access(address).includes('Allow Tcp 80 Internet');
    },
    unpublish: async () =>
      azure.edit(world.id('networkSecurityGroups/nsg'), ({ properties }) => (properties.securityRules = [])),

    requests: () => azure.requests(),
    isLogin: ({ service }) => service === 'login',
    isWrite: ({ method, service }) => method !== 'GET' && service === 'arm',
    isInstanceRead: ({ path }) => /\/virtualMachines\b/i.test(path),
    isLoadBalancerRead: ({ method, path }) => method === 'GET' && /\/loadBalancers\b/i.test(path),
    isCreateOf: {
      'load balancer': ({ method, path }) => method === 'PUT' && /\/loadBalancers\/[^/]+$/i.test(path),
      'other part': ({ method, path }) => method === 'PUT' && /\/publicIPAddresses\//i.test(path),
    },
    land: ({ path, body }) => azure.put(path.split('?')[0]!, body),
    error: (status, code, message = code) => ({
      status,
      headers: { 'x-ms-request-id': 'req-42' },
      body: { error: { code, message } },
    }),
  };
}
