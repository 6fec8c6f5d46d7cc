// The data plane's own promises. Its scenarios are in data-plane/.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from '@jest/globals';
import { closing } from '../support/closing.js';
import { installDataPlane } from './install/index.js';
import { waitUntil } from './run/wait.js';

const MAIN = ['--import', 'tsx', fileURLToPath(new URL('data-plane/main.ts', import.meta.url)), 'true'];

function processes() {
  return fs.readdirSync('/proc').flatMap((pid) => {
    try {
      const [, name, state, parent] = /\((.*)\) (\S) (\d+)/.exec(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'))!;
      const namespaces = ['pid', 'net', 'mnt'].map((kind) => fs.readlinkSync(`/proc/${pid}/ns/${kind}`));
      return state === 'Z' ? [] : [{ pid: Number(pid), parent: Number(parent), name, namespaces }];
    } catch {
      return [];
    }
  });
}

function descendantsOf(pid: number, all = processes()): ReturnType<typeof processes> {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

function host() {
  const listing = (folder: string) => (fs.existsSync(folder) ? fs.readdirSync(folder) : []);
  return {
    mounts: fs.readFileSync('/proc/self/mountinfo', 'utf8'),
    devices: listing('/sys/class/net'),
    run: [...listing('/run'), ...listing('/run/netns')],
    runs: listing(os.tmpdir()).filter((name) => name.startsWith('outrigger-lab-')),
  };
}

beforeAll(installDataPlane);

test('killed while it runs, the data plane leaves no process, namespace, mount or file', async () => {
  const before = host();
  const lab = spawn(process.execPath, MAIN, { stdio: 'ignore' });
  closing({ close: () => lab.kill('SIGKILL') });
  await waitUntil('the switch and the database run', () =>
    descendantsOf(lab.pid!).some(({ name }) => name === 'mariadbd'),
  );
  const started = descendantsOf(lab.pid!);
  const ours = processes().find(({ pid }) => pid === process.pid)!.namespaces;
  const made = new Set(started.flatMap(({ namespaces }) => namespaces).filter((each) => !ours.includes(each)));
  expect(started.map(({ name }) => name)).toContain('ovs-vswitchd');
  expect(made.size).toBeGreaterThanOrEqual(4);

  lab.kill('SIGKILL');
  await once(lab, 'exit');

  const remaining = () => processes().filter(({ namespaces }) => namespaces.some((each) => made.has(each)));
  await waitUntil('nothing is in its namespaces', () => remaining().length === 0, 30);
  expect(host()).toEqual(before);
});

test('the data plane names a missing kernel feature, and no other', () => {
  const withoutTun = ['--mount', 'sh', '-c', 'mount -n -t tmpfs none /dev/net && exec "$@"', 'sh'];
  const { status, stderr } = spawnSync('unshare', [...withoutTun, process.execPath, ...MAIN], { encoding: 'utf8' });
  expect(status).toBe(1);
  expect(stderr.split('\n').filter((line) => line.startsWith('- '))).toEqual([expect.stringContaining('CONFIG_TUN')]);
});
