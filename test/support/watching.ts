import { once } from 'node:events';
import net, { type AddressInfo, type Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { jest } from '@jest/globals';
import { CONTROLLERS } from '../../lib/controllers/all.js';
import type { Engine } from '../../lib/engine/context.js';
import { KubernetesClient } from '../../lib/kubernetes/client.js';
import { DEFAULT_SETTINGS } from '../../lib/model/cluster.js';
import { systemClock } from '../../lib/runtime/clock.js';
import { Watcher } from '../../lib/runtime/embedded/watcher.js';
import { closing } from './closing.js';
import type { KubernetesServer } from './servers.js';

/** A path to a server, on which the open connections can be cut, or made to carry nothing more. */
async function startPath(url: string) {
  const pairs = new Set<Socket[]>();
  const path = { isOpen: true, url: '', cut, silence, close: () => (cut(), void server.close()) };
  const server = net.createServer((near) => {
    if (!path.isOpen) return void near.destroy();
    const pair = [near, net.connect(Number(new URL(url).port), '127.0.0.1')];
    pairs.add(pair);
    for (const [index, socket] of pair.entries()) {
      const other = pair[1 - index]!;
      socket.on('error', () => other.destroy()).pipe(other);
    }
  });
  function cut() {
    for (const socket of [...pairs].flat()) socket.destroy();
  }
  function silence() {
    for (const socket of [...pairs].flat()) socket.unpipe();
  }
  await once(server.listen(0, '127.0.0.1'), 'listening');
  path.url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return closing(path);
}

/** In real time, as watches run, whatever clock the world has. */
export async function until(isSo: () => unknown) {
  while (!(await isSo())) await setTimeout(50);
}

/** The real watcher and client, with a queue that only notes which work queues were woken. */
export async function startWatching({ url, ca, adminToken }: KubernetesServer, lastsMs: number) {
  const path = await startPath(url);
  const access = { server: path.url, tls: { ca }, headers: { authorization: `Bearer ${adminToken}` } };
  const kubernetes = closing(new KubernetesClient(() => Promise.resolve(access), systemClock));
  const watch = jest.spyOn(kubernetes, 'watch');
  const [woken, warnings] = [new Set<string>(), [] as string[]];
  let sends = 0;
  const engine = {
    controllers: CONTROLLERS,
    clock: systemClock,
    report: ({ message }) => warnings.push(message),
    cluster: async () => ({ provider: 'openstack', settings: { ...DEFAULT_SETTINGS, mode: 'sole' }, kubernetes }),
    queue: { send: async (requests) => (sends++, requests.forEach(({ lane }) => woken.add(lane))) },
  };
  const watcher = new Watcher(engine as unknown as Engine, { lastsMs, pauseMs: 50 });
  watcher.follow(['a']);
  closing({ close: () => watcher.follow([]) });
  /** Gives all that have been woken since the last call. If `lane` never is, the test times out. */
  async function wakes(lane: string) {
    await until(() => woken.has(lane));
    const lanes = [...woken].toSorted();
    woken.clear();
    return lanes;
  }
  /** Waits until Nodes and Services are both watched, and forgets what that has woken. */
  async function hasBegun() {
    await until(() => sends >= 2);
    woken.clear();
  }
  return { path, kubernetes, watcher, warnings, wakes, hasBegun, watches: () => watch.mock.calls.length };
}
