import { z } from 'zod';
import { DNS_SUBDOMAIN, metadataSchema, microTime, toSeconds } from './metadata.js';
import type { Resource } from './resource.js';
import { invalid } from './status.js';

const schema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.int32().optional(),
      acquireTime: microTime,
      renewTime: microTime,
      leaseTransitions: z.int32().optional(),
    })
    .prefault({}),
});

export const leases: Resource<z.infer<typeof schema>> = {
  kind: 'Lease',
  plural: 'leases',
  apiVersion: 'coordination.k8s.io/v1',
  namespaced: true,
  schema,
  namePattern: DNS_SUBDOMAIN,
  createsOnUpdate: true,
  requiresVersion: true,
  track({ metadata, spec }, old, now) {
    const fieldsV1 = { 'f:spec': { 'f:renewTime': {} } };
    const isRenewed = spec.renewTime !== old?.spec.renewTime;
    const managedFields = isRenewed
      ? [{ operation: 'Update', time: toSeconds(now), fieldsType: 'FieldsV1', fieldsV1 }]
      : old?.metadata['managedFields'];
    Object.assign(metadata, managedFields && { managedFields });
  },
  *validate({ spec: { leaseDurationSeconds = 1, leaseTransitions = 0 } }) {
    if (leaseDurationSeconds <= 0)
      yield invalid('spec.leaseDurationSeconds', leaseDurationSeconds, 'must be greater than 0');
    if (leaseTransitions < 0)
      yield invalid('spec.leaseTransitions', leaseTransitions, 'must be greater than or equal to 0');
  },
};
