import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { closing } from '../support/closing.js';
import { CLOUDS } from '../support/every-cloud.js';
import { type CloudName, simulateCloud } from '../support/stories.js';
import { OUT_OF_SERVICE, workloadOn } from '../support/workloads.js';

/** A healthy Node, and one with a Pod and a volume whose kubelet has been gone for 50 s. */
async function silentNodeOn(name: CloudName, controller: string, ...settings: string[]) {
  const { cloud, world, kubectl, joinNode } = await simulateCloud(name);
  closing(world);
  const flags = ['--controllers', `cloud-node,cloud-node-lifecycle,${controller}`, '--node-grace', '0', ...settings];
  await joinNode('well');
  const machine = await joinNode('ill');
  await world.settle(...flags);
  const workload = workloadOn(kubectl, machine.name);
  await workload.create();
  await kubectl.renewKubeletLease(machine.name);
  await world.clock.sleep(50 * SECOND);
  await kubectl.setReady(machine.name, false);

  const calls: string[] = [];
  cloud.faults.add({
    match(request) {
      if (cloud.power.isPowerOff(request)) calls.push('power-off');
      if (cloud.power.isStart(request)) calls.push('start');
      return false;
    },
    effect: 'drop',
  });
  /** Resolves to what is left unsettled. */
  async function sweep(timeout = '20s'): Promise<string[]> {
    const { json } = await world.run('sweep', ...flags, '--timeout', timeout);
    return json.blocked.map(({ state, reason }) => `${state} ${reason}`).toSorted();
  }
  const outOfService = async () =>
    ((await kubectl.node(machine.name)).spec.taints ?? []).filter(({ key }) => key === OUT_OF_SERVICE);
  const release = () => workload.deletePod().then(workload.detachVolume);
  return { cloud, world, kubectl, machine, workload, flags, calls, sweep, outOfService, release };
}

const OURS = [{ key: OUT_OF_SERVICE, value: 'outrigger', effect: 'NoExecute' }];

describe.each(CLOUDS)('on %s', (name) => {
  test('a Node is out of service from when its machine is proven off until that is back and holds nothing', async () => {
    const { world, kubectl, machine, workload, sweep, outOfService } = await silentNodeOn(name, 'out-of-service');
    expect(await sweep()).toEqual([]);
    expect(await outOfService()).toEqual([]);

    await machine.setPower('off');
    expect(await sweep()).toEqual(['waiting AwaitingRelease']);
    expect(await outOfService()).toEqual(OURS);

    world.loseMemory();
    await machine.setPower('on');
    expect(await sweep()).toEqual(['waiting AwaitingRelease']);
    await workload.deletePod();
    expect(await sweep()).toEqual(['waiting AwaitingRelease']);
    await workload.detachVolume();
    expect(await sweep()).toEqual([]);
    expect(await outOfService()).toEqual([]);
    expect(await kubectl.eventReasons(machine.name)).toEqual(
      expect.arrayContaining(['MarkedOutOfService', 'BackInService']),
    );
  });

  test('a machine that is stopping or hibernated gets no taint', async () => {
    const { cloud, machine, sweep, outOfService } = await silentNodeOn(name, 'out-of-service');
    cloud.power.show(machine, 'stopping');
    expect(await sweep()).toEqual(['waiting InstanceStopping']);
    cloud.power.show(machine, 'hibernated');
    expect(await sweep()).toEqual(['held PowerOffUnproven']);
    expect(await outOfService()).toEqual([]);
  });

  test('a Node whose instance is gone is deleted only after its volume is released', async () => {
    const { kubectl, machine, workload, sweep, outOfService } = await silentNodeOn(name, 'out-of-service');
    await machine.destroy();
    await workload.deletePod();
    expect(await sweep('30s')).toEqual(['waiting AwaitingRelease', 'waiting DeletionAwaitsRelease']);
    expect(await outOfService()).toEqual(OURS);

    await workload.detachVolume();
    expect(await sweep()).toEqual([]);
    expect(await kubectl.nodeNames()).not.toContain(machine.name);
  });

  test('a hung machine is powered off, released and started, and is left to a person if it hangs again', async () => {
    const { world, kubectl, machine, flags, calls, sweep, outOfService, release } = await silentNodeOn(name, 'fencing');
    const { json: plan } = await world.run('plan', ...flags);
    expect(plan.follows.map(({ step }) => step)).toContain('power off its instance');
    expect(await sweep('70s')).toEqual(['waiting FencingPending']);
    expect(calls).toEqual([]);

    expect(await sweep('90s')).toEqual(['waiting AwaitingRelease', 'waiting StartAwaitsRelease']);
    expect(await outOfService()).toEqual(OURS);
    expect(calls).toEqual(['power-off']);

    world.loseMemory();
    await release();
    expect(await sweep('1m')).toEqual(['waiting AwaitingKubelet']);
    expect(await outOfService()).toEqual([]);
    await kubectl.renewKubeletLease(machine.name);
    await kubectl.setReady(machine.name, true);
    expect(await sweep()).toEqual([]);
    expect(await kubectl.eventReasons(machine.name)).toEqual(
      expect.arrayContaining(['PoweringOff', 'PoweredOff', 'Starting', 'Recovered']),
    );

    await world.clock.sleep(5 * MINUTE);
    await kubectl.setReady(machine.name, false);
    expect(await sweep('5m')).toEqual(['held SilentAgain']);
    expect(calls).toEqual(['power-off', 'start']);
  });

  test('a power-off that is never confirmed is held, and taints nothing', async () => {
    const { cloud, machine, calls, sweep, outOfService } = await silentNodeOn(name, 'fencing', '--fence-after', '0');
    cloud.power.neverConfirm(machine);

    expect(await sweep('10m')).toEqual(['held PowerOffUnconfirmed', 'held PowerOffUnproven']);
    expect(await outOfService()).toEqual([]);
    expect(calls).toEqual(['power-off']);
  });
});

test('a gone Node whose volume is never released is deleted at the deadline', async () => {
  const { kubectl, machine, sweep } = await silentNodeOn('azure', 'out-of-service');
  await machine.destroy();

  expect(await sweep('4m')).toContain('waiting DeletionAwaitsRelease');
  await sweep('2m');
  expect(await kubectl.nodeNames()).not.toContain(machine.name);
});

test('of many gone Nodes, only the one that has a Pod waits', async () => {
  const { cloud, kubectl, machine, workload, sweep } = await silentNodeOn('openstack', 'out-of-service');
  for (let index = 0; index < 5; index++)
    await kubectl.createNode(`gone${index}`, {
      ready: false,
      initialized: true,
      providerID: cloud.missingProviderId(),
    });
  await workload.detachVolume();
  await machine.destroy();
  await sweep('30s');

  expect((await kubectl.nodeNames()).filter((name) => !name.startsWith('well'))).toEqual([machine.name]);
});

test("an operator's taint outlasts the shutdown taint that Azure's node controller removes", async () => {
  const { kubectl, machine, sweep, outOfService, release } = await silentNodeOn('azure', 'out-of-service');
  const theirs = [{ key: OUT_OF_SERVICE, value: 'nodeshutdown', effect: 'NoExecute' }];
  await kubectl.patchNode(machine.name, { spec: { taints: theirs } });
  await machine.setPower('off');
  await sweep();
  expect(await kubectl.taints(machine.name)).toHaveLength(2);

  await release();
  await machine.setPower('on');
  await kubectl.setReady(machine.name, true);
  expect(await sweep()).toEqual([]);
  expect(await kubectl.taints(machine.name)).toHaveLength(1);
  expect(await outOfService()).toEqual(theirs);
});

test('a refused power-off is reported, and the machine is not started after somebody else stops it', async () => {
  const { cloud, machine, calls, sweep, outOfService, release } = await silentNodeOn('azure', 'fencing');
  cloud.faults.add({ match: cloud.power.isPowerOff, effect: cloud.error(403, 'AuthorizationFailed') });
  expect(await sweep('3m')).toEqual(['failed FencingFailed']);

  await machine.setPower('off');
  await release();
  expect(await sweep('3m')).toEqual([]);
  expect(await outOfService()).toEqual(OURS);
  expect(calls).not.toContain('start');
});

test('a kubelet that renews its Lease just after the step is noted is not powered off', async () => {
  const { world, kubectl, machine, calls, sweep } = await silentNodeOn('openstack', 'fencing');
  let hasRenewed = false;
  world.rig.kubernetes.faults.add({
    match: ({ method, body }) => method === 'PATCH' && JSON.stringify(body).includes('powering-off'),
    effect: { before: () => kubectl.renewKubeletLease(machine.name).then(() => (hasRenewed = true)) },
  });
  await sweep('90s');

  expect({ hasRenewed, calls }).toEqual({ hasRenewed: true, calls: [] });
  expect((await kubectl.node(machine.name)).metadata.annotations).toBeUndefined();
});

test('status names the brake while it holds', async () => {
  const { world, kubectl, flags, calls, sweep } = await silentNodeOn('openstack', 'fencing');
  const [well] = (await kubectl.nodeNames()).filter((each) => each.startsWith('well'));
  await kubectl.setReady(well!, false);
  await sweep('5m');

  const { json } = await world.run('status');
  expect(json.blocked.map(({ reason }) => reason)).toEqual(['TooManySilentNodes', 'TooManySilentNodes']);
  expect(calls).toEqual([]);

  await world.run('sweep', ...flags, '--fence-max-unhealthy', '2', '--timeout', '2m');
  expect(calls.filter((call) => call === 'power-off')).toHaveLength(2);
});

test.each([
  [['--fence-max-unhealthy', '0'], 'a number of Nodes from 1 up, or a percentage from 1% to 100%'],
  [['--fence-max-unhealthy', '120%'], 'a number of Nodes from 1 up, or a percentage from 1% to 100%'],
  [['--fence-action', 'halt'], 'one of reboot, power-off'],
  [['--controllers', '-out-of-service'], 'cannot run without out-of-service'],
])('%j is refused', async (flags, message) => {
  const { world } = await simulateCloud('openstack');
  const { code, stderr } = await closing(world).cli([
    'plan',
    ...world.clusterFlags,
    '--controllers',
    'fencing',
    ...flags,
  ]);

  expect(stderr).toContain(message);
  expect(code).toBe(2);
});
