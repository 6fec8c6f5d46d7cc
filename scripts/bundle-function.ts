import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { build, type Plugin, transform } from 'esbuild';

/** The AWS SDK describes each operation in an array with computed keys, which esbuild would keep as a side effect. */
const dropUnusedAwsSchemas: Plugin = {
  name: 'drop-unused-aws-schemas',
  setup(bundler) {
    bundler.onLoad({ filter: /@aws-sdk[\\/].*[\\/]schemas_\d+\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(
        /^((?:export )?var \S+ = )(\[[^;]*\]);$/gm,
        '$1/* @__PURE__ */ (() => $2)();',
      ),
    }));
  },
};

const RUN_CONTROLLERS = ['reconcile', 'cleanup', 'inspect'];

/** The other functions never load a controller, and log in only as their own role, which Lambda puts in the environment. */
const leaveOutWhatIsNeverLoaded: Plugin = {
  name: 'leave-out-what-is-never-loaded',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ kind, importer }) =>
      kind === 'dynamic-import' && basename(importer) === 'definition.ts' ? { external: true } : undefined,
    );
    bundler.onResolve({ filter: /^@aws-sdk\/credential-provider-(ini|sso|process|web-identity)$/ }, ({ kind }) =>
      kind === 'dynamic-import' ? { external: true } : undefined,
    );
  },
};

/**
 * Writes `<name>.cjs`, and into `<name>.chunks/` what it shares with the parts that it loads on demand, such as each
 * cloud. Resolves to the files that it read.
 */
export async function bundleFunction(name: string, outdir: string, define: Record<string, string>): Promise<string[]> {
  const { outputFiles, metafile } = await build({
    entryPoints: [`functions/${name}.ts`],
    bundle: true,
    splitting: true,
    platform: 'node',
    format: 'esm',
    target: 'node24',
    mainFields: ['module', 'main'],
    define,
    plugins: [dropUnusedAwsSchemas, ...(RUN_CONTROLLERS.includes(name) ? [] : [leaveOutWhatIsNeverLoaded])],
    logLevel: 'warning',
    outdir,
    outExtension: { '.js': '.cjs' },
    // Lambda's loader tries the handler's bare name first, and would import a folder of that name.
    chunkNames: `${name}.chunks/[hash]`,
    write: false,
    metafile: true,
  });
  await Promise.all(
    outputFiles.map(async ({ path, text }) => {
      // esbuild splits only ESM. CommonJS starts faster on Node 24, where importing node:http also loads undici.
      const { code } = await transform(text, {
        format: 'cjs',
        platform: 'node',
        target: 'node24',
        supported: { 'dynamic-import': false },
        // Names stay, for stack traces and the SDKs' errors. Restoring minified ones costs more than reading them.
        minifyWhitespace: true,
        minifySyntax: true,
      });
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, code);
    }),
  );
  return Object.keys(metafile.inputs);
}
