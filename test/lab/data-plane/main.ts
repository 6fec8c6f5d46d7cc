// Runs a command in the data plane: an OpenStack whose networks carry packets. See docs/contributing/data-plane.md.
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../../lib/model/errors.js';
import { installDataPlane } from '../install/index.js';
import { requireKernelFeatures, requireRoot } from './requirements.js';

const USAGE = 'Usage: npx tsx test/lab/data-plane/main.ts COMMAND [ARGUMENT...]';
const INSIDE = fileURLToPath(new URL('inside.ts', import.meta.url));

/**
 * The kernel does the cleaning up. When this process ends, however it ends, so does process 1 of the new PID namespace
 * and with it every other. Their networks, mounts and files go with the last of them.
 */
const ISOLATED = [
  ['setpriv', '--pdeathsig', 'KILL'],
  ['unshare', '--pid', '--kill-child', '--mount-proc', '--net', '--ipc', '--uts'],
  // A shell stays as process 1, since Node would leave orphans as zombies.
  ['bash', '-c', 'mount -n -t tmpfs run /run && TMPDIR=/run "$@"; exit', 'data-plane'],
].flat();

function main(command: string[]): number {
  if (command.length === 0) throw new Error(USAGE);
  requireRoot();
  installDataPlane();
  requireKernelFeatures();
  const [program, ...args] = [...ISOLATED, process.execPath, '--import', 'tsx', INSIDE, ...command];
  const { error, status } = spawnSync(program!, args, { stdio: 'inherit' });
  if (error) throw error;
  return status ?? 1;
}

try {
  process.exitCode = main(process.argv.slice(2));
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
