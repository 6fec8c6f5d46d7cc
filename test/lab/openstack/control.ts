import { fileURLToPath } from 'node:url';
import { debianRoot, PYTHON } from '../install/debian.js';
import { runCommand } from '../run/command.js';

/** How to call the Python package beside this file: `up DIR`, `down DIR` or `cli DIR ARGS...`. */
export function openStackCommand(...args: string[]): { program: string; args: string[]; env: NodeJS.ProcessEnv } {
  return {
    program: PYTHON,
    args: ['-P', '-m', 'openstack_lab', ...args],
    env: {
      ...process.env,
      PYTHONPATH: fileURLToPath(new URL('.', import.meta.url)),
      OUTRIGGER_LAB_PACKAGES: debianRoot('openstack'),
    },
  };
}

export function controlOpenStack(...args: string[]): void {
  const command = openStackCommand(...args);
  runCommand(command.program, command.args, { env: command.env });
}
