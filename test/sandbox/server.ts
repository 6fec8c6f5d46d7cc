import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import type { LoggedRequest } from '../support/servers.js';
import type { FaultInjector } from './faults.js';
import { Refusal, type Reply, type Request } from './router.js';

/** The status logged for a request that was dropped or stalled. A lost reply is logged with its real status. */
export const UNANSWERED = 0;

export interface ServerOptions {
  service: string;
  /** Synchronous, so that each request is atomic. */
  handle(request: Request): Reply;
  /** The services of one cloud share their faults and their log. */
  faults: FaultInjector;
  log: LoggedRequest[];
  /** Added to every reply, injected ones included. */
  replyHeaders?(): Record<string, string>;
  /** What faults and the log see as the path, for APIs that name the operation somewhere else. */
  pathOf?(request: Request): string;
  tls?: Pick<https.ServerOptions, 'cert' | 'key' | 'ca' | 'requestCert'>;
  gzipAboveBytes?: number;
}

export interface LoopbackServer {
  url: string;
  /** Cuts every connection and refuses new ones. */
  close(this: void): Promise<void>;
  /** Listens again on the same port. */
  reopen(this: void): Promise<void>;
}

/** By port, for the fault campaign, which reaches the simulators without a socket. */
export const serversByPort = new Map<number, ServerOptions>();

export async function startServer(options: ServerOptions): Promise<LoopbackServer> {
  const server = options.tls ? https.createServer(options.tls) : http.createServer();
  // Idle connections stay open: closing them on a timer would race with the client's next request.
  server.keepAliveTimeout = 0;
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });

  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  serversByPort.set(port, options);
  const url = `${options.tls ? 'https' : 'http'}://127.0.0.1:${port}`;

  server.on('request', (incoming: http.IncomingMessage, response: http.ServerResponse) => {
    readRequest(options.service, url, incoming)
      .then(
        (request) => serve(options, request, response),
        () => void response.destroy(),
      )
      .catch((error: unknown) => {
        // Printed as well, because the client under test may take a 500 for an outage and quietly retry.
        console.error(`The ${options.service} simulator failed on ${incoming.method} ${incoming.url}`, error);
        response.writeHead(500).end(String(error));
      });
  });

  return {
    url,
    async close() {
      serversByPort.delete(port);
      if (!server.listening) return;
      const closed = once(server.close(), 'close');
      for (const socket of sockets) socket.destroy();
      await closed;
    },
    async reopen() {
      serversByPort.set(port, options);
      if (!server.listening) await once(server.listen(port, '127.0.0.1'), 'listening');
    },
  };
}

async function readRequest(service: string, origin: string, incoming: http.IncomingMessage): Promise<Request> {
  const { method = 'GET', url: path = '/', headers } = incoming;
  const body = parseBody(await text(incoming));
  return { service, method, path, url: new URL(origin + path), agent: headers['user-agent'] ?? '', headers, body };
}

export function parseBody(raw: string): unknown {
  try {
    return raw === '' ? undefined : JSON.parse(raw);
  } catch {
    return raw;
  }
}

async function serve(options: ServerOptions, request: Request, response: http.ServerResponse): Promise<void> {
  const { service, method, agent, body } = request;
  const path = options.pathOf?.(request) ?? request.path;
  const log = (status: number) => options.log.push({ service, method, path, agent, status });
  const effect = await options.faults.trigger({ service, method, path, agent, body });

  if (effect === 'drop' || effect === 'stall') {
    log(UNANSWERED);
    if (effect === 'drop') response.destroy();
    return;
  }
  let reply = typeof effect === 'object' && 'status' in effect ? effect : execute(options, request);
  if (typeof effect === 'object' && 'rewrite' in effect && reply.status < 400 && reply.body !== undefined) {
    // A copy, so that a rewrite in place cannot reach the simulator's state.
    reply = { ...reply, body: effect.rewrite(JSON.parse(JSON.stringify(reply.body))) };
  }
  log(reply.status);
  if (effect === 'lose-reply') response.destroy();
  else send(options, request, reply, response);
}

export function execute(options: ServerOptions, request: Request): Reply {
  try {
    return options.handle(request);
  } catch (error) {
    if (error instanceof Refusal) return error.reply;
    throw error;
  }
}

function send(options: ServerOptions, request: Request, reply: Reply, response: http.ServerResponse): void {
  const { status, body = '' } = reply;
  let payload: Buffer = Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  if (payload.length > 0)
    response.setHeader('content-type', typeof body === 'string' ? 'text/plain' : 'application/json');
  if (payload.length > (options.gzipAboveBytes ?? Infinity) && request.headers['accept-encoding']?.includes('gzip')) {
    payload = gzipSync(payload, { level: 1 });
    response.setHeader('content-encoding', 'gzip');
  }
  for (const [name, value] of Object.entries({ ...options.replyHeaders?.(), ...reply.headers })) {
    response.setHeader(name, value);
  }
  response.statusCode = status;
  if (!reply.stream) return void response.end(payload);
  response.flushHeaders();
  pipeline(reply.stream, response, () => undefined);
}
