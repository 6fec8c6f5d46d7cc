import type { Reply, Request } from '../router.js';
import { admit, admitDeletion } from './admission.js';
import { Authorization } from './authorization.js';
import { Buckets } from './buckets.js';
import { armError, demand } from './errors.js';
import { admitPool, refuseIfUnprovisioned } from './load-balancers.js';
import { actOnMachine } from './power.js';
import { requireKnownFields } from './sdk-schema.js';
import { copy, type Doc, lower, nameOf, type Operation, parentOf, type State, typeOf } from './state.js';
import { usersOfPublicIps, view } from './views.js';

const PAGE_SIZE = 40;
const MACHINES = ['networkinterfaces', 'virtualmachinescalesets', 'virtualmachinescalesets/virtualmachines'];
/** Azure's current ones, by provider. Azure Stack Hub has none of the first two. */
const API_VERSIONS: Record<string, string[]> = {
  'microsoft.network': ['2025-05-01'],
  'microsoft.compute': ['2025-04-01'],
  'microsoft.authorization': ['2022-04-01'],
  'microsoft.resources': ['2021-04-01'],
  'scale-set interfaces': ['2018-10-01'],
};
/** Lists that gather their items from a level below. */
const DEEP_LISTS = {
  'virtualmachinescalesets/networkinterfaces': 'virtualmachinescalesets/virtualmachines/networkinterfaces',
  'virtualmachinescalesets/publicipaddresses':
    'virtualmachinescalesets/virtualmachines/networkinterfaces/ipconfigurations/publicipaddresses',
};

export interface ArmOptions {
  operationMs: number;
  groups: string[];
  /** Gives the error with which an accepted write is to end, if any. Left out, the first write to a machine fails. */
  failOperation?: (doc: Doc, deletes: boolean) => Operation['error'];
  /** What a failed write to an interface, a scale set or an instance leaves. */
  failureLeaves?: Operation['leaves'];
  /**
   * A load balancer may be deleted with VMs' interfaces in its pools. Upstream relies on that, but we found no source
   * that promises it, so by default it is refused.
   */
  deletionFreesInterfaces?: boolean;
}

export class Arm {
  /** Those that were accepted without If-Match or If-None-Match. */
  readonly unconditionalWrites: string[] = [];
  readonly authorization = new Authorization();
  readonly buckets: Buckets;
  private hasFailedOnce = false;

  constructor(
    private readonly state: State,
    readonly options: ArmOptions,
  ) {
    this.buckets = new Buckets(state);
  }

  handle(request: Request): Reply {
    const { method, url } = request;
    const id = decodeURIComponent(url.pathname);
    this.state.advance();
    this.buckets.take(method, id);
    checkApiVersion(id, url.searchParams.get('api-version'));
    this.authorization.check(request, id);
    if (/\/providers\/Microsoft\.Compute$/i.test(id)) {
      const zoneMappings = [{ location: 'East US', zones: ['2', '3', '1'] }];
      return {
        status: 200,
        body: { namespace: 'Microsoft.Compute', resourceTypes: [{ resourceType: 'virtualMachines', zoneMappings }] },
      };
    }
    const operation = id.includes('/operations/') ? this.state.operations.get(nameOf(id)) : undefined;
    if (operation)
      return {
        status: 200,
        body: { status: operation.status, error: operation.status === 'InProgress' ? undefined : operation.error },
      };
    const [, group] = /\/resourceGroups\/([^/]+)/i.exec(id) ?? [];
    if (group && !this.options.groups.includes(lower(group)))
      throw armError(404, 'ResourceGroupNotFound', `Resource group '${group}' could not be found.`);
    if (id.endsWith('/providers/Microsoft.Authorization/permissions')) return this.permissions(parentOf(id, 3), url);
    if (method === 'GET') return id.split('/').length % 2 === 0 ? this.list(id, url) : this.get(id, url);
    if (method === 'POST') return actOnMachine(this.state, id, this.options.operationMs);
    return method === 'PUT' ? this.put(id, request) : this.delete(id, request);
  }

  private permissions(scope: string, url: URL): Reply {
    if (typeOf(scope)) this.get(scope, url);
    return { status: 200, body: { value: this.authorization.permissionsAt(scope) } };
  }

  private get(id: string, url: URL): Reply {
    const doc = this.state.get(id);
    if (doc) return { status: 200, body: view(this.state, doc, url.searchParams.get('$expand') === 'instanceView') };
    const isInstance = typeOf(id) === 'virtualmachinescalesets/virtualmachines';
    demand(!isInstance || /^\d+$/.test(nameOf(id)), 'InvalidParameter', 'An instance ID is a number.');
    const code = !typeOf(id).includes('/')
      ? 'ResourceNotFound'
      : this.state.get(parentOf(id))
        ? 'NotFound'
        : 'ParentResourceNotFound';
    throw armError(404, code, `The Resource '${id}' was not found.`);
  }

  private list(path: string, url: URL): Reply {
    const isWide = !/resourceGroups/i.test(path);
    const type = isWide ? lower(nameOf(path)) : typeOf(path);
    const scope = parentOf(path, isWide ? 3 : 1);
    if (type.includes('/') && !this.state.get(scope))
      throw armError(404, 'ParentResourceNotFound', `The parent of '${path}' was not found.`);
    const expands = url.searchParams.has('$expand');
    const docs = this.state.all(DEEP_LISTS[type] ?? type).filter(({ id }) => lower(id).startsWith(`${lower(scope)}/`));
    const isAllowed = !expands || type !== 'virtualmachines' || docs.length === 0;
    demand(isAllowed, 'BadRequest', 'The instance view of a list of VMs needs a filter.');
    const start = Number(url.searchParams.get('$skiptoken'));
    const users = type === 'publicipaddresses' ? usersOfPublicIps(this.state) : undefined;
    const value = docs
      .slice(start, start + PAGE_SIZE)
      .map((doc) =>
        url.searchParams.has('statusOnly')
          ? { id: doc.id, name: doc.name, properties: { instanceView: doc.properties.instanceView } }
          : view(this.state, doc, expands, users),
      );
    const next = new URL(url);
    next.searchParams.set('$skiptoken', String(start + PAGE_SIZE));
    return { status: 200, body: { value, nextLink: start + PAGE_SIZE < docs.length ? next.href : undefined } };
  }

  private put(id: string, request: Request): Reply {
    // Of a whole resource in place of a reference, only the ID counts.
    const body = JSON.parse(JSON.stringify(request.body), (key, value) =>
      key === 'loadBalancerFrontendIpConfigurations'
        ? value.map(({ id }) => ({ id }))
        : ['subnet', 'publicIPAddress'].includes(key)
          ? { id: value.id }
          : value,
    );
    const isPool = typeOf(id) === 'loadbalancers/backendaddresspools';
    const old = this.state.get(isPool ? parentOf(id) : id);
    this.checkPrecondition(request, old);
    const served = old && view(this.state, old);
    requireKnownFields(id, body, isPool ? served.properties.backendAddressPools : served);
    if (old?.properties.provisioningState === 'Deleting' || (isPool && this.state.isBusy(old.id)))
      throw armError(429, 'RetryableError', 'A retryable error occurred.', 'RetryableErrorDueToAnotherOperation');
    const before = old && MACHINES.includes(typeOf(id)) ? copy(old) : undefined;
    if (isPool) refuseIfUnprovisioned(this.state, old);
    if (isPool) admitPool(this.state, old, { ...body, id, name: nameOf(id) });
    const doc = isPool ? old : admit(this.state, id, body);
    if (before) this.state.remember(before);
    this.state.save(doc);
    const headers = this.begin(request, doc, false);
    const isIt = ({ name }: Doc) => lower(name) === lower(nameOf(id));
    const shown = view(this.state, doc);
    const existed = isPool ? served.properties.backendAddressPools.some(isIt) : old;
    return {
      status: existed ? 200 : 201,
      headers,
      body: isPool ? shown.properties.backendAddressPools.find(isIt) : shown,
    };
  }

  private delete(id: string, request: Request): Reply {
    const isConnection = typeOf(id).endsWith('/privateendpointconnections');
    const doc = this.state.get(isConnection ? parentOf(id) : id);
    if (!doc) return { status: 204 };
    this.checkPrecondition(request, doc);
    if (this.state.isBusy(doc.id))
      throw armError(
        409,
        'AnotherOperationInProgress',
        'Another operation on this or a dependent resource is in progress.',
      );
    const { properties } = doc;
    if (isConnection)
      properties.privateEndpointConnections = properties.privateEndpointConnections.filter(
        ({ name }) => name !== nameOf(id),
      );
    else admitDeletion(this.state, doc, this.options.deletionFreesInterfaces);
    return { status: 202, headers: this.begin(request, doc, !isConnection) };
  }

  /** Public IPs take different times, as they do in Azure, so that a batch does not stay together by luck. */
  private begin({ url }: Request, doc: Doc, deletes: boolean): Record<string, string> {
    const spread = typeOf(doc.id) === 'publicipaddresses' ? 1 + (this.state.next() % 7) / 3 : 1;
    const { id } = this.state.start(doc.id, this.options.operationMs * spread, {
      deletes,
      error: this.errorOf(doc, deletes),
      leaves: this.options.failureLeaves ?? 'the new fields, without effect',
    });
    const [provider, version] = /Microsoft\.Compute/i.test(doc.id)
      ? ['Compute', '2025-04-01']
      : ['Network', '2025-05-01'];
    const status = `${url.origin}${doc.id.split('/', 3).join('/')}/providers/Microsoft.${provider}/locations/eastus/operations/${id}?api-version=${version}`;
    return { 'azure-asyncoperation': status };
  }

  private errorOf(doc: Doc, deletes: boolean): Operation['error'] {
    if (this.options.failOperation) return this.options.failOperation(doc, deletes);
    if (this.hasFailedOnce || !MACHINES.includes(typeOf(doc.id))) return undefined;
    this.hasFailedOnce = true;
    return { code: 'InternalServerError', message: 'An error occurred.' };
  }

  private checkPrecondition({ method, url, headers }: Request, doc: Doc): void {
    const [match, noneMatch] = [headers['if-match'], headers['if-none-match']];
    if ((match && match !== doc?.etag) || (noneMatch === '*' && doc))
      throw armError(412, 'PreconditionFailed', 'Precondition failed.', 'PreconditionFailedEtagMismatch');
    if (!match && !noneMatch) this.unconditionalWrites.push(`${method} ${url.pathname}`);
  }
}

function checkApiVersion(id: string, version: string | null): void {
  demand(version, 'MissingApiVersionParameter', 'The api-version query parameter is required.');
  const [provider = '', ...rest] = lower(id).split('/providers/').at(-1)!.split('/');
  const isOfSet = provider === 'microsoft.compute' && /networkinterfaces|publicipaddresses/.test(rest.join());
  const known = API_VERSIONS[isOfSet ? 'scale-set interfaces' : rest.length === 0 ? 'microsoft.resources' : provider];
  demand(known?.includes(version), 'NoRegisteredProviderFound', `The API version ${version} is not served for ${id}.`);
}
