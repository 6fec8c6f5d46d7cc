import { readTextFile } from '../config/files.js';
import { StateStore } from '../engine/state/store.js';
import type { Kubeconfig } from '../kubernetes/kubeconfig.js';
import { type Cluster, type ClusterSettings, DEFAULT_SETTINGS } from '../model/cluster.js';
import { ConfigError, RequestError } from '../model/errors.js';
import { registeredNames, registryOf } from '../operations/registry.js';
import type { ClusterSource } from '../runtime/connect.js';
import type { Directory } from '../runtime/connections.js';
import { MemoryQueue } from '../runtime/embedded/memory-queue.js';
import { localProcesses } from '../runtime/embedded/processes.js';
import { type ConnectedEngine, engineFor } from '../runtime/engine.js';
import { registeredClusters } from '../runtime/registered.js';
import type { Console } from './console.js';
import type { Flags } from './flags.js';
import { type OpenHome, openHome, stateUrlOf } from './home.js';
import type { Terminal } from './terminal.js';
import { settingsFrom } from './settings.js';

export const DEFAULT_CLUSTER_NAME = 'kubernetes';
const HOW_TO_NAME_ONE =
  'Give --kubeconfig, --cloud-provider and --cloud-config, or --cluster NAME for a registered cluster.';

/** One run of one command. */
export interface Invocation<Own = object> {
  flags: Flags & Own;
  args: string[];
  terminal: Terminal;
  console: Console;
  /** The command can do without --kubeconfig. */
  mayBeDead?: boolean;
}

type Adjust = (settings: ClusterSettings) => ClusterSettings;

export interface Target {
  home: OpenHome;
  queue: MemoryQueue;
  engine: ConnectedEngine;
}

export function describesCluster(flags: Flags): boolean {
  return [flags.kubeconfig, flags.cloudProvider, flags.cloudConfig, flags.clusterName, flags.set].some(
    (flag) => flag !== undefined,
  );
}

/** The cluster that upstream's flags describe. */
export async function sourceFrom(
  { flags, terminal, mayBeDead }: Omit<Invocation, 'args' | 'console'>,
  base: ClusterSettings,
): Promise<ClusterSource & { kubeconfig?: Kubeconfig }> {
  const {
    kubeconfig: file,
    cloudProvider: provider,
    cloudConfig: configFile = '',
    clusterName = DEFAULT_CLUSTER_NAME,
  } = flags;
  // On AWS, upstream usually runs without a file, and --set can give all that is needed.
  const hasConfig = configFile !== '' || provider === 'aws';
  if (!(file || mayBeDead) || !provider || !hasConfig) {
    const given = { '--kubeconfig': file || mayBeDead, '--cloud-provider': provider, '--cloud-config': hasConfig };
    const missing = Object.entries(given).flatMap(([flag, value]) => (value ? [] : [flag]));
    throw new ConfigError(
      missing.length === 3
        ? `No cluster is given. ${HOW_TO_NAME_ONE}`
        : `Missing ${missing.join(' and ')}. ${HOW_TO_NAME_ONE}`,
    );
  }
  if (clusterName === '')
    throw new ConfigError(
      '--cluster-name is empty. Give the name that the in-cluster controller has, or leave the flag out.',
    );
  const kubeconfig = file ? await readKubeconfig(file, terminal) : undefined;
  await kubeconfig?.access();
  const access =
    kubeconfig?.access ?? (() => Promise.reject(new RequestError('No --kubeconfig is given', { kind: 'transient' })));
  const settings = settingsFrom(flags, { provider, settings: base });
  return {
    name: clusterName,
    provider,
    clusterName,
    configFile,
    overrides: flags.set ?? [],
    readFile: readTextFile,
    readEnv: (name) => terminal.env[name],
    settings,
    access,
    kubeconfig,
  };
}

/** The one cluster that a command acts on, by flags or from the registry. */
export async function openCluster(
  invocation: Invocation,
  adjust: Adjust = (settings) => settings,
): Promise<Target & { cluster: Cluster }> {
  const { flags } = invocation;
  if (flags.cluster !== undefined && describesCluster(flags))
    throw new ConfigError(`--cluster cannot be mixed with the flags that describe a cluster. ${HOW_TO_NAME_ONE}`);
  const { name, ...target } =
    flags.cluster === undefined
      ? await openByFlags(invocation, adjust)
      : { name: flags.cluster, ...(await openRegistry(invocation, adjust)) };
  const cluster = await target.engine.cluster(name);
  if (!cluster) throw await notRegistered(name, target.home);
  return { ...target, cluster };
}

async function openByFlags(invocation: Invocation, adjust: Adjust): Promise<Target & { name: string }> {
  const read = (): ReturnType<typeof sourceFrom> =>
    sourceFrom(invocation, adjust({ ...DEFAULT_SETTINGS, mode: 'sole' }));
  const first = await read();
  const unused = [first];
  const found = { revision: '', source: async () => unused.pop() ?? read() };
  const home = await openHome(invocation.flags, invocation.terminal, { server: first.kubeconfig?.server });
  const directory: Directory = { find: (name) => Promise.resolve(name === first.name ? found : undefined) };
  return { name: first.name, ...targetOf(invocation, home, directory) };
}

/** Flags such as --mode override the registered settings for this run. */
export async function openRegistry(invocation: Invocation, adjust: Adjust): Promise<Target> {
  const { flags, terminal } = invocation;
  const home = await openHome(flags, terminal);
  const { engine, queue } = targetOf(invocation, home, registeredClusters(home, terminal.clock));
  async function cluster(name: string): Promise<Cluster | undefined> {
    const registered = await engine.cluster(name);
    return (
      registered && {
        ...registered,
        settings: settingsFrom(flags, { ...registered, settings: adjust(registered.settings) }),
      }
    );
  }
  return { home, queue, engine: { ...engine, cluster } };
}

/** For commands that need only the state store: they work even when the cloud's configuration is broken. */
export async function openState({
  flags,
  terminal,
}: Invocation): Promise<{ home: OpenHome; name: string; isKnown: boolean }> {
  const byFlags = flags.cluster === undefined;
  const hasHome = (flags.stateDir ?? flags.stage ?? stateUrlOf(flags, terminal)) !== undefined;
  if (byFlags && !flags.kubeconfig && !(hasHome && flags.clusterName))
    throw new ConfigError(`No cluster is given. ${HOW_TO_NAME_ONE}`);
  const server =
    byFlags && !hasHome && flags.kubeconfig ? (await readKubeconfig(flags.kubeconfig, terminal)).server : undefined;
  const home = await openHome(flags, terminal, { server });
  const name = flags.cluster ?? flags.clusterName ?? DEFAULT_CLUSTER_NAME;
  const isKnown =
    (await registryOf(home.store).get(name)) !== undefined ||
    (await new StateStore(home.store, name).workQueues.all()).size > 0;
  if (!byFlags && !isKnown) throw await notRegistered(name, home);
  return { home, name, isKnown };
}

export async function notRegistered(name: string, { store, place }: OpenHome): Promise<ConfigError> {
  const names = await registeredNames(store);
  const fix =
    names.length > 0
      ? `It has ${names.join(', ')}.`
      : 'Add it with "outrigger cluster add", or check --state-dir, --state-url and --stage.';
  return new ConfigError(`No cluster ${name} is registered in ${place}. ${fix}`);
}

/** The kubeconfig library takes longer to load than all the rest, so it is loaded on demand. */
export async function readKubeconfig(file: string, { clock }: Terminal): Promise<Kubeconfig> {
  return (await import('../kubernetes/kubeconfig.js')).loadKubeconfig(file, clock);
}

function targetOf({ terminal: { clock, signal }, console }: Invocation, home: OpenHome, directory: Directory): Target {
  const queue = new MemoryQueue(clock);
  const ports = { store: home.store, clock, queue, report: console.report };
  return { home, queue, engine: { ...engineFor(directory, ports, localProcesses), signal } };
}
