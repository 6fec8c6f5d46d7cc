import { expect, test } from '@jest/globals';
import { closing } from '../support/closing.js';
import { openStackBed } from '../unit/cluster-import/bed.js';
import { startPostgres } from './postgres.js';

test('an import into PostgreSQL can be repeated, and touches no cluster unless it has the right key', async () => {
  const [{ add, world }, server] = await Promise.all([openStackBed(), startPostgres().then(closing)]);
  const { url } = await server.createDatabase();
  const run = (key: string | undefined, ...flags: string[]) =>
    world.cli(
      ['cluster', 'import', '--management-kubeconfig', world.kubeconfig, '--state-url', url, '-o', 'json', ...flags],
      { env: { OUTRIGGER_STATE_KEY: key } },
    );
  const states = async (...given: Parameters<typeof run>) =>
    (await run(...given)).json.clusters.map(({ state }) => state);
  const key = 'a1'.repeat(32);
  await add('a/first');
  expect(await states(key)).toEqual(['imported']);
  const { writes } = await add('a/second');

  for (const wrong of [undefined, 'b2'.repeat(32)]) {
    const { code, json } = await run(wrong);
    expect([code, json.error, writes()]).toEqual([2, expect.stringContaining('OUTRIGGER_STATE_KEY'), []]);
  }

  expect(await states(undefined, '--dry-run')).toEqual(['new', 'registered']);
  expect(await states(key)).toEqual(['imported', 'registered']);
});
