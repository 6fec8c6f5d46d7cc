import { canonicalCidr, cidrContains } from '../../../../config/ip.js';
import { sameSet } from '../../../../model/collections.js';
import { type ListenerInput, FORWARDED_FOR, listenerBody, memberBodies } from './bodies.js';
import { type Desired, type DesiredPort, everyone } from './desired.js';
import { memberSteps } from './members.js';
import { childName, withTags } from './names.js';
import { listenersOf, poolOf, type Attachment, sparePoolsOf } from './ownership.js';
import { followNodesOnly, poolSteps } from './pools.js';
import type { Listener, Member, PoolTree } from './resources.js';
import { listDiff, LISTENERS, NOT_YET, POOLS, settingSteps, type Step } from './steps.js';

/** One of the Service's ports, and what the load balancer has for it. */
export interface PortParts {
  port: DesiredPort;
  listener?: Listener;
  pool?: PoolTree;
}

export function partsByPort(desired: Desired, attachment: Attachment): PortParts[] {
  const ours = listenersOf(attachment);
  return desired.ports.map((port) => {
    const listener = ours.find((each) => serves(each, port));
    return { port, listener, pool: listener && poolOf(attachment, listener) };
  });
}

/** In order. Octavia takes one write at a time, so only the first can be made now. */
export function childSteps(listenerInput: ListenerInput, attachment: Attachment): Step[] {
  const { desired, ovn } = listenerInput;
  const spare = new Set(sparePoolsOf(attachment));
  const steps = closingSteps(desired, attachment);
  for (const { port, listener, pool } of partsByPort(desired, attachment)) {
    if (ovn && listener?.provisioning_status === 'PENDING_CREATE') {
      steps.push(LISTENERS.discard(listener));
      continue;
    }
    if (listener?.protocol === port.listenerProtocol) {
      // OVN leaves a listener so after a write to its pool or monitor, and nothing depends on that.
      const isOnlyUnreported = ovn && listener.provisioning_status === 'PENDING_UPDATE';
      steps.push(
        ...sourceRangeSteps(desired, listener).filter(({ purpose }) => purpose !== 'closes'),
        ...listenerSettingSteps(desired, port, listener),
        ...poolSteps(listenerInput, port, listener.id, pool),
        // Last, since a write to its pool mends a listener too.
        ...(isOnlyUnreported ? [] : LISTENERS.repair(listener)),
      );
      continue;
    }
    if (listener) steps.push(...listenerRemoval(attachment, listener, `its protocol is not ${port.listenerProtocol}`));
    const name = childName('pool', port.index, attachment.name);
    const reusable = [...spare].find((each) => each.protocol === port.poolProtocol && each.name === name);
    if (reusable) spare.delete(reusable);
    const body = {
      ...listenerBody(listenerInput, port),
      loadbalancer_id: attachment.loadBalancer.id,
      default_pool_id: reusable?.id,
    };
    steps.push(
      LISTENERS.create(
        childName('listener', port.index, attachment.name),
        body,
        `the port ${port.protocol}/${port.port} has no listener`,
      ),
      ...poolSteps(listenerInput, port, NOT_YET, reusable),
    );
  }
  return [...steps, ...[...spare].map((pool) => POOLS.delete(pool, 'no listener uses it'))];
}

/** What an invalid Service may still do: close, narrow and follow Nodes. */
export function safeChildSteps(listenerInput: ListenerInput, attachment: Attachment): Step[] {
  const following = listenersOf(attachment).flatMap((listener) => {
    const [port, pool] = [
      listenerInput.desired.ports.find((each) => serves(listener, each)),
      poolOf(attachment, listener),
    ];
    return port && pool ? followNodesOnly(listenerInput, port, pool) : [];
  });
  return [...closingSteps(listenerInput.desired, attachment).filter(({ opens }) => !opens), ...following];
}

/** Whether no member behind this listener will be written for the Service. */
export function staysAsItIs(desired: Desired, listener: Listener, members: Member[]): boolean {
  const port = desired.wanted ? desired.ports.find((each) => serves(listener, each)) : undefined;
  if (!port) return true;
  const wanted = memberBodies({ desired }, port);
  return !port.monitor && memberSteps(listener, members, wanted, false).length === 0;
}

export function portConflicts({ ports }: Desired, attachment: Attachment): string[] {
  const ours = listenersOf(attachment);
  return (attachment.loadBalancer.children?.listeners ?? [])
    .filter((listener) => !ours.includes(listener) && ports.some((port) => serves(listener, port)))
    .map(
      (listener) =>
        `The port ${portOf(listener)} is taken by the listener ${listener.name || listener.id}, which is not this Service's. Use another port, or another load balancer.`,
    );
}

/** The pool goes first: once its listener is gone, an unnamed one could not be told from a stranger's. */
export function listenerRemoval(attachment: Attachment, listener: Listener, reason: string): Step[] {
  const pool = poolOf(attachment, listener);
  return [...(pool?.listeners.length === 1 ? [POOLS.delete(pool, reason)] : []), LISTENERS.delete(listener, reason)];
}

function closingSteps(desired: Desired, attachment: Attachment): Step[] {
  return listenersOf(attachment).flatMap((listener) => {
    if (desired.ports.some((port) => serves(listener, port)))
      return sourceRangeSteps(desired, listener).filter(({ purpose }) => purpose === 'closes');
    const removal = listenerRemoval(attachment, listener, `the Service has no port ${portOf(listener)}`);
    return removal.map((step): Step => ({ ...step, purpose: 'closes' }));
  });
}

function serves(listener: Listener, { protocol, port }: DesiredPort): boolean {
  return portOf(listener) === `${protocol}/${port}`;
}

function portOf({ protocol, protocol_port }: Listener): string {
  return `${protocol === 'UDP' || protocol === 'SCTP' ? protocol : 'TCP'}/${protocol_port}`;
}

function listenerSettingSteps(
  { connectionLimit, timeouts, extraTags }: Desired,
  port: DesiredPort,
  listener: Listener,
): Step[] {
  const { [FORWARDED_FOR]: forwardedFor, ...otherHeaders } = listener.insert_headers ?? {};
  const headers = port.forwardedFor ? { ...otherHeaders, [FORWARDED_FOR]: 'true' } : otherHeaders;
  return settingSteps(LISTENERS, listener, {
    connection_limit: connectionLimit,
    ...timeouts,
    insert_headers: (forwardedFor?.toLowerCase() === 'true') === port.forwardedFor ? undefined : headers,
    default_tls_container_ref: port.tlsRef,
    tags: extraTags?.listener.length ? withTags(listener, extraTags.listener) : undefined,
  });
}

function sourceRangeSteps({ sourceRanges: wanted, listenersFilter, family }: Desired, listener: Listener): Step[] {
  const listed = listener.allowed_cidrs?.map((cidr) => canonicalCidr(cidr) ?? cidr) ?? [];
  const current = listed.length > 0 ? listed : [everyone(family)];
  if (!wanted || !listenersFilter || sameSet(current, wanted)) return [];
  const covers = (outer: string[], inner: string[]): boolean =>
    inner.every((range) => outer.some((each) => cidrContains(each, range)));
  const diff = listDiff('source range', current, wanted);
  const step = LISTENERS.update(
    listener,
    { allowed_cidrs: wanted },
    "its source ranges differ from the Service's",
    diff,
  );
  return [{ ...step, purpose: covers(wanted, current) ? undefined : 'closes', opens: !covers(current, wanted) }];
}
