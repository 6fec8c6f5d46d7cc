import type { Reply } from '../router.js';
import { armError, demand } from './errors.js';
import { lower, nameOf, parentOf, type State, typeOf } from './state.js';

const ACTIONS = { poweroff: ['stopping', 'stopped'], start: ['starting', 'running'] };

/** A POST to a machine, such as `…/powerOff`. The machine shows the state in between until the operation ends. */
export function actOnMachine(state: State, path: string, operationMs: number): Reply {
  const [id, action] = [parentOf(path, 1), lower(nameOf(path))];
  demand(action in ACTIONS && typeOf(id).endsWith('virtualmachines'), 'InvalidResourceType', `There is no ${path}.`);
  if (!state.get(id)) throw armError(404, 'ResourceNotFound', `The Resource '${id}' was not found.`);
  if (state.isBusy(id)) throw armError(409, 'OperationNotAllowed', 'Another operation on the VM is in progress.');
  const [meanwhile, outcome] = ACTIONS[action];
  const show = (power: string) => (state.get(id).properties.instanceView.statuses = [{ code: `PowerState/${power}` }]);
  const isStuck = action === 'poweroff' && state.neverStopping.has(lower(id));
  show(meanwhile);
  state.start(id, isStuck ? Infinity : operationMs, { deletes: false, finish: () => show(outcome) });
  return { status: 202 };
}
