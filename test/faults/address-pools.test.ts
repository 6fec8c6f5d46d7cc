import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { awsCloud } from '../support/aws/cloud.js';
import { azureCloud } from '../support/azure/cloud.js';
import { simulatedOpenStack } from '../support/openstack/cloud.js';
import { poolKit } from '../support/pools.js';

const CLOUDS = { aws: awsCloud, azure: azureCloud, openstack: simulatedOpenStack };

describe.each(Object.entries(CLOUDS))('%s', (name, start) => {
  test('each Node of a pool gets one of its free addresses, and then a settled cluster gets no writes', async () => {
    const { world, addresses, join, settle, sweep, shown, awaits, newMachine } = poolKit(await start());
    const [taken, ...others] = [
      await addresses.allocate('egress'),
      await addresses.allocate('b'),
      await addresses.allocate(),
    ];
    const stranger = await newMachine('stranger');
    await addresses.attach(taken, stranger);
    const ips = [await addresses.allocate('egress'), await addresses.allocate('egress')];
    const [a, b, outside] = [await join('a'), await join('b'), await join('outside', null)];
    await world.settle();
    const plan = await world.run('plan', '--controllers', '*,address-pools');
    expect(plan.json.changes.map(({ resource }) => resource.name).toSorted()).toEqual(ips.toSorted());

    await settle();
    expect([...(await shown(a)), ...(await shown(b))].toSorted()).toEqual(ips.toSorted());
    expect(addresses.holderOf((await shown(a))[0]!)).toBe(a.id);
    expect([taken, ...others].map((ip) => addresses.holderOf(ip))).toEqual([stranger.id, undefined, undefined]);
    expect([await awaits(a), await awaits(outside)]).toEqual([false, true]);
    expect(await world.kubectl.eventReasons(a.name)).toEqual(
      expect.arrayContaining(['AttachingAddress', 'AddressAttached', 'AddressTaintRemoved']),
    );
    await world.clock.sleep(2 * MINUTE);
    await settle();
    world.loseMemory();
    expect((await sweep()).writes).toEqual([]);
  });

  test('an empty pool says how to add to it, and only proof of power-off takes an address from its holder', async () => {
    const { world, addresses, join, settle, blocked, shown, awaits } = poolKit(await start());
    const [ip, a] = [await addresses.allocate('egress'), await join('a')];
    await settle();
    await world.clock.sleep(2 * MINUTE);
    await a.setPower('off');
    await settle();
    expect(addresses.holderOf(ip)).toBe(a.id);

    await a.setPower('on');
    await world.kubectl.setReady(a.name, false);
    const b = await join('b');
    expect(await blocked()).toEqual(['held AddressPoolEmpty']);
    const how = { aws: 'aws ec2 allocate-address', azure: 'az network public-ip', openstack: 'openstack floating ip' };
    expect(await world.kubectl.events(b.name)).toContainEqual(
      expect.objectContaining({ type: 'Warning', message: expect.stringContaining(how[name]) }),
    );
    expect([addresses.holderOf(ip), await awaits(b)]).toEqual([a.id, true]);

    await a.setPower('off');
    await settle();
    expect([addresses.holderOf(ip), await shown(a), await shown(b)]).toEqual([b.id, [], [ip]]);
    await a.setPower('on');
    await world.clock.sleep(2 * MINUTE);
    expect([await blocked(), addresses.holderOf(ip)]).toEqual([['held AddressPoolEmpty'], b.id]);
  });

  test('an address goes on from a Node that leaves the pool, is deleted, or is replaced', async () => {
    const { world, addresses, join, settle, shown, leave } = poolKit(await start());
    const [ip, a] = [await addresses.allocate('egress'), await join('a')];
    await settle();
    await leave(a);
    await settle();
    expect([addresses.holderOf(ip), await shown(a)]).toEqual([undefined, []]);

    const b = await join('b');
    await settle();
    await world.kubectl.deleteNode(b.name);
    const c = await join('c');
    await settle();
    expect(addresses.holderOf(ip)).toBe(c.id);

    await c.destroy();
    await world.kubectl.deleteNode(c.name);
    const d = await join('d');
    await settle();
    expect([addresses.holderOf(ip), await shown(d)]).toEqual([d.id, [ip]]);
  });
});

test("after the cloud refuses one address, the Node gets the pool's next", async () => {
  const cloud = await simulatedOpenStack();
  const { world, addresses, faults, join, sweep, shown } = poolKit(cloud);
  const ips = [await addresses.allocate('egress'), await addresses.allocate('egress')];
  const a = await join('a');
  let refused: string | undefined;
  const match = (request) => addresses.isMove(request) && (refused ??= request.path) === request.path;
  faults.add({ match, effect: cloud.error(400, 'BadRequest') });

  await world.until('a sweep settles', async () => (await sweep()).code === 0, 10 * MINUTE);

  expect(refused).toBeDefined();
  expect(ips.filter((ip) => addresses.holderOf(ip) === a.id)).toEqual(await shown(a));
  expect(await shown(a)).toHaveLength(1);
});

test('claims that keep having no effect end as a failure', async () => {
  const { world, addresses, faults, join, blocked, awaits } = poolKit(await simulatedOpenStack());
  await addresses.allocate('egress');
  const a = await join('a');
  faults.add({ match: addresses.isMove, effect: { status: 200, body: {} } });

  expect(await blocked('--timeout', '30s')).toEqual(['waiting WaitingForAddress']);
  await blocked('--timeout', '5m');

  expect(await world.kubectl.eventReasons(a.name)).toContain('SyncAddressFailed');
  expect(await awaits(a)).toBe(true);
});

test('on OpenStack, a control-plane Node in a pool gets its address with a warning, and a worker with none', async () => {
  const { world, addresses, join, settle, shown } = poolKit(await simulatedOpenStack());
  for (let count = 0; count < 2; count++) await addresses.allocate('egress');
  const [control, worker] = [await join('control'), await join('worker')];
  await world.kubectl.patchNode(control.name, {
    metadata: { labels: { 'node-role.kubernetes.io/control-plane': '' } },
  });

  await settle();

  expect(await shown(control)).toHaveLength(1);
  expect(await world.kubectl.eventReasons(control.name)).toContain('ControlPlaneInPool');
  expect(await world.kubectl.eventReasons(worker.name)).not.toContain('ControlPlaneInPool');
});
