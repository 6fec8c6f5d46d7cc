import { EventEmitter } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { syncBuiltinESMExports } from 'node:module';
import { Readable } from 'node:stream';
import type { Reply, Request } from '../sandbox/router.js';
import { execute, parseBody, type ServerOptions, serversByPort } from '../sandbox/server.js';
import { isWrite } from '../support/aws/actions.js';
import { simulation } from './simulation.js';

/** By `host:port`, the servers that stand in for a Node's own. No socket is opened to them either. */
export const serversByHost = new Map<string, ServerOptions>();

/** Hands each HTTP request straight to its simulator. The product's clients and the SDKs above it are the real ones. */
export function bypassSockets(): void {
  for (const module of [http, https]) {
    const protocol = module === http ? 'http' : 'https';
    const request = (...given) => {
      const [options, onResponse] = given.slice(-2);
      const url = given.length > 2 ? given[0] : new URL(`${protocol}://${options.host}:${options.port}${options.path}`);
      return new Outgoing(url, options).once('response', onResponse);
    };
    Object.assign(module, { request });
  }
  syncBuiltinESMExports();
}

class Outgoing extends EventEmitter {
  constructor(
    private readonly url: URL,
    private readonly options: { method: string; headers: Record<string, string> },
  ) {
    super();
  }

  setTimeout(): void {}

  destroy(): void {}

  end(payload: string | Buffer = ''): void {
    const { url, options } = this;
    const server = url.hostname === '127.0.0.1' ? serversByPort.get(Number(url.port)) : serversByHost.get(url.host);
    if (!server) throw new Error(`No simulator is at ${url.host}`);
    const { service } = server;
    const { method } = options;
    const headers: Record<string, string> = {};
    for (const [name, value] of Object.entries(options.headers)) headers[name.toLowerCase()] = value;
    const text = payload.toString();
    const body = service === 'aws' ? text : parseBody(text);
    const path = url.pathname + url.search;
    const request: Request = { service, method, path, url, agent: headers['user-agent'] ?? '', headers, body };
    const socket = new EventEmitter();
    this.emit('socket', socket);
    for (const event of ['connect', 'secureConnect']) socket.emit(event);

    const run = (): Reply => {
      const reply = execute(server, request);
      const answer = typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body);
      return { ...reply, headers: { ...server.replyHeaders?.(), ...reply.headers }, body: answer };
    };
    if (!simulation.running) return this.respond(run());
    const action = server.pathOf?.(request);
    simulation.send({
      peer: service === 'kubernetes' ? service : 'cloud',
      label: action ?? `${method} ${path}`,
      body: text,
      isWrite: action ? isWrite(action) : method !== 'GET' && !['keystone', 'login'].includes(service),
      execute: run,
      answer: (reply) => this.respond(reply as Reply),
      refuse: (status) => this.respond({ status, body: '', headers: status === 429 ? { 'retry-after': '1' } : {} }),
      cut: () => this.emit('error', Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' })),
    });
  }

  private respond({ status, body = '', headers: given = {} }: Reply): void {
    const headers = Object.fromEntries(Object.entries(given).map(([name, value]) => [name.toLowerCase(), value]));
    const response = new Readable({ read() {} });
    response.push(body);
    response.push(null);
    this.emit('response', Object.assign(response, { statusCode: status, headers }));
  }
}
