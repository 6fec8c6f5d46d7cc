import type { InstanceReading } from './cloud.js';

/**
 * Not found, and the cloud has a record that this very ID was deleted for good, so it needs no second reading. It is
 * weaker than `terminated`: a machine whose host was cut off runs on, so all that its kubelet shows still counts.
 */
export const DELETED = { state: 'not-found', isDeleted: true } as const;

export function isDeleted(reading: InstanceReading): boolean {
  return 'isDeleted' in reading;
}
