import type { CloudConf } from '../../support/openstack/world.js';
import { OpenStackWorld } from '../../support/openstack/world.js';
import { call } from '../kubernetes/endpoint.js';
import { type ControlPlane, startControlPlane } from './control-plane.js';
import { Machine } from './machine.js';
import { type Client, interfaceOn } from './network.js';
import { send, type Target } from './traffic.js';
import { POD_PORT, podTemplate } from './workload.js';

export type LabNode = Awaited<ReturnType<Cluster['addNode']>>;

const PODS = '/api/v1/namespaces/default/pods';
const REQUESTS = '/apis/certificates.k8s.io/v1/certificatesigningrequests';

/** A cluster with real kubelets on the OVN provider. Outrigger is its only cloud controller. */
export class Cluster extends OpenStackWorld<ControlPlane> {
  readonly #machines: Machine[] = [];
  #controllers = '';

  /** `controllers` are those that it has beside the usual ones. */
  static async start(...controllers: string[]) {
    const rig = await startControlPlane();
    const cluster = new Cluster(rig, await rig.openStack());
    cluster.#controllers = ['*', 'kubelet-csr', ...controllers].join();
    await cluster.#admitPodTraffic();
    return cluster;
  }

  override get cloudFlags() {
    return [...super.cloudFlags, '--controllers', this.#controllers, '--cluster-cidr', this.rig.clusterCidr];
  }

  override configure({ LoadBalancer, ...others }: CloudConf) {
    const ovn = { 'lb-provider': 'ovn', 'lb-method': 'SOURCE_IP_PORT', 'manage-security-groups': 'true' };
    const Route = { 'router-id': this.openstack.ids.router };
    return super.configure({ LoadBalancer: { ...ovn, ...LoadBalancer }, Route, ...others });
  }

  /** Several clusters share one Neutron, and at their start they all keep it busy. */
  override until<Result>(what: string, check: () => Promise<Result> | Result, timeoutMs = 300_000) {
    return super.until(what, check, timeoutMs);
  }

  /** A kubelet asks for a certificate when it likes, and may name an address before Nova shows it. That takes another sweep. */
  override async settle(...flags: string[]) {
    const sweep = await this.run('sweep', ...flags);
    if (sweep.code === 0 && sweep.json.settled) return sweep;
    const { blocked = [] } = sweep.json;
    if (blocked.length === 0 || blocked.some(({ object }) => object.kind !== 'CertificateSigningRequest'))
      throw new Error(`The sweep did not settle:\n${sweep.stderr}${sweep.stdout}`);
    await this.until('no certificate request is pending', async () => (await this.run('sweep', ...flags)).json.settled);
    return sweep;
  }

  /** With its kubelet's certificate requests, since one that is pending would stay so for a day. */
  async deleteNode({ name }: LabNode) {
    await this.kubectl.deleteNode(name);
    const { items } = await this.kubectl.call('GET', REQUESTS);
    for (const { metadata } of items.filter(({ spec }) => spec.username === `system:node:${name}`))
      await this.kubectl.call('DELETE', `${REQUESTS}/${metadata.name}`);
  }

  /** A server whose kubelet has registered its Node. */
  async addNode(label: string, network = this.openstack.ids.network) {
    const server = await this.bootServer(label, { networks: [{ uuid: network }] });
    const nic = await interfaceOn(this.tenant, server.portId);
    const machine = new Machine(server.name, nic, this.rig.admit(server.name));
    this.#machines.push(machine);
    await machine.powerOn(async () => (await this.kubectl.node(server.name)) !== undefined);
    return { ...server, machine };
  }

  /** Nova and the machine know nothing of each other, so each of these three tells both. */
  async stopServer({ id, machine }: LabNode) {
    await machine.cutPower();
    await this.tenant.nova('POST', `/servers/${id}/action`, { 'os-stop': null });
    await this.serverReaches(id, 'SHUTOFF');
  }

  async startServer({ id, name, machine }: LabNode) {
    await this.tenant.nova('POST', `/servers/${id}/action`, { 'os-start': null });
    await this.serverReaches(id, 'ACTIVE');
    await machine.powerOn(() => this.isReady(name));
  }

  async destroy({ id, machine }: LabNode) {
    await machine.cutPower();
    await this.destroyServer(id);
  }

  async condition(nodeName: string, type: string): Promise<string | undefined> {
    return (await this.kubectl.node(nodeName)).status.conditions.find((each) => each.type === type)?.status;
  }

  async isReady(nodeName: string) {
    return (await this.condition(nodeName, 'Ready')) === 'True';
  }

  /** Runs a Pod of `app` on each Node that has these labels. */
  deploy(app: string, nodeSelector: Record<string, string> = {}) {
    return this.kubectl.call('POST', '/apis/apps/v1/namespaces/default/daemonsets', {
      metadata: { name: app },
      spec: { selector: { matchLabels: { app } }, template: podTemplate(app, { nodeSelector }) },
    });
  }

  /** What a server answers to a new Pod on that Node. It is read from the Pod's log, which the kubelet serves. */
  async callFromPod({ name: nodeName }: LabNode, host: string) {
    const { spec } = podTemplate('caller', { nodeName, restartPolicy: 'OnFailure' });
    const containers = [
      { ...spec.containers[0], args: ['nc', '-w', '3', host, String(POD_PORT)], readinessProbe: undefined },
    ];
    const pod = { metadata: { generateName: 'caller-' }, spec: { ...spec, containers } };
    const path = `${PODS}/${(await this.kubectl.call('POST', PODS, pod)).metadata.name}`;
    const podIp: string = await this.until('the Pod has had its answer', async () => {
      const { status } = await this.kubectl.call('GET', path);
      return status.phase === 'Succeeded' && status.podIP;
    });
    const admin = { ...this.rig.kubernetes, token: this.rig.kubernetes.adminToken };
    const log = await this.until('the kubelet serves logs', async () => {
      const { status, body } = await call(admin, 'GET', `${path}/log`);
      // A kubelet asks for its certificate only once its Node has an address, so that may take another sweep.
      if (status !== 200) await this.settle();
      return status === 200 && body;
    });
    return { podIp, answer: JSON.parse(log) };
  }

  async pods(app: string) {
    return (await this.kubectl.call('GET', `${PODS}?labelSelector=app%3D${app}`)).items;
  }

  /** Waits until `app` has ready Pods on exactly these Nodes. */
  runsOn(app: string, nodes: { name: string }[]) {
    return this.until(`${app} runs on ${namesOf(nodes).join(' and ')}`, async () => {
      const ready = (await this.pods(app)).filter(({ status }) => status.containerStatuses?.[0].ready);
      return namesOf(ready.map(({ spec }) => ({ name: spec.nodeName }))).join() === namesOf(nodes).join();
    });
  }

  /** The Nodes to whose Pods kube-proxy sends the Service's requests. */
  async endpointNodes(service: string): Promise<string[]> {
    const selector = encodeURIComponent(`kubernetes.io/service-name=${service}`);
    const { items } = await this.kubectl.call(
      'GET',
      `/apis/discovery.k8s.io/v1/endpointslices?labelSelector=${selector}`,
    );
    const ready = items.flatMap(({ endpoints }) => endpoints ?? []).filter(({ conditions }) => conditions.ready);
    return ready.map(({ nodeName }) => nodeName).toSorted();
  }

  /** A LoadBalancer Service for `app`. */
  expose(name: string, app: string, { port = 80, protocol = 'TCP', ...spec }: Record<string, unknown> = {}) {
    const ports = [{ port, protocol, targetPort: POD_PORT }];
    return this.kubectl.createService(name, { selector: { app }, ports, ...spec });
  }

  /** Where the Service's status tells clients to go. */
  async targetOf(name: string): Promise<Target> {
    const address = await this.kubectl.address(name);
    if (!address) throw new Error(`The Service ${name} has no address`);
    const [{ port, protocol }] = (await this.kubectl.service(name)).spec.ports;
    return { address, port, protocol };
  }

  /**
   * The first round of requests that are all answered, or with `expected` of `none`, all lost. OVN and kube-proxy take a
   * moment to follow their APIs. Outrigger does not run meanwhile, so waiting cannot hide work that it left undone.
   */
  async traffic(from: Client, to: Target, expected: 'all' | 'none' = 'all') {
    const end = this.clock.now() + 20_000;
    for (;;) {
      const tally = await send(from, to);
      if (tally.lost === (expected === 'all' ? 0 : tally.sent)) return tally;
      if (this.clock.now() > end)
        throw new Error(`${to.address} was to answer ${expected} from ${from.address}: ${JSON.stringify(tally)}`);
    }
  }

  override async close() {
    for (const machine of this.#machines) await machine.cutPower();
    await super.close();
  }

  /** As a cluster's installer does: the default group admits its members' own addresses, and not their Pods'. */
  async #admitPodTraffic() {
    const [{ id }] = (await this.tenant.neutron('GET', '/security-groups?name=default')).security_groups;
    const rule = { security_group_id: id, direction: 'ingress', remote_ip_prefix: this.rig.clusterCidr };
    await this.tenant.neutron('POST', '/security-group-rules', { security_group_rule: rule });
  }
}

export function namesOf(nodes: { name: string }[]): string[] {
  return nodes.map(({ name }) => name).toSorted();
}
