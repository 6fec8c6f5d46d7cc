import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { MINUTE } from '../lib/model/clock.js';
import { digest } from '../lib/model/digest.js';
import { sourceFiles } from './source-digest.js';

/** The tests' copies of the project link to this node_modules, and so share it. */
const CACHE = 'node_modules/.cache/outrigger/bundles';
const KEPT_FOR_MS = 6 * 60 * MINUTE;
/** npm rewrites the last one whenever it installs something. */
const SETTINGS = ['tsconfig.json', 'node_modules/.package-lock.json'];

const digestOf = (files: string[]): string =>
  digest(files.map((file) => [file, existsSync(file) && readFileSync(file, 'latin1')]));

/**
 * Fills `outdir` from an earlier build if the sources, the scripts and the dependencies' files are all as they were.
 * `build` resolves to the files that it read.
 */
export async function cachedBuild(outdir: string, build: () => Promise<string[]>): Promise<void> {
  const scripts = readdirSync('scripts').map((name) => `scripts/${name}`);
  const own = [...sourceFiles(), ...scripts, ...SETTINGS];
  const key = digestOf(own);
  const entry = join(CACHE, key);
  if (isCurrent(entry)) return cpSync(join(entry, 'output'), outdir, { recursive: true });

  const others = [...new Set(await build())].filter((file) => !own.includes(file));
  // A source was edited during the build.
  if (digestOf(own) !== key) return;
  try {
    store(entry, outdir, others);
  } catch {
    // node_modules is read-only, or another build stored the same entry first.
  }
}

function isCurrent(entry: string): boolean {
  const record = join(entry, 'inputs.json');
  if (!existsSync(record)) return false;
  const { files, contents } = JSON.parse(readFileSync(record, 'utf8')) as { files: string[]; contents: string };
  if (digestOf(files) === contents) return true;
  rmSync(entry, { recursive: true, force: true });
  return false;
}

function store(entry: string, outdir: string, inputs: string[]): void {
  mkdirSync(CACHE, { recursive: true });
  for (const old of readdirSync(CACHE).map((name) => join(CACHE, name)))
    if (Date.now() - statSync(old).mtimeMs > KEPT_FOR_MS) rmSync(old, { recursive: true, force: true });

  const staged = mkdtempSync(`${entry}-`);
  // From a copy, the path to a dependency leads through the link.
  const files = inputs.map((file) => file.replace(/^.*?(?=node_modules\/)/, ''));
  cpSync(outdir, join(staged, 'output'), { recursive: true });
  writeFileSync(join(staged, 'inputs.json'), JSON.stringify({ files, contents: digestOf(files) }));
  renameSync(staged, entry);
}
