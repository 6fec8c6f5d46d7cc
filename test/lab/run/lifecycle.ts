import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { installLab } from '../install/index.js';
import { openStackCommand } from '../openstack/control.js';
import { labOpenStack } from '../openstack.js';
import { createRunFolder, runFolder } from './folder.js';
import { isListening } from './ports.js';
import { enrol } from './roster.js';

/** Gets the lab ready for jest's workers, which inherit this process's variables. Returns the way to stop it. */
export async function startLab({ withOpenStack = true } = {}): Promise<() => Promise<void>> {
  installLab();
  createRunFolder();
  const stopLab = startReaper();
  try {
    const kept = process.env.OUTRIGGER_LAB_OPENSTACK;
    if (withOpenStack) await (kept ? requireOpenStackUp(kept) : startOpenStack());
  } catch (error) {
    await stopLab();
    throw error;
  }
  return stopLab;
}

function startReaper(): () => Promise<void> {
  const here = fileURLToPath(new URL('.', import.meta.url));
  // Detached, so that Ctrl-C does not reach it.
  const reaper = spawn(process.execPath, ['--import', 'tsx', 'reaper.ts'], {
    cwd: here,
    stdio: ['pipe', 'ignore', 'inherit'],
    detached: true,
  });
  return async () => {
    reaper.stdin.end();
    if (!(await succeeds(reaper))) throw new Error(`The lab was not cleaned up: see what is left in ${runFolder()}`);
  };
}

export async function startOpenStack(): Promise<void> {
  console.error('\nlab: starting OpenStack, which takes about a minute');
  const { program, args, env } = openStackCommand('up', runFolder('openstack'));
  const up = spawn(program, args, { env, stdio: ['ignore', process.stderr, process.stderr], detached: true });
  // The reaper ends it first, so that it starts nothing more while OpenStack is being stopped.
  if (up.pid) enrol(up.pid);
  if (!(await succeeds(up))) throw new Error('OpenStack did not start; the reason is above');
}

async function requireOpenStackUp(folder: string): Promise<void> {
  for (const [service, url] of Object.entries(labOpenStack().urls)) {
    if (!(await isListening(Number(new URL(url).port)))) {
      throw new Error(`The lab in ${folder} has no ${service} running: run \`npx tsx test/lab/main.ts up ${folder}\``);
    }
  }
}

async function succeeds(child: ChildProcess): Promise<boolean> {
  if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
  return child.exitCode === 0;
}
