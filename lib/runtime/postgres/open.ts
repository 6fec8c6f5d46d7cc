import { Database } from './database.js';
import { ensureTables } from './schema.js';
import { PostgresSecrets } from './secrets.js';
import { PostgresStore } from './store.js';

export interface PostgresState {
  place: string;
  store: PostgresStore;
  secrets: PostgresSecrets;
}

export async function openPostgres(url: string, key: string | undefined): Promise<PostgresState> {
  const database = new Database(url);
  await ensureTables(database);
  return { place: database.place, store: new PostgresStore(database), secrets: new PostgresSecrets(database, key) };
}
