import * as z from 'zod/mini';
import { familyOf } from '../../config/ip.js';
import { duration, integer, ip, type ValueType } from '../../config/types.js';
import { MINUTE, SECOND } from '../../model/clock.js';
import type { Values } from '../../model/declarations.js';
import { defineController, optionalSetting, settingWithDefault } from '../../model/definition.js';
import { ConfigError } from '../../model/errors.js';
import { NODE_CHANGES } from '../shared/watches.js';

const [SHORTEST_MS, LONGEST_MS] = [SECOND, MINUTE];

const ipv4: ValueType<string> = {
  expected: 'an IPv4 address, such as 203.0.113.10',
  parse(text) {
    const address = ip.parse(text);
    return address !== undefined && familyOf(address) === 'IPv4' ? address : undefined;
  },
};

const interval: ValueType<number> = {
  expected: 'a duration from 1s to 1m',
  parse(text) {
    const ms = duration.parse(text) ?? 0;
    return ms >= SHORTEST_MS && ms <= LONGEST_MS ? ms : undefined;
  },
};

const SETTINGS = {
  apiAddress: optionalSetting({
    flag: '--api-address <ip>',
    type: ipv4,
    schema: z.ipv4(),
    meaning: "the API server's floating IP or Elastic IP",
  }),
  apiProbePort: optionalSetting({
    flag: '--api-probe-port <port>',
    type: integer(1, 65_535),
    schema: z.int().check(z.minimum(1), z.maximum(65_535)),
    meaning:
      "the port of /readyz on each control-plane Node's own address. With it, the address also leaves a machine that runs while its API server fails",
  }),
  apiProbeIntervalMs: settingWithDefault({
    flag: '--api-probe-interval <duration>',
    type: interval,
    schema: z.number().check(z.minimum(SHORTEST_MS), z.maximum(LONGEST_MS)),
    default: '10s',
    meaning: 'how often the holder of the address is checked',
  }),
};

export type FailoverSettings = Values<typeof SETTINGS> & { apiAddress: string };

function complete(settings: Values<typeof SETTINGS>): FailoverSettings {
  const { apiAddress } = settings;
  if (apiAddress !== undefined) return { ...settings, apiAddress };
  throw new ConfigError(
    "The api-failover controller has no address to move. Give the API server's floating IP or Elastic IP with --api-address, or remove api-failover from --controllers.",
  );
}

export const apiFailover = defineController({
  name: 'api-failover',
  summary:
    "It moves the API server's floating IP to another control-plane Node when the holder fails, also while the API server is down. It runs on AWS and OpenStack. See [API failover](api-failover.md).",
  enabledByDefault: false,
  workQueue: 'failover',
  watches: [NODE_CHANGES],
  rights: [
    { group: '', resource: 'nodes', verbs: ['get', 'list'] },
    { group: '', resource: 'nodes/status', verbs: ['patch'] },
  ],
  needs: ['instances', 'powerStates', 'publicAddresses'],
  refusedOn: {
    azure:
      'a public IP moves there in two slow steps, and is nowhere in between. Put the API servers behind a load balancer instead',
  },
  lease: 'own',
  runs: { online: true, offline: { effects: ['disrupts'], does: 'move the API address', evenInStandby: () => true } },
  watchdog: ({ apiProbeIntervalMs }) => ({ everyMs: apiProbeIntervalMs, timeoutMs: 3 * SECOND }),
  settings: SETTINGS,
  check: (settings) => void complete(settings),
  diagnose: async (cluster, settings) => (await import('./diagnosis.js')).diagnoseFailover(cluster, complete(settings)),
  load: async (reader, settings) =>
    new (await import('./controller.js')).FailoverController(reader, complete(settings)),
});
