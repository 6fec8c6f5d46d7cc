import {
  type Entity,
  type Listener,
  listenersOf,
  type LoadBalancer,
  type Member,
  type Monitor,
  type Pool,
} from '../model.js';
import type { OctaviaState } from '../state.js';
import type { OvnRecord } from './record.js';

/**
 * What each of the provider's jobs does to one load balancer, and whom it reports to Octavia. Whoever it leaves out
 * stays pending.
 */
export class OvnJobs {
  constructor(
    private readonly state: OctaviaState,
    private readonly loadBalancer: LoadBalancer,
    private readonly record: OvnRecord,
  ) {}

  createLoadBalancer(): void {
    this.record.createdAt = this.state.timeline.now();
    this.loadBalancer.operating_status = 'ONLINE';
    this.report();
  }

  createListener(listener: Listener): void {
    if (this.record.row(listener.protocol).checks.size > 0 && !this.isCurrent) return;
    this.record.parts.add(listener.id);
    this.report(listener);
  }

  /** It sets up nothing that is missing. */
  updateListener(listener: Listener): void {
    if (this.record.has(listener.protocol)) this.report(listener);
    else this.state.mark([this.loadBalancer, listener], 'ERROR');
  }

  deleteListener(listener: Listener): void {
    this.record.parts.delete(listener.id);
    this.remove(listener);
    this.report();
  }

  createPool(pool: Pool): void {
    this.record.row(pool.protocol);
    this.record.parts.add(pool.id);
    this.reportWithListeners(pool);
  }

  deletePool(pool: Pool): void {
    if (pool.monitor && this.isCurrent) this.record.row(pool.protocol).checks.delete(pool.monitor.id);
    this.record.parts.delete(pool.id);
    this.report(...listenersOf(this.loadBalancer, pool));
    this.remove(pool);
  }

  /** A member that comes back with another subnet is added, and its old self is then reported deleted. */
  putMember(pool: Pool, member: Member, subnetId: string | null): void {
    const { members } = this.record;
    if (members.has(member.id) && members.get(member.id) !== subnetId) return this.deleteMember(pool, member);
    if (!members.has(member.id) && this.record.row(pool.protocol).checks.size > 0) {
      members.set(member.id, subnetId);
      member.operating_status = this.probe(pool) ? 'ONLINE' : 'ERROR';
    }
    members.set(member.id, subnetId);
    this.reportWithListeners(pool, member);
  }

  deleteMember(pool: Pool, member: Member): void {
    this.record.members.delete(member.id);
    this.remove(member);
    if (this.record.row(pool.protocol).checks.size > 0) this.probe(pool);
    this.reportWithListeners(pool);
  }

  createMonitor(pool: Pool, monitor: Monitor): void {
    const [listener] = listenersOf(this.loadBalancer, pool);
    this.record.row(pool.protocol).checks.set(monitor.id, listener?.protocol_port);
    for (const member of pool.members) member.operating_status = 'ONLINE';
    this.state.mark([monitor], this.probe(pool) ? 'ACTIVE' : 'ERROR');
    if (this.isCurrent) this.reportWithListeners(pool);
    else this.report(pool);
  }

  /** It starts no probe that is missing. */
  updateMonitor(pool: Pool, monitor: Monitor): void {
    if (this.record.row(pool.protocol).checks.has(monitor.id)) this.report(pool, monitor);
    else this.state.mark([monitor], 'ERROR');
  }

  deleteMonitor(pool: Pool, monitor: Monitor): void {
    const { checks, probed } = this.record.row(pool.protocol);
    this.remove(monitor);
    if (!checks.delete(monitor.id)) return;
    if (this.isCurrent) return this.reportWithListeners(pool);
    probed.clear();
    // It reports the row's first pool by ID, whichever had the monitor. The oldest stands in, so that runs repeat.
    this.report(this.loadBalancer.pools.find(({ protocol }) => protocol === pool.protocol) ?? pool);
  }

  report(...parts: Entity[]): void {
    this.state.mark([this.loadBalancer, ...parts], 'ACTIVE');
  }

  private get isCurrent(): boolean {
    return this.state.ovn.options.isCurrent;
  }

  private reportWithListeners(pool: Pool, ...parts: Entity[]): void {
    this.report(pool, ...listenersOf(this.loadBalancer, pool), ...parts);
  }

  private remove(part: Entity): void {
    this.state.remove(this.loadBalancer, [part]);
  }

  /** All of the pool's members or none. Each needs a port on its subnet, and the probes come from the metadata port. */
  private probe(pool: Pool): boolean {
    const { members } = this.record;
    const known = pool.members.filter(({ id }) => members.has(id));
    const fixedIps = this.state.networking.ports.all().flatMap(({ fixed_ips }) => fixed_ips);
    const hasSource = this.isCurrent || this.state.ovn.hasMetadataPorts;
    const isProbeable = ({ id, address }: Member) =>
      hasSource &&
      fixedIps.some(({ subnet_id, ip_address }) => subnet_id === members.get(id) && ip_address === address);
    if (!known.every(isProbeable)) return false;
    for (const { address } of known) this.record.row(pool.protocol).probed.add(address);
    return true;
  }
}
