import { setTimeout } from 'node:timers/promises';
import type { Tenant } from '../../support/openstack/tenant.js';
import type { OpenStackServer } from '../../support/servers.js';
import { atOnce } from './cluster.js';

const PREFIX = 'gone';
/** More at once overruns the timeouts between Nova's parts. */
const BOOTS_AT_ONCE = 10;
const REUSED_FOR_MS = 6 * 60 * 60_000;

/** The IDs of `count` servers that were booted and then deleted. Every controller gets the same ones. */
export async function ensureDeletedServers(tenant: Tenant, { ids }: OpenStackServer, count: number): Promise<string[]> {
  const named = async (query = '') => (await tenant.nova('GET', `/servers?name=^${PREFIX}-${query}`)).servers;
  const all = () => named(`&changes-since=${new Date(Date.now() - REUSED_FOR_MS).toISOString()}`);
  async function deleteAll() {
    await atOnce(await named(), ({ id }) => tenant.nova('DELETE', `/servers/${id}`));
    while ((await named()).length > 0) await setTimeout(1000);
  }
  // A run that was interrupted may have left some.
  await deleteAll();
  for (let have = (await all()).length; have < count; have = (await all()).length) {
    console.error(`Booting servers to delete: ${have} of ${count}`);
    const server = {
      name: `${PREFIX}-${have}`,
      imageRef: ids.image,
      flavorRef: ids.flavor,
      networks: [{ uuid: ids.network }],
      min_count: Math.min(BOOTS_AT_ONCE, count - have),
    };
    await tenant.nova('POST', '/servers', { server });
    while ((await named('&status=BUILD')).length > 0) await setTimeout(1000);
    await deleteAll();
  }
  return (await all()).slice(0, count).map(({ id }) => id);
}
