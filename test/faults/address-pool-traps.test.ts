// What must not happen to a pool's address or the API address, and each cloud's own ways to lose one.
import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { awsCloud } from '../support/aws/cloud.js';
import type { AwsWorld } from '../support/aws/world.js';
import { azureCloud } from '../support/azure/cloud.js';
import type { AzureWorld } from '../support/azure/world.js';
import { simulatedOpenStack } from '../support/openstack/cloud.js';
import type { OpenStackWorld } from '../support/openstack/world.js';
import { POOL_LABEL, poolKit } from '../support/pools.js';

const NODE_IP = 'alpha.kubernetes.io/provided-node-ip';
const asApiAddress = (ip: string) => ['--controllers', '*,address-pools,api-failover', '--api-address', ip];

test("no address is taken that is a --node-ip, an ignored Node's, the API address or the user's own", async () => {
  const { world, addresses, join, settle, blocked, awaits } = poolKit(await simulatedOpenStack());
  const { kubectl } = world;
  const allocate = () => addresses.allocate('egress');
  const [named, ignored, never] = [await join('named'), await join('ignored'), await join('never', null)];
  const ips = [await allocate(), await allocate(), await allocate()];
  const holders = [named, ignored, never];
  for (const [index, ip] of ips.entries()) await addresses.attach(ip, holders[index]!);
  await settle();
  await kubectl.patchNode(named.name, { metadata: { annotations: { [NODE_IP]: ips[0] } } });
  await kubectl.patchNode(ignored.name, { metadata: { annotations: { 'outrigger/ignore': 'true' } } });
  await world.clock.sleep(2 * MINUTE);
  for (const machine of holders) await machine.setPower('off');
  const [api, owner] = [await allocate(), await join('owner'), await join('waiting')];
  const own = await owner.addPublicAddress();
  const stillBlocked = async () =>
    (await blocked(...asApiAddress(api))).filter((each) => /AddressPool|NodeHas/.test(each));

  expect((await stillBlocked()).toSorted()).toEqual(['held AddressPoolEmpty', 'held NodeHasAnotherAddress']);
  for (const { name } of [named, ignored]) await kubectl.deleteNode(name);
  await stillBlocked();
  expect([...ips, own, api].map((ip) => addresses.holderOf(ip))).toEqual(
    [...holders, owner, undefined].map((each) => each?.id),
  );
  expect(await awaits(owner)).toBe(true);
});

test("the node controller does not follow Nova's cache while it is behind, and still follows other addresses", async () => {
  const { world, addresses, join, settle, shown, leave, faults } = poolKit(await simulatedOpenStack());
  const [ip, a, b] = [await addresses.allocate('egress'), await join('a'), await join('b', null)];
  const { tenant } = world as OpenStackWorld;
  async function freezeCache() {
    faults.clear();
    const { server } = await tenant.nova('GET', `/servers/${a.id}`);
    faults.add({ match: ({ path }) => path.endsWith(`/servers/${a.id}`), effect: { status: 200, body: { server } } });
  }
  await freezeCache();
  await settle();
  const other = await b.addPublicAddress();
  await settle();
  expect([await shown(a), await shown(b)]).toEqual([[ip], [other]]);

  await freezeCache();
  await leave(a);
  await settle();
  await settle();
  expect(await shown(a)).toEqual([]);

  // The cache still shows it, and is believed unless it is the API address.
  await world.clock.sleep(2 * MINUTE);
  const flags = ['--controllers', '*,api-failover', '--api-address', ip, '--timeout', '5s'];
  await world.run('sweep', ...flags);
  expect(await shown(a)).toEqual([]);
  await world.settle();
  expect(await shown(a)).toEqual([ip]);
});

test('in standby, it works beside an in-cluster controller, and on AWS replaces the automatic address', async () => {
  const { world, addresses, join, sweep, shown } = poolKit(await awsCloud());
  const [ip, a] = [await addresses.allocate('egress'), await join('a')];
  const machine = (world as AwsWorld).aws.account.instances.get(a.id);
  machine.NetworkInterfaces[0].Association = { PublicIp: '203.0.113.9', IpOwnerId: 'amazon' };
  machine.PublicIpAddress = '203.0.113.9';
  await world.settle();
  expect(await shown(a)).toEqual(['203.0.113.9']);
  await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', 'upstream', 3600);
  await sweep('--mode', 'standby', '--timeout', '10s');
  expect(await shown(a)).toEqual([ip]);
});

test("on Azure, an address goes only where it fits, and comes back from a deleted VM's interface", async () => {
  const { world, addresses, register, settle, blocked, shown } = poolKit(await azureCloud());
  const { fleet, azure } = world as AzureWorld;
  const tags = { 'outrigger-pool': 'egress' };
  const allocate = (name: string, fields: object) =>
    (world as AzureWorld).userPublicIp(name, { tags, ...fields }).properties.ipAddress;
  allocate('basic', { sku: { name: 'Basic' } });
  allocate('one', { zones: ['1'] });
  const ip = allocate('two', { zones: ['2'] });
  const [a, uniform] = [fleet.vm('a', { zone: '2' }), fleet.instance('set', 0)];
  for (const machine of [a, uniform]) await register(machine);
  expect([await blocked(), await shown(a)]).toEqual([['held AddressNotPossible'], [ip]]);
  await world.kubectl.patchNode(uniform.name, { metadata: { labels: { [POOL_LABEL]: null } } });

  azure.delete(a.id);
  azure.edit(a.nic, ({ properties }) => delete properties.virtualMachine);
  await world.kubectl.deleteNode(a.name);
  const b = fleet.vm('b', { zone: '2' });
  await register(b);
  await settle();
  expect(addresses.holderOf(ip)).toBe(b.id);
});

test('on Azure, doctor asks for the rights to addresses only if a controller needs them', async () => {
  const world = (await azureCloud()).world as AzureWorld;
  const statuses = async (...flags: string[]) =>
    (await world.run('doctor', ...flags)).json.findings
      .filter(({ check }) => /address pools/.test(check))
      .map(({ status }) => status);
  const flags = ['--controllers', '*,address-pools'];
  expect([await statuses(), await statuses(...flags)]).toEqual([[], ['ok']]);
  for (const each of world.azure.authorization.assignments)
    each.notActions = ['Microsoft.Network/publicIPAddresses/join/action'];
  expect(await statuses(...flags)).toEqual(['failed']);
});

const ADD_TO_POOL = {
  async azure(world: AzureWorld, ip: string) {
    const { id } = world.publicIps.find(({ properties }) => properties.ipAddress === ip);
    world.azure.edit(id, ({ tags }) => (tags['outrigger-pool'] = 'egress'));
  },
  async openstack({ tenant }: OpenStackWorld, ip: string) {
    const [{ id, tags }] = (await tenant.neutron('GET', `/floatingips?floating_ip_address=${ip}`)).floatingips;
    await tenant.neutron('PUT', `/floatingips/${id}/tags`, { tags: [...tags, 'outrigger-pool=egress'] });
  },
};

describe.each([
  ['azure', azureCloud],
  ['openstack', simulatedOpenStack],
] as const)('on %s, an address with all of our marks', (cloud, start) => {
  test.each(['deletion', 'deletion after loadBalancerIP', 'orphan sweep', 'cleanup --all'])(
    'outlasts the %s of its Service if it is reserved, and otherwise does not',
    async (ending) => {
      const { world, addresses, join } = poolKit(await start());
      const { kubectl } = world;
      const names = ['plain', 'pooled', ...(cloud === 'openstack' ? ['api'] : [])];
      await join('a', null);
      for (const name of names) await kubectl.createService(name);
      await world.settle();
      const ips = await Promise.all(names.map(async (name) => (await kubectl.address(name))!));
      await ADD_TO_POOL[cloud](world as never, ips[1]!);
      const flags = ips[2] ? asApiAddress(ips[2]) : [];
      const sweep = () => world.run('sweep', ...flags, '--orphan-grace', '1m');
      if (ending.endsWith('loadBalancerIP')) {
        for (const [index, name] of names.entries())
          await kubectl.patchService(name, { spec: { loadBalancerIP: ips[index] } });
        await sweep();
        expect(await Promise.all(names.map((name) => kubectl.address(name)))).toEqual(ips);
      }
      for (const name of names) {
        if (!ending.startsWith('deletion')) await kubectl.patchService(name, { metadata: { finalizers: null } });
        await kubectl.deleteService(name);
      }
      if (ending === 'cleanup --all') {
        const cleanup = (...more: string[]) => world.run('cleanup', ...flags, '--all', '--include-unproven', ...more);
        world.rig.kubernetes.faults.add({ match: () => true, effect: 'drop' });
        await world.clock.sleep(60 * MINUTE);
        const done = await cleanup('--confirm', (await cleanup()).json.confirm);
        expect(done.code).toBe(0);
      } else {
        await sweep();
        if (ending === 'orphan sweep') await world.clock.sleep(2 * MINUTE).then(sweep);
        for (const name of names) expect(await kubectl.service(name)).toBeUndefined();
      }
      expect(ips.map((ip) => addresses.exists(ip))).toEqual(names.map((name) => name !== 'plain'));
    },
  );
});
