import fs from 'node:fs';
import type { Receiver } from '../../lib/kubernetes/manifests.js';
import type { KubernetesServer } from '../support/servers.js';
import type { CondaEnvironment } from './install/conda.js';
import { configureAudit } from './kubernetes/audit.js';
import { clusterFlags, startApiServer, startControllerManager, startEtcd } from './kubernetes/components.js';
import { createCredentials } from './kubernetes/credentials.js';
import type { Daemon } from './run/daemon.js';
import { runFolder } from './run/folder.js';
import { claimPort } from './run/ports.js';

export interface LabKubernetes extends KubernetesServer {
  /** For another kube-apiserver of this cluster, on a machine that finds etcd at that address. */
  replicaFlags(etcdHost: string): string[];
  /** A real kube-controller-manager with every right and no listening port. `close` stops it too. */
  startControllerManager(flags: string[], from?: CondaEnvironment): Promise<{ stop(): Promise<void> }>;
}

export interface KubernetesOptions {
  /** Where the audit webhook posts writes of Services and Nodes. `requests` then lists those writes only. */
  audit?: Receiver;
  /** For another release of kube-apiserver. */
  from?: CondaEnvironment;
  /** More of kube-apiserver's. They override the lab's own. */
  flags?: string[];
  /** The address that it and etcd listen on, if not only loopback. */
  host?: string;
}

/** A fresh etcd and kube-apiserver. */
export async function startKubernetes(options: KubernetesOptions = {}): Promise<LabKubernetes> {
  const folder = fs.mkdtempSync(runFolder('kubernetes-'));
  const url = `https://127.0.0.1:${await claimPort()}`;
  const { certificate, adminToken, probeToken, flags } = createCredentials(folder);
  const ca = certificate.pem;
  const audit = configureAudit(folder, options.audit);
  const { etcd, etcdUrl } = await startEtcd(folder, options.host);
  const ownFlags = [...(options.host ? [`--bind-address=${options.host}`] : []), ...(options.flags ?? [])];
  const managers: Daemon[] = [];
  let apiServer: Daemon | undefined;

  async function resume(): Promise<void> {
    const allFlags = [`--etcd-servers=${etcdUrl}`, ...flags, ...audit.flags, ...ownFlags];
    apiServer ??= await startApiServer(folder, { url, ca, token: probeToken }, allFlags, options.from);
  }

  async function suspend(): Promise<void> {
    await apiServer?.stop();
    apiServer = undefined;
  }

  async function close(): Promise<void> {
    await Promise.all([suspend(), etcd.stop(), ...managers.map((manager) => manager.stop())]);
    // The logs stay until the run ends, so `requests` still works.
    fs.rmSync(`${folder}/etcd`, { recursive: true, force: true });
  }

  try {
    await resume();
  } catch (error) {
    await close();
    throw error;
  }
  return {
    url,
    ca,
    adminToken,
    replicaFlags: (etcdHost) => [
      `--etcd-servers=http://${etcdHost}:${new URL(etcdUrl).port}`,
      ...clusterFlags(url),
      ...flags,
      ...ownFlags,
    ],
    requests: audit.requests,
    suspend,
    resume,
    close,
    async startControllerManager(managerFlags, from) {
      const manager = await startControllerManager(folder, { url, ca, token: adminToken }, managerFlags, from);
      managers.push(manager);
      return { stop: () => manager.stop() };
    },
  };
}
