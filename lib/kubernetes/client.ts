import {
  describeRequest,
  failureOf,
  HttpClient,
  type HttpReply,
  type HttpRequest,
  type TlsOptions,
} from '../http/client.js';
import { path, type Query, urlOf } from '../http/urls.js';
import { type Clock, SECOND } from '../model/clock.js';
import { failedAs, messageOf, RequestError, type RequestFailure, unlessNotFound } from '../model/errors.js';
import {
  apiVersionOf,
  type KubernetesObject,
  type Lease,
  type LeaseSpec,
  type Metadata,
  type ObjectRef,
  type ResourceKind,
} from '../model/objects.js';
import type { Permit } from '../model/permit.js';
import type { KubernetesWrite } from '../model/plan.js';
import type {
  KubernetesApi,
  KubernetesEvent,
  LeaseName,
  PolicyRule,
  ProbeTarget,
  Readiness,
  Snapshot,
  WatchEvent,
  WatchTerms,
} from '../model/ports.js';
import { abridged } from '../model/text.js';
import { PRODUCT } from '../model/version.js';
import { evictionRefusal } from './eviction.js';
import { expiryOf } from './expiry.js';
import { unrenewedMsOf } from './lease-age.js';
import type { Manifest } from './manifests.js';
import { leadsTo, probe } from './probe.js';
import type { Status } from './status.js';
import { patienceFor, throttled } from './throttling.js';
import { watchEventOf } from './watch.js';

/** How to reach and log in to an API server. It is stored for registered clusters. */
export interface KubernetesAccess {
  server: string;
  tls: TlsOptions;
  headers: Record<string, string | string[]>;
  proxy?: string;
}

const PEER = 'The API server';
const TIMEOUT_MS = 10 * SECOND;
const PAGE_SIZE = 500;
const MAX_EVENT_MESSAGE = 1024;

interface Call extends Pick<HttpRequest, 'body' | 'headers'> {
  query?: Query;
  permit?: Permit;
  /** For a request to which a status means something else than usual. */
  refusalIn?: (reply: HttpReply) => RequestError | undefined;
}

interface Page<Item> {
  items: Item[];
  metadata: { resourceVersion: string; continue?: string };
}

export class KubernetesClient implements KubernetesApi {
  #http = new HttpClient();
  #deadline = Infinity;
  #timeoutMs = TIMEOUT_MS;
  readonly #access: () => Promise<KubernetesAccess>;
  readonly #clock: Clock;

  /** `access` is asked before each request, so that credentials can be renewed. */
  constructor(access: () => Promise<KubernetesAccess>, clock: Clock) {
    this.#access = access;
    this.#clock = clock;
  }

  until(deadline: number, requestTimeoutMs = TIMEOUT_MS): KubernetesClient {
    const client = new KubernetesClient(this.#access, this.#clock);
    client.#http = this.#http;
    client.#deadline = deadline;
    client.#timeoutMs = requestTimeoutMs;
    return client;
  }

  async probe(target: ProbeTarget): Promise<Readiness> {
    return probe(await this.#access(), target);
  }

  async leadsTo(ip: string): Promise<boolean> {
    return leadsTo(await this.#access(), ip);
  }

  async version(): Promise<string | undefined> {
    return (await this.#call<{ gitVersion?: string }>('GET', '/version')).gitVersion;
  }

  async clusterUid(): Promise<string> {
    return (await this.#call<{ metadata: Metadata }>('GET', '/api/v1/namespaces/kube-system')).metadata.uid;
  }

  /** The kinds of an API group in each version that is served. There are none if the group is not installed. */
  async servedKinds(group: string): Promise<ResourceKind[]> {
    const { groups } = await this.#call<{ groups: { name: string; versions: { version: string }[] }[] }>(
      'GET',
      '/apis',
    );
    const kinds = (groups.find(({ name }) => name === group)?.versions ?? []).map(async ({ version }) => {
      const { resources } = await this.#call<{ resources: { name: string; kind: string }[] }>(
        'GET',
        path`/apis/${group}/${version}`,
      );
      return resources.flatMap(({ name, kind }) =>
        name.includes('/') ? [] : { kind, group, version, resource: name },
      );
    });
    return (await Promise.all(kinds)).flat();
  }

  async list<Item extends KubernetesObject>(kind: ResourceKind<Item>, namespace?: string): Promise<Item[]> {
    return (await this.snapshot(kind, namespace)).objects;
  }

  async snapshot<Item extends KubernetesObject>(kind: ResourceKind<Item>, namespace?: string): Promise<Snapshot<Item>> {
    const objects: Item[] = [];
    let next: string | undefined;
    for (;;) {
      const { labelSelector, fieldSelector } = kind;
      const query = { limit: PAGE_SIZE, labelSelector, fieldSelector, continue: next };
      const page = await this.#call<Page<Item>>('GET', collectionPath(kind, namespace), { query });
      objects.push(...page.items.map((item) => kind.trim?.(item) ?? item));
      next = page.metadata.continue;
      if (!next) return { objects, resourceVersion: page.metadata.resourceVersion };
    }
  }

  async watch(
    kind: ResourceKind,
    { resourceVersion, lastsMs, signal }: WatchTerms,
  ): Promise<AsyncIterable<WatchEvent>> {
    const { labelSelector, fieldSelector } = kind;
    const timing = { resourceVersion, allowWatchBookmarks: true, timeoutSeconds: Math.ceil(lastsMs / SECOND) };
    const query = { watch: true, labelSelector, fieldSelector, ...timing };
    const request = await this.#request('GET', collectionPath(kind), { query });
    const { lines, ...reply } = await this.#http.stream(
      { ...request, timeoutMs: lastsMs + Math.min(lastsMs, this.#timeoutMs) },
      signal,
    );
    if (!lines) throw errorOf(request, reply);
    return (async function* () {
      for await (const line of lines) yield watchEventOf(kind, line);
    })();
  }

  get<Item extends KubernetesObject>(
    kind: ResourceKind<Item>,
    name: Pick<ObjectRef, 'namespace' | 'name'>,
  ): Promise<Item | undefined> {
    return unlessNotFound(this.#call('GET', objectPath(kind, name)));
  }

  async write(
    kind: ResourceKind,
    { metadata: seen }: KubernetesObject,
    write: KubernetesWrite,
    permit: Permit,
  ): Promise<KubernetesObject | undefined> {
    const { uid, resourceVersion } = seen;
    const target = objectPath(kind, seen);
    // The admission webhook knows our writes by this field manager.
    const query = { fieldManager: PRODUCT };
    if (write.verb === 'delete') {
      const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid, resourceVersion } };
      await this.#call('DELETE', target, { body, permit });
      return undefined;
    }
    if (write.verb === 'update') {
      const body = { ...write.body, apiVersion: apiVersionOf(kind), kind: kind.kind, metadata: seen };
      return this.#call('PUT', target + path`/${write.subresource}`, { query, body, permit });
    }
    const metadata = write.verb === 'patch' ? write.patch.metadata : undefined;
    return this.#call('PATCH', target + (write.verb === 'patch-status' ? '/status' : ''), {
      query,
      headers: { 'content-type': 'application/merge-patch+json' },
      // The resourceVersion alone pins the object, and a wrong UID would be a 422 instead of a conflict.
      body: { ...write.patch, metadata: { ...metadata, resourceVersion } },
      permit,
    });
  }

  async evict({ namespace = '', name, uid }: ObjectRef, permit: Permit): Promise<void> {
    await this.#call('POST', path`/api/v1/namespaces/${namespace}/pods/${name}/eviction`, {
      // Without an apiVersion, the server takes its own. Before Kubernetes 1.22 that is policy/v1beta1.
      body: { metadata: { namespace, name }, deleteOptions: { preconditions: { uid } } },
      permit,
      refusalIn: (reply) => evictionRefusal(reply, this.#clock.now()),
    });
  }

  async emit(
    kind: ResourceKind,
    { object, type, reason, message, component }: KubernetesEvent,
    permit: Permit,
  ): Promise<void> {
    const namespace = object.namespace ?? 'default';
    const time = new Date(this.#clock.now()).toISOString();
    const body = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { generateName: `${object.name.slice(0, 50).replace(/[.-]+$/, '')}-`, namespace },
      involvedObject: { apiVersion: apiVersionOf(kind), ...object },
      type,
      reason,
      message: abridged(message, MAX_EVENT_MESSAGE),
      source: { component },
      reportingComponent: PRODUCT,
      firstTimestamp: time,
      lastTimestamp: time,
      count: 1,
    };
    try {
      await this.#call('POST', path`/api/v1/namespaces/${namespace}/events`, { body, permit });
    } catch (error) {
      // A namespace that is being deleted takes no Events.
      if (!failedAs(error, 'not-found')) throw error;
    }
  }

  async getLease({ namespace, name }: LeaseName): Promise<Lease | undefined> {
    const reply = await unlessNotFound(this.#exchange<Lease>('GET', leasesPath(namespace) + path`/${name}`));
    return reply && { ...reply.body, unrenewedMs: unrenewedMsOf(reply.body, reply.headers.date) };
  }

  putLease({ namespace, name }: LeaseName, spec: LeaseSpec, current: Lease | undefined): Promise<Lease> {
    const metadata = current?.metadata ?? { namespace, name };
    const body = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec: { ...current?.spec, ...spec } };
    return current
      ? this.#call('PUT', leasesPath(namespace) + path`/${name}`, { body })
      : this.#call('POST', leasesPath(namespace), { body });
  }

  async allows({ group, resource: whole, namespace, name }: Omit<PolicyRule, 'verbs'>, verb: string): Promise<boolean> {
    const [resource, subresource] = whole.split('/');
    // The API server counts a request for a Namespace as being inside it.
    const resourceAttributes = {
      group,
      resource,
      subresource,
      verb,
      name,
      namespace: resource === 'namespaces' ? name : namespace,
    };
    const body = {
      apiVersion: 'authorization.k8s.io/v1',
      kind: 'SelfSubjectAccessReview',
      spec: { resourceAttributes },
    };
    const review = await this.#call<{ status: { allowed: boolean } }>(
      'POST',
      `/apis/${body.apiVersion}/selfsubjectaccessreviews`,
      { body },
    );
    return review.status.allowed;
  }

  async credentialsExpireAt(): Promise<number | undefined> {
    const { tls, headers } = await this.#access();
    return expiryOf(tls.cert, headers);
  }

  /** A server-side apply. */
  async apply(manifest: Manifest): Promise<void> {
    const {
      apiVersion,
      kind,
      metadata: { namespace, name },
    } = manifest;
    const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    const scope = namespace === undefined ? '' : path`/namespaces/${namespace}`;
    await this.#call('PATCH', root + scope + path`/${`${kind.toLowerCase()}s`}/${name}`, {
      query: { fieldManager: PRODUCT, force: true },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      body: manifest,
    });
  }

  /** The API server may grant less time than is asked for. */
  async requestToken({ namespace, name }: LeaseName, lifetimeMs: number): Promise<string> {
    const spec = { expirationSeconds: lifetimeMs / SECOND };
    const reply = await this.#call<{ status: { token: string } }>(
      'POST',
      path`/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
      {
        body: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec },
      },
    );
    return reply.status.token;
  }

  close(): void {
    this.#http.close();
  }

  async #call<Body>(method: HttpRequest['method'], apiPath: string, call?: Call): Promise<Body> {
    return (await this.#exchange<Body>(method, apiPath, call)).body;
  }

  async #exchange<Body>(
    method: HttpRequest['method'],
    apiPath: string,
    call: Call = {},
  ): Promise<HttpReply & { body: Body }> {
    const request = await this.#request(method, apiPath, call);
    const reply = await this.#sendPatiently(request, call);
    if (reply.status < 300 && reply.body !== undefined) return { ...reply, body: reply.body as Body };
    throw errorOf(request, reply);
  }

  async #request(method: HttpRequest['method'], apiPath: string, { query, headers, body }: Call): Promise<HttpRequest> {
    const { server, tls, proxy, headers: login } = await this.#access();
    const url = urlOf(server, apiPath, query);
    return { peer: PEER, method, url, body, tls, proxy, timeoutMs: this.#timeoutMs, headers: { ...login, ...headers } };
  }

  async #sendPatiently(request: HttpRequest, { permit, refusalIn }: Call): Promise<HttpReply> {
    const patience = patienceFor(request.method, this.#clock, this.#deadline);
    for (;;) {
      permit?.assertValid();
      const reply = await this.#http.send(request).catch((error: unknown) => {
        throw new RequestError(messageOf(error), { kind: 'transient', fromApiServer: true });
      });
      permit?.noteRequestId?.(reply.headers['audit-id']?.toString());
      const refusal = refusalIn?.(reply);
      if (refusal) throw refusal;
      if (reply.status !== 429) return reply;
      const { retryAt, mayWait } = patience(reply.headers['retry-after']);
      if (!mayWait) throw throttled(describeRequest(request), retryAt);
      // In short steps, so that a process that is stopping does not wait it out.
      while (this.#clock.now() < retryAt && !this.#http.isClosed)
        await this.#clock.sleep(Math.min(retryAt - this.#clock.now(), SECOND));
    }
  }
}

function errorOf(request: HttpRequest, reply: HttpReply): RequestError {
  const detail = (reply.body as Status | undefined)?.message ?? 'the reply is not from a Kubernetes API';
  const message = `${PEER} answered ${reply.status} to ${describeRequest(request)}: ${detail}`;
  return new RequestError(message, { ...apiFailure(reply), fromApiServer: true });
}

function apiFailure({ status, body }: HttpReply): RequestFailure {
  const { kind, details } = (body ?? {}) as Status;
  if (details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating')) return { kind: 'not-found', status };
  // A proxy's 404 does not prove that an object is gone.
  return status === 404 && kind !== 'Status' ? { kind: 'transient', status } : failureOf(status);
}

function collectionPath(kind: ResourceKind, namespace?: string): string {
  const scope = namespace === undefined ? '' : path`/namespaces/${namespace}`;
  return `${kind.group === '' ? '/api' : '/apis'}/${apiVersionOf(kind)}${scope}/${kind.resource}`;
}

function objectPath(kind: ResourceKind, { namespace, name }: Pick<ObjectRef, 'namespace' | 'name'>): string {
  return collectionPath(kind, namespace) + path`/${name}`;
}

function leasesPath(namespace: string): string {
  return path`/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;
}
