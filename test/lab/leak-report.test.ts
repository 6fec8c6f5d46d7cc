import { expect, test } from '@jest/globals';
import { closing } from '../support/closing.js';
import { createBalancer } from '../support/openstack/helpers.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { startPostgres } from './postgres.js';

test("leaks reads a registry in a read-only PostgreSQL, and its command lacks the URL's password", async () => {
  const { name, url, sql } = await closing(await startPostgres()).createDatabase();
  const world = await sandboxWorld();
  const run = (...argv: string[]) =>
    world.cli([...argv, '--state-url', url, '-o', 'json'], { env: { OUTRIGGER_STATE_KEY: 'a1'.repeat(32) } });
  expect((await run('cluster', 'add', 'prod', ...world.clusterFlags)).code).toBe(0);
  const { id } = await createBalancer(world, { name: world.upstreamName('web') });
  await sql(`ALTER DATABASE ${name} SET default_transaction_read_only = on`);

  const { code, json } = await run('leaks', '--all');

  const { password } = new URL(url);
  const command = `outrigger cleanup --orphans --include-unproven --cluster prod --mode sole --state-url ${url.replace(`:${password}`, '')}`;
  expect({ code, leaks: json.leaks }).toMatchObject({ code: 0, leaks: [{ id, command }] });
});
