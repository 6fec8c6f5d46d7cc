import { mkdirSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { explained, unlessCode } from './files.js';
import { localProcesses, runningPidOf } from './processes.js';

/** Marks the folder as in use until the result is called. The mutex clears away a mark that is left behind. */
export async function markInUse(stateDir: string): Promise<() => Promise<void>> {
  const mark = join(stateDir, 'mutex', `${localProcesses.self}~serve`);
  await explained(stateDir, 'written', () => mkdirSync(mark, { recursive: true, mode: 0o700 }));
  return () => rm(mark, { recursive: true }).catch(() => undefined);
}

/** A running process of this machine that has marked the folder, or is about to write to it. */
export async function userOf(stateDir: string): Promise<{ pid: number; mark: string } | undefined> {
  const folder = join(stateDir, 'mutex');
  const names = await explained(stateDir, 'read', () => unlessCode(() => readdirSync(folder), 'ENOENT'));
  for (const name of names ?? []) {
    const pid = runningPidOf(name.split('~')[0] ?? '');
    if (pid !== undefined) return { pid, mark: join(folder, name) };
  }
  return undefined;
}
