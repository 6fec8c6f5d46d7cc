import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { type CondaEnvironment, condaProgram } from '../install/conda.js';
import { Daemon } from '../run/daemon.js';
import { claimPort, isListening } from '../run/ports.js';
import { call, type Endpoint, writeKubeconfig } from './endpoint.js';

const READY_PATHS = [
  '/readyz',
  ...['default', 'kube-system', 'kube-node-lease'].map((name) => `/api/v1/namespaces/${name}`),
];

function launch(program: string, folder: string, flags: string[], from: CondaEnvironment = 'kubernetes'): Daemon {
  const logFile = path.join(folder, `${program}-${randomUUID()}.log`);
  // Collecting garbage less often trades memory for a quicker start.
  return new Daemon(condaProgram(from, program), flags, logFile, { GOGC: '400' });
}

/** What every replica of one API server must agree on, beside its keys and its etcd. */
export function clusterFlags(url: string): string[] {
  return [
    '--endpoint-reconciler-type=none', // it refuses to advertise a loopback address
    '--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112',
    `--service-account-issuer=${url}`,
    '--authorization-mode=RBAC',
  ];
}

export async function startEtcd(folder: string, host = '127.0.0.1'): Promise<{ etcd: Daemon; etcdUrl: string }> {
  const port = await claimPort();
  const [etcdUrl, peerUrl] = [`http://127.0.0.1:${port}`, `http://127.0.0.1:${await claimPort()}`];
  const etcd = launch('etcd', folder, [
    `--data-dir=${path.join(folder, 'etcd')}`,
    `--listen-client-urls=http://${host}:${port}`,
    `--advertise-client-urls=${etcdUrl}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
    // A lone member still waits out an election before it serves.
    '--heartbeat-interval=10',
    '--election-timeout=100',
  ]);
  // kube-apiserver backs off for a second if its first connection is refused.
  await etcd.waitUntilReady(() => isListening(port));
  return { etcd, etcdUrl };
}

/** Listens at `probe.url`. */
export async function startApiServer(
  folder: string,
  probe: Endpoint,
  flags: string[],
  from?: CondaEnvironment,
): Promise<Daemon> {
  const apiServer = launch(
    'kube-apiserver',
    folder,
    [
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      `--secure-port=${new URL(probe.url).port}`,
      ...clusterFlags(probe.url),
      ...flags,
    ],
    from,
  );
  await apiServer.waitUntilReady(() => isReady(probe));
  return apiServer;
}

async function isReady(probe: Endpoint): Promise<boolean> {
  for (const readyPath of READY_PATHS) {
    const reply = await call(probe, 'GET', readyPath).catch(() => undefined);
    if (reply?.status !== 200) return false;
  }
  return true;
}

export function startControllerManager(
  folder: string,
  server: Endpoint,
  flags: string[],
  from?: CondaEnvironment,
): Promise<Daemon> {
  const pluginFolder = `--flex-volume-plugin-dir=${path.join(folder, 'volume-plugins')}`; // or it creates one under /usr
  return startClient('kube-controller-manager', folder, server, [pluginFolder, ...flags], from);
}

export function startScheduler(folder: string, server: Endpoint): Promise<Daemon> {
  return startClient('kube-scheduler', folder, server, ['--leader-elect=false']);
}

/** Ready means that it accepted its flags: it may then wait for a leader Lease for as long as a test likes. */
async function startClient(
  program: string,
  folder: string,
  server: Endpoint,
  flags: string[],
  from?: CondaEnvironment,
): Promise<Daemon> {
  const kubeconfig = path.join(folder, `kubeconfig-${randomUUID()}.json`);
  writeKubeconfig(kubeconfig, server);
  const client = launch(program, folder, [`--kubeconfig=${kubeconfig}`, '--secure-port=0', ...flags], from);
  await client.waitUntilReady(() => /"Starting[^"]*" version=|\] Version: v/.test(client.log()));
  return client;
}
