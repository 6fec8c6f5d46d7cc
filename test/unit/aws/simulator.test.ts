import { expect, test } from '@jest/globals';
import { awsSandbox, managedWorld } from '../../support/aws/start.js';
import { upstreamNlb } from '../../support/aws/upstream.js';

test('the simulator refuses what AWS refuses and moto lets through', async () => {
  const world = await awsSandbox({ quotas: { rules: 2 } });
  const { ids } = world;
  const { ec2, elbv2 } = world.user;
  const [running, stopped] = [await world.launch(), await world.launch()];
  await ec2.stopInstances({ InstanceIds: [stopped.id] });
  await world.createService('web');
  const { LoadBalancerArn } = await upstreamNlb(world, 'web', [running.id]);
  const [{ TargetGroupArn }] = await world.user.targetGroups();
  const balancer = (Name: string, ...Subnets: string[]) => elbv2.createLoadBalancer({ Name, Subnets });
  const listener = (Port: number, Protocol) =>
    elbv2.createListener({ LoadBalancerArn, Port, Protocol, DefaultActions: [{ Type: 'forward', TargetGroupArn }] });
  const refusals: [string, () => Promise<unknown>][] = [
    ['DuplicateLoadBalancerName', () => balancer(world.balancerName('web'), ids.publicA)],
    ['ValidationError', () => balancer('internal-x', ids.publicA)],
    ['InvalidConfigurationRequest', () => balancer('x', ids.publicA, ids.privateA)],
    [
      'InvalidConfigurationRequest',
      () => elbv2.setSecurityGroups({ LoadBalancerArn, SecurityGroups: [ids.nodeGroup] }),
    ],
    ['ValidationError', () => elbv2.describeTags({ ResourceArns: Array(21).fill(LoadBalancerArn) })],
    ['DuplicateListener', () => listener(80, 'TLS')],
    ['IncompatibleProtocols', () => listener(81, 'UDP')],
    ['ValidationError', () => listener(81, 'TLS')],
    ['InvalidTarget', () => elbv2.registerTargets({ TargetGroupArn, Targets: [{ Id: stopped.id }] })],
    ['ResourceInUse', () => elbv2.deleteTargetGroup({ TargetGroupArn })],
    ['DependencyViolation', () => ec2.deleteSecurityGroup({ GroupId: ids.nodeGroup })],
    ['InvalidPermission.Duplicate', () => world.allow(ids.nodeGroup, 'icmp', 3, '1.2.3.4/0', 'other words')],
    ['InvalidParameterValue', () => world.allow(ids.nodeGroup, 'tls', 443, '0.0.0.0/0')],
    ['RulesPerSecurityGroupLimitExceeded', () => world.allow(ids.nodeGroup, 'tcp', 22, '0.0.0.0/0')],
    ['InvalidParameterCombination', () => ec2.describeInstances({ InstanceIds: [running.id], MaxResults: 5 })],
  ];
  for (const [Code, request] of refusals) await expect(request()).rejects.toMatchObject({ Code });
});

test('a describe gives only what it names or filters for, and fails if one that it names is missing', async () => {
  const { world, node } = await managedWorld();
  for (const name of ['web', 'api']) await world.createService(name, { type: 'nlb' });
  await world.settle();
  const { ec2, elbv2 } = world.user;
  const { LoadBalancerArn } = await world.balancer('web');
  const inState = async (state: string) => {
    const { Reservations } = await ec2.describeInstances({
      Filters: [{ Name: 'instance-state-name', Values: [state] }],
    });
    return Reservations!.flatMap(({ Instances = [] }) => Instances.map(({ InstanceId }) => InstanceId));
  };

  expect([await inState('running'), await inState('stopped')]).toEqual([[node.id], []]);
  expect((await ec2.describeSubnets({ SubnetIds: [world.ids.publicA] })).Subnets).toHaveLength(1);
  expect((await elbv2.describeTargetGroups({ LoadBalancerArn })).TargetGroups).toMatchObject([
    { LoadBalancerArns: [LoadBalancerArn] },
  ]);
  expect((await elbv2.describeLoadBalancers({ LoadBalancerArns: [LoadBalancerArn] })).LoadBalancers).toHaveLength(1);
  await expect(elbv2.describeLoadBalancers({ LoadBalancerArns: [LoadBalancerArn, 'gone'] })).rejects.toMatchObject({
    name: 'LoadBalancerNotFoundException',
  });
});
