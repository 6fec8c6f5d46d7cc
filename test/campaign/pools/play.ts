import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { AWAITING, POOL_LABEL } from '../../support/pools.js';
import type { Restore } from '../checkpoint.js';
import { Violation } from '../invariants.js';
import { type Effect, Run } from '../run.js';
import { type Call, simulation } from '../simulation.js';
import type { Ground } from './ground.js';
import { Promises } from './promises.js';
import type { Fate, Mishap, Story } from './stories.js';

/** How old a stale read can be. */
const STALE_MS = 20 * SECOND;
/** Faults go on for this long after the last mishap. */
const TAIL_MS = 100 * SECOND;
const AFTERMATH_MS = 25 * MINUTE;
/** Longer than a request can be late, or a worker frozen. */
const QUIET_MS = 6 * MINUTE;

/** One story. No webhook reports its mishaps, and a sweep comes every minute. */
export class Play {
  readonly run: Run;
  fault: (call: Call) => Effect | undefined = () => undefined;
  /** Whether to keep the earlier states that `staleRead` gives. That is slow. */
  keepsPasts = false;
  private readonly ips: string[];
  private readonly promises: Promises;
  private readonly pasts = new Map<string, { at: number; restore: Restore }>();
  private mayHaveForgotten = false;
  private wroteAt = 0;
  private faultedAt = -Infinity;

  constructor(
    private readonly ground: Ground,
    private readonly story: Story,
  ) {
    const { ips, restore } = ground.pools[story.addresses];
    restore();
    this.ips = ips;
    this.run = new Run(ground.cluster);
    this.promises = new Promises(ground, ips);
  }

  /** What the read would have answered before the last write, if that was lately. */
  staleRead({ peer, isWrite }: Call): Effect | undefined {
    const past = this.pasts.get(peer);
    return past && !isWrite && simulation.time - past.at < STALE_MS ? { stale: past.restore } : undefined;
  }

  async toTheEnd(): Promise<void> {
    const { run, story, promises } = this;
    const faultsEnd = simulation.time + Math.max(...story.mishaps.map(([second]) => second)) * SECOND + TAIL_MS;
    let cloudWrites = 0;
    run.interfere = async (call) => {
      if (call.peer === 'cloud' && call.isWrite && cloudWrites++ === story.raceAt) await this.befall('rival-claims');
      const effect = simulation.time < faultsEnd ? this.fault(call) : undefined;
      if (typeof effect === 'string') this.faultedAt = simulation.time;
      return effect;
    };
    run.around = (call, execute) => {
      if (call.peer !== 'cloud' && !call.label.includes('/nodes/')) return execute();
      this.wroteAt = simulation.time;
      promises.look('outrigger');
      if (this.keepsPasts && call.peer === 'cloud')
        this.pasts.set(call.peer, { at: simulation.time, restore: this.ground.cluster.checkpointOf(call.peer) });
      const result = call.peer === 'cloud' ? execute() : promises.aroundNodeWrite(execute);
      promises.look('outrigger');
      return result;
    };
    for (const [second, mishap] of story.mishaps)
      simulation.after(second * SECOND, undefined, () => this.befall(mishap));
    const sweep = () => {
      simulation.after(MINUTE, undefined, sweep);
      return run.platform.sweep();
    };
    simulation.after(SECOND, undefined, sweep);

    while (simulation.time < faultsEnd) await run.step();
    for (;;) {
      promises.look('outrigger');
      const left = promises.whatIsLeft(this.mayHaveForgotten);
      if (!left && simulation.time > Math.max(this.wroteAt + MINUTE, this.faultedAt + QUIET_MS)) return;
      if (simulation.time > faultsEnd + AFTERMATH_MS) throw left ?? new Violation('it converges', 'it still writes');
      for (const end = simulation.time + 30 * SECOND; simulation.time < end;) await run.step();
    }
  }

  private async befall(mishap: Mishap): Promise<void> {
    const { cluster, addresses, rival } = this.ground;
    this.run.log(`mishap ${JSON.stringify(mishap)}`);
    this.promises.look('outrigger');
    const ofRival = this.ips.find((ip) => addresses.holderOf(ip) === rival.power.id);
    const free = this.ips.find((ip) => !addresses.holderOf(ip));
    if (mishap === 'memory-wiped') {
      cluster.table.wipeMemory();
      this.mayHaveForgotten = true;
    } else if (mishap === 'rival-claims') {
      if (free && !ofRival && rival.power.read() === 'on') await addresses.attach(free, rival.power);
    } else if (mishap === 'rival-lets-go') {
      if (ofRival) await rival.destroy();
    } else await this.meet(mishap.host, mishap.is);
    this.promises.look('user');
  }

  private async meet(host: number, fate: Fate): Promise<unknown> {
    const { cluster } = this.ground;
    const { kubectl } = cluster.bed.world;
    const machine = cluster.machines[host]!;
    const { name, power } = machine;
    const node = await kubectl.node(name);
    if (!node || power.read() === 'gone') return undefined;
    if (fate === 'leaves') return kubectl.patchNode(name, { metadata: { labels: { [POOL_LABEL]: null } } });
    if (fate === 'deleted') return cluster.apply({ node: host, to: 'deleted' });
    if (fate === 'destroyed') return cluster.apply({ node: host, to: 'dead' });
    if (fate === 'joins') {
      const others = (node.spec.taints ?? []).filter(({ key }) => key !== AWAITING);
      const taints = [...others, { key: AWAITING, effect: 'NoSchedule' }];
      return kubectl.patchNode(name, { metadata: { labels: { [POOL_LABEL]: 'egress' } }, spec: { taints } });
    }
    if (fate !== 'unready') await power.set(fate === 'stopped' ? 'off' : 'on');
    return kubectl.setReady(name, fate === 'started');
  }
}
