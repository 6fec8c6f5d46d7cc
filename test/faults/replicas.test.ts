// The rules between replicas, in simulated time. They need only a store; test/lab/replicas.test.ts has PostgreSQL.
import { expect, test } from '@jest/globals';
import { runWorkQueue } from '../../lib/engine/reconcile/work-queue.js';
import { WorkQueueLock } from '../../lib/engine/state/lock.js';
import type { Activity } from '../../lib/model/activity.js';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import type { Store } from '../../lib/model/ports.js';
import { sweepCluster } from '../../lib/operations/sweep.js';
import { FileSecrets } from '../../lib/runtime/embedded/file-secrets.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { MemoryQueue } from '../../lib/runtime/embedded/memory-queue.js';
import { BEAT_MS, Replica } from '../../lib/runtime/embedded/replica.js';
import { engineFor } from '../../lib/runtime/engine.js';
import { registeredClusters } from '../../lib/runtime/registered.js';
import { closing } from '../support/closing.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { register } from '../support/register.js';
import type { World } from '../support/world.js';

/** The test makes its beats. `link.whenCalled` runs before each of its calls to the store. */
async function startReplica({ clock, stateDir, clusterName }: World) {
  const files = new FileStore(stateDir);
  const link = { isUp: true, whenCalled: async (_: string) => {} };
  async function reach(call: string) {
    await link.whenCalled(call);
    if (!link.isUp) throw new Error('The store is down.');
  }
  const store: Store = {
    get: (key) => reach('get').then(() => files.get(key)),
    list: (...args) => reach('list').then(() => files.list(...args)),
    put: (...args) => reach('put').then(() => files.put(...args)),
    delete: (...args) => reach('delete').then(() => files.delete(...args)),
  };
  const told = { activities: [] as Activity[], sweeps: 0 };
  const report = (activity: Activity) => void told.activities.push(activity);
  const replica = new Replica({ store, heartbeatStore: store }, { clock, report, onLostRequests: () => told.sweeps++ });
  const directory = registeredClusters({ store, secrets: new FileSecrets(stateDir) }, clock);
  const base = engineFor(directory, { store, clock, report, queue: new MemoryQueue(clock) }, replica.processes);
  closing({ close: () => base.disconnect() });
  const engine = () => ({ ...base, processes: replica.processes });
  await replica.beat();
  return {
    replica,
    link,
    told,
    engine,
    async lock() {
      const lock = new WorkQueueLock(engine(), clusterName, 'services');
      return (await lock.take()).taken ? lock : undefined;
    },
    reconcile: () => runWorkQueue(engine(), { cluster: clusterName, lane: 'services', at: clock.now() }),
    settle: async () => sweepCluster(engine(), (await base.cluster(clusterName))!, 5 * MINUTE),
  };
}

async function startPair() {
  const world = await sandboxWorld();
  const [a, b] = [await startReplica(world), await startReplica(world)];
  async function beatFor(ms: number, ...beating: (typeof a)[]) {
    for (let passed = 0; passed < ms; passed += BEAT_MS) {
      await world.clock.sleep(BEAT_MS);
      for (const { replica } of beating) await replica.beat();
    }
  }
  return { world, a, b, beatFor };
}

test("a silent replica's lock is taken within 30 s, and at least 10 s after it could last start a write", async () => {
  const { world, a, b, beatFor } = await startPair();
  await a.lock();
  await beatFor(MINUTE, a, b);
  expect([await b.lock(), b.told.sweeps]).toEqual([undefined, 0]);

  const silentSince = world.clock.now();
  const heartbeat = a.replica.processes.heartbeat!;
  let staleSince: number | undefined;
  while (!(await b.lock())) {
    await beatFor(BEAT_MS, b);
    if (!heartbeat.isFresh) staleSince ??= world.clock.now();
  }
  expect(world.clock.now() - silentSince).toBeLessThanOrEqual(30 * SECOND - 2 * BEAT_MS);
  expect(world.clock.now() - staleSince!).toBeGreaterThanOrEqual(10 * SECOND);
  expect(b.told.sweeps).toBe(1);
});

test('a replica that renews just before it would be deleted keeps its lock', async () => {
  const { a, b, beatFor } = await startPair();
  await a.lock();
  let hasRenewed = false;
  b.link.whenCalled = async (call) => {
    if (call === 'delete') hasRenewed = await a.replica.beat().then(() => true);
  };
  await beatFor(30 * SECOND, b);
  expect([hasRenewed, await b.lock(), b.told.sweeps]).toEqual([true, undefined, 0]);
});

test('a replica that stops hands over at the next beat', async () => {
  const { a, b, beatFor } = await startPair();
  await a.replica.stop();
  await beatFor(BEAT_MS, b);
  expect(b.told.sweeps).toBe(1);
});

test.each([
  ['frozen', BEAT_MS],
  ['frozen with its clocks', 0],
])('a replica that is %s in a reconcile writes nothing more once another has taken over', async (_, beatMs) => {
  const { world, a, b } = await startPair();
  await register(world);
  await world.joinNode('a');
  await world.settle();
  await world.kubectl.createService('web');
  const writes = () =>
    [...world.rig.kubernetes.requests(), ...world.openstack.requests()].filter(
      ({ method, path }) => method !== 'GET' && !path.includes('/tokens'),
    );
  let atThaw: unknown[] = [];
  // With the finalizer on its way, and the load balancer planned.
  world.rig.kubernetes.faults.add({
    match: ({ method }) => method === 'PATCH',
    times: 1,
    effect: {
      async before() {
        while (b.told.sweeps === 0) await world.clock.sleep(beatMs).then(() => b.replica.beat());
        await b.lock().then((lock) => lock!.release());
        // It wakes, and is even admitted again, while its old reconcile is still under way.
        if (beatMs > 0) await a.replica.beat();
        atThaw = writes();
      },
    },
  });
  await world.clock.sleep(1);
  await a.reconcile();
  expect(writes().filter((write) => !atThaw.includes(write))).toMatchObject([{ method: 'PATCH' }]);

  await a.replica.beat();
  expect(await a.settle()).toMatchObject({ settled: true });
  expect(await world.loadBalancers('web')).toHaveLength(1);
});

test('a write that waited for a login is dropped if the heartbeat failed meanwhile', async () => {
  const { world, a } = await startPair();
  await register(world);
  await world.joinNode('a');
  await world.settle();
  await world.kubectl.createService('web');
  const creates = () =>
    world.openstack.requests().filter(({ method, service }) => method === 'POST' && service === 'octavia');
  world.openstack.faults.add({
    match: ({ method, service }) => method === 'POST' && service === 'octavia',
    times: 1,
    effect: { status: 401 },
  });
  world.openstack.faults.add({
    match: ({ service }) => service === 'keystone' && creates().length > 0,
    times: 1,
    effect: {
      before() {
        a.link.isUp = false;
        return a.replica.beat();
      },
    },
  });
  await world.clock.sleep(1);
  await expect(a.reconcile()).rejects.toThrow('The store is down');
  expect(creates().map(({ status }) => status)).toEqual([401]);
});

test('an outage of the store costs no replica its lock, is reported once, and ends with a sweep', async () => {
  const { a, b, beatFor } = await startPair();
  await a.lock();
  a.link.isUp = b.link.isUp = false;
  await beatFor(MINUTE, a, b);
  expect([a.replica.isReady, b.replica.isReady]).toEqual([false, false]);

  b.link.isUp = true;
  await beatFor(6 * SECOND, b);
  a.link.isUp = true;
  await beatFor(30 * SECOND, a, b);
  expect([a.replica.isReady, await b.lock(), a.told.sweeps]).toEqual([true, undefined, 1]);
  expect(a.told.activities.map(({ type }) => type)).toEqual(['error', 'info']);
});

test('a replica takes back a lock that an outage kept it from releasing, and not one that it is using', async () => {
  const { a } = await startPair();
  const lock = (await a.lock())!;
  expect(await a.lock()).toBeUndefined();
  a.link.isUp = false;
  await expect(lock.release()).rejects.toThrow('The store is down');
  a.link.isUp = true;
  expect(await a.lock()).toBeDefined();
});

test('a command that was taken for gone takes no further lock', async () => {
  const { world, a, b, beatFor } = await startPair();
  const engine = a.engine();
  await beatFor(30 * SECOND, b);
  await expect(new WorkQueueLock(engine, world.clusterName, 'nodes').take()).rejects.toThrow('may have taken over');
});
