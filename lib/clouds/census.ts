import type { TakeCensus } from '../model/census.js';
import { ConfigError } from '../model/errors.js';

/** Apart from `Cloud`, so that no function's bundle has them. */
const CENSUSES = new Map<string, () => Promise<{ takeCensus: TakeCensus }>>([
  ['aws', () => import('./aws/census/index.js')],
  ['azure', () => import('./azure/census/index.js')],
  ['openstack', () => import('./openstack/census/index.js')],
]);

export async function loadCensus(provider: string): Promise<TakeCensus> {
  const load = CENSUSES.get(provider);
  if (!load) throw new ConfigError(`Leaks cannot be looked for on the cloud provider "${provider}".`);
  return (await load()).takeCensus;
}
