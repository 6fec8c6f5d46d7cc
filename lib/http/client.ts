import http from 'node:http';
import https from 'node:https';
import type { PeerCertificate, SecureContext } from 'node:tls';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { formatDuration } from '../model/duration.js';
import { codeOf, type FailureKind, messageOf, RequestError, type RequestFailure } from '../model/errors.js';
import { USER_AGENT } from '../model/version.js';
import { type Agents, keepAliveAgents } from './agents.js';
import { parseJson } from './json.js';
import { withoutSecretsOf } from './redact.js';

export interface TlsOptions {
  ca?: string;
  cert?: string;
  key?: string;
  servername?: string;
  rejectUnauthorized?: boolean;
  checkServerIdentity?: (host: string, certificate: PeerCertificate) => Error | undefined;
  /** In place of `ca`, where a long list would be parsed again for each connection. */
  secureContext?: SecureContext;
}

export interface HttpRequest {
  /** Who is being called, for errors. */
  peer: string;
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  url: URL;
  headers?: Record<string, string | string[]>;
  /** Sent as JSON, or as it is if it is a Buffer. */
  body?: unknown;
  tls?: TlsOptions;
  /** In place of the environment's. */
  proxy?: string;
  /** For the whole exchange, the reply's body included. */
  timeoutMs: number;
}

export interface HttpReply {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Undefined unless the reply is JSON. */
  body: unknown;
}

/** So that one broken server cannot take the memory that other clusters' reconciles share. */
const MAX_REPLY_BYTES = 128 * 2 ** 20;
const GATEWAY_FAILURES = new Set([502, 503, 504]);

/** JSON over keep-alive connections. It never follows a redirect, so credentials go only where they were sent. */
export class HttpClient {
  readonly #agents = new Map<string | undefined, Agents>();
  #closed = false;

  /** Resolves on any answer, whatever its status. */
  async send(request: HttpRequest): Promise<HttpReply> {
    const signal = AbortSignal.timeout(request.timeoutMs);
    for (;;) {
      const attempt = { connected: false, reused: false };
      try {
        return await replyOf(request, await this.#open(request, signal, attempt));
      } catch (error) {
        // The server may have closed an idle connection just as we reused it.
        if (request.method === 'GET' && attempt.reused && codeOf(error) === 'ECONNRESET' && !this.#closed) continue;
        const cause = signal.aborted ? `no answer within ${formatDuration(request.timeoutMs)}` : messageOf(error);
        const failure = { kind: 'transient', mayBeInFlight: attempt.connected, systemCode: codeOf(error) } as const;
        throw new RequestError(
          `${request.peer} at ${request.url.origin} failed on ${describeRequest(request)}: ${cause}`,
          failure,
        );
      }
    }
  }

  /** For a reply that comes as one JSON document a line. It has `lines` if it is a success, and otherwise its `body`. */
  async stream(request: HttpRequest, stop: AbortSignal): Promise<HttpReply & { lines?: AsyncIterable<unknown> }> {
    const plain = { ...request, headers: { ...request.headers, 'accept-encoding': 'identity' } };
    const ending = new AbortController();
    const end = (): void => ending.abort();
    const timer = setTimeout(end, request.timeoutMs).unref();
    stop.addEventListener('abort', end);
    const release = (): void => {
      clearTimeout(timer);
      stop.removeEventListener('abort', end);
    };
    try {
      stop.throwIfAborted();
      const response = await this.#open(plain, ending.signal, { connected: false, reused: false });
      response.once('close', release);
      const { statusCode: status = 0, headers } = response;
      return status < 300
        ? { status, headers, body: undefined, lines: jsonLines(response) }
        : await replyOf(request, response);
    } catch (error) {
      release();
      throw error;
    }
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  close(): void {
    this.#closed = true;
    for (const agent of [...this.#agents.values()].flatMap(({ httpAgent, httpsAgent }) => [httpAgent, httpsAgent]))
      agent.destroy();
  }

  #agentsFor(proxy: string | undefined): Agents {
    const agents = this.#agents.get(proxy) ?? keepAliveAgents(proxy === undefined ? undefined : new URL(proxy));
    this.#agents.set(proxy, agents);
    return agents;
  }

  async #open(
    request: HttpRequest,
    signal: AbortSignal,
    attempt: { connected: boolean; reused: boolean },
  ): Promise<http.IncomingMessage> {
    if (this.#closed) throw new Error('Outrigger is stopping');
    const { method, url, body, tls } = request;
    const secure = url.protocol === 'https:';
    const payload = body === undefined || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const headers = {
      accept: 'application/json',
      'accept-encoding': 'gzip',
      'user-agent': USER_AGENT,
      // Node sends no length with a DELETE by itself, and a server would then miss the body's preconditions.
      ...(payload === undefined
        ? {}
        : { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) }),
      ...request.headers,
    };
    return new Promise<http.IncomingMessage>((resolve, reject) => {
      const agent = this.#agentsFor(request.proxy)[secure ? 'httpsAgent' : 'httpAgent'];
      const outgoing = (secure ? https : http).request(url, { ...tls, method, headers, agent, signal }, resolve);
      outgoing.on('error', reject).on('socket', (socket) => {
        attempt.reused = attempt.connected = outgoing.reusedSocket;
        if (!attempt.reused) socket.once(secure ? 'secureConnect' : 'connect', () => (attempt.connected = true));
      });
      outgoing.end(payload);
    });
  }
}

async function replyOf(request: HttpRequest, response: http.IncomingMessage): Promise<HttpReply> {
  const { statusCode: status = 0 } = response;
  const reply = parseJson((await bytesOf(response)).toString());
  return { status, headers: response.headers, body: status < 300 ? reply : withoutSecretsOf(request, reply) };
}

/** Unlike `readline`, it bounds a line, and fails if the connection is cut. */
async function* jsonLines(response: http.IncomingMessage): AsyncIterable<unknown> {
  let unfinished = '';
  for await (const part of response.setEncoding('utf8') as AsyncIterable<string>) {
    const [first, ...rest] = part.split('\n');
    const lines = [unfinished + first, ...rest];
    unfinished = lines.pop() ?? '';
    if (unfinished.length > MAX_REPLY_BYTES) throw new Error(`a line of its reply is over ${MAX_REPLY_BYTES} bytes`);
    for (const line of lines) yield parseJson(line);
  }
}

async function bytesOf(response: http.IncomingMessage): Promise<Buffer> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of response as AsyncIterable<Buffer>) {
    size += part.length;
    if (size > MAX_REPLY_BYTES) throw new Error(`its reply is over ${MAX_REPLY_BYTES} bytes`);
    parts.push(part);
  }
  const bytes = Buffer.concat(parts, size);
  const isZipped = response.headers['content-encoding'] === 'gzip';
  return isZipped ? promisify(gunzip)(bytes, { maxOutputLength: MAX_REPLY_BYTES }) : bytes;
}

export function describeRequest({ method, url }: Pick<HttpRequest, 'method' | 'url'>): string {
  return `${method} ${url.pathname}`;
}

/** What a status means wherever an API gives it no meaning of its own. */
export function failureOf(status: number): RequestFailure {
  return { kind: kindOf(status), status, mayBeInFlight: GATEWAY_FAILURES.has(status) };
}

function kindOf(status: number): FailureKind {
  if (status === 401 || status === 403) return 'denied';
  if (status === 404) return 'not-found';
  if (status === 409 || status === 412) return 'conflict';
  return status >= 500 || status === 429 || status === 408 ? 'transient' : 'rejected';
}
