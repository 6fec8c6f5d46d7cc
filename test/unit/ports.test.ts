import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import type { ReconcileRequest } from '../../lib/model/work-queue.js';
import { USER_AGENT } from '../../lib/model/version.js';
import { ScratchStore } from '../../lib/operations/scratch-store.js';
import { systemClock } from '../../lib/runtime/clock.js';
import { DynamoStore } from '../../lib/runtime/deployed/dynamo-store.js';
import { SecretsManager } from '../../lib/runtime/deployed/secrets-manager.js';
import { SqsQueue } from '../../lib/runtime/deployed/sqs-queue.js';
import { FileSecrets } from '../../lib/runtime/embedded/file-secrets.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { MemoryQueue } from '../../lib/runtime/embedded/memory-queue.js';
import { startAwsServices } from '../support/aws-services.js';
import { closing } from '../support/closing.js';
import { recordOutgoing } from '../support/outgoing.js';
import { secretsContract, storeContract } from '../support/port-contracts.js';

function embedded() {
  const folder = mkdtempSync(join(tmpdir(), 'outrigger-'));
  closing({ close: () => rmSync(folder, { recursive: true }) });
  const queue = new MemoryQueue(systemClock);
  return {
    store: new FileStore(folder),
    secrets: new FileSecrets(folder),
    queue,
    receive: async () => queue.takeDue(),
  };
}

async function deployed() {
  const aws = closing(await startAwsServices());
  return {
    store: new DynamoStore(aws.table, { endpoint: aws.dynamoUrl }),
    secrets: new SecretsManager('outrigger/test/', { endpoint: aws.secrets.url }),
    queue: new SqsQueue(aws.queueUrl, aws.sqsUrl),
    receive: async (): Promise<ReconcileRequest[]> => (await aws.receive()).map(({ body }) => JSON.parse(body)),
  };
}

const key = { partition: 'cluster/a b', id: 'lane/nodes' };

describe.each([
  ['files', async () => embedded().store],
  ['DynamoDB', async () => (await deployed()).store],
  ['the scratch store of a dry run', async () => new ScratchStore(embedded().store)],
])('the store in %s', (_, open) => {
  storeContract(open);
});

describe.each([
  ['embedded', async () => embedded()],
  ['deployed', deployed],
])('%s', (_, open) => {
  test('the queue delivers every hint, however many', async () => {
    const { queue, receive } = await open();
    const hints = Array.from({ length: 25 }, (_, index): ReconcileRequest => ({
      cluster: `c${index}`,
      lane: 'nodes',
      at: index,
    }));
    await queue.send([]);
    await queue.send(hints);
    expect((await receive()).toSorted((left, right) => left.at - right.at)).toEqual(hints);
    expect(await receive()).toEqual([]);
  });

  test('the queue holds a delayed hint back', async () => {
    const { queue, receive } = await open();
    const hint: ReconcileRequest = { cluster: 'c', lane: 'services', at: 1 };
    await queue.send([{ ...hint, cluster: 'much later' }], 60_000);
    const sentAt = Date.now();
    await queue.send([hint], 300);
    let received = await receive();
    for (; received.length === 0; received = await receive()) await setTimeout(20);
    expect(received).toEqual([hint]);
    expect(Date.now() - sentAt).toBeGreaterThanOrEqual(300);
  });

  secretsContract(async () => (await open()).secrets);
});

test('DynamoDB is asked again for the keys that it hands back', async () => {
  const { store } = await deployed();
  // One answer holds only so many bytes.
  const keys = Array.from({ length: 50 }, (_, index) => ({ partition: `p${index}`, id: 'r' }));
  for (const each of keys) await store.put(each, 'z'.repeat(390_000), undefined);
  const { result, requests } = await recordOutgoing(() => store.getMany(keys));
  expect([result.filter(Boolean).length, requests.length > 1]).toEqual([50, true]);
});

test("requests to the deployment's own services carry our User-Agent", async () => {
  const { store, queue, secrets } = await deployed();
  const { requests } = await recordOutgoing(() =>
    Promise.all([store.get(key), queue.send([{ cluster: 'c', lane: 'nodes', at: 0 }]), secrets.get('a')]),
  );
  expect(requests.map(({ agent }) => agent)).toEqual(
    Array.from({ length: 3 }, () => expect.stringContaining(USER_AGENT)),
  );
});
