import { expect, test } from '@jest/globals';
import { admitDeletion } from '../../sandbox/azure/admission.js';
import { azureWorld } from '../../support/azure/start.js';

// Upstream's controller depends on each of these and Outrigger on none, so no other test would miss them.

test('a probe lists the rules that use it now, whatever a write says of them', async () => {
  const world = await azureWorld({ clusterServiceLoadBalancerHealthProbeMode: 'shared' });
  await world.joinVm('vm-1');
  for (const name of ['one', 'two']) await world.createService(name);
  await world.settle();
  const usersOfProbe = () => world.balancer().probes[0].properties.loadBalancingRules?.map(({ id }) => id);
  const [first, second] = world.balancer().loadBalancingRules.map(({ id }) => id);
  const dropRule = () =>
    world.azure.edit(world.id('loadBalancers/kube'), ({ properties }) => properties.loadBalancingRules.pop());

  expect(usersOfProbe()).toEqual([first, second]);
  dropRule();
  expect(usersOfProbe()).toEqual([first]);
  dropRule();
  expect(usersOfProbe()).toBeUndefined();
});

test("a scale set's instance has the last part of its ID as its instanceId", async () => {
  const { azure, fleet } = await azureWorld();

  expect(azure.get(fleet.instance('set', 37).id)).toMatchObject({ name: 'set_37', instanceId: '37' });
});

test('a security rule comes back with empty lists beside its single values, as from ARM', async () => {
  const world = await azureWorld();
  const single = { sourceAddressPrefix: '*', destinationAddressPrefix: '10.0.0.4', destinationPortRange: '*' };
  const rule = { priority: 500, direction: 'Inbound', access: 'Deny', protocol: '*', sourcePortRange: '*', ...single };

  world.azure.edit(world.id('networkSecurityGroups/nsg'), ({ properties }) =>
    properties.securityRules.push({ name: 'deny', properties: rule }),
  );

  const lists = { sourceAddressPrefixes: [], destinationAddressPrefixes: [], destinationPortRanges: [] };
  expect(world.securityRules).toMatchObject([{ properties: { ...single, ...lists } }]);
});

test("a load balancer with VMs in its pool is deleted only if that is turned on, and never with a scale set's instances", async () => {
  const world = await azureWorld();
  const { azure, fleet } = world;
  const [one, two] = [fleet.vm('one'), fleet.vm('two')];
  world.outboundBalancer('first', [one.nic]);
  world.outboundBalancer('second', [two.nic]);
  const [first, second] = ['first', 'second'].map((name) => azure.get(world.id(`loadBalancers/${name}`)));
  const poolsOf = (nic: string) =>
    azure.get(nic).properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools;

  expect(() => admitDeletion(azure.state, first)).toThrow();
  expect(poolsOf(one.nic)).toHaveLength(1);

  admitDeletion(azure.state, first, true);

  expect([poolsOf(one.nic).length, poolsOf(two.nic).length]).toEqual([0, 1]);

  azure.edit(fleet.instance('set', 0).id, ({ properties }) => {
    const [nic] = properties.networkProfileConfiguration.networkInterfaceConfigurations;
    nic.properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = poolsOf(two.nic);
  });

  expect(() => admitDeletion(azure.state, second, true)).toThrow();
  expect(poolsOf(two.nic)).toHaveLength(1);
});
