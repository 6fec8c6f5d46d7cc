// Attaching a user's public address, through each cloud's real client.
import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import type { FreeSlot } from '../../lib/model/public-addresses.js';
import { awsCloud } from '../support/aws/cloud.js';
import type { AwsWorld } from '../support/aws/world.js';
import { awsSandbox } from '../support/aws/start.js';
import { connectTo, PERMIT } from '../support/cloud-client.js';
import { simulatedOpenStack } from '../support/openstack/cloud.js';
import type { OpenStackWorld } from '../support/openstack/world.js';
import type { Machine, SimulatedCloud } from '../support/test-cloud.js';

async function withClient(cloud: SimulatedCloud) {
  const client = (await connectTo(cloud.world)).publicAddresses!;
  const slotOf = async ({ name, providerID, ip }: Machine) =>
    (await client.slots([{ nodeName: name, providerId: providerID, ips: [ip] }]))[0] as FreeSlot;
  return { ...cloud, addresses: cloud.addresses!, client, slotOf, a: await cloud.boot('a'), b: await cloud.boot('b') };
}

describe.each(Object.entries({ aws: awsCloud, openstack: simulatedOpenStack }))('%s', (_, start) => {
  test("a pool's address is claimed, moved in one step and detached, and no other is listed", async () => {
    const { world, addresses, client, slotOf, a, b } = await withClient(await start());
    const [ip] = [await addresses.allocate('egress'), await addresses.allocate()];
    const current = () => world.clock.sleep(MINUTE).then(async () => (await client.find(ip))!);
    expect(await client.pooled()).toMatchObject([{ ip, pools: ['egress'], holder: { state: 'free' } }]);
    expect(await client.find('192.0.2.1')).toBeUndefined();

    await client.attach(await current(), await slotOf(a), PERMIT);
    expect((await current()).holder).toEqual({ state: 'instance', instance: client.instanceOf(a.providerID) });
    expect(await slotOf(a)).toEqual({ state: 'taken', ip });

    await client.attach(await current(), await slotOf(b), PERMIT);
    expect(addresses.holderOf(ip)).toBe(b.id);

    await client.detach(await current(), PERMIT);
    expect([addresses.holderOf(ip), addresses.exists(ip)]).toEqual([undefined, true]);
  });

  test('a claim or a detach that comes after someone else has taken the address leaves it with them', async () => {
    const { addresses, client, slotOf, a, b } = await withClient(await start());
    const ip = await addresses.allocate('egress');
    const [whileFree, slot] = [(await client.find(ip))!, await slotOf(b)];
    await addresses.attach(ip, a);
    await expect(client.attach(whileFree, slot, PERMIT)).rejects.toMatchObject({ failure: { kind: 'conflict' } });

    const whileHeld = (await client.find(ip))!;
    await addresses.attach(ip, b);
    await expect(client.detach(whileHeld, PERMIT)).rejects.toMatchObject({ failure: { kind: 'conflict' } });
    expect(addresses.holderOf(ip)).toBe(b.id);
  });

  test("a destroyed machine's address is free, and the machine can take none", async () => {
    const { addresses, client, slotOf, a } = await withClient(await start());
    const ip = await addresses.allocate();
    await addresses.attach(ip, a);
    await a.destroy();
    expect([(await client.find(ip))!.holder, (await slotOf(a)).state]).toEqual([{ state: 'free' }, 'unfit']);
  });
});

test("on OpenStack, a move keeps the QoS policy, and a load balancer's address is no server's", async () => {
  const { addresses, client, slotOf, a, ...cloud } = await withClient(await simulatedOpenStack());
  const world = cloud.world as OpenStackWorld;
  const ip = await addresses.allocate();
  const { id } = (await client.find(ip))!;
  const qos_policy_id = '6f1f0b1e-6a0e-4d6e-9a55-0d1b0e7a1c11';
  await world.tenant.neutron('PUT', `/floatingips/${id}`, { floatingip: { qos_policy_id } });
  await client.attach((await client.find(ip))!, await slotOf(a), PERMIT);
  expect((await world.tenant.neutron('GET', `/floatingips/${id}`)).floatingip).toMatchObject({ qos_policy_id });

  await world.kubectl.createNode(a.name);
  await world.kubectl.createService('web');
  await world.settle();
  expect((await client.find((await world.kubectl.address('web'))!))!.holder).toMatchObject({ state: 'other' });
});

test('on OpenStack, a port that no router joins to the external network is a refusal, and not a missing address', async () => {
  const { addresses, client, slotOf, a, ...cloud } = await withClient(await simulatedOpenStack());
  const world = cloud.world as OpenStackWorld;
  const { network } = await world.tenant.neutron('POST', '/networks', { network: { name: 'island' } });
  await world.tenant.neutron('POST', '/subnets', {
    subnet: { network_id: network.id, cidr: '172.16.0.0/24', ip_version: 4 },
  });
  const slot = await slotOf({ ...a, ...(await world.bootServer('c', { networks: [{ uuid: network.id }] })) });
  const address = (await client.find(await addresses.allocate()))!;
  await expect(client.attach(address, slot, PERMIT)).rejects.toMatchObject({ failure: { kind: 'rejected' } });
});

test('on AWS, a slot names the automatic address that an Elastic IP would replace', async () => {
  const { slotOf, a, b, world } = await withClient(await awsCloud());
  const [nic] = (world as AwsWorld).aws.account.instances.get(a.id).NetworkInterfaces;
  nic.Association = { PublicIp: '203.0.113.9', IpOwnerId: 'amazon' };
  expect([(await slotOf(a)).replaces, (await slotOf(b)).replaces]).toEqual(['203.0.113.9', undefined]);
});

test('on AWS, doctor asks for the rights to addresses only if a controller needs them', async () => {
  const world = await awsSandbox();
  await world.joinNode();
  const denied = async (needs: string[]) =>
    (await world.diagnose({ needs })).flatMap(({ status, check }) =>
      status !== 'ok' && /Address/.test(check) ? `${status}: ${check}` : [],
    );
  expect(await denied([])).toEqual([]);
  expect(await denied(['publicAddresses'])).toEqual([
    'failed: AWS permission ec2:AssociateAddress',
    'warning: AWS permission ec2:DisassociateAddress',
  ]);
});
