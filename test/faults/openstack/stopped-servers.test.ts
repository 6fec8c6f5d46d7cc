import { expect, test } from '@jest/globals';
import { placePods } from '../../support/endpoints.js';
import { OVN, portsOf, threeNodes } from '../../support/openstack/backends.js';
import { lb } from '../../support/openstack/helpers.js';
import type { OpenStackWorld } from '../../support/openstack/world.js';

async function power(world: OpenStackWorld, { id, name }: { id: string; name: string }, isOn: boolean) {
  await world.tenant.nova('POST', `/servers/${id}/action`, { [isOn ? 'os-start' : 'os-stop']: null });
  await world.serverReaches(id, isOn ? 'ACTIVE' : 'SHUTOFF');
  if (!isOn) await world.kubectl.setReady(name, false);
}

test('a stopped server leaves the pools that no monitor protects, never as the last, and returns with its Node', async () => {
  const { world, kubectl, a, b, c, pools } = await threeNodes({ 'manage-security-groups': 'true' });
  await kubectl.createService('web', { ports: portsOf('TCP', 'UDP') });
  const annotations = lb({ 'enable-health-monitor': 'true' });
  await kubectl.createService('checked', { ports: portsOf('TCP', 'UDP'), annotations });
  await world.settle();

  await kubectl.patchNode(a.name, { spec: { unschedulable: true } });
  await kubectl.setReady(a.name, false);
  expect((await world.settle()).cloudWrites).toEqual([]);

  await power(world, a, false);
  expect((await world.settle()).cloudWrites).toEqual(Array(3).fill(expect.stringMatching(/\/members$/)));
  expect([await pools(), await pools('checked')]).toEqual([
    ['bc', 'bc'],
    ['abc', 'bc'],
  ]);

  await power(world, b, false);
  await world.settle();
  await power(world, c, false);
  expect((await world.settle()).cloudWrites).toEqual([]);
  expect(await pools()).toEqual(['c', 'c']);

  await power(world, a, true);
  expect((await world.settle()).cloudWrites).toEqual([]);
  await kubectl.setReady(a.name, true);
  await world.settle();
  expect([await pools(), await pools('checked')]).toEqual([
    ['a', 'a'],
    ['abc', 'a'],
  ]);
});

test('on OVN it leaves a monitored pool too, and a Local one whose endpoint there still looks ready', async () => {
  const { world, kubectl, a, b, pools } = await threeNodes({ ...OVN, 'create-monitor': 'true' });
  await kubectl.createService('web');
  await kubectl.createService('local', { externalTrafficPolicy: 'Local' });
  await placePods(kubectl, 'local', { ready: [a, b] });
  await world.settle();

  await power(world, a, false);
  await world.settle();
  expect([await pools(), await pools('local')]).toEqual([['bc'], ['b']]);
});

test('the server of an ignored Node stays', async () => {
  const { world, kubectl, a, pools } = await threeNodes();
  await power(world, a, false);
  await kubectl.createService('web');
  await world.settle();
  expect(await pools()).toEqual(['bc']);

  await kubectl.patchNode(a.name, { metadata: { annotations: { 'outrigger/ignore': 'true' } } });
  await world.settle();
  expect(await pools()).toEqual(['abc']);
});
