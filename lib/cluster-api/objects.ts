import * as z from 'zod/mini';
import type { KubernetesClient } from '../kubernetes/client.js';
import { ConfigError } from '../model/errors.js';
import type { ResourceKind } from '../model/objects.js';

export const text = z.nullish(z.string());
export const TextMap = z.nullish(z.record(z.string(), z.string()));
export const Meta = z.object({
  name: z.string(),
  namespace: z.optional(z.string()),
  deletionTimestamp: text,
  labels: TextMap,
  annotations: TextMap,
});

export interface Name {
  namespace?: string;
  name: string;
}

const Data = z.object({ data: TextMap });

export function coreKind(kind: 'Secret' | 'ConfigMap' | 'Namespace'): ResourceKind {
  return { kind, group: '', version: 'v1', resource: `${kind.toLowerCase()}s` };
}

export function describe(kind: string, { namespace, name }: Name): string {
  return `${kind} ${namespace === undefined ? '' : `${namespace}/`}${name}`;
}

/** The error names the field and never quotes a value, which may be a secret. */
export function parsed<Value>(schema: z.ZodMiniType<Value>, object: unknown, subject: string): Value {
  const result = schema.safeParse(object);
  if (result.success) return result.data;
  throw new ConfigError(`In the ${subject}, ${result.error.issues[0]?.path.join('.')} is missing or malformed.`);
}

/** The keys of a Secret or a ConfigMap, as text. Undefined if there is no such object. */
export async function readData(
  client: KubernetesClient,
  kind: 'Secret' | 'ConfigMap',
  name: Name,
): Promise<Map<string, string> | undefined> {
  const object = await client.get(coreKind(kind), name);
  if (!object) return undefined;
  const entries = Object.entries(parsed(Data, object, describe(kind, name)).data ?? {});
  // Unlike a Buffer, the decoder drops a byte-order mark.
  const decode = (value: string): string => new TextDecoder().decode(Buffer.from(value, 'base64'));
  return new Map(entries.map(([key, value]) => [key, kind === 'Secret' ? decode(value) : value]));
}
