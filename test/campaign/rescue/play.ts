import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { nodes } from '../../sandbox/kubernetes/nodes.js';
import type { Restore } from '../checkpoint.js';
import type { Cluster } from '../cluster.js';
import { Violation } from '../invariants.js';
import { Table } from '../platform.js';
import { type Effect, Run } from '../run.js';
import { type Call, simulation } from '../simulation.js';
import { Host, TICK_MS } from './hosts.js';
import { Promises, STALE_MS } from './promises.js';
import type { Mishap, Story } from './stories.js';

/** Enough for a frozen worker's lock, a request sent again, and the deadline of a hold. */
const AFTERMATH_MS = 20 * MINUTE;
/** By then, a request that lands late has done so. */
const SETTLES_MS = 40 * SECOND;
const CONTROLLERS = ['cloud-node', 'cloud-node-lifecycle', 'fencing'];

/** One story, in a cluster that never comes to rest: its kubelets renew, and Outrigger keeps looking. */
export class Play {
  readonly run: Run;
  /** Asked of each call that an outage lets through, until the story's faults end. */
  fault: (call: Call) => Effect | undefined = () => undefined;
  /** Whether to keep the earlier states that `staleRead` gives. That is slow. */
  keepsPasts = false;
  private readonly hosts: Host[];
  private readonly memories: Table[];
  private readonly promises: Promises;
  private readonly downUntil = { 'api-server': 0, kubernetes: 0, cloud: 0 };
  private readonly pasts = new Map<string, { at: number; restore: Restore }>();
  private faultedAt = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly story: Story,
  ) {
    const { maxUnhealthy = 1, areControlPlane = false, skewMs = 0 } = story;
    this.run = new Run(cluster);
    this.memories = story.outriggers ? [cluster.table, new Table()] : [cluster.table];
    this.register();
    for (const table of this.memories.slice(1)) this.run.addOutrigger(table);
    this.hosts = cluster.machines.map((machine) => Object.assign(new Host(machine, cluster), { skewMs }));
    const metadata = { labels: { 'node-role.kubernetes.io/control-plane': '' } };
    for (const { name } of areControlPlane ? cluster.machines : [])
      cluster.kubernetes.store.patch({ resource: nodes, name }, { metadata }, false);
    this.promises = new Promises(this.hosts, { maxUnhealthy, areControlPlane });
  }

  /** What the read would have answered before the last change, if that was lately. */
  staleRead({ peer, isWrite }: Call): Effect | undefined {
    const past = this.pasts.get(peer);
    return past && !isWrite && simulation.time - past.at < STALE_MS ? { stale: past.restore } : undefined;
  }

  async toTheEnd(): Promise<void> {
    const { run, story, hosts } = this;
    const start = simulation.time + 2 * TICK_MS;
    const faultsEnd = start + story.seconds * SECOND;
    let { atPowerOff } = story;
    run.interfere = async (call) => {
      const effect = this.isCutOff(call) ? '500' : simulation.time < faultsEnd ? this.fault(call) : undefined;
      if (effect) this.faultedAt = simulation.time;
      if (call.peer === 'kubernetes' && typeof effect === 'object') this.promises.hasReadStale ||= 'stale' in effect;
      if (atPowerOff && call.body?.includes('powering-off')) {
        await this.befall(atPowerOff);
        atPowerOff = undefined;
      }
      if (effect !== 'die-before') this.promises.sending(call, effect === '429');
      return effect;
    };
    run.around = (call, execute) => {
      if (call.peer === 'cloud' || call.label.includes('/nodes/')) this.keepPast(call.peer);
      return this.promises.around(call, execute);
    };
    this.every(TICK_MS, () => {
      const isApiUp = simulation.time >= this.downUntil['api-server'];
      for (const host of hosts) host.tick({ isApiUp, releases: !story.isNeverReleased });
    });
    for (const [index, platform] of run.platforms.entries())
      simulation.after(index * 7 * SECOND, undefined, () => this.every(MINUTE, () => platform.sweep()));
    for (const [second, mishap] of story.mishaps)
      simulation.after(start + second * SECOND - simulation.time, undefined, () => this.befall(mishap));

    if (story.taintedBy !== undefined) {
      simulation.after(start + story.taintedBy * SECOND - simulation.time, undefined, () => {
        if (!this.promises.wasTainted(hosts[1]!))
          throw new Violation('it is quick', `no taint by second ${story.taintedBy}`);
      });
    }

    while (simulation.time < faultsEnd) await run.step();
    while (simulation.time < faultsEnd + AFTERMATH_MS && !this.isOver)
      for (const end = simulation.time + 2 * TICK_MS; simulation.time < end;) await run.step();
    this.promises.requireNoneForgotten(this.memories);
    const stranded = hosts.find((host, index) => story.rescued?.includes(index) && !this.isRescued(host));
    if (stranded) throw new Violation('it converges', `${stranded.machine.name} is not rescued`);
    const barred = hosts.find((host) => host.isTainted && !host.hasPod && host.machine.power.read() === 'on');
    if (barred) throw new Violation('it converges', `${barred.machine.name} runs, and is still tainted`);
  }

  /** Every machine is well, or off for good by another's doing, or held for a person. */
  private get isOver(): boolean {
    const records = this.memories.flatMap((table) => table.list('cluster/')).map(({ value }) => value.data);
    const isAtRest = (host: Host) => {
      const states = records.flatMap(({ ref, trouble }) =>
        trouble && ref.name === host.machine.name ? [trouble.blocker.state] : [],
      );
      if (states.length > 0) return states.every((state) => state === 'held');
      const isWell = host.readiness !== 'Unknown' && host.health !== 'hung' && host.machine.power.read() === 'on';
      return isWell ? !host.isTainted : this.isRescued(host);
    };
    return simulation.time > this.faultedAt + SETTLES_MS && this.hosts.every(isAtRest);
  }

  private isRescued(host: Host): boolean {
    const power = host.machine.power.read();
    if (power === 'gone') return !host.node && !host.hasPod;
    if (host.hasPod) return false;
    return power === 'on' ? host.readiness === 'True' && !host.isTainted : !this.promises.wasPoweredOff(host);
  }

  private async befall(mishap: Mishap): Promise<void> {
    this.run.log(`mishap ${JSON.stringify(mishap)}`);
    if (mishap === 'memory-wiped') return this.cluster.table.wipeMemory();
    if ('down' in mishap) return void (this.downUntil[mishap.down] = simulation.time + mishap.seconds * SECOND);
    const host = this.hosts[mishap.host]!;
    const { power } = host.machine;
    host.noteIfOff();
    if (power.read() === 'gone' || power.read() === 'changing') return undefined;
    if (mishap.is === 'stuck') return power.neverConfirm();
    if (mishap.is === 'hung' || mishap.is === 'unready' || mishap.is === 'well') {
      const comesBack = host.health === 'hung' && mishap.is !== 'hung';
      host.health = mishap.is;
      // Its Lease comes first, and its Node's status only at its next turn.
      return comesBack && simulation.time >= this.downUntil['api-server'] ? host.renew() : undefined;
    }
    this.keepPast('cloud');
    if (mishap.is === 'destroyed') {
      this.cluster.wishes.nodes[mishap.host] = 'dead';
      host.health = 'hung';
      await host.machine.destroy();
    } else power.set(mishap.is === 'stopped' ? 'off' : 'on');
    return void host.noteIfOff();
  }

  private isCutOff({ peer }: Call): boolean {
    const { downUntil } = this;
    if (peer === 'kubernetes') return simulation.time < Math.max(downUntil.kubernetes, downUntil['api-server']);
    return peer === 'cloud' && simulation.time < downUntil.cloud;
  }

  private keepPast(peer: Call['peer']): void {
    if (this.keepsPasts) this.pasts.set(peer, { at: simulation.time, restore: this.cluster.checkpointOf(peer) });
  }

  private every(ms: number, action: () => unknown): void {
    const again = async () => {
      simulation.after(ms, undefined, again);
      await action();
    };
    simulation.after(0, undefined, again);
  }

  /** As `cluster add --controllers` would, for each Outrigger. */
  private register(): void {
    const { maxUnhealthy, fenceAfterMs } = this.story;
    const [{ id, value }] = this.cluster.table.list('registry ') as [ReturnType<Table['list']>[0]];
    const fenceMaxUnhealthy = maxUnhealthy?.toString();
    const settings = { ...value.data.settings, controllers: CONTROLLERS, fenceMaxUnhealthy, fenceAfterMs };
    const json = JSON.stringify({ format: 2, data: { ...value.data, settings } });
    for (const table of this.memories) table.write(`registry ${id}`, json, table.read(`registry ${id}`)?.revision);
  }
}
