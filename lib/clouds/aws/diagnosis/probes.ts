import type { Action, InputOf } from '../actions.js';
import type { Config } from '../config.js';
import { loadBalancerName } from '../load-balancers/plan/names.js';
import { clusterTags, toTagList } from '../tags.js';

/** EC2 has dry runs. Load balancing has none, so only its reads can be tried. */
export type Checkable = Extract<Action, `ec2:${string}` | `elb${string}:Describe${string}`>;

/** Real resources where there are any, since a policy may grant an action only on those with the cluster's tag. */
export interface Samples {
  instance?: string;
  networkInterface?: string;
  group?: string;
  table?: string;
  account: string;
}

const NOBODY = '0'.repeat(17);
/** Reserved for documentation, so no rule or route in use has it. */
const NOWHERE = '192.0.2.255/32';

/** The type makes a new call fail to compile until it has a probe. */
export function probesFor(samples: Samples, config: Config): { [A in Checkable]: InputOf<A> } {
  const { instance = `i-${NOBODY}`, group = `sg-${NOBODY}`, table = `rtb-${NOBODY}`, account } = samples;
  const { networkInterface: NetworkInterfaceId = `eni-${NOBODY}` } = samples;
  const address = { AllocationId: `eipalloc-${NOBODY}`, AssociationId: `eipassoc-${NOBODY}` };
  const DryRun = true;
  const name = loadBalancerName({ metadata: { name: '', uid: '0'.repeat(32) } });
  const arn = (path: string): string =>
    `arn:${partitionOf(config.region)}:elasticloadbalancing:${config.region}:${account}:${path}/${'0'.repeat(16)}`;
  const [LoadBalancerArn, TargetGroupArn] = [arn(`loadbalancer/net/${name}`), arn(`targetgroup/${name}`)];
  const IpPermissions = [{ IpProtocol: 'tcp', FromPort: 9, ToPort: 9, IpRanges: [{ CidrIp: NOWHERE }] }];
  const rule = { DryRun, GroupId: group, IpPermissions };
  const route = { DryRun, RouteTableId: table, DestinationCidrBlock: NOWHERE };
  const tags = { DryRun, Resources: [group], Tags: [{ Key: 'outrigger-doctor', Value: '' }] };
  return {
    'ec2:AssociateAddress': { DryRun, AllocationId: address.AllocationId, NetworkInterfaceId },
    'ec2:AuthorizeSecurityGroupIngress': rule,
    'ec2:CreateRoute': { ...route, InstanceId: instance },
    'ec2:CreateSecurityGroup': {
      DryRun,
      GroupName: 'outrigger-doctor',
      Description: 'A dry run',
      VpcId: config.vpc,
      TagSpecifications: [{ ResourceType: 'security-group', Tags: toTagList(clusterTags(config)) }],
    },
    'ec2:CreateTags': tags,
    'ec2:DeleteRoute': route,
    'ec2:DeleteSecurityGroup': { DryRun, GroupId: group },
    'ec2:DeleteTags': tags,
    'ec2:DescribeAddresses': { DryRun },
    'ec2:DescribeAvailabilityZones': { DryRun },
    'ec2:DescribeInstances': { DryRun },
    'ec2:DescribeInstanceStatus': { DryRun },
    'ec2:DescribeInstanceTopology': { DryRun },
    'ec2:DescribeNetworkInterfaces': { DryRun },
    'ec2:DescribeRouteTables': { DryRun },
    'ec2:DescribeSecurityGroups': { DryRun },
    'ec2:DescribeSpotInstanceRequests': { DryRun },
    'ec2:DescribeSubnets': { DryRun },
    'ec2:DescribeVpcs': { DryRun },
    'ec2:DisassociateAddress': { DryRun, AssociationId: address.AssociationId },
    'ec2:GetSecurityGroupsForVpc': { DryRun, VpcId: config.vpc },
    'ec2:ModifyInstanceAttribute': { DryRun, InstanceId: instance, SourceDestCheck: { Value: false } },
    'ec2:ModifyNetworkInterfaceAttribute': { DryRun, NetworkInterfaceId, SourceDestCheck: { Value: false } },
    'ec2:RevokeSecurityGroupIngress': rule,
    'ec2:StartInstances': { DryRun, InstanceIds: [instance] },
    'ec2:StopInstances': { DryRun, InstanceIds: [instance] },
    'ec2:UpdateSecurityGroupRuleDescriptionsIngress': rule,
    'elb:DescribeLoadBalancerAttributes': { LoadBalancerName: name },
    'elb:DescribeLoadBalancers': { PageSize: 1 },
    'elb:DescribeTags': { LoadBalancerNames: [name] },
    'elbv2:DescribeListeners': { LoadBalancerArn },
    'elbv2:DescribeLoadBalancerAttributes': { LoadBalancerArn },
    'elbv2:DescribeLoadBalancers': { PageSize: 1 },
    'elbv2:DescribeTags': { ResourceArns: [LoadBalancerArn] },
    'elbv2:DescribeTargetGroupAttributes': { TargetGroupArn },
    'elbv2:DescribeTargetGroups': { PageSize: 1 },
    'elbv2:DescribeTargetHealth': { TargetGroupArn },
  };
}

function partitionOf(region: string): string {
  return region.startsWith('cn-') ? 'aws-cn' : region.startsWith('us-gov-') ? 'aws-us-gov' : 'aws';
}
