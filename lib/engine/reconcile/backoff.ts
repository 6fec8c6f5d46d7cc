import { MINUTE, SECOND } from '../../model/clock.js';

const FIRST_RETRY_MS = 2 * SECOND;
const LAST_RETRY_MS = 5 * MINUTE;
const SHORTEST_POLL_MS = SECOND;
const LONGEST_POLL_MS = 30 * SECOND;

/** The delay after the given number of failures in a row. */
export function retryDelay(attempts: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** (attempts - 1), LAST_RETRY_MS);
}

/** A twentieth of the time already waited, so the end of a slow operation is noticed at most that much late. */
export function pollDelay(waitedMs: number): number {
  return Math.min(Math.max(Math.round(waitedMs / 20), SHORTEST_POLL_MS), LONGEST_POLL_MS);
}

/** As long again as the whole work queue has been in trouble. */
export function outageDelay(troubledMs: number): number {
  return Math.min(Math.max(troubledMs, FIRST_RETRY_MS), LAST_RETRY_MS);
}
