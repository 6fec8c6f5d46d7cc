import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { closing } from '../support/closing.js';
import { simulateCloud } from '../support/stories.js';

/** Four clusters in one state folder. In the order of their names, each is worse off than the last. */
async function fleet() {
  const members = await Promise.all([0, 1, 2, 3].map(() => simulateCloud('openstack')));
  const [calm, stuck, down] = members;
  const { world } = calm!;
  const run = (...argv: string[]) => world.cli([...argv, '--state-dir', world.stateDir]);
  const json = (...argv: string[]) => run(...argv, '-o', 'json');
  const names = ['a-calm', 'b-stuck', 'c-down', 'd-damaged'];
  await stuck!.kubectl.createService('web', { annotations: { 'loadbalancer.openstack.org/keep-floatingip': 'maybe' } });
  for (const [index, member] of members.entries()) {
    await member.joinNode('a');
    await run('cluster', 'add', names[index]!, ...member.world.clusterFlags, '--mode', 'sole');
    await run('sweep', '--cluster', names[index]!);
  }
  await down!.world.rig.kubernetes.suspend();
  await run('sweep', '--cluster', 'c-down', '--timeout', '1s');
  const damage = (file: string) => writeFileSync(join(world.stateDir, 'records', file), '{');
  return { members, world, run, json, damage };
}

test('`status --all` has each cluster as `status` has it, worst first, and calls no server', async () => {
  const { world, run, json, damage } = await fleet();
  damage('cluster%2Fd-damaged/pins.json');
  const list = jest.spyOn(FileStore.prototype, 'list');
  closing({ close: () => list.mockRestore() });

  const all = await json('status', '--all');

  expect([all.code, all.requests]).toEqual([1, []]);
  expect(all.json.clusters).toMatchObject([
    { cluster: 'd-damaged', error: expect.stringContaining('pins.json') },
    { cluster: 'c-down', standing: { state: 'degraded' }, alarms: ['Degraded'] },
    { cluster: 'b-stuck', blocked: [{ state: 'failed' }] },
    { cluster: 'a-calm', standing: { state: 'acting' }, blocked: [] },
  ]);
  const listed = list.mock.calls.map(([partition]) => partition);
  expect(listed.toSorted()).toEqual(['cluster/b-stuck', 'cluster/c-down', 'registry']);
  for (const report of all.json.clusters.slice(1))
    expect((await json('status', '--cluster', report.cluster)).json).toEqual(report);

  await world.clock.sleep(16 * MINUTE);
  await run('sweep', '--cluster', 'a-calm');
  await run('sweep', '--cluster', 'b-stuck');
  const { stdout } = await run('status', '--all');
  expect(stdout.split('\n').slice(1, 5)).toEqual([
    expect.stringMatching(/^d-damaged +unreadable /),
    expect.stringMatching(/^c-down +degraded +16m.* SweepAgeSeconds,Degraded /),
    expect.stringMatching(/^b-stuck +acting .* 1 failed +PendingServiceSeconds +Service default\/web: /),
    expect.stringMatching(/^a-calm +acting .* - +-$/),
  ]);
});

test('`doctor --all` checks every cluster, whichever is down or cannot be read', async () => {
  const { run, json, damage } = await fleet();
  damage('registry/d-damaged.json');

  const all = await json('doctor', '--all');

  expect([all.code, all.json.healthy]).toEqual([1, false]);
  expect(all.json.clusters).toMatchObject([
    { cluster: 'd-damaged', error: expect.stringContaining('d-damaged.json') },
    { cluster: 'c-down', healthy: false },
    { healthy: true },
    { healthy: true },
  ]);
  expect((await json('doctor', '--cluster', 'a-calm')).json).toEqual(
    all.json.clusters.find(({ cluster }) => cluster === 'a-calm'),
  );
  await run('cluster', 'remove', 'c-down');
  await run('cluster', 'remove', 'd-damaged');
  expect(await run('doctor', '--all')).toMatchObject({ code: 0, stdout: expect.stringContaining('0 of 2 clusters') });
});

test('`pause --all` stops every cluster that it can, and names the one that it cannot', async () => {
  const { members, world, run, json, damage } = await fleet();
  const node = await members[0]!.joinNode('late');
  const isInitialized = async () => {
    await world.clock.sleep(SECOND);
    await run('sweep', '--cluster', 'a-calm');
    return (await world.kubectl.node(node.name)).spec.providerID !== undefined;
  };
  damage('cluster%2Fb-stuck/pause.json');

  expect(await json('pause', '--all', '--reason', 'upgrade')).toMatchObject({
    code: 1,
    json: {
      clusters: [
        { cluster: 'b-stuck', error: expect.stringContaining('pause.json') },
        ...['a-calm', 'c-down', 'd-damaged'].map((cluster) => ({ cluster, paused: true })),
      ],
    },
  });
  expect(await isInitialized()).toBe(false);
  expect((await run('status', '--all')).stdout).toMatch(/a-calm +paused .*\(upgrade\)/);

  expect((await run('resume', '--all')).stdout).toContain('3 of 4 clusters resumed');
  expect(await isInitialized()).toBe(true);
});

test('--all is refused beside one cluster, and `pause --all` in an empty registry, which would stop nothing', async () => {
  const { world } = await simulateCloud('openstack');
  const run = (...argv: string[]) => world.cli([...argv, '--all', '--state-dir', world.stateDir, '-o', 'json']);
  for (const flags of [
    ['--cluster', 'a'],
    ['--service', 'a/b'],
    ['--kubeconfig', 'file'],
  ])
    expect(await run('status', ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(flags[0]!) });
  expect(await run('pause')).toMatchObject({ code: 2, stderr: expect.stringContaining('No cluster is registered') });
  expect(await run('status')).toMatchObject({ code: 0, json: { clusters: [] } });
});

test('a long run says how far it has got, also where there is no terminal, and a quick one says nothing', async () => {
  const { world } = await simulateCloud('openstack');
  await world.cli(['cluster', 'add', 'a', ...world.clusterFlags, '--state-dir', world.stateDir]);
  const doctor = async () => (await world.cli(['doctor', '--all', '--state-dir', world.stateDir])).stderr;
  expect(await doctor()).toBe('');

  const effect = { before: () => world.clock.sleep(11 * SECOND) };
  world.rig.kubernetes.faults.add({ match: () => true, times: 1, effect });
  expect(await doctor()).toBe('1 of 1 clusters done\n');
});
