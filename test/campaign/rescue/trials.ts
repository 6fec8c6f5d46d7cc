import { SECOND } from '../../../lib/model/clock.js';
import { Chance } from '../chance.js';
import type { Restore } from '../checkpoint.js';
import type { Cluster } from '../cluster.js';
import type { Point } from '../points.js';
import { type Effect, Run } from '../run.js';
import type { Call } from '../simulation.js';
import { Play } from './play.js';
import { randomStory, type Story } from './stories.js';

const ON_ANY_CALL: Effect[] = ['die-after', 'lose-reply', '429', '500', 'freeze-after'];

/** A power call that leaves a frozen process minutes late is past all guards, so only a Node's writes get that fault. */
function effectsOnWrite({ peer }: Call): Effect[] {
  return [...ON_ANY_CALL, 'die-before', peer === 'cloud' ? 'land-late' : 'freeze-before'];
}

/** Of a story's thousands of calls, these are the steps of an incident. */
function isStep({ peer, isWrite, label }: Call): boolean {
  return isWrite && (peer === 'cloud' || (peer === 'kubernetes' && label.includes('/nodes/')));
}

/** The fault points and histories of `out-of-service` and `fencing`. */
export class Rescues {
  private constructor(
    private readonly cluster: Cluster,
    private readonly restore: Restore,
  ) {}

  static async on(cluster: Cluster, base: Restore): Promise<Rescues> {
    base();
    const run = new Run(cluster);
    for (const node of [1, 2]) await run.edit({ node, to: 'ready' });
    await run.finish();
    cluster.bed.grantPowerRights?.();
    return new Rescues(cluster, cluster.checkpoint());
  }

  /** Each fault at each step; and at the first two reads of the cloud after a step, a freeze or a stale answer. */
  async pointsOf(story: Story): Promise<Point[]> {
    const play = this.begin(story);
    const points: Point[] = [];
    let [position, readsToGo] = [0, 0];
    play.keepsPasts = !story.isPlain;
    play.fault = (call) => {
      const add = (effect: Effect | 'stale') =>
        points.push({ call: position, effect: effect as string, label: call.label });
      if (isStep(call)) {
        for (const effect of effectsOnWrite(call)) add(effect);
        readsToGo = 2;
      } else if (call.peer === 'cloud' && readsToGo-- > 0) add(play.staleRead(call) ? 'stale' : 'freeze-after');
      position++;
      return undefined;
    };
    await play.toTheEnd();
    return story.isPlain ? [{ call: 0, effect: 'none', label: '' }] : points;
  }

  async try(story: Story, { call: position, effect }: Point): Promise<void> {
    const play = this.begin(story);
    let count = -1;
    play.keepsPasts = effect === 'stale';
    play.fault = (call) => {
      if (++count !== position || effect === 'none') return undefined;
      return effect === 'stale' ? play.staleRead(call) : (effect as Effect);
    };
    await play.toTheEnd();
    if (count < position) throw new Error(`The run made only ${count + 1} calls, so it does not repeat the first`);
  }

  async tryHistory(seed: number): Promise<void> {
    const chance = new Chance(new Chance(seed).word());
    const story = randomStory(chance);
    const play = this.begin(story);
    play.run.log(JSON.stringify(story));
    play.keepsPasts = chance.oneIn(3);
    play.run.choose = (count) => chance.below(count);
    for (const platform of play.run.platforms) {
      platform.concurrency = 2;
      platform.deliveries = () => chance.pick([[0], [0], [0], [0], [0], [0], [], [0, 20], [chance.below(5 * SECOND)]]);
    }
    play.fault = (call) => {
      if (isStep(call)) return chance.oneIn(5) ? chance.pick(effectsOnWrite(call)) : undefined;
      if (chance.oneIn(1500)) return chance.pick(ON_ANY_CALL);
      if (call.peer === 'cloud' && chance.oneIn(10)) return { slowMs: chance.below(8 * SECOND) };
      return chance.oneIn(call.peer === 'cloud' ? 3 : 30) ? play.staleRead(call) : undefined;
    };
    await play.toTheEnd();
  }

  private begin(story: Story): Play {
    this.restore();
    return new Play(this.cluster, story);
  }
}
