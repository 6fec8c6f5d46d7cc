import { CONTROL_PLANE_LABEL } from '../../../lib/controllers/shared/nodes.js';
import { SECOND } from '../../../lib/model/clock.js';
import { Chance } from '../chance.js';
import type { Restore } from '../checkpoint.js';
import type { Cluster } from '../cluster.js';
import type { Point } from '../points.js';
import { type Effect, Run } from '../run.js';
import type { Call } from '../simulation.js';
import { ON_ANY_CALL, pointsIn, tryPointIn, UNFAULTED } from '../story-faults.js';
import { FailoverPlay } from './play.js';
import type { Ground } from './promises.js';
import { randomFailoverStory, type Story } from './stories.js';

const READS_AFTER_STEP = 4;

function effectsOnStep({ peer }: Call): Effect[] {
  return [...ON_ANY_CALL, 'die-before', 'freeze-before', ...(peer === 'cloud' ? ['land-late' as const] : [])];
}

/** A move, a change in what is remembered of the address, or a Node's new addresses. */
function isStep({ peer, isWrite, label }: Call): boolean {
  return isWrite && (peer === 'cloud' || label.includes('failover-address') || label.includes('/nodes/'));
}

/** The fault points and histories of `api-failover`. */
export class Failovers {
  private constructor(
    private readonly cluster: Cluster,
    private readonly ground: Ground,
    private readonly restore: Restore,
  ) {}

  /** Undefined on a cloud that has no failover. */
  static async on(cluster: Cluster, base: Restore): Promise<Failovers | undefined> {
    const { bed, machines } = cluster;
    if (!bed.failover) return undefined;
    base();
    const run = new Run(cluster);
    for (const node of [1, 2]) await run.edit({ node, to: 'ready' });
    await run.finish();
    for (const { name } of machines)
      await bed.world.kubectl.patchNode(name, { metadata: { labels: { [CONTROL_PLANE_LABEL]: '' } } });
    const { addresses, hasPrecondition } = bed.failover();
    const [ip, otherIp] = [await addresses.allocate(), await addresses.allocate()];
    await addresses.attach(ip, machines[0]!.power);
    const strangerId = (await bed.boot('stranger')).power.id;
    return new Failovers(cluster, { addresses, hasPrecondition, ip, otherIp, strangerId }, cluster.checkpoint());
  }

  /** Each fault at each step; and at the next reads of the cloud, a freeze, an error and a stale answer. */
  async pointsOf(story: Story): Promise<Point[]> {
    if (story.moves !== undefined) return UNFAULTED;
    return pointsIn(this.begin(story), {
      isStep,
      onStep: effectsOnStep,
      reads: READS_AFTER_STEP,
      onRead: (mayBeStale) => ['freeze-after', '500', ...(mayBeStale ? ['stale' as const] : [])],
    });
  }

  try(story: Story, point: Point): Promise<void> {
    return tryPointIn(this.begin(story), point);
  }

  async tryHistory(seed: number): Promise<void> {
    const chance = new Chance(new Chance(seed).word());
    const story = randomFailoverStory(chance);
    const play = this.begin(story);
    const readsLag = chance.oneIn(2);
    play.run.log(JSON.stringify(story));
    play.run.choose = (count) => chance.below(count);
    for (const platform of play.run.platforms) {
      platform.concurrency = 2;
      platform.deliveries = () => chance.pick([[0], [0], [0], [0], [0], [0], [0, 20], [chance.below(5 * SECOND)]]);
    }
    play.fault = (call) => {
      if (isStep(call))
        return chance.oneIn(call.peer === 'cloud' ? 2 : 12) ? chance.pick(effectsOnStep(call)) : undefined;
      if (chance.oneIn(600)) return chance.pick(ON_ANY_CALL);
      if (call.peer === 'cloud' && chance.oneIn(20)) return { slowMs: chance.below(5 * SECOND) };
      return readsLag && chance.oneIn(3) ? play.staleRead(call) : undefined;
    };
    await play.toTheEnd();
  }

  private begin(story: Story): FailoverPlay {
    this.restore();
    return new FailoverPlay(this.cluster, this.ground, story);
  }
}
