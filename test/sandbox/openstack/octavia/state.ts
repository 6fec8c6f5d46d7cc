import { randomUUID } from 'node:crypto';
import type { Call, PageSize } from '../call.js';
import type { Networking } from '../neutron/networking.js';
import type { Timeline } from '../timeline.js';
import { immutable, notAllowed, notFound } from './errors.js';
import { listenersOf, type Entity, type LoadBalancer, type Pool, type ProvisioningStatus } from './model.js';
import { type OvnOptions, OvnProvider } from './ovn/index.js';

export type OctaviaFault = 'provisioning-fails' | 'children-stay-pending';

export interface OctaviaOptions {
  buildMs: number;
  updateMs: number;
  pageSize: PageSize;
  /** The x of the API's version 2.x. */
  minor: number;
  /** Missing where there is no key manager, and so no TLS termination. */
  hasCertificate?: (reference: string) => boolean;
  tenantsFailOver: boolean;
  ovn: OvnOptions;
}

export interface Work {
  /** The pool that the work is in or on. It and its listeners are held as well as the load balancer. */
  pool?: Pool;
  created?: Entity[];
  updated?: Entity[];
  deleted?: Entity[];
}

/** Every load balancer, and the state machine that lets each do one thing at a time. */
export class OctaviaState {
  readonly loadBalancers = new Map<string, LoadBalancer>();
  /** Each fault hits the load balancers whose name contains its text. */
  readonly faults = new Map<OctaviaFault, string>();
  readonly ovn: OvnProvider;
  readonly flavorId = randomUUID();
  /** Per project. */
  quota = Infinity;
  memberQuota = Infinity;
  /** Lists come in this order. Deleted IDs stay, because they are still valid as markers. */
  readonly creationOrder = new Map<string, number>();

  constructor(
    readonly timeline: Timeline,
    readonly networking: Networking,
    readonly options: OctaviaOptions,
  ) {
    this.ovn = new OvnProvider(this, options.ovn);
  }

  newEntity(projectId: string): Entity {
    const id = randomUUID();
    this.creationOrder.set(id, this.creationOrder.size);
    return {
      id,
      project_id: projectId,
      tenant_id: projectId,
      provisioning_status: 'PENDING_CREATE',
      operating_status: 'OFFLINE',
      created_at: this.timeline.timestamp(),
      updated_at: null,
    };
  }

  suffers({ name }: LoadBalancer, fault: OctaviaFault): boolean {
    const text = this.faults.get(fault);
    return text !== undefined && name.includes(text);
  }

  ownedBy({ projectId, url }: Call): LoadBalancer[] {
    if ((url.searchParams.get('project_id') ?? projectId) !== projectId) throw notAllowed();
    return [...this.loadBalancers.values()].filter(({ project_id }) => project_id === projectId);
  }

  /** Another project's ID is forbidden rather than missing. */
  locate<T extends Entity>(
    call: Call,
    label: string,
    id: string,
    within: (loadBalancer: LoadBalancer) => T[],
  ): [LoadBalancer, T] {
    for (const loadBalancer of this.loadBalancers.values()) {
      const entity = within(loadBalancer).find((candidate) => candidate.id === id);
      if (entity && loadBalancer.project_id !== call.projectId) throw notAllowed();
      if (entity) return [loadBalancer, entity];
    }
    throw notFound(label, id);
  }

  loadBalancer(call: Call, id: string): LoadBalancer {
    return this.locate(call, 'Load Balancer', id, (loadBalancer) => [loadBalancer])[0];
  }

  pool(call: Call, id: string): [LoadBalancer, Pool] {
    return this.locate(call, 'Pool', id, ({ pools }) => pools);
  }

  /** Pass the pool for a write to its members or monitor. */
  requireMutable(loadBalancer: LoadBalancer, pool?: Pool): void {
    if (pool && pool.provisioning_status !== 'ACTIVE') throw immutable('Pool', pool.id);
    if (loadBalancer.provisioning_status !== 'ACTIVE') throw immutable('Load Balancer', loadBalancer.id);
  }

  /** Holds everything involved as pending. If the work fails, its subjects show ERROR but their parents do not. */
  begin(loadBalancer: LoadBalancer, { pool, created = [], updated = [], deleted = [] }: Work): void {
    const parents = [loadBalancer, ...(pool ? [pool, ...listenersOf(loadBalancer, pool)] : [])];
    this.mark([...parents, ...updated], 'PENDING_UPDATE');
    for (const entity of created) entity.provisioning_status = 'PENDING_CREATE';
    this.mark(deleted, 'PENDING_DELETE');
    if (this.runsOnOvn(loadBalancer)) return this.ovn.run(loadBalancer, { pool, created, updated, deleted });
    this.timeline.after(this.options.updateMs, () => {
      const fails = this.suffers(loadBalancer, 'provisioning-fails');
      this.mark(parents, 'ACTIVE');
      this.mark([...created, ...updated], fails ? 'ERROR' : 'ACTIVE');
      this.remove(loadBalancer, deleted);
    });
  }

  /** Work that is made to fail does so in the same way on every provider. */
  runsOnOvn(loadBalancer: LoadBalancer): boolean {
    return loadBalancer.provider === 'ovn' && !this.suffers(loadBalancer, 'provisioning-fails');
  }

  remove(loadBalancer: LoadBalancer, children: Entity[]): void {
    removeChildren(loadBalancer, new Set(children));
  }

  mark(entities: Entity[], status: ProvisioningStatus): void {
    const updated_at = this.timeline.timestamp();
    for (const entity of entities) Object.assign(entity, { provisioning_status: status, updated_at });
  }
}

/** A listener's pool outlives it. A pool takes its members and monitor along. */
function removeChildren(loadBalancer: LoadBalancer, gone: Set<Entity>): void {
  for (const pool of loadBalancer.pools) {
    pool.members = pool.members.filter((member) => !gone.has(member));
    if (pool.monitor && gone.has(pool.monitor)) pool.monitor = undefined;
    if (gone.has(pool)) for (const listener of listenersOf(loadBalancer, pool)) listener.default_pool_id = null;
  }
  loadBalancer.pools = loadBalancer.pools.filter((pool) => !gone.has(pool));
  loadBalancer.listeners = loadBalancer.listeners.filter((listener) => !gone.has(listener));
}
