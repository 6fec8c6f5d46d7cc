import { canonicalIp } from '../../../../config/ip.js';
import { PREFIX } from '../../annotations.js';
import { type ListenerInput, memberBodies, monitorBody, persistence, poolBody } from './bodies.js';
import { type DesiredPort, hasProblem } from './desired.js';
import { memberSteps, withSubnetsKept } from './members.js';
import { childName, withTags } from './names.js';
import type { MemberSpec, Monitor, MonitorSpec, PoolTree } from './resources.js';
import { MONITORS, type Named, NOT_YET, POOLS, settingSteps, type Step } from './steps.js';

/** The steps that make one port's pool, members and monitor right. OVN's monitors are planned apart. */
export function poolSteps(
  listenerInput: ListenerInput,
  port: DesiredPort,
  listenerId: string,
  pool: PoolTree | undefined,
): Step[] {
  const { desired, ovn } = listenerInput;
  const { algorithm, sticky, extraTags } = desired;
  const members = memberBodies(listenerInput, port);
  if (ovn && pool?.provisioning_status === 'PENDING_CREATE') return [POOLS.discard(pool)];
  if (pool?.protocol === port.poolProtocol) {
    const isSticky = pool.session_persistence?.type === 'SOURCE_IP';
    return [
      ...POOLS.repair(pool),
      ...settingSteps(POOLS, pool, {
        lb_algorithm: algorithm,
        session_persistence: isSticky === sticky ? undefined : persistence(sticky),
        tags: extraTags?.pool.length ? withTags(pool, extraTags.pool) : undefined,
      }),
      ...membersOn(listenerInput, pool, members),
      ...(ovn ? [] : monitorSteps(listenerInput, port, pool, pool.monitor)),
    ];
  }
  const future = { id: NOT_YET, name: childName('pool', port.index, listenerInput.name), members: [] };
  const reason = `the port ${port.protocol}/${port.port} has no pool`;
  return [
    ...(pool ? [POOLS.delete(pool, `its protocol is not ${port.poolProtocol}`)] : []),
    POOLS.create(future.name, { ...poolBody(listenerInput, port), listener_id: listenerId }, reason),
    ...membersOn(listenerInput, future, members),
    ...(ovn ? [] : monitorSteps(listenerInput, port, future, undefined)),
  ];
}

/** For an invalid Service. All that its annotations decide is unknown, so that stays as the pool has it. */
export function followNodesOnly(listenerInput: ListenerInput, port: DesiredPort, pool: PoolTree): Step[] {
  const { desired, ovn } = listenerInput;
  const [sample] = pool.members;
  const known = new Set(pool.members.map(({ address }) => canonicalIp(address)));
  const mayJoin = !hasProblem(desired, `${PREFIX}node-selector`);
  const wanted = memberBodies(listenerInput, port)
    .filter(({ address }) => mayJoin || known.has(canonicalIp(address)))
    .map((member): MemberSpec => {
      if (!sample) return member;
      const subnet_id = ovn?.backendSubnets?.get(member.address) ?? sample.subnet_id;
      return { ...member, subnet_id, monitor_port: sample.monitor_port };
    });
  const steps = membersOn(listenerInput, pool, wanted);
  // OVN can leave a pool so when it deletes another's monitor, and Octavia then takes no member for it.
  const isLocked = ovn && pool.provisioning_status === 'PENDING_UPDATE' && steps.length > 0;
  return [...(isLocked ? POOLS.repair(pool) : []), ...steps];
}

function membersOn(
  { desired, ovn }: ListenerInput,
  pool: Named & Pick<PoolTree, 'members'>,
  wanted: MemberSpec[],
): Step[] {
  const members = ovn ? withSubnetsKept(wanted, pool.members) : wanted;
  return memberSteps(pool, pool.members, members, desired.conf['provider-requires-serial-api-calls']);
}

export function monitorSteps(
  listenerInput: ListenerInput,
  port: DesiredPort,
  pool: Named,
  current: Monitor | undefined,
): Step[] {
  const wanted = port.monitor;
  if (current && wanted?.type === current.type) {
    const numbers = numbersOf(wanted);
    // All four are sent, since Octavia breaks on an update of a UDP monitor that lacks the delay.
    const updates = settingSteps(MONITORS, current, numbers).map(({ reason, diff }) =>
      MONITORS.update(current, numbers, reason, diff),
    );
    return updates.length > 0 ? updates : MONITORS.repair(current, numbers);
  }
  const steps: Step[] = [];
  if (current)
    steps.push(
      MONITORS.delete(current, wanted ? `its type is not ${wanted.type}` : 'health monitors are off for the Service'),
    );
  if (wanted) {
    const reason = `the port ${port.protocol}/${port.port} has no ${wanted.type} monitor`;
    const body = { ...monitorBody(listenerInput, port), pool_id: pool.id };
    steps.push(MONITORS.create(childName('monitor', port.index, listenerInput.name), body, reason));
  }
  return steps;
}

function numbersOf({ delay, timeout, max_retries, max_retries_down }: MonitorSpec): Record<string, number> {
  return { delay, timeout, max_retries, max_retries_down };
}
