import type { RouteTable } from '@aws-sdk/client-ec2';
import type { ObservedResources } from '../discovery/parts.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import { isLoadBalancerName } from '../load-balancers/plan/names.js';
import type { Session } from '../session.js';

/** What is in every VPC of the region. It has the tags of what is named as upstream names things. */
export interface Region extends ObservedResources {
  routeTables: RouteTable[];
}

export async function readRegion(session: Session): Promise<Region> {
  const inventory = new Inventory(session);
  const [networkBalancers, classicBalancers, targetGroups, securityGroups, tablePages] = await Promise.all([
    inventory.networkBalancers({ PageSize: 400 }),
    inventory.classicBalancers({ PageSize: 400 }),
    inventory.targetGroups({ PageSize: 400 }),
    inventory.securityGroups({ MaxResults: 1000 }),
    session.pages('ec2:DescribeRouteTables', { MaxResults: 100 }),
  ]);
  const [classicTags, otherTags] = await Promise.all([
    inventory.tags(
      'elb',
      classicBalancers.map(({ LoadBalancerName = '' }) => LoadBalancerName).filter(isLoadBalancerName),
    ),
    inventory.tags('elbv2', [
      ...networkBalancers
        .filter(({ LoadBalancerName = '' }) => isLoadBalancerName(LoadBalancerName))
        .map(({ LoadBalancerArn = '' }) => LoadBalancerArn),
      ...targetGroups
        .filter(({ TargetGroupName = '' }) => TargetGroupName.startsWith('k8s-'))
        .map(({ TargetGroupArn = '' }) => TargetGroupArn),
    ]),
  ]);
  return {
    networkBalancers,
    classicBalancers,
    targetGroups,
    securityGroups,
    routeTables: tablePages.flatMap(({ RouteTables = [] }) => RouteTables),
    tags: new Map([...classicTags, ...otherTags]),
  };
}

export function inVpc(region: Region, vpc: string): Region {
  return {
    networkBalancers: region.networkBalancers.filter(({ VpcId }) => VpcId === vpc),
    classicBalancers: region.classicBalancers.filter(({ VPCId = vpc }) => VPCId === vpc),
    targetGroups: region.targetGroups.filter(({ VpcId }) => VpcId === vpc),
    securityGroups: region.securityGroups.filter((group) => group.vpc === vpc),
    routeTables: region.routeTables.filter(({ VpcId }) => VpcId === vpc),
    tags: region.tags,
  };
}
