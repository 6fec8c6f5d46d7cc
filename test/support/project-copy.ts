import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { startNode } from './processes.js';

/** Nothing listens there. */
export const NO_AWS = 'http://127.0.0.1:9';
/** The framework takes seconds to compile its schema, and names the result after the schema's hash. */
const SCHEMA_CACHE = resolve('node_modules/.cache/outrigger');

export function temporaryFolder(name: string) {
  const folder = mkdtempSync(join(tmpdir(), `outrigger-${name}-`));
  return { folder, close: () => rmSync(folder, { recursive: true, force: true }) };
}

/** The project's files as a fresh clone would have them, in a new folder. */
export function copyProject() {
  const copy = temporaryFolder('copy');
  const files = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard'], { encoding: 'utf8' });
  for (const file of files.trim().split('\n')) if (existsSync(file)) cpSync(file, join(copy.folder, file));
  return copy;
}

/** A copy with its dependencies and nothing built. */
export function checkout() {
  const copy = copyProject();
  symlinkSync(resolve('node_modules'), join(copy.folder, 'node_modules'));
  return copy;
}

/** Runs the `serverless` that `npx` would find from that folder, against an emulator or against nothing. */
export function serverlessIn(folder: string, endpoint = NO_AWS, installedIn = folder) {
  const program = join(installedIn, 'node_modules/.bin/serverless');
  const env = {
    HOME: folder,
    AWS_ENDPOINT_URL: endpoint,
    SLS_SCHEMA_CACHE_BASE_DIR: SCHEMA_CACHE,
    // moto finishes a stack at once, and the framework would wait 5 s before each look.
    SLS_AWS_MONITORING_FREQUENCY: '250',
  };
  return (...args: string[]) => startNode([program, ...args], env, folder).exited;
}
