import { afterAll, expect, test } from '@jest/globals';
import { once } from '../../lib/model/collections.js';
import { Database } from '../../lib/runtime/postgres/database.js';
import { startPostgres } from './postgres.js';
import { startFleet } from './replicas-story.js';

// These mostly wait, so they run side by side, and what they open is closed only at the end.
const opened: { close(): unknown }[] = [];
afterAll(async () => {
  for (const each of opened.toReversed()) await each.close();
});

/** No test begins until both are up: starting one blocks this process, which relays the replicas' heartbeats. */
const servers = once(async () => {
  const [shared, stoppable] = await Promise.all([startPostgres(), startPostgres()]);
  opened.push(shared, stoppable);
  return { shared, stoppable };
});

async function start(server: 'shared' | 'stoppable' = 'shared') {
  const postgres = (await servers())[server];
  const fleet = await startFleet(postgres);
  opened.push(fleet);
  return { ...fleet, postgres, a: await fleet.startReplica(), b: await fleet.startReplica() };
}

test.concurrent(
  'a replica is killed in a create, and its machine falls silent: another finishes, with nothing doubled',
  async () => {
    const { world, a, b, duringCreate, writes } = await start();
    const killed = duringCreate(() => {
      a.link.setSilent(true);
      return a.stop('SIGKILL');
    });
    await world.kubectl.createService('web');
    await a.wake();
    await killed;

    // Before the lock would expire.
    const address = await world.until('it has an address', () => world.kubectl.address('web'), 100_000);
    expect(await world.floatingIps('web')).toMatchObject([{ floating_ip_address: address }]);
    expect(await world.loadBalancers('web')).toHaveLength(1);
    expect(writes().filter(({ service }) => service === 'octavia')).toHaveLength(1);
    expect((await b.stop('SIGTERM')).stderr).toMatch(/The replica on .+ is gone/);
  },
);

test.concurrent(
  'a replica is frozen in a create: another finishes, and the first writes nothing when it wakes',
  async () => {
    const { world, a, duringCreate, reconciledSince, writes } = await start();
    const frozen = duringCreate(() => void a.stop('SIGSTOP'));
    await world.kubectl.createService('web');
    await a.wake();
    await frozen;
    await world.until('it has an address', () => world.kubectl.address('web'), 100_000);
    await reconciledSince(0);

    const before = writes();
    void a.stop('SIGCONT');
    await world.until(
      'it is back',
      async () => a.output.stderr.includes('took over') && (await a.health()).status === 200,
    );
    const now = Date.now();
    await a.wake();
    await reconciledSince(now);
    expect(writes()).toEqual(before);
    expect([await world.loadBalancers('web'), await world.floatingIps('web')].map(({ length }) => length)).toEqual([
      1, 1,
    ]);
  },
);

test.concurrent('one pause stops all replicas, and so does a database that refuses or hangs', async () => {
  const { world, postgres, a, b, run, duringCreate, reconciledSince, writes } = await start('stoppable');
  const allAnswer = (status: number) =>
    world.until(`/healthz is ${status}`, async () =>
      (await Promise.all([a.health(), b.health()])).every((reply) => reply.status === status),
    );
  await allAnswer(200);

  await run('pause');
  const beforePause = writes();
  await world.kubectl.createService('web');
  for (const replica of [a, b]) {
    const now = Date.now();
    await replica.wake();
    await reconciledSince(now);
  }
  expect(writes()).toEqual(beforePause);

  const outages = [
    { name: 'web', cause: () => run('resume'), begin: postgres.suspend, end: postgres.resume },
    {
      name: 'next',
      cause: () => world.kubectl.createService('next'),
      begin: () => [a, b].forEach(({ link }) => link.setSilent(true)),
      end: async () => [a, b].forEach(({ link }) => link.setSilent(false)),
    },
  ];
  for (const { name, cause, begin, end } of outages) {
    const begun = duringCreate(begin);
    await cause();
    await a.wake();
    await begun;
    await world.until('the create is answered', async () => (await world.loadBalancers(name)).length > 0);
    const before = writes();
    const [events] = await Promise.all([Promise.all([a.wake(), b.wake()]), allAnswer(503)]);
    expect(events.map(({ status }) => status)).toEqual([503, 503]);
    expect((await a.health()).text).toContain('The database cannot be used');
    expect(writes()).toEqual(before);

    await end();
    await allAnswer(200);
    // Before the lock that could not be released would expire.
    await world.until('it has an address', () => world.kubectl.address(name), 90_000);
    expect([await world.loadBalancers(name), await world.floatingIps(name)].map(({ length }) => length)).toEqual([
      1, 1,
    ]);
  }

  for (const replica of [a, b]) {
    const { code, stdout, stderr } = await replica.stop('SIGTERM');
    expect([code, stderr]).toEqual([0, expect.stringContaining('The database is back.')]);
    expect(stdout + stderr).not.toContain('hunter2');
  }
});

test.concurrent('a long queue of queries is not taken for an outage, and a hang fails all that wait', async () => {
  const database = new Database((await (await servers()).shared.createDatabase()).url, 1);
  const outcomes = async (...seconds: number[]) =>
    (await Promise.allSettled(seconds.map((each) => database.query('SELECT pg_sleep($1)', [each])))).map(
      ({ status }) => status,
    );
  // Together they outlast the timeout, and none comes near it.
  expect(new Set(await outcomes(...Array(60).fill(0.1)))).toEqual(new Set(['fulfilled']));
  expect(await outcomes(60, 0)).toEqual(['rejected', 'rejected']);
  expect(await outcomes(0)).toEqual(['fulfilled']);
});
