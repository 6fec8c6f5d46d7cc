import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { USER_AGENT } from '../../lib/model/version.js';
import { systemClock } from '../../lib/runtime/clock.js';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { startRig } from '../sandbox/rig.js';
import { closing } from '../support/closing.js';
import { sampleEvent } from '../support/function-url.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { OpenStackWorld } from '../support/openstack/world.js';
import { startOutrigger } from '../support/processes.js';

const ESCAPE = '\u001b';

async function clusterWithWork() {
  const world = await sandboxWorld();
  await world.joinNode('a');
  await world.kubectl.createService('web', { ports: [{ port: 80, nodePort: 30080 }] });
  return world;
}

test('plan reads like a diff with a reason per change, and writes nothing, not even to the state folder', async () => {
  const world = await clusterWithWork();
  const plan = await world.cli(['plan', ...world.clusterFlags, '--state-dir', world.stateDir]);

  expect(plan).toMatchObject({ code: 0, writes: [], stderr: '' });
  expect(existsSync(world.stateDir)).toBe(false);
  expect(plan.stdout).toContain(`
Service default/web
  ~ update Service default/web: it must outlive its load balancer
      + finalizer service.kubernetes.io/load-balancer-cleanup
  + create load balancer ${world.upstreamName('web')}: the Service has no load balancer
      + listener TCP/80 to node port 30080 on 0 members
  then: attach a floating IP
  then: publish its address

Plan: 1 to create, 3 to update, 0 to delete.
`);
  expect((await world.run('plan')).json.changes.at(-1)).toMatchObject({
    action: 'create',
    resource: { kind: 'load balancer' },
    owners: [{ kind: 'Service', namespace: 'default', name: 'web' }],
    reason: 'the Service has no load balancer',
  });

  await world.settle();
  expect(await world.run('plan')).toMatchObject({ code: 0, json: { changes: [] } });
});

test('plan needs no right to the Lease', async () => {
  const world = await clusterWithWork();
  const effect = { status: 403, body: { kind: 'Status', message: 'leases is forbidden' } };
  world.rig.kubernetes.faults.add({ match: ({ path }) => path.includes('/leases'), effect });
  const plan = await world.run('plan');
  expect(plan).toMatchObject({ code: 0, json: { standing: { state: 'failing' } } });
  expect(plan.json.changes).toHaveLength(4);
});

test('sweep shows live progress on a terminal and plain lines elsewhere, one per write', async () => {
  const world = await clusterWithWork();
  const argv = ['sweep', ...world.clusterFlags];
  const plain = await world.cli(argv);
  expect(plain.stdout).toMatch(/^Settled: 8 writes in \d+s\.\n$/);
  expect(plain.stderr.match(/^[+~] (created|updated) /gm)).toHaveLength(8);
  expect(plain.stderr).not.toContain(ESCAPE);
  expect(plain.requests.map(({ agent }) => agent)).toEqual(plain.requests.map(() => USER_AGENT));

  await world.kubectl.deleteService('web');
  const live = await world.cli(argv, { isTTY: true });
  expect(live.stderr).toContain(`\r${ESCAPE}[2K`);
  expect(live.stderr).toContain('Checking services: 1 to go');
  expect(readdirSync(join(world.folder, '.local/state/outrigger/servers'))).toHaveLength(1);
});

test('a sweep that runs out of time exits 1, and says what it was waiting for', async () => {
  const sweep = await (await clusterWithWork()).run('sweep', '--timeout', '2s');
  expect(sweep).toMatchObject({
    code: 1,
    json: { settled: false, timedOut: true, blocked: [{ state: 'waiting', reason: 'WaitingForLoadBalancer' }] },
  });
});

test('a cloud that hangs or refuses the login exits 1 with the cause, and without the secret', async () => {
  const world = await clusterWithWork();
  world.configure({ Global: { password: 'wrong-secret' }, Metadata: { 'request-timeout': '50ms' } });
  world.openstack.faults.add({ match: () => true, effect: 'stall' });
  expect((await world.run('plan')).json.blocked[0].message).toMatch(/^Keystone at .* no answer within 50ms/);

  world.openstack.faults.clear();
  world.configure({ Global: { password: 'wrong-secret' } });
  const sweep = await world.run('sweep');
  expect(sweep).toMatchObject({ code: 1, cloudWrites: [] });
  expect(sweep.stderr).toMatch(/Keystone answered 401.*Check the credentials/);
  expect(sweep.stdout + sweep.stderr + JSON.stringify(await world.kubectl.events('web'))).not.toContain('wrong-secret');
});

test('bad usage and configuration exit 2 with the cause and the fix, and reach no server', async () => {
  const world = await sandboxWorld();
  const flags = world.clusterFlags;
  const tls = ['--tls-cert', world.kubeconfig, '--tls-key', world.kubeconfig];
  const cases: [string[], RegExp][] = [
    [['sweep'], /No cluster is given. Give --kubeconfig/],
    [['sweep', '--kubeconfig', world.kubeconfig], /Missing --cloud-provider and --cloud-config/],
    [['sweeep'], /Did you mean sweep/],
    [['sweep', ...flags, '--mode', 'boss'], /observe, standby, sole/],
    [['sweep', ...flags, '--timeout', '10'], /with its unit/],
    [['sweep', ...flags, '--cloud-provider', 'gce'], /"gce" is not supported. Use one of: .*openstack/],
    [['sweep', ...flags, '--cloud-config', 'nowhere.conf'], /Cannot read nowhere.conf: there is no such file/],
    [
      ['sweep', ...flags, '--kubeconfig', world.writeFile('broken', 'users:\n- token: hunter2\n bad')],
      /broken:[23]: this is not valid YAML/,
    ],
    [['sweep', ...flags, '--kubeconfig', world.writeFile('empty', '')], /empty is not a valid kubeconfig/],
    [['sweep', ...flags, '--set', 'region'], /Section.Key=value/],
    [['sweep', ...flags, '--set', 'Global.regoin=x'], /regoin is not a known key. Did you mean \[Global\] region\?/],
    [['sweep', ...flags, '--state-dir', world.kubeconfig], /is not a folder/],
    [['sweep', ...flags, '--state-dir', 'a', '--stage', 'b'], /cannot be used with/],
    [['sweep', ...flags, '--cluster', 'x'], /cannot be mixed/],
    [['plan', '--cluster', 'x'], /No cluster x is registered/],
    [['pause', '--cluster', 'x'], /No cluster x is registered/],
    [['status', ...flags, '--service', 'web'], /NAMESPACE\/NAME/],
    [['serve', ...flags, ...tls, '--listen', '8443'], /HOST:PORT/],
    [['serve', ...flags, ...tls, '--listen', '127.0.0.1:0'], /OUTRIGGER_WEBHOOK_TOKEN is not set/],
    [['serve', ...tls, '--listen', '127.0.0.1:0'], /must be a PEM certificate/],
    [['serve', ...flags, '--listen', '127.0.0.1:0'], /--listen, --tls-cert and --tls-key go together/],
    [['cluster', 'add', '../x', ...flags], /cannot name a cluster/],
  ];
  for (const [argv, cause] of cases) {
    const { code, stderr, json, requests } = await world.cli([...argv, '--output', 'json'], {
      env: { KUBECONFIG: world.kubeconfig },
    });
    expect({ argv, code, stderr, json, requests }).toEqual({
      argv,
      code: 2,
      stderr: expect.stringMatching(cause),
      json: { error: expect.stringMatching(cause) },
      requests: [],
    });
    expect(stderr).not.toContain('hunter2');
  }
});

test('a registered cluster starts in observe, needs its files no more, and is updated and removed without losing its ledger', async () => {
  const world = await clusterWithWork();
  const cli = (...argv: string[]) => world.cli([...argv, '--state-dir', world.stateDir, '-o', 'json']);
  const added = await cli('cluster', 'add', 'prod', ...world.clusterFlags);
  expect(added.json).toEqual({ cluster: 'prod', mode: 'observe', token: expect.stringMatching(/^[\da-f]{48}$/) });
  expect(statSync(join(world.stateDir, 'secrets/prod.json')).mode & 0o777).toBe(0o600);
  expect(await cli('sweep', '--cluster', 'prod')).toMatchObject({ code: 0, writes: [] });

  expect((await cli('cluster', 'add', 'prod', ...world.clusterFlags, '--mode', 'sole')).json).toEqual({
    cluster: 'prod',
    mode: 'sole',
  });
  world.writeFile('cloud.conf', 'gone');
  expect((await cli('sweep', '--cluster', 'prod')).json.settled).toBe(true);
  expect(await world.loadBalancers('web')).toHaveLength(1);
  expect((await cli('cluster', 'list')).json.clusters).toMatchObject([
    { name: 'prod', provider: 'openstack', mode: 'sole', clusterName: world.clusterName },
  ]);

  await cli('cluster', 'remove', 'prod');
  const files = readdirSync(world.stateDir, { recursive: true })
    .map(String)
    .filter((file) => file.endsWith('.json'));
  expect(files).toEqual([expect.stringContaining('ledger')]);
});

test('status --service explains a Service that needs nothing, too', async () => {
  const world = await clusterWithWork();
  await world.kubectl.createService('plain', { type: 'ClusterIP' });
  const stateOf = async (name: string) => (await world.run('status', '--service', `default/${name}`)).json.service;
  expect(await stateOf('web')).toMatchObject({ state: 'unseen' });
  await world.settle();
  expect(await stateOf('web')).toMatchObject({
    state: 'settled',
    message: expect.stringContaining((await world.kubectl.address('web'))!),
  });
  expect(await stateOf('plain')).toMatchObject({ state: 'not-ours', message: expect.stringContaining('ClusterIP') });
  expect(await stateOf('none')).toMatchObject({ state: 'not-ours', message: 'There is no such Service.' });
});

test('serve answers over TLS, repairs drift on its schedule, and exits 0 on SIGTERM', async () => {
  const rig = await startRig({ clock: systemClock });
  const world = closing(new OpenStackWorld(rig, await rig.openStack({ buildMs: 0 })));
  await world.kubectl.createService('web');
  const { cert, key } = await loopbackCertificate();
  const flags = [
    '--listen',
    '127.0.0.1:0',
    '--tls-cert',
    world.writeFile('crt', cert),
    '--tls-key',
    world.writeFile('key', key),
    '--sweep-interval',
    '300ms',
  ];
  const serve = closing(
    startOutrigger(['serve', ...world.clusterFlags, '--state-dir', world.stateDir, ...flags], {
      OUTRIGGER_WEBHOOK_TOKEN: 'secret',
    }),
  );
  const [url] = await serve.prints(/https:\/\/127.0.0.1:\d+/);
  const post = (token: string, body: unknown) =>
    world.api.send(
      'POST',
      `${url}/audit/${world.clusterName}?timeout=30s`,
      body,
      { authorization: `Bearer ${token}` },
      cert,
    );
  const batch = JSON.parse(sampleEvent('audit').body);

  const replies = [
    await post('secret', batch),
    await post('wrong', batch),
    await post('secret', 7),
    await post('secret', 'x'.repeat(33 * 2 ** 20)),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 401, 400, 413]);
  const first = await world.until('it has an address', () => world.kubectl.address('web'));
  await world.tenant.neutron('DELETE', `/floatingips/${(await world.floatingIps('web'))[0].id}`);
  await world.until('it has another', async () => ![first, undefined].includes(await world.kubectl.address('web')));

  expect(await serve.stop('SIGTERM')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/created floating IP[^]*Stopped/),
  });
});
