import { isObject } from '../../json.js';
import { octaviaError } from './errors.js';
import type { Listener, LoadBalancer, Monitor, Pool } from './model.js';

/** What older APIs and the OVN provider refuse, by their documentation and the provider's source. */

export const LATEST_MINOR = 26;

const ATTRIBUTE_SINCE: Record<string, number> = {
  timeout_client_data: 1,
  timeout_member_connect: 1,
  timeout_member_data: 1,
  timeout_tcp_inspect: 1,
  tags: 5,
  'tags-any': 5,
  flavor_id: 6,
  allowed_cidrs: 12,
  availability_zone: 14,
};
const PROTOCOL_SINCE: Record<string, number> = { PROXYV2: 22, SCTP: 23 };
const LAYER_4 = ['TCP', 'UDP', 'SCTP'];

/** Looks through a whole request body. */
export function requireKnownTo(minor: number, value: unknown): void {
  if (!isObject(value) && !Array.isArray(value)) return;
  for (const [key, inner] of Object.entries(value)) {
    if (minor < (ATTRIBUTE_SINCE[key] ?? 0)) throw octaviaError(400, `Unknown attribute for argument: ${key}`);
    if (key === 'protocol' && minor < (PROTOCOL_SINCE[String(inner)] ?? 0))
      throw octaviaError(400, `Invalid input for field/attribute protocol. Value: '${String(inner)}'.`);
    requireKnownTo(minor, inner);
  }
}

export function unsupportedBy(provider: string, why: string) {
  return octaviaError(501, `Provider '${provider}' does not support a requested option: ${why}`);
}

export function checkListenerOn({ provider }: LoadBalancer, { protocol, allowed_cidrs }: Listener): void {
  if (provider !== 'ovn') return;
  if (!LAYER_4.includes(protocol)) throw unsupportedBy(provider, `OVN provider does not support ${protocol} protocol`);
  if (allowed_cidrs) throw unsupportedBy(provider, 'OVN provider does not support allowed_cidrs option');
}

export function checkPoolOn({ provider }: LoadBalancer, { protocol, lb_algorithm }: Pool): void {
  if ((provider === 'ovn') !== (lb_algorithm === 'SOURCE_IP_PORT')) {
    const name = provider === 'ovn' ? 'OVN' : 'Amphora';
    throw unsupportedBy(provider, `${name} provider does not support ${lb_algorithm} algorithm.`);
  }
  if (provider === 'ovn' && !LAYER_4.includes(protocol))
    throw unsupportedBy(provider, `OVN provider does not support ${protocol} protocol`);
}

export function checkMonitorOn({ provider }: LoadBalancer, { type }: Pick<Monitor, 'type'>): void {
  if (provider === 'ovn' && !['TCP', 'UDP-CONNECT'].includes(type))
    throw unsupportedBy(provider, `OVN provider does not support ${type} health monitor type`);
}
