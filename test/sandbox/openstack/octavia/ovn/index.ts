import { cidrContains } from '../../../addresses.js';
import { octaviaError } from '../errors.js';
import { unsupportedBy } from '../features.js';
import type { Entity, LoadBalancer, Member, Pool } from '../model.js';
import type { OctaviaState, Work } from '../state.js';
import { OvnJobs } from './jobs.js';
import { OvnRecord } from './record.js';

export interface OvnOptions {
  /** Behaves as the provider's newest source reads, rather than as its release 3.0.0 runs. */
  isCurrent: boolean;
  /** How long each job after a request's first takes. */
  jobMs: number;
}

/** Where OVN sends the connections to one port of an address. */
export interface OvnRoute {
  backends: string[];
  /** Probes decide which of them get traffic. */
  isChecked: boolean;
  /** One client keeps to one backend. */
  isSticky: boolean;
}

type Job = () => void;

/** How long the provider looks for its record after a floating IP is attached, before it forgets that. */
const FLOATING_IP_RETRY_MS = 10_000;

/** Octavia's OVN provider. It runs each request as a queue of jobs, beside the queues of other requests. */
export class OvnProvider {
  /** Neutron's `ovn_metadata_enabled`. */
  hasMetadataPorts = true;
  private readonly records = new WeakMap<LoadBalancer, OvnRecord>();
  private readonly attachedAt = new Map<string, number>();

  constructor(
    private readonly state: OctaviaState,
    readonly options: OvnOptions,
  ) {
    state.networking.floatingIps.onAttach = ({ id }) => this.attachedAt.set(id, state.timeline.now());
  }

  /** For a create, with whatever parts it has. */
  build(loadBalancer: LoadBalancer): void {
    const { isCurrent } = this.options;
    const jobs = this.jobsOn(loadBalancer);
    const { listeners, pools, vip_subnet_id, vip_network_id } = loadBalancer;
    // Release 3.0.0 mistakes the network for the subnet.
    const fallback = isCurrent ? vip_subnet_id : vip_network_id;
    const parts = [
      ...listeners.map((listener) => () => jobs.createListener(listener)),
      ...pools.flatMap((pool): Job[] => {
        const { members, monitor } = pool;
        return [
          () => jobs.createPool(pool),
          ...(monitor && isCurrent ? [() => jobs.createMonitor(pool, monitor)] : []),
          ...members.map((member) => () => jobs.putMember(pool, member, member.subnet_id ?? fallback)),
        ];
      }),
    ];
    const isCut = this.state.suffers(loadBalancer, 'children-stay-pending');
    this.queue(this.state.options.buildMs, [() => jobs.createLoadBalancer(), ...(isCut ? [] : parts)]);
  }

  /** For any later write but a load balancer's deletion. */
  run(loadBalancer: LoadBalancer, { pool, created = [], updated = [], deleted = [] }: Work): void {
    const jobs = this.jobsOn(loadBalancer);
    const jobsFor = (part: Entity, verb: 'create' | 'update' | 'delete'): Job[] => {
      const listener = loadBalancer.listeners.find((each) => each === part);
      if (listener) return [() => jobs[`${verb}Listener`](listener)];
      if (!pool) return [];
      const { monitor, members } = pool;
      if (monitor === part) return [() => jobs[`${verb}Monitor`](pool, monitor)];
      const member = members.find((each) => each === part);
      if (member && verb === 'delete') return [() => jobs.deleteMember(pool, member)];
      if (member) return [() => jobs.putMember(pool, member, member.subnet_id ?? loadBalancer.vip_subnet_id)];
      if (verb !== 'delete') return [() => (verb === 'create' ? jobs.createPool(pool) : jobs.report(pool))];
      return [...members.flatMap((each) => jobsFor(each, verb)), () => jobs.deletePool(pool)];
    };
    const queued = [
      ...created.flatMap((part) => jobsFor(part, 'create')),
      ...updated.flatMap((part) => jobsFor(part, 'update')),
      ...deleted.flatMap((part) => jobsFor(part, 'delete')),
    ];
    this.queue(this.state.options.updateMs, queued.length > 0 ? queued : [() => jobs.report()]);
  }

  /** For the members that a write other than a one-call create sends. */
  checkMembers(
    loadBalancer: LoadBalancer,
    pool: Pool,
    members: Pick<Member, 'address' | 'subnet_id' | 'monitor_port'>[],
  ): void {
    if (loadBalancer.provider !== 'ovn') return;
    if (!this.recordOf(loadBalancer).parts.has(pool.id))
      throw octaviaError(500, "Provider 'ovn' reports error: 'NoneType' object has no attribute 'external_ids'");
    if (members.some(({ monitor_port }) => monitor_port))
      throw unsupportedBy('ovn', 'OVN provider does not support monitor options');
    const { cidr } = this.state.networking.subnets.get(loadBalancer.project_id, loadBalancer.vip_subnet_id);
    if (members.some(({ address, subnet_id }) => !subnet_id && !cidrContains(cidr, address)))
      throw unsupportedBy('ovn', 'Subnet is required for a member if it is not the same as LB VIP subnet');
  }

  /** Undefined where nothing listens. `address` is a VIP or a floating IP. */
  route(address: string, port: number, protocol = 'TCP'): OvnRoute | undefined {
    const { timeline, loadBalancers } = this.state;
    timeline.catchUp();
    const loadBalancer = [...loadBalancers.values()].find(
      (each) => each.vip_address === address || this.isWired(each, address),
    );
    if (!loadBalancer) return undefined;
    const record = this.recordOf(loadBalancer);
    const listener = loadBalancer.listeners.find(
      (each) => record.parts.has(each.id) && each.protocol === protocol && each.protocol_port === port,
    );
    const pool = loadBalancer.pools.find(({ id }) => record.parts.has(id) && id === listener?.default_pool_id);
    if (!pool) return undefined;
    const { isCurrent } = this.options;
    const { checks, probed } = record.row(protocol);
    const isChecked = [...checks.values()].includes(port) && (isCurrent || address === loadBalancer.vip_address);
    const members = pool.members.filter(
      (each) => record.members.has(each.id) && (!isChecked || probed.has(each.address)),
    );
    // Every release accepts session persistence.
    const isSticky = isCurrent && pool.session_persistence?.type === 'SOURCE_IP';
    return { backends: members.map((each) => each.address).toSorted(), isChecked, isSticky };
  }

  private isWired(loadBalancer: LoadBalancer, address: string): boolean {
    const { floatingIps, ports } = this.state.networking;
    const { id, vip_port_id } = loadBalancer;
    const floatingIp = floatingIps.onPort(vip_port_id).find((each) => each.floating_ip_address === address);
    if (!floatingIp || ports.byId(vip_port_id)?.name !== `ovn-lb-vip-${id}`) return false;
    const { createdAt = Infinity } = this.recordOf(loadBalancer);
    return createdAt <= (this.attachedAt.get(floatingIp.id) ?? 0) + FLOATING_IP_RETRY_MS;
  }

  private queue(firstMs: number, jobs: Job[]): void {
    for (const [index, job] of jobs.entries()) this.state.timeline.after(firstMs + index * this.options.jobMs, job);
  }

  private jobsOn(loadBalancer: LoadBalancer): OvnJobs {
    return new OvnJobs(this.state, loadBalancer, this.recordOf(loadBalancer));
  }

  private recordOf(loadBalancer: LoadBalancer): OvnRecord {
    const record = this.records.get(loadBalancer) ?? new OvnRecord();
    this.records.set(loadBalancer, record);
    return record;
  }
}
