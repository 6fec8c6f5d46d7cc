import type { Clock } from '../../lib/model/clock.js';
import type { ApiClient } from './api-client.js';
import type { KubernetesServer } from './servers.js';

export const UNINITIALIZED = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};
export const FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';
const SERVICES = '/api/v1/namespaces/default/services';

export interface NodeOptions {
  providerID?: string;
  /** Default: true. */
  ready?: boolean;
  /** Default: false, as a kubelet with an external cloud provider registers it. */
  initialized?: boolean;
  annotations?: Record<string, string>;
  labels?: Record<string, string>;
  addresses?: { type: string; address: string }[];
}

/** What a user, a kubelet or another controller does to the cluster. Services are in the namespace `default`. */
export class Kubectl {
  private readonly api: ApiClient;
  private readonly server: KubernetesServer;
  private readonly clock: Clock;

  constructor(api: ApiClient, server: KubernetesServer, clock: Clock) {
    this.api = api;
    this.server = server;
    this.clock = clock;
  }

  call(method: Parameters<ApiClient['call']>[0], path: string, body?: unknown) {
    const type = method === 'PATCH' ? { 'content-type': 'application/merge-patch+json' } : {};
    const headers = { authorization: `Bearer ${this.server.adminToken}`, ...type };
    return this.api.call(method, this.server.url + path, body, headers, this.server.ca);
  }

  async clusterUid(): Promise<string> {
    return (await this.call('GET', '/api/v1/namespaces/kube-system')).metadata.uid;
  }

  createNode(
    name: string,
    { providerID, ready = true, initialized, annotations, labels, addresses }: NodeOptions = {},
  ) {
    return this.call('POST', '/api/v1/nodes', {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name, annotations, labels },
      spec: { providerID, taints: initialized ? [] : [UNINITIALIZED] },
      status: { addresses, conditions: readiness(ready) },
    });
  }

  node(name: string) {
    return this.call('GET', `/api/v1/nodes/${name}`);
  }

  async nodeNames(): Promise<string[]> {
    return (await this.call('GET', '/api/v1/nodes')).items.map((node) => node.metadata.name);
  }

  async taints(name: string): Promise<string[]> {
    return ((await this.node(name)).spec.taints ?? []).map((taint) => taint.key);
  }

  patchNode(name: string, patch: object) {
    return this.call('PATCH', `/api/v1/nodes/${name}`, patch);
  }

  setReady(name: string, ready: boolean) {
    return this.call('PATCH', `/api/v1/nodes/${name}/status`, { status: { conditions: readiness(ready) } });
  }

  deleteNode(name: string) {
    return this.call('DELETE', `/api/v1/nodes/${name}`);
  }

  createService(name: string, { annotations, finalizers, ...spec }: Record<string, unknown> = {}) {
    return this.call('POST', SERVICES, {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name, annotations, finalizers },
      spec: { type: 'LoadBalancer', ports: [{ name: 'http', port: 80 }], ...spec },
    });
  }

  service(name: string) {
    return this.call('GET', `${SERVICES}/${name}`);
  }

  async address(name: string): Promise<string | undefined> {
    const [entry] = (await this.service(name)).status.loadBalancer.ingress ?? [];
    return entry?.ip ?? entry?.hostname;
  }

  patchService(name: string, patch: object) {
    return this.call('PATCH', `${SERVICES}/${name}`, patch);
  }

  annotateService(name: string, annotations: Record<string, string | null>) {
    return this.patchService(name, { metadata: { annotations } });
  }

  setIngress(name: string, ingress: object[]) {
    return this.call('PATCH', `${SERVICES}/${name}/status`, { status: { loadBalancer: { ingress } } });
  }

  deleteService(name: string) {
    return this.call('DELETE', `${SERVICES}/${name}`);
  }

  async events(objectName: string): Promise<{ type: string; reason: string; message: string; source: object }[]> {
    const { items } = await this.call('GET', '/api/v1/events');
    // A real API server's allocators now and then report on a Service that they raced with.
    return items.filter(
      ({ involvedObject, reportingComponent = '' }) =>
        involvedObject.name === objectName && !reportingComponent.endsWith('allocator-repair-controller'),
    );
  }

  /** Sorted, since Events have no order. */
  async eventReasons(objectName: string): Promise<string[]> {
    return (await this.events(objectName)).map(({ reason }) => reason).toSorted();
  }

  lease(namespace: string, name: string) {
    return this.call('GET', `${leases(namespace)}/${name}`);
  }

  /** Takes or renews a Lease, whoever has it. `skewMs` is how far the holder's clock is off. */
  async renewLease(namespace: string, name: string, holderIdentity: string, leaseDurationSeconds: number, skewMs = 0) {
    const renewTime = new Date(this.clock.now() + skewMs).toISOString().replace('Z', '000Z');
    const current = await this.lease(namespace, name);
    const spec = { ...current?.spec, holderIdentity, leaseDurationSeconds, renewTime };
    const body = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: current?.metadata ?? { name }, spec };
    return current
      ? this.call('PUT', `${leases(namespace)}/${name}`, body)
      : this.call('POST', leases(namespace), body);
  }

  renewKubeletLease(node: string, skewMs = 0) {
    return this.renewLease('kube-node-lease', node, node, 40, skewMs);
  }
}

function readiness(ready: boolean) {
  return [{ type: 'Ready', status: ready ? 'True' : 'Unknown' }];
}

function leases(namespace: string) {
  return `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
}
