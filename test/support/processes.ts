import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const fromHere = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const LOOPBACK_ONLY = ['--import', fromHere('./loopback-only.js')];

/** Starts Node, confined to loopback, and collects its output. */
export function startNode(args: string[], env: Record<string, string> = {}, cwd?: string, node = process.execPath) {
  const child = spawn(node, [...LOOPBACK_ONLY, ...args], { cwd, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (data) => (output.stdout += data));
  child.stderr.on('data', (data) => (output.stderr += data));
  const exited = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = (signal: NodeJS.Signals) => {
    child.kill(signal);
    return exited;
  };
  return {
    pid: child.pid,
    output,
    exited,
    stop,
    close: () => stop('SIGKILL'),
    /** Resolves once standard output matches. */
    async prints(pattern: RegExp) {
      while (!pattern.test(output.stdout)) {
        const ended = await Promise.race([exited, once(child.stdout, 'data').then(() => undefined)]);
        if (ended && !pattern.test(output.stdout)) throw new Error(`It exited with ${ended.code}: ${ended.stderr}`);
      }
      return pattern.exec(output.stdout)!;
    },
  };
}

/** The built command, as a user runs it. */
export function startOutrigger(args: string[], env: Record<string, string> = {}) {
  return startNode([fromHere('../../bin/outrigger.js'), ...args], env);
}
