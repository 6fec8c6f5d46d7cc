import type { Doc, SandboxAzure } from '../../sandbox/azure/index.js';
import type { NodeOptions } from '../kubectl.js';
import type { Outgoing } from '../outgoing.js';
import type { Rig } from '../rig.js';
import { World } from '../world.js';
import { Fleet, type VmOptions } from './fleet.js';

export const INTERNAL = 'azure-load-balancer-internal';
/** The types of resource that a cluster makes or changes. */
export const WRITTEN_TYPES = [
  'loadbalancers',
  'publicipaddresses',
  'privatelinkservices',
  'networksecuritygroups',
  'routetables',
  'networkinterfaces',
  'virtualmachinescalesets',
  'virtualmachinescalesets/virtualmachines',
];

type Annotations = Record<string, string | null>;

/** Annotations are given without `service.beta.kubernetes.io/`. */
export function prefixed(annotations: Annotations): Annotations {
  return Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [
      key.includes('/') ? key : `service.beta.kubernetes.io/${key}`,
      value,
    ]),
  );
}

/** A cluster named `kube` in the group `nodes`, with the subnets `nodes` and `second`, and the security group `nsg`. */
export class AzureWorld<OfRig extends Rig = Rig> extends World<OfRig> {
  readonly azure: SandboxAzure;
  readonly fleet: Fleet;
  readonly cloudConfig: string;
  private readonly variables: Record<string, string | undefined>;

  /** `host` is another cluster, whose network and groups this one shares. */
  constructor(
    rig: OfRig,
    azure: SandboxAzure,
    private readonly host?: AzureWorld,
  ) {
    super(rig);
    this.azure = azure;
    this.fleet = host?.fleet ?? new Fleet(azure, this.id('virtualNetworks/vnet/subnets/nodes'));
    this.clusterName = 'kube';
    this.variables = { AZURE_AUTHORITY_HOST: azure.authority, NODE_EXTRA_CA_CERTS: this.writeFile('ca.pem', azure.ca) };
    this.cloudConfig = this.configure({});
    if (host) return;
    azure.put(this.id('virtualNetworks/vnet'), { location: 'eastus' });
    for (const [index, name] of ['nodes', 'second'].entries()) {
      const properties = {
        addressPrefixes: [`10.${index}.0.0/16`, `fd00:${index + 1}::/64`],
        privateLinkServiceNetworkPolicies: 'Enabled',
        defaultOutboundAccess: false,
      };
      azure.put(this.id(`virtualNetworks/vnet/subnets/${name}`), { properties });
    }
    azure.put(this.id('networkSecurityGroups/nsg'), { location: 'eastus' });
  }

  override get env() {
    return this.variables;
  }

  get cloudFlags() {
    return ['--cloud-provider', 'azure', '--cloud-config', this.cloudConfig];
  }

  isCloudWrite({ method, host }: Outgoing) {
    return method !== 'GET' && host === new URL(this.azure.url).host;
  }

  /** Rewrites azure.json as the default one with these changes. */
  configure(changes: object): string {
    const { url, subscription, login } = this.azure;
    const identity = { tenantId: login.tenantId, aadClientId: login.clientId, aadClientSecret: login.secret };
    const place = {
      subscriptionId: subscription,
      resourceGroup: 'Nodes',
      location: 'eastus',
      vnetName: 'vnet',
      subnetName: 'nodes',
    };
    const config = {
      cloud: 'AzureStackCloud',
      disableAzureStackCloud: true,
      resourceManagerEndpoint: `${url}/`,
      ...identity,
      ...place,
      securityGroupName: 'nsg',
      ...changes,
    };
    return this.writeFile('azure.json', JSON.stringify(config, undefined, 2));
  }

  id(path: string, group = 'nodes') {
    return `/subscriptions/${this.azure.subscription}/resourceGroups/${group}/providers/Microsoft.Network/${path}`;
  }

  async joinVm(name: string, options: VmOptions & NodeOptions = {}) {
    const vm = this.fleet.vm(name, options);
    await this.kubectl.createNode(name, options);
    return vm;
  }

  async joinInstance(set: string, number: number, options: VmOptions & NodeOptions = {}) {
    const instance = this.fleet.instance(set, number, options);
    await this.kubectl.createNode(instance.name, options);
    return instance;
  }

  /** Resolves to the Service, with the mark that starts the names of its parts. */
  async createService(name: string, annotations: Annotations = {}, spec: object = {}) {
    const service = await this.kubectl.createService(name, { annotations: prefixed(annotations), ...spec });
    return { ...service, mark: `a${service.metadata.uid.replaceAll('-', '')}`.slice(0, 32) };
  }

  annotate(name: string, annotations: Annotations) {
    return this.kubectl.annotateService(name, prefixed(annotations));
  }

  async ingress(name: string): Promise<string[]> {
    return ((await this.kubectl.service(name)).status.loadBalancer.ingress ?? []).map(({ ip }) => ip);
  }

  /** A sweep that must end blocked. Resolves to its messages by object name, and its cloud writes. */
  async blocked(...flags: string[]) {
    const { json, code, cloudWrites, stderr } = await this.run('sweep', ...flags);
    if (code !== 1) throw new Error(`The sweep ended with ${code}:\n${stderr}`);
    const why: Record<string, string> = Object.fromEntries(
      json.blocked.map(({ object, message }) => [object.name, message]),
    );
    return { why, cloudWrites };
  }

  /** Its properties. */
  balancer(name = 'kube'): Doc {
    return this.azure.get(this.id(`loadBalancers/${name}`))?.properties;
  }

  get publicIps(): Doc[] {
    return this.azure.all('publicipaddresses');
  }

  userPublicIp(name: string, { group, ...fields }: Doc = {}): Doc {
    const properties = { publicIPAllocationMethod: 'Static', ...fields.properties };
    return this.azure.put(this.id(`publicIPAddresses/${name}`, group), {
      location: 'eastus',
      sku: { name: 'Standard' },
      ...fields,
      properties,
    });
  }

  get securityRules(): Doc[] {
    return this.azure.get(this.id('networkSecurityGroups/nsg')).properties.securityRules;
  }

  /** What the security group says of an address, as sorted lines such as `Allow Tcp 80 Internet`. */
  access(address: string | undefined): string[] {
    const values = (properties: Doc, one: string, several: string) =>
      [properties[one] ?? [], properties[several]].flat();
    return this.securityRules
      .filter(({ properties }) =>
        values(properties, 'destinationAddressPrefix', 'destinationAddressPrefixes').includes(address),
      )
      .flatMap(({ properties }) =>
        values(properties, 'destinationPortRange', 'destinationPortRanges').map((port) =>
          [
            properties.access,
            properties.protocol,
            port,
            ...values(properties, 'sourceAddressPrefix', 'sourceAddressPrefixes'),
          ].join(' '),
        ),
      )
      .toSorted();
  }

  /** The messages of an object's Warnings that have this reason. */
  async warnings(name: string, reason: string): Promise<string[]> {
    const events = await this.kubectl.events(name);
    return events.filter((event) => event.type === 'Warning' && event.reason === reason).map(({ message }) => message);
  }

  /** A public load balancer of the installer's, whose outbound rule is these interfaces' way out. */
  outboundBalancer(name: string, nics: string[], { pool = 'out', group = 'nodes' } = {}): void {
    const id = this.id(`loadBalancers/${name}`, group);
    const backendAddressPool = { id: `${id}/backendAddressPools/${pool}` };
    const frontendIPConfigurations = [{ id: `${id}/frontendIPConfigurations/out` }];
    const publicIPAddress = { id: this.userPublicIp(`${name}-out`).id };
    const properties = {
      frontendIPConfigurations: [{ name: 'out', properties: { publicIPAddress } }],
      backendAddressPools: [{ name: pool }],
      outboundRules: [{ name: 'out', properties: { protocol: 'All', frontendIPConfigurations, backendAddressPool } }],
    };
    this.azure.put(id, { location: 'eastus', sku: { name: 'Standard' }, properties });
    for (const nic of nics)
      this.azure.edit(nic, ({ properties: { ipConfigurations } }) => {
        ipConfigurations[0].properties.loadBalancerBackendAddressPools = [backendAddressPool];
      });
  }

  /** The machines in a pool of either kind, by name: `vm-1` or `set/0`. */
  members(balancer = 'kube', pool = 'kube'): string[] {
    const { properties } = this.balancer(balancer).backendAddressPools.find(({ name }) => name === pool);
    const addresses = properties.loadBalancerBackendAddresses?.filter((entry) => entry.properties.ipAddress) ?? [];
    const nics = properties.backendIPConfigurations
      ?.map(({ id }) => id.split('/'))
      .map((parts) => (parts.length > 12 ? `${parts[8]}/${parts[10]}` : parts[8].replace('-nic', '')));
    return (addresses.length > 0 ? addresses.map(({ name }) => name) : (nics ?? [])).toSorted();
  }

  /** All that Services can leave behind. */
  get leftovers(): string[] {
    const resources = ['loadbalancers', 'publicipaddresses', 'privatelinkservices'].flatMap((type) =>
      this.azure.all(type),
    );
    return [...resources, ...this.securityRules].map(({ name }) => name);
  }

  /** Everything that a cluster can have made or changed, without what only history decides. */
  get snapshot(): Doc {
    const docs = WRITTEN_TYPES.flatMap((type) => this.azure.all(type));
    return JSON.parse(JSON.stringify(Object.fromEntries(docs.map((doc) => [doc.id, doc]))), (key, value) => {
      const isEmpty = typeof value === 'object' && Object.keys(value).length === 0;
      if (key === 'destinationAddressPrefixes' && !isEmpty) return value.toSorted();
      return key === 'etag' || key === 'provisioningState' || key === 'priority' || isEmpty ? undefined : value;
    });
  }

  override async close() {
    await Promise.all([super.close(), this.host ? undefined : this.azure.close()]);
  }
}
