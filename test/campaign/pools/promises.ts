import { AWAITING, POOL_LABEL } from '../../support/pools.js';
import type { Machine } from '../clouds/testbed.js';
import { Violation } from '../invariants.js';
import type { Ground } from './ground.js';

/** One address's time on one machine. */
interface Tenure {
  machine: string;
  /** At some moment of it, the rules allowed the address to be taken back. */
  mayEnd: boolean;
}

/** What must hold of a pool's addresses. It goes by the simulators, and by none of the product's code. */
export class Promises {
  private readonly tenures = new Map<string, Tenure | undefined>();
  /** By `<machine> <ip>`: how often it came there, less how often its Node began to show it. */
  private readonly arrivals = new Map<string, number>();
  private readonly everMembers = new Set<string>();
  private readonly everHolders = new Set<string>();

  constructor(
    private readonly ground: Ground,
    private readonly ips: string[],
  ) {
    this.look('user');
  }

  /** Judges what has changed in the cloud since the last look, unless the user did it. */
  look(by: 'user' | 'outrigger'): void {
    const { addresses } = this.ground;
    for (const machine of this.machines) if (this.isMember(machine)) this.everMembers.add(machine.power.id);
    for (const ip of this.ips) {
      if (!addresses.exists(ip)) throw new Violation('no address is released', ip);
      const [before, machine] = [this.tenures.get(ip), addresses.holderOf(ip)];
      if (before?.machine === machine) continue;
      if (by === 'outrigger') this.judge(ip, before, machine);
      this.tenures.set(ip, machine ? { machine, mayEnd: false } : undefined);
      if (!machine) continue;
      this.count(machine, ip, 1);
      this.everHolders.add(machine);
    }
    for (const tenure of this.tenures.values()) {
      const holder = this.machineOf(tenure?.machine);
      if (!tenure || !holder) continue;
      const isOffInVain = holder.power.read() !== 'on' && this.machines.some((other) => this.waits(other));
      tenure.mayEnd ||= !this.isMember(holder) || isOffInVain;
    }
  }

  aroundNodeWrite(execute: () => unknown): unknown {
    const before = this.machines.map((machine) => ({
      machine,
      shown: this.shown(machine),
      awaits: this.awaits(machine),
    }));
    const result = execute();
    for (const { machine, shown, awaits } of before.filter((each) => this.nodeOf(each.machine))) {
      const { name, power } = machine;
      for (const ip of this.shown(machine).filter((each) => !shown.includes(each)))
        if (this.count(power.id, ip, -1) < 0) throw new Violation('no address flaps', `${name} shows ${ip} again`);
      if (awaits && !this.awaits(machine) && !this.everHolders.has(power.id))
        throw new Violation('the taint stays until the address is there', name);
    }
    return result;
  }

  /** Undefined once all is as it should be. */
  whatIsLeft(mayHaveForgotten: boolean): Violation | undefined {
    const waiter = this.machines.find((machine) => this.waits(machine));
    for (const ip of this.ips) {
      const id = this.ground.addresses.holderOf(ip);
      const holder = this.machineOf(id);
      if (waiter && !id) return new Violation('no address is nowhere while a Node waits', `${waiter.name}, ${ip}`);
      if (!holder) continue;
      const stays = this.isMember(holder) ? !waiter || holder.power.read() === 'on' : mayHaveForgotten;
      if (!stays) return new Violation('it converges', `${ip} is still on ${holder.name}`);
    }
    const wrong = this.machines.find(
      (machine) =>
        this.nodeOf(machine) &&
        machine.power.read() !== 'gone' &&
        (this.shown(machine).join() !== this.held(machine).join() ||
          (this.isMember(machine) && this.held(machine).length > 0 && this.awaits(machine))),
    );
    return wrong && new Violation('it converges', `${wrong.name} does not show what it has`);
  }

  private judge(ip: string, before: Tenure | undefined, after: string | undefined): void {
    // The cloud itself frees the address of a machine that is destroyed.
    const lost = [...this.machines, this.ground.rival].find(({ power }) => power.id === before?.machine);
    if (lost?.power.read() === 'gone') return this.judge(ip, undefined, after);
    if (before && !this.machineOf(before.machine)) throw new Violation('no address is taken from a stranger', ip);
    if (before && !before.mayEnd) throw new Violation('no address is taken without cause', ip);
    if (after && !this.everMembers.has(after)) throw new Violation('only a Node of the pool gets an address', ip);
  }

  private count(machine: string, ip: string, change: number): number {
    const key = `${machine} ${ip}`;
    return this.arrivals.set(key, (this.arrivals.get(key) ?? 0) + change).get(key)!;
  }

  private get machines(): Machine[] {
    return this.ground.cluster.machines;
  }

  private machineOf(id: string | undefined): Machine | undefined {
    return this.machines.find(({ power }) => power.id === id);
  }

  private nodeOf({ name }: Machine) {
    return this.ground.cluster.nodes.find(({ metadata }) => metadata.name === name);
  }

  private isMember(machine: Machine): boolean {
    return this.nodeOf(machine)?.metadata.labels?.[POOL_LABEL] !== undefined;
  }

  private waits(machine: Machine): boolean {
    return this.isMember(machine) && machine.power.read() === 'on' && this.held(machine).length === 0;
  }

  private awaits(machine: Machine): boolean {
    return this.nodeOf(machine)?.spec.taints?.some(({ key }) => key === AWAITING) ?? false;
  }

  private held({ power }: Machine): string[] {
    return this.ips.filter((ip) => this.tenures.get(ip)?.machine === power.id);
  }

  private shown(machine: Machine): string[] {
    return this.ips.filter((ip) => this.nodeOf(machine)?.status.addresses.some(({ address }) => address === ip));
  }
}
