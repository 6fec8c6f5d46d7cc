import { type Clock, SECOND } from '../model/clock.js';
import { RequestError } from '../model/errors.js';

/** Less than the margin that the guard keeps to the end of the lock. */
const WINDOW_MS = 10 * SECOND;

/** The guard's permission is for now. Gives the check to make after any wait before sending, as for a login or a turn. */
export function openWriteWindow(clock: Clock): () => void {
  const closesAt = clock.now() + WINDOW_MS;
  return () => {
    if (clock.now() <= closesAt) return;
    const message = 'The write waited too long for a login or its turn, so it was not sent. It is planned again.';
    throw new RequestError(message, { kind: 'transient', retryAt: clock.now() });
  };
}
