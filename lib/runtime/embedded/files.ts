// Only a flush is asynchronous. The other calls are far shorter than a trip through Node's thread pool.
import { closeSync, fdatasync, mkdirSync, openSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { unescape } from 'node:querystring';
import { promisify } from 'node:util';
import { codeOf, ConfigError, messageOf } from '../../model/errors.js';

export const EXTENSION = '.json';

const NO_RIGHTS = 'Give this user the rights to it, or choose another --state-dir.';
const NO_ROOM = 'Free some room on its disk, or move it and give the new place as --state-dir.';
const FIXES: Record<string, string> = {
  EACCES: NO_RIGHTS,
  EPERM: NO_RIGHTS,
  EROFS: 'Mount it for writing, or choose another --state-dir.',
  ENOSPC: NO_ROOM,
  EDQUOT: NO_ROOM,
  EFBIG: NO_ROOM,
};

/** Names the folder and the fix in a failure of the file system. */
export async function explained<Result>(
  stateDir: string,
  use: 'read' | 'written',
  operation: () => Result | Promise<Result>,
): Promise<Result> {
  try {
    return await operation();
  } catch (error) {
    const code = codeOf(error);
    if (code === undefined) throw error;
    const fix = FIXES[code] ?? 'Repair it, or choose another --state-dir.';
    throw new ConfigError(`The state folder ${stateDir} cannot be ${use} (${messageOf(error)}). ${fix}`);
  }
}

/** Resolves to undefined if the operation fails with one of these codes. */
export async function unlessCode<Result>(
  operation: () => Result | Promise<Result>,
  ...codes: string[]
): Promise<Result | undefined> {
  try {
    return await operation();
  } catch (error) {
    if (codes.includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** The names that a folder's JSON files stand for, sorted. */
export async function namesIn(folder: string): Promise<string[]> {
  const files = (await unlessCode(() => readdirSync(folder), 'ENOENT')) ?? [];
  const names = files
    .filter((file) => file.endsWith(EXTENSION))
    .map((file) => unescape(file.slice(0, -EXTENSION.length)));
  return [...new Set(names)].toSorted();
}

/** Flushed to disk, so that a rename of it survives a power cut with its content. */
export async function writeDurably(file: string, text: string): Promise<void> {
  const descriptor = openSync(file, 'w', 0o600);
  try {
    writeFileSync(descriptor, text);
    await promisify(fdatasync)(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export function makeFolderFor(file: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
}
