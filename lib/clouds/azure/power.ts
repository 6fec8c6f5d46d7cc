import pLimit from 'p-limit';
import { RequestError, unlessNotFound } from '../../model/errors.js';
import type { Permit } from '../../model/permit.js';
import type { PowerControl, PowerQuery, PowerReading, PowerStates } from '../../model/power.js';
import type { ArmClient } from './arm/client.js';
import { machineId } from './arm/ids.js';
import { isBusy, type Machine } from './arm/resources.js';
import { locate, WITH_STATE } from './machines.js';

const CONCURRENT_READS = 10;

/** Each machine is read by itself, since a list's power states can be older. */
export function azurePowerStates(arm: ArmClient, subscription: string): PowerStates {
  async function readOne(query: PowerQuery): Promise<PowerReading> {
    const place = locate(query, () => query.providerId, subscription);
    if ('why' in place) return place;
    const machine = (await unlessNotFound(arm.get(place.id + WITH_STATE))) as Machine | undefined;
    return machine ? powerOf(machine) : { state: 'not-found' };
  }
  const unknown = (error: unknown): PowerReading => ({ state: 'unknown', error });
  return { read: (queries) => pLimit(CONCURRENT_READS).map(queries, (query) => readOne(query).catch(unknown)) };
}

/** It never deallocates, which would give up the machine's capacity and its temporary disk. */
export function azurePowerControl(arm: ArmClient): PowerControl {
  async function act(action: string, providerId: string, permit: Permit): Promise<void> {
    const machine = machineId(providerId);
    if (!machine) throw new RequestError(`${providerId} is not an Azure VM.`, { kind: 'rejected' });
    await arm.write({ method: 'POST', id: `${machine.id}/${action}` }, permit);
  }
  return {
    powerOff: (providerId, permit) => act('powerOff?skipShutdown=true', providerId, permit),
    start: (providerId, permit) => act('start', providerId, permit),
  };
}

function powerOf(machine: Machine): PowerReading {
  const { provisioningState, instanceView } = machine.properties;
  const codes = instanceView?.statuses?.map(({ code = '' }) => code.toLowerCase()) ?? [];
  const power = codes.find((code) => code.startsWith('powerstate/'))?.split('/')[1] ?? 'no power state';
  const shows =
    provisioningState === 'Succeeded' ? power : `${power}, with the provisioning state ${provisioningState}`;
  if (codes.includes('hibernationstate/hibernated')) return { state: 'unproven', shows: 'hibernated' };
  if (power === 'starting' || provisioningState === 'Creating') return { state: 'starting', shows };
  // The power state is the last one known, so it says little while an operation runs.
  if (isBusy(machine) || power === 'stopping' || power === 'deallocating') return { state: 'stopping', shows };
  if (power === 'running') return { state: 'on' };
  const isOff = provisioningState === 'Succeeded' && (power === 'stopped' || power === 'deallocated');
  return isOff ? { state: 'off' } : { state: 'unproven', shows };
}
