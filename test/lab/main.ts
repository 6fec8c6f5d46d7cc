// Keeps an OpenStack up between test runs. See docs/contributing/lab.md.
import { installDataPlane, installLab } from './install/index.js';
import { controlOpenStack } from './openstack/control.js';

const USAGE = 'Usage: npx tsx test/lab/main.ts (install | up DIR | down DIR | cli DIR ARGS...)';

function main([command, folder, ...rest]: string[]): void {
  if (command === 'install') {
    installLab();
    installDataPlane();
  } else if (command === 'up' && folder) {
    installLab();
    controlOpenStack('up', folder);
  } else if ((command === 'down' || command === 'cli') && folder) {
    controlOpenStack(command, folder, ...rest);
  } else {
    throw new Error(USAGE);
  }
}

try {
  main(process.argv.slice(2));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
