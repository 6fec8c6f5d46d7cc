import * as z from 'zod/mini';
import { goBoolean } from '../../config/types.js';
import { defineController, optionalSetting } from '../../model/definition.js';

export const backendPruning = defineController({
  name: 'backend-pruning',
  id: 'evictions',
  summary:
    "While the API server is down, it drops the backends whose instance is proven gone, and never a pool's last one. It goes by what `service` last saw.",
  enabledByDefault: false,
  requires: 'service',
  workQueue: 'services',
  watches: [],
  rights: [],
  needs: ['instances', 'loadBalancers'],
  lease: 'upstream',
  runs: {
    online: false,
    offline: {
      effects: ['prunes'],
      does: 'drop backends whose instance is gone',
      evenInStandby: ({ pruneBackendsInStandby }) => pruneBackendsInStandby === true,
    },
  },
  settings: {
    pruneBackendsInStandby: optionalSetting({
      flag: '--prune-backends-in-standby [boolean]',
      type: goBoolean,
      schema: z.boolean(),
      meaning:
        'it also acts if the in-cluster controller was last seen holding the Lease, since that can do nothing without the API server',
    }),
  },
  load: async (reader) => new (await import('./controller.js')).BackendPruningController(reader),
});
