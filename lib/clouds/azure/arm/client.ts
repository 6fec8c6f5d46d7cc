import { describeRequest, failureOf, HttpClient, type HttpReply, type HttpRequest } from '../../../http/client.js';
import { openWriteWindow } from '../../../http/write-window.js';
import { type Clock, SECOND } from '../../../model/clock.js';
import type { CloudInput } from '../../../model/cloud.js';
import { RequestError } from '../../../model/errors.js';
import type { Config } from '../config.js';
import { readEndpoints, readTrust } from './endpoints.js';
import { Login, type Send } from './login.js';
import { nextPoll, type Write } from './writes.js';

const TIMEOUT_MS = 30 * SECOND;
const DEFAULT_THROTTLE_MS = 10 * SECOND;
const REMEMBERED_OPERATIONS = 2000;
const PROVIDER = /\/providers\/Microsoft\.Compute$/i;
const ABSENT = new Set(['ResourceNotFound', 'ResourceGroupNotFound', 'ParentResourceNotFound', 'NotFound']);
const BUSY = new Set([
  'AnotherOperationInProgress',
  'RetryableError',
  'RetryableErrorDueToAnotherOperation',
  'ReferencedResourceNotProvisioned',
  'CanceledAndSupersededDueToAnotherOperation',
]);

interface ArmError {
  code?: string;
  message?: string;
  details?: ArmError[];
}

/** Raw JSON to and from ARM: the SDK's serializers would drop the fields that they do not know. It never sleeps. */
export class ArmClient {
  readonly clock: Clock;
  readonly login: Login;
  readonly #http = new HttpClient();
  readonly #origin: string;
  readonly #send: Send;
  /** ARM keeps a bucket for each method. */
  readonly #throttledUntil = new Map<string, number>();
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
  async write({ method, id, body, etag, creates }: Write): Promise<string | undefined> {
    const condition: Record<string, string> = creates ? { 'if-none-match': '*' } : etag ? { 'if-match': etag } : {};
    const reply = await this.#call(method, this.#urlOf(id), condition, body);
    const operation = reply.headers['azure-asyncoperation'];
    if (this.#operations.size >= REMEMBERED_OPERATIONS) this.#operations.clear();
    if (typeof operation === 'string') this.#operations.set(id.toLowerCase(), operation);
    return creates ? id : undefined;
  }

  /** Why the last write to a resource failed, if this process started it. */
  async causeOfFailure(id: string): Promise<string | undefined> {
    const operation = this.#operations.get(id.toLowerCase());
    const reply = operation ? await this.#call('GET', this.#link(operation)).catch(() => undefined) : undefined;
    const error = errorIn(reply?.body);
    return error && describeError(error);
  }

  close(): void {
    this.#http.close();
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

  async #call(method: HttpRequest['method'], url: URL, headers = {}, body?: unknown): Promise<HttpReply> {
    const throttledUntil = this.#throttledUntil.get(method) ?? 0;
    if (throttledUntil > this.clock.now()) throw throttled(throttledUntil);
    const requireWindow = openWriteWindow(this.clock);
    for (let attempt = 1; ; attempt++) {
      const token = await this.login.token();
      if (method !== 'GET') requireWindow();
      const request = { peer: 'ARM', method, url, body, headers: { ...headers, authorization: `Bearer ${token}` } };
      const reply = await this.#send(request);
      if (reply.status < 300 && (method !== 'GET' || reply.body !== undefined)) return reply;
      if (reply.status !== 401 || attempt > 1) throw this.#errorOf(request, reply);
      this.login.forget(token);
    }
  }

  #errorOf(request: Pick<HttpRequest, 'method' | 'url'>, { status, headers, body }: HttpReply): RequestError {
    const error = errorIn(body);
    const codes = [error, ...(error?.details ?? [])].map((each) => each?.code ?? '');
    const now = this.clock.now();
    const waitMs = Number(headers['retry-after']) * SECOND || undefined;
    if (codes.some((code) => BUSY.has(code))) {
      const message = `Azure is busy with another operation, so ${describeRequest(request)} is sent again when that ends.`;
      return new RequestError(message, { kind: 'transient', status, retryAt: nextPoll(now + (waitMs ?? 0)) });
    }
    if (status === 429) {
      const until = now + (waitMs ?? DEFAULT_THROTTLE_MS);
      this.#throttledUntil.set(request.method, until);
      return throttled(until);
    }
    const failure = { ...failureOf(status), requestId: headers['x-ms-request-id']?.toString() };
    // Only ARM's own word proves absence, and only a failed precondition means that looking again will help.
    if (status === 404 && !ABSENT.has(error?.code ?? '')) failure.kind = 'transient';
    if (status === 409) failure.kind = 'rejected';
    const detail = error ? describeError(error) : 'the reply is not from ARM';
    const fix = status === 403 ? ' Give the identity the role that docs/azure.md lists.' : '';
    return new RequestError(`ARM answered ${status} to ${describeRequest(request)}: ${detail}${fix}`, failure);
  }
}

function throttled(until: number): RequestError {
  const message = 'ARM is throttling this identity. Requests go on at the time that it named.';
  return new RequestError(message, { kind: 'transient', status: 429, retryAt: nextPoll(until) });
}

function errorIn(body: unknown): ArmError | undefined {
  return (body as { error?: ArmError } | null | undefined)?.error;
}

function describeError({ code, message, details }: ArmError): string {
  return [`${code}: ${message}`, ...(details ?? []).map(describeError)].join(' ');
}

function apiVersionOf(id: string): string {
  // The network side of a uniform scale set is served under this version only.
  if (/\/virtualMachineScaleSets\/.*\/(networkInterfaces|publicIPAddresses)(\/|$)/i.test(id)) return '2018-10-01';
  if (/\/Microsoft\.Authorization\/permissions$/i.test(id)) return '2022-04-01';
  if (PROVIDER.test(id)) return '2021-04-01';
  return /\/providers\/Microsoft\.Compute\//i.test(id) ? '2025-04-01' : '2025-05-01';
}
