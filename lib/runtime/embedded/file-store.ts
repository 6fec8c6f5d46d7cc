import { randomUUID } from 'node:crypto';
import { type Dirent, existsSync, readdirSync, readFileSync, renameSync, unlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unescape } from 'node:querystring';
import { parseJson } from '../../http/json.js';
import type { RecordKey, Store, StoredRecord } from '../../model/ports.js';
import { recordText } from '../../model/record-size.js';
import { explained, EXTENSION, makeFolderFor, namesIn, unlessCode, writeDurably } from './files.js';
import { FolderMutex } from './folder-mutex.js';

/** One file per record, replaced by a rename, so a reader needs no lock and a kill leaves the old or the new. */
export class FileStore implements Store {
  readonly #stateDir: string;
  readonly #folder: string;
  readonly #mutex: FolderMutex;

  constructor(stateDir: string) {
    this.#stateDir = stateDir;
    this.#folder = join(stateDir, 'records');
    this.#mutex = new FolderMutex(join(stateDir, 'mutex'));
  }

  get(key: RecordKey): Promise<StoredRecord | undefined> {
    return explained(this.#stateDir, 'read', () => read(key.id, this.#fileOf(key)));
  }

  /** A file whose name we would not have given is no record, like the copies and swap files that editors leave. */
  async list(partition: string, idPrefix: string): Promise<StoredRecord[]> {
    const ids = await explained(this.#stateDir, 'read', () => namesIn(this.#folderOf(partition)));
    const wanted = ids.filter((id) => id.startsWith(idPrefix));
    const records = await Promise.all(wanted.map((id) => this.get({ partition, id })));
    return records.filter((record) => record !== undefined);
  }

  async partitions(): Promise<string[]> {
    const listing = (): Promise<Dirent[] | undefined> =>
      unlessCode(() => readdirSync(this.#folder, { withFileTypes: true }), 'ENOENT');
    const entries = (await explained(this.#stateDir, 'read', listing)) ?? [];
    return [...new Set(entries.filter((entry) => !entry.isFile()).map(({ name }) => unescape(name)))].toSorted();
  }

  async put(key: RecordKey, value: unknown, revision: string | undefined): Promise<boolean> {
    const text = recordText(key, value);
    return this.#ifUnchanged(key, revision, async (file, staged) => {
      makeFolderFor(file);
      await writeDurably(staged, `{"revision":"${randomUUID()}","value":${text}}\n`);
      renameSync(staged, file);
    });
  }

  delete(key: RecordKey, revision: string): Promise<boolean> {
    return this.#ifUnchanged(key, revision, renameSync);
  }

  async tryWriting(): Promise<void> {
    for (const folder of new Set([this.#folder, this.#stateDir].map(nearestExisting))) {
      const probe = join(folder, `.${randomUUID()}.new`);
      const write = (): Promise<void> =>
        writeDurably(probe, '\n').finally(() => unlessCode(() => unlinkSync(probe), 'ENOENT'));
      await explained(this.#stateDir, 'written', write);
    }
  }

  #ifUnchanged(
    key: RecordKey,
    revision: string | undefined,
    commit: (file: string, staged: string) => void | Promise<void>,
  ): Promise<boolean> {
    const file = this.#fileOf(key);
    const write = async (staged: string): Promise<boolean> => {
      if ((await this.get(key))?.revision !== revision) return false;
      // ENOENT means that the mutex was taken from us, which is a lost race like any other.
      const isDone = await unlessCode(async () => {
        await commit(file, staged);
        return true;
      }, 'ENOENT');
      return isDone ?? false;
    };
    return explained(this.#stateDir, 'written', () => this.#mutex.run(file, write));
  }

  #folderOf(partition: string): string {
    return join(this.#folder, encodeURIComponent(partition));
  }

  #fileOf({ partition, id }: RecordKey): string {
    return join(this.#folderOf(partition), encodeURIComponent(id) + EXTENSION);
  }
}

async function read(id: string, file: string): Promise<StoredRecord | undefined> {
  const text = await unlessCode(() => readFileSync(file, 'utf8'), 'ENOENT');
  if (text === undefined) return undefined;
  const { revision, value } = (parseJson(text) ?? {}) as Partial<StoredRecord>;
  if (typeof revision === 'string') return { id, revision, value };
  const damage = `${file} is not a record of Outrigger's. Restore it, or delete it.`;
  return { id, revision: 'damaged', value: undefined, damage };
}

function nearestExisting(folder: string): string {
  return existsSync(folder) ? folder : nearestExisting(dirname(folder));
}
