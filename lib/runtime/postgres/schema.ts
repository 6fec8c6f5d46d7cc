import { ConfigError } from '../../model/errors.js';
import type { Database } from './database.js';

/**
 * This is a stored format. Names are bytes, so no collation orders them and no character is special. The statements
 * are one transaction, and it takes a lock because two of `CREATE TABLE IF NOT EXISTS` at once can still collide.
 */
const CREATE_TABLES = `
  SELECT pg_advisory_xact_lock(hashtext('outrigger tables'));
  CREATE TABLE IF NOT EXISTS outrigger_records (
    partition bytea,
    id bytea,
    revision text NOT NULL,
    doc text NOT NULL,
    PRIMARY KEY (partition, id)
  );
  CREATE TABLE IF NOT EXISTS outrigger_key (
    fingerprint text PRIMARY KEY,
    is_only boolean NOT NULL DEFAULT true UNIQUE CHECK (is_only)
  );
  CREATE TABLE IF NOT EXISTS outrigger_secrets (
    name bytea PRIMARY KEY,
    fingerprint text NOT NULL REFERENCES outrigger_key,
    encrypted bytea NOT NULL
  )`;

/** Where the tables exist, it needs no right to write. */
export async function ensureTables(database: Database): Promise<void> {
  const { rows } = await database.query<{ encoding: string; exist: boolean }>(
    `SELECT getdatabaseencoding() AS encoding, to_regclass('outrigger_secrets') IS NOT NULL AS exist`,
  );
  const { encoding, exist } = rows[0] ?? {};
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new ConfigError(
      `Cannot use ${database.place}: its encoding ${encoding} cannot hold every text. Create one with the encoding UTF8.`,
    );
  }
  if (!exist) await database.query(CREATE_TABLES);
}
