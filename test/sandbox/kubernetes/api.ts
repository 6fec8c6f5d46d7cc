import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Clock } from '../../../lib/model/clock.js';
import { Router, type Reply, type Request } from '../router.js';
import { budgets } from './budgets.js';
import { certificateSigningRequests } from './certificates.js';
import { endpointSlices } from './endpoint-slices.js';
import { events } from './events.js';
import { evict } from './eviction.js';
import { leases } from './leases.js';
import { Lister } from './listing.js';
import { namespaces } from './namespaces.js';
import { nodes } from './nodes.js';
import { pods } from './pods.js';
import type { ApiObject, Resource } from './resource.js';
import { servicesOf } from './services.js';
import { badRequest, failure } from './status.js';
import { Store, type Target, type Write } from './store.js';
import { customResourcesOf, DEFINITIONS, discovery, UNTYPED } from './untyped.js';
import { Watches } from './watches.js';
import type { CompletedWrite } from './webhook-payloads.js';

const APPLY = 'application/apply-patch+yaml';
const BUILT_IN_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

const deleteOptions = z
  .object({
    preconditions: z.object({ uid: z.string().optional(), resourceVersion: z.string().optional() }).default({}),
    dryRun: z.array(z.string()).default([]),
  })
  .prefault({});

const withKind = ({ kind, apiVersion }: Resource, object: ApiObject) => ({ kind, apiVersion, ...object });

/** Maps the REST paths onto the store. */
export class KubernetesApi {
  readonly store: Store;
  minor = 34;
  /** Those that were issued for ServiceAccounts. */
  readonly tokens = new Set<string>();
  private readonly customResources: Resource[] = [];
  private readonly lister: Lister;
  private readonly watches: Watches;
  private readonly router = new Router<Request>((status) =>
    status === 404
      ? failure(404, 'NotFound', 'the server could not find the requested resource', {})
      : failure(405, 'MethodNotAllowed', 'the server does not allow this method on the requested resource', {}),
  );

  constructor(
    private readonly clock: Pick<Clock, 'now'>,
    private readonly onWrite: (completed: CompletedWrite) => void,
  ) {
    this.store = new Store(clock);
    this.lister = new Lister(this.store, clock);
    this.watches = new Watches(this.store);
    for (const name of BUILT_IN_NAMESPACES) this.store.create({ resource: namespaces }, { metadata: { name } });
    const resources: Resource[] = [namespaces, nodes, servicesOf(this), events, leases, endpointSlices, pods];
    for (const resource of resources) this.addResource(resource);
    this.addResource(certificateSigningRequests);
    this.addResource(budgets);
    this.router.on('POST /api/v1/namespaces/:namespace/pods/:name/eviction', ({ body }, namespace, name) =>
      evict(this.store, namespace, name, body),
    );
    for (const resource of UNTYPED) this.addResource(resource);
    this.addServerRoutes();
  }

  handle(request: Request): Reply {
    return this.router.dispatch(request.method, request.url.pathname, request);
  }

  private addServerRoutes(): void {
    const { router } = this;
    router.on('GET /version', () => ({
      status: 200,
      body: { major: '1', minor: `${this.minor}`, gitVersion: `v1.${this.minor}.3` },
    }));
    for (const route of ['GET /apis', 'GET /apis/:group/:version'])
      router.on(route, (_, group, version) => discovery(this.customResources, group, version));
    router.on(`POST ${DEFINITIONS}`, ({ body }) => {
      const added = customResourcesOf(body);
      for (const resource of added) this.addResource(resource);
      this.customResources.push(...added);
      return { status: 201, body };
    });
    router.on('POST /api/v1/namespaces/:namespace/serviceaccounts/:name/token', (_, namespace, name) => {
      this.store.get({ resource: UNTYPED.find(({ kind }) => kind === 'ServiceAccount')!, namespace, name });
      const token = randomUUID();
      this.tokens.add(token);
      return { status: 201, body: { status: { token } } };
    });
    for (const probe of ['healthz', 'livez', 'readyz']) router.on(`GET /${probe}`, () => ({ status: 200, body: 'ok' }));
    router.on('POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews', (request) => {
      requireMediaType(request, 'application/json');
      return { status: 201, body: { ...(request.body as object), status: { allowed: true } } };
    });
  }

  private addResource(resource: Resource): void {
    const { apiVersion, plural, namespaced } = resource;
    const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    const collection = `${root}${namespaced ? '/namespaces/:namespace' : ''}/${plural}`;
    const on = (route: string, handler: (request: Request, target: Target) => Reply) =>
      this.router.on(route, (request, ...parameters) => {
        const [namespace, name] = namespaced ? parameters : [undefined, ...parameters];
        return handler(request, {
          resource,
          namespace,
          name,
          subresource: route.endsWith('/status') ? 'status' : undefined,
        });
      });

    for (const path of new Set([collection, `${root}/${plural}`])) {
      on(`GET ${path}`, ({ url: { searchParams: query } }, target) =>
        query.has('watch') ? this.watches.start(target, query) : { status: 200, body: this.lister.list(target, query) },
      );
    }
    on(`POST ${collection}`, (request, target) =>
      this.save('create', { ...request, body: resource.bodyOfCreate?.(request) ?? request.body }, target),
    );
    if (resource.statusSubresource) {
      on(`PUT ${collection}/:name/${resource.statusSubresource}`, (request, target) =>
        this.save('replace', request, { ...target, subresource: 'status' }),
      );
    }
    for (const path of [`${collection}/:name`, ...(resource.hasStatus ? [`${collection}/:name/status`] : [])]) {
      on(`GET ${path}`, (_, target) => ({ status: 200, body: withKind(resource, this.store.get(target)) }));
      on(`PUT ${path}`, (request, target) => this.save('replace', request, target));
      on(`PATCH ${path}`, (request, target) => this.patch(request, target));
    }
    // Deleting a Namespace is the work of a controller, which is not simulated.
    if (plural !== 'namespaces') on(`DELETE ${collection}/:name`, (request, target) => this.delete(request, target));
  }

  /** With one field manager, a server-side apply is a create or a replace. */
  private patch(request: Request, target: Target): Reply {
    const isApply = UNTYPED.includes(target.resource) && request.headers['content-type'] === APPLY;
    if (!isApply) return this.save('patch', request, target);
    const headers = { ...request.headers, 'content-type': 'application/json' };
    return this.save(this.store.find(target) ? 'replace' : 'create', { ...request, headers }, target);
  }

  private save(verb: 'create' | 'replace' | 'patch', request: Request, target: Target): Reply {
    requireMediaType(request, verb === 'patch' ? 'application/merge-patch+json' : 'application/json');
    const dryRun = request.url.searchParams.has('dryRun');
    const write = this.store[verb](target, request.body, dryRun);
    const reply = { status: write.old ? 200 : 201, body: withKind(target.resource, write.result) };
    if (!dryRun) this.watches.tell(target, write);
    this.onWrite({ request, target, write, reply, dryRun, at: this.clock.now() });
    return reply;
  }

  private delete(request: Request, target: Target): Reply {
    if (request.body !== undefined) requireMediaType(request, 'application/json');
    const options = deleteOptions.safeParse(request.body);
    if (!options.success) throw badRequest(z.prettifyError(options.error));
    const dryRun = request.url.searchParams.has('dryRun') || options.data.dryRun.length > 0;
    const write = this.store.delete(target, options.data.preconditions, dryRun);
    const reply = { status: 200, body: deletionReply(target.resource, write) };
    if (!dryRun) this.watches.tell(target, write);
    this.onWrite({ request, target, write, reply, dryRun, at: this.clock.now() });
    return reply;
  }
}

function deletionReply(resource: Resource, { stored, result }: Write): object {
  if (stored || resource.returnsDeleted) return withKind(resource, result);
  const details = { name: result.metadata.name, kind: resource.plural, uid: result.metadata.uid };
  return { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', details };
}

function requireMediaType({ headers }: Request, accepted: string): void {
  if ((headers['content-type'] ?? 'application/json').split(';')[0] === accepted) return;
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted}`;
  throw failure(415, 'UnsupportedMediaType', message);
}
