import { MINUTE } from '../../model/clock.js';
import { once } from '../../model/collections.js';
import type { CrowdedResync } from '../../model/controller.js';
import type { Store } from '../../model/ports.js';
import type { ReconcileContext } from '../context.js';
import type { ResyncSlot } from '../state/store.js';
import { Outraced, Records } from '../state/records.js';
import { periodOf } from './resync.js';

/** Turns missed in an outage are booked again, or they would all be taken together. */
const MISSED_AFTER_MS = 2 * MINUTE;
/** A turn that is further off was booked by a clock that was ahead. */
const LONGEST_QUEUE_MS = 120 * MINUTE;
/** An account whose next free slot is further off than this is crowded. */
const CROWDED_MS = MINUTE;
/** However crowded the account is, one resync of a cluster in each such period is not light. */
const LISTING_PERIOD_MS = 120 * MINUTE;

type Booking = Pick<ResyncSlot, 'at' | 'nextCrowded'>;

/**
 * Has the clusters of one cloud account take turns at resyncs, so that together they leave part of its rate limit
 * to changes. Each books as much time as its last resync of the same kind used. In a crowded account, most resyncs
 * are light: they read what the cluster is known to own, and do not search the account. It lives for one reconcile.
 */
export class ResyncSlots {
  readonly #hasCome = once(() => this.#take());
  readonly #context: ReconcileContext;
  readonly #store: Store;
  readonly #isManual: boolean;
  readonly #spentMs: () => number;
  readonly #spentBeforeMs: number;
  #turn: ResyncSlot;
  #hasRead = false;

  constructor(
    store: Store,
    context: ReconcileContext,
    { isManual, turn, spentMs }: { isManual: boolean; turn: ResyncSlot | undefined; spentMs: () => number },
  ) {
    this.#context = context;
    this.#store = store;
    this.#isManual = isManual;
    this.#turn = turn ?? { costMs: 0 };
    this.#spentMs = spentMs;
    this.#spentBeforeMs = spentMs();
  }

  /** Only the beginning of a resync waits, and never a manual sweep's. */
  async allows(step: 'begin' | 'resume'): Promise<boolean> {
    const isAllowed = step === 'resume' || (await this.#hasCome());
    this.#hasRead ||= isAllowed;
    return isAllowed;
  }

  /** The kind of the resync under way, if it was booked in a crowded account. */
  get crowded(): CrowdedResync | undefined {
    return this.#isManual ? undefined : this.#turn.crowded;
  }

  /** What to remember. The whole reconcile counts, since a resync skips what was just read as a change. */
  get turn(): ResyncSlot | undefined {
    const costMs = this.#turn.costMs + (this.#hasRead ? this.#spentMs() - this.#spentBeforeMs : 0);
    return costMs > 0 || this.#turn.crowded ? { ...this.#turn, costMs } : undefined;
  }

  async #take(): Promise<boolean> {
    const { pins, clock } = this.#context;
    const { costMs, at: booked, nextCrowded } = this.#turn;
    const scope = pins.pinnedScope;
    let crowded: CrowdedResync | undefined;
    // A light resync of a cluster without load balancers costs nothing, and its listings must be booked all the same.
    const usesLimit = costMs > 0 || this.#turn.crowded !== undefined;
    if (!this.#isManual && usesLimit && scope !== undefined) {
      const isStanding =
        booked !== undefined && booked > clock.now() - MISSED_AFTER_MS && booked < clock.now() + LONGEST_QUEUE_MS;
      const booking = isStanding ? { at: booked, nextCrowded } : await this.#book(scope).catch(unlessOutraced);
      if (booking.at === undefined || booking.at > clock.now()) {
        this.#turn = { ...this.#turn, at: booking.at, nextCrowded: booking.nextCrowded };
        return false;
      }
      crowded = booking.nextCrowded;
    }
    const isLight = crowded === 'light';
    this.#turn = {
      costMs: 0,
      otherCostMs: this.#lastCostOf(!isLight),
      crowded,
      listedAt: isLight ? this.#turn.listedAt : clock.now(),
    };
    return true;
  }

  async #book(scope: string): Promise<Booking> {
    const now = this.#context.clock.now();
    const bookings = new Records<{ freeAt: number }>(this.#store, `account/${scope}`, 'turns');
    let booking: Booking = {};
    const update = bookings.update(({ freeAt } = { freeAt: now }) => {
      const at = freeAt > now && freeAt < now + LONGEST_QUEUE_MS ? freeAt : now;
      const kind = this.#isListingDue(at) ? 'listing' : 'light';
      booking = at - now > CROWDED_MS ? { at, nextCrowded: kind } : { at };
      return { freeAt: at + (this.#lastCostOf(booking.nextCrowded === 'light') ?? this.#turn.costMs) };
    });
    return (await this.#context.unsaved.tolerate(update)) ? booking : { at: now };
  }

  #isListingDue(at: number): boolean {
    const { listedAt } = this.#turn;
    const periodAt = (time: number): number => periodOf(time, this.#context.cluster.name, LISTING_PERIOD_MS);
    return listedAt === undefined || periodAt(listedAt) !== periodAt(at);
  }

  #lastCostOf(light: boolean): number | undefined {
    const { crowded, costMs, otherCostMs } = this.#turn;
    return (crowded === 'light') === light ? costMs || undefined : otherCostMs;
  }
}

/** Where too many book at once, the next reconcile tries again. */
function unlessOutraced(error: unknown): Booking {
  if (!(error instanceof Outraced)) throw error;
  return {};
}
