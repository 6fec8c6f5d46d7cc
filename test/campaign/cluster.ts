import { digest } from '../../lib/model/digest.js';
import { FileSecrets } from '../../lib/runtime/embedded/file-secrets.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { namespaces } from '../sandbox/kubernetes/namespaces.js';
import { nodes } from '../sandbox/kubernetes/nodes.js';
import { services } from '../sandbox/kubernetes/services.js';
import { startRig } from '../sandbox/rig.js';
import { register } from '../support/register.js';
import { ids, tokens } from './chance.js';
import { checkpoint, type Restore } from './checkpoint.js';
import type { Machine, ServiceShape, Testbed } from './clouds/testbed.js';
import { Table } from './platform.js';
import { type Peer, simulation } from './simulation.js';

export const MACHINES = 3;
const HOUR = 3_600_000;
const FLAGS = ['--cluster-cidr', '10.244.0.0/16', '--node-grace', '1m', '--orphan-grace', '1m'];
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const TESTBEDS = {
  aws: () => import('./clouds/aws.js'),
  azure: () => import('./clouds/azure.js'),
  openstack: () => import('./clouds/openstack.js'),
};

/** `dead`: its machine is destroyed. `stopped`: it is off. `unready` and `excluded` Nodes are alive. */
export type NodeState = 'ready' | 'unready' | 'excluded' | 'stopped' | 'dead';

export type Edit =
  { service: string; to: ServiceShape | 'deleted' | 'vanished' } | { node: number; to: NodeState | 'deleted' };

/** What the user has asked for so far. */
export interface Wishes {
  services: Record<string, ServiceShape>;
  nodes: (NodeState | undefined)[];
}

/** A cluster on one cloud, and its user. It is built once, and put back to a checkpoint for each run. */
export class Cluster {
  readonly table = new Table();
  readonly wishes: Wishes = { services: {}, nodes: [] };
  readonly machines: Machine[] = [];
  /** The names of all Services that there have been, by UID. */
  readonly names = new Map<string, string>();
  /** What other clusters and writers have made, as it must stay. */
  readonly foreign = new Map<string, string>();
  readonly secrets;
  readonly kubernetes;
  private readonly kubectl;

  private constructor(readonly bed: Testbed) {
    this.kubernetes = bed.world.rig.kubernetes;
    this.kubectl = bed.world.kubectl;
    const files = new FileSecrets(bed.world.stateDir);
    const read = new Map<string, Promise<string | undefined>>();
    this.secrets = { get: (name: string) => read.get(name) ?? read.set(name, files.get(name)).get(name) };
  }

  static async start(cloud: string): Promise<Cluster> {
    const { start } = await TESTBEDS[cloud]();
    ids.position = 0;
    const cluster = new Cluster(await start(await startRig({ clock: simulation })));
    const { world } = cluster.bed;
    for (let index = 0; index < MACHINES; index++) cluster.machines.push(await cluster.bed.boot(`node${index}`));
    await cluster.addTwin();
    await register(world, ...FLAGS);
    for (const { id, value } of await new FileStore(world.stateDir).list('registry', '')) {
      cluster.table.write(`registry ${id}`, JSON.stringify(value));
      await cluster.secrets.get(id);
    }
    // The command line works on real files, whose timing decides how many IDs and ticks it has used.
    ids.position = 1;
    simulation.time = (Math.floor(simulation.time / HOUR) + 1) * HOUR;
    return cluster;
  }

  get services() {
    return this.kubernetes.store.list({ resource: services });
  }

  get nodes() {
    return this.kubernetes.store.list({ resource: nodes });
  }

  checkpointOf(peer: Peer): Restore {
    const roots = { cloud: this.bed.state, kubernetes: [this.kubernetes.store], store: [this.table], queue: [] };
    return checkpoint(roots[peer], simulation);
  }

  checkpoint(): Restore {
    const { time } = simulation;
    const { bed, kubernetes, table, wishes, names, foreign } = this;
    const restore = checkpoint(
      [...bed.state, kubernetes.store, table, wishes, names, foreign, ids, tokens],
      simulation,
    );
    return () => {
      restore();
      simulation.time = time;
    };
  }

  /** Of the cloud, the objects and the memory, apart from times and revisions. */
  digest(): string {
    const memory = [...this.table.rows].map(([name, { json }]) => name + json).toSorted();
    const text = this.print([[...this.bed.items()], this.services, this.nodes, memory]);
    return digest(text.replace(/\b\d{13}\b|\d{4}-\d\d-\d\dT[\d:.]+|"resourceVersion":"\d+"/g, ''));
  }

  /** Whatever `write` adds to the cloud is someone else's. */
  async asStranger(write: () => unknown): Promise<void> {
    const before = this.bed.items();
    await write();
    for (const [key, item] of this.bed.items())
      if (!before.has(key) && !key.startsWith('shared')) this.foreign.set(key, this.print(item));
  }

  print(item: unknown): string {
    return JSON.stringify(item, (key, value) => (this.bed.incidental.includes(key) ? undefined : value));
  }

  async apply(edit: Edit): Promise<void> {
    if ('node' in edit) return this.editNode(edit.node, edit.to);
    const { service: name, to } = edit;
    if (typeof to === 'string') {
      delete this.wishes.services[name];
      if (to === 'vanished') await this.kubectl.patchService(name, { metadata: { finalizers: null } });
      if (await this.kubectl.service(name)) await this.kubectl.deleteService(name);
      return;
    }
    const { annotations, ...more } = await this.bed.manifest(to);
    const spec = {
      type: to.demoted ? 'ClusterIP' : 'LoadBalancer',
      ports: to.ports.map((port) => ({ name: `p${port}`, port, nodePort: to.demoted ? undefined : 30_000 + port })),
      loadBalancerSourceRanges: to.ranges.length > 0 && !to.demoted ? to.ranges : null,
      ...more,
    };
    const { metadata } = this.wishes.services[name]
      ? await this.kubectl.patchService(name, { metadata: { annotations }, spec })
      : await this.kubectl.createService(name, { annotations, ...spec });
    this.names.set(metadata.uid, name);
    this.wishes.services[name] = to;
  }

  private async editNode(index: number, to: NodeState | 'deleted'): Promise<void> {
    const machine = this.machines[index]!;
    const from = this.wishes.nodes[index];
    this.wishes.nodes[index] = to === 'deleted' ? undefined : to;
    if (to === 'deleted') return this.kubectl.deleteNode(machine.name);
    if (to === 'dead') await machine.destroy();
    if (to === 'stopped') await machine.stop!();
    if (to === 'dead' && !from) return;
    if (!from) await this.join(machine, index);
    if (to === 'excluded' || from === 'excluded')
      await this.kubectl.patchNode(machine.name, {
        metadata: { labels: { [EXCLUDED]: to === 'excluded' ? '' : null } },
      });
    if (from || to === 'unready') await this.kubectl.setReady(machine.name, to === 'ready' || to === 'excluded');
  }

  private async join({ name }: Machine, index: number): Promise<void> {
    const podCIDR = `10.244.${index}.0/24`;
    await this.kubectl.createNode(name);
    await this.kubectl.patchNode(name, { spec: { podCIDR, podCIDRs: [podCIDR] } });
  }

  /** Leaves in the cloud what another cluster of the same name has made for a Service of the same name. */
  private async addTwin(): Promise<void> {
    const { bed } = this;
    const restore = checkpoint([this.kubernetes.store, this.wishes, this.names], simulation);
    this.kubernetes.store.get({ resource: namespaces, name: 'kube-system' }).metadata.uid =
      '00000000-0000-4000-8000-000000007717';
    bed.actAsTwin?.(true);
    await this.asStranger(async () => {
      await this.join(await bed.boot('twin'), 200);
      await this.apply({
        service: 'a',
        to: { ports: [70], ranges: ['192.0.2.0/25'], internal: false, variant: false },
      });
      await bed.world.settle(...FLAGS, '--cluster-cidr', '10.244.200.0/24');
    });
    bed.actAsTwin?.(false);
    bed.world.loseMemory();
    restore();
  }
}
