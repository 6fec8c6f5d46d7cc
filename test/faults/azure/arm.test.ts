import { expect, test } from '@jest/globals';
import { Records } from '../../../lib/engine/state/records.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import type { FaultRequest } from '../../sandbox/faults.js';
import { azureWorld, worldWithNode } from '../../support/azure/start.js';
import { INTERNAL } from '../../support/azure/world.js';
import { deploy } from '../../support/deploy.js';

const putTo =
  (type: string) =>
  ({ method, path }: FaultRequest) =>
    method === 'PUT' && path.includes(`/${type}/`);
const armError = (status: number, code: string, headers = {}) => ({
  status,
  headers,
  body: { error: { code, message: 'Refused.' } },
});

test('when ARM rejects a shared write, only the Service at fault fails, and it is then tried alone', async () => {
  const world = await worldWithNode();
  const good = ['a', 'b', 'c', 'd', 'e'];
  for (const name of good)
    await world.createService(name, { [INTERNAL]: 'true', 'azure-allowed-service-tags': 'AzureCloud' });
  await world.createService('bad-address', { [INTERNAL]: 'true', 'azure-load-balancer-ipv4': world.node.ip });
  await world.createService('bad-tag', { [INTERNAL]: 'true', 'azure-allowed-service-tags': 'NoSuchTag' });

  const { why } = await world.blocked();

  expect(why).toEqual({
    'bad-address': expect.stringContaining('PrivateIPAddressInUse'),
    'bad-tag': expect.stringContaining('SecurityRuleInvalidAddressPrefix'),
  });
  for (const name of good) expect(world.access(await world.kubectl.address(name))).toEqual(['Allow Tcp 80 AzureCloud']);
  expect(await world.kubectl.eventReasons('a')).not.toContain('SyncLoadBalancerFailed');

  await world.annotate('a', { 'azure-load-balancer-tcp-idle-timeout': '9' });
  const again = await world.run('sweep');

  expect(again.json.changes[0]).toMatchObject({ resource: { kind: 'load balancer' }, owners: [{ name: 'a' }] });
  expect(again.json.blocked).toHaveLength(2);
});

test('an operation that fails after it was accepted is laid to the Service that it names, or else made again', async () => {
  const world = await worldWithNode();
  const { options } = world.azure;
  await world.createService('good', { [INTERNAL]: 'true' });
  const { mark } = await world.createService('bad', { [INTERNAL]: 'true' });
  options.failOperation = (doc) =>
    JSON.stringify(doc).includes(mark) ? { code: 'AllocationFailed', message: `No address for ${mark}.` } : undefined;

  const { why, cloudWrites } = await world.blocked();

  expect(why).toEqual({ bad: expect.stringContaining('AllocationFailed') });
  expect(cloudWrites.filter((line) => line.includes('/loadBalancers/'))).toHaveLength(2);
  expect(world.members('kube-internal')).toEqual(['vm-1']);
  expect([(await world.ingress('good')).length, await world.ingress('bad')]).toEqual([1, []]);

  let failures = 1;
  options.failOperation = () =>
    failures-- > 0 ? { code: 'InternalServerError', message: 'An error occurred.' } : undefined;
  await world.settle();

  expect(world.balancer('kube-internal')).toMatchObject({
    provisioningState: 'Succeeded',
    frontendIPConfigurations: [{}, {}],
  });
});

test('B13: 412, busy, 429 and lost replies only cost time, and a rival write is kept', async () => {
  const world = await worldWithNode();
  const { azure, clock } = world;
  const rival = {
    location: 'eastus',
    sku: { name: 'Standard' },
    properties: { backendAddressPools: [{ name: 'rival' }] },
  };
  const times: number[] = [];
  azure.faults.add({
    match: (request) => putTo('networkSecurityGroups')(request) && times.push(clock.now()) === 1,
    effect: armError(429, 'SubscriptionRequestsThrottled', { 'retry-after': '40' }),
  });
  azure.faults.add({ match: putTo('publicIPAddresses'), times: 1, effect: 'lose-reply' });
  azure.faults.add({
    match: putTo('loadBalancers'),
    times: 1,
    effect: { before: () => azure.put(world.id('loadBalancers/kube'), rival) },
  });
  azure.faults.add({
    match: putTo('networkInterfaces'),
    times: 1,
    effect: armError(409, 'AnotherOperationInProgress'),
  });
  azure.faults.add({
    match: putTo('networkInterfaces'),
    times: 1,
    effect: { before: () => azure.edit(world.node.nic, (nic) => (nic.tags = { rival: 'yes' })) },
  });
  await world.createService('web');

  const early = await world.run('sweep', '--timeout', '20s');

  const awaited = { state: 'waiting', message: expect.stringContaining('throttling'), since: expect.any(String) };
  expect([early.json.blocked, (await world.run('status')).json.blocked]).toMatchObject([[awaited], [awaited]]);
  expect(await world.kubectl.eventReasons('web')).toEqual(
    expect.arrayContaining(['WaitingForCloud', 'WaitingForLoadBalancer']),
  );
  expect(times).toHaveLength(1);

  await clock.sleep(40_000);
  await world.settle();

  expect(world.publicIps).toHaveLength(1);
  expect(world.balancer().backendAddressPools).toMatchObject([{ name: 'rival' }, { name: 'kube' }]);
  expect([world.members(), azure.get(world.node.nic).tags]).toEqual([['vm-1'], { rival: 'yes' }]);
  expect([...azure.state.operations.values()].filter(({ status }) => status === 'Canceled')).toEqual([]);
});

test('a switch in either direction that is cut short after every write, with the memory lost, still ends clean', async () => {
  const world = await worldWithNode();
  await world.createService('stays');
  await world.createService('web');
  await world.settle();
  const base = world.leftovers.length;
  let interruption = new AbortController();
  world.azure.onWrite(() => interruption.abort());

  for (const internal of ['true', null]) {
    await world.annotate('web', { [INTERNAL]: internal });
    for (let step = 0, isSettled = false; !isSettled; step++, await world.clock.sleep(16_000)) {
      world.loseMemory();
      await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', '', 15);
      interruption = new AbortController();
      const argv = ['sweep', ...world.clusterFlags, '--state-dir', world.stateDir, '--output', 'json'];
      const { json } = await world.cli(argv, { signal: interruption.signal });
      if (step > 12) throw new Error(`It does not settle: ${JSON.stringify(json)}`);
      isSettled = json.settled;
      const existing = [...world.publicIps, ...(world.balancer('kube-internal')?.frontendIPConfigurations ?? [])].map(
        ({ properties }) => properties.ipAddress ?? properties.privateIPAddress,
      );
      expect(existing).toEqual(expect.arrayContaining(await world.ingress('web')));
    }
    expect([world.publicIps.length, Boolean(world.balancer('kube-internal'))]).toEqual(
      internal ? [1, true] : [2, false],
    );
    expect(
      [
        world.securityRules[0].properties.destinationAddressPrefix ??
          world.securityRules[0].properties.destinationAddressPrefixes,
      ].flat(),
    ).toHaveLength(internal ? 1 : 2);
  }
  expect(world.leftovers).toHaveLength(base);
});

test('a security group at its limit is not written, and a lost internal frontend gets its address back', async () => {
  const world = await worldWithNode();
  const { azure } = world;
  await world.createService('stays', { [INTERNAL]: 'true' });
  const { mark } = await world.createService('inner', { [INTERNAL]: 'true' });
  await world.settle();
  const address = await world.ingress('inner');
  azure.edit(world.id('loadBalancers/kube-internal'), ({ properties }) => {
    for (const key of ['frontendIPConfigurations', 'loadBalancingRules'])
      properties[key] = properties[key].filter(({ name }) => !name.startsWith(mark));
  });
  const fields = {
    direction: 'Outbound',
    access: 'Allow',
    protocol: 'Tcp',
    sourceAddressPrefix: '*',
    destinationAddressPrefix: '*',
    destinationPortRange: '22',
  };
  const securityRules = Array.from({ length: 1000 }, (_, index) => ({
    name: `rule-${index}`,
    properties: { ...fields, priority: 100 + index },
  }));
  azure.put(world.id('networkSecurityGroups/nsg'), { location: 'eastus', properties: { securityRules } });
  await world.createService('web');

  const { why, cloudWrites } = await world.blocked();

  expect(why).toEqual({ web: expect.stringContaining('more than the 1000 rules') });
  expect(cloudWrites.filter((line) => line.includes('networkSecurityGroups'))).toEqual([]);
  expect(await world.ingress('inner')).toEqual(address);
});

test('many Nodes are read from lists; an omission, an error or another subscription deletes none', async () => {
  const world = await azureWorld({ vmType: 'standard' });
  const { azure, kubectl } = world;
  for (let index = 0; index < 45; index++) await world.joinVm(`vm-${index}`);
  const { requests } = await world.settle();
  expect(requests.filter(({ path }) => path.startsWith('/subscriptions')).length).toBeLessThan(15);

  for (const name of ['vm-1', 'vm-2', 'vm-3']) await kubectl.setReady(name, false);
  await kubectl.createNode('abroad', {
    ready: false,
    initialized: true,
    providerID: 'azure:///subscriptions/another/resourceGroups/nodes/providers/Microsoft.Compute/virtualMachines/x',
  });
  azure.faults.add({
    match: ({ path }) => path.includes('/virtualMachines?'),
    effect: { status: 200, body: { value: [] } },
  });
  azure.faults.add({
    match: ({ path }) => path.includes('/vm-2?'),
    effect: { status: 404, body: 'Not found by a proxy' },
  });
  azure.faults.add({ match: ({ path }) => path.includes('/vm-3?'), effect: armError(403, 'AuthorizationFailed') });

  expect(Object.keys((await world.blocked('--node-grace', '0s')).why).toSorted()).toEqual(['vm-2', 'vm-3']);
  expect(await kubectl.nodeNames()).toHaveLength(46);
});

test.each([
  ['StaticPublicIPCountLimitReached', true],
  ['InvalidRequestFormat', false],
])('an operation that fails with %s gets advice on quotas by its code alone', async (code, isAdvised) => {
  const world = await worldWithNode();
  await world.createService('web');
  world.azure.options.failOperation = () => ({ code, message: 'The limit is reached.' });
  const { web } = (await world.blocked()).why;
  expect([web?.includes(code), web?.includes('higher quota')]).toEqual([true, isAdvised]);
});

test('a refusal for an unready resource that it does not name is shown, and is not taken for a wait', async () => {
  const world = await worldWithNode();
  await world.createService('web');
  const error = { code: 'ReferencedResourceNotProvisioned', message: 'A resource has failed.' };
  world.azure.faults.add({ match: ({ method }) => method === 'PUT', effect: { status: 400, body: { error } } });
  expect((await world.blocked()).why).toEqual({ web: expect.stringContaining(error.message) });
});

test("a resync waits for its turn at ARM's rate limit, and a new Service does not", async () => {
  const world = await worldWithNode();
  await world.createService('web');
  const deployment = await deploy(world);
  await deployment.runFor(2 * MINUTE);
  const scope = `the Azure subscription ${world.azure.subscription}, group nodes, region eastus`;
  const bookings = new Records<{ freeAt: number }>(deployment.store, `account/${scope}`);
  world.azure.edit(world.id('networkSecurityGroups/nsg'), ({ properties }) => (properties.securityRules = []));
  await world.clock.sleep(5 * MINUTE);
  const freeAt = world.clock.now() + 3 * MINUTE;
  await bookings.update(() => ({ freeAt }), 'turns');
  await world.createService('new', { [INTERNAL]: 'true' });

  deployment.nextSweepAt = world.clock.now();
  await deployment.runFor(45 * SECOND);
  expect([await world.ingress('new'), world.securityRules]).toEqual([[expect.any(String)], []]);

  await deployment.runFor(4 * MINUTE);
  expect(world.securityRules).toHaveLength(1);
});

test('a create that waits for a throttling ARM is not noted as tried, and is made afterwards', async () => {
  const world = await worldWithNode();
  for (let index = 0; index < 24; index++) await world.createService(`s${index}`);
  const endsAt = world.clock.now() + 30 * SECOND;
  world.azure.faults.add({
    match: (request) => putTo('publicIPAddresses')(request) && world.clock.now() < endsAt,
    effect: armError(429, 'SubscriptionRequestsThrottled', { 'retry-after': '40' }),
  });

  await world.settle();

  const failed = (await world.run('history')).json.changes.filter(({ outcome }) => outcome === 'failed');
  expect(failed.length).toBeGreaterThan(0);
  expect(failed.length).toBeLessThan(24);
  expect(world.publicIps).toHaveLength(24);
});
