import { randomUUID } from 'node:crypto';
import { parseJson } from '../../http/json.js';
import type { RecordKey, Store, StoredRecord } from '../../model/ports.js';
import { recordText } from '../../model/record-size.js';
import type { Database } from './database.js';

interface Row {
  id: Buffer;
  revision: string;
  doc: string;
}

/** It is in no UTF-8 text, and sorts after every byte that is. */
const LAST_BYTE = Buffer.of(0xff);

/** One row per record. Each call is one statement, so a process that dies or freezes leaves no lock in the database. */
export class PostgresStore implements Store {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(key: RecordKey): Promise<StoredRecord | undefined> {
    const { rows } = await this.#database.query<Row>(
      'SELECT id, revision, doc FROM outrigger_records WHERE partition = $1 AND id = $2',
      bytesOf(key),
    );
    return rows.map(recordOf)[0];
  }

  async getMany(keys: RecordKey[]): Promise<(StoredRecord | undefined)[]> {
    const { rows } = await this.#database.query<Row & { place: string }>(
      `SELECT place, id, revision, doc
       FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS wanted (partition, id, place)
       JOIN outrigger_records USING (partition, id)`,
      [keys.map(({ partition }) => Buffer.from(partition)), keys.map(({ id }) => Buffer.from(id))],
    );
    const found = new Map(rows.map((row) => [Number(row.place) - 1, recordOf(row)]));
    return keys.map((_, index) => found.get(index));
  }

  async list(partition: string, idPrefix: string): Promise<StoredRecord[]> {
    const first = Buffer.from(idPrefix);
    const { rows } = await this.#database.query<Row>(
      'SELECT id, revision, doc FROM outrigger_records WHERE partition = $1 AND id >= $2 AND id < $3 ORDER BY id',
      [Buffer.from(partition), first, Buffer.concat([first, LAST_BYTE])],
    );
    return rows.map(recordOf);
  }

  async put(key: RecordKey, value: unknown, revision: string | undefined): Promise<boolean> {
    const row = [...bytesOf(key), randomUUID(), recordText(key, value)];
    return revision === undefined
      ? this.#changesRow(
          'INSERT INTO outrigger_records (partition, id, revision, doc) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING',
          row,
        )
      : this.#changesRow(
          'UPDATE outrigger_records SET revision = $3, doc = $4 WHERE partition = $1 AND id = $2 AND revision = $5',
          [...row, revision],
        );
  }

  delete(key: RecordKey, revision: string): Promise<boolean> {
    return this.#changesRow('DELETE FROM outrigger_records WHERE partition = $1 AND id = $2 AND revision = $3', [
      ...bytesOf(key),
      revision,
    ]);
  }

  async tryWriting(): Promise<void> {
    await this.#database.query(`
      INSERT INTO outrigger_records SELECT * FROM outrigger_records WHERE false;
      UPDATE outrigger_records SET doc = doc WHERE false;
      DELETE FROM outrigger_records WHERE false`);
  }

  async #changesRow(statement: string, values: unknown[]): Promise<boolean> {
    return (await this.#database.query(statement, values)).rowCount === 1;
  }
}

function bytesOf({ partition, id }: RecordKey): Buffer[] {
  return [Buffer.from(partition), Buffer.from(id)];
}

function recordOf({ id, revision, doc }: Row): StoredRecord {
  return { id: id.toString(), revision, value: parseJson(doc) };
}
