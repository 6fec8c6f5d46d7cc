import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from '@jest/globals';
import { cachedBuild } from '../../scripts/build-cache.js';
import { closing } from '../support/closing.js';
import { temporaryFolder } from '../support/project-copy.js';

const DEPENDENCY = 'node_modules/a/index.js';
const FILES = [
  'lib/a.ts',
  'functions/a.ts',
  'deploy/a.yml',
  'scripts/a.ts',
  'package.json',
  'tsconfig.json',
  'node_modules/.package-lock.json',
  DEPENDENCY,
];

function write(file: string, text: string) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** Enters a small project. Each real build's output is its number. */
function project(dependency = DEPENDENCY) {
  const [before, { folder }] = [process.cwd(), closing(temporaryFolder('project'))];
  closing({ close: () => process.chdir(before) });
  process.chdir(folder);
  for (const file of FILES) write(file, 'old');
  let builds = 0;
  return async (meanwhile = () => {}) => {
    rmSync('dist', { recursive: true, force: true });
    await cachedBuild('dist', async () => {
      meanwhile();
      write('dist/chunk', '');
      write('dist/out', String(++builds));
      return ['lib/a.ts', dependency];
    });
    return Number(readFileSync('dist/out', 'utf8'));
  };
}

test.each([...FILES, 'lib/new.ts'])('bundles are reused until %s is written', async (file) => {
  const build = project();
  expect([await build(), await build()]).toEqual([1, 1]);
  write(file, 'new');
  expect([await build(), await build()]).toEqual([2, 2]);
});

test('bundles are not kept if a source changed while they were built', async () => {
  const build = project();
  await build(() => write('lib/a.ts', 'new'));
  write('lib/a.ts', 'old');
  expect(await build()).toBe(2);
});

test('an entry that has lost a file is built again', async () => {
  const build = project();
  await build();
  const cache = 'node_modules/.cache/outrigger/bundles';
  rmSync(`${cache}/${readdirSync(cache)[0]}/output/chunk`);
  expect([await build(), await build()]).toEqual([2, 2]);
});

test("bundles are not kept if a dependency is in another folder's node_modules", async () => {
  const hoisted = `workspace/${DEPENDENCY}`;
  const build = project(hoisted);
  write(hoisted, 'old');
  await build();
  write(hoisted, 'new');
  expect(await build()).toBe(2);
});
