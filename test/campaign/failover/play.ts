import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import type { ServerOptions } from '../../sandbox/server.js';
import type { Restore } from '../checkpoint.js';
import type { Machine } from '../clouds/testbed.js';
import type { Cluster } from '../cluster.js';
import { Violation } from '../invariants.js';
import { Table } from '../platform.js';
import { type Effect, Run } from '../run.js';
import { type Call, simulation } from '../simulation.js';
import { serversByHost } from '../wire.js';
import { type Ground, Promises, STALE_MS } from './promises.js';
import type { Mishap, Story } from './stories.js';

const PORT = 6443;
/** Before the first mishap, so that each Outrigger has seen the members. */
const LEAD_MS = 15 * SECOND;
/** Enough for a dead worker's lock, a late queue and a hold-down. */
const AFTERMATH_MS = 10 * MINUTE;
/** By then, a request that lands late has done so, or one that a frozen process sends. */
const SETTLES_MS = { usually: 45 * SECOND, afterFreeze: 6 * MINUTE };

/** One story of three control-plane machines behind one address. */
export class FailoverPlay {
  readonly run: Run;
  /** Asked of each call that an outage lets through, until the story's faults end. */
  fault: (call: Call) => Effect | undefined = () => undefined;
  private readonly memories: Table[];
  private readonly promises: Promises;
  private readonly failing = new Set<Machine>();
  private readonly downUntil = { members: 0, cloud: 0 };
  private past: { at: number; restore: Restore } | undefined;
  private settlesAt = 0;
  private hasLostMemory = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly ground: Ground,
    private readonly story: Story,
  ) {
    this.run = new Run(cluster);
    this.promises = new Promises(ground);
    this.memories = story.outriggers ? [cluster.table, new Table()] : [cluster.table];
    this.register();
    for (const table of this.memories.slice(1)) this.run.addOutrigger(table);
    for (const machine of cluster.machines) {
      const { status } = cluster.nodes.find(({ metadata }) => metadata.name === machine.name)!;
      const { address } = status.addresses.find(({ type }) => type === 'InternalIP');
      const handle = () => ({ status: this.isWell(machine) ? 200 : 500, body: '' });
      serversByHost.set(`${address}:${PORT}`, { service: 'kubernetes', handle } as unknown as ServerOptions);
    }
  }

  /** What the cloud would have answered before its last change, if that was lately. */
  staleRead({ peer, isWrite }: Call): Effect | undefined {
    const { past } = this;
    return past && peer === 'cloud' && !isWrite && simulation.time - past.at < STALE_MS
      ? { stale: past.restore }
      : undefined;
  }

  async toTheEnd(): Promise<void> {
    const { run, story, ground, promises } = this;
    if (story.hasOtherAddress) await ground.addresses.attach(ground.otherIp, this.cluster.machines[1]!.power);
    const start = simulation.time + LEAD_MS;
    const faultsEnd = start + story.seconds * SECOND;
    let { atRequest } = story;
    run.interfere = async (call) => {
      if (this.isCutOff(call)) return '500';
      if (atRequest && simulation.time > start && (this.isRequestNoted || (call.peer === 'cloud' && call.isWrite))) {
        await this.befall(atRequest);
        atRequest = undefined;
      }
      const effect = simulation.time > start && simulation.time < faultsEnd ? this.fault(call) : undefined;
      const settlesMs = effect === 'freeze-before' ? SETTLES_MS.afterFreeze : SETTLES_MS.usually;
      if (effect) this.settlesAt = Math.max(this.settlesAt, simulation.time + settlesMs);
      if (typeof effect === 'object' && 'stale' in effect) promises.staleReadAt = simulation.time;
      return effect;
    };
    run.around = (call, execute) => {
      if (call.peer !== 'cloud') return execute();
      this.beforeChange();
      return promises.around(call, execute);
    };
    for (const [index, platform] of run.platforms.entries()) {
      const sweep = async () => {
        simulation.after(MINUTE, undefined, sweep);
        await platform.sweep();
      };
      simulation.after(index * story.seconds, undefined, sweep);
    }
    for (const [second, mishap] of story.mishaps)
      simulation.after(start + second * SECOND - simulation.time, undefined, () => this.befall(mishap));

    while (simulation.time < faultsEnd) await run.step();
    while (simulation.time < faultsEnd + AFTERMATH_MS && (simulation.time < this.settlesAt || !this.isAtRest))
      for (const end = simulation.time + 10 * SECOND; simulation.time < end;) await run.step();
    this.requireEnding();
  }

  private requireEnding(): void {
    const { story, promises, holder, cluster } = this;
    if (story.moves !== undefined && promises.moves.length !== story.moves)
      throw new Violation('the address moves only as often as it must', `${promises.moves.length} moves`);
    if (story.endsOn !== undefined && holder !== cluster.machines[story.endsOn])
      throw new Violation('it converges', `the address is on ${holder?.name}`);
    if (!this.isAtRest) throw new Violation('no failed holder goes unreported', `${holder?.name}`);
  }

  /** The holder is as well as Outrigger can tell, or a person has been told. */
  private get isAtRest(): boolean {
    const { holder, story } = this;
    if (holder && (story.probes ? this.isWell(holder) : holder.power.read() === 'on')) return true;
    const records = this.memories.flatMap((table) => table.list('cluster/')).map(({ value }) => value.data);
    const isHeld = records.some(({ trouble }) => trouble?.blocker.state === 'held');
    const isBlind = this.hasLostMemory && records.some(({ progress }) => progress?.standing.state === 'degraded');
    return story.endsOn === undefined && (isHeld || isBlind);
  }

  private get isRequestNoted(): boolean {
    const name = `cluster/${this.cluster.bed.world.clusterName} failover-address`;
    return this.memories.some((table) => table.read(name)?.value.data.requests.length > 0);
  }

  private get holder(): Machine | undefined {
    const id = this.ground.addresses.holderOf(this.ground.ip);
    return this.cluster.machines.find(({ power }) => power.id === id);
  }

  private isWell(machine: Machine | undefined): boolean {
    return machine?.power.read() === 'on' && !this.failing.has(machine);
  }

  private isCutOff({ peer, label }: Call): boolean {
    if (peer === 'cloud') return simulation.time < this.downUntil.cloud;
    if (peer !== 'kubernetes') return false;
    if (simulation.time < this.downUntil.members) return true;
    return !label.endsWith('/readyz') && !this.story.isApiElsewhere && !this.isWell(this.holder);
  }

  private async befall(mishap: Mishap): Promise<void> {
    const { cluster, ground, promises } = this;
    this.run.log(`mishap ${JSON.stringify(mishap)}`);
    if (mishap === 'memory-wiped') {
      this.hasLostMemory = promises.mayMiscount = true;
      return cluster.table.wipeMemory();
    }
    if ('down' in mishap) return void (this.downUntil[mishap.down] = simulation.time + mishap.seconds * SECOND);
    this.beforeChange();
    if ('movedTo' in mishap) {
      const power = mishap.movedTo === 'stranger' ? undefined : cluster.machines[mishap.movedTo]!.power;
      if (power && power.read() !== 'on') return undefined;
      promises.noteMeddling();
      await ground.addresses.attach(ground.ip, power ?? { id: ground.strangerId });
      return undefined;
    }
    const machine = mishap.member === 'holder' ? this.holder : cluster.machines[mishap.member];
    if (!machine || !['on', 'off'].includes(machine.power.read())) return undefined;
    this.failing[mishap.is === 'failing' ? 'add' : 'delete'](machine);
    if (mishap.is === 'destroyed') await machine.destroy();
    if (mishap.is === 'stopped' || mishap.is === 'started') machine.power.set(mishap.is === 'stopped' ? 'off' : 'on');
    return undefined;
  }

  private beforeChange(): void {
    for (const machine of this.cluster.machines)
      if (!this.isWell(machine)) this.promises.unwellAt.set(machine.power.id, simulation.time);
    this.past = { at: simulation.time, restore: this.cluster.checkpointOf('cloud') };
  }

  /** As `cluster add --controllers` would, for each Outrigger. */
  private register(): void {
    const [{ id, value }] = this.cluster.table.list('registry ') as [ReturnType<Table['list']>[0]];
    const own = { apiAddress: this.ground.ip, apiProbePort: this.story.probes ? PORT : undefined };
    const settings = { ...value.data.settings, controllers: ['api-failover'], ...own };
    const json = JSON.stringify({ format: 2, data: { ...value.data, settings } });
    for (const table of this.memories) table.write(`registry ${id}`, json, table.read(`registry ${id}`)?.revision);
  }
}
