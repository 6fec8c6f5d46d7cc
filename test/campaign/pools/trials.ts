import { SECOND } from '../../../lib/model/clock.js';
import { Chance } from '../chance.js';
import type { Point } from '../points.js';
import { NODE_STEPS, ON_ANY_CALL, pointsIn, tryPointIn, UNFAULTED } from '../story-faults.js';
import type { Ground } from './ground.js';
import { Play } from './play.js';
import { randomStory, type Story } from './stories.js';

const STALE_READS = 4;
const { isStep, onStep } = NODE_STEPS;

/** Each fault at each step, and stale reads of the cloud from each of the first few after a step. */
export async function pointsOf(ground: Ground, story: Story): Promise<Point[]> {
  const play = new Play(ground, story);
  play.keepsPasts = !story.isPlain;
  const points = await pointsIn(play, {
    ...NODE_STEPS,
    reads: 2,
    onRead: (mayBeStale) => (mayBeStale ? ['stale'] : []),
  });
  return story.isPlain ? UNFAULTED : points;
}

export function tryPoint(ground: Ground, story: Story, point: Point): Promise<void> {
  const play = new Play(ground, story);
  play.keepsPasts = point.effect === 'stale';
  return tryPointIn(play, point, STALE_READS);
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
    if (isStep(call)) return chance.oneIn(5) ? chance.pick(onStep(call)) : undefined;
    if (chance.oneIn(500)) return chance.pick(ON_ANY_CALL);
    return call.peer === 'cloud' && chance.oneIn(3) ? play.staleRead(call) : undefined;
  };
  await play.toTheEnd();
}
