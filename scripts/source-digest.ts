import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { digest } from '../lib/model/digest.js';

const FOLDERS = ['lib', 'functions', 'deploy'];
const LENGTH = 8;

/** serverless.yml is left out, since a checkout keeps its parameters there. */
export function sourceFiles(): string[] {
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name).replaceAll(sep, '/')),
  );
  return ['package.json', ...files.filter((file) => /\.(ts|yml)$/.test(file)).toSorted()];
}

/** Tells two builds of one version apart. */
export function sourceDigest(): string {
  return digest(sourceFiles().map((file) => [file, readFileSync(file, 'utf8')])).slice(0, LENGTH);
}
