// Builds the parts named as arguments, or all of them.
import { readdirSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';
import { cachedBuild } from './build-cache.js';
import { bundleFunction } from './bundle-function.js';
import { sourceDigest } from './source-digest.js';

const define = { OUTRIGGER_BUILD: JSON.stringify(sourceDigest()) };

const PARTS: Record<string, (outdir: string) => Promise<unknown>> = {
  functions: (outdir) =>
    cachedBuild(outdir, async () => {
      const names = readdirSync('functions').map((file) => basename(file, '.ts'));
      return (await Promise.all(names.map((name) => bundleFunction(name, outdir, define)))).flat();
    }),
  cli: (outdir) =>
    build({
      entryPoints: { main: 'lib/cli/main.ts', service: 'lib/deployment/service.ts' },
      define,
      bundle: true,
      splitting: true,
      packages: 'external',
      platform: 'node',
      format: 'esm',
      target: 'node20',
      logLevel: 'warning',
      outdir,
    }),
};

const wanted = process.argv.slice(2);
const parts = Object.entries(PARTS).filter(([name]) => wanted.length === 0 || wanted.includes(name));
await Promise.all(
  parts.map(([name, buildInto]) => {
    rmSync(`dist/${name}`, { recursive: true, force: true });
    return buildInto(`dist/${name}`);
  }),
);
