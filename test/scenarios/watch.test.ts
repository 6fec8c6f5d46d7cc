import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { NODES } from '../../lib/model/objects.js';
import { closing } from '../support/closing.js';
import { openStackWorld } from '../support/openstack/start.js';
import { startOutrigger } from '../support/processes.js';
import { startWatching, until } from '../support/watching.js';

test('a watch wakes only for what matters, outlasts a cut and a silence, and alone drives `serve`', async () => {
  const world = await openStackWorld();
  const { kubectl, rig } = world;
  const steady = await startWatching(rig.kubernetes, 5 * MINUTE);
  await steady.hasBegun();
  await kubectl.createNode('a');
  expect(await steady.wakes('nodes')).toEqual(['nodes', 'services']);

  await kubectl.patchNode('a', { metadata: { annotations: { heartbeat: 'now' } } });
  await kubectl.createService('web');
  expect(await steady.wakes('services')).toEqual(['services']);
  // A watch that fails wakes the work queues too, and must not pass for one that works.
  expect(steady.watches()).toBe(2);
  await kubectl.deleteService('web');

  // No Node is left to be told of when it is back.
  steady.path.isOpen = false;
  steady.path.cut();
  await kubectl.deleteNode('a');
  steady.path.isOpen = true;
  await steady.wakes('nodes');
  steady.watcher.follow([]);

  // A restarted API server has forgotten the earlier events. It answers 429 until its cache is filled.
  await rig.kubernetes.suspend();
  await rig.kubernetes.resume();
  const since = { resourceVersion: '1', lastsMs: MINUTE, signal: new AbortController().signal };
  const firstEvent = async () => (await steady.kubernetes.watch(NODES, since))[Symbol.asyncIterator]().next();
  await until(() =>
    firstEvent().then(
      () => false,
      ({ failure }) => failure?.status === 410,
    ),
  );

  await kubectl.createNode('b');
  const brief = await startWatching(rig.kubernetes, SECOND);
  await brief.hasBegun();
  brief.path.silence();
  await kubectl.deleteNode('b');
  await brief.wakes('nodes');
  expect([steady.warnings, brief.warnings]).toEqual([[], []]);
  brief.watcher.follow([]);

  await world.useLeastRights('--watch');
  // With the kubeconfig, `status` would first apply the manifests without --watch.
  const home = ['--cluster-name', world.clusterName, '--state-dir', world.stateDir];
  const flags = [...world.clusterFlags, '--state-dir', world.stateDir, '--sweep-interval', '24h'];
  const serve = closing(startOutrigger(['serve', ...flags]));
  await serve.prints(/Started/);
  const isSwept = async () => (await world.cli(['status', ...home, '-o', 'json'])).json.lastFullRead;
  await until(isSwept);
  await kubectl.createService('invalid', { annotations: { 'loadbalancer.openstack.org/keep-floatingip': 'maybe' } });
  await until(() => serve.output.stderr.includes('Service default/invalid: failed'));
  expect(await serve.stop('SIGTERM')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('--no-watch') });
});
