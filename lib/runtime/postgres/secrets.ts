import { ConfigError } from '../../model/errors.js';
import type { Secrets } from '../../model/ports.js';
import type { Database } from './database.js';
import { StateKey } from './state-key.js';

/** No stored format is empty, so this reads as a damaged file does: it is refused, and may be replaced or deleted. */
const DAMAGED = '';

/** Encrypted rows, all under one key. The key is looked at only here, so `pause` and `status` work without it. */
export class PostgresSecrets implements Secrets {
  readonly #database: Database;
  readonly #givenKey: string | undefined;

  constructor(database: Database, key: string | undefined) {
    this.#database = database;
    this.#givenKey = key;
  }

  async get(name: string): Promise<string | undefined> {
    const key = await this.checkKey();
    const { rows } = await this.#database.query<{ encrypted: Buffer }>(
      'SELECT encrypted FROM outrigger_secrets WHERE name = $1',
      [Buffer.from(name)],
    );
    return rows.map(({ encrypted }) => key.decrypt(name, encrypted) ?? DAMAGED)[0];
  }

  async put(name: string, value: string): Promise<void> {
    await this.#insert(name, value, 'DO UPDATE SET encrypted = excluded.encrypted');
  }

  /** False if there is one by that name. */
  create(name: string, value: string): Promise<boolean> {
    return this.#insert(name, value, 'DO NOTHING');
  }

  async delete(name: string): Promise<void> {
    await this.checkKey();
    await this.#database.query('DELETE FROM outrigger_secrets WHERE name = $1', [Buffer.from(name)]);
  }

  /** Makes ours the database's key if it has none yet, and throws if it has another. */
  async claimKey(): Promise<StateKey> {
    await this.#database.query('INSERT INTO outrigger_key (fingerprint) VALUES ($1) ON CONFLICT DO NOTHING', [
      new StateKey(this.#givenKey).fingerprint,
    ]);
    return this.checkKey();
  }

  /** Throws unless ours is the database's key, or it has none yet. */
  async checkKey(): Promise<StateKey> {
    const key = new StateKey(this.#givenKey);
    const { rows } = await this.#database.query('SELECT FROM outrigger_key WHERE fingerprint <> $1', [key.fingerprint]);
    if (rows.length === 0) return key;
    throw new ConfigError(
      `OUTRIGGER_STATE_KEY is not the key of ${this.#database.place}. Set it to the key that this database was first used with.`,
    );
  }

  async #insert(name: string, value: string, onConflict: string): Promise<boolean> {
    const key = await this.claimKey();
    const { rowCount } = await this.#database.query(
      `INSERT INTO outrigger_secrets (name, fingerprint, encrypted) VALUES ($1, $2, $3) ON CONFLICT (name) ${onConflict}`,
      [Buffer.from(name), key.fingerprint, key.encrypt(name, value)],
    );
    return rowCount === 1;
  }
}
