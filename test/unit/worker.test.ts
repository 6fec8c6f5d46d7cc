import { setTimeout } from 'node:timers/promises';
import { expect, jest, test } from '@jest/globals';
import type { Engine } from '../../lib/engine/context.js';
import { systemClock as clock } from '../../lib/runtime/clock.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { MemoryQueue } from '../../lib/runtime/embedded/memory-queue.js';
import { localProcesses as processes } from '../../lib/runtime/embedded/processes.js';
import { startWorker } from '../../lib/runtime/embedded/worker.js';
import { closing } from '../support/closing.js';
import { temporaryFolder } from '../support/project-copy.js';
import { until } from '../support/watching.js';

test('requests for a running work queue become one reconcile when it ends, and hold up no other cluster', async () => {
  const queue = new MemoryQueue(clock);
  const send = jest.spyOn(queue, 'send');
  const begun: string[] = [];
  let finishSlow = () => {};
  const slow = new Promise<void>((resolve) => (finishSlow = resolve));
  async function cluster(name: string) {
    begun.push(name);
    if (name === 'slow') await slow;
  }
  const engine = {
    store: new FileStore(closing(temporaryFolder('worker')).folder),
    queue,
    clock,
    processes,
    cluster,
    report() {},
  };
  const worker = startWorker(engine as unknown as Engine, queue);
  const wake = (name: string) => queue.send([{ cluster: name, lane: 'nodes', at: clock.now() }]);

  await wake('slow');
  await until(() => begun.length === 1);
  for (const name of ['slow', 'slow', 'other']) await wake(name).then(() => setTimeout(5));
  await until(() => begun.length === 2);
  finishSlow();
  await until(() => begun.length === 3);
  await worker.stop();

  expect(begun).toEqual(['slow', 'other', 'slow']);
  expect(send.mock.calls.filter(([requests, delayMs]) => requests.length > 0 && delayMs)).toEqual([]);
  expect(queue.nextDueAt).toBeUndefined();
});
