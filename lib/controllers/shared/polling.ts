import { MINUTE, SECOND } from '../../model/clock.js';

const SLOWEST_MS = 30 * SECOND;
const PERIODS = [
  { untilMs: 30 * SECOND, everyMs: 5 * SECOND },
  { untilMs: 2 * MINUTE, everyMs: 10 * SECOND },
];

/**
 * When to look again at a Node that has waited this long. Each look costs two reads of its machine, and Azure allows
 * twelve a minute. The times lie on one grid, so that all who wait for the same machine share a reconcile.
 */
export function nextPollAt(now: number, waitedMs = Infinity): number {
  const everyMs = PERIODS.find(({ untilMs }) => waitedMs < untilMs)?.everyMs ?? SLOWEST_MS;
  return (Math.floor(now / everyMs) + 1) * everyMs;
}
