import { type Doc, startAzure } from '../../sandbox/azure/index.js';
import { lower, nameOf } from '../../sandbox/azure/state.js';
import type { SandboxRig } from '../../sandbox/rig.js';
import { azurePower } from '../../support/azure/power.js';
import { AzureWorld, INTERNAL, prefixed } from '../../support/azure/world.js';
import { type Door, EVERYONE, localPolicy, type Machine, type Testbed } from './testbed.js';

const POWER = { 'PowerState/running': 'on', 'PowerState/stopped': 'off' };

const listed = (properties: Doc, one: string, several: string): string[] =>
  [properties[one] ?? [], properties[several] ?? []].flat();

/** Clusters and Services share a security rule, so each of its destinations and ports is an entry of its own. */
function entriesOf({ name, properties }: Doc) {
  const { access, protocol } = properties;
  const sources = listed(properties, 'sourceAddressPrefix', 'sourceAddressPrefixes');
  return listed(properties, 'destinationAddressPrefix', 'destinationAddressPrefixes').flatMap((address) =>
    listed(properties, 'destinationPortRange', 'destinationPortRanges').map((port) => ({
      rule: name as string,
      access,
      protocol,
      sources,
      address,
      port,
    })),
  );
}

export async function start(rig: SandboxRig): Promise<Testbed> {
  const azure = await startAzure({ clock: rig.clock, operationMs: 400 });
  const world = new AzureWorld(rig, azure);
  const { state } = azure;
  const [group, table] = [world.id('networkSecurityGroups/nsg'), world.id('routeTables/pods')];
  const securityEntries = () => (state.get(group).properties.securityRules ?? []).flatMap(entriesOf);
  const powerOf = (id: string): Machine['power'] => ({
    id,
    read() {
      state.advance();
      const statuses = state.get(id)?.properties.instanceView.statuses;
      return statuses ? (POWER[statuses.at(-1).code] ?? 'changing') : 'gone';
    },
    set: (power) => world.fleet.setPower(id, power === 'on' ? 'running' : 'stopped'),
    neverConfirm: () => void state.neverStopping.add(lower(id)),
  });

  return {
    world,
    state: [azure.arm, azure.login],
    changesScheme: true,
    actAsTwin: (isTwin) => world.configure({ routeTableName: 'pods', loadBalancerName: isTwin ? 'twin' : undefined }),
    async boot(name) {
      const vm = world.fleet.vm(name);
      return { name, destroy: () => world.fleet.destroy(vm), power: powerOf(vm.id) };
    },
    grantPowerRights: () => azurePower(azure),
    manifest: async (shape) => ({
      annotations: prefixed({ [INTERNAL]: shape.internal ? 'true' : null }),
      ...localPolicy(shape),
    }),
    items() {
      state.advance();
      const items = new Map<string, unknown>();
      for (const { id, name, properties, sku } of state.all('loadbalancers', 'routetables')) {
        items.set(`shared ${id}`, { name, sku });
        for (const [kind, children] of Object.entries<Doc>(properties))
          for (const child of Array.isArray(children) ? children : [])
            items.set(`${kind === 'backendAddressPools' ? 'shared' : kind} ${name} ${child.name}`, child);
      }
      for (const address of state.all('publicipaddresses')) items.set(lower(address.id), address);
      for (const { name, properties } of state.all('networkinterfaces'))
        for (const { id } of properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools ?? [])
          items.set(`member ${name} ${lower(id)}`, [name, lower(id)].join());
      for (const entry of securityEntries()) items.set(`entry ${entry.rule} ${entry.address} ${entry.port}`, entry);
      return items;
    },
    doors() {
      const entries = securityEntries().filter(({ access }) => access === 'Allow');
      return state.all('loadbalancers').flatMap(({ properties: balancer }) =>
        (balancer.loadBalancingRules ?? []).map(({ properties: rule }): Door => {
          const { properties: frontend } = balancer.frontendIPConfigurations.find(
            ({ name }) => lower(name) === lower(nameOf(rule.frontendIPConfiguration.id)),
          );
          const publicIp = state.get(frontend.publicIPAddress?.id);
          const address = publicIp ? publicIp.properties.ipAddress : frontend.privateIPAddress;
          return {
            address,
            port: rule.frontendPort,
            isPublic: publicIp !== undefined,
            sources: entries
              .filter((entry) => entry.address === address && Number(entry.port) === rule.frontendPort)
              .flatMap(({ sources }) => sources.map((source) => (source === 'Internet' ? EVERYONE : source))),
          };
        }),
      );
    },
    meddle(serial) {
      const name = `stranger-${serial}`;
      const properties = {
        priority: 100 + serial,
        direction: 'Inbound',
        access: 'Allow',
        protocol: 'Tcp',
        sourceAddressPrefix: '192.0.2.0/24',
        sourcePortRange: '*',
        destinationAddressPrefix: '*',
        destinationPortRange: '22',
      };
      azure.edit(group, (doc) => (doc.properties.securityRules ??= []).push({ name, properties }));
      const route = { addressPrefix: `172.16.${serial}.0/24`, nextHopType: 'VirtualNetworkGateway' };
      azure.edit(table, (doc) => doc.properties.routes.push({ name, properties: route }));
    },
    incidental: ['etag', 'provisioningState', 'backendAddressPools'],
    anonymize: (text) => text.replace(/\b(198\.18|10\.0)\.\d+\.\d+\b/g, '$1').toLowerCase(),
  };
}
