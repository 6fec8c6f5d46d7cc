import { SECOND } from './clock.js';
import type { KubernetesApi } from './ports.js';

declare const issuedByGuard: unique symbol;

/** The guard's permission for one change. Every write needs one, and only the guard can make one. */
export interface Permit {
  readonly [issuedByGuard]: true;
  /** Throws once the permission has run out. A client calls it just before it sends, after any wait. */
  assertValid(): void;
  /** A client calls it with the ID of each request that was answered, for the history. */
  readonly noteRequestId?: (id: string | undefined) => void;
  /** For a write that must hold a Lease that it shares with another program. Missing while the API server is down. */
  readonly leases?: Pick<KubernetesApi, 'getLease' | 'putLease'>;
}

/** The `code` of the error that `assertValid` throws. The write was not sent. */
export const PERMIT_EXPIRED = 'PermitExpired';

/** Less than the margin that is kept to the end of the lock. */
export const PERMIT_MS = 10 * SECOND;
