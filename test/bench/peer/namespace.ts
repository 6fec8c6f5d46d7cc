import { spawnSync } from 'node:child_process';
import { readlinkSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { installLab } from '../../lab/install/index.js';

/** Names the network namespace that the run has left. */
const OUTER = 'OUTRIGGER_BENCH_OUTER_NETWORK';
const ownNamespace = () => readlinkSync('/proc/self/ns/net');

export function isIsolated(): boolean {
  const outer = process.env[OUTER];
  return outer !== undefined && outer !== ownNamespace() && Object.keys(networkInterfaces()).join() === 'lo';
}

/**
 * Runs this command again in a new network namespace that has only loopback, and returns its exit code. After several
 * mistakes in its settings, upstream turns to the cloud's own addresses without a word.
 */
export function rerunIsolated(): number {
  if (process.env[OUTER] !== undefined) throw new Error(`This network has more than loopback. Unset ${OUTER}.`);
  installLab();
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const { error, status } = spawnSync(
    'unshare',
    ['--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...again],
    {
      stdio: 'inherit',
      env: { ...process.env, [OUTER]: ownNamespace() },
    },
  );
  if (error) throw error;
  return status ?? 1;
}
