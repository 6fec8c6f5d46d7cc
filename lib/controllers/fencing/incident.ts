import * as z from 'zod/mini';
import type { Node } from '../../model/objects.js';

/** A stored format: see docs/contributing/stored-formats.md. */
export const FENCING_ANNOTATION = 'outrigger/fencing';

const Incident = z.object({
  /** `powering-off` and `starting` are written before their request is sent, and the others once they are seen. */
  step: z.enum(['powering-off', 'off', 'starting', 'started', 'recovered']),
  at: z.iso.datetime(),
  /** Which request of this step it is, from 1. */
  attempt: z.optional(z.int().check(z.minimum(1))),
  /** Of its kubelet's Lease while it was off. Any other shows that it has run since, even if nobody watched. */
  renewTime: z.optional(z.string()),
});

/** How far the fencing of a Node has come. It is kept on the Node, where every Outrigger sees it. */
export type Incident = z.infer<typeof Incident>;

export function incidentText({ metadata }: Node): string | undefined {
  return metadata.annotations?.[FENCING_ANNOTATION];
}

export function incidentOf(node: Node): Incident | 'unreadable' | undefined {
  const text = incidentText(node);
  if (text === undefined) return undefined;
  try {
    return Incident.parse(JSON.parse(text));
  } catch {
    return 'unreadable';
  }
}

/** From the first request until its kubelet is back. */
export function isBeingFenced(node: Node): boolean {
  const incident = incidentOf(node);
  return incident === 'unreadable' || (incident !== undefined && incident.step !== 'recovered');
}
