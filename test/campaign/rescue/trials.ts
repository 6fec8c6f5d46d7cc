import { SECOND } from '../../../lib/model/clock.js';
import { Chance } from '../chance.js';
import type { Restore } from '../checkpoint.js';
import type { Cluster } from '../cluster.js';
import type { Point } from '../points.js';
import { Run } from '../run.js';
import { NODE_STEPS, ON_ANY_CALL, pointsIn, tryPointIn, UNFAULTED } from '../story-faults.js';
import { Play } from './play.js';
import { randomStory, type Story } from './stories.js';

const { isStep, onStep } = NODE_STEPS;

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
    play.keepsPasts = !story.isPlain;
    const points = await pointsIn(play, {
      ...NODE_STEPS,
      reads: 2,
      onRead: (mayBeStale) => [mayBeStale ? 'stale' : 'freeze-after'],
    });
    return story.isPlain ? UNFAULTED : points;
  }

  try(story: Story, point: Point): Promise<void> {
    const play = this.begin(story);
    play.keepsPasts = point.effect === 'stale';
    return tryPointIn(play, point);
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
      if (isStep(call)) return chance.oneIn(5) ? chance.pick(onStep(call)) : undefined;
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
