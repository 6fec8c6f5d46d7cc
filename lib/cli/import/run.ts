import type { Management } from '../../cluster-api/management.js';
import { type KubernetesAccess, KubernetesClient } from '../../kubernetes/client.js';
import { MINUTE } from '../../model/clock.js';
import type { KnownCluster } from '../../operations/enrol.js';
import type { OpenHome } from '../home.js';
import type { Import } from './flags.js';

const PATIENCE_MS = MINUTE;

/** What the clusters of one import share. */
export interface Run extends Import {
  home: OpenHome;
  management: Management;
  /** The registry as it was at the start. */
  known: KnownCluster[];
}

export function stopIfInterrupted({ terminal }: Run): void {
  if (terminal.signal.aborted) throw new Error('The import was interrupted. Run it again.');
}

/** Each request has a deadline, but a server that pages for ever would still hold up the other clusters. */
export async function asAdmin<Result>(
  run: Run,
  access: KubernetesAccess,
  work: (admin: KubernetesClient) => Promise<Result>,
): Promise<Result> {
  const { clock } = run.terminal;
  const deadline = clock.now() + PATIENCE_MS;
  const client = new KubernetesClient(async () => {
    stopIfInterrupted(run);
    if (clock.now() > deadline)
      throw new Error(`The API server at ${access.server} took more than a minute. Try again.`);
    return access;
  }, clock);
  return work(client).finally(() => client.close());
}
