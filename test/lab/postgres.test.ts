import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { WorkQueueLock } from '../../lib/engine/state/lock.js';
import { FileSecrets } from '../../lib/runtime/embedded/file-secrets.js';
import { FileStore } from '../../lib/runtime/embedded/file-store.js';
import { openPostgres } from '../../lib/runtime/postgres/open.js';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { closing } from '../support/closing.js';
import { deploy, register } from '../support/deploy.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { secretsContract, storeContract } from '../support/port-contracts.js';
import { startOutrigger } from '../support/processes.js';
import type { World } from '../support/world.js';
import { type LabPostgres, PASSWORD, startPostgres } from './postgres.js';

const [KEY, OTHER_KEY] = ['a1'.repeat(32), 'b2'.repeat(32)];
const FORMAT_1: Record<string, { value: { data: object } }> = JSON.parse(
  readFileSync('test/fixtures/format-1.json', 'utf8'),
);

let server: LabPostgres;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server.close());

const openEmpty = async () => openPostgres((await server.createDatabase()).url, KEY);

/** A simulated cluster and an empty database. Every command's output is searched for the password and the key. */
async function start() {
  const [world, database] = [await sandboxWorld(), await server.createDatabase()];
  async function run(argv: string[], env: Record<string, string | undefined> = {}, url = database.url) {
    const result = await world.cli([...argv, '--state-url', url], { env: { OUTRIGGER_STATE_KEY: KEY, ...env } });
    expect(result.stdout + result.stderr).not.toMatch(/hunter2|a1a1a1|b2b2b2/);
    return result;
  }
  const add = (name = 'prod') => ['cluster', 'add', name, ...world.clusterFlags, '--mode', 'sole'];
  const dump = () =>
    Promise.all(['records', 'secrets', 'key'].map((each) => database.sql(`TABLE outrigger_${each} ORDER BY 1, 2`)));
  return { world, database, run, add, dump };
}

async function serveFlags(world: World) {
  const { cert, key } = await loopbackCertificate();
  return [
    '--listen',
    '127.0.0.1:0',
    '--tls-cert',
    world.writeFile('crt', cert),
    '--tls-key',
    world.writeFile('key', key),
  ];
}

describe('the ports in PostgreSQL', () => {
  storeContract(async () => (await openEmpty()).store);
  secretsContract(async () => (await openEmpty()).secrets);

  test('many that start at once on an empty database all get their tables, and one of their keys wins', async () => {
    const { url, sql } = await server.createDatabase();
    const all = await Promise.all(Array.from({ length: 8 }, (_, index) => openPostgres(url, String(index).repeat(64))));
    const puts = await Promise.allSettled(all.map(({ secrets }, index) => secrets.put(`c${index}`, 'text')));
    const refusals = puts.flatMap((put) => (put.status === 'rejected' ? [put.reason.message] : []));
    expect(refusals).toEqual(Array.from({ length: 7 }, () => expect.stringContaining('is not the key of')));
    expect(await sql('TABLE outrigger_secrets')).toHaveLength(1);
  });
});

describe('--state-url', () => {
  test('serves every command, keeps no credentials in the clear, and makes no folder', async () => {
    const { world, database, run, add, dump } = await start();
    const json = async (...argv: string[]) => (await run([...argv, '--cluster', 'prod', '-o', 'json'])).json;
    await world.joinNode('a');
    await world.kubectl.createService('web');
    expect((await run(add())).stdout).toContain(
      `Added prod in the database ${database.name} at 127.0.0.1:${server.port},`,
    );
    expect((await json('plan')).changes).not.toEqual([]);
    expect(await json('doctor')).toMatchObject({ healthy: true });

    // The operator can stop it without the key.
    expect((await run(['pause', '--cluster', 'prod'], { OUTRIGGER_STATE_KEY: undefined })).code).toBe(0);
    expect((await run(['sweep', '--cluster', 'prod'])).writes).toEqual([]);
    await json('resume');
    expect(await json('sweep')).toMatchObject({ settled: true });
    expect(await world.loadBalancers('web')).toHaveLength(1);
    expect(await json('status')).toMatchObject({ standing: { state: 'acting' } });

    expect((await json('history')).changes).toContainEqual(
      expect.objectContaining({ action: 'create', outcome: 'made' }),
    );
    expect((await run(['status', '--all', '-o', 'json'])).json.clusters).toMatchObject([{ cluster: 'prod' }]);

    const stored = (await dump()).flat().flatMap((row) => Object.values(row).map(String));
    expect(stored.join()).toContain('lane/services');
    for (const absent of [world.rig.kubernetes.adminToken, world.openstack.tenant.password, KEY, 'heartbeats'])
      expect(stored.join()).not.toContain(absent);

    await world.kubectl.deleteService('web');
    const cleanup = ['cleanup', '--service', 'default/web'];
    await json(...cleanup, '--confirm', (await json(...cleanup)).confirm);
    expect(await world.loadBalancers('web')).toEqual([]);

    const byVariable = { env: { OUTRIGGER_STATE_URL: database.url } };
    expect((await world.cli(['cluster', 'list'], byVariable)).stdout).toContain('prod');
    expect((await world.cli(['cluster', 'list', '--state-dir', world.stateDir], byVariable)).stdout).toContain(
      'No cluster',
    );
    expect(await json('cluster', 'remove')).toMatchObject({ removed: true });
    expect(await database.sql('TABLE outrigger_secrets')).toEqual([]);
    expect(existsSync(join(world.folder, '.local'))).toBe(false);
  });

  test('a wrong, malformed or missing key is named, and changes nothing', async () => {
    const { world, run, add, dump } = await start();
    const other = await sandboxWorld();
    await run(add());
    await register(other);
    const before = await dump();
    const commands = [
      add(),
      ['cluster', 'add', 'new', '--admin-kubeconfig', other.kubeconfig, ...other.cloudFlags],
      ['cluster', 'remove', 'prod'],
      ['sweep', '--cluster', 'prod'],
      ['leaks', '--all'],
      ['serve', ...(await serveFlags(world))],
      ['state', 'copy', '--state-dir', other.stateDir],
    ];
    for (const [key, problem] of [
      [OTHER_KEY, 'is not the key of the database'],
      [KEY.slice(1), 'is not 64 hex digits'],
      [undefined, 'is not set'],
    ]) {
      for (const argv of commands) {
        const { code, stderr, requests } = await run(argv, { OUTRIGGER_STATE_KEY: key });
        expect([argv, code, stderr, requests]).toEqual([
          argv,
          2,
          expect.stringContaining(`OUTRIGGER_STATE_KEY ${problem}`),
          [],
        ]);
      }
    }
    expect(await dump()).toEqual(before);
    expect((await run(['sweep', '--cluster', 'prod'], { OUTRIGGER_STATE_KEY: KEY.toUpperCase() })).code).toBe(0);
  });

  test("another cluster's credentials are refused as damaged, and can be replaced", async () => {
    const { database, run, add } = await start();
    await run(add());
    const { secrets } = await openPostgres(database.url, KEY);
    await secrets.put('other', (await secrets.get('prod'))!);
    await database.sql(
      `UPDATE outrigger_secrets SET encrypted = (SELECT encrypted FROM outrigger_secrets WHERE name = 'other')`,
    );
    expect(await run(['plan', '--cluster', 'prod'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('credentials of prod is damaged'),
    });
    await run(add());
    expect((await run(['plan', '--cluster', 'prod'])).code).toBe(0);
  });

  test('after the documented reset, a new key takes the credentials again, and the records stay', async () => {
    const { database, run, add } = await start();
    await run(add());
    await run(['pause', '--cluster', 'prod']);
    await database.sql(/`(TRUNCATE [^`]+)`/.exec(readFileSync('docs/replicas.md', 'utf8'))![1]!);
    expect((await run(add(), { OUTRIGGER_STATE_KEY: OTHER_KEY })).stdout).toContain('Updated prod');
    expect((await run(['sweep', '--cluster', 'prod'], { OUTRIGGER_STATE_KEY: OTHER_KEY })).stderr).toContain('Paused');
    expect((await run(['sweep', '--cluster', 'prod'])).code).toBe(2);
  });

  test('a database that cannot be used is named with the fix', async () => {
    const { database, run, add } = await start();
    await run(add());
    const latin = await server.createDatabase("TEMPLATE template0 ENCODING 'LATIN1'");
    const foreign = await server.createDatabase();
    await foreign.sql(`ALTER DATABASE ${foreign.name} OWNER TO admin`);
    for (const [url, advice] of [
      [database.url.replace('hunter2', 'hunter22'), 'Check the user, the password'],
      [`${database.url}x`, 'Create the database'],
      [latin.url, 'the encoding UTF8'],
      [foreign.url, 'Make the user the owner'],
    ])
      expect(await run(['cluster', 'list'], {}, url)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(advice!),
      });

    await database.sql(`ALTER DATABASE ${database.name} SET default_transaction_read_only = on`);
    expect((await run(['status', '--cluster', 'prod'])).stderr).toBe('');
    expect((await run(['doctor', '--cluster', 'prod'])).stdout).toMatch(/failed .*the primary server/);
    expect(await run(['sweep', '--cluster', 'prod'])).toMatchObject({ code: 2, writes: [] });
  });

  test("with sslmode=verify-full, it checks the server's certificate", async () => {
    const { database, run } = await start();
    const list = (query: string) => run(['cluster', 'list'], {}, `${database.url}?sslmode=verify-full${query}`);
    expect(await list('')).toMatchObject({ code: 1, stderr: expect.stringContaining('certificate') });
    expect(await list(`&sslrootcert=${server.certFile}`)).toMatchObject({ code: 0, stderr: '' });
  });

  test('the password may be in PGPASSWORD, and a process without any says so and ends', async () => {
    const { url } = await server.createDatabase();
    const list = (env: Record<string, string>) =>
      closing(startOutrigger(['cluster', 'list', '--state-url', url.replace(/:hunter2.*@/, '@')], env)).exited;
    expect(await list({ PGPASSWORD: PASSWORD })).toMatchObject({ code: 0, stderr: '' });
    expect(await list({ PGPASSWORD: '' })).toMatchObject({ code: 2, stderr: expect.stringContaining('PGPASSWORD') });
  });
});

describe('state copy', () => {
  function writeFixture({ stateDir }: World) {
    for (const [name, content] of Object.entries(FORMAT_1)) {
      mkdirSync(dirname(join(stateDir, name)), { recursive: true });
      writeFileSync(join(stateDir, name), JSON.stringify(content));
    }
  }

  test('copies all of a folder of format 1, finishes an interrupted copy, and can be repeated', async () => {
    const { world, database, run, dump } = await start();
    writeFixture(world);
    const copy = () => run(['state', 'copy', '--state-dir', world.stateDir, '-o', 'json']);
    const total = Object.keys(FORMAT_1).length;
    expect(await copy()).toMatchObject({
      code: 0,
      json: { copied: { records: total - 3, secrets: 3 }, unchanged: 0, differing: [] },
    });

    const { store, secrets } = await openPostgres(database.url, KEY);
    for (const [name, content] of Object.entries(FORMAT_1)) {
      const [kind, partition = '', id = ''] = name
        .replace(/\.json$/, '')
        .split('/')
        .map(decodeURIComponent);
      if (kind === 'secrets') {
        expect(await secrets.get(partition)).toBe(JSON.stringify(content));
        continue;
      }
      const { data } = content.value;
      const copied =
        'identity' in data ? { ...data, identity: expect.not.stringContaining(String(data.identity)) } : data;
      expect((await store.get({ partition, id }))?.value).toEqual({ ...content.value, data: copied });
    }

    await database.sql(`DELETE FROM outrigger_records WHERE partition = 'registry'`);
    expect((await copy()).json).toMatchObject({ copied: { records: 3, secrets: 0 }, unchanged: total - 3 });
    const before = await dump();
    expect(await copy()).toMatchObject({ code: 0, json: { copied: { records: 0, secrets: 0 }, unchanged: total } });
    expect(await dump()).toEqual(before);

    for (const cluster of ['aws', 'azure', 'openstack']) {
      const status = ['status', '--cluster', cluster, '-o', 'json'];
      const { standing, pins, blocked } = (await world.cli([...status, '--state-dir', world.stateDir])).json;
      expect((await run(status)).json).toMatchObject({ standing, pins, blocked });
      // Its servers are gone, so getting this far takes the credentials, the cloud's configuration and the pins.
      const swept = await run(['sweep', '--cluster', cluster, '--timeout', '1ms', '-o', 'json']);
      expect(swept.json.standing).toMatchObject({ state: 'degraded', message: expect.stringContaining('127.0.0.1:9') });
    }
  });

  test('writes nothing if a record or a secret differs', async () => {
    const { world, run, dump } = await start();
    writeFixture(world);
    const copy = () => run(['state', 'copy', '--state-dir', world.stateDir, '-o', 'json']);
    await copy();
    await run(['resume', '--cluster', 'openstack']);
    await run(['pause', '--cluster', 'aws', '--reason', 'one']);
    await world.cli(['pause', '--cluster', 'aws', '--reason', 'another', '--state-dir', world.stateDir]);
    await new FileSecrets(world.stateDir).put('azure', '{}');
    const before = await dump();
    expect(await copy()).toMatchObject({
      code: 1,
      json: { differing: ['the credentials of azure', 'cluster/aws/pause'] },
    });
    expect(await dump()).toEqual(before);
  });

  test('a settled cluster stays settled in the database, and the folder cannot write beside it', async () => {
    const { world, run } = await start();
    await register(world);
    await world.joinNode('a');
    await world.kubectl.createService('web');
    await world.settle();
    expect((await run(['state', 'copy', '--state-dir', world.stateDir])).code).toBe(0);
    const sweep = ['sweep', '--cluster', world.clusterName];
    expect(await run(sweep)).toMatchObject({ code: 0, writes: [] });

    await world.kubectl.createService('next');
    await world.clock.sleep(20_000);
    await run(sweep);
    expect(await world.loadBalancers('next')).toHaveLength(1);
    await world.kubectl.createService('last');
    expect(await world.run('sweep', '--timeout', '1s')).toMatchObject({
      writes: [],
      json: { standing: { state: 'standing-by' } },
    });
  });

  test('refuses a folder that is served, locked, damaged or empty, and takes it once it is none of those', async () => {
    const { world, database, run } = await start();
    const copy = () => run(['state', 'copy', '--state-dir', world.stateDir]);
    expect(await copy()).toMatchObject({ code: 2, stderr: expect.stringContaining('There is no state in') });

    const serve = closing(startOutrigger(['serve', '--state-dir', world.stateDir, ...(await serveFlags(world))]));
    await serve.prints(/Listening/);
    expect(await copy()).toMatchObject({ code: 1, stderr: expect.stringMatching(/is in use by process \d+/) });
    await serve.stop('SIGKILL');

    const { engine } = await deploy(world);
    const lock = new WorkQueueLock(engine, world.clusterName, 'nodes');
    await lock.take();
    expect(await copy()).toMatchObject({ code: 1, stderr: expect.stringContaining('lane/nodes is locked until') });
    await lock.release();

    writeFileSync(join(world.stateDir, 'records/registry/torn.json'), '{');
    expect(await copy()).toMatchObject({ code: 2, stderr: expect.stringContaining('torn.json is not a record') });
    expect(await database.sql(`SELECT FROM pg_tables WHERE schemaname = 'public'`)).toEqual([]);
    await new FileStore(world.stateDir).delete({ partition: 'registry', id: 'torn' }, 'damaged');
    expect((await copy()).code).toBe(0);
  });
});
