import { type Clock, SECOND } from '../model/clock.js';
import { RequestError } from '../model/errors.js';

/** A busy API server answers 429 without acting, and says when to ask again. */

/** As in the standard client. */
const MAX_RETRIES = 10;
const READ_PATIENCE_MS = 30 * SECOND;
/** A write is permitted with 10 s of the Lease ahead. One that would wait longer than this is planned again. */
const WRITE_PATIENCE_MS = 4 * SECOND;
/** A reconcile starts no write this close to its end, and needs the time to say how it ended. */
const END_MARGIN_MS = 15 * SECOND;
const LONGEST_RETRY_AFTER_MS = 300 * SECOND;

/** For one request. Given a 429's Retry-After, it says when to send again, and whether to wait for that. */
export function patienceFor(
  method: string,
  clock: Clock,
  deadline: number,
): (retryAfter: string | undefined) => { retryAt: number; mayWait: boolean } {
  const end = Math.min(
    clock.now() + (method === 'GET' ? READ_PATIENCE_MS : WRITE_PATIENCE_MS),
    deadline - END_MARGIN_MS,
  );
  let retries = 0;
  return (retryAfter) => {
    const retryAt = retryTime(clock.now(), retryAfter);
    return { retryAt, mayWait: ++retries <= MAX_RETRIES && retryAt <= end };
  };
}

export function retryTime(now: number, retryAfter = ''): number {
  const toldMs = /^\d+$/.test(retryAfter) ? Number(retryAfter) * SECOND : Date.parse(retryAfter) - now;
  return now + Math.min(Math.max(toldMs || 0, SECOND), LONGEST_RETRY_AFTER_MS);
}

export function throttled(request: string, retryAt: number): RequestError {
  const message = `The API server is up, but is throttling Outrigger: it answered 429 to ${request}. It is asked again when it says. If this lasts, give Outrigger's user a FlowSchema with a higher priority level.`;
  return new RequestError(message, { kind: 'transient', status: 429, fromApiServer: true, retryAt });
}
