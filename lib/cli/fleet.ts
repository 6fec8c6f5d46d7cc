import { type Command, Option } from 'commander';
import pLimit from 'p-limit';
import { ConfigError, messageOf } from '../model/errors.js';
import type { ClusterError } from '../operations/fleet-status.js';
import { registeredNames } from '../operations/registry.js';
import type { OpenHome } from './home.js';
import type { Invocation } from './target.js';

const CONCURRENT_CLUSTERS = 8;
const NAMING_ONE = ['cluster', 'kubeconfig', 'cloudProvider', 'cloudConfig', 'clusterName', 'set', 'service'];

export interface FleetFlags {
  all?: boolean;
}

export function withFleetFlag(command: Command): Command {
  return command
    .optionsGroup('Which cluster:')
    .addOption(new Option('--all', 'every registered cluster, a row each').conflicts(NAMING_ONE))
    .optionsGroup('Options:');
}

export function nothingRegistered({ place }: OpenHome): string {
  return `No cluster is registered in ${place}. Add one with "outrigger cluster add", or check --state-dir, --state-url and --stage.`;
}

/** An empty registry is an error: it most likely means another state store than the one that was meant. */
export async function fleetNames(home: OpenHome): Promise<string[]> {
  const names = await registeredNames(home.store);
  if (names.length === 0) throw new ConfigError(nothingRegistered(home));
  return names;
}

/** Works on a few clusters at a time, with progress. One's failure is its own row. */
export function forEachCluster<Report>(
  { console, terminal }: Invocation,
  names: string[],
  work: (name: string) => Promise<Report>,
): Promise<(Report | ClusterError)[]> {
  let done = 0;
  const showProgress = (): void => console.count(done, names.length, 'clusters');
  showProgress();
  return pLimit(CONCURRENT_CLUSTERS).map(names, async (cluster) => {
    try {
      return terminal.signal.aborted ? { cluster, error: 'The command was interrupted first.' } : await work(cluster);
    } catch (error) {
      return { cluster, error: messageOf(error) };
    } finally {
      done++;
      showProgress();
    }
  });
}
