import { expect, test } from '@jest/globals';
import { awsSandbox } from '../../support/aws/start.js';

test('every kind of load balancer has a health check, UDP included, so a stopped instance causes no write', async () => {
  const world = await awsSandbox();
  const [stopped] = [await world.joinNode(), await world.joinNode()];
  await world.createService('elb');
  await world.createService('nlb', { type: 'nlb' }, { ports: [{ port: 53, protocol: 'UDP' }] });
  await world.settle();
  const [classic, { listeners }] = [await world.balancer('elb'), await world.balancer('nlb')];
  expect(classic.HealthCheck.Target).toMatch(/^TCP:\d+$/);
  expect(listeners[0].group).toMatchObject({ Protocol: 'UDP', HealthCheckProtocol: 'TCP' });
  expect(listeners[0].group.HealthCheckEnabled).not.toBe(false);

  await world.user.ec2.stopInstances({ InstanceIds: [stopped.id] });
  await world.kubectl.setReady(stopped.name, false);
  const { cloudWrites } = await world.settle();

  expect(await world.kubectl.taints(stopped.name)).toContain('node.cloudprovider.kubernetes.io/shutdown');
  expect(cloudWrites).toEqual([]);
});
