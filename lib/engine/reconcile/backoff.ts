import { MINUTE, SECOND } from '../../model/clock.js';

const FIRST_RETRY_MS = 2 * SECOND;
const LAST_RETRY_MS = 5 * MINUTE;
const SHORTEST_POLL_MS = SECOND;
const STEADY_POLL_MS = 3 * SECOND;
const LONGEST_POLL_MS = 30 * SECOND;

/** The delay after the given number of failures in a row. */
export function retryDelay(attempts: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** (attempts - 1), LAST_RETRY_MS);
}

/** A tenth of the time already waited up to 3 s, and a twentieth beyond, so that the end of a slow build is soon noticed. */
export function pollDelay(waitedMs: number): number {
  const share = Math.max(Math.min(waitedMs / 10, STEADY_POLL_MS), waitedMs / 20);
  return Math.min(Math.max(Math.round(share), SHORTEST_POLL_MS), LONGEST_POLL_MS);
}

/** As long again as the whole work queue has been in trouble. */
export function outageDelay(troubledMs: number): number {
  return Math.min(Math.max(troubledMs, FIRST_RETRY_MS), LAST_RETRY_MS);
}
