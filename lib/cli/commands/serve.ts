import { once } from 'node:events';
import { InvalidArgumentError } from 'commander';
import { readTextFile } from '../../config/files.js';
import { RefusalLog } from '../../http/refusal-log.js';
import { listen, type ListenOptions } from '../../http/server.js';
import { tokenDigest } from '../../http/tokens.js';
import type { Reporter } from '../../model/activity.js';
import type { ClusterSettings } from '../../model/cluster.js';
import { formatDuration } from '../../model/duration.js';
import { ConfigError, messageOf } from '../../model/errors.js';
import { fleetHealth } from '../../operations/health.js';
import { type FleetMember, registeredFleet, registeredRecipients } from '../../operations/registry.js';
import { wakeClusters } from '../../operations/wake.js';
import { markInUse } from '../../runtime/embedded/folder-users.js';
import { Replica } from '../../runtime/embedded/replica.js';
import { Watcher } from '../../runtime/embedded/watcher.js';
import { startWorker } from '../../runtime/embedded/worker.js';
import { tokenFrom } from '../receiver.js';
import { describesCluster, type Invocation, openCluster, openRegistry, type Target } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { windDown } from '../wind-down.js';
import { controllersOf } from '../../controllers/all.js';
import type { WebhookPorts } from '../../http/webhook.js';
import { type Configured, workQueuesOf } from '../../model/selection.js';
import { uncheckedSettingsFrom } from '../settings.js';

const SWEEPS_PER_RESYNC = 5;

export interface ServeFlags {
  listen?: Pick<ListenOptions, 'host' | 'port'>;
  tlsCert?: string;
  tlsKey?: string;
  watch: boolean;
  sweepInterval: number;
}

interface Fleet extends Target {
  clusters: () => Promise<FleetMember[]>;
  recipient: WebhookPorts['recipient'];
}

export function listenAddress(text: string): ServeFlags['listen'] {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError('Give HOST:PORT, such as 0.0.0.0:8443.');
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

export async function serve(invocation: Invocation<ServeFlags>): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const endpoint = endpointOf(flags);
  const { engine, queue, home, clusters, recipient } = await openFleet(invocation);
  const prometheus = new (await import('../../runtime/embedded/prometheus.js')).Prometheus();
  const metrics = async (): Promise<string> =>
    prometheus.render(await fleetHealth(home.store, await clusters(), terminal.clock.now()));
  const report: Reporter = (activity) => {
    prometheus.count(activity);
    engine.report(activity);
  };
  const refusals = new RefusalLog(engine);
  const onRefusal = (status: number, why: string, cluster?: string): void => {
    prometheus.countRefusal(status, cluster);
    refusals.note(status, why, cluster);
  };
  const watcher = flags.watch ? new Watcher({ ...engine, signal: terminal.signal }) : undefined;
  const hinted = { ...engine, queue: watcher?.listingQueue ?? engine.queue };
  const sweep = (): void =>
    void clusters()
      .then((all) => {
        watcher?.follow(all.map(({ name }) => name));
        return wakeClusters(hinted, all);
      })
      .catch((error: unknown) => console.report({ type: 'error', message: `The sweep failed: ${messageOf(error)}` }));
  const replica = home.database && new Replica(home.database, { ...engine, onLostRequests: sweep });
  const isReady = (): boolean => replica?.isReady ?? true;
  const server = endpoint && (await listen(endpoint, { ...hinted, recipient, metrics, onRefusal, isReady }));
  await replica?.start().catch(async (error: unknown) => {
    await server?.close();
    throw error;
  });
  // A folder that cannot be written is for the reconciles to report.
  const unmark = home.folder === undefined ? undefined : await markInUse(home.folder).catch(() => undefined);
  const { signal, finish } = windDown(engine, terminal.signal);
  const worker = startWorker({ ...engine, report, signal, caches: watcher }, queue, replica);
  const schedule = setInterval(() => isReady() && sweep(), flags.sweepInterval);
  sweep();
  console.result({ listening: server?.url ?? null }, [
    `${server ? `Listening on ${server.url}` : 'Started'}. A sweep runs every ${formatDuration(flags.sweepInterval)}, and the state is in ${home.place}.`,
  ]);

  if (!signal.aborted) await once(signal, 'abort');
  clearInterval(schedule);
  watcher?.follow([]);
  await Promise.all([server?.close(), worker.stop()]);
  finish();
  await replica?.stop();
  await unmark?.();
  console.report({ type: 'info', message: 'Stopped.' });
  return EXIT.done;
}

function endpointOf({ listen: address, tlsCert, tlsKey }: ServeFlags): ListenOptions | undefined {
  if (address && tlsCert !== undefined && tlsKey !== undefined)
    return { ...address, cert: readTextFile(tlsCert), key: readTextFile(tlsKey) };
  if (address === undefined && tlsCert === undefined && tlsKey === undefined) return undefined;
  throw new ConfigError(
    '--listen, --tls-cert and --tls-key go together. Give all three, or none to serve no webhooks or metrics.',
  );
}

async function openFleet(invocation: Invocation<ServeFlags>): Promise<Fleet> {
  const { flags, terminal } = invocation;
  const adjust = (settings: ClusterSettings): ClusterSettings => ({
    ...settings,
    fullReadIntervalMs: Math.min(settings.fullReadIntervalMs, Math.ceil(SWEEPS_PER_RESYNC * flags.sweepInterval)),
  });
  const override = (registered: Configured): Configured => ({
    ...registered,
    settings: uncheckedSettingsFrom(flags, registered),
  });
  if (flags.cluster === undefined && !describesCluster(flags)) {
    const target = await openRegistry(invocation, adjust);
    // With a wrong key, it would take the other replicas' work and fail at all of it.
    await target.home.database?.secrets.claimKey();
    const clusters: Fleet['clusters'] = () => registeredFleet(target.home.store, override);
    if ((await clusters()).length === 0) {
      invocation.console.report({
        type: 'warning',
        message: `No cluster is registered in ${target.home.place} yet. Add one with "outrigger cluster add".`,
      });
    }
    return { ...target, clusters, recipient: registeredRecipients(target.home.store, override) };
  }
  const { cluster, ...target } = await openCluster(invocation, adjust);
  const token = tokenFrom(terminal);
  const previous = tokenFrom(terminal, 'OUTRIGGER_PREVIOUS_WEBHOOK_TOKEN');
  const since = terminal.clock.now();
  if (flags.cluster === undefined && flags.listen && !token) {
    throw new ConfigError(
      'OUTRIGGER_WEBHOOK_TOKEN is not set. Set it to the secret that the webhooks will send, such as the output of "openssl rand -hex 24".',
    );
  }
  if (flags.cluster !== undefined) {
    const recipient = registeredRecipients(target.home.store, override);
    return {
      ...target,
      clusters: async () =>
        (await registeredFleet(target.home.store, override)).flatMap((each) =>
          each.name === cluster.name ? [{ ...each, since }] : [],
        ),
      recipient: async (name) => (name === cluster.name ? recipient(name) : undefined),
    };
  }
  const controllers = controllersOf(cluster);
  const recipient = { tokenDigests: [token, previous].flatMap((each) => (each ? tokenDigest(each) : [])), controllers };
  return {
    ...target,
    clusters: () => Promise.resolve([{ name: cluster.name, since, workQueues: workQueuesOf(controllers) }]),
    recipient: (name) => Promise.resolve(name === cluster.name ? recipient : undefined),
  };
}
