import type { OwnedEntries } from '../../../../model/plan.js';

/** Octavia's and Neutron's resources, as far as we read them. */

export interface Provisioned {
  id: string;
  created_at?: string;
  name: string;
  admin_state_up?: boolean;
  provisioning_status: 'ACTIVE' | 'ERROR' | 'DELETED' | `PENDING_${'CREATE' | 'UPDATE' | 'DELETE'}`;
}

export interface LoadBalancer extends Provisioned {
  description?: string;
  project_id: string;
  provider: string;
  operating_status: string;
  updated_at?: string | null;
  tags?: string[];
  /** Octavia leaves both out once a deletion has released the VIP. */
  vip_address?: string;
  vip_port_id?: string;
  vip_subnet_id?: string;
  listeners: { id: string }[];
  pools: { id: string }[];
}

export interface Timeouts {
  timeout_client_data: number;
  timeout_member_connect: number;
  timeout_member_data: number;
  timeout_tcp_inspect: number;
}

export interface Listener extends Provisioned, Partial<Timeouts> {
  protocol: string;
  protocol_port: number;
  default_pool_id: string | null;
  connection_limit: number;
  insert_headers?: Record<string, string> | null;
  default_tls_container_ref?: string | null;
  allowed_cidrs?: string[] | null;
  tags?: string[];
  loadbalancers: { id: string }[];
}

export interface Pool extends Provisioned {
  protocol: string;
  lb_algorithm: string;
  session_persistence: { type: string } | null;
  tags?: string[];
  healthmonitor_id?: string | null;
  listeners: { id: string }[];
  loadbalancers: { id: string }[];
}

export interface MemberSpec {
  name: string;
  address: string;
  protocol_port: number;
  subnet_id?: string | null;
  monitor_port?: number | null;
}

export interface Member extends MemberSpec, Provisioned {
  operating_status?: string;
}

export interface MonitorSpec {
  type: string;
  delay: number;
  timeout: number;
  max_retries: number;
  max_retries_down: number;
}

export interface Monitor extends MonitorSpec, Provisioned {}

export interface FloatingIp {
  id: string;
  created_at?: string;
  floating_ip_address: string;
  port_id: string | null;
  description: string;
  tags?: string[];
  revision_number: number;
}

export interface Rule {
  direction: string;
  ethertype: string;
  protocol: string | null;
  port_range_min: number | null;
  port_range_max: number | null;
  remote_ip_prefix: string | null;
  remote_group_id?: string | null;
}

export interface SecurityGroup {
  id: string;
  created_at?: string;
  description?: string;
  name: string;
  tags?: string[];
  security_group_rules: (Rule & { id: string })[];
}

export interface Subnet {
  id: string;
  name: string;
  network_id: string;
  cidr: string;
  ip_version: number;
  tags?: string[];
}

export interface PoolTree extends Pool {
  members: Member[];
  monitor?: Monitor;
}

export interface Children {
  listeners: Listener[];
  pools: PoolTree[];
}

export interface LoadBalancerTree extends LoadBalancer {
  /** Not read when nothing could depend on them, such as while the load balancer is busy. */
  children?: Children;
}

export const ENTRY_KEYS = {
  loadBalancer: 'load-balancer',
  floatingIp: 'floating-ip',
  /** Holds the same ID while the Service says to keep it. */
  keptFloatingIp: 'kept-floating-ip',
  securityGroup: 'security-group',
} as const;
export const KINDS = {
  loadBalancer: 'load balancer',
  /** Only the Service's listeners on it are ours. */
  sharedLoadBalancer: 'shared load balancer',
  floatingIp: 'floating IP',
  securityGroup: 'security group',
  strayPort: 'port',
} as const;

/** The notes that say what a load balancer had when it was deleted to be built again. */
export const REPLACED_VIP = 'replaced VIP';
export const REPLACED_FLOATING_IP = 'replaced floating IP';

const SHARED_KEY = 'shared/';

/** A Service has two of these while it moves from one shared load balancer to another. */
export function sharedEntryKey(loadBalancerId: string): string {
  return SHARED_KEY + loadBalancerId;
}

/** A shared load balancer's ID is in the entry key, since discovery puts the ID of the part that it found in the entry. */
export function heldLoadBalancerIds(owned: OwnedEntries): string[] {
  return Object.entries(owned).flatMap(([entryKey, { kind, id }]) => {
    if (entryKey.startsWith(SHARED_KEY)) return [entryKey.slice(SHARED_KEY.length)];
    return id && kind === KINDS.loadBalancer ? [id] : [];
  });
}

export function isBusy({ provisioning_status }: Provisioned): boolean {
  return provisioning_status.startsWith('PENDING_');
}
