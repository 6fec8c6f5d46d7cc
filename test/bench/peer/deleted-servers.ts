import { setTimeout } from 'node:timers/promises';
import type { Tenant } from '../../support/openstack/tenant.js';
import type { OpenStackServer } from '../../support/servers.js';
import { atOnce } from './cluster.js';
import { bootSome, serversNamed } from './servers.js';

const PREFIX = 'gone';
const REUSED_FOR_MS = 6 * 60 * 60_000;

/** The IDs of `count` servers that were booted and then deleted. Every controller gets the same ones. */
export async function ensureDeletedServers(
  tenant: Tenant,
  openStack: OpenStackServer,
  count: number,
): Promise<string[]> {
  const named = (query = '') => serversNamed(tenant, PREFIX, query);
  const all = () => named(`&changes-since=${new Date(Date.now() - REUSED_FOR_MS).toISOString()}`);
  async function deleteAll() {
    await atOnce(await named(), ({ id }) => tenant.nova('DELETE', `/servers/${id}`));
    while ((await named()).length > 0) await setTimeout(1000);
  }
  // A run that was interrupted may have left some.
  await deleteAll();
  for (let have = (await all()).length; have < count; have = (await all()).length) {
    console.error(`Booting servers to delete: ${have} of ${count}`);
    // Most of the time goes on a server's port, of which its record of deletion keeps nothing.
    await bootSome(tenant, openStack, PREFIX, { have, count, hasPort: false });
    await deleteAll();
  }
  return (await all()).slice(0, count).map(({ id }) => id);
}
