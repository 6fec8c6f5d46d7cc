import { SECOND } from '../../model/clock.js';

const FIRST_GAP_MS = 50;
const LONGEST_GAP_MS = 5 * SECOND;
const RECOVERY = 0.95;
/** After a pause this long the bucket has refilled, so an old gap would only delay the next change. */
const FORGET_AFTER_MS = 30 * SECOND;

/** Spaces the calls that share one of AWS's token buckets. There is no gap until AWS throttles one. */
export class Pace {
  #gapMs = 0;
  #nextAt = 0;

  /** Reserves a time for the next call, unless that is after `latest`. */
  book(now: number, latest: number, leastGapMs = 0): { at: number; gapMs: number } | undefined {
    if (now - this.#nextAt > FORGET_AFTER_MS) this.#gapMs = 0;
    const at = Math.max(now, this.#nextAt);
    if (at > latest) return undefined;
    this.#nextAt = at + Math.max(Math.round(this.#gapMs), leastGapMs);
    return { at, gapMs: this.#gapMs };
  }

  /** Calls that were booked at a faster pace say nothing about the present one. */
  slowDown(bookedGapMs: number, now: number): void {
    if (bookedGapMs < this.#gapMs) return;
    this.#gapMs = Math.min(Math.max(this.#gapMs * 2, FIRST_GAP_MS), LONGEST_GAP_MS);
    this.#nextAt = Math.max(this.#nextAt, now + Math.round(this.#gapMs));
  }

  speedUp(): void {
    this.#gapMs = this.#gapMs < FIRST_GAP_MS / 10 ? 0 : this.#gapMs * RECOVERY;
  }
}
