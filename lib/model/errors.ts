import { PERMIT_EXPIRED } from './permit.js';

/** Bad usage or configuration. The message names the cause and the fix. */
export class ConfigError extends Error {
  /** Lambda passes this on as `errorType`. */
  override readonly name = 'ConfigError';
}

/** Its name cannot be read or used again until it is restored, or gone. */
export class SecretAwaitsDeletion extends ConfigError {}

export type FailureKind =
  /** The resource changed since it was read: look again at once. */
  | 'conflict'
  | 'not-found'
  | 'denied'
  /** The same request may succeed later. */
  | 'transient'
  | 'rejected';

export interface RequestFailure {
  kind: FailureKind;
  status?: number;
  /** Names a cause that a caller must tell from others of the same status. */
  code?: string;
  /** Node's code for a connection that failed, such as `ECONNREFUSED`. */
  systemCode?: string;
  requestId?: string;
  /** No answer says that the request is over, so it may still take effect. */
  mayBeInFlight?: boolean;
  fromApiServer?: boolean;
  /** The cloud does not take the credentials, whatever they are used for. */
  isLoginRefused?: boolean;
  /** The cloud is busy or throttling, and asks us to wait until then. */
  retryAt?: number;
}

/** A failed call to the API server or a cloud. It never holds a secret. */
export class RequestError extends Error {
  readonly failure: RequestFailure;

  constructor(message: string, failure: RequestFailure) {
    super(message);
    this.failure = failure;
  }
}

export function failedAs(error: unknown, ...kinds: FailureKind[]): boolean {
  return error instanceof RequestError && kinds.includes(error.failure.kind);
}

/** The request was not sent, or its answer says that nothing was done. A server's error does not say that. */
export function wasRefused(error: unknown): boolean {
  if (!(error instanceof RequestError) || error.failure.mayBeInFlight) return false;
  const { status = 0, code } = error.failure;
  return code === PERMIT_EXPIRED || (status >= 400 && status < 500 && status !== 408);
}

export function isLoginRefused(error: unknown): boolean {
  return error instanceof RequestError && error.failure.isLoginRefused === true;
}

/** Resolves to undefined only on a not-found answer; every other failure stays one. */
export async function unlessNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (failedAs(error, 'not-found')) return undefined;
    throw error;
  }
}

/** Reads a property of a thrown value. Node's own errors fail `instanceof` across realms. */
function property(error: unknown, name: 'message' | 'code'): string | undefined {
  const value: unknown = typeof error === 'object' && error !== null ? Reflect.get(error, name) : undefined;
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function codeOf(error: unknown): string | undefined {
  return property(error, 'code');
}

export function messageOf(error: unknown): string {
  return property(error, 'message') ?? codeOf(error) ?? String(error);
}
