import type { Clock } from '../../lib/model/clock.js';

export type Peer = 'cloud' | 'kubernetes' | 'store' | 'queue';

/** One instance of a function. It runs only when the simulation hands it something. */
export interface Instance {
  name: string;
  isDead: boolean;
  frozenUntil: number;
  /** When its latest invocation began, and first heard from the cloud. */
  invokedAt: number;
  observedAt?: number;
}

/** An outgoing call, waiting to be served. */
export interface Call {
  from: Instance;
  peer: Peer;
  label: string;
  /** Of a write over HTTP. */
  body?: string;
  isWrite: boolean;
  sentAt: number;
  execute(): unknown;
  answer(result: unknown): void;
  refuse(status: 429 | 500): void;
  /** The connection breaks. */
  cut(): void;
}

interface Timer {
  at: number;
  owner: Instance | undefined;
  fire(): unknown;
}

/** The clock, and the one thread on which instances take turns, so that every interleaving can be replayed. */
class Simulation implements Clock {
  time = Date.parse('2030-01-01T00:00:00Z');
  /** Undefined while the test itself is acting: its calls are served at once. */
  running: Instance | undefined;
  calls: Call[] = [];
  readonly timers = new Set<Timer>();

  now(): number {
    return this.time;
  }

  sleep(ms: number): Promise<void> {
    if (this.running) return new Promise((resolve) => void this.after(ms, this.running, resolve));
    this.time += ms;
    return Promise.resolve();
  }

  after(ms: number, owner: Instance | undefined, fire: () => unknown): Timer {
    const timer = { at: this.time + ms, owner, fire };
    this.timers.add(timer);
    return timer;
  }

  send(call: Omit<Call, 'from' | 'sentAt'>): void {
    this.calls.push({ ...call, from: this.running!, sentAt: this.time });
  }

  /** Lets the instance run until it waits again. A frozen one gets its turn when it thaws, a dead one never. */
  async resume(instance: Instance, action: () => unknown): Promise<void> {
    if (instance.isDead) return;
    if (instance.frozenUntil > this.time) return void this.after(0, instance, action);
    this.running = instance;
    action();
    await new Promise(setImmediate);
    this.running = undefined;
  }

  nextTimer(): { timer: Timer; at: number } | undefined {
    let next: { timer: Timer; at: number } | undefined;
    for (const timer of this.timers) {
      const at = Math.max(timer.at, timer.owner?.frozenUntil ?? 0);
      if (timer.owner?.isDead) this.timers.delete(timer);
      else if (!next || at < next.at) next = { timer, at };
    }
    return next;
  }

  async fire(timer: Timer): Promise<void> {
    this.timers.delete(timer);
    await (timer.owner ? this.resume(timer.owner, () => timer.fire()) : timer.fire());
  }
}

export const simulation = new Simulation();

/** Puts the instances' timers on the simulated clock. A request's own deadline never comes: faults cut it instead. */
export function simulateTimers(): void {
  const real = { setTimeout, setInterval, clearTimeout };
  const start =
    (kind: 'setTimeout' | 'setInterval') =>
    (action: (...values: unknown[]) => void, ms = 0, ...values: unknown[]) => {
      const owner = simulation.running;
      if (!owner) return real[kind](action, ms, ...values);
      const timer = simulation.after(ms, owner, () => {
        if (kind === 'setInterval') simulation.timers.add(Object.assign(timer, { at: simulation.time + ms }));
        action(...values);
      });
      return Object.assign(timer, { unref: () => timer });
    };
  const clear = (timer) => simulation.timers.delete(timer) || real.clearTimeout(timer);
  Object.assign(globalThis, {
    setTimeout: start('setTimeout'),
    setInterval: start('setInterval'),
    clearTimeout: clear,
    clearInterval: clear,
  });
  const never = { aborted: false, addEventListener() {}, removeEventListener() {} };
  AbortSignal.timeout = () => never as unknown as AbortSignal;
}
