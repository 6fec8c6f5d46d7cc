import { describeRequest, failureOf, type HttpReply, type HttpRequest } from '../../http/client.js';
import { RequestError, type RequestFailure } from '../../model/errors.js';

/** The `code` of a refused create of a load balancer, where one of its parts may be the cause. */
export const CREATE_REFUSED = 'LoadBalancerCreateRefused';
const OVER_QUOTA = 'OverQuota';
/** It comes with a 404, though nothing is gone. */
const NO_ROUTER = 'ExternalGatewayForFloatingIPNotFound';

/** Turns a failed reply of any OpenStack service into an error that says what to do. */
export function faultOf(
  request: Pick<HttpRequest, 'peer' | 'method' | 'url'>,
  { status, headers, body }: HttpReply,
): RequestError {
  const detail = detailOf(body);
  const code = (body as { NeutronError?: { type?: unknown } } | null | undefined)?.NeutronError?.type;
  const failure: RequestFailure = { ...failureOf(status), requestId: requestIdOf({ headers }) };
  if (code === OVER_QUOTA || code === NO_ROUTER) failure.kind = 'rejected';
  if (isRefusedCreate(request, status)) failure.code = CREATE_REFUSED;
  // Only the service's own answer proves that a resource is gone: a proxy's 404 does not.
  if (status === 404 && detail === undefined) failure.kind = 'transient';
  const said = (detail ?? 'the reply is not from an OpenStack API').replace(/\.$/, '');
  // Octavia gives no code, and answers 403 to a missing role too. Its text chooses the advice, and nothing else.
  const isQuota = code === undefined ? status < 500 && /quota/i.test(said) : code === OVER_QUOTA;
  const fix = isQuota ? ' Free some, or ask for a higher quota.' : fixFor(status);
  return new RequestError(`${request.peer} answered ${status} to ${describeRequest(request)}: ${said}.${fix}`, failure);
}

function isRefusedCreate({ method, url }: Pick<HttpRequest, 'method' | 'url'>, status: number): boolean {
  const isRefusal = (status >= 400 && status < 500) || status === 501;
  return isRefusal && method === 'POST' && url.pathname.endsWith('/loadbalancers');
}

function fixFor(status: number): string {
  if (status === 401) return ' Check the credentials in [Global].';
  return status === 403 ? " Check the login's project and roles." : '';
}

/** Octavia has `faultstring`, and like Barbican sometimes `description`. The others wrap a `message` in one key, whose name varies. */
function detailOf(body: unknown): string | undefined {
  if (typeof body !== 'object' || body === null) return undefined;
  const wrapped = Object.values(body).map((value: unknown) => (value as { message?: unknown } | null)?.message);
  const { faultstring, description } = body as Record<string, unknown>;
  const detail = [faultstring, description, ...wrapped].find((text) => typeof text === 'string');
  // Later lines and request IDs differ on each try, which would make one failure look like many.
  return detail?.split('\n')[0]?.replace(/\s*\(Request-ID: [^)]*\)/g, '');
}

export function requestIdOf({ headers }: Pick<HttpReply, 'headers'>): string | undefined {
  return headers['x-openstack-request-id']?.toString();
}
