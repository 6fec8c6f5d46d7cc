import { Database } from './database.js';
import { ensureTables } from './schema.js';
import { PostgresSecrets } from './secrets.js';
import { PostgresStore } from './store.js';

const CONNECTIONS = 9;

export interface PostgresState {
  place: string;
  store: PostgresStore;
  /** The same records, on a connection of its own, so that a heartbeat never waits behind the work. */
  heartbeatStore: PostgresStore;
  secrets: PostgresSecrets;
}

export async function openPostgres(url: string, key: string | undefined): Promise<PostgresState> {
  const database = new Database(url, CONNECTIONS);
  await ensureTables(database);
  return {
    place: database.place,
    store: new PostgresStore(database),
    heartbeatStore: new PostgresStore(new Database(url, 1)),
    secrets: new PostgresSecrets(database, key),
  };
}
