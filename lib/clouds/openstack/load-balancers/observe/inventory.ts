import { path, type Query } from '../../../../http/urls.js';
import { once } from '../../../../model/collections.js';
import { unlessNotFound } from '../../../../model/errors.js';
import { listWhere, type Port } from '../../ports.js';
import type { ServiceName, Session } from '../../session.js';
import { isOvn } from '../plan/ovn/provider.js';
import type {
  Children,
  FloatingIp,
  Listener,
  LoadBalancer,
  Member,
  Monitor,
  Pool,
  PoolTree,
  SecurityGroup,
  Subnet,
} from '../plan/resources.js';
import { loadBalancerIdOf } from '../plan/stray-ports.js';

/** For more Services than this, one list of each kind is cheaper than a filtered one for each Service. */
const LIST_ALL_ABOVE = 3;

interface Finder<Item> {
  /** The filter is checked again by `matches`, since servers ignore case and lose filters between pages. */
  where(filter: Query, matches: (item: Item) => boolean): Promise<Item[]>;
  /** Undefined only on a not-found answer. */
  byId(id: string): Promise<Item | undefined>;
}

interface StatusTree {
  statuses?: { loadbalancer?: { listeners?: { pools?: { id: string; members?: Member[] }[] }[] } };
}

/** Whether nothing will be planned from more than the address, port and status of the members behind a listener. */
export type IsStatusTreeEnough = (listener: Listener, members: Member[]) => boolean;

/** One round's reads of Octavia and Neutron. Services that ask the same question get the same answer. */
export class Inventory {
  readonly loadBalancers: Finder<LoadBalancer>;
  readonly floatingIps: Finder<FloatingIp>;
  readonly securityGroups: Finder<SecurityGroup>;
  /** The first external network that has an IPv4 subnet, or whose subnets we may not see. */
  readonly externalNetworkId = once(() => this.#findExternalNetwork());
  readonly #listeners: Finder<Listener>;
  readonly #pools: Finder<Pool>;
  readonly #monitors: Finder<Monitor>;
  readonly #session: Session;
  readonly #listsAll: boolean;
  readonly #answers = new Map<string, Promise<unknown>>();

  constructor(session: Session, serviceCount: number) {
    this.#session = session;
    this.#listsAll = serviceCount > LIST_ALL_ABOVE;
    this.loadBalancers = this.#finder('Octavia', '/lbaas/loadbalancers', 'loadbalancer');
    this.#listeners = this.#finder('Octavia', '/lbaas/listeners', 'listener');
    this.#pools = this.#finder('Octavia', '/lbaas/pools', 'pool');
    this.#monitors = this.#finder('Octavia', '/lbaas/healthmonitors', 'healthmonitor');
    this.floatingIps = this.#finder('Neutron', '/floatingips', 'floatingip');
    this.securityGroups = this.#finder('Neutron', '/security-groups', 'security_group');
  }

  projectId(): Promise<string> {
    return this.#session.projectId();
  }

  listeners({ id, listeners }: LoadBalancer): Promise<Listener[]> {
    return childrenOf(id, listeners, this.#listeners);
  }

  /**
   * Octavia lists members one pool at a time. Its status tree has those of all pools, but not their subnets or monitor
   * ports, so it stands in only for a pool that has no monitor and that `suffices` needs no more of.
   */
  async children(loadBalancer: LoadBalancer, suffices?: IsStatusTreeEnough): Promise<Children> {
    const [listeners, pools] = await Promise.all([
      this.listeners(loadBalancer),
      childrenOf(loadBalancer.id, loadBalancer.pools, this.#pools),
    ]);
    const unmonitored = pools.filter((pool) => !pool.healthmonitor_id);
    const outlines = suffices && unmonitored.length > 1 ? await this.#outlines(loadBalancer.id) : undefined;
    const trees = pools.map(async (pool) => {
      const members = unmonitored.includes(pool) ? outlines?.get(pool.id) : undefined;
      const users = listeners.filter(({ default_pool_id }) => default_pool_id === pool.id);
      if (members && users.every((listener) => suffices?.(listener, members))) return { ...pool, members };
      // A pool can go between the list and the read of its parts.
      return unlessNotFound(this.#poolTree(pool));
    });
    return { listeners, pools: (await Promise.all(trees)).filter((tree) => tree !== undefined) };
  }

  portsOf(serverIds: string[]): Promise<Port[]> {
    return this.#remember(['ports', serverIds], () => listWhere<Port>(this.#session, 'ports', 'device_id', serverIds));
  }

  async portsIn(groupId: string): Promise<Port[]> {
    const query = this.#listsAll ? { project_id: await this.projectId() } : { security_groups: groupId };
    return (await this.#list<Port>('Neutron', '/ports', 'ports', query)).filter((port) =>
      port.security_groups?.includes(groupId),
    );
  }

  /** Those that were made for the project's VIPs. OVN, which a blank provider may be, marks its own only by name. */
  async vipPorts(provider: string): Promise<Port[]> {
    const filter = provider && !isOvn({ provider }) ? { device_owner: 'Octavia' } : {};
    const ports = await this.#list<Port>('Neutron', '/ports', 'ports', {
      project_id: await this.projectId(),
      ...filter,
    });
    return ports.filter((port) => loadBalancerIdOf(port) !== undefined);
  }

  port(id: string): Promise<Port | undefined> {
    return this.#finder<Port>('Neutron', '/ports', 'port').byId(id);
  }

  subnet(id: string): Promise<Subnet | undefined> {
    return this.#finder<Subnet>('Neutron', '/subnets', 'subnet').byId(id);
  }

  subnetsOf(networkId: string): Promise<Subnet[]> {
    return this.#list('Neutron', '/subnets', 'subnets', { network_id: networkId });
  }

  hasCertificate(where: string): Promise<boolean> {
    return this.#remember(
      ['certificate', where],
      async () => (await unlessNotFound(this.#session.get('Barbican', where))) !== undefined,
    );
  }

  #finder<Item extends { id: string }>(service: ServiceName, folder: string, key: string): Finder<Item> {
    const byId = async (id: string): Promise<Item | undefined> =>
      (await unlessNotFound(this.#session.get<Record<string, Item>>(service, folder + path`/${id}`)))?.[key];
    return {
      where: async (filter, matches) => {
        // An administrator's login would otherwise list every project.
        const query = { project_id: await this.projectId(), ...(this.#listsAll ? {} : filter) };
        return (await this.#list<Item>(service, folder, `${key}s`, query)).filter(matches);
      },
      byId: (id) => this.#remember([folder, id], () => byId(id)),
    };
  }

  #list<Item extends { id: string }>(service: ServiceName, folder: string, key: string, query: Query): Promise<Item[]> {
    return this.#remember([folder, query], () => this.#session.list<Item>(service, folder, key, { query }));
  }

  #remember<Answer>(question: unknown[], ask: () => Promise<Answer>): Promise<Answer> {
    const key = JSON.stringify(question);
    if (!this.#answers.has(key)) this.#answers.set(key, ask());
    return this.#answers.get(key) as Promise<Answer>;
  }

  async #poolTree(pool: Pool): Promise<PoolTree> {
    const [members, monitor] = await Promise.all([
      this.#list<Member>('Octavia', path`/lbaas/pools/${pool.id}/members`, 'members', {}),
      pool.healthmonitor_id ? this.#monitor(pool.healthmonitor_id) : undefined,
    ]);
    return { ...pool, members, monitor };
  }

  /** The members in the status tree, by pool. */
  #outlines(loadBalancerId: string): Promise<Map<string, Member[] | undefined>> {
    return this.#remember(['status', loadBalancerId], async () => {
      const where = path`/lbaas/loadbalancers/${loadBalancerId}/status`;
      const tree = await unlessNotFound(this.#session.get<StatusTree>('Octavia', where));
      const pools = tree?.statuses?.loadbalancer?.listeners?.flatMap((listener) => listener.pools ?? []);
      return new Map(pools?.map(({ id, members }) => [id, members]));
    });
  }

  async #monitor(id: string): Promise<Monitor | undefined> {
    const [listed] = this.#listsAll ? await this.#monitors.where({}, (each) => each.id === id) : [];
    return listed ?? this.#monitors.byId(id);
  }

  async #findExternalNetwork(): Promise<string | undefined> {
    const networks = await this.#list<{ id: string; subnets: string[] }>('Neutron', '/networks', 'networks', {
      'router:external': true,
    });
    for (const network of networks.filter(({ subnets }) => subnets.length > 0)) {
      const visible = await this.subnetsOf(network.id);
      if (visible.length < network.subnets.length || visible.some((subnet) => subnet.ip_version === 4))
        return network.id;
    }
    return undefined;
  }
}

/** A child that the load balancer names and the list lacks is asked for by itself: an omission proves nothing. */
async function childrenOf<Child extends Listener | Pool>(
  parentId: string,
  named: { id: string }[],
  finder: Finder<Child>,
): Promise<Child[]> {
  const listed = await finder.where({ loadbalancer_id: parentId }, ({ loadbalancers }) =>
    loadbalancers.some(({ id }) => id === parentId),
  );
  const omitted = await Promise.all(
    named.filter(({ id }) => !listed.some((each) => each.id === id)).map(({ id }) => finder.byId(id)),
  );
  return [...listed, ...omitted.flatMap((child) => child ?? [])].filter(
    (child) => child.provisioning_status !== 'DELETED',
  );
}
