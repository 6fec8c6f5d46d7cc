import * as z from 'zod/mini';
import { duration, matching } from '../../config/types.js';
import { defineController, optionalSetting, settingWithDefault } from '../../model/definition.js';
import { NODE_CHANGES } from '../shared/watches.js';

const HOOK_NAME = /^[\w/-]{1,255}$/;

export const drain = defineController({
  name: 'drain',
  summary:
    'On AWS, it drains a Node that has a Spot interruption, scheduled maintenance or an Auto Scaling termination ahead. It takes the Node out of load balancers, cordons it, evicts its Pods and completes the lifecycle hook. See [Draining Nodes](drain.md).',
  enabledByDefault: false,
  workQueue: 'nodes',
  watches: [NODE_CHANGES],
  rights: [
    { group: '', resource: 'nodes', verbs: ['get', 'list', 'patch'] },
    { group: '', resource: 'pods', verbs: ['list'] },
    { group: '', resource: 'pods/eviction', verbs: ['create'] },
  ],
  needs: ['notices', 'powerStates'],
  lease: 'own',
  runs: { online: true },
  settings: {
    drainLeadMs: settingWithDefault({
      flag: '--drain-lead <duration>',
      type: duration,
      schema: z.number().check(z.minimum(0)),
      default: '1h',
      meaning: 'how long before scheduled maintenance a Node is drained',
    }),
    drainLifecycleHook: optionalSetting({
      flag: '--drain-lifecycle-hook <name>',
      type: matching(HOOK_NAME, "a lifecycle hook's name, of letters, digits, -, _ and /"),
      schema: z.string().check(z.regex(HOOK_NAME)),
      meaning: 'the Auto Scaling terminate hook to complete once a Node is drained',
    }),
  },
  toDiagnose: ({ drainLifecycleHook }) => ({ lifecycleHook: drainLifecycleHook }),
  load: async (reader, { drainLeadMs: leadMs, drainLifecycleHook: hook }) =>
    new (await import('./controller.js')).DrainController(reader, { leadMs, hook }),
});
