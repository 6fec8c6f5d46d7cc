import { randomBytes } from 'node:crypto';
import type * as ec2 from '@aws-sdk/client-ec2';
import type * as elb from '@aws-sdk/client-elastic-load-balancing';
import type * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Clock } from '../../../lib/model/clock.js';
import { documentedPermissions } from '../../support/aws/actions.js';
import type { Image } from './lag.js';

export const ACCOUNT_ID = '123456789012';
export const REGION = 'us-east-1';

export interface AwsOptions {
  clock: Clock;
  /** The ID that STS gives. Clusters that get the same one take turns at full reads. */
  accountId?: string;
  /** How long a new load balancer, target group or security group reads as missing. */
  visibleAfterMs?: number;
  /** How long the product's reads go on showing what it has edited or deleted. Default: one second. */
  lagMs?: number;
  /** How long a deleted load balancer goes on holding its security groups and Elastic IPs. */
  releaseAfterMs?: number;
  /** Caps every page, so that a client that does not follow them misses something. */
  pageSize?: number;
  /** Caps only the pages of ELBv2's lists of the whole account, as if it held many more load balancers. */
  accountPageSize?: number;
  /** Enforces the token buckets. */
  throttles?: boolean;
  quotas?: Partial<Account['quotas']>;
}

export class AwsFault extends Error {
  constructor(
    readonly code: string,
    message = code,
    readonly status = 400,
  ) {
    super(message);
  }
}

export function refuse(code: string, message?: string): never {
  throw new AwsFault(code, message);
}

export function newId(prefix: string): string {
  return `${prefix}-${randomBytes(9).toString('hex').slice(1)}`;
}

export type Tag = { Key?: string; Value?: string };
type Kept<Shape> = Shape & { Tags: Tag[]; createdAt?: number };
export type Rule = { IpProtocol: string; FromPort?: number; ToPort?: number; source: string; Description?: string };

/** One account in one region. Resources are kept in the SDK's shapes; fields in lower case are never sent. */
export class Account {
  readonly vpcs = new Map<string, Kept<ec2.Vpc>>();
  readonly subnets = new Map<string, Kept<ec2.Subnet>>();
  readonly routeTables = new Map<string, Kept<ec2.RouteTable>>();
  readonly instances = new Map<
    string,
    Kept<ec2.Instance> & { terminatedAt?: number; stopsAt?: number; networkNodes?: string[] }
  >();
  readonly interfaces: ec2.NetworkInterface[] = [];
  readonly addresses = new Map<string, ec2.Address>();
  readonly groups = new Map<string, Kept<ec2.SecurityGroup> & { rules: Rule[] }>();
  readonly classic = new Map<string, Kept<elb.LoadBalancerDescription> & { attributes: elb.LoadBalancerAttributes }>();
  readonly network = new Map<string, Kept<elbv2.LoadBalancer> & { attributes: Tag[]; request: string }>();
  readonly listeners = new Map<string, Kept<elbv2.Listener> & { request: string }>();
  readonly targetGroups = new Map<
    string,
    Kept<elbv2.TargetGroup> & { attributes: Tag[]; request: string; drainedAt: Map<string, number> }
  >();
  /** What IAM allows the product. Every test runs under the manual's policy, unless it takes from that. */
  readonly allowed = new Set(documentedPermissions());
  /** What lagging reads show, oldest first. */
  images: Image[] = [];
  /** Instances that stay `stopping` for good. */
  readonly neverStopping = new Set<string>();
  /** Zones whose instances cannot be described. */
  readonly downZones = new Set<string>();
  readonly quotas;
  readonly options: AwsOptions;
  private readonly heldUntil = new Map<string, number>();

  constructor(options: AwsOptions) {
    this.options = options;
    this.quotas = { rules: 60, network: 50, classic: 20, listeners: 50, targets: 500, ...options.quotas };
  }

  get now(): number {
    return this.options.clock.now();
  }

  /** What reads can see. Writes see everything. */
  visible<Item extends { createdAt?: number }>(items: Map<string, Item>): Map<string, Item> {
    const before = this.now - (this.options.visibleAfterMs ?? 0);
    return new Map([...items].filter(([, { createdAt = 0 }]) => createdAt <= before));
  }

  releaseLater(ids: (string | undefined)[] = []): void {
    for (const id of ids) this.heldUntil.set(id ?? '', this.now + (this.options.releaseAfterMs ?? 0));
  }

  isHeld(id: string): boolean {
    return (this.heldUntil.get(id) ?? 0) > this.now;
  }

  page<Item>(items: Item[], token: string | undefined, size = Infinity): { items: Item[]; next?: string } {
    const start = Number(token ?? 0);
    const end = start + Math.min(size, this.options.pageSize ?? Infinity);
    return { items: items.slice(start, end), next: end < items.length ? String(end) : undefined };
  }
}

export function find<Item>(items: Map<string, Item>, id: string | undefined, code: string): Item {
  return items.get(id ?? '') ?? refuse(code, `'${id}' does not exist`);
}

export function merged(current: Tag[], added: Tag[] = []): Tag[] {
  return [...current.filter(({ Key }) => !added.some((tag) => tag.Key === Key)), ...added];
}

export function withTags(current: Tag[], added: Tag[] = []): Tag[] {
  if (added.some(({ Key = '', Value = '' }) => !/^(?!aws:).{1,128}$/.test(Key) || Value.length > 256))
    refuse('ValidationError', 'A tag is malformed');
  const tags = merged(current, added);
  return tags.length > 50 ? refuse('TooManyTags') : tags;
}

export function checkName(name = ''): void {
  if (!/^(?!internal-)[a-z\d]([a-z\d-]{0,30}[a-z\d])?$/i.test(name)) refuse('ValidationError', `Bad name '${name}'`);
}

export function checkBatch(items: unknown[] = []): void {
  if (items.length > 20) refuse('ValidationError', 'At most 20 resources can be described at a time');
}

/** A load balancer's subnets: all known, and one per zone. */
export function zonedSubnets(account: Account, ids: (string | undefined)[]) {
  const subnets = ids.map((id) => find(account.subnets, id, 'SubnetNotFound'));
  if (subnets.length === 0) refuse('ValidationError', 'At least one subnet must be specified');
  if (new Set(subnets.map((subnet) => subnet.AvailabilityZone)).size < subnets.length)
    refuse('InvalidConfigurationRequest', 'A load balancer cannot have two subnets in one Availability Zone');
  return subnets;
}

export function checkGroups(account: Account, ids: string[] = []): void {
  for (const id of ids) find(account.groups, id, 'InvalidSecurityGroup');
}

/** Only this account's certificates exist. */
export function checkCertificate(arn: string | undefined): void {
  if (!arn) refuse('ValidationError', 'A secure listener needs a certificate');
  if (!arn.includes(ACCOUNT_ID)) refuse('CertificateNotFound', `Certificate '${arn}' not found`);
}
