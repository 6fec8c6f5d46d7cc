import { defineController } from '../../model/definition.js';
import { NODE_CHANGES } from '../shared/watches.js';

export const POOL_LABEL = 'outrigger/address-pool';
export const AWAITING_TAINT = 'outrigger/awaiting-address';

export const addressPools = defineController({
  name: 'address-pools',
  summary:
    "It gives each Node labelled `outrigger/address-pool: NAME` one free public address of that pool, shows it as the Node's ExternalIP, and then removes the taint `outrigger/awaiting-address`. It never allocates or releases an address. See [Address pools](address-pools.md).",
  enabledByDefault: false,
  workQueue: 'nodes',
  watches: [NODE_CHANGES],
  rights: [
    { group: '', resource: 'nodes', verbs: ['get', 'list', 'patch'] },
    { group: '', resource: 'nodes/status', verbs: ['patch'] },
  ],
  needs: ['powerStates', 'publicAddresses'],
  lease: 'own',
  runs: { online: true },
  settings: {},
  load: async (reader) =>
    new (await import('./controller.js')).AddressPoolController(reader, await reader.owners('address-pools')),
});
