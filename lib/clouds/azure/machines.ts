import { canonicalIp, familyOf, type IpFamily } from '../../config/ip.js';
import type { Backend, InstanceQuery } from '../../model/cloud.js';
import { groupBy } from '../../model/collections.js';
import type { Facts } from './arm/facts.js';
import { machineId, type MachineId, parentOf, same } from './arm/ids.js';
import { type Machine, type Nic, primaryOf } from './arm/resources.js';
import { memo } from './memo.js';

export const GROUP_LABEL = 'kubernetes.azure.com/resource-group';
export const WITH_STATE = '?$expand=instanceView';
const STOPPED = /^PowerState\/(stopped|deallocated|deallocating)$/i;

export function isUnmanaged({ labels }: InstanceQuery): boolean {
  return same(labels?.['kubernetes.azure.com/managed'], 'false');
}

/** The machine that a Node is on, or why that is out of our sight. `idOf` is asked only for a Node that we manage. */
export function locate(
  query: InstanceQuery,
  idOf: () => string,
  subscription: string,
): MachineId | { state: 'foreign'; why: string } {
  if (isUnmanaged(query)) return { state: 'foreign', why: 'It is labelled kubernetes.azure.com/managed=false' };
  const id = machineId(idOf());
  if (!id) return { state: 'foreign', why: 'Its providerID is not that of an Azure VM' };
  if (same(id.subscription, subscription)) return id;
  return { state: 'foreign', why: `Its instance is in the subscription ${id.subscription}` };
}

export function internalIps({ addresses }: Backend, family?: IpFamily): string[] {
  return addresses.flatMap(({ type, address }) =>
    type === 'InternalIP' && (!family || familyOf(address) === family) ? (canonicalIp(address) ?? []) : [],
  );
}

export function isStopped({ properties }: Machine): boolean {
  return properties.instanceView?.statuses?.some(({ code = '' }) => STOPPED.test(code)) ?? false;
}

export function scaleSetInstances(facts: Facts, scaleSet: string): Machine[] {
  return facts.list(`${scaleSet}/virtualMachines${WITH_STATE}`);
}

export function scaleSetInstance(facts: Facts, scaleSet: string, id: string): Machine | undefined {
  return facts.listed(id, `${scaleSet}/virtualMachines${WITH_STATE}`);
}

export function nicListOf({ group, scaleSet }: MachineId): string {
  return `${scaleSet ?? `${group}/providers/Microsoft.Network`}/networkInterfaces`;
}

const byMachine = memo((nics: Nic[]) => groupBy(nics, (nic) => machineOf(nic).toLowerCase()));

/** The ID of the machine that it is attached to, if any. */
export function machineOf({ id, properties }: Nic): string {
  return properties.virtualMachine?.id ?? machineId(parentOf(id))?.id ?? '';
}

/** Those in the machine's own group or scale set. It takes no call to Compute. */
export function nicsOf(facts: Facts, id: MachineId): Nic[] {
  return byMachine(facts.list<Nic>(nicListOf(id))).get(id.id.toLowerCase()) ?? [];
}

export function primaryNic(facts: Facts, id: MachineId, machine: Machine): Nic | undefined {
  const references = machine.properties.networkProfile?.networkInterfaces ?? [];
  const nics = references.map((reference) => ({ reference, nic: facts.find<Nic>(reference.id, nicListOf(id)) }));
  // A scale-set instance does not say which of its interfaces is the primary, but the interface does.
  const marked = nics.find(({ reference }) => reference.properties?.primary)?.nic;
  return marked ?? primaryOf(nics.flatMap(({ nic }) => nic ?? []));
}
