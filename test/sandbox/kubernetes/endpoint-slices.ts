import { z } from 'zod';
import { DNS_SUBDOMAIN, metadataSchema } from './metadata.js';
import type { Resource } from './resource.js';

const condition = z.boolean().optional();
const conditions = z.object({ ready: condition, serving: condition, terminating: condition }).default({});

const schema = z.object({
  metadata: metadataSchema,
  addressType: z.enum(['IPv4', 'IPv6', 'FQDN']),
  endpoints: z
    .array(z.object({ addresses: z.array(z.string()).min(1), nodeName: z.string().optional(), conditions }))
    .nullable()
    .default(null),
});

export const endpointSlices: Resource<z.infer<typeof schema>> = {
  kind: 'EndpointSlice',
  plural: 'endpointslices',
  apiVersion: 'discovery.k8s.io/v1',
  namespaced: true,
  schema,
  namePattern: DNS_SUBDOMAIN,
};
