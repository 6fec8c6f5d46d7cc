import { SECOND } from '../../../lib/model/clock.js';
import { Chance } from '../chance.js';
import type { Point } from '../points.js';
import type { Effect } from '../run.js';
import type { Call } from '../simulation.js';
import type { Ground } from './ground.js';
import { Play } from './play.js';
import { randomStory, type Story } from './stories.js';

const ON_ANY_CALL: Effect[] = ['die-after', 'lose-reply', '429', '500', 'freeze-after'];
const STALE_READS = 4;

function effectsOnWrite({ peer }: Call): Effect[] {
  return [...ON_ANY_CALL, 'die-before', peer === 'cloud' ? 'land-late' : 'freeze-before'];
}

function isStep({ peer, isWrite, label }: Call): boolean {
  return isWrite && (peer === 'cloud' || (peer === 'kubernetes' && label.includes('/nodes/')));
}

/** Each fault at each step, and stale reads of the cloud from each of the first few after a step. */
export async function pointsOf(ground: Ground, story: Story): Promise<Point[]> {
  const play = new Play(ground, story);
  const points: Point[] = [];
  let [position, readsToGo] = [0, 0];
  play.keepsPasts = !story.isPlain;
  play.fault = (call) => {
    const add = (effect: Effect | 'stale') =>
      points.push({ call: position, effect: effect as string, label: call.label });
    if (isStep(call)) {
      for (const effect of effectsOnWrite(call)) add(effect);
      readsToGo = 2;
    } else if (call.peer === 'cloud' && readsToGo-- > 0 && play.staleRead(call)) add('stale');
    position++;
    return undefined;
  };
  await play.toTheEnd();
  return story.isPlain ? [{ call: 0, effect: 'none', label: '' }] : points;
}

export async function tryPoint(ground: Ground, story: Story, { call: position, effect }: Point): Promise<void> {
  const play = new Play(ground, story);
  let [count, staleReads] = [-1, STALE_READS];
  play.keepsPasts = effect === 'stale';
  play.fault = (call) => {
    if (++count < position || effect === 'none') return undefined;
    if (effect === 'stale') return call.peer === 'cloud' && staleReads-- > 0 ? play.staleRead(call) : undefined;
    return count === position ? (effect as Effect) : undefined;
  };
  await play.toTheEnd();
  if (count < position) throw new Error(`The run made only ${count + 1} calls, so it does not repeat the first`);
}

export async function tryHistory(ground: Ground, seed: number): Promise<void> {
  const chance = new Chance(new Chance(seed).word());
  const story = randomStory(chance);
  const play = new Play(ground, story);
  play.run.log(JSON.stringify(story));
  play.keepsPasts = chance.oneIn(2);
  play.run.choose = (count) => chance.below(count);
  play.run.platform.concurrency = 2;
  play.run.platform.deliveries = () => chance.pick([[0], [0], [0], [0], [], [0, 20], [chance.below(5 * SECOND)]]);
  play.fault = (call) => {
    if (isStep(call)) return chance.oneIn(5) ? chance.pick(effectsOnWrite(call)) : undefined;
    if (chance.oneIn(500)) return chance.pick(ON_ANY_CALL);
    return call.peer === 'cloud' && chance.oneIn(3) ? play.staleRead(call) : undefined;
  };
  await play.toTheEnd();
}
