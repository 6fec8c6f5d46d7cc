import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { isObject } from '../../json.js';
import type { Call } from '../call.js';
import { NeutronError } from '../neutron/errors.js';
import type { Networking } from '../neutron/networking.js';
import type { Port } from '../neutron/ports.js';
import type { Timeline } from '../timeline.js';
import { novaError } from './errors.js';

const TASK_MS = 1000;

const attachment = z.strictObject({
  uuid: z.guid().optional(),
  fixed_ip: z.union([z.ipv4(), z.ipv6()]).optional(),
  port: z.guid().optional(),
});

const createSchema = z.strictObject({
  server: z.strictObject({
    name: z.string().min(1).max(255),
    imageRef: z.string(),
    flavorRef: z.string(),
    networks: z.array(attachment).optional(),
    metadata: z.record(z.string(), z.string().max(255)).default({}),
    availability_zone: z.literal('nova').optional(),
    accessIPv4: z.ipv4().optional(),
    accessIPv6: z.ipv6().optional(),
  }),
});

export type Server = Omit<z.infer<typeof createSchema>['server'], 'networks'> & {
  id: string;
  projectId: string;
  userId: string;
  vmState:
    'building' | 'active' | 'stopped' | 'suspended' | 'shelved' | 'shelved_offloaded' | 'soft-delete' | 'deleted';
  taskState: string | null;
  created: string;
  updated: string;
  /** Ports that Nova made go with the server. The user's own are only unbound. */
  ownPortIds: string[];
};

const ACTIONS: Record<string, { from: Server['vmState']; task: string; to: Server['vmState'] }> = {
  'os-stop': { from: 'active', task: 'powering-off', to: 'stopped' },
  'os-start': { from: 'stopped', task: 'powering-on', to: 'active' },
};

export class Servers {
  readonly flavorId = randomUUID();
  readonly imageId = randomUUID();
  /** The IDs of the servers whose part of Nova's database does not answer. */
  readonly inDownCell = new Set<string>();
  /** The IDs of the servers whose hypervisor takes no order, so that a stop or a start stays a task for good. */
  readonly onDeadHypervisor = new Set<string>();
  /** Deleted servers stay until they are archived: `changes-since` lists them, and they are valid as markers. */
  private readonly items = new Map<string, Server>();

  constructor(
    private readonly timeline: Timeline,
    private readonly networking: Networking,
  ) {}

  /** Newest first, with the deleted ones. */
  historyOf(projectId: string): Server[] {
    return [...this.items.values()].filter((server) => server.projectId === projectId).reverse();
  }

  get(projectId: string, id: string): Server {
    if (this.inDownCell.has(id)) throw novaError(500, 'Unexpected API Error.');
    const server = this.items.get(id);
    if (server?.projectId !== projectId || server.vmState === 'deleted')
      throw novaError(404, `Instance ${id} could not be found.`);
    return server;
  }

  create({ body, projectId, userId }: Call): Server {
    const parsed = createSchema.safeParse(body);
    if (!parsed.success) {
      const { path, message } = parsed.error.issues[0]!;
      throw novaError(400, `Invalid input for field/attribute ${String(path.at(-1))}. ${message}`);
    }
    const { networks = this.onlyNetwork(projectId), ...fields } = parsed.data.server;
    if (fields.imageRef !== this.imageId) throw novaError(400, `Image ${fields.imageRef} could not be found.`);
    if (fields.flavorRef !== this.flavorId) throw novaError(400, `Flavor ${fields.flavorRef} could not be found.`);

    const now = `${this.timeline.timestamp()}Z`;
    const server: Server = {
      ...fields,
      id: randomUUID(),
      projectId,
      userId,
      vmState: 'building',
      taskState: null,
      created: now,
      updated: now,
      ownPortIds: [],
    };
    try {
      for (const wanted of networks) {
        const port = this.portFor(server, wanted);
        this.networking.ports.change(port, { device_id: server.id, device_owner: 'compute:nova', status: 'ACTIVE' });
      }
    } catch (error) {
      this.releasePorts(server);
      throw error instanceof NeutronError ? novaError(400, error.explanation) : error;
    }
    this.items.set(server.id, server);
    this.runTask(server, 'spawning', 'active');
    return server;
  }

  act(server: Server, body: unknown): void {
    const [name = ''] = isObject(body) ? Object.keys(body) : [];
    const action = ACTIONS[name];
    if (!action) throw novaError(400, `There is no such action: ${name}`);
    if (server.vmState !== action.from || server.taskState) {
      const state = server.vmState === action.from ? `task_state ${server.taskState}` : `vm_state ${server.vmState}`;
      throw novaError(409, `Cannot '${name.replace('os-', '')}' instance ${server.id} while it is in ${state}`);
    }
    if (this.onDeadHypervisor.has(server.id)) server.taskState = action.task;
    else this.runTask(server, action.task, action.to);
  }

  delete(server: Server): void {
    this.runTask(server, 'deleting', 'deleted');
  }

  /** As the operator's `nova-manage db archive_deleted_rows` does. */
  archive(): void {
    for (const { id, vmState } of this.items.values()) if (vmState === 'deleted') this.items.delete(id);
  }

  private runTask(server: Server, task: string, outcome: Server['vmState']): void {
    server.taskState = task;
    this.timeline.after(TASK_MS, () => {
      if (server.taskState !== task) return; // A delete has overtaken it.
      Object.assign(server, { vmState: outcome, taskState: null, updated: `${this.timeline.timestamp()}Z` });
      if (outcome === 'deleted') this.releasePorts(server);
    });
  }

  private onlyNetwork(projectId: string): z.infer<typeof attachment>[] {
    const owned = this.networking.networks.all().filter(({ project_id }) => project_id === projectId);
    if (owned.length > 1)
      throw novaError(409, 'Multiple possible networks found, use a Network ID to be more specific.');
    return owned.map(({ id }) => ({ uuid: id }));
  }

  private portFor(server: Server, { uuid, fixed_ip, port: portId }: z.infer<typeof attachment>): Port {
    const { ports } = this.networking;
    if (portId) {
      const port = ports.get(server.projectId, portId);
      if (port.device_id) throw novaError(409, `Port ${portId} is still in use.`);
      return port;
    }
    const fixed_ips = fixed_ip ? [{ ip_address: fixed_ip }] : undefined;
    const port = ports.create(server.projectId, { port: { network_id: uuid, fixed_ips } });
    server.ownPortIds.push(port.id);
    return port;
  }

  private releasePorts({ id, ownPortIds }: Server): void {
    const { ports } = this.networking;
    for (const portId of ownPortIds) ports.unplug(portId);
    for (const port of ports.ofDevice(id)) ports.change(port, { device_id: '', device_owner: '', status: 'DOWN' });
  }
}
