import { defineController } from '../../model/definition.js';
import type { PolicyRule } from '../../model/ports.js';
import { KUBELET_LEASES } from '../nodes/definition.js';
import { NODE_CHANGES } from '../shared/watches.js';

export const RESCUE_RIGHTS: PolicyRule[] = [
  { group: '', resource: 'nodes', verbs: ['get', 'list', 'patch'] },
  { group: '', resource: 'pods', verbs: ['list'] },
  { group: 'coordination.k8s.io', resource: 'leases', namespace: KUBELET_LEASES, verbs: ['get'] },
  { group: 'coordination.k8s.io', resource: 'leases', verbs: ['list'] },
];

export const outOfService = defineController({
  name: 'out-of-service',
  summary:
    'It puts the taint `node.kubernetes.io/out-of-service` on a silent Node once the cloud proves its instance off or gone, so that Kubernetes moves its Pods and volumes at once. It takes its own taint off when the machine is back. See [Rescuing workloads](rescue.md).',
  enabledByDefault: false,
  workQueue: 'nodes',
  watches: [NODE_CHANGES],
  rights: RESCUE_RIGHTS,
  needs: ['powerStates'],
  lease: 'own',
  runs: { online: true },
  settings: {},
  load: async (reader) => new (await import('./controller.js')).OutOfServiceController(reader),
});
