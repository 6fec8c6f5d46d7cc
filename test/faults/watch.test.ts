import { expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { startWatching, until } from '../support/watching.js';

const isNodeWatch = ({ path }: { path: string }) => path.startsWith('/api/v1/nodes?watch');
const status = (code: number, message: string) => ({ kind: 'Status', code, message });

test.each([
  ['a 410', { status: 200, body: `${JSON.stringify({ type: 'ERROR', object: status(410, 'too old') })}\n` }],
  ["a proxy's page", { status: 200, body: '<html>\n' }],
  ['a 429', { status: 429, body: status(429, 'later') }],
])('after %s, it starts afresh and has the cluster looked at, without a warning', async (_, effect) => {
  const { kubernetes } = (await sandboxWorld()).rig;
  kubernetes.faults.add({ match: isNodeWatch, times: 2, effect });
  const { wakes, warnings } = await startWatching(kubernetes, MINUTE);

  await wakes('nodes');

  await until(() => kubernetes.requests().filter(isNodeWatch).length === 3);
  expect(warnings).toEqual([]);
  expect(kubernetes.requests().filter(({ path }) => path.includes('certificatesigningrequests'))).toEqual([]);
});

test('it goes on from where the server ended a watch, and stops when its cluster is removed', async () => {
  const world = await sandboxWorld();
  const { kubernetes } = world.rig;
  const { metadata } = await world.kubectl.createNode('a');
  const { watcher } = await startWatching(kubernetes, 1000);
  const starts = () =>
    kubernetes.requests().flatMap(({ path }) => (isNodeWatch({ path }) ? /resourceVersion=(\d+)/.exec(path)![1] : []));

  await until(() => starts().includes(metadata.resourceVersion));

  watcher.follow([]);
  const before = starts().length;
  await new Promise((resolve) => setTimeout(resolve, 1300));
  expect(starts()).toHaveLength(before);
});

const DISABLED = status(500, 'a storage feature is disabled');

test.each([
  ['accepted and then fails', { status: 200, body: `${JSON.stringify({ type: 'ERROR', object: DISABLED })}\n` }],
  ['refused', { status: 500, body: DISABLED }],
])('if every watch is %s, it warns once with the cause', async (_, effect) => {
  const { kubernetes } = (await sandboxWorld()).rig;
  kubernetes.faults.add({ match: isNodeWatch, times: 4, effect });
  const { warnings } = await startWatching(kubernetes, MINUTE);

  await until(() => kubernetes.requests().filter(isNodeWatch).length === 5);

  expect(warnings).toEqual([expect.stringMatching(/500.*a storage feature is disabled. .* change to nodes waits/)]);
});

test('without the right to watch, it warns once with the fix', async () => {
  const { kubernetes } = (await sandboxWorld()).rig;
  kubernetes.faults.add({ match: isNodeWatch, times: 3, effect: { status: 403, body: status(403, 'forbidden') } });
  const { wakes, warnings } = await startWatching(kubernetes, MINUTE);

  await wakes('nodes');

  expect(warnings).toEqual([expect.stringMatching(/403 .* change to nodes waits .*"outrigger manifests --watch"/)]);
  expect(kubernetes.requests().filter(({ path }) => path.startsWith('/api/v1/nodes?limit'))).toHaveLength(1);
});
