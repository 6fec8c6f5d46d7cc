import type { Desired, DesiredPort } from './desired.js';
import { childName, identityTags, withTags } from './names.js';
import type { MemberSpec } from './resources.js';

/** The request bodies that the one-call create and the single creates share. */

const HEALTHZ = { http_method: 'GET', url_path: '/healthz', expected_codes: '200' };
export const FORWARDED_FOR = 'X-Forwarded-For';

/** What a port's children are built from. */
export interface ListenerInput {
  desired: Desired;
  /** Upstream's name for the Service on this load balancer. */
  name: string;
  /** The load balancer is not the Service's, so its listeners carry the proof of ownership themselves. */
  isGuest: boolean;
  nodeSubnetId?: string;
  /** Set if the load balancer's provider is OVN. A backend's own subnet beats the configuration's. */
  ovn?: { backendSubnets?: ReadonlyMap<string, string> };
}

export function listenerBody({ desired, name, isGuest }: ListenerInput, port: DesiredPort): object {
  const { extraTags, names } = desired;
  return {
    name: childName('listener', port.index, name),
    protocol: port.listenerProtocol,
    protocol_port: port.port,
    tags: extraTags && [name, ...(isGuest ? identityTags(names) : []), ...extraTags.listener],
    allowed_cidrs: desired.listenersFilter ? desired.sourceRanges : undefined,
    connection_limit: desired.connectionLimit,
    insert_headers: port.forwardedFor ? { [FORWARDED_FOR]: 'true' } : undefined,
    default_tls_container_ref: port.tlsRef,
    ...desired.timeouts,
  };
}

export function poolBody({ desired, name }: ListenerInput, { index, poolProtocol }: DesiredPort): object {
  return {
    name: childName('pool', index, name),
    protocol: poolProtocol,
    lb_algorithm: desired.algorithm,
    session_persistence: persistence(desired.sticky) ?? undefined,
    tags: desired.extraTags?.pool.length ? desired.extraTags.pool : undefined,
  };
}

export function persistence(sticky: boolean): { type: string } | null {
  return sticky ? { type: 'SOURCE_IP' } : null;
}

export function monitorBody({ name }: ListenerInput, { index, monitor }: DesiredPort): object | undefined {
  return (
    monitor && { name: childName('monitor', index, name), ...monitor, ...(monitor.type === 'HTTP' ? HEALTHZ : {}) }
  );
}

/** The Nodes' subnet stands in only when the configuration names no network for the VIP. */
export function memberBodies(
  { desired, nodeSubnetId, ovn }: Pick<ListenerInput, 'desired' | 'nodeSubnetId' | 'ovn'>,
  { nodePort, monitorPort, members }: DesiredPort,
): MemberSpec[] {
  if (nodePort === undefined) return [];
  const subnet_id = desired.memberSubnetId ?? (desired.vipNetworkId ? undefined : nodeSubnetId);
  const isSerial = desired.conf['provider-requires-serial-api-calls'];
  return members.map(({ nodeName, address }) => ({
    name: isSerial ? `member_${nodeName}_${address}_${nodePort}`.slice(0, 255) : nodeName,
    address,
    protocol_port: nodePort,
    subnet_id: ovn?.backendSubnets?.get(address) ?? subnet_id,
    monitor_port: monitorPort,
  }));
}

/** `subnetId` beats the configuration's. */
export function vipFields(
  { desired: { vipPortId, vipSubnetId, vipNetworkId }, nodeSubnetId }: ListenerInput,
  subnetId: string | undefined,
): Partial<Record<'vip_port_id' | 'vip_subnet_id' | 'vip_network_id', string>> {
  if (vipPortId) return { vip_port_id: vipPortId, vip_subnet_id: subnetId };
  const vip_subnet_id = subnetId ?? vipSubnetId ?? (vipNetworkId ? undefined : nodeSubnetId);
  return { vip_subnet_id, vip_network_id: vipNetworkId };
}

export function bareLoadBalancerBody({ desired, name }: ListenerInput): object {
  const { names, extraTags } = desired;
  return {
    name,
    description: names.description,
    tags: extraTags && withTags({ tags: [name, ...identityTags(names)] }, extraTags.loadBalancer),
    provider: desired.conf['lb-provider'] || undefined,
    flavor_id: desired.flavorId,
    availability_zone: desired.availabilityZone,
  };
}

export function populatedListeners(listenerInput: ListenerInput): object[] {
  return listenerInput.desired.ports.map((port) => ({
    ...listenerBody(listenerInput, port),
    default_pool: {
      ...poolBody(listenerInput, port),
      members: memberBodies(listenerInput, port),
      // OVN's provider 3.0.0 would skip it, and no write could then mend or remove it.
      healthmonitor: listenerInput.ovn ? undefined : monitorBody(listenerInput, port),
    },
  }));
}
