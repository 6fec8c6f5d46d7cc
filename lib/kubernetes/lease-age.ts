import { SECOND } from '../model/clock.js';
import type { Lease } from '../model/objects.js';

interface ManagedFields {
  time?: string;
  fieldsV1?: { 'f:spec'?: { 'f:renewTime'?: unknown } };
}

/**
 * The API server notes in `managedFields` when each writer last changed a field, and dates its reply. Both are by its own
 * clock, and cut to the second, so a second is taken off.
 */
export function unrenewedMsOf({ metadata }: Lease, replyDate: string | undefined): number | undefined {
  const { managedFields = [] } = metadata as { managedFields?: ManagedFields[] };
  const stamps = managedFields
    .filter(({ fieldsV1 }) => fieldsV1?.['f:spec']?.['f:renewTime'])
    .map(({ time }) => Date.parse(time ?? ''));
  const ageMs = Date.parse(replyDate ?? '') - Math.max(...stamps) - SECOND;
  return Number.isFinite(ageMs) ? ageMs : undefined;
}
