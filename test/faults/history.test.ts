import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { HistoryRecorder } from '../../lib/engine/reconcile/history.js';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { type Cluster, DEFAULT_SETTINGS } from '../../lib/model/cluster.js';
import { RequestError } from '../../lib/model/errors.js';
import { DAY } from '../../lib/model/history.js';
import { PERMIT_EXPIRED } from '../../lib/model/permit.js';
import type { ChangeSummary } from '../../lib/model/plan.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { closing } from '../support/closing.js';
import { deploy } from '../support/deploy.js';
import { CLOUDS } from '../support/every-cloud.js';
import { simulateCloud } from '../support/stories.js';
import type { World } from '../support/world.js';

const history = async (world: World, ...flags: string[]) => (await world.run('history', ...flags)).json.changes;
const folderOf = ({ stateDir, clusterName }: World) => join(stateDir, 'records', `history%2F${clusterName}`);

/** Has `replace` stand in for the store's method where that is called on the history. */
function onHistory<Method extends 'put' | 'get' | 'list' | 'delete'>(method: Method, replace?: () => Promise<never>) {
  const original = Reflect.get(FileStore.prototype, method);
  const seen = { calls: 0, close: () => spy.mockRestore() };
  const spy = jest.spyOn(FileStore.prototype, method as 'get').mockImplementation(function (this: FileStore, ...args) {
    const isHistory = (args[0].partition ?? args[0]).startsWith('history/');
    if (isHistory) seen.calls++;
    return isHistory && replace ? replace() : Reflect.apply(original, this, args);
  });
  return closing(seen);
}

test.each(CLOUDS)('on %s, it has each write that was made or tried, also of a Service that is gone', async (name) => {
  const { cloud, world, kubectl, joinNode } = await simulateCloud(name);
  const node = await joinNode('a');
  await kubectl.createService('web');
  const match = cloud.isCreateOf['load balancer'];
  cloud.faults.add({ match, times: 1, effect: cloud.error(400, 'InvalidParameter', 'It broke') });
  cloud.faults.add({ match, times: 1, effect: 'lose-reply' });
  const made = (await world.run('sweep')).json.changes;
  made.push(...(await world.settle()).json.changes);
  await kubectl.deleteService('web');
  made.push(...(await world.settle()).json.changes);

  const all = await history(world);

  const sorted = (changes) =>
    changes
      .map(({ action, resource, owners, reason }) => JSON.stringify([action, resource, owners, reason]))
      .toSorted();
  expect(sorted(all.filter(({ outcome }) => outcome === 'made'))).toEqual(sorted(made));
  expect(all.map(({ at }) => at)).toEqual(all.map(({ at }) => at).toSorted());
  const ofService = await history(world, '--service', 'default/web');
  expect(ofService.filter(({ outcome }) => outcome !== 'made')).toMatchObject([
    { outcome: 'failed', controller: 'service', requestId: 'req-42', error: expect.stringContaining('It broke') },
    { outcome: 'unknown', controller: 'service' },
  ]);
  const ids = all.filter(({ outcome }) => outcome === 'made').map(({ requestId }) => requestId);
  expect([ids.includes(undefined), new Set(ids).size]).toEqual([false, ids.length]);
  const ofNode = await history(world, '--node', node.name);
  expect(new Set(ofNode.map(({ controller }) => controller))).toEqual(new Set(['cloud-node']));
  expect(await history(world, '--service', 'other/web')).toEqual([]);
});

test('it is read by period, costs an idle cluster nothing, and goes when it is old or its cluster is removed', async () => {
  const { world, kubectl, joinNode } = await simulateCloud('openstack');
  const deployment = await deploy(world, '--history-retention', '3d');
  const passDays = async (days: number) => {
    await world.clock.sleep(days * DAY);
    deployment.nextSweepAt = world.clock.now();
    await deployment.runFor(10 * SECOND);
  };
  const nodes = async (since: string) => [
    ...new Set((await history(world, '--since', since)).map(({ resource }) => resource.name)),
  ];
  const first = await joinNode('first');
  await passDays(0);
  await world.clock.sleep(2 * DAY);
  const second = await joinNode('second');
  await passDays(0);
  expect([await nodes('24h'), await nodes('30d')]).toEqual([[second.name], [first.name, second.name]]);

  const spies = (['get', 'list', 'put', 'delete'] as const).map((method) => onHistory(method));
  await deployment.runFor(6 * MINUTE);
  expect(spies.map(({ calls }) => calls)).toEqual([0, 0, 0, 0]);

  await passDays(2);
  expect(await nodes('30d')).toEqual([second.name]);
  await passDays(2);
  expect(readdirSync(folderOf(world))).toEqual([]);

  await kubectl.createService('web');
  await passDays(0);
  expect(readdirSync(folderOf(world))).not.toEqual([]);
  await world.cli(['cluster', 'remove', world.clusterName, '--state-dir', world.stateDir]);
  expect(readdirSync(folderOf(world))).toEqual([]);
});

test.each([
  ['refuses', () => Promise.reject(new Error('The disk is full')), /missing from the history: The disk is full/],
  ['never answers', () => new Promise<never>(() => {}), /missing from the history: the state store answers too slowly/],
])('a store that %s the history blocks no repair', async (_, replace, warning) => {
  const { world, kubectl, joinNode } = await simulateCloud('openstack');
  const node = await joinNode('a');
  onHistory('get', replace);

  const { stderr } = await world.settle();

  expect(stderr).toMatch(warning);
  expect((await kubectl.node(node.name)).spec.providerID).toBe(node.providerID);
});

test('a page that could not be saved at first is saved later, and a damaged one hides no other', async () => {
  const { world, kubectl, joinNode } = await simulateCloud('openstack');
  await joinNode('a');
  await kubectl.createService('web');
  const failing = onHistory('put', () => (failing.close(), Promise.reject(new Error('Not now'))));
  const { json, stderr } = await world.settle();
  expect([failing.calls, stderr.includes('history')]).toEqual([1, false]);
  const day = new Date(world.clock.now()).toISOString().slice(0, 10);
  writeFileSync(join(folderOf(world), `${day}T-damaged.json`), '{"revision":');

  expect(await world.run('history')).toMatchObject({
    code: 0,
    json: { unreadable: 1, changes: { length: json.changes.length } },
    stderr: expect.stringContaining('1 page of the history'),
  });
});

test('a cleanup is on record, a plan and a sweep that keeps no history are not, and bad flags name the fix', async () => {
  const { world, kubectl, joinNode } = await simulateCloud('openstack');
  await joinNode('a');
  await kubectl.createService('web');
  await world.run('plan');
  await world.settle('--history-retention', '0');
  expect(await history(world)).toEqual([]);

  await kubectl.deleteService('web');
  const cleanup = (...flags: string[]) => world.run('cleanup', '--service', 'default/web', ...flags);
  await cleanup('--confirm', (await cleanup()).json.confirm);

  expect(await history(world)).toContainEqual(
    expect.objectContaining({ action: 'delete', controller: 'cleanup', outcome: 'made' }),
  );
  const { stdout } = await world.cli(['history', ...world.clusterFlags, '--state-dir', world.stateDir]);
  expect(stdout).toMatch(/Z made: delete load balancer \S+\n {2}For Service default\/web, by the cleanup .* req-/);
  expect(await world.run('history', '--since', 'yesterday')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('such as 90m, 24h or 7d'),
  });
});

test("a cleanup's history goes when it is old, although no reconcile has ever written", async () => {
  const { world, kubectl, joinNode } = await simulateCloud('openstack');
  await joinNode('a');
  await kubectl.createService('web');
  await world.settle('--history-retention', '0');
  await kubectl.deleteService('web');
  const cleanup = (...flags: string[]) => world.run('cleanup', '--service', 'default/web', ...flags);
  await cleanup('--confirm', (await cleanup()).json.confirm);
  const pagesAfter = async (days: number) => {
    await world.clock.sleep(days * DAY);
    await world.run('sweep', '--mode', 'observe');
    return readdirSync(folderOf(world));
  };

  expect(await pagesAfter(29)).not.toEqual([]);
  expect(await pagesAfter(3)).toEqual([]);
});

test('a change whose permit ran out is on record only if one of its requests was sent', async () => {
  const { world } = await simulateCloud('openstack');
  const ports = { store: new FileStore(world.stateDir), clock: world.clock, report: () => undefined };
  const recorder = new HistoryRecorder(ports, { name: world.clusterName, settings: DEFAULT_SETTINGS } as Cluster);
  const move = (name: string): ChangeSummary => ({
    action: 'update',
    resource: { kind: 'API address', name },
    owners: [{ kind: 'Address', name, uid: name }],
    reason: 'its holder is down',
  });
  const expired = new RequestError('Too late', { kind: 'transient', code: PERMIT_EXPIRED });

  recorder.failed(move('untouched'), 'api-failover', expired, undefined);
  recorder.failed(move('tried'), 'api-failover', expired, 'req-1');
  await recorder.close();

  expect(await history(world)).toMatchObject([{ resource: { name: 'tried' }, outcome: 'failed', requestId: 'req-1' }]);
});
