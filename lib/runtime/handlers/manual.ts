import type { Context } from 'aws-lambda';
import * as z from 'zod/mini';
import type { Engine } from '../../engine/context.js';
import { type Cluster, type ClusterSettings, MODES } from '../../model/cluster.js';
import { ConfigError } from '../../model/errors.js';
import { CONTROLLERS } from '../../controllers/all.js';

export type Invocation = Pick<Context, 'getRemainingTimeInMillis'> & Partial<Pick<Context, 'memoryLimitInMB'>>;

const duration = z.number().check(z.minimum(0));
const DECLARED = CONTROLLERS.flatMap(({ settings }) => Object.entries(settings));

/** What every manual call has. `mode` and `settings` hold for that call only. */
export const MANUAL_CALL = {
  cluster: z.string().check(z.minLength(1)),
  mode: z.optional(z.enum(MODES)),
  settings: z.optional(
    z.strictObject({
      ...Object.fromEntries(
        DECLARED.map(([key, { schema }]) => [key, z.optional(z.custom((value) => schema.safeParse(value).success))]),
      ),
      mode: z.enum(MODES),
      lease: z.strictObject({ namespace: z.string(), name: z.string() }),
      controllers: z.optional(z.array(z.enum(['*', ...CONTROLLERS.flatMap(({ name }) => [name, `-${name}`])]))),
      clusterCidrs: z.array(z.union([z.cidrv4(), z.cidrv6()])),
      fullReadIntervalMs: z.number().check(z.positive()),
      historyRetentionMs: z.optional(duration),
    }),
  ),
};

export const TIMEOUT = { timeoutMs: z.optional(duration) };

interface ManualCall {
  cluster: string;
  mode?: ClusterSettings['mode'];
  settings?: ClusterSettings;
}

export function readPayload<Shape extends z.core.$ZodShape>(
  shape: Shape,
  payload: unknown,
): z.infer<z.ZodMiniObject<Shape, z.core.$strict>> {
  const { data, error } = z.strictObject(shape).safeParse(payload);
  if (!error) return data;
  const wrong = error.issues.flatMap((issue) => ('keys' in issue ? issue.keys : issue.path.join('.') || [])).join(', ');
  const cause = wrong === '' || wrong === 'cluster' ? 'must name a cluster' : `has a bad field: ${wrong}`;
  throw new ConfigError(`The payload ${cause}. Its fields are ${Object.keys(shape).join(', ')}; events/ has samples.`);
}

export async function clusterOf(
  engine: Engine,
  call: ManualCall,
  fix = '"outrigger cluster list" shows those that are.',
): Promise<Cluster> {
  await engine.rereadCredentials(call.cluster);
  const cluster = await engine.cluster(call.cluster);
  if (!cluster) throw new ConfigError(`No cluster ${call.cluster} is registered. ${fix}`);
  const settings = call.settings ?? cluster.settings;
  return { ...cluster, settings: { ...settings, mode: call.mode ?? settings.mode } };
}
