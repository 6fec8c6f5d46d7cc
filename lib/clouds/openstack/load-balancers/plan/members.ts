import { canonicalIp } from '../../../../config/ip.js';
import { path } from '../../../../http/urls.js';
import type { Member, MemberSpec } from './resources.js';
import { Collection, listDiff, type Named, type Step } from './steps.js';

const DIFFER = 'its members differ from the Nodes';

/** Names are not compared: a write is never made merely to fix one. */
export function memberSteps(pool: Named, current: Member[], wanted: MemberSpec[], isSerial: boolean): Step[] {
  const members = wanted.map(({ name, address, protocol_port, subnet_id, monitor_port }) => ({
    name,
    address,
    protocol_port,
    subnet_id: subnet_id ?? undefined,
    monitor_port: monitor_port ?? undefined,
  }));
  const steps = isSerial ? oneByOne(pool, current, members) : inOneBatch(pool, current, members);
  return steps.map((step) => ({ ...step, purpose: 'follows-nodes' }));
}

/** OVN takes a member whose subnet has changed for another one, and then deletes both from Octavia. */
export function withSubnetsKept(wanted: MemberSpec[], current: Member[]): MemberSpec[] {
  const subnets = new Map(current.map((member) => [endpointOf(member), member.subnet_id]));
  return wanted.map((member) => ({ ...member, subnet_id: subnets.get(endpointOf(member)) ?? member.subnet_id }));
}

function inOneBatch({ id, name }: Named, current: Member[], members: MemberSpec[]): Step[] {
  const diff = listDiff('member', current.map(describeMember), members.map(describeMember));
  const batch: Step = {
    action: 'update',
    resource: { kind: 'pool', name: name || id, id },
    reason: DIFFER,
    diff,
    operation: { service: 'Octavia', method: 'PUT', path: path`/lbaas/pools/${id}/members`, body: { members } },
  };
  if (diff.length > 0) return [batch];
  const broken = current.find(({ provisioning_status }) => provisioning_status !== 'ACTIVE');
  return broken ? [{ ...batch, reason: `a member is in ${broken.provisioning_status}`, repairs: broken }] : [];
}

/** New members come before old ones go, so the pool is never emptier than it must be. */
function oneByOne(pool: Named, current: Member[], wanted: MemberSpec[]): Step[] {
  const members = new Collection('member', 'member', path`/pools/${pool.id}`);
  const existing = new Map(current.map((member) => [endpointOf(member), member]));
  const kept = new Set(wanted.map(endpointOf));
  return [
    ...wanted.flatMap((spec) => {
      const member = existing.get(endpointOf(spec));
      if (!member) return members.create(spec.name, spec, DIFFER);
      if (describeMember(member) === describeMember(spec)) return members.repair(member);
      return members.update(member, { monitor_port: spec.monitor_port ?? null }, 'it is probed on the wrong port');
    }),
    ...current.filter((member) => !kept.has(endpointOf(member))).map((member) => members.delete(member, DIFFER)),
  ];
}

function endpointOf({ address, protocol_port }: MemberSpec): string {
  const host = canonicalIp(address) ?? address;
  return `${host.includes(':') ? `[${host}]` : host}:${protocol_port}`;
}

function describeMember(member: MemberSpec): string {
  return `${endpointOf(member)}${member.monitor_port ? ` (probed on ${member.monitor_port})` : ''}`;
}
