import { path } from '../../http/urls.js';
import type { Clock } from '../../model/clock.js';
import type { InstanceQuery, InstanceReading, Instances } from '../../model/cloud.js';
import { groupBy, once } from '../../model/collections.js';
import { DELETED } from '../../model/deleted.js';
import { RequestError, unlessNotFound } from '../../model/errors.js';
import { SHUTDOWN_TAINT } from '../../model/objects.js';
import { nodeAddresses, type ServerAddresses, type SubportAddress } from './addresses.js';
import type { Config } from './config.js';
import { DeletedServers } from './deleted-servers.js';
import { listWhere, type Port } from './ports.js';
import { locate, providerIdOf, serverIdOf } from './provider-id.js';
import { RecentServers } from './recent-servers.js';
import type { Session } from './session.js';
import { WITH_DOWN_CELLS, WITH_FLAVOR_NAME } from './versions.js';

/** For more Nodes than this, one list of the project's servers is cheaper than a call for each. */
const LIST_ABOVE = 5;
/** The states of a server that is not running but can be started again. */
const STOPPED = ['SHUTOFF', 'SHELVED', 'SHELVED_OFFLOADED', 'SOFT_DELETED'];
const LABEL_VALUE = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;

interface Server extends ServerAddresses {
  id: string;
  name: string;
  status: string;
  flavor: { id?: string; original_name?: string };
  'OS-EXT-AZ:availability_zone'?: string;
}

interface Survey {
  /** With details. */
  servers: Server[];
  /** The IDs of all that were listed. */
  present: Set<string>;
  missing: string[];
}

interface Listing {
  byId: Map<string, Server>;
  byName: Map<string, Server[]>;
  isPartial: () => Promise<boolean>;
  /** Nova's answers about single servers, by ID. */
  asked: Map<string, Promise<Server | undefined>>;
}

export class NovaInstances implements Instances {
  readonly shutdownTaints = [SHUTDOWN_TAINT];
  readonly #session: Session;
  readonly #config: Config;
  readonly #deleted: DeletedServers | undefined;
  readonly #recent: RecentServers<Server> | undefined;

  /** Without a clock, it remembers nothing from one read to the next. */
  constructor(session: Session, config: Config, clock?: Clock) {
    this.#session = session;
    this.#config = config;
    this.#deleted = clock && new DeletedServers(session, clock);
    this.#recent = clock && new RecentServers(clock);
  }

  async read(queries: InstanceQuery[]): Promise<InstanceReading[]> {
    const recent = queries.map((query) => this.#recentServerOf(query));
    const { servers, missing, present } = await this.#survey(queries.filter((_, index) => !recent[index]));
    if (servers.length > 0 && queries.some(({ isJoining }) => isJoining))
      this.#recent?.keep(servers.filter(({ status }) => status === 'ACTIVE'));
    const listing: Listing = {
      byId: new Map(servers.map((server) => [server.id, server])),
      byName: groupBy(servers, ({ name }) => name),
      isPartial: once(() => this.#hasDownCell()),
      asked: new Map(),
    };
    await this.#lookForDeleted(missing, present, listing);
    const found = await Promise.all(
      queries.map(async (query, index) => recent[index] ?? this.#find(query, listing).catch(unknown)),
    );
    // Neutron's failure must not hide which servers are gone.
    const ports = this.#portsOf(found.flatMap((each) => ('id' in each ? [each.id] : [])));
    const describe = async (server: Server): Promise<InstanceReading> =>
      this.#describe(server, (await ports).get(server.id) ?? []);
    return Promise.all(found.map(async (each) => ('id' in each ? describe(each).catch(unknown) : each)));
  }

  /** Only by ID, since a name may be another server's by now. */
  #recentServerOf({ providerId = '', isJoining }: InstanceQuery): Server | undefined {
    const location = locate(providerId, this.#config.region);
    const server = 'serverId' in location ? this.#recent?.get(location.serverId) : undefined;
    return isJoining ? server : undefined;
  }

  /**
   * Lists the servers if that pays, and says which doubtful IDs a list has left out. A list with details costs Nova
   * about as much for each server as a call does. One of IDs alone is cheap.
   */
  async #survey(queries: InstanceQuery[]): Promise<Survey> {
    const expected = queries.filter(
      (query) => query.likely !== 'absent' && !this.#deleted?.has(serverIdOf(query) ?? ''),
    );
    if (expected.length <= LIST_ABOVE) return { servers: [], missing: [], present: new Set() };
    const doubtful = expected.flatMap(({ likely, providerId = '' }) => {
      const location = locate(providerId, this.#config.region);
      return likely === 'either' && 'serverId' in location ? [location.serverId] : [];
    });
    const compare = (servers: Server[]): Omit<Survey, 'servers'> => {
      const present = new Set(servers.map(({ id }) => id));
      return { present, missing: doubtful.filter((id) => !present.has(id)) };
    };
    if (expected.length - doubtful.length <= LIST_ABOVE) {
      const byId = compare(await this.#session.list<Server>('Nova', '/servers', 'servers'));
      if (expected.length - byId.missing.length <= LIST_ABOVE) return { servers: [], ...byId };
    }
    const servers = await this.#listServers();
    return { servers, ...compare(servers) };
  }

  /**
   * Lists also leave out soft-deleted servers and a cell that is down, for days on end. So servers are asked for by ID,
   * twice as many each time, and the records of deletion only once one is not found.
   */
  async #lookForDeleted(missing: string[], present: Set<string>, listing: Listing): Promise<void> {
    for (let asked = 0; missing.length - asked > LIST_ABOVE; asked = 2 * asked + 1) {
      const some = missing.slice(asked, 2 * asked + 1);
      const answers = await Promise.allSettled(some.map((id) => this.#askFor(id, listing)));
      if (answers.some((answer) => answer.status === 'fulfilled' && !answer.value))
        return this.#deleted?.lookFor(missing, { present, moreThan: LIST_ABOVE });
    }
  }

  /** A server that the listing lacks is asked for by itself: an omission proves nothing. */
  async #find({ nodeName, providerId }: InstanceQuery, listing: Listing): Promise<Server | InstanceReading> {
    if (providerId === undefined) return this.#findByName(nodeName, listing);
    const location = locate(providerId, this.#config.region);
    if ('why' in location) return location;
    const listed = listing.byId.get(location.serverId);
    if (listed) return listed;
    if (this.#deleted?.has(location.serverId)) return DELETED;
    return (await this.#askFor(location.serverId, listing)) ?? { state: 'not-found' };
  }

  #askFor(id: string, { asked }: Listing): Promise<Server | undefined> {
    const answer = asked.get(id) ?? unlessNotFound(this.#getServer(id, WITH_FLAVOR_NAME));
    asked.set(id, answer);
    return answer;
  }

  async #findByName(name: string, listing: Listing): Promise<Server | InstanceReading> {
    // Nova takes the name as a regular expression. A Node's name has no special character but the dot.
    const similar = listing.byName.get(name) ?? (await this.#listServers(`^${name.replaceAll('.', '\\.')}$`));
    // Nova's database may ignore case, and the kubelet lower-cases the host's name.
    const [server, ...others] = similar.filter((each) => each.name.toLowerCase() === name);
    if (!server && (await listing.isPartial())) {
      const message = `No server is listed as ${name}, but one of Nova's cells is down, and its servers are left out. Wait for the cloud to mend it, or give the kubelet a --provider-id.`;
      throw new RequestError(message, { kind: 'transient' });
    }
    if (others.length === 0) return server ?? { state: 'not-found' };
    const message = `${others.length + 1} servers are named ${name}. Give the kubelet a --provider-id.`;
    throw new RequestError(message, { kind: 'rejected' });
  }

  /** Only a list with no filter and no marker shows such a cell's servers, as UNKNOWN. An older Nova cannot say. */
  async #hasDownCell(): Promise<boolean> {
    try {
      const reply = await this.#session.get<{ servers: Partial<Server>[] }>('Nova', '/servers', {
        headers: WITH_DOWN_CELLS,
      });
      return reply.servers.some(({ status }) => status === 'UNKNOWN');
    } catch (error) {
      if (error instanceof RequestError && error.failure.status === 406) return false;
      throw error;
    }
  }

  async #describe(server: Server, ports: Port[]): Promise<InstanceReading> {
    if (server.status === 'DELETED') return { state: 'terminated' };
    const zone = server['OS-EXT-AZ:availability_zone'] ?? '';
    const instance = {
      providerId: providerIdOf({
        serverId: server.id,
        region: this.#config.regionalIds ? this.#config.region : undefined,
      }),
      addresses: nodeAddresses(server, ports, await this.#subportAddresses(ports), this.#config),
      instanceType: await this.#instanceType(server),
      zone: zone
        .replace(/[^\w.-]+/g, '-')
        .replace(/^[-_.]+/, '')
        .slice(0, 63)
        .replace(/[-_.]+$/, ''),
      region: this.#config.region,
    };
    return { state: STOPPED.includes(server.status) ? 'stopped' : 'running', instance };
  }

  /** The flavor's name, or its ID if the name cannot be a label. Only the base microversion shows the ID. */
  async #instanceType({ id, flavor }: Server): Promise<string | undefined> {
    if (LABEL_VALUE.test(flavor.original_name ?? '')) return flavor.original_name;
    const flavorId = flavor.id ?? (await this.#getServer(id)).flavor.id;
    return LABEL_VALUE.test(flavorId ?? '') ? flavorId : undefined;
  }

  async #getServer(id: string, headers?: Record<string, string>): Promise<Server> {
    return (await this.#session.get<{ server: Server }>('Nova', path`/servers/${id}`, { headers })).server;
  }

  #listServers(name?: string): Promise<Server[]> {
    return this.#session.list('Nova', '/servers/detail', 'servers', { query: { name }, headers: WITH_FLAVOR_NAME });
  }

  async #portsOf(serverIds: string[]): Promise<Map<string, Port[]>> {
    return groupBy(await listWhere<Port>(this.#session, 'ports', 'device_id', serverIds), (port) => port.device_id);
  }

  async #subportAddresses(ports: Port[]): Promise<SubportAddress[]> {
    const ids = ports.flatMap((port) => port.trunk_details?.sub_ports.map(({ port_id }) => port_id) ?? []);
    const subports = await listWhere<Port>(this.#session, 'ports', 'id', ids);
    const networkIds = subports.map(({ network_id }) => network_id);
    const networks = await listWhere<{ id: string; name: string }>(this.#session, 'networks', 'id', networkIds);
    return subports
      .toSorted((left, right) => ids.indexOf(left.id) - ids.indexOf(right.id))
      .flatMap(({ network_id, fixed_ips }) => {
        const network = networks.find(({ id }) => id === network_id)?.name;
        return network === undefined ? [] : fixed_ips.map(({ ip_address }) => ({ network, addr: ip_address }));
      });
  }
}

function unknown(error: unknown): InstanceReading {
  return { state: 'unknown', error };
}
