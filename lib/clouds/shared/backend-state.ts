import type { BackendState } from '../../model/census.js';
import type { InstanceReading } from '../../model/cloud.js';

export function backendState(
  name: string,
  reading: InstanceReading | undefined,
  instanceOf: (providerId: string) => string | undefined,
): BackendState {
  if (!reading || reading.state === 'unknown' || reading.state === 'foreign') return { name, state: 'unknown' };
  if (reading.state !== 'running') return { name, state: 'not running' };
  return { name, state: 'running', instance: instanceOf(reading.instance.providerId) };
}
