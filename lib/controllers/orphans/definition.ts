import * as z from 'zod/mini';
import { duration } from '../../config/types.js';
import { defineController, settingWithDefault } from '../../model/definition.js';
import type { Brake } from '../../model/limits.js';
import { LOAD_BALANCER_SERVICES } from '../shared/watches.js';

const MOST_AT_ONCE = 3;

export const ORPHAN_BRAKE: Brake = {
  effect: 'removes',
  max: MOST_AT_ONCE,
  reason: 'TooManyOrphans',
  message: `More than ${MOST_AT_ONCE} Services vanished at once, as after an etcd restore, so nothing is deleted. Restore them, or run "outrigger cleanup --orphans".`,
};

export const orphans = defineController({
  name: 'orphans',
  summary:
    'It deletes the cloud resources of a Service that vanished without being cleaned up, once they have had no owner for the grace period. It closes at once a listener of theirs whose node port now belongs to another Service.',
  enabledByDefault: false,
  workQueue: 'services',
  watches: [LOAD_BALANCER_SERVICES],
  toleratesCache: true,
  rights: [
    { group: '', resource: 'nodes', verbs: ['list'] },
    { group: '', resource: 'services', verbs: ['get', 'list'] },
  ],
  needs: ['loadBalancers'],
  lease: 'upstream',
  runs: { online: true },
  settings: {
    orphanGraceMs: settingWithDefault({
      flag: '--orphan-grace <duration>',
      type: duration,
      schema: z.number().check(z.minimum(0)),
      default: '30m',
      meaning: 'how long a resource must have had no owner before it is deleted',
    }),
  },
  brake: () => ORPHAN_BRAKE,
  load: async (reader, { orphanGraceMs }) =>
    new (await import('./controller.js')).OrphanController(reader, await reader.owners('services'), orphanGraceMs),
});
