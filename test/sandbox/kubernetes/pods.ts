import { z } from 'zod';
import { DNS_SUBDOMAIN, metadataSchema, optionalString } from './metadata.js';
import type { Resource } from './resource.js';

const schema = z.object({
  metadata: metadataSchema,
  // Loose, because a Pod's many other fields have no rules that matter here.
  spec: z.looseObject({ nodeName: optionalString }).prefault({}),
  status: z.looseObject({ phase: z.string().default('Pending') }).prefault({}),
});

export const pods: Resource<z.infer<typeof schema>> = {
  kind: 'Pod',
  plural: 'pods',
  apiVersion: 'v1',
  namespaced: true,
  schema,
  namePattern: DNS_SUBDOMAIN,
  hasStatus: true,
  returnsDeleted: true,
  selectableFields: ['spec.nodeName', 'status.phase'],
};
