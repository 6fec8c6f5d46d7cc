import { canonicalCidr, cidrContains, familyOf } from '../../../../config/ip.js';
import { path } from '../../../../http/urls.js';
import { groupBy } from '../../../../model/collections.js';
import type { ObjectRef } from '../../../../model/objects.js';
import { type CloudChange, createdOnce } from '../../../../model/plan.js';
import { PREFIX } from '../../annotations.js';
import { fixedIpOf, type Port, portUpdate } from '../../ports.js';
import { serverIdOf } from '../../provider-id.js';
import type { Call } from '../../session.js';
import type { Found } from '../observe/index.js';
import { type Desired, everyone, hasProblem } from './desired.js';
import type { PlanResult } from './input.js';
import { hasOurTags, identityTags, withTags } from './names.js';
import { KINDS, type Rule, type SecurityGroup, ENTRY_KEYS } from './resources.js';
import { listDiff, type Step } from './steps.js';

/** A Service's group is proven its own by the Service's UID in its name. */

export interface PortEdit {
  port: Port;
  group: SecurityGroup;
  attach: boolean;
  /** The group itself is to go, rather than following the Nodes. */
  removes?: boolean;
}

export type GroupPlan = Required<Pick<PlanResult, 'steps' | 'portEdits'>>;

const MEMBER_SUBNET_KEYS = ['class', 'subnet-id', 'member-subnet-id'].map((key) => PREFIX + key);

/** `keepsClientAddress`: the members see the clients' addresses, as with OVN, rather than the load balancer's. */
export function planSecurityGroup(desired: Desired, found: Found, keepsClientAddress: boolean): GroupPlan {
  if (!desired.conf['manage-security-groups'])
    return removeGroups(found.securityGroups, found, 'manage-security-groups is off');
  const isValid = desired.problems.length === 0;
  const [group, ...duplicates] = found.securityGroups;
  if (!group) return { steps: isValid ? [creation(desired)] : [], portEdits: [] };

  const wanted = wantedRules(desired, found, keepsClientAddress);
  const steps = [...markSteps(desired, group), ...(wanted ? ruleSteps(group, wanted, isValid) : [])];
  const portEdits = membership(desired, found, group);
  if (steps.length + portEdits.length > 0) return { steps, portEdits };
  return removeGroups(duplicates, found, 'the Service has another');
}

export function removeGroups(groups: SecurityGroup[], { ports }: Found, reason: string): GroupPlan {
  const plan: GroupPlan = { steps: [], portEdits: [] };
  for (const group of groups) {
    const using = ports.filter((port) => port.security_groups?.includes(group.id));
    plan.portEdits.push(...using.map((port) => ({ port, group, attach: false, removes: true })));
    // Old releases of upstream tagged each port with the group's ID.
    for (const port of using.filter(({ tags }) => tags?.includes(group.id))) {
      const operation = neutron('DELETE', path`/ports/${port.id}/tags/${group.id}`);
      plan.steps.push({
        action: 'update',
        resource: portResource(port),
        reason,
        diff: [`- tag ${group.id}`],
        operation,
      });
    }
    if (using.length === 0)
      plan.steps.push(onGroup(group, 'delete', reason, [], neutron('DELETE', path`/security-groups/${group.id}`)));
  }
  return plan;
}

/**
 * The edits to make in the same round as `steps`, and before them. A new member drops its share of the traffic until its
 * port has the group. After a failure the members go first, so that a port that takes no write holds up no other Node.
 */
export function editsBeside(steps: Step[], edits: PortEdit[], { lastFailure }: Desired): PortEdit[] {
  if (steps.length === 0) return edits;
  const mayGoFirst = !lastFailure && steps.every(({ purpose }) => purpose === 'follows-nodes');
  return mayGoFirst ? edits.filter(({ attach }) => attach) : [];
}

/** One write per port, since writes that are conditional on the same revision would refuse each other. */
export function portChanges(edits: (PortEdit & { owner: ObjectRef })[]): CloudChange<Call>[] {
  return [...groupBy(edits, ({ port }) => port.id).values()].map((some) => {
    const { port } = some[0];
    const groups = new Set(port.security_groups);
    for (const { group, attach } of some) groups[attach ? 'add' : 'delete'](group.id);
    return {
      target: 'cloud',
      action: 'update',
      resource: portResource(port),
      owners: [...new Set(some.map(({ owner }) => owner))],
      reason: "a Service's security group belongs on its members' ports, and only there",
      diff: some.map(({ group, attach }) => `${attach ? '+' : '-'} security group ${group.name}`),
      effects: some.some(({ removes }) => removes) ? ['removes'] : undefined,
      operation: portUpdate(port, { security_groups: [...groups] }),
    };
  });
}

function creation({ names }: Desired): Step {
  const security_group = { name: names.securityGroup, description: names.securityGroupDescription };
  return {
    action: 'create',
    resource: { kind: KINDS.securityGroup, name: names.securityGroup },
    reason: 'the Service has no security group',
    operation: neutron('POST', '/security-groups', { security_group }),
    once: createdOnce(ENTRY_KEYS.securityGroup),
  };
}

function markSteps({ names, owned }: Desired, group: SecurityGroup): Step[] {
  if (owned[ENTRY_KEYS.securityGroup]?.origin !== 'created' || hasOurTags(group, names)) return [];
  const tags = withTags(group, identityTags(names));
  const operation = neutron('PUT', path`/security-groups/${group.id}/tags`, { tags });
  return [
    onGroup(group, 'update', 'it does not yet name its cluster', listDiff('tag', group.tags ?? [], tags), operation),
  ];
}

/** Undefined while the subnet or the source ranges are unknown. */
function wantedRules(desired: Desired, { memberCidr }: Found, keepsClientAddress: boolean): Rule[] | undefined {
  const sources = keepsClientAddress ? desired.sourceRanges : memberCidr && [memberCidr];
  if (!memberCidr || !sources || hasProblem(desired, ...MEMBER_SUBNET_KEYS)) return undefined;
  const rule = (protocol: string, port: number, cidr: string): Rule => ({
    direction: 'ingress',
    ethertype: familyOf(cidr),
    protocol: protocol.toLowerCase(),
    port_range_min: port,
    port_range_max: port,
    remote_ip_prefix: cidr,
  });
  const { healthCheckNodePort } = desired.service.spec;
  return [
    ...desired.ports.flatMap(({ protocol, nodePort }) =>
      nodePort ? sources.map((cidr) => rule(protocol, nodePort, cidr)) : [],
    ),
    ...(healthCheckNodePort ? [rule('TCP', healthCheckNodePort, memberCidr)] : []),
  ];
}

/** A rule that only narrows comes before the one it replaces goes, so allowed clients are never cut off. */
function ruleSteps(group: SecurityGroup, wanted: Rule[], mayOpen: boolean): Step[] {
  const current = group.security_group_rules;
  const [had, has] = [current, wanted].map((rules) => new Set(rules.map(describeRule)));
  const missing = wanted.filter((rule) => !had?.has(describeRule(rule)));
  const narrows = (rule: Rule): boolean =>
    current.some((old) => targetOf(old) === targetOf(rule) && cidrContains(sourceOf(old), sourceOf(rule)));
  // A new node port is followed like a new Node, if it lets in no one new.
  const isKnownSource = (rule: Rule): boolean =>
    current.some((old) => old.direction === 'ingress' && cidrContains(sourceOf(old), sourceOf(rule)));
  const reason = "its rules differ from the Service's node ports";
  const addition = (rules: Rule[]): Step[] => {
    if (rules.length === 0) return [];
    const security_group_rules = rules.map((rule) => ({ ...rule, security_group_id: group.id }));
    const diff = rules.map((rule) => `+ ${describeRule(rule)}`);
    return [onGroup(group, 'update', reason, diff, neutron('POST', '/security-group-rules', { security_group_rules }))];
  };
  return [
    ...addition(missing.filter(narrows)),
    ...current
      .filter((rule) => !has?.has(describeRule(rule)))
      .map((rule): Step => ({
        action: 'delete',
        effects: ['narrows'],
        resource: { kind: 'security group rule', name: describeRule(rule), id: rule.id },
        reason: `${group.name} is only for the Service's node ports`,
        operation: neutron('DELETE', path`/security-group-rules/${rule.id}`),
      })),
    ...addition(missing.filter((rule) => !narrows(rule) && (mayOpen || isKnownSource(rule)))),
  ];
}

function membership(desired: Desired, { ports }: Found, group: SecurityGroup): PortEdit[] {
  const addresses = new Map(desired.backends.map((backend) => [serverIdOf(backend), backend.address]));
  const memberAddresses = new Set(desired.backends.map(({ address }) => address));
  const mayJoin = !hasProblem(desired, `${PREFIX}node-selector`);
  return ports.flatMap((port): PortEdit[] => {
    if (port.security_groups?.includes(group.id)) {
      const isInUse =
        addresses.has(port.device_id) || port.fixed_ips.some(({ ip_address }) => memberAddresses.has(ip_address));
      return isInUse ? [] : [{ port, group, attach: false }];
    }
    const address = addresses.get(port.device_id);
    const isMember = address !== undefined && fixedIpOf(port, address) !== undefined;
    return isMember && mayJoin && port.port_security_enabled !== false ? [{ port, group, attach: true }] : [];
  });
}

function sourceOf({ remote_ip_prefix, ethertype }: Rule): string {
  return canonicalCidr(remote_ip_prefix ?? '') ?? everyone(ethertype === 'IPv6' ? 'IPv6' : 'IPv4');
}

function targetOf({ direction, protocol, port_range_min: min, port_range_max: max }: Rule): string {
  return `${direction} ${protocol?.toLowerCase() ?? 'any'}/${min === max ? (min ?? 'any') : `${min}-${max}`}`;
}

function describeRule(rule: Rule): string {
  return `${targetOf(rule)} ${rule.direction === 'ingress' ? 'from' : 'to'} ${rule.remote_group_id ?? sourceOf(rule)}`;
}

function onGroup(
  { id, name }: SecurityGroup,
  action: Step['action'],
  reason: string,
  diff: string[],
  operation: Call,
): Step {
  return { action, resource: { kind: KINDS.securityGroup, name, id }, reason, diff, operation };
}

function portResource({ id, fixed_ips }: Port): Step['resource'] {
  return { kind: 'port', name: fixed_ips[0]?.ip_address ?? id, id };
}

function neutron(method: Call['method'], where: string, body?: object): Call {
  return { service: 'Neutron', method, path: where, body };
}
