import type { SandboxAzure } from '../../sandbox/azure/index.js';
import { POWER_RIGHTS, type SimulatedPower } from '../power.js';

const CODES = {
  stopping: ['PowerState/deallocating'],
  hibernated: ['PowerState/deallocated', 'HibernationState/Hibernated'],
};

/** Also grants the rights for fencing. */
export function azurePower(azure: SandboxAzure): SimulatedPower {
  azure.authorization.assignments.push({ scope: '', actions: POWER_RIGHTS.azure });
  return {
    show: ({ id }, state) =>
      azure.edit(id, ({ properties }) => (properties.instanceView.statuses = CODES[state].map((code) => ({ code })))),
    neverConfirm: ({ id }) => void azure.state.neverStopping.add(id.toLowerCase()),
    isPowerOff: ({ path }) => /\/powerOff\b/.test(path),
    isStart: ({ path }) => /\/start\b/.test(path),
  };
}
