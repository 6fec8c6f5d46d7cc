import { canonicalIp } from '../../config/ip.js';
import { path } from '../../http/urls.js';
import { chunks } from '../../model/collections.js';
import type { Call, Session } from './session.js';

/** Keeps the URL within the 8 KB that proxies allow. */
const IDS_PER_QUERY = 100;

export interface Port {
  id: string;
  name?: string;
  created_at?: string;
  device_id: string;
  device_owner?: string;
  network_id: string;
  status: string;
  revision_number: number;
  fixed_ips: { ip_address: string; subnet_id: string }[];
  tags?: string[];
  /** Each of these is missing where Neutron lacks its extension. */
  security_groups?: string[];
  port_security_enabled?: boolean;
  allowed_address_pairs?: { ip_address: string; mac_address?: string }[];
  trunk_details?: { sub_ports: { port_id: string }[] };
}

/** The Neutron resources whose `field` is one of `values`. */
export async function listWhere<Item extends { id: string }>(
  session: Session,
  collection: string,
  field: string,
  values: string[],
): Promise<Item[]> {
  const pages = chunks([...new Set(values)], IDS_PER_QUERY).map((some) =>
    session.list<Item>('Neutron', `/${collection}`, collection, { query: { [field]: some } }),
  );
  return (await Promise.all(pages)).flat();
}

export function fixedIpOf({ fixed_ips }: Port, address: string): Port['fixed_ips'][number] | undefined {
  return fixed_ips.find(({ ip_address }) => canonicalIp(ip_address) === canonicalIp(address));
}

/** Neutron then refuses the write if anyone has changed the resource since it was read. */
export function ifUnchanged({ revision_number }: { revision_number: number }): Record<string, string> {
  return { 'if-match': `revision_number=${revision_number}` };
}

export function portUpdate(port: Port, fields: Partial<Port>): Call {
  return {
    service: 'Neutron',
    method: 'PUT',
    path: path`/ports/${port.id}`,
    headers: ifUnchanged(port),
    body: { port: fields },
  };
}

export function createdAt({ created_at }: Port): number {
  return timeOf(created_at) ?? -Infinity;
}

/** Neutron's and Octavia's times are UTC, and not all say so. */
export function timeOf(text: string | undefined): number | undefined {
  return text ? Date.parse(text.replace(/Z?$/, 'Z')) : undefined;
}
