import { randomUUID } from 'node:crypto';
import type { Clock } from '../../../lib/model/clock.js';
import type { KubernetesServer, LoggedRequest } from '../../support/servers.js';
import { loopbackCertificate } from '../certificate.js';
import { FaultInjector, type Faults } from '../faults.js';
import { startServer } from '../server.js';
import { KubernetesApi } from './api.js';
import { failure } from './status.js';
import { webhookPayloads, type WebhookPayloads } from './webhook-payloads.js';

export type { WebhookPayloads };

export interface SandboxKubernetes extends KubernetesServer {
  faults: Faults;
  /** Its objects, to be read without a request. */
  store: KubernetesApi['store'];
  /** From now on it is Kubernetes 1.x. It starts as the lab's. */
  setMinor(minor: number): void;
  /** Called for each successful write to a Node or a Service. Returns a function that removes the listener. */
  onWrite(listener: (payloads: WebhookPayloads) => void): () => void;
}

export async function startKubernetes({ clock }: { clock: Pick<Clock, 'now'> }): Promise<SandboxKubernetes> {
  const adminToken = randomUUID();
  const tls = await loopbackCertificate();
  const log: LoggedRequest[] = [];
  const faults = new FaultInjector();
  const listeners = new Set<(payloads: WebhookPayloads) => void>();
  const api = new KubernetesApi(clock, (completed) => {
    if (!['nodes', 'services'].includes(completed.target.resource.plural)) return;
    for (const listener of listeners) listener(webhookPayloads(completed));
  });

  const server = await startServer({
    service: 'kubernetes',
    faults,
    log,
    tls,
    gzipAboveBytes: 128 * 1024,
    replyHeaders: () => ({ 'audit-id': randomUUID(), date: new Date(clock.now()).toUTCString() }),
    handle(request) {
      const token = /^Bearer (.*)$/.exec(request.headers.authorization ?? '')?.[1] ?? '';
      if (token !== adminToken && !api.tokens.has(token)) throw failure(401, 'Unauthorized', 'Unauthorized');
      return api.handle(request);
    },
  });

  return {
    url: server.url,
    ca: tls.cert,
    adminToken,
    faults,
    store: api.store,
    requests: () => [...log],
    setMinor: (minor) => void (api.minor = minor),
    onWrite(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    suspend: server.close,
    resume: server.reopen,
    close: server.close,
  };
}
