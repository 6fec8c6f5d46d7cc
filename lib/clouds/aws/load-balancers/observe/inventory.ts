import type * as elb from '@aws-sdk/client-elastic-load-balancing';
import type * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import { chunks } from '../../../../model/collections.js';
import { unlessNotFound } from '../../../../model/errors.js';
import type { InputOf } from '../../actions.js';
import type { Network } from '../../network.js';
import type { Session } from '../../session.js';
import { fromTagList, type Tags } from '../../tags.js';
import {
  type ClassicBalancer,
  KINDS,
  type NetworkBalancer,
  type SecurityGroup,
  type TargetGroup,
} from '../plan/resources.js';
import { rulesOf } from '../plan/rules.js';

/** The most names or ARNs that one call may give. */
export const DESCRIBE_BATCH = 20;

/** Load balancers cannot be filtered by tag, so one list of each kind serves all Services. */
export interface Lists {
  networkBalancers: elbv2.LoadBalancer[];
  classicBalancers: elb.LoadBalancerDescription[];
  targetGroups: elbv2.TargetGroup[];
  securityGroups: SecurityGroup[];
}

/** The reads of load balancers and their parts. A query by name or ID that is not found gives an empty list. */
export class Inventory {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** The whole region's, but only the VPC's security groups. */
  async lists(network: Network): Promise<Lists> {
    const [networkBalancers, classicBalancers, targetGroups, securityGroups] = await Promise.all([
      this.networkBalancers({ PageSize: 400 }),
      this.classicBalancers({ PageSize: 400 }),
      this.targetGroups({ PageSize: 400 }),
      this.securityGroupsIn(network),
    ]);
    return { networkBalancers, classicBalancers, targetGroups, securityGroups };
  }

  async networkBalancers(query: InputOf<'elbv2:DescribeLoadBalancers'>): Promise<elbv2.LoadBalancer[]> {
    const pages = await unlessNotFound(this.#session.pages('elbv2:DescribeLoadBalancers', query));
    return pages?.flatMap(({ LoadBalancers = [] }) => LoadBalancers) ?? [];
  }

  async classicBalancers(query: InputOf<'elb:DescribeLoadBalancers'>): Promise<elb.LoadBalancerDescription[]> {
    const pages = await unlessNotFound(this.#session.pages('elb:DescribeLoadBalancers', query));
    return pages?.flatMap(({ LoadBalancerDescriptions = [] }) => LoadBalancerDescriptions) ?? [];
  }

  async targetGroups(query: InputOf<'elbv2:DescribeTargetGroups'>): Promise<elbv2.TargetGroup[]> {
    const pages = await unlessNotFound(this.#session.pages('elbv2:DescribeTargetGroups', query));
    return pages?.flatMap(({ TargetGroups = [] }) => TargetGroups) ?? [];
  }

  securityGroupsIn({ inVpc }: Network): Promise<SecurityGroup[]> {
    return this.securityGroups({ Filters: [inVpc], MaxResults: 1000 });
  }

  async securityGroups(query: InputOf<'ec2:DescribeSecurityGroups'>): Promise<SecurityGroup[]> {
    const pages = await unlessNotFound(this.#session.pages('ec2:DescribeSecurityGroups', query));
    return (pages ?? [])
      .flatMap(({ SecurityGroups = [] }) => SecurityGroups)
      .map(({ GroupId = '', GroupName = '', Description = '', VpcId, Tags, IpPermissions = [] }) => ({
        kind: KINDS.securityGroup,
        id: GroupId,
        name: GroupName,
        description: Description,
        vpc: VpcId,
        tags: fromTagList(Tags),
        rules: IpPermissions.flatMap(rulesOf),
      }));
  }

  /** By ARN, or by name for Classic load balancers. What has vanished is left out. */
  async tags(api: 'elb' | 'elbv2', ids: string[]): Promise<Map<string | undefined, Tags>> {
    const read = async (batch: string[]): Promise<[string | undefined, Tags][]> => {
      const described = await unlessNotFound(this.#describeTags(api, batch));
      if (described || batch.length === 1) return described ?? [];
      // One that is gone fails the whole call.
      return (await Promise.all(batch.map((id) => read([id])))).flat();
    };
    return new Map((await Promise.all(chunks([...new Set(ids)], DESCRIBE_BATCH).map(read))).flat());
  }

  async targets(TargetGroupArn: string): Promise<elbv2.TargetDescription[]> {
    const { TargetHealthDescriptions = [] } = await this.#session.read('elbv2:DescribeTargetHealth', {
      TargetGroupArn,
    });
    return TargetHealthDescriptions.flatMap(({ Target, TargetHealth }) =>
      Target && TargetHealth?.State !== 'draining' ? [Target] : [],
    );
  }

  async networkBalancer(raw: elbv2.LoadBalancer, tags: Tags): Promise<NetworkBalancer> {
    const { LoadBalancerArn = '', LoadBalancerName = '', AvailabilityZones = [], SecurityGroups = [] } = raw;
    const [pages, { Attributes }] = await Promise.all([
      this.#session.pages('elbv2:DescribeListeners', { LoadBalancerArn }),
      this.#session.read('elbv2:DescribeLoadBalancerAttributes', { LoadBalancerArn }),
    ]);
    return {
      kind: KINDS.network,
      id: LoadBalancerArn,
      name: LoadBalancerName,
      tags,
      raw,
      vpc: raw.VpcId,
      hostname: raw.DNSName,
      isInternal: raw.Scheme === 'internal',
      subnets: AvailabilityZones.flatMap(({ SubnetId }) => SubnetId ?? []),
      groups: SecurityGroups,
      listeners: pages.flatMap(({ Listeners = [] }) => Listeners),
      attributes: fromTagList(Attributes),
    };
  }

  async classicBalancer(raw: elb.LoadBalancerDescription, tags: Tags): Promise<ClassicBalancer> {
    const { LoadBalancerName = '', Subnets = [], SecurityGroups = [] } = raw;
    const reply = await this.#session.read('elb:DescribeLoadBalancerAttributes', { LoadBalancerName });
    return {
      kind: KINDS.classic,
      id: LoadBalancerName,
      name: LoadBalancerName,
      tags,
      raw,
      vpc: raw.VPCId,
      hostname: raw.DNSName,
      isInternal: raw.Scheme === 'internal',
      subnets: Subnets,
      groups: SecurityGroups,
      attributes: reply.LoadBalancerAttributes ?? {},
    };
  }

  async targetGroup(
    raw: elbv2.TargetGroup,
    tags: Tags,
    needs: { targets: boolean; attributes: boolean },
  ): Promise<TargetGroup> {
    const { TargetGroupArn = '', TargetGroupName = '' } = raw;
    const [targets, reply] = await Promise.all([
      needs.targets ? this.targets(TargetGroupArn) : [],
      needs.attributes ? this.#session.read('elbv2:DescribeTargetGroupAttributes', { TargetGroupArn }) : undefined,
    ]);
    const attributes = fromTagList(reply?.Attributes);
    return { kind: KINDS.targetGroup, id: TargetGroupArn, name: TargetGroupName, tags, raw, targets, attributes };
  }

  async #describeTags(api: 'elb' | 'elbv2', ids: string[]): Promise<[string | undefined, Tags][]> {
    if (api === 'elb') {
      const { TagDescriptions = [] } = await this.#session.read('elb:DescribeTags', { LoadBalancerNames: ids });
      return TagDescriptions.map(({ LoadBalancerName, Tags }) => [LoadBalancerName, fromTagList(Tags)]);
    }
    const { TagDescriptions = [] } = await this.#session.read('elbv2:DescribeTags', { ResourceArns: ids });
    return TagDescriptions.map(({ ResourceArn, Tags }) => [ResourceArn, fromTagList(Tags)]);
  }
}
