import type { Doc, SandboxAzure } from '../../sandbox/azure/index.js';

export interface VmOptions {
  zone?: string;
  dualStack?: boolean;
  computerName?: string;
  /** The flexible scale set that it is in. */
  flexibleSet?: string;
  withPublicIp?: boolean;
  group?: string;
}

const LOCATION = { location: 'EastUS' };

/** Makes machines in the simulator, as a cluster's installer would. */
export class Fleet {
  private count = 0;

  constructor(
    private readonly azure: SandboxAzure,
    private readonly subnet: string,
  ) {}

  vm(name: string, options: VmOptions = {}) {
    const id = this.idOf(`Compute/virtualMachines/${name}`, options.group);
    const nic = this.idOf(`Network/networkInterfaces/${name}-nic`, options.group);
    const virtualMachineScaleSet = options.flexibleSet && { id: this.scaleSet(options.flexibleSet, 'Flexible') };
    const properties = {
      ...this.model(options.computerName ?? name, nic),
      hardwareProfile: { vmSize: 'Standard_D2s_v5' },
      virtualMachineScaleSet,
    };
    this.azure.put(id, { ...LOCATION, zones: options.zone && [options.zone], properties });
    return { name, id, nic, ...this.attach(nic, id, this.idOf(`Network/publicIPAddresses/${name}-ip`), options) };
  }

  /** A new instance has the pools of its set's model. */
  instance(setName: string, number: number, options: VmOptions = {}) {
    const set = this.scaleSet(setName, 'Uniform', options.dualStack);
    const id = `${set}/virtualMachines/${number}`;
    const name = setName + number.toString(36).padStart(6, '0');
    const nic = `${id}/networkInterfaces/nic`;
    const networkProfileConfiguration = this.azure.get(set).properties.virtualMachineProfile.networkProfile;
    const properties = { ...this.model(name.toUpperCase(), nic), networkProfileConfiguration };
    this.azure.put(id, {
      ...LOCATION,
      name: `${setName}_${number}`,
      instanceId: String(number),
      sku: { name: 'Standard_D4s_v5' },
      zones: options.zone && [options.zone],
      properties,
    });
    return { name, id, nic, ...this.attach(nic, id, `${nic}/ipConfigurations/ipv4/publicIPAddresses/public`, options) };
  }

  setPower(id: string, power: string): void {
    this.azure.edit(id, ({ properties }) => (properties.instanceView.statuses = [{ code: `PowerState/${power}` }]));
  }

  destroy({ id, nic }: { id: string; nic: string }): void {
    for (const each of [nic, id]) this.azure.delete(each);
  }

  /** The pools in a scale set's model. */
  modelPools(setName: string): string[] {
    const { networkProfile } = this.azure.get(this.idOf(`Compute/virtualMachineScaleSets/${setName}`)).properties
      .virtualMachineProfile;
    return networkProfile.networkInterfaceConfigurations[0].properties.ipConfigurations
      .flatMap(({ properties }) => properties.loadBalancerBackendAddressPools ?? [])
      .map(({ id }) => id.split('/').slice(-3).join('/'));
  }

  private scaleSet(name: string, orchestrationMode: string, dualStack = false): string {
    const id = this.idOf(`Compute/virtualMachineScaleSets/${name}`);
    const networkProfile = {
      networkInterfaceConfigurations: [
        { name: 'nic', properties: { primary: true, ipConfigurations: this.configurations(dualStack) } },
      ],
    };
    const virtualMachineProfile = { osProfile: { computerNamePrefix: name }, networkProfile };
    if (!this.azure.get(id))
      this.azure.put(id, { ...LOCATION, properties: { orchestrationMode, virtualMachineProfile } });
    return id;
  }

  private model(computerName: string, nic: string): Doc {
    const instanceView = {
      platformFaultDomain: 2,
      statuses: [{ code: 'ProvisioningState/succeeded' }, { code: 'PowerState/running' }],
    };
    return { osProfile: { computerName }, networkProfile: { networkInterfaces: [{ id: nic }] }, instanceView };
  }

  private attach(nic: string, machine: string, publicId: string, { dualStack, withPublicIp }: VmOptions) {
    const number = ++this.count + 3;
    const [ip, ipv6, publicIp] = [`10.0.${number >> 8}.${number & 255}`, `fd00:1::${number}`, `203.0.113.${number}`];
    const ipConfigurations = this.configurations(dualStack);
    for (const [index, { properties }] of ipConfigurations.entries()) properties.privateIPAddress = [ip, ipv6][index];
    if (withPublicIp) {
      this.azure.state.save({ id: publicId, name: 'public', properties: { ipAddress: publicIp } });
      ipConfigurations[0].properties.publicIPAddress = { id: publicId };
    }
    this.azure.put(nic, {
      ...LOCATION,
      properties: { primary: true, virtualMachine: { id: machine }, ipConfigurations },
    });
    return { ip, ipv6, publicIp, providerID: `azure://${machine}` };
  }

  private configurations(dualStack = false): Doc[] {
    return (dualStack ? ['IPv4', 'IPv6'] : ['IPv4']).map((family) => ({
      name: family.toLowerCase(),
      properties: { primary: family === 'IPv4', privateIPAddressVersion: family, subnet: { id: this.subnet } },
    }));
  }

  private idOf(path: string, group = 'nodes'): string {
    return `/subscriptions/${this.azure.subscription}/resourceGroups/${group}/providers/Microsoft.${path}`;
  }
}
