import { canonicalIp, familyOf } from '../../config/ip.js';
import type { Instance, InstanceQuery, InstanceReading, Instances } from '../../model/cloud.js';
import { RequestError } from '../../model/errors.js';
import { type NodeAddress, SHUTDOWN_TAINT, type Taint } from '../../model/objects.js';
import type { ArmClient } from './arm/client.js';
import { each, Facts } from './arm/facts.js';
import { type MachineId, parentOf, same, startsWith } from './arm/ids.js';
import type { Machine, Nic, PublicIp, ScaleSet } from './arm/resources.js';
import { type Config, regionName } from './config.js';
import { GROUP_LABEL, isStopped, locate, primaryNic, scaleSetInstances, WITH_STATE } from './machines.js';

/** Up to this many VMs are read one by one, since the list of power states covers the whole subscription. */
const FEW = 10;
const INSTANCE_NUMBER_LENGTH = 6;
/** It frees the Pods and volumes of a stopped instance's Node. */
const OUT_OF_SERVICE_TAINT: Taint = { key: 'node.kubernetes.io/out-of-service', effect: 'NoExecute' };

interface Lookup {
  config: Config;
  facts: Facts;
  inBulk: boolean;
}

/** All that the cloud-node-manager reads from each host's metadata service, from ARM alone. */
export class AzureInstances implements Instances {
  readonly shutdownTaints = [SHUTDOWN_TAINT, OUT_OF_SERVICE_TAINT];
  readonly #arm: ArmClient;
  readonly #config: Config;

  constructor(arm: ArmClient, config: Config) {
    this.#arm = arm;
    this.#config = config;
  }

  async read(queries: InstanceQuery[]): Promise<InstanceReading[]> {
    const readAll = (facts: Facts): InstanceReading[] =>
      each(
        queries,
        (query) => readingOf(query, { config: this.#config, facts, inBulk: queries.length > FEW }),
        (error) => ({ state: 'unknown', error }),
      );
    return readAll(await Facts.gather(this.#arm, readAll));
  }
}

function readingOf(query: InstanceQuery, lookup: Lookup): InstanceReading {
  const id = locate(query, () => query.providerId ?? idByName(query, lookup), lookup.config.subscriptionId);
  if ('why' in id) return id;
  const machine = machineOf(id, lookup);
  if (!machine) return { state: 'not-found' };
  const { provisioningState } = machine.properties;
  if (id.scaleSet && provisioningState === 'Deleting') return { state: 'terminated' };
  const state = provisioningState === 'Succeeded' && isStopped(machine) ? 'stopped' : 'running';
  return { state, instance: instanceOf(id, machine, query, lookup) };
}

/** With no match, the ID that the Node's name implies, so that absence is still an answer by ID. */
function idByName({ nodeName, labels }: InstanceQuery, { config, facts }: Lookup): string {
  const group = labels?.[GROUP_LABEL] ?? config.resourceGroup;
  const compute = `/subscriptions/${config.subscriptionId}/resourceGroups/${group}/providers/Microsoft.Compute`;
  const hasName = ({ properties }: Machine): boolean => same(properties.osProfile?.computerName, nodeName);
  const sets = (config.vmType === 'vmss' ? facts.list<ScaleSet>(`${compute}/virtualMachineScaleSets`) : []).filter(
    ({ name, properties }) =>
      properties.orchestrationMode !== 'Flexible' &&
      same(
        properties.virtualMachineProfile?.osProfile?.computerNamePrefix ?? name,
        nodeName.slice(0, -INSTANCE_NUMBER_LENGTH),
      ),
  );
  const vms = facts.list<Machine>(`${compute}/virtualMachines`);
  const byHostname = [...sets.flatMap(({ id }) => scaleSetInstances(facts, id)), ...vms].filter(hasName);
  const matches = byHostname.length === 1 ? byHostname : vms.filter(({ name }) => same(name, nodeName));
  if (matches[0]) return matches[0].id;
  if (byHostname.length > 1) {
    const message = `${byHostname.length} instances have the computer name ${nodeName}. Give the kubelet --provider-id.`;
    throw new RequestError(message, { kind: 'rejected' });
  }
  const digits = nodeName.slice(-INSTANCE_NUMBER_LENGTH);
  return sets[0] && /^[\da-z]+$/i.test(digits)
    ? `${sets[0].id}/virtualMachines/${Number.parseInt(digits, 36)}`
    : `${compute}/virtualMachines/${nodeName}`;
}

function machineOf(id: MachineId, lookup: Lookup): Machine | undefined {
  const { facts, inBulk } = lookup;
  const listed = id.scaleSet
    ? scaleSetInstances(facts, id.scaleSet).find((machine) => same(machine.id, id.id))
    : inBulk && listedVm(id, facts);
  return listed || facts.get(id.id + WITH_STATE);
}

/** A group's list of VMs has no power states, and the list that has them has nothing else. */
function listedVm({ id, subscription }: MachineId, facts: Facts): Machine | undefined {
  const lists = [
    parentOf(id, 1),
    `/subscriptions/${subscription}/providers/Microsoft.Compute/virtualMachines?statusOnly=true`,
  ];
  const [model, status] = each(
    lists,
    (path) => facts.list<Machine>(path).find((vm) => same(vm.id, id)),
    () => undefined,
  );
  const instanceView = status?.properties.instanceView;
  const isComplete = instanceView && (model?.zones?.length || instanceView.platformFaultDomain !== undefined);
  return model && isComplete ? { ...model, properties: { ...model.properties, instanceView } } : undefined;
}

function instanceOf(id: MachineId, machine: Machine, { nodeName }: InstanceQuery, { config, facts }: Lookup): Instance {
  const { hardwareProfile, instanceView } = machine.properties;
  const region = regionName(machine.location ?? config.location);
  const nic = primaryNic(facts, id, machine);
  const ips = nic ? addressesOf(nic, id, facts) : [];
  const [zone] = machine.zones ?? [];
  return {
    providerId: `azure://${id.id}`,
    addresses: ips.length > 0 ? [{ type: 'Hostname', address: nodeName }, ...ips] : [],
    instanceType: hardwareProfile?.vmSize ?? machine.sku?.name,
    region,
    zone: zone ? `${region}-${zone}` : String(instanceView?.platformFaultDomain ?? 0),
  };
}

function addressesOf({ properties }: Nic, { scaleSet }: MachineId, facts: Facts): NodeAddress[] {
  const configurations = (properties.ipConfigurations ?? [])
    .map((configuration) => configuration.properties)
    .toSorted((left, right) => Number(right.primary ?? false) - Number(left.primary ?? false));
  return ['IPv4', 'IPv6'].flatMap((family) => {
    const first = configurations.find(
      ({ privateIPAddress }) => privateIPAddress && familyOf(privateIPAddress) === family,
    );
    const publicId = first?.publicIPAddress?.id ?? '';
    const list = startsWith(publicId, `${scaleSet}/`) ? `${scaleSet}/publicIPAddresses` : parentOf(publicId, 1);
    const publicIp = publicId ? facts.find<PublicIp>(publicId, list) : undefined;
    const entry = (type: NodeAddress['type'], text = ''): NodeAddress[] => {
      const address = canonicalIp(text);
      return address ? [{ type, address }] : [];
    };
    return [...entry('InternalIP', first?.privateIPAddress), ...entry('ExternalIP', publicIp?.properties.ipAddress)];
  });
}
