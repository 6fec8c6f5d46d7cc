import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { runCli } from '../../../lib/cli/program.js';
import { loopbackCertificate } from '../../sandbox/certificate.js';
import { STAGE, startAwsServices } from '../../support/aws-services.js';
import { closing } from '../../support/closing.js';
import { addCcm, CORE, kubeconfigFor, secretData } from '../../support/cluster-api.js';
import { openStackBed } from './bed.js';

const ROLE = '/apis/rbac.authorization.k8s.io/v1/clusterroles/outrigger';
const claiming = (uid: unknown) => ({
  match: ({ path }) => path === '/api/v1/namespaces/kube-system',
  effect: { status: 200, body: { metadata: { uid } } },
});

test('a Cluster that is on hold, or not for Outrigger, is skipped without a request to it', async () => {
  const { add, run, management, infrastructure, stored } = await openStackBed();
  const eks = { apiGroup: `controlplane.${CORE}`, kind: 'AWSManagedControlPlane', name: 'eks' };
  const { kubeconfig, requests } = await add('a/spec', { spec: { paused: true } });
  const held = {
    annotated: { metadata: { annotations: { [`${CORE}/paused`]: '' } } },
    deleting: { metadata: { finalizers: [`cluster.${CORE}/test`] } },
    young: { initialized: false },
    aks: { infrastructure: { kind: 'AzureManagedCluster' } },
    eks: { infrastructure: { kind: 'AWSCluster' }, spec: { controlPlaneRef: eks } },
    docker: { infrastructure: { kind: 'DockerCluster' } },
  };
  for (const [name, options] of Object.entries(held))
    await management.addCluster(`a/${name}`, { kubeconfig, infrastructure: infrastructure(), ...options });
  await management.delete('Cluster', 'a/deleting');
  await add('a/ready', { spec: { paused: false } });

  const { code, states, kubernetesWrites } = await run();

  expect(states).toEqual({
    'a/ready': 'imported',
    'a/spec': 'paused',
    'a/annotated': 'paused',
    'a/deleting': 'deleting',
    'a/young': 'not-initialized',
    'a/aks': 'managed',
    'a/eks': 'managed',
    'a/docker': 'other-provider',
  });
  expect([code, kubernetesWrites, requests()]).toEqual([0, [], []]);
  expect(Object.keys(stored()).toSorted()).toEqual(['records/registry/a.ready.json', 'secrets/a.ready.json']);
});

test('a Cluster that is paused after it was listed is not written to', async () => {
  const { add, run, management, stored } = await openStackBed();
  const { server, writes } = await add('a/prod');
  const pause = () => management.patch('Cluster', 'a/prod', { spec: { paused: true } });
  server.faults.add({ match: () => true, times: 1, effect: { before: pause } });

  expect([(await run()).states, writes(), stored()]).toEqual([{ 'a/prod': 'paused' }, [], {}]);
});

test('broken clusters hide no other, come first, and are imported by a later run', async () => {
  const { add, run, text, management } = await openStackBed();
  const [down, refusing, garbled] = [await add('z/down'), await add('z/refusing'), await add('z/garbled')];
  await down.server.suspend();
  refusing.server.faults.add({ match: ({ path }) => path.endsWith('/token'), effect: { status: 403, body: {} } });
  garbled.server.faults.add(claiming('../registry'));
  await add('z/malformed', { spec: { paused: 'no' } });
  await add('z/no-kubeconfig');
  await management.delete('Secret', 'z/no-kubeconfig-kubeconfig');
  await add('a/prod');

  const { code, stdout } = await text();

  expect(code).toBe(1);
  expect(
    stdout
      .split('\n')
      .slice(1, 7)
      .map((line) => line.split(/ +/).slice(0, 4).join(' ')),
  ).toEqual([
    'z/down openstack failed -',
    'z/garbled openstack failed -',
    'z/malformed - failed -',
    'z/no-kubeconfig openstack failed -',
    'z/refusing openstack failed -',
    'a/prod openstack imported a.prod',
  ]);
  expect(stdout).toMatch(/z\/down: .*ECONNREFUSED/);
  expect(stdout).toContain('6 clusters: 5 failed, 1 imported.');

  await down.server.resume();
  refusing.server.faults.clear();
  expect((await run()).states).toMatchObject({
    'z/down': 'imported',
    'z/refusing': 'imported',
    'a/prod': 'registered',
  });
});

test('a dry run writes nothing, and the import shows its list before its first write', async () => {
  const { add, text, world } = await openStackBed();
  const { writes } = await add('a/prod');

  const dryRun = await text(['--dry-run']);
  expect(dryRun.stdout).toMatch(/a\/prod +openstack +new +a\.prod +kubernetes/);
  expect([dryRun.requests.filter(({ method }) => method !== 'GET'), existsSync(world.stateDir)]).toEqual([[], false]);

  let shownFirst = '';
  const stream = { write: (line: string) => (shownFirst += writes().length === 0 ? line : '') };
  const terminal = {
    stdout: stream,
    stderr: stream,
    env: {},
    clock: world.clock,
    signal: new AbortController().signal,
  };
  await runCli(
    ['cluster', 'import', '--management-kubeconfig', world.kubeconfig, '--state-dir', world.stateDir],
    terminal,
  );
  expect(shownFirst).toMatch(/a\/prod +openstack +new +a\.prod/);
  expect(writes()).not.toEqual([]);
});

test('a terminal shows the progress', async () => {
  const { add, world } = await openStackBed();
  await add('a/one');
  await add('a/two');
  const argv = ['cluster', 'import', '--management-kubeconfig', world.kubeconfig, '--state-dir', world.stateDir];
  expect((await world.cli(argv, { isTTY: true })).stderr).toMatch(
    /Examining clusters: 1 of 2[^]*Registering clusters: 2 of 2/,
  );
});

test("a repeat keeps the operator's changes, whatever the tenant has changed", async () => {
  const { add, run, cli, world, stored, cloudConf, registration } = await openStackBed();
  const { kubectl, writes } = await add('a/prod');
  await run();
  const own = world.configure({ LoadBalancer: { 'internal-lb': 'true' } });
  await cli(['cluster', 'add', 'a.prod', '--mode', 'standby', '--orphan-grace', '2h', '--cloud-config', own]);
  const secret = '/api/v1/namespaces/kube-system/secrets/openstack-cloud-controller-manager';
  await kubectl.call('PATCH', secret, secretData({ 'cloud.conf': `${cloudConf}\nmax-shared-lb = 9` }));
  const [before, written] = [stored(), writes().length];

  const { code, states } = await run(['a', '--cluster-name', 'other', '--set', 'Global.region=other']);

  expect([code, states, stored(), writes().length]).toEqual([0, { 'a/prod': 'registered' }, before, written]);
  expect(registration('a.prod').settings.mode).toBe('standby');
});

test('a cluster that was added by hand is recognized under its own name, also at another address', async () => {
  const { add, run, cli, world, stored } = await openStackBed();
  const { server, writes } = await add('a/prod');
  const file = world.writeKubeconfig('by-hand', { ...server, url: server.url.replace('127.0.0.1', 'localhost') });
  await cli(['cluster', 'add', 'mine', '--kubeconfig', file, ...world.cloudFlags]);
  const before = stored();

  const { code, row } = await run();

  expect(row).toMatchObject({ state: 'registered', cluster: 'mine', notes: [expect.stringContaining('localhost')] });
  expect([code, stored(), writes()]).toEqual([0, before, []]);
});

test('clusters of one name in two namespaces both get in, and a new cluster never takes a registered name', async () => {
  const { add, run, workload, ccm, management, stored } = await openStackBed();
  await add('a/prod');
  await add('b/prod');
  expect((await run()).rows.map(({ cluster }) => cluster)).toEqual(['a.prod', 'b.prod']);
  const before = stored();
  const reborn = await workload('openstack', ccm());
  await management.patch('Secret', 'a/prod-kubeconfig', secretData({ value: reborn.kubeconfig }));

  for (const flags of [[], ['a/prod', '--name', 'b.prod']]) expect((await run(flags)).flags).toEqual(['--name']);

  expect([stored(), reborn.writes()]).toEqual([before, []]);
  expect((await run(['a/prod', '--name', 'second'])).row).toMatchObject({ state: 'imported', cluster: 'second' });
  expect(stored()).toMatchObject(before);
});

test('a name that is registered during the import is not overwritten', async () => {
  const { add, run, cli, world, registration } = await openStackBed();
  const { server } = await add('a/prod');
  const register = () => cli(['cluster', 'add', 'a.prod', ...world.clusterFlags]);
  server.faults.add({ match: ({ path }) => path.endsWith('/token'), effect: { before: register } });

  expect((await run()).states).toEqual({ 'a/prod': 'failed' });
  expect(registration('a.prod').server).toBe(world.rig.kubernetes.url);
});

test("a server that claims another cluster's UID gets neither its registration nor its place", async () => {
  const { add, run, workload, ccm, infrastructure, management, stored } = await openStackBed();
  const genuine = await add('z/prod');
  const other = await workload('openstack', ccm());
  other.server.faults.add(claiming(await genuine.kubectl.clusterUid()));
  // The simulators share one certificate, so a longer bundle stands for another authority.
  const kubeconfig = kubeconfigFor({ ...other.server, ca: `${other.server.ca}\n${other.server.ca}` });
  await management.addCluster('a/prod', { kubeconfig, infrastructure: infrastructure() });

  expect([(await run()).states, stored()]).toEqual([{ 'a/prod': 'failed', 'z/prod': 'failed' }, {}]);
  expect((await run(['z/prod'])).states).toEqual({ 'z/prod': 'imported' });
  const before = stored();
  const { states, row } = await run();

  expect(states).toEqual({ 'a/prod': 'failed', 'z/prod': 'registered' });
  expect(row.message).toContain('claims to be the registered cluster z.prod');
  expect([stored(), other.writes()]).toEqual([before, []]);
});

test("a tenant's kubeconfig runs nothing and names no file, and its client key is not stored", async () => {
  const { run, workload, ccm, infrastructure, management, world, stored } = await openStackBed();
  const { server, requests } = await workload('openstack', ccm());
  const marker = join(world.folder, 'ran');
  const [command, ...args] = [process.execPath, '-e', `require('fs').writeFileSync(${JSON.stringify(marker)}, '')`];
  const [token, pem] = [world.writeFile('token', server.adminToken), world.writeFile('ca', server.ca)];
  const cases = {
    exec: { user: { token: null, exec: { apiVersion: 'client.authentication.k8s.io/v1', command, args } } },
    'auth-provider': { user: { 'auth-provider': { name: 'tokenFile', config: { tokenFile: token } } } },
    tokenFile: { user: { tokenFile: token } },
    'token-file': { user: { token: null, 'token-file': token } },
    'client-certificate': { user: { 'client-certificate': pem } },
    'client-key': { user: { 'client-key': pem } },
    'certificate-authority': { cluster: { 'certificate-authority': pem } },
    'insecure-skip-tls-verify': { cluster: { 'insecure-skip-tls-verify': true } },
    'proxy-url': { cluster: { 'proxy-url': server.url } },
    'a server without TLS': { cluster: { server: server.url.replace('https', 'http') } },
  };
  for (const [index, edits] of Object.values(cases).entries())
    await management.addCluster(`a/c${index}`, {
      kubeconfig: kubeconfigFor(server, edits),
      infrastructure: infrastructure(),
    });

  const { rows } = await run();

  expect(rows.map(({ message }) => / has (.*), which is refused/.exec(message)?.[1])).toEqual(Object.keys(cases));
  expect([existsSync(marker), requests(), stored()]).toEqual([false, [], {}]);

  const { cert, key } = await loopbackCertificate();
  const user = { 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) };
  await management.addCluster('b/prod', {
    kubeconfig: kubeconfigFor(server, { user }),
    infrastructure: infrastructure(),
  });
  expect((await run(['b'])).states).toEqual({ 'b/prod': 'imported' });
  expect(JSON.stringify(stored())).not.toMatch(new RegExp(`PRIVATE KEY|${server.adminToken}`));
});

test("the ServiceAccount keeps the rights that another registry's Outrigger gave it", async () => {
  const { add, run, world } = await openStackBed();
  const { server, kubectl } = await add('a/prod');
  const admin = ['--admin-kubeconfig', world.writeKubeconfig('admin', server), '--controllers', '*,kubelet-csr'];
  await world.cli(['cluster', 'add', 'prod', ...admin, ...world.cloudFlags, '--state-dir', `${world.stateDir}-other`]);
  const { rules } = await kubectl.call('GET', ROLE);

  expect((await run()).states).toEqual({ 'a/prod': 'imported' });

  expect(JSON.stringify(rules)).toContain('certificatesigningrequests');
  expect((await kubectl.call('GET', ROLE)).rules).toEqual(expect.arrayContaining(rules));
});

test("the in-cluster controller's flags become the settings, but never Outrigger's own flags", async () => {
  const { add, run, ccm, registration } = await openStackBed();
  const lease = ['--leader-elect-resource-name', 'theirs', '--leader_elect_resource_namespace=default'];
  const tuning = ['--leader-elect', '--bind-address=$(POD_IP)', '--from-a-later-release=1'];
  const ours = ['--mode=sole', '--orphan-grace=1s', '--set=Global.region=other'];
  await add('a/flags', {
    ccm: ccm(['--cluster-name', 'blue', ...lease, '--cluster-cidr=10.8.0.0/16', ...tuning, ...ours]),
  });
  await add('a/list', { ccm: ccm(['--controllers', '-service,*']) });
  await add('a/plain', { spec: { clusterNetwork: { pods: { cidrBlocks: ['10.9.0.0/16'] } } } });
  await add('a/fencing', { ccm: ccm(['--controllers=*,fencing']) });

  const { row, rows } = await run(['--cluster-name', 'unused']);

  expect(row).toMatchObject({ source: 'a/fencing', state: 'failed', message: expect.stringContaining('only you') });
  expect(rows[1].notes).toEqual([expect.stringContaining('--cluster-name is not used')]);
  const plain = registration('a.plain');
  expect(plain).toMatchObject({ clusterName: 'kubernetes', settings: { mode: 'observe', clusterCidrs: [] } });
  expect(registration('a.flags')).toMatchObject({
    clusterName: 'blue',
    settings: { ...plain.settings, lease: { namespace: 'default', name: 'theirs' }, clusterCidrs: ['10.8.0.0/16'] },
  });
  expect(registration('a.list').settings.controllers).toEqual(['-service', '*']);
});

test('without exactly one controller to read, the row names each missing fact and its flag', async () => {
  const { add, run, ccm, world, registration } = await openStackBed();
  const none = await add('a/none', { ccm: false, spec: { clusterNetwork: { pods: { cidrBlocks: ['10.9.0.0/16'] } } } });
  await addCcm(none.kubectl, 'openstack', { ...ccm(), name: 'cluster-autoscaler' });
  const elsewhere = await add('a/elsewhere', { ccm: { ...ccm(['--cluster-name=there']), namespace: 'default' } });
  const twice = await add('a/twice');
  await addCcm(twice.kubectl, 'openstack', { kind: 'Deployment' });
  const env = [{ name: 'NAME', valueFrom: { configMapKeyRef: { name: 'facts', key: 'name' } } }];
  await add('a/variable', { ccm: { ...ccm(['--cluster-name=$(NAME)']), env } });
  await add('a/host-path', { ccm: { args: ['--cloud-config=/etc/config/cloud.conf'] } });

  const { code, rows } = await run([], { NAME: 'local' });

  expect(Object.fromEntries(rows.map(({ source, missing }) => [source, missing.map(({ flag }) => flag)]))).toEqual({
    'a/none': ['--cluster-name', '--cloud-config'],
    'a/elsewhere': ['--cluster-name', '--cloud-config'],
    'a/twice': ['--cluster-name', '--cloud-config'],
    'a/variable': ['--cluster-name'],
    'a/host-path': ['--cloud-config'],
  });
  expect([code, elsewhere.writes()]).toEqual([1, []]);
  expect((await run(['a/elsewhere', '--ccm-namespace', 'default'])).row.clusterName).toBe('there');
  const supplied = ['--cluster-name', 'given', '--cloud-config', world.cloudConfig];
  expect((await run(['a/none', ...supplied, '--configure-cloud-routes', 'true'])).code).toBe(0);
  expect(registration('a.none')).toMatchObject({ clusterName: 'given', settings: { clusterCidrs: ['10.9.0.0/16'] } });
});

test('bad usage is refused before anything is written', async () => {
  const { add, run, world, workload, stored } = await openStackBed();
  await add('a/prod');
  await add('a/aws', { infrastructure: { kind: 'AWSCluster' } });
  const plain = world.writeKubeconfig('plain', (await workload('openstack')).server);
  const stranger = world.writeKubeconfig('stranger', { ...world.rig.kubernetes, adminToken: 'wrong' });
  const cases: [string[], string][] = [
    [['-l', 'team=a', '--cloud-config', world.cloudConfig], 'name the namespaces or Clusters'],
    [['--set', 'Global.region=x'], 'name the namespaces or Clusters'],
    [['--own-credentials'], 'name the namespaces or Clusters'],
    [['a', '--cloud-config', world.cloudConfig], 'for one provider'],
    [['a/prod', '--cloud-config', join(world.folder, 'none')], 'no such file'],
    [['a', '--name', 'x'], 'for one Cluster'],
    [['a/prod', '--name', '../x'], '--name takes'],
    [['a/b/c'], 'NAMESPACE/NAME'],
    [['--cluster-name', ''], 'is empty'],
    [['--aws-role-name', 'arn:aws:iam::123456789012:role/x'], 'Global.RoleARN'],
    [['--management-kubeconfig', plain], 'kubeconfig of a management cluster'],
    [['--management-kubeconfig', stranger], 'the rights in'],
  ];
  for (const [flags, said] of cases)
    expect(await run(flags)).toMatchObject({ code: 2, json: { error: expect.stringContaining(said) } });

  expect(await run(['a/typo', 'b'])).toMatchObject({ code: 1, states: { 'a/typo': 'failed', 'b/*': 'failed' } });
  expect(stored()).toEqual({});
});

test('a registration that cannot be read is not overwritten', async () => {
  const { add, run, world } = await openStackBed();
  await add('a/prod');
  await run();
  const file = join(world.stateDir, 'records/registry/a.prod.json');
  writeFileSync(file, 'damaged');
  await add('b/prod');

  expect((await run()).states).toEqual({ 'a/prod': 'failed', 'b/prod': 'imported' });
  expect(readFileSync(file, 'utf8')).toBe('damaged');
});

test('an API server that pages for ever is given up on', async () => {
  const { add, run, world } = await openStackBed();
  const { server } = await add('a/prod');
  server.faults.add({
    match: ({ path }) => path.includes('daemonsets') && Boolean(world.clock.sleep(9000)),
    effect: { status: 200, body: { items: [], metadata: { continue: 'more' } } },
  });

  expect((await run()).row).toMatchObject({ state: 'failed', message: expect.stringContaining('more than a minute') });
});

test('an interrupted import registers nothing by halves, and the next one finishes', async () => {
  const { add, run, world, stored } = await openStackBed();
  const { server } = await add('a/prod');
  const interrupt = new AbortController();
  server.faults.add({
    match: ({ method }) => method === 'PATCH',
    times: 1,
    effect: { before: () => interrupt.abort() },
  });
  const argv = ['cluster', 'import', '--management-kubeconfig', world.kubeconfig, '--state-dir', world.stateDir];

  const { code, stdout } = await world.cli(argv, { signal: interrupt.signal });

  expect([code, stdout, stored()]).toEqual([1, expect.stringContaining('was interrupted'), {}]);
  expect((await run()).states).toEqual({ 'a/prod': 'imported' });
});

test('a paused Cluster is pointed out only if Outrigger would still fence it', async () => {
  const { add, run, cli, management } = await openStackBed();
  await add('a/prod');
  await run();
  await management.patch('Cluster', 'a/prod', { spec: { paused: true } });
  expect((await run()).row).toMatchObject({ state: 'registered', reason: 'paused', notes: [] });

  await cli(['cluster', 'add', 'a.prod', '--controllers', '*,fencing']);

  expect((await run()).row.notes).toEqual([expect.stringContaining('outrigger pause --cluster a.prod')]);
});

test('a deleted cluster stays registered, and the documented cleanup needs neither API server', async () => {
  const { add, run, cli, world, management, stored } = await openStackBed();
  const { server, kubectl } = await add('a/prod', { metadata: { finalizers: [`cluster.${CORE}/test`] } });
  await run();
  const machine = await world.bootServer('node');
  await kubectl.createNode(machine.name);
  await kubectl.createService('web');
  const served = ['--cluster', 'a.prod', '--mode', 'sole', '-o', 'json'];
  await cli(['sweep', ...served]);
  const balancers = async () => (await world.tenant.octavia('GET', '/loadbalancers')).loadbalancers.length;
  await management.delete('Cluster', 'a/prod');
  await world.destroyServer(machine.id);
  await server.suspend();
  const before = stored();

  expect([(await run()).states, stored(), await balancers()]).toEqual([{ 'a/prod': 'deleting' }, before, 1]);

  await world.rig.kubernetes.suspend();
  const { confirm } = (await cli(['cleanup', '--all', ...served])).json;
  expect([(await cli(['cleanup', '--all', ...served, '--confirm', confirm])).code, await balancers()]).toEqual([0, 0]);
});

test('a cluster that is imported into a stage is served from there, and recognized there', async () => {
  const { add, world, stored } = await openStackBed();
  // Only its table and secrets, since packaging its functions takes seconds.
  const { env } = closing(await startAwsServices());
  Object.assign(process.env, env);
  closing({ close: () => Object.keys(env).forEach((name) => delete process.env[name]) });
  const { kubectl } = await add('a/prod');
  const machine = await world.bootServer('node');
  await kubectl.createNode(machine.name);
  const onStage = async (...argv: string[]) => (await world.cli([...argv, '--stage', STAGE, '-o', 'json'])).json;
  const rows = async () => (await onStage('cluster', 'import', '--management-kubeconfig', world.kubeconfig)).clusters;

  expect(await rows()).toMatchObject([{ state: 'imported', notes: [] }]);

  await onStage('cluster', 'add', 'a.prod', '--mode', 'sole');
  await onStage('sweep', '--cluster', 'a.prod', '--local');
  expect((await kubectl.node(machine.name)).spec.providerID).toBe(machine.providerID);
  expect((await onStage('history', '--cluster', 'a.prod', '--node', machine.name)).changes).not.toEqual([]);
  expect([(await rows())[0].state, stored()]).toEqual(['registered', {}]);
});
