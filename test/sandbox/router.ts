import type { Readable } from 'node:stream';
import type { IncomingHttpHeaders } from 'node:http';

export interface Request {
  service: string;
  method: string;
  /** With the query string. */
  path: string;
  url: URL;
  agent: string;
  headers: IncomingHttpHeaders;
  /** Parsed JSON; the raw text if it is not JSON; undefined if empty. */
  body: unknown;
}

export interface Reply {
  status: number;
  /** A string is sent as it is, anything else as JSON. */
  body?: unknown;
  /** In place of a body. */
  stream?: Readable;
  headers?: Record<string, string>;
}

/** Thrown anywhere inside a simulator to answer with an error. */
export class Refusal extends Error {
  constructor(readonly reply: Reply) {
    super(`${reply.status} ${JSON.stringify(reply.body)}`);
  }
}

/** A handler receives the path's `:parameters` in order. */
type Handler<Context> = (context: Context, ...parameters: string[]) => Reply;

export class Router<Context> {
  private readonly routes: { method: string; pattern: RegExp; handler: Handler<Context> }[] = [];

  constructor(private readonly refuse: (status: 404 | 405) => Refusal) {}

  /** `route` looks like `GET /pools/:pool/members`. The first route that matches wins. */
  on(route: string, handler: Handler<Context>): void {
    const [method = '', template = ''] = route.split(' ');
    const pattern = new RegExp(`^${template.replaceAll('.', '\\.').replace(/:\w+/g, '([^/]+)')}/?$`);
    this.routes.push({ method, pattern, handler });
  }

  dispatch(method: string, pathname: string, context: Context): Reply {
    const onPath = this.routes.filter(({ pattern }) => pattern.test(pathname));
    const route = onPath.find((candidate) => candidate.method === method);
    if (!route) throw this.refuse(onPath.length > 0 ? 405 : 404);
    return route.handler(context, ...route.pattern.exec(pathname)!.slice(1).map(decodeURIComponent));
  }
}
