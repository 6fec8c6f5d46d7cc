// What invokes a stage's functions, as far as its template has AWS do it.
import { once } from 'node:events';
import type http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { DeleteMessageCommand, ReceiveMessageCommand, type SQSClient } from '@aws-sdk/client-sqs';
import { ACCOUNT_ID, REGION } from '../../sandbox/aws/account.js';
import { functionUrlEvent, sampleEvent } from '../function-url.js';
import type { LambdaFunction } from './function.js';
import type { Stack } from './stack.js';

const POLL_MS = 100;

export interface Wiring {
  stack: Stack;
  invoke: (functionArn: string, event: unknown) => ReturnType<LambdaFunction['invoke']>;
}

function requirePermission(stack: Stack, wanted: Record<string, unknown>): void {
  const isGiven = stack
    .all('Lambda::Permission')
    .some((permission) => Object.entries(wanted).every(([key, value]) => permission[key] === value));
  if (!isGiven) throw new Error(`The template has no permission ${JSON.stringify(wanted)}`);
}

function deliver({ stack, invoke }: Wiring, rules: { Arn: string; State: string; Targets }[], event: unknown) {
  const invocations = rules
    .filter(({ State }) => State === 'ENABLED')
    .flatMap(({ Arn: SourceArn, Targets }) =>
      Targets.map(({ Arn }) => {
        requirePermission(stack, { FunctionName: Arn, Principal: 'events.amazonaws.com', SourceArn });
        return invoke(Arn, event);
      }),
    );
  return Promise.all(invocations);
}

/** A minute of the schedule. Resolves to the results of the functions that it invoked. */
export function tick(wiring: Wiring) {
  const rules = wiring.stack.all('Events::Rule').filter((rule) => rule.ScheduleExpression === 'rate(1 minute)');
  return deliver(wiring, rules, sampleEvent('schedule'));
}

function fits(value, pattern: object): boolean {
  return Object.entries(pattern).every(([key, wanted]) =>
    Array.isArray(wanted) ? wanted.includes(value?.[key]) : fits(value?.[key], wanted),
  );
}

/** An event goes to the bus of its own account and region, and to the stage's only if a rule there forwards it. */
export function putEvent(wiring: Wiring, event, { isForwarded = false } = {}) {
  const arrives = isForwarded || (event.account === ACCOUNT_ID && event.region === REGION);
  const matches = ({ EventPattern }) => EventPattern && fits(event, EventPattern);
  return deliver(wiring, arrives ? wiring.stack.all('Events::Rule').filter(matches) : [], event);
}

/** Lambda's poller, which works under the function's own role. Closing it throws what it met. */
export function pollQueue(
  { stack, invoke }: Wiring,
  { sqs, queueUrl: QueueUrl }: { sqs: SQSClient; queueUrl: string },
  authorize: (functionArn: string, access: { action: string; resource: string }) => boolean,
) {
  const [{ EventSourceArn, FunctionName, BatchSize }] = stack.all('Lambda::EventSourceMapping');
  for (const action of ['sqs:GetQueueAttributes', 'sqs:ReceiveMessage', 'sqs:DeleteMessage'])
    if (!authorize(FunctionName, { action, resource: EventSourceArn })) throw new Error(`The poller lacks ${action}`);
  if (EventSourceArn.split(':').at(-1) !== QueueUrl.split('/').at(-1)) throw new Error('Another queue is polled');
  const [sample] = sampleEvent('hint').Records;
  const stopped = new AbortController();

  async function poll() {
    const { Messages = [] } = await sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: BatchSize }));
    if (Messages.length === 0) return setTimeout(POLL_MS);
    const Records = Messages.map(({ MessageId, Body }) => ({ ...sample, messageId: MessageId, body: Body }));
    const { batchItemFailures } = await invoke(FunctionName, { Records });
    if (batchItemFailures.length > 0) throw new Error(`${batchItemFailures.length} hints were not served`);
    for (const { ReceiptHandle } of Messages) await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
  }
  const polling = (async () => {
    while (!stopped.signal.aborted) await poll();
  })();
  void polling.catch(() => {});
  return {
    close() {
      stopped.abort();
      return polling;
    },
  };
}

/** The function URL, on that port. `bodies` is what it was sent. */
export async function serveFunctionUrl({ stack, invoke }: Wiring, port: number, tls: https.ServerOptions) {
  const [{ TargetFunctionArn: FunctionName }] = stack.all('Lambda::Url');
  for (const Action of ['lambda:InvokeFunctionUrl', 'lambda:InvokeFunction'])
    requirePermission(stack, { FunctionName, Principal: '*', Action });
  const bodies: string[] = [];
  async function forward(request: http.IncomingMessage, response: http.ServerResponse) {
    const body = await text(request);
    bodies.push(body);
    const headers = request.headers as Record<string, string>;
    const reply = await invoke(
      FunctionName,
      functionUrlEvent(request.method!, request.url!.split('?')[0]!, body, headers),
    );
    response.writeHead(reply.statusCode, reply.headers).end(reply.body);
  }
  const server = https.createServer(
    tls,
    (request, response) => void forward(request, response).catch(() => response.writeHead(502).end()),
  );
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return { bodies, close: () => server.close().closeAllConnections() };
}
