import { lower, parentOf } from '../../sandbox/azure/state.js';
import { userOfPublicIp } from '../../sandbox/azure/views.js';
import type { SimulatedAddresses } from '../public-addresses.js';
import type { AzureWorld } from './world.js';

export function azureAddresses(world: AzureWorld): SimulatedAddresses {
  const { azure } = world;
  const { state } = azure;
  const addressOf = (ip: string) =>
    state.all('publicipaddresses').find(({ properties }) => properties.ipAddress === ip);
  function nicWith(ip: string) {
    state.advance();
    const user = addressOf(ip) && userOfPublicIp(state, addressOf(ip).id);
    return user && state.get(parentOf(user.id));
  }
  const set = (nic: string, publicIPAddress?: object) =>
    azure.edit(nic, ({ properties }) => (properties.ipConfigurations[0].properties.publicIPAddress = publicIPAddress));
  return {
    async allocate(pool) {
      const tags = pool === undefined ? {} : { 'outrigger-pool': pool };
      return world.userPublicIp(`own-${state.next()}`, { tags }).properties.ipAddress;
    },
    async attach(ip, { id }) {
      if (nicWith(ip)) set(nicWith(ip).id);
      set(state.get(id).properties.networkProfile.networkInterfaces[0].id, { id: addressOf(ip).id });
    },
    holderOf(ip) {
      const machine = nicWith(ip)?.properties.virtualMachine?.id;
      return state.all('virtualmachines').find(({ id }) => lower(id) === lower(machine))?.id;
    },
    exists: (ip) => addressOf(ip) !== undefined,
    isMove: ({ method, path }) => method === 'PUT' && /\/networkInterfaces\//i.test(path),
  };
}
