import { defineController } from '../../model/definition.js';
import { LOAD_BALANCER_SERVICES, NODE_CHANGES } from '../shared/watches.js';

export const service = defineController({
  name: 'service',
  aliases: ['service-lb-controller'],
  id: 'services',
  summary:
    'It gives each LoadBalancer Service its load balancer, keeps that in step with the Service and the Nodes, and removes it when it is no longer wanted.',
  enabledByDefault: true,
  ifLeftOut: 'LoadBalancer Services get no load balancer unless a Pod gives them one',
  implies: ['orphans', 'backend-pruning'],
  workQueue: 'services',
  watches: [LOAD_BALANCER_SERVICES, NODE_CHANGES],
  toleratesCache: true,
  rights: [
    { group: '', resource: 'nodes', verbs: ['list'] },
    { group: '', resource: 'services', verbs: ['get', 'list', 'patch'] },
    { group: '', resource: 'services/status', verbs: ['patch'] },
  ],
  needs: ['loadBalancers'],
  lease: 'upstream',
  runs: { online: true },
  settings: {},
  load: async (reader) =>
    new (await import('./controller.js')).ServiceController(reader, await reader.owners('services')),
});
