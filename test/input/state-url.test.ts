import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { StateKey } from '../../lib/runtime/postgres/state-key.js';
import { sandboxWorld } from '../support/openstack/start.js';

const URL = 'postgres://me:hunter2@127.0.0.1:9/fleet';

test('no mistake on the command line gets the password printed, or the default folder used', async () => {
  const world = await sandboxWorld();
  const list = (url: string) => ['cluster', 'list', '--state-url', url];
  const cases: [string[], number, string][] = [
    [list(URL), 1, 'Cannot use the database fleet at 127.0.0.1:9'],
    [['status', '--cluster', 'a', `--state_url=${URL}`], 1, 'the database fleet'],
    [list('postgresql://me@127.0.0.1:9/fleet?password=hunter2'), 1, 'the database fleet'],
    [list('postgres://me:hunter2@hunter2@127.0.0.1:9/fleet'), 1, 'the database fleet'],
    [list('postgres://me:1/hunter2@127.0.0.1:9/fleet'), 2, 'percent-encode'],
    [list('postgres://me:a@hunter2?b@127.0.0.1:9/fleet'), 2, 'percent-encode'],
    [list('postgres://me:a@hunter2#b@127.0.0.1:9/fleet'), 2, 'percent-encode'],
    [list('postgres://me:hunter2%ff@127.0.0.1:9/fleet'), 2, 'percent-encode'],
    [list('postgres://me:hunter2'), 2, 'Write it as'],
    [list('mysql://me:hunter2@127.0.0.1:9/fleet'), 2, 'not a PostgreSQL URL'],
    [list('host=127.0.0.1 password=hunter2'), 2, 'not a PostgreSQL URL'],
    [list(''), 2, 'not a PostgreSQL URL'],
    [list(`${URL}?sslrootcert=${world.folder}/none.pem`), 2, 'Correct the path'],
    [[...list(URL), '--state-dir', world.stateDir], 2, 'cannot be used with'],
    [[...list(URL), '--stage', 'prod'], 2, 'cannot be used with'],
    [['cluster', 'list', '--state-dir', URL], 2, 'Give a database as --state-url'],
    [['cluster', 'list', `--database=${URL}`], 2, 'unknown option'],
    [['status', `--state-uri=${URL}`], 2, 'unknown option'],
    [[`--state-url=${URL}`, 'status'], 2, 'unknown option'],
    [['init', world.folder, `--state-url=${URL}`], 2, 'unknown option'],
    [[URL], 2, 'unknown command'],
    [['sweep', '--mode', URL], 2, 'is invalid'],
    [['sweep', '--timeout', `--state-url=${URL}`], 2, 'is invalid'],
    [['cluster', 'add', '--cluster', '--state-url', URL], 2, 'cannot name a cluster'],
    [['cluster', 'add', '--', `--state-url=${URL}`], 2, 'cannot name a cluster'],
    [['state', 'copy'], 2, 'No database is given'],
  ];
  for (const [argv, exitCode, message] of cases) {
    const { code, stdout, stderr } = await world.cli(argv);
    expect([argv, code, stderr]).toEqual([argv, exitCode, expect.stringContaining(message)]);
    expect(stdout + stderr).not.toContain('hunter2');
  }
  const { json } = await world.cli(['pause', '--cluster-name', 'a', '-o', 'json'], {
    env: { OUTRIGGER_STATE_URL: URL },
  });
  expect(json.error).toContain('Cannot use the database fleet at 127.0.0.1:9');
  expect(existsSync(join(world.folder, '.local'))).toBe(false);
});

test('a secret opens only whole, under its own name and key', () => {
  const key = new StateKey('a1'.repeat(32));
  const encrypted = key.encrypt('prod', 'é text');
  expect([key.decrypt('prod', encrypted), key.decrypt('test', encrypted)]).toEqual(['é text', undefined]);
  expect(new StateKey('b2'.repeat(32)).decrypt('prod', encrypted)).toBeUndefined();
  expect(key.encrypt('prod', 'é text')).not.toEqual(encrypted);
  for (const index of encrypted.keys()) {
    const flipped = Buffer.from(encrypted.map((byte, at) => (at === index ? byte ^ 1 : byte)));
    expect([key.decrypt('prod', flipped), key.decrypt('prod', encrypted.subarray(0, index))]).toEqual([
      undefined,
      undefined,
    ]);
  }
});

// Never edit these: every later release must open them.
test('a secret as it was first stored still opens', () => {
  const key = new StateKey('a1'.repeat(32));
  expect(key.fingerprint).toBe('ce9c0c602c1b6ce574e69a90cbc0197ab1c5b2f61bd8e07428ea914d3153fc20');
  expect(
    key.decrypt('prod', Buffer.from('4155a80ac815fba4f3d2bde11e151a2acd6cc2ba74a0e004feaee328db914f52', 'hex')),
  ).toBe('text');
});
