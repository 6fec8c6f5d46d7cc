import type { SandboxOpenStack } from '../../sandbox/openstack/index.js';
import type { SimulatedPower } from '../power.js';

const STATES = {
  stopping: { vmState: 'active', taskState: 'powering-off' },
  hibernated: { vmState: 'suspended', taskState: null },
};

export function openStackPower({ state: { servers }, tenant }: SandboxOpenStack): SimulatedPower {
  const isAction = (name: string) => (request: { path: string; body?: unknown }) =>
    request.path.endsWith('/action') && name in Object(request.body);
  return {
    show: ({ id }, state) => Object.assign(servers.get(tenant.projectId, id), STATES[state]),
    neverConfirm: ({ id }) => void servers.onDeadHypervisor.add(id),
    isPowerOff: isAction('os-stop'),
    isStart: isAction('os-start'),
  };
}
