import type { WorkQueueRecord } from '../../engine/state/store.js';
import { ConfigError } from '../../model/errors.js';
import type { Contents } from '../../operations/copy-state.js';
import { FileSecrets } from './file-secrets.js';
import { FileStore } from './file-store.js';
import { userOf } from './folder-users.js';
import { localProcesses } from './processes.js';

/** Throws if a record is damaged, or if the folder is seen to be in use. */
export async function readIdleFolder(stateDir: string, now: number): Promise<Contents> {
  const user = await userOf(stateDir);
  if (user) {
    throw new Error(
      `The state folder ${stateDir} is in use by process ${user.pid}. Stop it first. If that is not Outrigger, delete ${user.mark}.`,
    );
  }
  const [store, secrets] = [new FileStore(stateDir), new FileSecrets(stateDir)];
  const contents: Contents = { records: [], secrets: [] };
  for (const partition of await store.partitions()) {
    for (const { id, value, damage } of await store.list(partition, '')) {
      if (damage !== undefined) throw new ConfigError(damage);
      const lock = id.startsWith('lane/') ? (value as { data?: WorkQueueRecord } | undefined)?.data?.lock : undefined;
      if (lock && lock.expiresAt > now && !localProcesses.isGone(lock.process)) {
        throw new Error(
          `The state folder ${stateDir} is in use: ${partition}/${id} is locked until ${new Date(lock.expiresAt).toISOString()}. Stop the Outrigger that uses it first.`,
        );
      }
      contents.records.push({ partition, id, value: value ?? null });
    }
  }
  for (const name of await secrets.names()) {
    const text = await secrets.get(name);
    if (text !== undefined) contents.secrets.push({ name, text });
  }
  return contents;
}
