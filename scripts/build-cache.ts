import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { MINUTE } from '../lib/model/clock.js';
import { digest } from '../lib/model/digest.js';
import { sourceFiles } from './source-digest.js';

/** The tests' copies of the project link to this node_modules, and so share it. */
const CACHE = 'node_modules/.cache/outrigger/bundles';
const KEPT_FOR_MS = 6 * 60 * MINUTE;
/** npm rewrites the last one whenever it installs something. */
const SETTINGS = ['tsconfig.json', 'node_modules/.package-lock.json'];

interface Manifest {
  /** The dependencies' files that the build read, and their digest. */
  files: string[];
  contents: string;
  output: string;
}

const digestOf = (files: string[]): string =>
  digest(files.map((file) => [file, existsSync(file) && readFileSync(file, 'latin1')]));

const digestOfFolder = (folder: string): string =>
  digestOf(
    readdirSync(folder, { recursive: true, encoding: 'utf8' })
      .map((name) => join(folder, name))
      .filter((file) => statSync(file).isFile())
      .toSorted(),
  );

/**
 * Fills `outdir` from an earlier build if the sources, the scripts and the dependencies' files are all as they were.
 * `build` resolves to the files that it read.
 */
export async function cachedBuild(outdir: string, build: () => Promise<string[]>): Promise<void> {
  const scripts = readdirSync('scripts').map((name) => `scripts/${name}`);
  const own = [...sourceFiles(), ...scripts, ...SETTINGS];
  const key = digestOf(own);
  const entry = join(CACHE, key);
  if (restore(entry, outdir)) return;

  const others = [...new Set(await build())].filter((file) => !own.includes(file));
  // A source was edited during the build.
  if (digestOf(own) !== key) return;
  try {
    store(entry, outdir, others);
  } catch {
    // node_modules is read-only, or another build stored the same entry first.
  }
}

/** Checks the copy, since another build may be deleting the entry, or was killed while it did. */
function restore(entry: string, outdir: string): boolean {
  if (!existsSync(entry)) return false;
  try {
    const { files, contents, output } = JSON.parse(readFileSync(join(entry, 'inputs.json'), 'utf8')) as Manifest;
    if (digestOf(files) === contents) {
      cpSync(join(entry, 'output'), outdir, { recursive: true });
      if (digestOfFolder(outdir) === output) return true;
    }
  } catch {
    // Part of the entry is missing.
  }
  rmSync(outdir, { recursive: true, force: true });
  return false;
}

function store(entry: string, outdir: string, inputs: string[]): void {
  // From a copy, the path to a dependency leads through the link.
  const files = inputs.map((file) => file.replace(/^.*?(?=node_modules\/)/, ''));
  // One in a parent folder's node_modules, as in a workspace, could change unnoticed.
  if (!isDeepStrictEqual(files.map(realPathOf), inputs.map(realPathOf))) return;

  mkdirSync(CACHE, { recursive: true });
  for (const old of readdirSync(CACHE).map((name) => join(CACHE, name)))
    if (old === entry || Date.now() - statSync(old).mtimeMs > KEPT_FOR_MS)
      rmSync(old, { recursive: true, force: true });

  const staged = mkdtempSync(`${entry}-`);
  const manifest: Manifest = { files, contents: digestOf(files), output: digestOfFolder(outdir) };
  cpSync(outdir, join(staged, 'output'), { recursive: true });
  writeFileSync(join(staged, 'inputs.json'), JSON.stringify(manifest));
  renameSync(staged, entry);
}

function realPathOf(file: string): string | false {
  return existsSync(file) && realpathSync(file);
}
