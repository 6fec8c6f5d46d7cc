import type { Reporter } from '../model/activity.js';
import { type Clock, SECOND } from '../model/clock.js';
import { messageOf } from '../model/errors.js';
import { requestsFor, type WorkQueue } from '../model/work-queue.js';
import type { Queue } from '../model/ports.js';
import { readAdmissionReview } from '../triggers/admission.js';
import { workQueuesOfAuditBatch } from '../triggers/audit.js';
import { EXPECTED_CLOUD_EVENTS, workQueuesOfCloudEvents } from '../triggers/cloud-events.js';
import { parseJson } from './json.js';
import { excessOf, TOO_LARGE } from './limits.js';
import { isKnownToken } from './tokens.js';
import type { ControllerDefinition } from '../model/definition.js';

/** Admission comes before the write is stored, so its reconcile request is stamped and delivered this much later. */
const ADMISSION_LEAD_MS = SECOND;

export interface WebhookRequest {
  method: string;
  /** Still percent-encoded, and without the query. */
  path: string;
  /** With lower-case names. */
  headers: Record<string, string | undefined>;
  /** Called only once the token is accepted. Resolves to undefined if the body is too large. */
  readBody: () => Promise<string | undefined>;
}

export interface WebhookReply {
  status: number;
  headers?: Record<string, string>;
  body: object;
  /** Why it is refused. */
  error?: string;
}

/** A cluster that events are sent for. */
export interface Recipient {
  tokenDigests: string[];
  controllers: readonly ControllerDefinition[];
}

export interface WebhookPorts {
  queue: Queue;
  clock: Clock;
  report: Reporter;
  /** Undefined for an unknown cluster. */
  recipient: (cluster: string) => Promise<Recipient | undefined>;
  /** Told of each request that was its sender's fault. `cluster` is given only if it is registered. */
  onRefusal: (status: number, why: string, cluster?: string) => void;
  /** False while a replica is cut off from its database. */
  isReady?: () => boolean;
}

interface Delivery {
  body: unknown;
  headers: WebhookRequest['headers'];
  controllers: Recipient['controllers'];
  /** Resolves to false if the reconcile requests could not be queued. */
  wake: (workQueues: readonly WorkQueue[], leadMs?: number) => Promise<boolean>;
}

const TRY_AGAIN = refusal(503, 'The event could not be queued. Send it again.');
const ROUTES = new Map<string, (delivery: Delivery) => Promise<WebhookReply>>([
  [
    'audit',
    ({ body, controllers, wake }) =>
      acknowledge(workQueuesOfAuditBatch(body, controllers), wake, 'an audit.k8s.io EventList'),
  ],
  [
    'cloudevents',
    ({ body, headers, controllers, wake }) =>
      acknowledge(workQueuesOfCloudEvents(body, headers, controllers), wake, EXPECTED_CLOUD_EVENTS),
  ],
  ['admission', admit],
]);

export async function handleWebhook(request: WebhookRequest, ports: WebhookPorts): Promise<WebhookReply> {
  let registered: string | undefined;
  async function recipient(cluster: string): Promise<Recipient | undefined> {
    const found = await ports.recipient(cluster);
    if (found) registered = cluster;
    return found;
  }
  const reply = await answer(request, { ...ports, recipient });
  if (reply.error !== undefined && reply.status < 500) ports.onRefusal(reply.status, reply.error, registered);
  return reply;
}

async function answer(request: WebhookRequest, ports: WebhookPorts): Promise<WebhookReply> {
  const { method, path, headers } = request;
  if (path === '/healthz') return method === 'GET' || method === 'HEAD' ? health(ports) : wrongMethod('GET');
  const [name = '', cluster, pathToken, ...extra] = segmentsOf(path);
  const route = ROUTES.get(name);
  if (!route || !cluster || extra.length > 0) {
    return refusal(
      404,
      'The routes are /audit/<cluster>, /admission/<cluster>/<token>, /cloudevents/<cluster>/<token> and /healthz.',
    );
  }
  const isHandshake = name === 'cloudevents' && method === 'OPTIONS';
  if (method !== 'POST' && !isHandshake) return wrongMethod('POST');

  const fail = (error: unknown): false => {
    ports.report({ type: 'error', cluster, message: `An event on /${name} was not queued: ${messageOf(error)}` });
    return false;
  };
  const token = name === 'audit' ? /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] : pathToken;
  const recipient = token ? await ports.recipient(cluster).catch(fail) : undefined;
  if (recipient === false) return TRY_AGAIN;
  if (!token || !recipient || !isKnownToken(token, recipient.tokenDigests))
    return refusal(401, "The token is missing, or is not this cluster's.");
  if (isHandshake) return handshake(headers['webhook-request-origin']);

  const text = await request.readBody();
  const excess = text === undefined ? TOO_LARGE : excessOf(text);
  if (excess) return refusal(413, excess);
  const wake: Delivery['wake'] = (workQueues, leadMs = 0) =>
    ports.queue.send(requestsFor(cluster, workQueues, ports.clock.now() + leadMs), leadMs).then(() => true, fail);
  return route({ body: parseJson(text ?? ''), headers, controllers: recipient.controllers, wake });
}

/** Anyone may ask, so it does not say where the database is. */
function health({ isReady }: WebhookPorts): WebhookReply {
  if (isReady?.() !== false) return { status: 200, body: { status: 'ok' } };
  const error = 'The database cannot be used, so nothing is written. The log says why.';
  return { status: 503, body: { status: 'unavailable', error } };
}

async function acknowledge(
  workQueues: readonly WorkQueue[] | undefined,
  wake: Delivery['wake'],
  expected: string,
): Promise<WebhookReply> {
  if (!workQueues) return refusal(400, `The body must be ${expected}, as JSON.`);
  return (await wake(workQueues)) ? { status: 200, body: { lanes: workQueues } } : TRY_AGAIN;
}

/** Allows even if the reconcile request is lost: the sweep makes up for that. */
async function admit({ body, controllers, wake }: Delivery): Promise<WebhookReply> {
  const review = readAdmissionReview(body, controllers);
  if (!review) return refusal(400, 'The body must be an admission.k8s.io AdmissionReview, as JSON.');
  await wake(review.workQueues, ADMISSION_LEAD_MS);
  return { status: 200, body: review.reply };
}

/** The abuse protection of CloudEvents' webhook specification, which Event Grid runs before it subscribes. */
function handshake(origin: string | undefined): WebhookReply {
  if (!origin) return refusal(400, 'The validation request must have a WebHook-Request-Origin header.');
  return {
    status: 200,
    headers: { allow: 'POST', 'webhook-allowed-origin': origin, 'webhook-allowed-rate': '*' },
    body: {},
  };
}

function segmentsOf(path: string): string[] {
  try {
    return path.split('/').filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

function wrongMethod(allow: string): WebhookReply {
  return { ...refusal(405, `Use ${allow}.`), headers: { allow } };
}

function refusal(status: number, error: string): WebhookReply {
  return { status, body: { error }, error };
}
