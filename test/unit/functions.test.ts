import { expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { GAUGE_NAMES } from '../../lib/operations/health.js';
import { FUNCTION_NAMES } from '../../lib/runtime/deployed/functions.js';
import { STAGE } from '../support/aws-services.js';
import { awsSandbox } from '../support/aws/start.js';
import { deploy } from '../support/deploy.js';
import { drainKit } from '../support/drain.js';
import { sampleEvent } from '../support/function-url.js';
import { FINALIZER } from '../support/kubectl.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { expectSampleEventsToRun } from '../support/sample-events.js';
import { addToStage, onStage, useStage } from '../support/stage-commands.js';

test('every file in events/ runs through its zip, within its role, and gives the metrics that are watched', async () => {
  const stage = await useStage();
  const lines = await expectSampleEventsToRun(stage);

  const published = lines.flatMap(({ _aws, service }) =>
    (_aws?.CloudWatchMetrics ?? []).flatMap(({ Namespace, Dimensions, Metrics }) =>
      Metrics.map(({ Name }) => [Namespace, Name, ...Dimensions.flat(), service].join()),
    ),
  );
  const { widgets } = JSON.parse(stage.stack.resources.Dashboard.Properties.DashboardBody);
  const shown = widgets
    .flatMap(({ properties }) => properties.metrics ?? [])
    .map(String)
    .filter((each) => !each.startsWith('AWS/'));
  expect(new Set(published)).toEqual(new Set(shown));
  expect(shown).toEqual(
    expect.arrayContaining(GAUGE_NAMES.map((name) => `outrigger/${STAGE},${name},service,outrigger`)),
  );
});

test('with --stage, what needs the network runs in the functions, unless --local is given', async () => {
  const world = await sandboxWorld({ buildMs: 0, updateMs: 0 });
  await world.joinNode('a');
  await world.kubectl.createService('web');
  const stage = await useStage();
  const hosts = [world.rig.kubernetes.url, ...Object.values(world.openstack.urls)].map((url) => new URL(url).host);
  async function run(...argv: string[]) {
    const result = await world.cli([...argv, '--stage', STAGE, '--cluster', 'prod', '-o', 'json']);
    const wasHere = result.requests.some(({ host }) => hosts.includes(host));
    return { ...result, ranIn: [...stage.invoked.splice(0), ...(wasHere ? ['here'] : [])].join() };
  }
  await run('cluster', 'add', ...world.clusterFlags);

  const doctor = await run('doctor');
  expect(doctor).toMatchObject({ code: 0, json: { cluster: 'prod', healthy: true } });
  expect(doctor.ranIn.split(',').toSorted()).toEqual([...FUNCTION_NAMES, 'inspect'].toSorted());
  expect(await run('doctor', '--local')).toMatchObject({ code: 0, ranIn: 'here' });
  const plan = await run('plan');
  expect(plan).toMatchObject({ code: 0, ranIn: 'inspect', json: { standing: { state: 'observing' } } });
  expect(await run('plan', '--local')).toMatchObject({ ranIn: 'here', json: plan.json });
  expect(await run('sweep')).toMatchObject({ code: 0, ranIn: 'reconcile', json: { changes: [] } });
  await run('pause');
  expect(await run('sweep', '--mode', 'sole')).toMatchObject({
    code: 1,
    json: { changes: [], standing: { state: 'paused' } },
  });
  await run('resume');
  const sweep = await run('sweep', '--mode', 'sole');
  expect(sweep).toMatchObject({ code: 0, ranIn: 'reconcile', json: { settled: true } });
  expect(Object.keys(sweep.json)).toEqual(Object.keys((await run('sweep', '--local')).json));
  expect(sweep.stderr).toContain('created load balancer');
  expect(await run('status')).toMatchObject({ code: 0, ranIn: '' });
  expect(await run('status', '--service', 'default/web')).toMatchObject({
    ranIn: 'inspect',
    json: { service: { message: expect.stringContaining((await world.kubectl.address('web'))!) } },
  });

  expect((await world.kubectl.service('web')).metadata.finalizers).toEqual([FINALIZER]);
  await world.kubectl.patchService('web', { metadata: { finalizers: null } });
  await world.kubectl.deleteService('web');
  const dryRun = await run('cleanup', '--orphans', '--mode', 'sole');
  expect([dryRun.ranIn, await world.loadBalancers('web')]).toEqual(['cleanup', [expect.anything()]]);
  expect(await run('cleanup', '--orphans', '--mode', 'sole', '--confirm', dryRun.json.confirm)).toMatchObject({
    code: 0,
    ranIn: 'cleanup',
  });
  expect(await world.loadBalancers('web')).toEqual([]);

  expect(await run('cleanup')).toMatchObject({
    code: 2,
    ranIn: 'cleanup',
    stderr: expect.stringContaining('exactly one of'),
  });
  await expect(stage.lambda('inspect').invoke({ cluster: 'prod', comand: 'plan' })).rejects.toThrow(
    /bad field: command, comand/,
  );
  await expect(stage.lambda('inspect').invoke({ cluster: 'other', command: 'status' })).rejects.toThrow(
    'No cluster other is registered',
  );
});

test('a second name is refused for a cluster that only the functions can reach', async () => {
  const world = await sandboxWorld();
  const stage = await useStage();
  const add = (name: string, ...flags: string[]) =>
    world.cli(['cluster', 'add', name, '--stage', STAGE, ...world.clusterFlags, ...flags]);
  await add('first');
  const { kubernetes } = world.rig;
  const byName = world.writeKubeconfig('by-name', {
    ...kubernetes,
    url: kubernetes.url.replace('127.0.0.1', 'localhost'),
  });
  kubernetes.faults.add({ match: () => true, effect: { status: 503 }, times: 1 });

  expect(await add('second', '--kubeconfig', byName)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already registered as first'),
  });

  expect(stage.invoked).toEqual(['inspect']);
  expect((await world.cli(['cluster', 'list', '--stage', STAGE, '-o', 'json'])).json.clusters).toMatchObject([
    { name: 'first' },
  ]);
});

test('a sweep that outlasts an invocation goes on in the next, until its own timeout', async () => {
  const world = await sandboxWorld({ buildMs: 3 * MINUTE });
  await world.kubectl.createService('web');
  const [stage, deployment] = [await useStage(), await deploy(world)];
  stage.standIns.reconcile = (payload) => deployment.reconcile(payload, { getRemainingTimeInMillis: () => 2 * MINUTE });
  const run = (...argv: string[]) =>
    world.cli([...argv, '--stage', STAGE, '--cluster', world.clusterName, '-o', 'json']);
  await run('cluster', 'add', ...world.clusterFlags, '--mode', 'sole');

  const start = world.clock.now();
  const first = await run('sweep', '--timeout', '1m');
  expect(first).toMatchObject({ code: 1, json: { timedOut: true } });
  expect(first.json.changes).toContainEqual(expect.objectContaining({ action: 'create' }));
  expect(world.clock.now() - start).toBeLessThan(61_000);

  stage.invoked.length = 0;
  expect(await run('sweep')).toMatchObject({ code: 0, json: { settled: true } });
  expect([stage.invoked.length > 1, await world.loadBalancers('web')]).toEqual([true, [expect.anything()]]);
});

test("another account's EC2 events wake its cluster only if they are forwarded, and the sweep does without", async () => {
  const [account, RoleARN] = ['210987654321', 'arn:aws:iam::123456789012:role/cluster'];
  const [world, stage] = [await awsSandbox({ accountId: account }), await useStage()];
  Object.assign(stage.accounts, { url: world.aws.url, roleTags: { [RoleARN]: { outrigger: 'true' } } });
  world.configure({ RoleARN });
  await world.joinNode();
  await addToStage(world, { AWS_ENDPOINT_URL: stage.gateway.url });
  expect(await onStage(world, 'sweep')).toMatchObject({ code: 0 });
  await stage.aws.receive();
  const event = { ...sampleEvent('ec2-state-change'), account };
  async function isInitializedAfter(trigger: () => Promise<unknown>) {
    const { name } = await world.joinNode();
    await trigger();
    await stage.lambda('reconcile').invoke({ Records: await stage.aws.receive() });
    return (await world.kubectl.node(name)).spec.providerID !== undefined;
  }

  expect(await isInitializedAfter(() => stage.putEvent(event))).toBe(false);
  expect(await isInitializedAfter(() => stage.tick())).toBe(true);
  expect(await isInitializedAfter(() => stage.putEvent(event, { isForwarded: true }))).toBe(true);
});

test('each kind of notice reaches the stack, whose zip loads Auto Scaling and drains the Node', async () => {
  const RoleARN = 'arn:aws:iam::123456789012:role/cluster';
  const [world, stage] = [await awsSandbox(), await useStage()];
  Object.assign(stage.accounts, { url: world.aws.url, roleTags: { [RoleARN]: { outrigger: 'true' } } });
  world.configure({ RoleARN });
  const { addNode, notices, marks } = drainKit(world);
  const node = await addNode();
  await addToStage(
    world,
    { AWS_ENDPOINT_URL: stage.gateway.url },
    '--controllers=drain',
    '--drain-lifecycle-hook=drain',
  );
  notices.join(node.id, 'workers');
  notices.scaleIn(node.id);

  for (const name of ['ec2-spot-interruption', 'ec2-lifecycle-action', 'ec2-scheduled-change'])
    expect(await stage.putEvent(sampleEvent(name))).toEqual([{ clusters: 1 }]);
  const health = sampleEvent('ec2-scheduled-change');
  expect(await stage.putEvent({ ...health, detail: { ...health.detail, service: 'RDS' } })).toEqual([]);
  await stage.lambda('reconcile').invoke({ Records: await stage.aws.receive() });

  expect(await marks(node)).toContain('cordon');
});
