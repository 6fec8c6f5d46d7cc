import { setTimeout } from 'node:timers/promises';
import type { Tenant } from '../../support/openstack/tenant.js';
import type { OpenStackServer } from '../../support/servers.js';

const PREFIX = 'bench';
/** More at once overruns the timeouts between Nova's parts. */
const BOOTS_AT_ONCE = 10;

export interface Server {
  name: string;
  providerID: string;
  address: string;
}

export async function serversNamed(tenant: Tenant, prefix: string, query = '') {
  return (await tenant.nova('GET', `/servers?name=^${prefix}-${query}`)).servers;
}

/** Boots the next batch toward `count`, and waits until it is built. */
export async function bootSome(
  tenant: Tenant,
  { ids }: OpenStackServer,
  prefix: string,
  { have, count, hasPort = true }: { have: number; count: number; hasPort?: boolean },
) {
  const server = {
    name: `${prefix}-${have}`,
    imageRef: ids.image,
    flavorRef: ids.flavor,
    networks: hasPort ? [{ uuid: ids.network }] : 'none',
    min_count: Math.min(BOOTS_AT_ONCE, count - have),
  };
  await tenant.nova('POST', '/servers', { server }, '2.37');
  while ((await serversNamed(tenant, prefix, '&status=BUILD')).length > 0) await setTimeout(1000);
}

/** Boots what is missing of `count` servers. They outlast the run, and every controller gets the same ones. */
export async function ensureServers(tenant: Tenant, openStack: OpenStackServer, count: number): Promise<Server[]> {
  const named = () => serversNamed(tenant, PREFIX);
  for (let have = (await named()).length; have < count; have = (await named()).length) {
    console.error(`Booting servers: ${have} of ${count}`);
    await bootSome(tenant, openStack, PREFIX, { have, count });
  }
  const { servers } = await tenant.nova('GET', `/servers/detail?name=^${PREFIX}-&status=ACTIVE&limit=${count}`);
  if (servers.length < count) throw new Error(`Only ${servers.length} of ${count} servers are ACTIVE: use a new lab`);
  return servers.map(({ id, name, addresses }) => ({
    name,
    providerID: `openstack:///${id}`,
    address: addresses.nodes[0].addr,
  }));
}
