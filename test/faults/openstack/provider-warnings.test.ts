import { expect, test } from '@jest/globals';
import { OVN, portsOf, threeNodes } from '../../support/openstack/backends.js';

test.each([
  ['ovn', OVN, undefined, ['LoadBalancerMonitorIgnored', 'SessionAffinityMayBeIgnored']],
  ['amphora', {}, 'SCTP', []],
])('what %s makes of an SCTP monitor and of session affinity', async (_, provider, sctpMonitor, reasons) => {
  const { world, kubectl, monitors, warnings } = await threeNodes({ ...provider, 'create-monitor': 'true' });
  await kubectl.createService('web', { ports: portsOf('TCP', 'SCTP'), sessionAffinity: 'ClientIP' });
  await kubectl.createService('plain');
  await world.settle();

  expect([await monitors(), await warnings(), await warnings('plain')]).toEqual([['TCP', sctpMonitor], reasons, []]);
  expect((await world.loadBalancer('web')).listeners[0].pool.session_persistence).toMatchObject({ type: 'SOURCE_IP' });
  expect((await world.settle()).writes).toEqual([]);
});
