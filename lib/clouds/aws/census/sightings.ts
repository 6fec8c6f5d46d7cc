import type * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import { type ClusterMarks, KEYS, type Sighting } from '../../../model/census.js';
import type { Config } from '../config.js';
import { seedOf } from '../discovery/marks.js';
import { ruleResource } from '../discovery/rules.js';
import { isLoadBalancerName, looksLikeNetworkGroup } from '../load-balancers/plan/names.js';
import {
  CLUSTER_UID_TAG,
  OTHER_CONTROLLER_TAG,
  SERVICE_NAME_TAG,
  SERVICE_UID_TAG,
} from '../load-balancers/plan/ownership.js';
import { KINDS, type SecurityGroup, type Tagged } from '../load-balancers/plan/resources.js';
import { isBareRuleFrom, isClientRule, markOf, MTU_MARK } from '../load-balancers/plan/rule-marks.js';
import type { Rule } from '../load-balancers/plan/rules.js';
import { CLUSTER_TAG_PREFIX, LEGACY_TAG, type Tags } from '../tags.js';
import type { Region } from './region.js';

export interface AwsSighting extends Sighting {
  /** The IDs of the load balancers that it is, or that use it. */
  balancers: string[];
}

/** A load balancer of the region. A Classic one and a Network one can have the same name. */
interface Balancer {
  id: string | undefined;
  name: string | undefined;
  groups: string[];
  /** Missing unless a CCM made it. */
  sighting: AwsSighting | undefined;
}

export function groupKey(name: string): string {
  return `group ${name}`;
}

/** Upstream's target group has no UID, and exists before a listener leads to it. */
export function targetGroupKey(vpc: string | undefined, service: string | undefined, port: number | undefined): string {
  return `target group ${vpc} ${service} ${port}`;
}

export function sightingsIn(region: Region, configs: Config[]): AwsSighting[] {
  const balancers = [
    ...region.networkBalancers.map((raw) => ({ kind: KINDS.network, id: raw.LoadBalancerArn, raw })),
    ...region.classicBalancers.map((raw) => ({
      kind: KINDS.classic,
      id: raw.LoadBalancerName,
      raw: { ...raw, VpcId: raw.VPCId },
    })),
  ].map(({ kind, id, raw }): Balancer => ({
    id,
    name: raw.LoadBalancerName,
    groups: raw.SecurityGroups ?? [],
    sighting: balancerOf(kind, id, raw, region),
  }));
  const groups = region.securityGroups
    .filter(({ id }) => configs.every(({ global }) => global.ElbSecurityGroup !== id))
    .flatMap((group) => groupOf(group, balancers) ?? []);
  const generated = new Map(groups.map((group) => [group.id, group]));
  return [
    ...balancers.flatMap(({ sighting }) => sighting ?? []),
    ...region.targetGroups.flatMap((raw) => targetGroupOf(raw, balancers, region) ?? []),
    ...region.securityGroups.flatMap((group) => rulesOn(group, balancers, generated)),
    ...groups,
  ];
}

function balancerOf(
  kind: Tagged['kind'],
  id: string | undefined,
  raw: Pick<elbv2.LoadBalancer, 'LoadBalancerName' | 'DNSName' | 'CreatedTime' | 'VpcId'>,
  region: Region,
): AwsSighting | undefined {
  const { LoadBalancerName: name = '', DNSName = '', CreatedTime, VpcId } = raw;
  const tags = region.tags.get(id);
  if (id === undefined || !tags || !namesAService(tags)) return undefined;
  return {
    ...marked({ kind, id, name, tags }, VpcId, [], [KEYS.service(seedOf(name)), KEYS.address(DNSName)]),
    balancers: [id],
    createdAt: CreatedTime?.getTime(),
  };
}

function targetGroupOf(raw: elbv2.TargetGroup, balancers: Balancer[], region: Region): AwsSighting | undefined {
  const { TargetGroupArn: id = '', TargetGroupName: name = '', LoadBalancerArns = [], VpcId, Port } = raw;
  const tags = region.tags.get(id);
  if (!tags || OTHER_CONTROLLER_TAG in tags) return undefined;
  // It can go on naming its load balancer for a while after that is deleted.
  const homes = homesAmong(balancers.filter((each) => LoadBalancerArns.includes(each.id ?? '')));
  if (!homes || (homes.length === 0 && !namesAService(tags))) return undefined;
  const isKnownByPort = homes.length === 0 && !(SERVICE_UID_TAG in tags);
  const keys = isKnownByPort ? [targetGroupKey(VpcId, tags[SERVICE_NAME_TAG], Port)] : [];
  return marked({ kind: KINDS.targetGroup, id, name, tags }, VpcId, homes, keys);
}

function groupOf(group: SecurityGroup, balancers: Balancer[]): AwsSighting | undefined {
  const classic = /^k8s-elb-(.*)$/.exec(group.name)?.[1] ?? '';
  const isClassic = isLoadBalancerName(classic);
  if (OTHER_CONTROLLER_TAG in group.tags || !(isClassic || looksLikeNetworkGroup(group))) return undefined;
  const homes = homesAmong(balancers.filter(({ groups }) => groups.includes(group.id)));
  if (!homes) return undefined;
  const sighting = marked(group, group.vpc, homes, [isClassic ? KEYS.service(seedOf(classic)) : groupKey(group.name)]);
  return { ...sighting, service: sighting.service ?? /\((\S+)\)$/.exec(group.description)?.[1] };
}

/** A rule has no tags, so it goes by the load balancer that its description names, or by the group that it admits. */
function rulesOn(group: SecurityGroup, balancers: Balancer[], generated: Map<string, AwsSighting>): AwsSighting[] {
  const cluster = { name: clusterIn(group.tags, group.vpc).name, network: group.vpc };
  function sightingOf(rule: Rule): AwsSighting | undefined {
    const resource = ruleResource(group, rule);
    const partOf = (whole: AwsSighting): AwsSighting => ({
      ...whole,
      ...resource,
      keys: [...whole.keys, KEYS.id(whole.id)],
      createdAt: undefined,
    });
    const admitted = generated.get(rule.source);
    if (admitted && isBareRuleFrom(rule, admitted.id)) return partOf(admitted);
    if (rule.description === MTU_MARK) {
      const clients = group.rules.filter((each) => isClientRule(each) && each.source === rule.source).map(sightingOf);
      if (!clients.every((client) => client !== undefined)) return undefined;
      const users = [...new Set(clients.flatMap((client) => client.balancers))];
      return { ...resource, cluster, keys: clients.flatMap(({ keys }) => keys), balancers: users };
    }
    const name = markOf(rule)?.balancer ?? '';
    if (!isLoadBalancerName(name)) return undefined;
    const homes = homesAmong(balancers.filter((each) => each.name === name));
    if (homes?.length === 0) return { ...resource, cluster, keys: [KEYS.service(seedOf(name))], balancers: [] };
    return homes?.[0] && partOf(homes[0]);
  }
  return group.rules.flatMap((rule) => sightingOf(rule) ?? []);
}

/** Undefined if a load balancer of the user's is among them. */
function homesAmong(balancers: Balancer[]): AwsSighting[] | undefined {
  const homes = balancers.map(({ sighting }) => sighting);
  return homes.every((home) => home !== undefined) ? homes : undefined;
}

function marked(
  { kind, id, name, tags }: Tagged,
  vpc: string | undefined,
  homes: AwsSighting[],
  keys: string[],
): AwsSighting {
  const [uid, [home]] = [tags[SERVICE_UID_TAG], homes];
  const own = clusterIn(tags, vpc);
  return {
    kind,
    id,
    name,
    service: tags[SERVICE_NAME_TAG] ?? home?.service,
    cluster: { ...own, name: own.name ?? home?.cluster.name },
    keys: [
      ...keys,
      ...(uid === undefined ? [] : [KEYS.service(uid)]),
      ...homes.flatMap((each) => [...each.keys, KEYS.id(each.id)]),
    ],
    balancers: homes.map((each) => each.id),
  };
}

/** aws-load-balancer-controller's names look like upstream's. */
function namesAService(tags: Tags): boolean {
  return (SERVICE_NAME_TAG in tags || SERVICE_UID_TAG in tags) && !(OTHER_CONTROLLER_TAG in tags);
}

/** What several clusters share has no one name. */
function clusterIn(tags: Tags, network: string | undefined): ClusterMarks {
  const [key, another] = Object.keys(tags).filter((each) => each.startsWith(CLUSTER_TAG_PREFIX));
  const name = another ? undefined : (key?.slice(CLUSTER_TAG_PREFIX.length) ?? tags[LEGACY_TAG]);
  return { uid: tags[CLUSTER_UID_TAG], name, network };
}
