import * as z from 'zod/mini';
import { duration } from '../../config/types.js';
import type { Controller, Reader } from '../../model/controller.js';
import { defineController, settingWithDefault } from '../../model/definition.js';
import { settingsOf } from '../../model/selection.js';
import { NODE_CHANGES } from '../shared/watches.js';

export const KUBELET_LEASES = 'kube-node-lease';

const LIFECYCLE_SETTINGS = {
  nodeGraceMs: settingWithDefault({
    flag: '--node-grace <duration>',
    type: duration,
    schema: z.number().check(z.minimum(0)),
    default: '5m',
    meaning: 'a younger Node is not deleted for a missing instance',
  }),
};

/** The two share one reading of each instance, and so one controller. */
async function load(reader: Reader): Promise<Controller> {
  const { NodeController } = await import('./controller.js');
  const without = (['cloud-node', 'cloud-node-lifecycle'] as const).find((name) => !reader.isEnabled(name));
  return new NodeController(reader, {
    without,
    graceMs: nodeGraceMs(reader),
    withOutOfService: reader.isEnabled('out-of-service'),
  });
}

export function nodeGraceMs({ settings }: Reader): number {
  return settingsOf({ settings: LIFECYCLE_SETTINGS }, settings).nodeGraceMs;
}

export const cloudNode = defineController({
  name: 'cloud-node',
  aliases: ['cloud-node-controller'],
  id: 'nodes',
  summary:
    'It initializes new Nodes and keeps their addresses current. Initializing a Node gives it its providerID, its addresses and its zone, region and instance type labels, and then removes its uninitialized taint.',
  enabledByDefault: true,
  ifLeftOut: 'new Nodes stay uninitialized unless a Pod, such as cloud-node-manager, initializes them',
  workQueue: 'nodes',
  watches: [NODE_CHANGES],
  rights: [
    { group: '', resource: 'nodes', verbs: ['get', 'list', 'patch'] },
    { group: '', resource: 'nodes/status', verbs: ['patch'] },
  ],
  needs: ['instances'],
  lease: 'upstream',
  runs: { online: true },
  settings: {},
  load,
});

export const cloudNodeLifecycle = defineController({
  name: 'cloud-node-lifecycle',
  aliases: ['cloud-node-lifecycle-controller'],
  id: 'nodes',
  summary:
    'It taints a Node whose instance is stopped, and deletes a Node whose instance is proven gone and whose kubelet is silent. Where `cloud-node` runs too, the two share their reads of the cloud. A failure of either then ends that reconcile for both, and messages call both `cloud-node`.',
  enabledByDefault: true,
  ifLeftOut: 'the Nodes of deleted instances stay unless a Pod deletes them',
  workQueue: 'nodes',
  watches: [NODE_CHANGES],
  rights: [
    { group: '', resource: 'nodes', verbs: ['get', 'list', 'patch', 'delete'] },
    { group: 'coordination.k8s.io', resource: 'leases', namespace: KUBELET_LEASES, verbs: ['get'] },
  ],
  needs: ['instances'],
  lease: 'upstream',
  runs: { online: true },
  settings: LIFECYCLE_SETTINGS,
  load,
});
