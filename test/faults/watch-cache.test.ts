import { expect, test } from '@jest/globals';
import { runWorkQueue } from '../../lib/engine/reconcile/work-queue.js';
import { WorkQueueLock } from '../../lib/engine/state/lock.js';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { NODES, SERVICES } from '../../lib/model/objects.js';
import { sweepCluster } from '../../lib/operations/sweep.js';
import { WatchCache } from '../../lib/runtime/embedded/watch-cache.js';
import { simulatedStage } from '../bench/simulated-stage.js';
import { closing } from '../support/closing.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { recordOutgoing } from '../support/outgoing.js';
import { startWatching, until } from '../support/watching.js';

const NARROW = ['192.0.2.0/24'];

/** A settled Service, and a cache that a list has borne out. Only the watches go by `path`. */
async function watchedWorld() {
  const world = await sandboxWorld({ buildMs: 0, updateMs: 0 });
  await world.joinNode('m');
  await world.kubectl.createService('web');
  const { engine, settings } = simulatedStage(new Map([['a', world]]), world.clock, () => {});
  // A resync lists, and falls due at a time of day.
  settings.fullReadIntervalMs = 1e6 * MINUTE;
  closing({ close: () => engine.disconnect() });
  const sweepElsewhere = async () => sweepCluster(engine, (await engine.cluster('a'))!, MINUTE);
  expect((await sweepElsewhere()).settled).toBe(true);
  const watching = await startWatching(world.rig.kubernetes, MINUTE);
  await watching.hasBegun();
  /** Resolves to the kinds that it listed. */
  async function reconcile(lane = 'services') {
    await world.clock.sleep(2 * SECOND);
    const request = { cluster: 'a', lane, at: world.clock.now() };
    const { requests } = await recordOutgoing(() => runWorkQueue({ ...engine, caches: watching.watcher }, request));
    const direct = requests.filter(({ host }) => host === new URL(world.rig.kubernetes.url).host);
    return direct.flatMap(({ path }) => /^\/api\/v1\/(nodes|services)\?limit/.exec(path)?.[1] ?? []);
  }
  expect(await reconcile()).toEqual(['services', 'nodes']);
  const narrow = () => world.kubectl.patchService('web', { spec: { loadBalancerSourceRanges: NARROW } });
  const allowed = async () => (await world.loadBalancer('web')).listeners[0].allowed_cidrs;
  return { world, engine, ...watching, reconcile, sweepElsewhere, narrow, allowed };
}

test('an edit is written with no list, while Nodes are judged only from a list', async () => {
  const { reconcile, narrow, wakes, allowed } = await watchedWorld();
  await narrow();
  await wakes('services');

  expect(await reconcile()).toEqual([]);

  expect(await allowed()).toEqual(NARROW);
  expect([await reconcile('nodes'), await reconcile('nodes')]).toEqual([['nodes'], ['nodes']]);
  expect(await reconcile()).toEqual([]);
});

test('a sweep or a webhook sees what a silent watch has missed, and no later reconcile undoes that', async () => {
  const { world, path, watcher, reconcile, narrow, allowed } = await watchedWorld();
  path.silence();
  await narrow();
  await watcher.listingQueue.send([{ cluster: 'a', lane: 'services', at: world.clock.now() }]);

  await reconcile();

  expect(await allowed()).toEqual(NARROW);
  expect(await reconcile()).toEqual(['services']);
  expect(await allowed()).toEqual(NARROW);
});

test('what another process has done is not undone from a cache that is behind', async () => {
  const { world, path, reconcile, sweepElsewhere, narrow, allowed } = await watchedWorld();
  path.silence();
  await narrow();
  await world.joinNode('b');
  await sweepElsewhere();

  await reconcile();
  await reconcile();

  expect(await allowed()).toEqual(NARROW);
  expect(await world.memberAddresses('web')).toHaveLength(2);
});

test('it lists after a reconcile that was cut short, which may have acted on newer objects', async () => {
  const { engine, reconcile } = await watchedWorld();
  const lock = new WorkQueueLock(engine, 'a', 'services');
  await lock.take();
  await lock.release();

  expect(await reconcile()).toEqual(['services', 'nodes']);
  expect(await reconcile()).toEqual([]);
});

test('a Node that another work queue has written is seen at once, although the watch is silent', async () => {
  const { world, path, reconcile } = await watchedWorld();
  path.silence();
  await world.joinNode('b');
  await reconcile('nodes');

  await reconcile();

  expect(await world.memberAddresses('web')).toHaveLength(2);
});

test('the cache and a list give the same fingerprints, whatever order the Nodes joined in', async () => {
  const { world, watcher, wakes, reconcile } = await watchedWorld();
  await world.joinNode('b');
  await wakes('services');
  await reconcile('nodes');
  await until(async () => (await reconcile()).length === 0);
  await reconcile();
  expect(await world.memberAddresses('web')).toHaveLength(2);
  const before = world.openstack.requests().length;

  watcher.expire('a');

  expect([await reconcile(), await reconcile()]).toEqual([['services', 'nodes'], []]);
  expect(world.openstack.requests().slice(before)).toEqual([]);
});

test.each([true, false])(
  "an orphan's address is released only if no Service asks for it (one does: %s)",
  async (asks) => {
    const { world, path, wakes, reconcile } = await watchedWorld();
    const loadBalancerIP = await world.kubectl.address('web');
    await world.kubectl.patchService('web', { metadata: { finalizers: null } });
    await wakes('services');
    await world.kubectl.deleteService('web');
    await wakes('services');
    await reconcile();
    path.silence();
    if (asks) await world.kubectl.createService('heir', { loadBalancerIP });
    await world.clock.sleep(31 * MINUTE);

    await reconcile();
    await reconcile();

    const { floatingips } = await world.tenant.neutron('GET', `/floatingips?floating_ip_address=${loadBalancerIP}`);
    expect(floatingips).toHaveLength(asks ? 1 : 0);
  },
);

test('it lists for as long as another controller may have acted since', async () => {
  const { world, reconcile } = await watchedWorld();
  await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', 'upstream', 15);
  await reconcile();

  expect(await reconcile()).toEqual(['services', 'nodes']);
});

test('a Service that is deleted from the cache goes, and its own writes are never read back stale', async () => {
  const { world, path, wakes, reconcile } = await watchedWorld();
  await world.kubectl.createService('kept');
  await wakes('services');
  await world.kubectl.deleteService('web');
  await wakes('services');
  path.silence();

  expect(await reconcile()).toEqual([]);
  expect(await reconcile()).toEqual(['services']);

  expect(await world.loadBalancers('web')).toEqual([]);
  expect(await world.loadBalancers('kept')).toHaveLength(1);
});

test('a cache is not read once its watch has failed, and is again after the next list', async () => {
  const { world, path, watcher, wakes, reconcile } = await watchedWorld();
  const turn = { clusterUid: await world.kubectl.clusterUid(), startedAt: world.clock.now() };
  const cacheOf = watcher.lend('a', { ...turn, follows: turn.startedAt });
  expect(cacheOf(NODES)!.read()).toHaveLength(1);
  path.isOpen = false;
  path.cut();
  await until(() => !cacheOf(NODES)!.read() && !cacheOf(SERVICES)!.read());
  expect(await reconcile()).toEqual(['services', 'nodes']);
  expect(await reconcile()).toEqual(['services', 'nodes']);

  path.isOpen = true;
  await wakes('nodes');

  await until(async () => (await reconcile()).length === 0);
});

const at = (uid: string, resourceVersion: string) => ({ metadata: { name: uid, uid, resourceVersion } });

test('a list counts only if it begins after the hint is due', async () => {
  const cache = new WatchCache();
  cache.watchLasts(MINUTE);
  await cache.checkAgainst(async () => (cache.expire(), []));
  expect(cache.read()).toBeUndefined();
  await cache.checkAgainst(async () => []);
  expect(cache.read()).toEqual([]);

  cache.expire(MINUTE);
  await cache.checkAgainst(async () => []);

  expect(cache.read()).toBeUndefined();
});

test.each([
  ['nothing differs', [at('a', '1')], [], true],
  ['an edit follows the list', [at('a', '1')], [{ type: 'MODIFIED', object: at('a', '2') }], true],
  ['an edit is in the list', [at('a', '2')], [{ type: 'MODIFIED', object: at('a', '2') }], true],
  ['a deletion follows the list', [at('a', '1')], [{ type: 'DELETED', object: at('a', '2') }], true],
  ['an edit was missed', [at('a', '2')], [], false],
  ['a creation was missed', [at('a', '1'), at('b', '2')], [], false],
  ['a deletion was missed', [], [], false],
  ['etcd was restored', [at('a', '0')], [], false],
] as const)('when %s, whether a list bears the cache out', async (_, listed, events, isBorneOut) => {
  const cache = new WatchCache();
  cache.fill([at('a', '1')]);
  cache.watchLasts(MINUTE);

  await cache.checkAgainst(async () => (events.forEach((event) => cache.apply(event)), [...listed]));

  expect([cache.read() !== undefined, cache.isWrong]).toEqual([isBorneOut, !isBorneOut]);
});
