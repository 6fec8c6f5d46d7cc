import type { Activity } from '../../lib/model/activity.js';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { functionUrlEvent } from '../support/function-url.js';
import { TOKEN } from '../support/register.js';
import { ids } from './chance.js';
import type { Restore } from './checkpoint.js';
import type { Cluster, Edit } from './cluster.js';
import { Invariants, Violation } from './invariants.js';
import { outcomeOf, requireWishesMet } from './outcome.js';
import { INVOCATION_MS, Platform, type Table } from './platform.js';
import { type Call, simulation } from './simulation.js';

const FREEZE_MS = INVOCATION_MS + 3 * MINUTE;
const LATE_MS = 30 * SECOND;
const RESYNC_MS = 5 * MINUTE;
const PATIENCE_MS = 40 * MINUTE;
const MAX_CALLS = 6000;
const MAX_SWEEPS = 4;

export type Effect =
  | 'die-before'
  | 'die-after'
  | 'lose-reply'
  | '429'
  | '500'
  /** The process stops with the call unsent, and sends it when it thaws. */
  | 'freeze-before'
  | 'freeze-after'
  /** The connection breaks, and the write takes effect later. */
  | 'land-late'
  /** It is served that much later. */
  | { slowMs: number }
  /** A read is answered from this earlier state. */
  | { stale: Restore };

/** One story, from a checkpoint to its end. */
export class Run {
  static trace: ((line: string) => void) | undefined;
  readonly platform: Platform;
  /** One for each Outrigger. */
  readonly platforms: Platform[] = [];
  readonly invariants: Invariants;
  /** Asked before each call is served. */
  interfere: (call: Call) => Effect | undefined | Promise<Effect | undefined> = () => undefined;
  /** Which of the waiting calls is served next. */
  choose = (_count: number): number => 0;
  /** Executes a write to the cloud or the API server, for a story that has promises of its own. */
  around = (_call: Call, execute: () => unknown): unknown => execute();
  private served = 0;
  private writes: string[] = [];
  private complaint = '';
  private readonly startedAt = simulation.time;

  constructor(readonly cluster: Cluster) {
    simulation.calls = [];
    simulation.timers.clear();
    simulation.running = undefined;
    this.platform = this.addOutrigger(cluster.table);
    this.invariants = new Invariants(cluster);
  }

  /** With a state store and a queue of its own. */
  addOutrigger(table: Table): Platform {
    const prefix = this.platforms.length > 0 ? 'rival' : 'worker';
    const platform = new Platform(table, this.cluster.secrets, (activity) => this.hear(activity), prefix);
    this.platforms.push(platform);
    return platform;
  }

  /** The user makes it, and the audit webhook hears of it. */
  async edit(edit: Edit): Promise<void> {
    this.log(`user ${JSON.stringify(edit)}`);
    const { kubernetes, bed } = this.cluster;
    const events: object[] = [];
    const stop = kubernetes.onWrite(({ audit }) => events.push(audit));
    await this.cluster.apply(edit).finally(stop);
    if ('service' in edit) this.invariants.noteEdit(edit.service, ++simulation.time, edit.to === 'vanished');
    const headers = { authorization: `Bearer ${TOKEN}` };
    for (const event of events)
      await this.platform.webhook(functionUrlEvent('POST', `/audit/${bed.world.clusterName}`, event, headers));
  }

  /** Does the next thing. False if there is none. */
  async step(): Promise<boolean> {
    const next = simulation.nextTimer();
    const platform = this.platforms.reduce((one, other) => (other.nextDeliveryAt < one.nextDeliveryAt ? other : one));
    const deliveryAt = platform.nextDeliveryAt;
    const { calls, time } = simulation;
    if (next && next.at <= time) await simulation.fire(next.timer);
    else if (deliveryAt <= time) await platform.deliver();
    else if (calls.length > 0) await this.serve(calls.splice(this.choose(calls.length), 1)[0]!);
    else if (next || deliveryAt < Infinity) simulation.time = Math.min(next?.at ?? Infinity, deliveryAt);
    else return false;
    return true;
  }

  async drain(): Promise<void> {
    const end = simulation.time + PATIENCE_MS;
    while (await this.step())
      if (simulation.time > end || this.served > MAX_CALLS)
        throw new Violation('it converges', `it is still at work. ${this.complaint}`);
    // For the cloud to finish what it has accepted.
    simulation.time += SECOND;
  }

  /** Resolves to what it wrote. Each comes late enough to read the cloud in full. */
  async sweep(): Promise<string[]> {
    simulation.time += RESYNC_MS;
    this.writes = [];
    await this.platform.sweep();
    await this.drain();
    return this.writes;
  }

  /** Stops the faults, and sweeps until a sweep writes nothing. Resolves to the end state. */
  async finish(): Promise<string[]> {
    this.interfere = () => undefined;
    this.platform.deliveries = () => [0];
    await this.drain();
    for (let sweeps = 1; (await this.sweep()).length > 0; sweeps++)
      if (sweeps === MAX_SWEEPS) throw new Violation('one more sweep writes nothing', this.writes.join(', '));
    requireWishesMet(this.cluster);
    return outcomeOf(this.cluster);
  }

  /** What a read would have answered then. */
  readAsOf(call: Call, past: Restore): unknown {
    const { position } = ids;
    const present = this.cluster.checkpointOf(call.peer);
    past();
    const result = call.execute();
    present();
    ids.position = position;
    return result;
  }

  log(line: string): void {
    Run.trace?.(`${((simulation.time - this.startedAt) / SECOND).toFixed(3).padStart(9)} ${line}`);
  }

  private async serve(call: Call): Promise<void> {
    const { from } = call;
    this.served++;
    const effect = await this.interfere(call);
    simulation.time++;
    if (Run.trace)
      this.log(
        `${from.name} ${call.label}${effect ? ` <<< ${typeof effect === 'object' ? Object.keys(effect).join() : effect}` : ''}`,
      );
    if (call.peer === 'cloud') from.observedAt ??= simulation.time;
    const reply = (action: () => void) => simulation.resume(from, action);
    const answer = (result: unknown) => reply(() => call.answer(result));

    if (typeof effect === 'object' && 'slowMs' in effect)
      return void simulation.after(effect.slowMs, undefined, () => answer(this.execute(call)));
    if (typeof effect === 'object') {
      this.invariants.readsMayBeStale ||= call.peer === 'kubernetes';
      return answer(this.readAsOf(call, effect.stale));
    }
    if (effect === '429' || effect === '500') return reply(() => call.refuse(effect === '429' ? 429 : 500));
    if (effect === 'die-before' || effect === 'die-after') from.isDead = true;
    if (effect === 'die-before') return undefined;
    if (effect === 'freeze-before' || effect === 'freeze-after') from.frozenUntil = simulation.time + FREEZE_MS;
    if (effect === 'freeze-before') {
      this.invariants.createsMayBeLate = true;
      return void simulation.after(FREEZE_MS, undefined, () => answer(this.execute(call)));
    }
    if (effect === 'land-late') {
      const then = { ...call, from: { ...from } };
      simulation.after(LATE_MS, undefined, () => this.execute(then));
      return reply(() => call.cut());
    }
    const result = this.execute(call);
    return effect === 'lose-reply' ? reply(() => call.cut()) : answer(result);
  }

  private execute(call: Call): unknown {
    if (!call.isWrite || call.peer === 'store' || call.peer === 'queue') return call.execute();
    this.writes.push(call.label);
    return this.around(call, () => this.invariants.around(call));
  }

  private hear(activity: Activity): void {
    if (activity.type === 'blocked') this.complaint = `${activity.object.name}: ${activity.blocker.message}`;
    else if (activity.type === 'error') this.complaint = activity.message;
    else if (activity.type === 'standing') this.complaint = activity.standing.message;
    if (Run.trace && activity.type !== 'progress' && activity.type !== 'pass')
      this.log(`  ${JSON.stringify(activity)}`);
  }
}
