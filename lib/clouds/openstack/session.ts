import pLimit from 'p-limit';
import { HttpClient, type HttpRequest } from '../../http/client.js';
import { type Query, urlOf } from '../../http/urls.js';
import { type Clock, MINUTE } from '../../model/clock.js';
import type { Scope } from '../../model/cloud.js';
import { messageOf, RequestError } from '../../model/errors.js';
import type { Permit } from '../../model/permit.js';
import type { Config } from './config.js';
import { requestIdOf, faultOf } from './faults.js';

/** Catalogs give all but Nova with or without a version, so theirs is replaced. */
const SERVICES = {
  Nova: { type: 'compute', version: undefined },
  Neutron: { type: 'network', version: '/v2.0' },
  Octavia: { type: 'load-balancer', version: '/v2.0' },
  Barbican: { type: 'key-manager', version: '/v1' },
} as const;

const RENEW_BEFORE_EXPIRY_MS = 2 * MINUTE;
const CONCURRENT_READS = 16;

export type ServiceName = keyof typeof SERVICES | 'Keystone';

export interface Call extends Pick<HttpRequest, 'method' | 'body' | 'headers'> {
  service: ServiceName;
  path: string;
  query?: Query;
  /** The path starts above the API's version. */
  unversioned?: boolean;
}

/** What Keystone says of a login. It holds no secret. */
export interface Identity {
  issued_at: string;
  expires_at: string;
  user: { id: string; name: string; password_expires_at?: string | null };
  project: { id: string; name: string };
  roles?: { name: string }[];
  application_credential?: { id: string; name: string };
  'OS-TRUST:trust'?: { id: string };
  catalog?: { type: string; endpoints: { interface: string; region?: string; region_id?: string; url: string }[] }[];
}

interface Token {
  value: string;
  renewAt: number;
  identity: Identity;
}

/** A logged-in OpenStack client. */
export class Session {
  readonly #config: Config;
  readonly #clock: Clock;
  readonly #http = new HttpClient();
  readonly #reads = pLimit(CONCURRENT_READS);
  #token: Token | undefined;
  #login: Promise<Token> | undefined;

  constructor(config: Config, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  async identity(): Promise<Identity> {
    return (await this.#currentToken()).identity;
  }

  async projectId(): Promise<string> {
    return (await this.identity()).project.id;
  }

  async scope(): Promise<Scope> {
    const identity = await this.identity();
    const region = this.#config.region ?? this.endpoints(identity, 'Nova')[0]?.region ?? 'none';
    const account = identity.project.id;
    return { account, region, description: `OpenStack project ${account}, region ${region}` };
  }

  /** Those that the configuration allows. The first is used: without a region that is Nova's, which the pins name. */
  endpoints(identity: Identity, service: keyof typeof SERVICES): { url: string; region?: string }[] {
    const { region, endpointType } = this.#config;
    const found = (identity.catalog ?? [])
      .flatMap((entry) => (entry.type === SERVICES[service].type ? entry.endpoints : []))
      .filter((each) => each.interface === endpointType && (!region || [each.region_id, each.region].includes(region)))
      .map((each) => ({ url: each.url, region: each.region_id ?? each.region }));
    if (service === 'Nova') return found;
    const novas = this.endpoints(identity, 'Nova')[0]?.region;
    return found.toSorted((left, right) => Number(right.region === novas) - Number(left.region === novas));
  }

  /** Writes are not queued behind reads: the guard's permission is for now. */
  write<Body>(call: Call, permit: Permit): Promise<Body> {
    return this.#send(call, permit);
  }

  get<Body>(
    service: ServiceName,
    path: string,
    options: Pick<Call, 'query' | 'headers' | 'unversioned'> = {},
  ): Promise<Body> {
    return this.#reads(() => this.#send<Body>({ service, method: 'GET', path, ...options }));
  }

  /** Reads every page, or until it has `atMost`. Only the marker is taken from a page link: Octavia's links lose the filters. */
  async list<Item extends { id: string }>(
    service: ServiceName,
    path: string,
    key: string,
    { atMost = Infinity, ...options }: Pick<Call, 'query' | 'headers'> & { atMost?: number } = {},
  ): Promise<Item[]> {
    // By ID, since Neutron starts over when the marker's resource has been deleted.
    const items = new Map<string, Item>();
    const markers = new Set<string>();
    let marker: string | undefined;
    do {
      const page = await this.get<Record<string, unknown>>(service, path, {
        ...options,
        query: { ...options.query, marker },
      });
      const found = page[key];
      marker = nextMarker(page[`${key}_links`]);
      if (!Array.isArray(found) || (marker !== undefined && (marker === '' || markers.has(marker)))) {
        throw new RequestError(`${service} gave a list of ${key} that cannot be read to its end`, {
          kind: 'transient',
        });
      }
      if (marker) markers.add(marker);
      for (const item of found as Item[]) items.set(item.id, item);
    } while (marker && items.size < atMost);
    return [...items.values()];
  }

  close(): void {
    this.#http.close();
  }

  async #send<Body>(call: Call, permit?: Permit): Promise<Body> {
    const { service, method, body } = call;
    for (let attempt = 1; ; attempt++) {
      const token = await this.#currentToken();
      permit?.assertValid();
      const url = urlOf(this.#endpoint(token, call), call.path, call.query);
      const request = { peer: service, method, url, body, tls: this.#config.tls, timeoutMs: this.#config.timeoutMs };
      const reply = await this.#http.send({ ...request, headers: { ...call.headers, 'x-auth-token': token.value } });
      permit?.noteRequestId?.(requestIdOf(reply));
      if (reply.status < 300 && (method !== 'GET' || reply.body !== undefined)) return reply.body as Body;
      if (reply.status !== 401 || attempt > 1) throw faultOf(request, reply);
      if (this.#token === token) this.#token = undefined;
    }
  }

  get #keystone(): string {
    return this.#config.authUrl.replace(/(\/v3|\/v2\.0)?\/*$/, '/v3');
  }

  #endpoint({ identity }: Token, { service, unversioned }: Call): string {
    if (service === 'Keystone') return this.#keystone;
    const { region, endpointType } = this.#config;
    const { version } = SERVICES[service];
    const [endpoint] = this.endpoints(identity, service);
    if (endpoint)
      return version ? endpoint.url.replace(/(\/v[12](\.0)?)?\/*$/, unversioned ? '' : version) : endpoint.url;
    const where = region ? ` in the region ${region}` : '';
    const message = `Keystone's catalog has no ${endpointType} endpoint for ${service}${where}. Check region and os-endpoint-type in [Global].`;
    throw new RequestError(message, { kind: 'rejected' });
  }

  async #currentToken(): Promise<Token> {
    if (this.#token && this.#clock.now() < this.#token.renewAt) return this.#token;
    this.#login ??= this.#logIn().finally(() => (this.#login = undefined));
    return this.#login;
  }

  /** A failed login must never pass for an answer of the call that needed it. */
  async #logIn(): Promise<Token> {
    const { login, tls, timeoutMs } = this.#config;
    const url = urlOf(this.#keystone, '/auth/tokens');
    const request = { peer: 'Keystone', ...login, url, tls, timeoutMs };
    const reply = await this.#http.send(request).catch((error: unknown) => {
      throw new RequestError(messageOf(error), { kind: 'transient' });
    });
    const value = reply.headers['x-subject-token']?.toString();
    if (reply.status >= 300 || !value) {
      const { message, failure } = faultOf(request, reply);
      const kind = reply.status >= 500 || reply.status === 429 ? 'transient' : 'rejected';
      const { status, requestId } = failure;
      const hints = status === 401 || status === 404 ? this.#config.loginHints : '';
      throw new RequestError(message + hints, { kind, status, requestId, isLoginRefused: kind === 'rejected' });
    }
    const { project, ...issued } = (reply.body as { token: Omit<Identity, 'project'> & Partial<Identity> }).token;
    if (!project)
      throw new RequestError('The login has no project. Set tenant-id or tenant-name in [Global].', {
        kind: 'rejected',
        isLoginRefused: true,
      });
    // The lifetime is taken from Keystone's own two times, since its clock and ours may differ.
    const lifetime = Date.parse(issued.expires_at) - Date.parse(issued.issued_at);
    const renewAt = this.#clock.now() + lifetime - Math.min(RENEW_BEFORE_EXPIRY_MS, lifetime / 2);
    this.#token = { value, renewAt, identity: { ...issued, project } };
    return this.#token;
  }
}

/** Undefined on the last page, and empty if a next page is promised without a way to it. */
function nextMarker(links: unknown): string | undefined {
  const next = (links as { rel: string; href: string }[] | undefined)?.find(({ rel }) => rel === 'next');
  return next && (new URLSearchParams(next.href.split('?')[1]).get('marker') ?? '');
}
