// One cluster: each test leaves both API servers running.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { API_PORT, type Failover, startFailover } from './failover-story.js';

/** Longer than a move takes when there is cause for one. */
const WATCH_MS = 45_000;

let failover: Failover;

beforeAll(async () => {
  failover = await startFailover('--api-probe-port', API_PORT, '--api-probe-interval', '5s');
});

afterAll(() => failover.close());

test('the address stays while our own path to every member is cut, and while every member fails', async () => {
  const { a, b } = failover;
  const before = await failover.floatingIp();

  await failover.withoutPath(async () => {
    await sleep(WATCH_MS);
    expect(await failover.kubectlWorks()).toBe(true);
  });
  await Promise.all([a, b].map(failover.killApiServer));
  await sleep(WATCH_MS);

  expect(await failover.floatingIp()).toEqual(before);
  for (const node of [a, b]) await failover.startApiServer(node);
});

test("kubectl works again after the holder's API server dies, and after the next holder's machine is powered off", async () => {
  const { cluster, a, b, address } = failover;

  await failover.killApiServer(a);

  expect(await failover.kubectlWorks()).toBe(false);
  await cluster.until('kubectl works', failover.kubectlWorks);
  await failover.startApiServer(a);
  const shows = async ({ name }) =>
    JSON.stringify((await cluster.kubectl.node(name)).status.addresses).includes(address);
  await cluster.until("the Nodes' addresses follow", async () => (await shows(b)) && !(await shows(a)));
  expect(await failover.floatingIp()).toMatchObject({ port_id: b.portId });

  await cluster.stopServer(b);

  await cluster.until('kubectl works', failover.kubectlWorks, 300_000);
  expect(await failover.floatingIp()).toMatchObject({ port_id: a.portId });
});
