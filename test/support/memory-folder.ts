import { existsSync, readFileSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';

const SHARED_MEMORY = '/dev/shm';
const ENOUGH_BYTES = 2 ** 30;

/** A container's is often small, or cannot hold the scripts that tests run. */
function isUsable(): boolean {
  if (!existsSync('/proc/mounts')) return false;
  const mounts = readFileSync('/proc/mounts', 'utf8').split('\n');
  const mount = mounts.findLast((line) => line.includes(` ${SHARED_MEMORY} tmpfs rw,`));
  if (!mount || mount.includes('noexec')) return false;
  const { bavail, bsize } = statfsSync(SHARED_MEMORY);
  return bavail * bsize > ENOUGH_BYTES;
}

/** In memory if it can be, since the file store flushes every write. Outside jest it is not: a benchmark needs a disk. */
export const MEMORY_FOLDER = process.env.JEST_WORKER_ID && !process.env.TMPDIR && isUsable() ? SHARED_MEMORY : tmpdir();
