import { randomUUID } from 'node:crypto';
import { readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Secrets } from '../../model/ports.js';
import { explained, EXTENSION, makeFolderFor, namesIn, unlessCode, writeDurably } from './files.js';

/** Files that only their owner can read. */
export class FileSecrets implements Secrets {
  readonly #stateDir: string;
  readonly #folder: string;

  constructor(stateDir: string) {
    this.#stateDir = stateDir;
    this.#folder = join(stateDir, 'secrets');
  }

  get(name: string): Promise<string | undefined> {
    return explained(this.#stateDir, 'read', () =>
      unlessCode(() => readFileSync(this.#fileOf(name), 'utf8'), 'ENOENT'),
    );
  }

  names(): Promise<string[]> {
    return explained(this.#stateDir, 'read', () => namesIn(this.#folder));
  }

  put(name: string, value: string): Promise<void> {
    const staged = join(this.#folder, `${randomUUID()}.new`);
    return explained(this.#stateDir, 'written', async () => {
      makeFolderFor(staged);
      await writeDurably(staged, value);
      renameSync(staged, this.#fileOf(name));
    });
  }

  delete(name: string): Promise<void> {
    return explained(this.#stateDir, 'written', () => rmSync(this.#fileOf(name), { force: true }));
  }

  #fileOf(name: string): string {
    return join(this.#folder, encodeURIComponent(name) + EXTENSION);
  }
}
