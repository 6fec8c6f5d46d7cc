import type { Point } from './points.js';
import type { Effect } from './run.js';
import type { Call } from './simulation.js';

export const ON_ANY_CALL: Effect[] = ['die-after', 'lose-reply', '429', '500', 'freeze-after'];
/** The one point of a story that gets no fault. */
export const UNFAULTED: Point[] = [{ call: 0, effect: 'none', label: '' }];

/** A story that is ready to run. */
interface Playable {
  fault: (call: Call) => Effect | undefined;
  /** What the cloud would have answered before its last change, if that was lately. */
  staleRead(call: Call): Effect | undefined;
  toTheEnd(): Promise<void>;
}

export interface Targets {
  /** Of a story's thousands of calls, these are the steps of an incident. */
  isStep(this: void, call: Call): boolean;
  onStep(this: void, call: Call): Effect[];
  /** How many reads of the cloud after a step get faults. */
  reads: number;
  onRead(mayBeStale: boolean): (Effect | 'stale')[];
}

/** Writes to the cloud and to Nodes. Only the latter can leave a frozen process late, as a cloud's would be past all guards. */
export const NODE_STEPS: Pick<Targets, 'isStep' | 'onStep'> = {
  isStep: ({ peer, isWrite, label }) =>
    isWrite && (peer === 'cloud' || (peer === 'kubernetes' && label.includes('/nodes/'))),
  onStep: ({ peer }) => [...ON_ANY_CALL, 'die-before', peer === 'cloud' ? 'land-late' : 'freeze-before'],
};

/** Runs the story without a fault, to learn where its faults can go. */
export async function pointsIn(play: Playable, targets: Targets): Promise<Point[]> {
  const points: Point[] = [];
  let [position, readsToGo] = [0, 0];
  play.fault = (call) => {
    let effects: (Effect | 'stale')[] = [];
    if (targets.isStep(call)) [effects, readsToGo] = [targets.onStep(call), targets.reads];
    else if (call.peer === 'cloud' && readsToGo-- > 0) effects = targets.onRead(play.staleRead(call) !== undefined);
    points.push(...effects.map((effect) => ({ call: position, effect: effect as string, label: call.label })));
    position++;
    return undefined;
  };
  await play.toTheEnd();
  return points;
}

/** A stale point holds for that many of the cloud's calls. */
export async function tryPointIn(play: Playable, { call: position, effect }: Point, staleReads = 1): Promise<void> {
  let count = -1;
  play.fault = (call) => {
    if (++count < position || effect === 'none') return undefined;
    if (effect === 'stale') return call.peer === 'cloud' && staleReads-- > 0 ? play.staleRead(call) : undefined;
    return count === position ? (effect as Effect) : undefined;
  };
  await play.toTheEnd();
  if (count < position) throw new Error(`The run made only ${count + 1} calls, so it does not repeat the first`);
}
