import { DeleteSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { expect, test } from '@jest/globals';
import { readConfig } from '../../lib/clouds/aws/config.js';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { systemClock } from '../../lib/runtime/clock.js';
import { resourcesOf } from '../../lib/runtime/deployed/aws.js';
import { DynamoStore } from '../../lib/runtime/deployed/dynamo-store.js';
import { SecretsManager } from '../../lib/runtime/deployed/secrets-manager.js';
import { MemoryQueue } from '../../lib/runtime/embedded/memory-queue.js';
import { localProcesses } from '../../lib/runtime/embedded/processes.js';
import { engineFor } from '../../lib/runtime/engine.js';
import { reconcileHandler } from '../../lib/runtime/handlers/reconcile.js';
import { registeredClusters } from '../../lib/runtime/registered.js';
import { STAGE } from '../support/aws-services.js';
import { awsSandbox } from '../support/aws/start.js';
import { closing } from '../support/closing.js';
import { createBalancer } from '../support/openstack/helpers.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { addToStage, onStage, useStage } from '../support/stage-commands.js';

const { table, secretPrefix } = resourcesOf(STAGE);

/** A stage whose Secrets Manager lags, and whose `reconcile` stays warm in simulated time. */
async function lagging(lagMs: number) {
  const world = await sandboxWorld();
  const { clock } = world;
  const stage = await useStage({ secrets: { clock, lagMs } });
  const home = { store: new DynamoStore(table), secrets: new SecretsManager(secretPrefix) };
  const ports = { store: home.store, queue: new MemoryQueue(clock), clock, report() {} };
  const engine = engineFor(registeredClusters(home, clock), ports, localProcesses);
  closing({ close: () => engine.disconnect() });
  stage.standIns.reconcile = (payload) =>
    reconcileHandler(engine)(payload, { getRemainingTimeInMillis: () => 2 * MINUTE });
  await world.joinNode('a');
  expect(await addToStage(world)).toMatchObject({ code: 0 });
  expect(await onStage(world, 'sweep')).toMatchObject({ code: 0 });
  const makeInternal = async () => {
    world.configure({ LoadBalancer: { 'internal-lb': 'true' } });
    expect(await addToStage(world)).toMatchObject({ code: 0 });
    await world.kubectl.createService('web');
  };
  return { world, stage, home, makeInternal };
}

test('a cluster can be added again right after it is removed', async () => {
  const { world, stage } = await lagging(10 * SECOND);
  expect(await onStage(world, 'cluster', 'remove')).toMatchObject({ code: 0 });

  expect(await addToStage(world)).toMatchObject({ code: 0 });

  expect(stage.aws.secrets.requests()).toContainEqual(
    expect.objectContaining({ path: '/PutSecretValue', status: 400 }),
  );
  expect(await onStage(world, 'sweep')).toMatchObject({ code: 0 });
});

test('a secret that someone scheduled for deletion is named with both ways out, and does not stop `cluster remove`', async () => {
  const { world } = await lagging(10 * SECOND);
  const SecretId = secretPrefix + world.clusterName;
  await new SecretsManagerClient().send(new DeleteSecretCommand({ SecretId }));
  const advice = expect.stringMatching(`restore-secret --secret-id ${SecretId}.*--force-delete-without-recovery`);

  expect(await addToStage(world)).toMatchObject({ code: 2, stderr: advice });
  expect(await onStage(world, 'cluster', 'add', '--mode', 'observe')).toMatchObject({ code: 2, stderr: advice });
  expect(await onStage(world, 'plan')).toMatchObject({ code: 2, stderr: advice });

  expect(await onStage(world, 'cluster', 'remove')).toMatchObject({ code: 0 });
  expect(await addToStage(world)).toMatchObject({ code: 0 });
});

test('a warm function never works from the configuration that was just replaced', async () => {
  const { world, makeInternal } = await lagging(10 * SECOND);
  await makeInternal();

  expect(await onStage(world, 'sweep')).toMatchObject({ code: 0 });

  expect([(await world.loadBalancers('web')).length, await world.floatingIps('web')]).toEqual([1, []]);
});

test('while the new one cannot be read for long, it says so and writes nothing', async () => {
  const { world, makeInternal } = await lagging(MINUTE);
  await makeInternal();

  expect(await onStage(world, 'sweep')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot be read yet'),
  });
  expect(await world.loadBalancers('web')).toEqual([]);

  await world.clock.sleep(MINUTE);
  expect(await onStage(world, 'sweep')).toMatchObject({ code: 0 });
  expect([(await world.loadBalancers('web')).length, await world.floatingIps('web')]).toEqual([1, []]);
});

test('a second `cluster add` does not write back what the first has just replaced', async () => {
  const { world, stage, makeInternal } = await lagging(10 * SECOND);
  await makeInternal();

  expect(await onStage(world, 'cluster', 'add', '--node-grace', '9m')).toMatchObject({ code: 0 });

  await world.clock.sleep(MINUTE);
  expect(await stage.aws.secret(world.clusterName)).toContain('internal-lb');
});

test('an earlier secret that a person has put back is used once it cannot be a lag', async () => {
  const { world, home, makeInternal } = await lagging(0);
  const earlier = (await home.secrets.get(world.clusterName))!;
  await makeInternal();
  await home.secrets.put(world.clusterName, earlier);
  await world.clock.sleep(5 * MINUTE);

  expect(await onStage(world, 'sweep')).toMatchObject({ code: 0 });

  expect(await world.floatingIps('web')).toHaveLength(1);
});

const RoleARN = 'arn:aws:iam::123456789012:role/cluster';
const loginOf = ({ json }) => json.findings.find(({ check }) => check === 'Cloud login');

test("a function assumes a cluster's role in its own region, so the cluster's need not be enabled in its account", async () => {
  const [world, stage] = [await awsSandbox(), await useStage()];
  Object.assign(stage.accounts, { url: world.aws.url, roleTags: { [RoleARN]: { outrigger: 'true' } } });
  world.configure({ Region: 'eu-central-2', RoleARN });
  expect(await addToStage(world, { AWS_ENDPOINT_URL: stage.gateway.url })).toMatchObject({ code: 0 });

  expect(loginOf(await onStage(world, 'doctor'))).toMatchObject({
    status: 'ok',
    message: expect.stringContaining('eu-central-2'),
  });

  expect(world.aws.lastHeadersOf('sts:AssumeRole')!.authorization).toMatch(/Credential=inspect\/\d+\/us-east-1\//);
  expect(loginOf(await world.run('doctor'))).toMatchObject({
    status: 'failed',
    message: expect.stringContaining('a region that their account has not enabled'),
  });
});

test("a stored endpoint of STS in the cluster's region is still signed for that region", () => {
  const loginRegion = (AWS_ENDPOINT_URL_STS?: string) =>
    readConfig({
      clusterName: 'a',
      configFile: 'f',
      overrides: [],
      stageRegion: 'us-east-1',
      clock: systemClock,
      warn() {},
      readFile: () => '[Global]\nRegion = eu-west-1\nVPC = vpc-1\nKubernetesClusterID = a',
      readEnv: (name) => ({ AWS_ENDPOINT_URL_STS })[name],
    }).loginRegion;
  expect([loginRegion(), loginRegion('https://sts.eu-west-1.amazonaws.com')]).toEqual(['us-east-1', 'eu-west-1']);
});

test('a role or a region of another partition is refused for a stage, and only for a stage', async () => {
  const [world] = [await awsSandbox(), await useStage()];
  for (const [keys, words] of [
    [
      { RoleARN: RoleARN.replace('aws', 'aws-us-gov') },
      'RoleARN is in the partition aws-us-gov, and the stage is in aws',
    ],
    [{ RoleARN, Region: 'cn-north-1' }, 'the region cn-north-1 is in the partition aws-cn'],
  ] as const) {
    world.configure(keys);
    expect(await addToStage(world)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
    expect(loginOf(await world.run('doctor'))).toMatchObject({ message: expect.stringContaining('AccessDenied') });
    expect(await world.cli(['cluster', 'add', 'here', ...world.clusterFlags])).toMatchObject({ code: 0 });
  }
  expect((await world.cli(['cluster', 'list', '--stage', STAGE, '-o', 'json'])).json.clusters).toEqual([]);
});

test("leaks logs in with the stage's credentials, and offers the stage's cleanup", async () => {
  await useStage();
  const world = await sandboxWorld();
  await addToStage(world);
  const { id } = await createBalancer(world, { name: world.upstreamName('web') });
  expect((await onStage(world, 'leaks')).json.leaks).toMatchObject([
    {
      id,
      command: expect.stringMatching(/^outrigger cleanup --orphans --include-unproven --cluster \w+ --stage \w+$/),
    },
  ]);
});
