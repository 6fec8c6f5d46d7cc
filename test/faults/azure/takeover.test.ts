import { expect, test } from '@jest/globals';
import { SecurityRules } from '../../../lib/clouds/azure/load-balancers/plan/security-rules.js';
import { worldWithNode } from '../../support/azure/start.js';
import { INTERNAL } from '../../support/azure/world.js';

const LINKED = { [INTERNAL]: 'true', 'azure-load-balancer-ipv4': '10.0.9.9', 'azure-pls-create': 'true' };

test('control-plane and draining Nodes that are in a pool stay there, and stay reachable', async () => {
  const world = await worldWithNode({ excludeMasterFromStandardLB: false });
  const master = await world.joinVm('master', { labels: { 'node-role.kubernetes.io/control-plane': '' } });
  const draining = await world.joinInstance('set', 0);
  await world.createService('web', { 'azure-disable-load-balancer-floating-ip': 'true' });
  await world.settle();

  world.configure({});
  await world.kubectl.patchNode(draining.name, {
    spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] },
  });

  expect((await world.settle()).cloudWrites).toEqual([]);

  await world.kubectl.patchNode('master', {
    metadata: { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } },
  });
  await world.settle();

  expect([world.members(), world.access(master.ip)]).toEqual([['set/0', 'vm-1'], []]);
});

test('Services share a Private Link Service, which lasts with its connections until the last of them goes', async () => {
  const world = await worldWithNode();
  const { azure, kubectl } = world;
  await world.createService('a-guest', LINKED, { ports: [{ port: 81 }] });
  await world.createService('owner', { ...LINKED, 'azure-pls-name': 'door' });
  await world.settle();
  const door = world.id('privateLinkServices/door');
  azure.state.get(door).properties.privateEndpointConnections = [
    { name: 'client', id: `${door}/privateEndpointConnections/client` },
  ];
  const before = azure.all('privatelinkservices');
  expect(before).toMatchObject([{ tags: { 'k8s-azure-owner-service': 'default/owner' } }]);

  await kubectl.deleteService('owner');
  await world.settle('--orphan-grace', '0s');
  await world.annotate('a-guest', { 'azure-pls-fqdns': 'a.example.test' });

  expect((await world.blocked('--orphan-grace', '0s')).why).toEqual({
    'a-guest': expect.stringContaining('k8s-azure-owner-service to default/a-guest'),
  });
  expect(azure.all('privatelinkservices')).toEqual(before);

  await kubectl.deleteService('a-guest');
  await world.settle();

  expect(world.leftovers).toEqual([]);
});

test('a public IP passes to a Service that asks for it, and is not kept for a name that upstream left in its tag', async () => {
  const world = await worldWithNode();
  await world.createService('blue');
  await world.settle();
  const [{ id, properties }] = world.publicIps;
  world.azure.edit(id, ({ tags }) => (tags['k8s-azure-service'] += ',default/long-gone'));
  const malformed = { 'azure-load-balancer-tcp-idle-timeout': 'soon' };
  await world.createService('green', malformed, { loadBalancerIP: properties.ipAddress });

  await world.kubectl.deleteService('blue');
  await world.blocked();
  await world.annotate('green', { 'azure-load-balancer-tcp-idle-timeout': null });
  await world.settle('--orphan-grace', '0s');

  expect(await world.ingress('green')).toEqual([properties.ipAddress]);

  world.azure.edit(id, ({ tags }) => (tags['k8s-azure-service'] += ',default/long-gone'));
  await world.kubectl.deleteService('green');
  await world.settle();

  expect(world.leftovers).toEqual([]);
});

test('after its load balancer is renamed in azure.json, a Service stays where it is, and can still be closed', async () => {
  const world = await worldWithNode();
  await world.createService('web');
  await world.createService('inner', { [INTERNAL]: 'true' });
  await world.settle();

  world.configure({ loadBalancerName: 'renamed' });

  const noLongerNamed = expect.stringContaining('no longer names');
  expect(await world.blocked()).toEqual({ why: { web: noLongerNamed, inner: noLongerNamed }, cloudWrites: [] });
  expect(await world.ingress('inner')).toHaveLength(1);

  await world.kubectl.deleteService('inner');
  await world.annotate('web', { [INTERNAL]: 'true' });
  await world.settle();

  expect(world.leftovers).toEqual(['renamed-internal']);
});

test('a pool that names its network on each address, as old releases wrote it, takes a new Node', async () => {
  const world = await worldWithNode({ loadBalancerBackendPoolConfigurationType: 'nodeIP' });
  await world.createService('web');
  await world.settle();
  const [{ properties }] = world.azure.state.get(world.id('loadBalancers/kube')).properties.backendAddressPools;
  properties.loadBalancerBackendAddresses[0].properties.virtualNetwork = properties.virtualNetwork;
  delete properties.virtualNetwork;
  expect((await world.settle()).writes).toEqual([]);

  await world.joinVm('vm-2');
  await world.settle();

  expect(world.members()).toEqual(['vm-1', 'vm-2']);
});

test('a public frontend gets rules only behind its deny rule, and a malformed Service narrows to a service tag', async () => {
  const world = await worldWithNode();
  await world.createService('guarded', {
    'azure-allowed-ip-ranges': '192.0.2.0/24',
    'azure-deny-all-except-load-balancer-source-ranges': 'true',
  });
  const unguarded: unknown[] = [];
  world.azure.onWrite(() => {
    if (!world.access(world.publicIps[0].properties.ipAddress).includes('Deny * * *'))
      unguarded.push(...(world.balancer()?.loadBalancingRules ?? []));
  });
  await world.settle();
  expect(unguarded).toEqual([]);

  await world.createService('web');
  await world.settle();
  await world.annotate('web', {
    'azure-load-balancer-tcp-idle-timeout': 'soon',
    'azure-allowed-service-tags': 'AzureCloud',
  });
  await world.blocked();

  expect(world.access(await world.kubectl.address('web'))).toEqual(['Allow Tcp 80 AzureCloud']);
});

test.each(['loadBalancers', 'publicIPAddresses'])(
  'a deletion among %s that fails after it was accepted is reported, and tried less often each time',
  async (type) => {
    const world = await worldWithNode();
    const { azure, kubectl } = world;
    await world.createService('web');
    await world.settle();
    const isDeletion = ({ method, path }) => method === 'DELETE' && path.includes(type);
    const error = { code: 'InternalServerError', message: 'It is stuck.' };
    azure.options.failOperation = ({ id }, deletes) => (deletes && id.includes(type) ? error : undefined);
    await kubectl.deleteService('web');

    await world.blocked('--timeout', '1m');

    expect(azure.requests().filter(isDeletion).length).toBeLessThanOrEqual(3);
    expect(await kubectl.events('web')).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('It is stuck.') }),
    );

    azure.options.failOperation = undefined;
    // The last try may still be running, and its failure starts one more wait.
    await world.run('sweep');
    await world.clock.sleep(300_000);
    await world.settle();

    expect(world.leftovers).toEqual([]);
  },
);

test("a Service's rule from before upstream 1.28 stays at a takeover, and goes when the Service narrows", async () => {
  const world = await worldWithNode();
  const { mark } = await world.createService('web');
  await world.settle();
  const address = await world.kubectl.address('web');
  world.azure.edit(world.id('networkSecurityGroups/nsg'), ({ properties: { securityRules } }) =>
    securityRules.push({
      name: `${mark}-TCP-80-Internet`,
      properties: { ...securityRules[0].properties, priority: 600 },
    }),
  );
  expect((await world.settle()).writes).toEqual([]);

  await world.annotate('web', { 'azure-allowed-ip-ranges': '192.0.2.0/24' });
  await world.settle();

  expect(world.access(address)).toEqual(['Allow Tcp 80 192.0.2.0/24']);
});

test("each Service on a shared address has its own sorted rule, as upstream writes it, but those at the Nodes' share one", async () => {
  const world = await worldWithNode();
  const [low, high] = ['one', 'two'].map((name): string => world.userPublicIp(name).properties.ipAddress).toSorted();
  const direct = { 'azure-disable-load-balancer-floating-ip': 'true' };
  const services = [
    ['host', { 'azure-load-balancer-ipv4': high! }, { port: 80 }],
    ['other', { 'azure-load-balancer-ipv4': low! }, { port: 80 }],
    ['guest', { 'azure-load-balancer-ipv4': high! }, { port: 443 }],
    ['direct', direct, { port: 80, nodePort: 31001 }],
    ['direct-too', direct, { port: 80, nodePort: 31002 }],
  ] as const;
  for (const [name, annotations, port] of services) {
    await world.createService(name, annotations, {
      ports: [port],
      loadBalancerSourceRanges: ['9.0.0.0/24', '10.9.0.0/24'],
    });
    await world.settle();
  }
  const destinationsByPorts = () =>
    Object.fromEntries(
      world.securityRules.map(({ properties }) => [
        properties.destinationPortRanges.join(),
        properties.destinationAddressPrefix ?? properties.destinationAddressPrefixes,
      ]),
    );

  expect(destinationsByPorts()).toEqual({ 80: [low, high], 443: high, '31001,31002': world.node.ip });
  for (const { properties } of world.securityRules)
    expect(properties.sourceAddressPrefixes).toEqual(['10.9.0.0/24', '9.0.0.0/24']);

  for (const name of ['host', 'direct']) await world.kubectl.deleteService(name);
  await world.settle();

  expect(destinationsByPorts()).toEqual({ 80: low, 443: high, 31002: world.node.ip });
});

test('a rule that Services share is not split when a port is only closed, which a full group would refuse', () => {
  const [address, sources] = ['203.0.113.1', ['192.0.2.0/24']];
  const access = (...grants: [port: string, bundle: string][]) => ({
    grants: grants.map(([port, bundle]) => ({ protocol: 'Tcp', port, sources, bundle })),
    deniesOthers: false,
    denied: [],
  });
  const merged = new SecurityRules({ name: 'group', properties: {} } as never);
  merged.set(address, access(['80', 'both'], ['81', 'both'], ['443', 'both']));
  function portsAfter(...grants: Parameters<typeof access>) {
    const rules = new SecurityRules(merged.result());
    rules.set(address, access(...grants));
    return rules.result().properties.securityRules!.map(({ properties }) => properties.destinationPortRanges);
  }

  expect(portsAfter(['80', 'a'], ['443', 'b'])).toEqual([['443', '80']]);
  expect(portsAfter(['80', 'a'], ['82', 'a'], ['443', 'b'])).toEqual([['80', '82'], ['443']]);
});
