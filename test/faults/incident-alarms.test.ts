import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { closing } from '../support/closing.js';
import { deploy } from '../support/deploy.js';
import { simulateCloud } from '../support/stories.js';

test('a fencing in progress is counted, and raises the alarm only once the hypervisor has failed to confirm', async () => {
  const { cloud, world, kubectl, joinNode } = await simulateCloud('openstack');
  closing(world);
  await joinNode('well');
  const machine = await joinNode('ill');
  cloud.power.neverConfirm(machine);
  const deployment = await deploy(world, '--controllers', '*,fencing');
  await kubectl.renewKubeletLease(machine.name);
  await deployment.runFor(50 * SECOND);
  expect(deployment.metrics).toMatchObject({ FencingNodes: 0, OutOfServiceNodes: 0, HeldRescues: 0 });

  await kubectl.setReady(machine.name, false);
  await deployment.runFor(4 * MINUTE);
  expect(deployment.metrics).toMatchObject({ FencingNodes: 1, OutOfServiceNodes: 1, HeldRescues: 0 });

  await deployment.runFor(6 * MINUTE);
  expect(deployment.metrics.HeldRescues).toBeGreaterThan(0);
});

test('an empty address pool raises the alarm until it has an address', async () => {
  const { cloud, world, kubectl, joinNode } = await simulateCloud('openstack');
  closing(world);
  const { name } = await joinNode('a');
  await kubectl.patchNode(name, { metadata: { labels: { 'outrigger/address-pool': 'egress' } } });
  const deployment = await deploy(world, '--controllers', '*,address-pools');
  await deployment.runFor(2 * MINUTE);
  expect(deployment.metrics).toMatchObject({ HeldAddresses: 1, HeldRescues: 0 });

  await cloud.addresses!.allocate('egress');
  await deployment.runFor(3 * MINUTE);
  expect(deployment.metrics).toMatchObject({ HeldAddresses: 0 });
});
