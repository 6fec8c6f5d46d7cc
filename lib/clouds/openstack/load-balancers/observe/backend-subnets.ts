import { groupBy } from '../../../../model/collections.js';
import { fixedIpOf } from '../../ports.js';
import { serverIdOf } from '../../provider-id.js';
import type { Desired } from '../plan/desired.js';
import type { Inventory } from './inventory.js';

/** The subnet of each backend's address, where its server has a port with that address. */
export async function findBackendSubnets({ backends }: Desired, inventory: Inventory): Promise<Map<string, string>> {
  const ports = await inventory.portsOf(backends.flatMap((backend) => serverIdOf(backend) ?? []));
  const byServer = groupBy(ports, ({ device_id }) => device_id);
  return new Map(
    backends.flatMap((backend): [string, string][] => {
      const own = byServer.get(serverIdOf(backend) ?? '') ?? [];
      const [fixedIp] = own.flatMap((port) => fixedIpOf(port, backend.address) ?? []);
      return fixedIp ? [[backend.address, fixedIp.subnet_id]] : [];
    }),
  );
}
