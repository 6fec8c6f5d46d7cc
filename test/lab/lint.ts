// Checks the project's Python and shell, which oxlint and prettier do not read. With --fix, formats the Python first.
import { fileURLToPath } from 'node:url';
import { condaProgram, installCondaEnvironment } from './install/conda.js';
import { runCommand } from './run/command.js';

const PYTHON_FOLDER = 'test/lab/openstack';
const SHELL_SCRIPTS = ['.ci/run', 'test/lab/data-plane/machine-init'];

function run(program: string, ...args: string[]): void {
  runCommand(condaProgram('lint', program), args, { cwd: fileURLToPath(new URL('../..', import.meta.url)) });
}

try {
  const fix = process.argv.includes('--fix');
  installCondaEnvironment('lint');
  run('ruff', 'format', '--no-cache', ...(fix ? [] : ['--check']), PYTHON_FOLDER);
  run('ruff', 'check', '--no-cache', ...(fix ? ['--fix'] : []), PYTHON_FOLDER);
  run('shellcheck', ...SHELL_SCRIPTS);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
