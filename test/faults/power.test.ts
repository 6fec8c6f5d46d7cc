// Each cloud's power states, power calls and checks of them, through its real client.
import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { awsCloud } from '../support/aws/cloud.js';
import { awsPower } from '../support/aws/power.js';
import { awsSandbox } from '../support/aws/start.js';
import { azureCloud } from '../support/azure/cloud.js';
import { azurePower } from '../support/azure/power.js';
import { azureWorld } from '../support/azure/start.js';
import { connectTo, PERMIT } from '../support/cloud-client.js';
import { simulatedOpenStack } from '../support/openstack/cloud.js';
import { sandboxWorld } from '../support/openstack/start.js';
import type { World } from '../support/world.js';

async function clientOf(world: World) {
  const cloud = await connectTo(world);
  const read = async (providerId: string) => (await cloud.powerStates!.read([{ nodeName: 'a', providerId }]))[0]!;
  return {
    read,
    stateOf: async ({ providerID }: { providerID: string }) => (await read(providerID)).state,
    control: cloud.powerControl!,
    /** What `doctor` says only if fencing is on, and does not find in order. */
    troubles: async () => {
      const usual = JSON.stringify(await cloud.diagnose({ needs: [] }));
      const findings = await cloud.diagnose({ needs: ['powerControl'] });
      return findings.flatMap((each) =>
        each.status === 'ok' || usual.includes(each.check) ? [] : [`${each.status}: ${each.check}: ${each.message}`],
      );
    },
  };
}

describe.each(Object.entries({ aws: awsCloud, azure: azureCloud, openstack: simulatedOpenStack }))('%s', (_, start) => {
  test('a machine is off only once its power-off has ended, starts again, and its neighbour runs on', async () => {
    const cloud = await start();
    const { world } = cloud;
    const [machine, neighbour] = [await cloud.boot('a'), await cloud.boot('b')];
    const { stateOf, control } = await clientOf(world);
    expect(await stateOf(machine)).toBe('on');

    await control.powerOff(machine.providerID, PERMIT);
    expect(await stateOf(machine)).not.toBe('off');
    await world.clock.sleep(MINUTE);
    expect([await stateOf(machine), await stateOf(neighbour)]).toEqual(['off', 'on']);

    await control.start(machine.providerID, PERMIT);
    await world.clock.sleep(MINUTE);
    expect(await stateOf(machine)).toBe('on');
  });

  test('stopping, hibernated, unconfirmed, missing, foreign and unreadable machines are not off', async () => {
    const cloud = await start();
    const { world, power } = cloud;
    const [stopping, hibernated, stuck] = [await cloud.boot('a'), await cloud.boot('b'), await cloud.boot('c')];
    const { read, stateOf, control } = await clientOf(world);
    await power.show(stopping, 'stopping');
    await power.show(hibernated, 'hibernated');
    power.neverConfirm(stuck);
    await control.powerOff(stuck.providerID, PERMIT);
    await world.clock.sleep(60 * MINUTE);

    expect(await Promise.all([stopping, hibernated, stuck].map(stateOf))).toEqual(['stopping', 'unproven', 'stopping']);
    expect(await read(cloud.missingProviderId())).toEqual({ state: 'not-found' });
    expect(await read(cloud.foreignProviderId)).toMatchObject({ state: 'foreign' });
    cloud.faults.add({ match: cloud.isInstanceRead, effect: cloud.error(500, 'InternalError') });
    expect(await stateOf(stopping)).toBe('unknown');
  });
});

test('on EC2, an instance that may hibernate is off only after a plain stop', async () => {
  const world = await awsSandbox();
  const machine = await world.launch();
  const instance = world.aws.account.instances.get(machine.id)!;
  const { stateOf } = await clientOf(world);
  const stoppedBy = (Code: string, Configured: boolean) => {
    Object.assign(instance, { State: { Name: 'stopped' }, StateReason: { Code }, HibernationOptions: { Configured } });
    return stateOf(machine);
  };
  expect(await stoppedBy('Server.SpotInstanceShutdown', true)).toBe('unproven');
  expect(await stoppedBy('Server.SpotInstanceShutdown', false)).toBe('off');
  expect(await stoppedBy('Client.UserInitiatedShutdown', true)).toBe('off');
});

test('on Azure, a stopped machine is off only while no operation runs or has failed', async () => {
  const world = await azureWorld();
  const instance = world.fleet.instance('set', 0);
  const { stateOf, control } = await clientOf(world);
  azurePower(world.azure);
  await control.powerOff(instance.providerID, PERMIT);
  await world.clock.sleep(MINUTE);
  expect(await stateOf(instance)).toBe('off');
  world.azure.state.start(instance.id, MINUTE, { deletes: false, error: { code: 'InternalError', message: '' } });
  expect(await stateOf(instance)).toBe('stopping');
  await world.clock.sleep(2 * MINUTE);
  expect(await stateOf(instance)).toBe('unproven');
});

test.each([
  ['stopped', null, 'off'],
  ['shelved_offloaded', null, 'off'],
  ['stopped', 'powering-on', 'starting'],
  ['stopped', 'rebooting_hard', 'starting'],
  ['stopped', 'image_snapshot', 'stopping'],
  ['stopped', undefined, 'unproven'],
  ['soft-delete', null, 'unproven'],
  ['active', 'migrating', 'on'],
])('on Nova, a server that is %s with the task %s is %s', async (vmState, taskState, state) => {
  const world = await sandboxWorld();
  const server = await world.bootServer('a');
  Object.assign(world.openstack.state.servers.get(world.openstack.tenant.projectId, server.id), { vmState, taskState });
  expect(await (await clientOf(world)).stateOf(server)).toBe(state);
});

test('on AWS, doctor names the missing power rights, and the instances for which a stop means more', async () => {
  const world = await awsSandbox();
  const { id } = await world.joinNode();
  const { troubles } = await clientOf(world);
  expect(await troubles()).toEqual([
    expect.stringMatching(/^warning: .*ec2:StartInstances.*stays off/),
    expect.stringMatching(/^failed: .*ec2:StopInstances/),
  ]);
  awsPower(world.aws);
  expect(await troubles()).toEqual([]);

  const instance = world.aws.account.instances.get(id)!;
  instance.Tags.push({ Key: 'aws:autoscaling:groupName', Value: 'workers' });
  instance.RootDeviceType = 'instance-store';
  expect(await troubles()).toEqual([
    expect.stringMatching(/^warning: .*Auto Scaling group replaces.* workers\.$/),
    expect.stringMatching(`^warning: .*instance store.*${id}`),
  ]);
  expect(instance.State).toEqual({ Name: 'running' });
});

test('on Azure, doctor names the missing power rights, and the scale sets that repair themselves', async () => {
  const world = await azureWorld();
  const instance = world.fleet.instance('set', 0);
  const { troubles } = await clientOf(world);
  expect(await troubles()).toEqual([expect.stringMatching(/^failed: .*virtualMachines\/powerOff\/action/)]);
  azurePower(world.azure);
  expect(await troubles()).toEqual([]);

  const scaleSet = world.azure.state.get(instance.id.split('/').slice(0, -2).join('/'));
  scaleSet.properties.automaticRepairsPolicy = { enabled: true };
  expect(await troubles()).toEqual([expect.stringMatching(/^warning: .*repairs are on in set,/)]);
});

test('on OpenStack, doctor says whether the login has the role that stops servers', async () => {
  const world = await sandboxWorld();
  expect(await (await clientOf(world)).troubles()).toEqual([]);

  const rewrite = ({ token }) => ({
    token: { ...token, roles: [{ name: 'reader' }, { name: 'load-balancer_member' }] },
  });
  world.openstack.faults.add({ match: ({ path }) => path.endsWith('/auth/tokens'), effect: { rewrite } });
  expect(await (await clientOf(world)).troubles()).toEqual([expect.stringMatching(/^failed: .*role member/)]);
});
