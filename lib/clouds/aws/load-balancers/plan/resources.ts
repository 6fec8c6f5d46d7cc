import type * as elb from '@aws-sdk/client-elastic-load-balancing';
import type * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Tags } from '../../tags.js';
import type { Rule } from './rules.js';

/** What was read from AWS. `id` is what calls name a resource by. */

export const KINDS = {
  network: 'network load balancer',
  classic: 'classic load balancer',
  targetGroup: 'target group',
  securityGroup: 'security group',
} as const;

export interface Tagged {
  kind: (typeof KINDS)[keyof typeof KINDS];
  name: string;
  id: string;
  tags: Tags;
}

/** What Network and Classic load balancers have in common. */
export interface Balancer extends Tagged {
  vpc: string | undefined;
  hostname: string | undefined;
  isInternal: boolean;
  subnets: string[];
  groups: string[];
}

export interface NetworkBalancer extends Balancer {
  raw: elbv2.LoadBalancer;
  listeners: elbv2.Listener[];
  attributes: Tags;
}

export interface ClassicBalancer extends Balancer {
  raw: elb.LoadBalancerDescription;
  attributes: elb.LoadBalancerAttributes;
}

export interface TargetGroup extends Tagged {
  raw: elbv2.TargetGroup;
  /** Without those that are draining. */
  targets: elbv2.TargetDescription[];
  /** Read only if the Service sets any. */
  attributes: Tags;
}

export interface SecurityGroup extends Tagged {
  description: string;
  vpc?: string;
  rules: Rule[];
}

/** The parts that are one Service's. */
export interface Found {
  network?: NetworkBalancer;
  classic?: ClassicBalancer;
  targetGroups: TargetGroup[];
  /** Generated for it, by us or by upstream. */
  securityGroups: SecurityGroup[];
}

export function isProtected({ attributes }: Pick<NetworkBalancer, 'attributes'>): boolean {
  return attributes['deletion_protection.enabled'] === 'true';
}

export function partsOf({ network, classic, targetGroups, securityGroups }: Found): Tagged[] {
  return [network, classic, ...targetGroups, ...securityGroups].filter((part) => part !== undefined);
}

export function resourceOf({ kind, name, id }: Tagged): { kind: string; name: string; id: string } {
  return { kind, name, id };
}

export function entryKeyOf({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}
