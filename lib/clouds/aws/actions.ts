import * as ec2 from '@aws-sdk/client-ec2';
import * as elb from '@aws-sdk/client-elastic-load-balancing';
import * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import * as sts from '@aws-sdk/client-sts';
import type { AUTO_SCALING_COMMANDS } from './auto-scaling.js';

/** Every call that we make, but for Auto Scaling's. Naming each one lets the bundler drop the rest of the SDK. */
export const COMMANDS = {
  'ec2:AssociateAddress': ec2.AssociateAddressCommand,
  'ec2:AuthorizeSecurityGroupIngress': ec2.AuthorizeSecurityGroupIngressCommand,
  'ec2:CreateRoute': ec2.CreateRouteCommand,
  'ec2:CreateSecurityGroup': ec2.CreateSecurityGroupCommand,
  'ec2:CreateTags': ec2.CreateTagsCommand,
  'ec2:DeleteRoute': ec2.DeleteRouteCommand,
  'ec2:DeleteSecurityGroup': ec2.DeleteSecurityGroupCommand,
  'ec2:DeleteTags': ec2.DeleteTagsCommand,
  'ec2:DescribeAddresses': ec2.DescribeAddressesCommand,
  'ec2:DescribeAvailabilityZones': ec2.DescribeAvailabilityZonesCommand,
  'ec2:DescribeInstances': ec2.DescribeInstancesCommand,
  'ec2:DescribeInstanceStatus': ec2.DescribeInstanceStatusCommand,
  'ec2:DescribeInstanceTopology': ec2.DescribeInstanceTopologyCommand,
  'ec2:DescribeNetworkInterfaces': ec2.DescribeNetworkInterfacesCommand,
  'ec2:DescribeRouteTables': ec2.DescribeRouteTablesCommand,
  'ec2:DescribeSecurityGroups': ec2.DescribeSecurityGroupsCommand,
  'ec2:DescribeSpotInstanceRequests': ec2.DescribeSpotInstanceRequestsCommand,
  'ec2:DescribeSubnets': ec2.DescribeSubnetsCommand,
  'ec2:DescribeVpcs': ec2.DescribeVpcsCommand,
  'ec2:DisassociateAddress': ec2.DisassociateAddressCommand,
  'ec2:GetSecurityGroupsForVpc': ec2.GetSecurityGroupsForVpcCommand,
  'ec2:ModifyInstanceAttribute': ec2.ModifyInstanceAttributeCommand,
  'ec2:ModifyNetworkInterfaceAttribute': ec2.ModifyNetworkInterfaceAttributeCommand,
  'ec2:RevokeSecurityGroupIngress': ec2.RevokeSecurityGroupIngressCommand,
  'ec2:StartInstances': ec2.StartInstancesCommand,
  'ec2:StopInstances': ec2.StopInstancesCommand,
  'ec2:UpdateSecurityGroupRuleDescriptionsIngress': ec2.UpdateSecurityGroupRuleDescriptionsIngressCommand,
  'elb:AddTags': elb.AddTagsCommand,
  'elb:ApplySecurityGroupsToLoadBalancer': elb.ApplySecurityGroupsToLoadBalancerCommand,
  'elb:AttachLoadBalancerToSubnets': elb.AttachLoadBalancerToSubnetsCommand,
  'elb:ConfigureHealthCheck': elb.ConfigureHealthCheckCommand,
  'elb:CreateLoadBalancer': elb.CreateLoadBalancerCommand,
  'elb:CreateLoadBalancerListeners': elb.CreateLoadBalancerListenersCommand,
  'elb:CreateLoadBalancerPolicy': elb.CreateLoadBalancerPolicyCommand,
  'elb:DeleteLoadBalancer': elb.DeleteLoadBalancerCommand,
  'elb:DeleteLoadBalancerListeners': elb.DeleteLoadBalancerListenersCommand,
  'elb:DeregisterInstancesFromLoadBalancer': elb.DeregisterInstancesFromLoadBalancerCommand,
  'elb:DescribeLoadBalancerAttributes': elb.DescribeLoadBalancerAttributesCommand,
  'elb:DescribeLoadBalancers': elb.DescribeLoadBalancersCommand,
  'elb:DescribeTags': elb.DescribeTagsCommand,
  'elb:DetachLoadBalancerFromSubnets': elb.DetachLoadBalancerFromSubnetsCommand,
  'elb:ModifyLoadBalancerAttributes': elb.ModifyLoadBalancerAttributesCommand,
  'elb:RegisterInstancesWithLoadBalancer': elb.RegisterInstancesWithLoadBalancerCommand,
  'elb:RemoveTags': elb.RemoveTagsCommand,
  'elb:SetLoadBalancerListenerSSLCertificate': elb.SetLoadBalancerListenerSSLCertificateCommand,
  'elb:SetLoadBalancerPoliciesForBackendServer': elb.SetLoadBalancerPoliciesForBackendServerCommand,
  'elb:SetLoadBalancerPoliciesOfListener': elb.SetLoadBalancerPoliciesOfListenerCommand,
  'elbv2:AddTags': elbv2.AddTagsCommand,
  'elbv2:CreateListener': elbv2.CreateListenerCommand,
  'elbv2:CreateLoadBalancer': elbv2.CreateLoadBalancerCommand,
  'elbv2:CreateTargetGroup': elbv2.CreateTargetGroupCommand,
  'elbv2:DeleteListener': elbv2.DeleteListenerCommand,
  'elbv2:DeleteLoadBalancer': elbv2.DeleteLoadBalancerCommand,
  'elbv2:DeleteTargetGroup': elbv2.DeleteTargetGroupCommand,
  'elbv2:DeregisterTargets': elbv2.DeregisterTargetsCommand,
  'elbv2:DescribeListeners': elbv2.DescribeListenersCommand,
  'elbv2:DescribeLoadBalancerAttributes': elbv2.DescribeLoadBalancerAttributesCommand,
  'elbv2:DescribeLoadBalancers': elbv2.DescribeLoadBalancersCommand,
  'elbv2:DescribeTags': elbv2.DescribeTagsCommand,
  'elbv2:DescribeTargetGroupAttributes': elbv2.DescribeTargetGroupAttributesCommand,
  'elbv2:DescribeTargetGroups': elbv2.DescribeTargetGroupsCommand,
  'elbv2:DescribeTargetHealth': elbv2.DescribeTargetHealthCommand,
  'elbv2:ModifyListener': elbv2.ModifyListenerCommand,
  'elbv2:ModifyLoadBalancerAttributes': elbv2.ModifyLoadBalancerAttributesCommand,
  'elbv2:ModifyTargetGroup': elbv2.ModifyTargetGroupCommand,
  'elbv2:ModifyTargetGroupAttributes': elbv2.ModifyTargetGroupAttributesCommand,
  'elbv2:RegisterTargets': elbv2.RegisterTargetsCommand,
  'elbv2:RemoveTags': elbv2.RemoveTagsCommand,
  'elbv2:SetSecurityGroups': elbv2.SetSecurityGroupsCommand,
  'sts:AssumeRole': sts.AssumeRoleCommand,
  'sts:GetCallerIdentity': sts.GetCallerIdentityCommand,
};

export type Commands = typeof COMMANDS & typeof AUTO_SCALING_COMMANDS;
export type Action = keyof Commands;
export type InputOf<A extends Action> = InstanceType<Commands[A]>['input'];
export type OutputOf<A extends Action> = Awaited<
  ReturnType<ReturnType<InstanceType<Commands[A]>['resolveMiddleware']>>
>['output'];

/** What an IAM policy calls it. */
export function permissionFor(action: Action): string {
  return action.replace(/^elb(v2)?/, 'elasticloadbalancing');
}

/** One call, as data. */
export type Operation = { [A in Action]: { action: A; input: InputOf<A> } }[Action];
