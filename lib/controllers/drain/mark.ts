import * as z from 'zod/mini';
import type { Node } from '../../model/objects.js';

export const DRAIN_ANNOTATION = 'outrigger/drain';

const Mark = z.object({
  /** When the drain began. */
  since: z.iso.datetime(),
  /** We set the label that keeps the Node out of load balancers. */
  excluded: z.optional(z.boolean()),
  /** The value that the label had before, if it had one. */
  label: z.optional(z.string()),
  cordoned: z.optional(z.boolean()),
  hookCompleted: z.optional(z.boolean()),
});

/** What we did to a Node. It is written to the Node in the same patch as each step, so it outlasts the state store. */
export type Mark = z.infer<typeof Mark>;

/** An annotation that cannot be read proves nothing ours. */
export function markOf({ metadata }: Node): Mark | undefined {
  const text = metadata.annotations?.[DRAIN_ANNOTATION];
  if (text === undefined) return undefined;
  try {
    return Mark.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
