import { RequestError } from '../../../../model/errors.js';
import type { Port } from '../../ports.js';
import type { Desired } from '../plan/desired.js';
import { appearedWith, loadBalancerIdOf, ownedStrayPortIds, unsuccessfulCreate } from '../plan/stray-ports.js';
import type { Inventory } from './inventory.js';

export async function findStrayPorts(desired: Desired, inventory: Inventory): Promise<Port[]> {
  const sent = unsuccessfulCreate(desired);
  const fresh = sent
    ? (await inventory.vipPorts(desired.conf['lb-provider'])).filter((port) => appearedWith(sent, port))
    : [];
  const strays = [...new Set([...ownedStrayPortIds(desired), ...fresh.map(({ id }) => id)])].map(async (id) => {
    const port = fresh.find((each) => each.id === id) ?? (await inventory.port(id));
    return port && (await isUnused(port, inventory)) ? [port] : [];
  });
  return (await Promise.all(strays)).flat();
}

async function isUnused(port: Port, inventory: Inventory): Promise<boolean> {
  const { id } = port;
  const loadBalancerId = loadBalancerIdOf(port);
  if (!loadBalancerId) return false;
  try {
    if (await inventory.loadBalancers.byId(loadBalancerId)) return false;
  } catch (error) {
    // Octavia forbids another project's load balancer, which therefore exists.
    if (error instanceof RequestError && error.failure.status === 403) return false;
    throw error;
  }
  return (await inventory.floatingIps.where({ port_id: id }, ({ port_id }) => port_id === id)).length === 0;
}
