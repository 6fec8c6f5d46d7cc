import * as z from 'zod/mini';
import { duration, oneOf, type ValueType } from '../../config/types.js';
import type { Values } from '../../model/declarations.js';
import { defineController, settingWithDefault } from '../../model/definition.js';
import type { Brake } from '../../model/limits.js';
import { RESCUE_RIGHTS } from '../out-of-service/definition.js';
import { NODE_CHANGES } from '../shared/watches.js';

const COUNT_OR_SHARE = /^(?:[1-9]\d{0,5}|(?:[1-9]\d?|100)%)$/;

const countOrShare: ValueType<string> = {
  expected: 'a number of Nodes from 1 up, or a percentage from 1% to 100%',
  parse: (text) => (COUNT_OR_SHARE.test(text) ? text : undefined),
};

const SETTINGS = {
  fenceAfterMs: settingWithDefault({
    flag: '--fence-after <duration>',
    type: duration,
    schema: z.number().check(z.minimum(0)),
    default: '1m',
    meaning: 'how long a Node must be silent before its instance is powered off',
  }),
  fenceAction: settingWithDefault({
    flag: '--fence-action <action>',
    type: oneOf('reboot', 'power-off'),
    schema: z.enum(['reboot', 'power-off']),
    default: 'reboot',
    meaning: 'reboot starts the instance again once its Pods and volumes are released, and power-off leaves it off',
  }),
  fenceMaxUnhealthy: settingWithDefault({
    flag: '--fence-max-unhealthy <limit>',
    type: countOrShare,
    schema: z.string().check(z.regex(COUNT_OR_SHARE)),
    default: '20%',
    meaning: 'nothing is powered off while more Nodes are silent than this number, or this percentage rounded up',
  }),
};

export type FencingSettings = Values<typeof SETTINGS>;

export function brakeOf({ fenceMaxUnhealthy: limit }: FencingSettings): Brake {
  const amount = Number.parseInt(limit);
  return {
    effect: 'disrupts',
    max: limit.endsWith('%') ? `${amount}%` : amount,
    reason: 'TooManySilentNodes',
    message: `More Nodes are silent than --fence-max-unhealthy ${limit} allows, so none is powered off. Look for a common cause, such as the network. If there is none, power the machines off by hand or raise the limit.`,
  };
}

export const fencing = defineController({
  name: 'fencing',
  summary:
    'It powers off the instance of a silent Node that still runs, so that `out-of-service` can release its Pods and volumes. With `--fence-action reboot`, it then starts the instance again. It needs more rights in the cloud. See [Rescuing workloads](rescue.md).',
  enabledByDefault: false,
  implies: ['out-of-service'],
  requires: 'out-of-service',
  workQueue: 'nodes',
  watches: [NODE_CHANGES],
  rights: RESCUE_RIGHTS,
  needs: ['powerStates', 'powerControl'],
  lease: 'own',
  runs: { online: true },
  settings: SETTINGS,
  brake: brakeOf,
  load: async (reader, settings) => new (await import('./controller.js')).FencingController(reader, settings),
});
