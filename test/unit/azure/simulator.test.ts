import { expect, test } from '@jest/globals';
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
