import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Kubectl } from './kubectl.js';
import type { KubernetesServer } from './servers.js';
import type { World } from './world.js';

export const CORE = 'cluster.x-k8s.io';
const INFRASTRUCTURE = `infrastructure.${CORE}`;

/** Each kind's version, and whether it has a namespace. The versions differ, as they do between the providers. */
const CUSTOM_KINDS: Record<string, [string, boolean]> = {
  Cluster: ['v1beta2', true],
  AWSCluster: ['v1beta2', true],
  AWSClusterControllerIdentity: ['v1beta2', false],
  AWSClusterRoleIdentity: ['v1beta2', false],
  AWSClusterStaticIdentity: ['v1beta2', false],
  AzureCluster: ['v1beta1', true],
  AzureClusterIdentity: ['v1beta1', true],
  AzureMachine: ['v1beta1', true],
  AzureMachinePool: ['v1beta1', true],
  OpenStackCluster: ['v1beta1', true],
  OpenStackClusterIdentity: ['v1alpha1', false],
};

const pluralOf = (kind: string) => `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
const groupOf = (kind: string) => (kind === 'Cluster' ? CORE : INFRASTRUCTURE);

export function secretData(values: Record<string, string>) {
  return {
    data: Object.fromEntries(Object.entries(values).map(([key, text]) => [key, Buffer.from(text).toString('base64')])),
  };
}

/** As Cluster API writes it, with these keys added to the cluster and the user. */
export function kubeconfigFor({ url, ca, adminToken }: KubernetesServer, { cluster = {}, user = {} } = {}) {
  return JSON.stringify({
    clusters: [{ name: 'it', cluster: { server: url, 'certificate-authority-data': btoa(ca), ...cluster } }],
    users: [{ name: 'admin', user: { token: adminToken, ...user } }],
    contexts: [{ name: 'admin@it', context: { cluster: 'it', user: 'admin' } }],
    'current-context': 'admin@it',
  });
}

export interface ClusterOptions {
  kubeconfig: string;
  /** The infrastructure cluster, which gets the Cluster's name. */
  infrastructure: { kind: string; spec?: object };
  metadata?: object;
  spec?: object;
  /** Default: true. */
  initialized?: boolean;
}

/** What an administrator, a tenant and Cluster API's controllers put into a management cluster. */
export class ManagementCluster {
  private readonly namespaces = new Set(['default']);

  constructor(
    readonly kubectl: Kubectl,
    private readonly clusterVersion = 'v1beta2',
  ) {}

  /** The definitions accept any field. */
  async install(world: World) {
    for (const [kind, [, namespaced]] of Object.entries(CUSTOM_KINDS)) {
      const [group, plural] = [groupOf(kind), pluralOf(kind)];
      const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
      const version = { name: this.versionOf(kind), served: true, storage: true, schema, subresources: { status: {} } };
      await this.kubectl.call('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
        metadata: { name: `${plural}.${group}` },
        spec: { group, names: { kind, plural }, scope: namespaced ? 'Namespaced' : 'Cluster', versions: [version] },
      });
    }
    for (const kind of Object.keys(CUSTOM_KINDS))
      await world.until(`${kind} is served`, async () =>
        (await this.kubectl.call('GET', `/apis/${this.apiVersionOf(kind)}`))?.resources.some(
          (each) => each.kind === kind,
        ),
      );
    return this;
  }

  async namespace(name: string, labels = {}) {
    if (!this.namespaces.has(name))
      await this.kubectl.call('POST', '/api/v1/namespaces', { metadata: { name, labels } });
    this.namespaces.add(name);
  }

  /** `id` is NAMESPACE/NAME, or NAME for a kind with no namespace. */
  async create(kind: string, id: string, { metadata, ...body }: Record<string, unknown> = {}) {
    const [name, namespace] = id.split('/').toReversed();
    if (namespace) await this.namespace(namespace);
    const object = {
      apiVersion: this.apiVersionOf(kind),
      kind,
      metadata: { name, namespace, ...(metadata as object) },
      ...body,
    };
    return this.kubectl.call('POST', this.path(kind, id).replace(/\/[^/]+$/, ''), object);
  }

  secret(id: string, values: Record<string, string>) {
    return this.create('Secret', id, secretData(values));
  }

  patch(kind: string, id: string, patch: object, subresource = '') {
    return this.kubectl.call('PATCH', this.path(kind, id) + subresource, patch);
  }

  delete(kind: string, id: string) {
    return this.kubectl.call('DELETE', this.path(kind, id));
  }

  async addCluster(id: string, { kubeconfig, infrastructure, metadata, spec, initialized = true }: ClusterOptions) {
    const { kind } = infrastructure;
    const group =
      this.clusterVersion === 'v1beta1' ? { apiVersion: `${INFRASTRUCTURE}/v1beta1` } : { apiGroup: INFRASTRUCTURE };
    const infrastructureRef = { ...group, kind, name: id.split('/')[1] };
    await this.create('Cluster', id, { metadata, spec: { infrastructureRef, ...spec } });
    if (infrastructure.spec) await this.create(kind, id, { spec: infrastructure.spec });
    await this.create('Secret', `${id}-kubeconfig`, { type: `${CORE}/secret`, ...secretData({ value: kubeconfig }) });
    if (initialized) await this.initialize(id);
  }

  initialize(id: string) {
    const condition = { type: 'ControlPlaneInitialized', status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z' };
    const status =
      this.clusterVersion === 'v1beta1'
        ? { conditions: [condition] }
        : { initialization: { controlPlaneInitialized: true } };
    return this.patch('Cluster', id, { status }, '/status');
  }

  /** A machine of the cluster, and the azure.json that the provider writes for its template. */
  async addAzureMachine(id: string, template: string, config: object, { controlPlane = true } = {}) {
    const [namespace, cluster] = id.split('/');
    const labels = { [`${CORE}/cluster-name`]: cluster, ...(controlPlane && { [`${CORE}/control-plane`]: '' }) };
    const metadata = { labels, annotations: { [`${CORE}/cloned-from-name`]: template } };
    const spec = { vmSize: 'Standard_B2s', osDisk: { osType: 'Linux' } };
    await this.create('AzureMachine', `${namespace}/${template}-x1`, { metadata, spec });
    await this.secret(`${namespace}/${template}-azure-json`, { 'control-plane-azure.json': JSON.stringify(config) });
  }

  private versionOf(kind: string) {
    return kind === 'Cluster' ? this.clusterVersion : CUSTOM_KINDS[kind]![0];
  }

  private apiVersionOf(kind: string) {
    return kind in CUSTOM_KINDS ? `${groupOf(kind)}/${this.versionOf(kind)}` : 'v1';
  }

  private path(kind: string, id: string) {
    const [name, namespace] = id.split('/').toReversed();
    const root = kind in CUSTOM_KINDS ? `/apis/${this.apiVersionOf(kind)}` : '/api/v1';
    return `${root}${namespace ? `/namespaces/${namespace}` : ''}/${pluralOf(kind)}/${name}`;
  }
}

export interface CcmOptions {
  args?: string[];
  env?: object[];
  /** Mounted at /etc/config, from a Secret. */
  files?: Record<string, string>;
  kind?: 'DaemonSet' | 'Deployment';
  namespace?: string;
  /** Also the image's. */
  name?: string;
}

/** The in-cluster controller's workload. No Pod of it runs. */
export async function addCcm(kubectl: Kubectl, provider: string, options: CcmOptions = {}) {
  const { args = [], env, files, kind = 'DaemonSet', namespace = 'kube-system' } = options;
  const { name = `${provider}-cloud-controller-manager` } = options;
  if (files)
    await kubectl.call('POST', `/api/v1/namespaces/${namespace}/secrets`, { metadata: { name }, ...secretData(files) });
  const container = {
    name,
    image: `example.com/${name}:v1`,
    args: ['--v=2', `--cloud-provider=${provider}`, ...args],
    env,
    volumeMounts: [{ name: 'config', mountPath: '/etc/config' }],
  };
  const volume = files ? { secret: { secretName: name } } : { hostPath: { path: '/etc/config' } };
  const pod = { containers: [container], volumes: [{ name: 'config', ...volume }] };
  await kubectl.call('POST', `/apis/apps/v1/namespaces/${namespace}/${pluralOf(kind)}`, {
    metadata: { name },
    spec: { selector: { matchLabels: { name } }, template: { metadata: { labels: { name } }, spec: pod } },
  });
}

/** Every record and secret of a state folder, by path. */
export function storedIn(folder: string): Record<string, string> {
  const files = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
  return Object.fromEntries(
    files.filter((file) => file.endsWith('.json')).map((file) => [file, readFileSync(join(folder, file), 'utf8')]),
  );
}
