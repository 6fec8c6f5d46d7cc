import { isDeepStrictEqual } from 'node:util';
import type { Restore } from './checkpoint.js';
import type { Cluster } from './cluster.js';
import { outcomeOf, requireSame } from './outcome.js';
import { type Effect, Run } from './run.js';
import type { Scenario } from './scenarios.js';
import { type Call, type Peer, simulation } from './simulation.js';

const REFUSED_FOR_MS = 3000;
const NOTICED_BY_SWEEP = new Set<unknown>(['vanished', 'dead', 'stopped', 'unready']);

export interface Point {
  /** Its position among the scenario's calls. */
  call: number;
  effect: string;
  label: string;
  /** For a stale read: its peer, and the position of the write that it misses. The user's edit is at -1. */
  misses?: [Peer, number];
}

/**
 * Dying at a read leaves what dying after the write before it leaves, so it is no point of its own.
 * The store's and the queue's callers cannot tell one error from another.
 */
function effectsOn({ peer, isWrite }: Call): string[] {
  const isHttp = peer === 'cloud' || peer === 'kubernetes';
  return [
    '500',
    'freeze-after',
    ...(isWrite ? ['die-before', 'die-after'] : []),
    ...(isWrite || isHttp ? ['lose-reply'] : []),
    ...(isHttp ? ['429'] : []),
    ...(isWrite && isHttp ? ['freeze-before'] : []),
    ...(isWrite && peer === 'cloud' ? ['land-late'] : []),
  ];
}

/** A scenario's fault points, found by running it without faults. */
export class FaultPoints {
  readonly points: Point[] = [];
  private readonly cleared = new Set<string>();
  private expected: string[] = [];

  private constructor(
    private readonly cluster: Cluster,
    private readonly scenario: Scenario,
    private readonly restore: Restore,
  ) {}

  /** The cluster must be at its base. */
  static async of(cluster: Cluster, scenario: Scenario): Promise<FaultPoints> {
    const setUp = new Run(cluster);
    for (const edit of scenario.given) {
      await setUp.edit(edit);
      await setUp.drain();
    }
    await setUp.finish();
    const found = new FaultPoints(cluster, scenario, cluster.checkpoint());
    await found.survey();
    return found;
  }

  async try({ call: position, effect, misses }: Point): Promise<void> {
    this.restore();
    const run = new Run(this.cluster);
    let stale = misses?.[1] === -1 ? this.cluster.checkpointOf(misses[0]) : undefined;
    let count = -1;
    run.interfere = async () => {
      if (++count === misses?.[1]) stale = this.cluster.checkpointOf(misses[0]);
      if (count !== position) return undefined;
      if (this.scenario.meanwhile) await run.edit(this.scenario.meanwhile);
      return stale ? { stale } : effect === 'none' ? undefined : (effect as Effect);
    };
    await this.play(run);
    if (count < position) throw new Error(`The run made only ${count + 1} calls, so it does not repeat the first`);
    // Most faults leave the very same state, from which the closing sweeps would do the very same.
    const state = this.cluster.digest();
    if (this.cleared.has(state)) return;
    requireSame(await run.finish(), this.expected, "the end state is the fault-free run's");
    this.cleared.add(state);
  }

  private async survey(): Promise<void> {
    const { cluster, scenario } = this;
    const run = new Run(cluster);
    const pasts = new Map<Peer, [number, Restore]>();
    for (const peer of ['cloud', 'kubernetes'] as const) pasts.set(peer, [-1, cluster.checkpointOf(peer)]);
    let position = 0;
    run.interfere = (call) => {
      const { peer, label, isWrite } = call;
      const add = (effect: string, misses?: Point['misses']) => {
        if (scenario.only?.includes(effect) ?? effect !== 'none')
          this.points.push({ call: position, effect, label, misses });
      };
      for (const effect of [...effectsOn(call), 'none']) add(effect);
      const [at, past] = pasts.get(peer) ?? [];
      if (isWrite) pasts.set(peer, [position, cluster.checkpointOf(peer)]);
      else if (
        past &&
        !isDeepStrictEqual(
          run.readAsOf(call, past),
          run.readAsOf(call, () => {}),
        )
      )
        add('stale', [peer, at!]);
      position++;
      return undefined;
    };
    await this.play(run);
    run.interfere = () => undefined;
    const played = outcomeOf(cluster);
    if (scenario.meanwhile) await run.edit(scenario.meanwhile);
    this.expected = await run.finish();
    if (!scenario.meanwhile)
      requireSame(played, this.expected, 'the scenario does all its work among its fault points');
  }

  private async play(run: Run): Promise<void> {
    if (this.scenario.refused) {
      await run.edit(this.scenario.refused);
      for (const end = simulation.time + REFUSED_FOR_MS; simulation.time < end && (await run.step()););
    }
    for (const edit of this.scenario.edits) {
      await run.edit(edit);
      await run.drain();
      // Only a sweep notices these, and a later edit must not overtake one whose hint was lost.
      if (NOTICED_BY_SWEEP.has(edit.to) || edit !== this.scenario.edits.at(-1)) await run.sweep();
    }
  }
}
