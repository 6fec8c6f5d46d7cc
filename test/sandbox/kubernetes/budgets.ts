import { z } from 'zod';
import { DNS_SUBDOMAIN, metadataSchema, stringMap } from './metadata.js';
import type { Resource } from './resource.js';

const count = z.int().default(0);

const schema = z.object({
  metadata: metadataSchema,
  spec: z.looseObject({ selector: z.object({ matchLabels: stringMap }).optional() }).prefault({}),
  // The disruption controller is not simulated, so a test writes this.
  status: z
    .object({
      observedGeneration: count,
      disruptionsAllowed: count,
      currentHealthy: count,
      desiredHealthy: count,
      expectedPods: count,
      disruptedPods: z.record(z.string(), z.string()).optional(),
    })
    .prefault({}),
});

export type Budget = z.infer<typeof schema>;

export const budgets: Resource<Budget> = {
  kind: 'PodDisruptionBudget',
  plural: 'poddisruptionbudgets',
  apiVersion: 'policy/v1',
  namespaced: true,
  schema,
  namePattern: DNS_SUBDOMAIN,
  hasStatus: true,
};
