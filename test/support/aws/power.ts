import type { SandboxAws } from '../../sandbox/aws/index.js';
import { POWER_RIGHTS, type SimulatedPower } from '../power.js';

/** Also grants the rights for fencing. */
export function awsPower({ account }: SandboxAws): SimulatedPower {
  for (const action of POWER_RIGHTS.aws) account.allowed.add(action);
  const states = {
    stopping: { State: { Name: 'stopping' } },
    hibernated: { State: { Name: 'stopped' }, StateReason: { Code: 'Client.UserInitiatedHibernate' } },
  };
  return {
    show: ({ id }, state) => Object.assign(account.instances.get(id)!, structuredClone(states[state])),
    neverConfirm: ({ id }) => void account.neverStopping.add(id),
    isPowerOff: ({ path }) => path === 'ec2:StopInstances',
    isStart: ({ path }) => path === 'ec2:StartInstances',
  };
}
