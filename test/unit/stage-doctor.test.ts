import { expect, test } from '@jest/globals';
import { unzipSync, zipSync } from 'fflate';
import { VERSION } from '../../lib/model/version.js';
import { FUNCTION_NAMES } from '../../lib/runtime/deployed/functions.js';
import { STAGE } from '../support/aws-services.js';
import { defaultArtifacts } from '../support/lambda/artifacts.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { startOutrigger } from '../support/processes.js';
import { addToStage, onStage, useStage } from '../support/stage-commands.js';

/** The built command, which knows its build. */
async function doctor(...flags: string[]) {
  const { code, stdout } = await startOutrigger(['doctor', '--stage', STAGE, '-o', 'json', ...flags]).exited;
  const { findings = [], error } = JSON.parse(stdout);
  return { code, error, findings, odd: findings.filter(({ status }) => status !== 'ok') };
}

/** With a folder beside the handler's file that has its name. */
async function brokenArtifacts(name: string) {
  const { template, zips } = await defaultArtifacts();
  const files = { ...unzipSync(zips.get(`${name}.zip`)!), [`dist/functions/${name}/chunk.cjs`]: new Uint8Array() };
  return { template, zips: new Map(zips).set(`${name}.zip`, zipSync(files)) };
}

test('`doctor --stage` needs no cluster, and starts each function once without any of them calling anything', async () => {
  const [world, stage] = [await sandboxWorld(), await useStage()];
  await addToStage(world);

  const { code, findings } = await doctor();

  expect([code, stage.invoked.toSorted()]).toEqual([0, FUNCTION_NAMES.toSorted()]);
  expect(findings.map(({ check, status }) => `${status} ${check}`)).toEqual([
    ...FUNCTION_NAMES.map((name) => `ok Function ${name}`),
    'ok Version',
  ]);
  expect([stage.gateway.allowed.size, await stage.aws.receive()]).toEqual([0, []]);
});

test('it names the function that does not start, and still checks the cluster', async () => {
  const world = await sandboxWorld();
  await useStage({ artifacts: await brokenArtifacts('sweep') });
  await addToStage(world);

  const { code, findings, odd } = await doctor('--cluster', world.clusterName);

  expect([code, odd]).toMatchObject([
    1,
    [{ check: 'Function sweep', status: 'failed', message: expect.stringMatching(/does not start: Directory import/) }],
  ]);
  expect(findings).toContainEqual(expect.objectContaining({ check: 'Cloud login', status: 'ok' }));
  const all = await world.cli(['doctor', '--all', '--stage', STAGE, '-o', 'json']);
  expect(all).toMatchObject({ code: 1, json: { healthy: false, clusters: [{ healthy: true }] } });
  expect(all.requests.map(({ host }) => host)).not.toContain(new URL(world.rig.kubernetes.url).host);
});

test('if that is `inspect`, it says how else to check the cluster', async () => {
  const world = await sandboxWorld();
  await useStage({ artifacts: await brokenArtifacts('inspect') });
  await addToStage(world);

  expect(await doctor('--cluster', world.clusterName)).toMatchObject({
    code: 1,
    odd: [{ check: 'Function inspect' }, { check: 'Cluster', fix: expect.stringContaining('--local') }],
  });
  expect(await onStage(world, 'doctor', '--local')).toMatchObject({ code: 0 });
});

test('a function that the operator may not invoke is a warning, and one that is missing a failure', async () => {
  const stage = await useStage();
  stage.refusals.webhook = { status: 403, type: 'AccessDeniedException' };
  const unknown = {
    check: 'Function webhook',
    status: 'warning',
    fix: expect.stringContaining('lambda:InvokeFunction'),
  };
  expect(await doctor()).toMatchObject({ code: 0, odd: [unknown] });

  stage.refusals.cleanup = { status: 404, type: 'ResourceNotFoundException' };
  expect(await doctor()).toMatchObject({ code: 1, odd: [unknown, { message: 'It is not deployed.' }] });
  expect(await doctor('--cluster', 'other')).toMatchObject({
    code: 2,
    error: expect.stringContaining('No cluster other'),
  });
  expect(await doctor('--stage', 'other')).toMatchObject({
    code: 2,
    error: expect.stringContaining('There is no table'),
  });
});

test.each([
  [502, 'InvalidSubnetIDException', 1],
  [409, 'ResourceConflictException', 1],
  [429, 'TooManyRequestsException', 0],
])("Lambda's %d %s gives the exit code %d", async (status, type, code) => {
  (await useStage()).refusals.reconcile = { status, type };

  expect(await doctor()).toMatchObject({
    code,
    odd: [{ check: 'Function reconcile', message: expect.stringContaining(type) }],
  });
});

test.each([
  [{ version: '0.0.9', build: 'abc' }, '0.0.9 (build abc)'],
  [{ version: VERSION, build: 'abc' }, `${VERSION} (build abc)`],
  [{ clusters: 0 }, 'an earlier release'],
])('it warns when a function answers %j', async (answer, words) => {
  const stage = await useStage();
  stage.standIns.sweep = async () => answer;

  expect(await doctor()).toMatchObject({
    code: 0,
    odd: [{ check: 'Version', message: expect.stringContaining(`and ${words}, and this command is ${VERSION}`) }],
  });
});
