import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { parse } from 'yaml';
import type { World } from './world.js';

const PAGE = readFileSync(new URL('../../docs/leaks.md', import.meta.url), 'utf8');

/** What docs/leaks.md says that the command needs of Kubernetes and of Azure. */
export const KUBERNETES_RULES = parse(/```yaml\n([^`]+)```/.exec(PAGE)![1]!).rules;
export const AZURE_ACTIONS: string[] = JSON.parse([...PAGE.matchAll(/```json\n([^`]+)```/g)][1]![1]!).Actions;

/** Each leak as `kind: evidence`, sorted. */
export function evidenceIn(leaks: { kind: string; evidence: string }[]): string[] {
  return leaks.map(({ kind, evidence }) => `${kind}: ${evidence}`).toSorted();
}

/** The arguments that a real shell gives `outrigger` for this line. */
export function wordsOf(line: string): string[] {
  const script = `outrigger() { printf '%s\\0' "$@"; }; ${line}`;
  return execFileSync('sh', ['-c', script], { encoding: 'utf8' }).split('\0').slice(0, -1);
}

/** Runs each `outrigger cleanup` that these leaks have, as it was printed, and confirms it. */
export async function runCleanups(world: World, leaks: { command?: string }[]) {
  for (const line of new Set(leaks.map(({ command }) => command))) {
    expect(line).toMatch(/^outrigger cleanup /);
    const argv = [...wordsOf(line!), '-o', 'json'];
    const dryRun = await world.cli(argv);
    expect(dryRun).toMatchObject({ code: 0, writes: [] });
    const confirmed = await world.cli([...argv, '--confirm', dryRun.json.confirm]);
    expect(confirmed.json).toMatchObject({ done: true, blocked: [] });
  }
}
