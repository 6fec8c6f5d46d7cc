import pLimit, { type LimitFunction } from 'p-limit';
import pg from 'pg';
import { SECOND } from '../../model/clock.js';
import { codeOf, ConfigError, messageOf } from '../../model/errors.js';
import { PRODUCT } from '../../model/version.js';

/** For a connection, and again for an answer. A server that hangs is then no different from one that refuses. */
const TIMEOUT_MS = 5 * SECOND;

const URL_FORM = 'postgres://USER:PASSWORD@HOST:PORT/DATABASE';
/** With an @ or a # further on, a part of the password would be taken for the host or the database, and be printed. */
const UNAMBIGUOUS_URL = /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/;

const LOG_IN = 'Check the user, the password in the URL or in PGPASSWORD, and pg_hba.conf.';
/** By SQLSTATE: what waiting does not mend. */
const FIXES: Record<string, string> = {
  '28000': LOG_IN,
  '28P01': LOG_IN,
  '3D000': 'Create the database, or correct its name in the URL.',
  '3F000': 'Make the user the owner of the database.',
  '42501': 'Make the user the owner of the database and of its tables.',
  '25006': 'Give the address of the primary server.',
};

// The last resort after the URL and PGPASSWORD, which is called only if the server asks for a password.
pg.defaults.password = () => Promise.reject(Object.assign(new Error('no password is given'), { code: '28P01' }));

/** After a login that fails on our side, `pg` leaves the socket open, which would keep the process alive. */
class ClosingClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.on('error', () => this.connection.stream.destroy());
  }
}

/** Pooled connections whose errors name the database and never its password. Idle ones keep no process alive. */
export class Database {
  /** Where it is, in words. */
  readonly place: string;
  readonly #pool: pg.Pool;
  readonly #inTurn: LimitFunction;
  #lastHang: Error | undefined;

  constructor(url: string, connections: number) {
    const config: pg.PoolConfig = {
      Client: ClosingClient,
      connectionString: url,
      fallback_application_name: PRODUCT,
      connectionTimeoutMillis: TIMEOUT_MS,
      query_timeout: TIMEOUT_MS,
      // Or the statements that we have given up on would pile up behind a lock.
      statement_timeout: TIMEOUT_MS,
      max: connections,
      allowExitOnIdle: true,
    };
    this.place = placeOf(url, config);
    this.#inTurn = pLimit(connections);
    // The pool drops an idle connection that breaks, and the next query reports what is wrong.
    this.#pool = new pg.Pool(config).on('error', () => undefined);
  }

  /** Waiting for a turn has no timeout, since a sweep of a large fleet makes a long queue. A hang fails all that wait. */
  query<Row extends object>(text: string, values?: unknown[]): Promise<pg.QueryResult<Row>> {
    const earlierHang = this.#lastHang;
    return this.#inTurn(async () => {
      if (this.#lastHang && this.#lastHang !== earlierHang) throw this.#lastHang;
      const startedAt = performance.now();
      try {
        return await this.#pool.query<Row>(text, values);
      } catch (cause) {
        const error = this.#explained(cause);
        if (performance.now() - startedAt > TIMEOUT_MS / 2) this.#lastHang = error;
        throw error;
      }
    });
  }

  #explained(error: unknown): Error {
    const fix = FIXES[codeOf(error) ?? ''];
    const problem = `Cannot use ${this.place} (${messageOf(error)}).`;
    return fix
      ? new ConfigError(`${problem} ${fix}`)
      : new Error(`${problem} Check that PostgreSQL is up, and that the URL is right.`);
  }
}

function placeOf(url: string, config: pg.ClientConfig): string {
  const fix = `Write it as ${URL_FORM}, and percent-encode any @, /, ?, # or % in the password.`;
  if (!UNAMBIGUOUS_URL.test(url)) throw new ConfigError(`The state URL is not a PostgreSQL URL. ${fix}`);
  try {
    // It only parses, and fills in what the PG variables say.
    const { database, host, port } = new pg.Client(config);
    return `the database ${database} at ${host.includes(':') ? `[${host}]` : host}:${port}`;
  } catch (error) {
    const advice = 'path' in Object(error) ? 'Correct the path of that file in the URL.' : fix;
    throw new ConfigError(`The state URL cannot be used (${messageOf(error)}). ${advice}`);
  }
}
