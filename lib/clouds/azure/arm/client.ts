import pLimit, { type LimitFunction } from 'p-limit';
import { describeRequest, failureOf, HttpClient, type HttpReply, type HttpRequest } from '../../../http/client.js';
import { type Clock, MINUTE, SECOND } from '../../../model/clock.js';
import type { CloudInput } from '../../../model/cloud.js';
import { RequestError } from '../../../model/errors.js';
import type { Permit } from '../../../model/permit.js';
import type { Config } from '../config.js';
import { readEndpoints, readTrust } from './endpoints.js';
import { nameIn, same } from './ids.js';
import { Login, type Send } from './login.js';
import { type ArmError, describeError, errorIn, saysBusy, unprovisionedIn } from './refusals.js';
import { hasFailed, type Resource } from './resources.js';
import { type Pause, Throttle } from './throttle.js';
import { nextPoll, type Write } from './writes.js';

const TIMEOUT_MS = 30 * SECOND;
const DEFAULT_THROTTLE_MS = 10 * SECOND;
const REMEMBERED_OPERATIONS = 2000;
const PROVIDER = /\/providers\/Microsoft\.Compute$/i;
const ABSENT = new Set(['ResourceNotFound', 'ResourceGroupNotFound', 'ParentResourceNotFound', 'NotFound']);
/** After this long, a write that a Failed resource stood in the way of is tried again. */
const OBSTACLE_MS = 30 * SECOND;
/** Refusals further apart than this start a new wait. */
const SAME_WAIT_MS = 2 * MINUTE;
const COMPUTE = /\/providers\/Microsoft\.Compute\//i;
const SCALE_SET = /^.*\/virtualMachineScaleSets\/[^/]+/i;

type Call = Pick<HttpRequest, 'method' | 'url'>;

/** Raw JSON to and from ARM: the SDK's serializers would drop the fields that they do not know. It never sleeps. */
export class ArmClient {
  readonly clock: Clock;
  readonly login: Login;
  /** How many it has sent. */
  reads = 0;
  readonly #http = new HttpClient();
  readonly #origin: string;
  readonly #send: Send;
  readonly #throttle = new Throttle();
  /** Compute refuses requests that overlap on one scale set, though their operations may. */
  readonly #scaleSetQueues = new Map<string, LimitFunction>();
  /** The last temporary refusal of a write, by the path of the resource. */
  readonly #refusals = new Map<string, { since: number; at: number; obstacle?: string }>();
  /** Where the last write to a resource reports how it ended, by ID. */
  readonly #operations = new Map<string, string>();
  /** A provider's description is megabytes long, and the zones in it do not change. */
  readonly #providers = new Map<string, unknown>();

  constructor(config: Config, input: CloudInput) {
    const endpoints = readEndpoints(config, input);
    const tls = readTrust(input);
    this.clock = input.clock;
    this.#origin = endpoints.arm;
    this.#send = (request) => this.#http.send({ ...request, tls, timeoutMs: TIMEOUT_MS });
    this.login = new Login(config, endpoints, input, this.#send);
  }

  /** `path` is an ID, and may have a query. */
  async get(path: string): Promise<unknown> {
    const known = this.#providers.get(path);
    if (known) return known;
    const { body } = await this.#call('GET', this.#urlOf(path));
    if (PROVIDER.test(path)) this.#providers.set(path, body);
    return body;
  }

  async list(path: string): Promise<unknown[]> {
    const items: unknown[] = [];
    for (let url: URL | undefined = this.#urlOf(path); url;) {
      const page = (await this.#call('GET', url)).body as { value?: unknown[]; nextLink?: string };
      items.push(...(page.value ?? []));
      url = page.nextLink ? this.#link(page.nextLink) : undefined;
    }
    return items;
  }

  /** Starts a write and does not wait for it. Resolves to the ID after a create. */
  async write({ method, id, body, etag, creates }: Write, permit: Permit): Promise<string | undefined> {
    const condition: Record<string, string> = creates ? { 'if-none-match': '*' } : etag ? { 'if-match': etag } : {};
    const reply = await this.#serializedByScaleSet(id, () =>
      this.#call(method, this.#urlOf(id), condition, body, permit),
    );
    this.#refusals.delete(id.toLowerCase());
    const operation = reply.headers['azure-asyncoperation'];
    if (this.#operations.size >= REMEMBERED_OPERATIONS) this.#operations.clear();
    if (typeof operation === 'string') this.#operations.set(id.toLowerCase(), operation);
    else this.#operations.delete(id.toLowerCase());
    return creates ? id : undefined;
  }

  /** Throws what `write` would while ARM's last refusal of such a write still holds. */
  assertSendable({ method, id }: Write): void {
    this.#assertNotThrottled({ method, url: this.#urlOf(id) });
  }

  /** Why the last write to a resource failed, if this process started it. */
  async causeOfFailure(id: string): Promise<ArmError | undefined> {
    const operation = this.#operations.get(id.toLowerCase());
    const reply = operation ? await this.#call('GET', this.#link(operation)).catch(() => undefined) : undefined;
    return errorIn(reply?.body);
  }

  /** The Failed resources that ARM has lately named, by the lower-case ID of what it would not write. */
  obstacles(): Map<string, string> {
    const recent = [...this.#refusals].filter(([, { at }]) => this.clock.now() - at < OBSTACLE_MS);
    return new Map(recent.flatMap(([id, { obstacle }]) => (obstacle ? [[id, obstacle] as const] : [])));
  }

  close(): void {
    this.#http.close();
  }

  #assertNotThrottled(call: Call): void {
    const pause = this.#throttle.pauseOf(call.method, call.url, this.clock.now());
    if (pause) throw this.#throttled(call, pause);
  }

  #urlOf(path: string): URL {
    const [id = '', query] = path.split('?');
    const url = new URL(this.#origin + id.split('/').map(encodeURIComponent).join('/'));
    url.search = `${query ? `${query}&` : ''}api-version=${apiVersionOf(id)}`;
    return url;
  }

  #link(link: string): URL {
    const url = new URL(link, this.#origin);
    if (url.origin === new URL(this.#origin).origin) return url;
    throw new RequestError(`ARM gave a link to ${url.origin}, where the login is not sent.`, { kind: 'rejected' });
  }

  #serializedByScaleSet(id: string, send: () => Promise<HttpReply>): Promise<HttpReply> {
    const scaleSet = SCALE_SET.exec(id.toLowerCase())?.[0];
    if (!scaleSet) return send();
    const scaleSetQueues = this.#scaleSetQueues.get(scaleSet) ?? pLimit(1);
    this.#scaleSetQueues.set(scaleSet, scaleSetQueues);
    return scaleSetQueues(send);
  }

  async #call(
    method: HttpRequest['method'],
    url: URL,
    headers = {},
    body?: unknown,
    permit?: Permit,
  ): Promise<HttpReply> {
    this.#assertNotThrottled({ method, url });
    for (let attempt = 1; ; attempt++) {
      const token = await this.login.token();
      permit?.assertValid();
      const request = { peer: 'ARM', method, url, body, headers: { ...headers, authorization: `Bearer ${token}` } };
      if (method === 'GET') this.reads++;
      const reply = await this.#send(request);
      permit?.noteRequestId?.(requestIdOf(reply));
      if (reply.status < 300 && (method !== 'GET' || reply.body !== undefined)) return reply;
      if (reply.status !== 401 || attempt > 1) throw await this.#errorOf(request, reply);
      this.login.forget(token);
    }
  }

  async #errorOf(request: Call, { status, headers, body }: HttpReply): Promise<RequestError> {
    const { method, url } = request;
    const error = errorIn(body);
    const waitMs = Number(headers['retry-after']) * SECOND || undefined;
    const detail = error ? describeError(error) : 'the reply is not from ARM';
    const answer = `ARM answered ${status} to ${describeRequest(request)}: ${detail}`;
    const failure = { ...failureOf(status), requestId: requestIdOf({ headers }) };
    const busy = (what: string): RequestError => {
      const message = `Azure is busy with ${what}, so ${describeRequest(request)} is sent again when that ends.`;
      const retryAt = nextPoll(this.clock.now() + (waitMs ?? 0), this.#noteRefusal(url));
      return new RequestError(message, { kind: 'transient', status, retryAt });
    };
    const named = method === 'GET' ? undefined : unprovisionedIn(error);
    const obstacle = named?.find((id) => !same(id, decodeURIComponent(url.pathname)));
    if (obstacle) {
      // The code is the same whether that resource is busy or has failed.
      const resource = (await this.get(obstacle).catch(() => undefined)) as Resource | undefined;
      if (!resource) return new RequestError(answer, { ...failure, kind: 'transient' });
      if (!hasFailed(resource)) return busy(nameIn(obstacle));
      this.#noteRefusal(url, obstacle);
      return new RequestError(answer, { ...failure, kind: 'conflict' });
    }
    if (saysBusy(error, COMPUTE.test(url.pathname)) || named?.length) return busy(`another operation${codeIn(error)}`);
    // With no resource to reread, it may be a Failed one, which no wait would mend.
    if (named) return new RequestError(answer, { ...failure, kind: 'transient' });
    if (status === 429) {
      const until = this.clock.now() + (waitMs ?? DEFAULT_THROTTLE_MS);
      return this.#throttled(request, this.#throttle.pause(method, url, error?.code ?? '', headers, until));
    }
    // Only ARM's own word proves absence, and only a failed precondition means that looking again will help.
    if (status === 404 && !ABSENT.has(error?.code ?? '')) failure.kind = 'transient';
    if (status === 409) failure.kind = 'rejected';
    return new RequestError(status === 403 ? `${answer} ${adviceOn(method, error)}` : answer, failure);
  }

  #throttled({ method, url }: Call, { until, what, isTotal }: Pause): RequestError {
    // A refused write sets when its Services are next looked at, and their other writes need not wait for this bucket.
    const poll = isTotal || method === 'GET' ? Infinity : nextPoll(this.clock.now(), this.#noteRefusal(url));
    const message = `Azure is throttling ${what}. Those requests go on at the time that it named.`;
    return new RequestError(message, { kind: 'transient', status: 429, retryAt: Math.min(poll, nextPoll(until)) });
  }

  /** Gives the time since which the resource has been refused. */
  #noteRefusal({ pathname }: URL, obstacle?: string): number {
    const [key, now] = [decodeURIComponent(pathname).toLowerCase(), this.clock.now()];
    const last = this.#refusals.get(key);
    const since = last && now - last.at < SAME_WAIT_MS ? last.since : now;
    if (this.#refusals.size >= REMEMBERED_OPERATIONS) this.#refusals.clear();
    this.#refusals.set(key, { since, at: now, obstacle });
    return since;
  }
}

function codeIn(error: ArmError | undefined): string {
  return error?.code ? ` (${error.code})` : '';
}

function adviceOn(method: Call['method'], error: ArmError | undefined): string {
  if (method === 'POST') return 'Give the identity the role that docs/power-rights.md lists.';
  return error?.code === 'LinkedAuthorizationFailed'
    ? 'The write refers to another resource. Allow the identity that action on that one too; "outrigger doctor" lists what is missing.'
    : 'Give the identity the role that docs/azure.md lists.';
}

function apiVersionOf(id: string): string {
  // The network side of a uniform scale set is served under this version only.
  if (/\/virtualMachineScaleSets\/.*\/(networkInterfaces|publicIPAddresses)(\/|$)/i.test(id)) return '2018-10-01';
  if (/\/Microsoft\.Authorization\/permissions$/i.test(id)) return '2022-04-01';
  if (PROVIDER.test(id)) return '2021-04-01';
  return COMPUTE.test(id) ? '2025-04-01' : '2025-05-01';
}

function requestIdOf({ headers }: Pick<HttpReply, 'headers'>): string | undefined {
  return headers['x-ms-request-id']?.toString();
}
