import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { Daemon } from '../../lab/run/daemon.js';
import { runFolder } from '../../lab/run/folder.js';
import { startOutrigger } from '../../support/processes.js';
import type { Cluster } from './cluster.js';

export interface Running {
  stop(): Promise<unknown>;
}

export interface Contender {
  name: string;
  /** Its User-Agent at OpenStack. */
  agent(cluster: Cluster): RegExp;
  handlesNodes: boolean;
  /** It does nothing when a Service's connection limit is edited. */
  ignoresEdits?: boolean;
  /** What it needs in `[LoadBalancer]` to use Octavia. */
  settings?: Record<string, string>;
  start(cluster: Cluster): Promise<Running>;
  /** Has it read everything once more. Missing where that takes a restart. */
  fullRead?(cluster: Cluster): Promise<unknown>;
}

export interface Peer {
  version: string;
  defaults: Contender;
  tuned: Contender;
}

/** As many as Outrigger has writes in flight. Its limit on Kubernetes calls is raised too, or that would bind. */
const WORKERS = 16;
export const TUNED_CLIENT = ['--kube-api-qps=500', '--kube-api-burst=1000'];
export const TUNED = [`--concurrent-service-syncs=${WORKERS}`, ...TUNED_CLIENT];

export const outrigger: Contender = {
  name: 'Outrigger',
  agent: () => /^outrigger\//,
  handlesNodes: true,
  async start({ world }) {
    await world.useLeastRights('--watch');
    // The benchmark's dead Nodes are seconds old, where a cluster's would be past the grace period.
    const flags = [...world.clusterFlags, '--state-dir', world.stateDir, '--node-grace', '0s'];
    const serve = startOutrigger(['serve', ...flags]);
    await serve.prints(/Started/);
    return {
      async stop() {
        const { stderr } = await serve.stop('SIGTERM');
        for (const line of stderr.split('\n')) if (/warning|error|failed/i.test(line)) console.error(line);
      },
    };
  },
  fullRead: ({ world }) => world.settle(),
};

/** It is no controller, and takes part only in building Services. */
export const bareScript: Contender = {
  name: 'A bare script',
  agent: () => /^scenario$/,
  handlesNodes: false,
  ignoresEdits: true,
  start: () => Promise.resolve({ stop: () => Promise.resolve() }),
};

/** Without a binary, it is the provider inside the lab's old kube-controller-manager. */
export function choosePeer(binary: string | undefined): Peer {
  const both = (contender: (flags: string[]) => Omit<Contender, 'name'>, tuning: string[]) => ({
    defaults: { name: 'Upstream, defaults', ...contender([]) },
    tuned: { name: 'Upstream, tuned', ...contender(tuning) },
  });
  if (binary === undefined) {
    const version = "Kubernetes 1.25.3's in-tree provider, for Services only. Give --peer for the current controller";
    return { version, ...both(inTree, TUNED) };
  }
  return {
    version: `openstack-cloud-controller-manager ${versionOf(binary)}`,
    ...both(
      (flags) => external(binary, flags),
      [...TUNED, `--concurrent-node-syncs=${WORKERS}`, '--node-monitor-period=1s'],
    ),
  };
}

export function versionOf(binary: string) {
  return /v\d\S*/.exec(execFileSync(binary, ['--version'], { env: {} }).toString())?.[0];
}

/** For a controller that would also serve webhooks, as AWS's and OpenStack's would. */
export function startExternal(binary: string, flags: string[], env: Record<string, string> = {}) {
  return startManager(binary, ['--webhook-secure-port=0', ...flags], env);
}

/** It listens on no port, and inherits no variable. */
export async function startManager(binary: string, flags: string[], env: Record<string, string> = {}) {
  const quiet = ['--secure-port=0', '--leader-elect=false', '--configure-cloud-routes=false'];
  const daemon = new Daemon(binary, [...quiet, ...flags], runFolder(`peer-${randomUUID()}.log`), env);
  await daemon.waitUntilReady(() => /Caches are synced/.test(daemon.log()));
  return daemon;
}

function external(binary: string, flags: string[]) {
  return {
    agent: ({ world }: Cluster) => new RegExp(world.clusterName),
    handlesNodes: true,
    start: ({ world, adminFlags }: Cluster) =>
      startExternal(binary, [
        ...adminFlags,
        `--user-agent=${world.clusterName}`,
        ...world.cloudFlags,
        '--cluster-name',
        world.clusterName,
        ...flags,
      ]),
  };
}

function inTree(flags: string[]) {
  return {
    agent: () => /gophercloud/,
    handlesNodes: false,
    ignoresEdits: true,
    settings: { 'use-octavia': 'true' },
    start: ({ world }: Cluster) =>
      world.rig.kubernetes.startControllerManager(
        [
          ...world.cloudFlags,
          '--cluster-name',
          world.clusterName,
          '--controllers=service',
          '--leader-elect=false',
          ...flags,
        ],
        'upstream',
      ),
  };
}
