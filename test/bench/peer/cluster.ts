import { randomBytes } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import pLimit from 'p-limit';
import { openStackIn } from '../../lab/openstack.js';
import { type LabRig, startRig } from '../../lab/rig.js';
import { type CloudConf, OpenStackWorld } from '../../support/openstack/world.js';
import { type Call, endOf, followCalls } from './calls.js';
import type { Contender, Running } from './contenders.js';
import type { Server } from './servers.js';

const CREATES_AT_ONCE = 16;
const PATIENCE_MS = 30 * 60_000;

export function atOnce<Item>(items: Item[], work: (item: Item) => Promise<unknown>) {
  return pLimit(CREATES_AT_ONCE).map(items, work);
}

/** Runs `work` on a new cluster, then removes the cluster and its load balancers. */
export async function withCluster<Result>(lab: string, work: (cluster: Cluster) => Promise<Result>): Promise<Result> {
  const world = new OpenStackWorld(await startRig(), openStackIn(lab));
  world.clusterName = `bench${randomBytes(3).toString('hex')}`;
  const cluster = new Cluster(lab, world);
  try {
    return await work(cluster);
  } finally {
    await cluster.close();
  }
}

/** A real API server, and at most one controller at a time. */
export class Cluster {
  readonly lab: string;
  readonly world: OpenStackWorld<LabRig>;
  /** Upstream's login: the world's own kubeconfig may be narrowed to Outrigger's rights. */
  readonly adminFlags: string[];
  /** What the controller that was started last has asked of OpenStack. */
  calls: (since: number) => Call[] = () => [];
  #running: Running | undefined;
  #handlesNodes = true;

  constructor(lab: string, world: Cluster['world']) {
    this.lab = lab;
    this.world = world;
    this.adminFlags = ['--kubeconfig', world.writeKubeconfig('admin')];
  }

  configure(contender: Contender, settings: CloudConf[string]) {
    // With any other search order, the in-tree provider may ask the metadata address.
    const Metadata = { 'search-order': 'configDrive' };
    this.world.configure({ LoadBalancer: { ...contender.settings, ...settings }, Metadata });
  }

  async start(contender: Contender, settings: CloudConf[string] = {}) {
    await this.stop();
    this.configure(contender, settings);
    this.calls = followCalls(this.lab, contender.agent(this));
    this.#handlesNodes = contender.handlesNodes;
    this.#running = await contender.start(this);
  }

  async stop() {
    await this.#running?.stop();
    this.#running = undefined;
  }

  /** Registers a Node for each server, as its kubelet would, and waits until all are initialized. */
  async join(servers: Server[], found: 'by ID' | 'by name' = 'by ID') {
    const { kubectl } = this.world;
    await atOnce(servers, ({ name, providerID, address }) => {
      // As with --node-ip. Upstream leaves a Node out of its pools if it syncs them before the Node has an address.
      const addresses = [{ type: 'InternalIP', address }];
      if (!this.#handlesNodes) return kubectl.createNode(name, { providerID, addresses, initialized: true });
      return kubectl.createNode(name, found === 'by ID' ? { providerID } : { addresses });
    });
    if (!this.#handlesNodes) return;
    const nodes = async (query = '') => (await kubectl.call('GET', `/api/v1/nodes${query}`)).items;
    // The cheap question first, so that watching takes little of the CPU.
    await this.until('the Nodes are labelled', async () => {
      return (await nodes('?labelSelector=!node.kubernetes.io/instance-type&resourceVersion=0')).length === 0;
    });
    await this.until('the Nodes are initialized', async () =>
      (await nodes()).every(
        ({ spec, status }) =>
          status.addresses?.length && !spec.taints?.some(({ key }) => key.endsWith('/uninitialized')),
      ),
    );
  }

  async services() {
    const { items } = await this.world.kubectl.call('GET', '/api/v1/namespaces/default/services');
    return items.filter(({ spec }) => spec.type === 'LoadBalancer');
  }

  published() {
    return this.until('every Service has an address', async () =>
      (await this.services()).every(({ status }) => status.loadBalancer.ingress?.length),
    );
  }

  async loadBalancers() {
    const { loadbalancers } = await this.world.tenant.octavia('GET', '/loadbalancers');
    // The in-tree provider names its own after the Service's UID alone.
    const uids = (await this.services()).map(({ metadata }) => metadata.uid.replaceAll('-', '').slice(0, 31));
    return loadbalancers.filter(({ name }) => [this.world.clusterName, ...uids].some((mark) => name.includes(mark)));
  }

  async portsIn(securityGroupId: string) {
    return (await this.world.tenant.neutron('GET', `/ports?security_groups=${securityGroupId}`)).ports;
  }

  async until(what: string, check: () => unknown, everyMs = 250) {
    for (const end = Date.now() + PATIENCE_MS; !(await check()); await setTimeout(everyMs)) {
      if (Date.now() > end) throw new Error(`Timed out waiting until ${what}`);
    }
  }

  /** Waits until the controller has left OpenStack alone for this long. */
  quiet(ms: number) {
    const since = Date.now();
    return this.until('the controller is quiet', () => Date.now() - Math.max(since, endOf(this.calls(0))) > ms);
  }

  async close() {
    const { world } = this;
    try {
      await this.stop();
      await atOnce(await this.loadBalancers(), async ({ id, vip_port_id }) => {
        const { floatingips } = await world.tenant.neutron('GET', `/floatingips?port_id=${vip_port_id}`);
        for (const address of floatingips) await world.tenant.neutron('DELETE', `/floatingips/${address.id}`);
        await world.idle(id);
        await world.tenant.octavia('DELETE', `/loadbalancers/${id}?cascade=true`);
      });
      await this.until('the load balancers are gone', async () => (await this.loadBalancers()).length === 0, 3000);
      await this.#removeSecurityGroups();
    } finally {
      await world.close();
    }
  }

  async #removeSecurityGroups() {
    const { tenant, clusterName } = this.world;
    const { security_groups: groups } = await tenant.neutron('GET', '/security-groups');
    for (const { id } of groups.filter(({ description }) => description.includes(clusterName))) {
      for (const port of await this.portsIn(id)) {
        const security_groups = port.security_groups.filter((each) => each !== id);
        await tenant.neutron('PUT', `/ports/${port.id}`, { port: { security_groups } });
      }
      await tenant.neutron('DELETE', `/security-groups/${id}`);
    }
  }
}
