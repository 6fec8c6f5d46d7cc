import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import type { SimulatedAddresses } from '../../support/public-addresses.js';
import { Violation } from '../invariants.js';
import { type Call, simulation } from '../simulation.js';

/** How old a stale read of the cloud can be. */
export const STALE_MS = 20 * SECOND;
/** No read can show what happens between it and the request, which a permit keeps this short. */
const BLIND_MS = 10 * SECOND;
/** From the reading that proves a holder failed to the request: slow reads, the plan's life, and a stale read. */
const PROOF_LASTS_MS = MINUTE;

export interface Ground {
  addresses: SimulatedAddresses;
  ip: string;
  /** A second address of the user's. */
  otherIp: string;
  strangerId: string;
  /** EC2 has none for a move. */
  hasPrecondition: boolean;
}

/** What must hold of every write to the cloud. It goes by the simulators, and by none of the product's code. */
export class Promises {
  /** The times of Outrigger's moves, without those that it could not know to be needless. */
  readonly moves: number[] = [];
  /** By machine ID: when it was last off, gone or failing. */
  readonly unwellAt = new Map<string, number>();
  staleReadAt = -Infinity;
  /** The hold-down and the cap rest on the state store, and a late request upsets their count. */
  mayMiscount = false;
  private changedAt = -Infinity;

  constructor(private readonly ground: Ground) {}

  noteMeddling(): void {
    this.changedAt = simulation.time;
    this.mayMiscount = true;
  }

  around(call: Call, execute: () => unknown): unknown {
    const { addresses, ip, otherIp, strangerId, hasPrecondition } = this.ground;
    const [before, other] = [addresses.holderOf(ip), addresses.holderOf(otherIp)];
    const result = execute();
    const after = addresses.holderOf(ip);
    if (!addresses.exists(ip)) throw new Violation('the address is never released', call.label);
    if (addresses.holderOf(otherIp) !== other) throw new Violation('no other address is displaced', call.label);
    if (after === before) return result;
    if (after === undefined) throw new Violation('the address is never left nowhere', call.label);

    const now = simulation.time;
    const blindMs = BLIND_MS + (this.staleReadAt > call.sentAt - BLIND_MS ? STALE_MS : 0);
    const couldNotKnow = !hasPrecondition && this.changedAt > call.sentAt - blindMs;
    this.changedAt = now;
    this.mayMiscount ||= couldNotKnow;
    if (couldNotKnow) return result;
    if (before === strangerId) throw new Violation('the address is never taken from a stranger', call.label);
    if (before !== undefined && (this.unwellAt.get(before) ?? -Infinity) < call.sentAt - PROOF_LASTS_MS)
      throw new Violation('the address never leaves a holder that is well', call.label);
    const isTooSoon = now - (this.moves.at(-1) ?? -Infinity) < MINUTE;
    if (!this.mayMiscount && (isTooSoon || this.moves.length === 3))
      throw new Violation('the address does not flap', `move ${this.moves.length + 1}`);
    this.moves.push(now);
    return result;
  }
}
