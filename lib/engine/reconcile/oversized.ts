import type { ObjectRef } from '../../model/objects.js';
import type { Plan } from '../../model/plan.js';
import type { ControllerRun } from '../controller-run.js';
import { outOfTime } from '../guard/decide.js';
import type { Applied, Result } from './apply.js';

/**
 * A resync may check more objects at once than a batch may change. If it finds that many to change, it writes nothing
 * and leaves them due, so that an edit can get in between the batches that repair them.
 */
export function postponedIfOversized({ changes, outcomes }: Plan, run: ControllerRun): Applied | undefined {
  const uids = new Set(changes.flatMap(({ owners }) => owners.map(({ uid }) => uid)));
  const changing = outcomes.map(({ owner }) => owner).filter(({ uid }) => uids.has(uid));
  if (changing.length <= run.controller.batchSize.max) return undefined;
  function resultFor(ref: ObjectRef): Result {
    const earlier = run.tracker.record(ref)?.trouble?.blocker;
    // A deferred object is due anyway, and its record says for how long its work has been left undone.
    return {
      state: 'refused',
      condition: earlier?.state === 'deferred' ? earlier : outOfTime(run.context.clock.now()),
    };
  }
  return { made: [], tried: [], results: new Map(changing.map((ref) => [ref.uid, resultFor(ref)])) };
}
