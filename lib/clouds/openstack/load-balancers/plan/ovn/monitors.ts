import type { Event } from '../../../../../model/plan.js';
import { PREFIX } from '../../../annotations.js';
import type { ListenerInput } from '../bodies.js';
import type { PlanInput } from '../input.js';
import { type PortParts, partsByPort } from '../listeners.js';
import { withTags } from '../names.js';
import { type Attachment, poolsOf } from '../ownership.js';
import { monitorSteps } from '../pools.js';
import type { Monitor, PoolTree } from '../resources.js';
import { listDiff, MONITORS, POOLS, type Step } from '../steps.js';
import { isOvn, mayHaveFragileMonitors } from './provider.js';

/**
 * OVN has one record for all of a load balancer's pools of one protocol, and drops a monitored port's traffic unless it
 * probes the members. With the provider's release 3.0.0:
 *
 * - a monitor in ERROR probes nothing, and an update turns it ACTIVE all the same;
 * - deleting one monitor stops the probes of the others in its record;
 * - deleting a pool leaves its monitor in the record;
 * - a new listener in a record that has a monitor leaves the load balancer pending for good;
 * - so does any write to a monitor that only Octavia knows of, which is what a one-call create makes.
 */

/** On a pool whose monitor failed. Each further try would drop its traffic again, so a person decides. */
const FAILED_TAG = 'outrigger-monitor-failed';
const ANNOTATION = `${PREFIX}enable-health-monitor`;

type Monitored = PoolTree & { monitor: Monitor };

export interface MonitorPlan {
  /** Before any listener or pool is made or deleted. */
  first: Step[];
  /** Once every listener is there. */
  last: Step[];
  warnings: Event[];
}

/** Empty on other providers, whose monitors are planned with their pools. */
export function planOvnMonitors(
  input: PlanInput,
  listenerInput: ListenerInput,
  attachment: Attachment,
  isValid: boolean,
): MonitorPlan {
  if (!isOvn(attachment.loadBalancer)) return { first: [], last: [], warnings: [] };
  const ports = partsByPort(input.desired, attachment);
  // An invalid Service's annotations are unknown, so it keeps the monitors of the ports that it keeps.
  const kept = ports.flatMap(({ port, pool }) =>
    pool?.monitor?.provisioning_status === 'ACTIVE' && (!isValid || port.monitor?.type === pool.monitor.type)
      ? [pool]
      : [],
  );
  const gaining = isValid && isFragile(input) ? ports.filter(({ listener }) => !listener) : [];
  const protocols = gaining.map(({ port }) => port.protocol);
  const hasRival = ({ port }: PortParts): boolean => rivalOf(input, attachment, port.protocol) !== undefined;
  return {
    first: monitorRemovals(input, attachment, kept, protocols),
    last: isValid ? ports.flatMap((parts) => lastSteps(listenerInput, parts, hasRival(parts))) : [],
    warnings: isValid ? ports.flatMap((parts) => warningOn(parts, hasRival(parts)) ?? []) : [],
  };
}

/**
 * Deletes the Service's monitors, except on the pools in `kept`. Those go too, to be made again, where another of their
 * protocol goes or that protocol is `gaining` a listener. They go first, so they are never left without probes.
 */
export function monitorRemovals(
  input: PlanInput,
  attachment: Attachment,
  kept: PoolTree[] = [],
  gaining: string[] = [],
): Step[] {
  if (!isOvn(attachment.loadBalancer)) return [];
  const monitored = poolsOf(attachment)
    .filter(hasMonitorInOvn)
    .filter(({ protocol }) => !rivalOf(input, attachment, protocol));
  const doomed = monitored.filter((pool) => !kept.includes(pool));
  const disturbed = new Set([...gaining, ...doomed.map(({ protocol }) => protocol)]);
  const bystanders = monitored.filter((pool) => kept.includes(pool) && disturbed.has(pool.protocol));
  const steps = [
    ...bystanders.flatMap((pool) => removal(pool, 'OVN needs it made again after a change to another port')),
    ...doomed.flatMap((pool) =>
      pool.monitor.provisioning_status === 'ERROR'
        ? [...marking(pool, true), ...removal(pool, 'it is in ERROR, and OVN drops the traffic that it cannot check')]
        : removal(pool, 'the Service no longer asks for it'),
    ),
  ];
  return steps.map((step) => ({ ...step, purpose: 'closes' }));
}

/** Why a listener that the Service lacks cannot be added. */
export function listenerProblems(input: PlanInput, attachment: Attachment): string[] {
  return partsByPort(input.desired, attachment).flatMap(({ port: { protocol, port }, listener }) => {
    const rival = listener ? undefined : rivalOf(input, attachment, protocol);
    if (!rival) return [];
    return `The port ${protocol}/${port} cannot be added while the load balancer has the health monitor ${rival.name || rival.id}, which is not this Service's: the provider ovn of this OpenStack release may then hang for good. Set ${ANNOTATION} to "false" on that monitor's Service until the port is added, or use another load balancer.`;
  });
}

/** Whether OVN has the pool's monitor too. Only then has the provider reported on the members' health. */
export function hasMonitorInOvn(pool: PoolTree): pool is Monitored {
  const status = pool.monitor?.provisioning_status;
  const isReported = pool.members.some(({ operating_status = '' }) => ['ONLINE', 'ERROR'].includes(operating_status));
  return status === 'ACTIVE' || (status === 'ERROR' && isReported);
}

function isFragile({ found }: PlanInput): boolean {
  return mayHaveFragileMonitors(found.octaviaMinor);
}

/** Someone else's monitor in the same record. It is not ours to make again, so nothing may disturb it. */
function rivalOf(input: PlanInput, attachment: Attachment, protocol: string): Monitor | undefined {
  const { loadBalancer } = attachment;
  if (!isOvn(loadBalancer) || !isFragile(input)) return undefined;
  const ours = poolsOf(attachment);
  return loadBalancer.children?.pools
    .filter((pool) => pool.protocol === protocol && !ours.includes(pool))
    .find(hasMonitorInOvn)?.monitor;
}

/** Octavia takes no write to the monitor of a pool that is not ACTIVE. */
function removal(pool: Monitored, reason: string): Step[] {
  return [...POOLS.repair(pool), MONITORS.delete(pool.monitor, reason)];
}

function hasFailed({ tags = [] }: PoolTree): boolean {
  return tags.includes(FAILED_TAG);
}

function marking(pool: PoolTree, isFailed: boolean): Step[] {
  if (hasFailed(pool) === isFailed) return [];
  const current = pool.tags ?? [];
  const tags = isFailed ? withTags(pool, [FAILED_TAG]) : current.filter((tag) => tag !== FAILED_TAG);
  const reason = isFailed
    ? 'its monitor is in ERROR, and is not to be made again'
    : 'health monitors are off for the Service';
  return [POOLS.update(pool, { tags }, reason, listDiff('tag', current, tags))];
}

function lastSteps(listenerInput: ListenerInput, { port, pool }: PortParts, hasRival: boolean): Step[] {
  if (pool?.provisioning_status !== 'ACTIVE') return [];
  const { monitor } = pool;
  if (!monitor) {
    if (!port.monitor) return marking(pool, false);
    // With no member to probe, a monitor that cannot work would turn ACTIVE.
    const isPossible = pool.members.length > 0 && !hasFailed(pool) && !hasRival;
    return isPossible ? monitorSteps(listenerInput, port, pool, undefined) : [];
  }
  const isKept = monitor.provisioning_status === 'ACTIVE' && monitor.type === port.monitor?.type;
  return isKept ? monitorSteps(listenerInput, port, pool, monitor) : [];
}

function warningOn({ port, pool }: PortParts, hasRival: boolean): Event | undefined {
  if (!pool) return undefined;
  const { monitor } = pool;
  const subject = `The health monitor of the port ${port.protocol}/${port.port}`;
  const unchecked = (why: string): Event => ({ reason: 'HealthMonitorNotWorking', message: `${subject} ${why}` });
  if (monitor && !hasMonitorInOvn(pool)) {
    if (!port.monitor) return undefined;
    return unchecked(
      `is in ${monitor.provisioning_status}, and the provider ovn never set it up, so nothing checks the Nodes. Do not change or delete it: that makes the load balancer hang for good. Run "openstack loadbalancer pool delete ${pool.id}". The port is then closed until Outrigger has made the pool again.`,
    );
  }
  const isAsAsked = port.monitor ? monitor?.provisioning_status === 'ACTIVE' : !monitor;
  if (isAsAsked) return undefined;
  if (hasRival) {
    const message = `${subject} is neither made nor deleted while another Service on the load balancer has a ${port.protocol} monitor, because the provider ovn of this OpenStack release may then drop that Service's traffic. Give this Service a load balancer of its own.`;
    return { reason: 'HealthMonitorNotChanged', message };
  }
  if (!port.monitor || !(monitor || hasFailed(pool))) return undefined;
  return unchecked(
    `went to ERROR, so Outrigger does without it, and nothing checks the Nodes. The provider ovn needs each member's port on the member's subnet, and its early releases need a metadata port there too, which the cloud's operator turns on with ovn_metadata_enabled. To try again, set ${ANNOTATION} to "false" until this warning goes, or run "openstack loadbalancer pool unset --tag ${FAILED_TAG} ${pool.id}".`,
  );
}
