import { readdirSync } from 'node:fs';
import { expect } from '@jest/globals';
import { VERSION } from '../../lib/model/version.js';
import { STAGE } from './aws-services.js';
import { TOKEN } from './deploy.js';
import { sampleEvent } from './function-url.js';
import { sandboxWorld } from './openstack/start.js';
import { startOutrigger } from './processes.js';
import type { Stage } from './stage.js';

/** Runs every file in events/ through its function, for a cluster added with --stage. Resolves to the JSON log lines. */
export async function expectSampleEventsToRun(stage: Stage) {
  const world = await sandboxWorld({ buildMs: 0, updateMs: 0 });
  await world.kubectl.createService('web');
  await world.joinNode('a');
  const add = ['cluster', 'add', 'example', '--stage', STAGE, '--mode', 'sole', ...world.clusterFlags];
  expect(await startOutrigger(add, { ...stage.env, OUTRIGGER_WEBHOOK_TOKEN: TOKEN }).exited).toMatchObject({ code: 0 });
  const ok = { statusCode: 200 };
  const dryRun = { changes: [], confirm: expect.any(String) };
  const expected = {
    version: ['sweep', { version: VERSION }],
    healthz: ['webhook', ok],
    audit: ['webhook', ok],
    'cloudevents-handshake': ['webhook', ok],
    cloudevents: ['webhook', ok],
    'ec2-state-change': ['cloudEvent', { clusters: 0 }],
    'ec2-spot-interruption': ['cloudEvent', { clusters: 0 }],
    'ec2-lifecycle-action': ['cloudEvent', { clusters: 0 }],
    'ec2-scheduled-change': ['cloudEvent', { clusters: 0 }],
    'inspect-plan': ['inspect', { changes: expect.arrayContaining([expect.objectContaining({ action: 'update' })]) }],
    hint: ['reconcile', { batchItemFailures: [] }],
    'reconcile-sweep': ['reconcile', { settled: true }],
    schedule: ['sweep', { clusters: 1 }],
    admission: ['webhook', ok],
    'inspect-status': ['inspect', { standing: { state: 'acting' } }],
    'inspect-service': ['inspect', { service: { state: 'settled' } }],
    'inspect-doctor': ['inspect', { healthy: true }],
    'cleanup-orphans': ['cleanup', dryRun],
    'cleanup-service': ['cleanup', dryRun],
    'cleanup-nodes': ['cleanup', dryRun],
    'cleanup-all': ['cleanup', dryRun],
  } as const;
  expect(readdirSync('events').toSorted()).toEqual(
    Object.keys(expected)
      .map((name) => `${name}.json`)
      .toSorted(),
  );

  for (const [name, [lambda, result]] of Object.entries(expected))
    expect(await stage.lambda(lambda).invoke(sampleEvent(name))).toMatchObject(result);

  expect(await world.kubectl.address('web')).toBeDefined();
  expect((await stage.aws.receive()).length).toBeGreaterThanOrEqual(5);
  const logs = stage.logs();
  expect(logs.join()).not.toContain(world.openstack.tenant.password);
  const lines = logs
    .flatMap((log) => log.split('\n'))
    .flatMap((line) => (line.startsWith('{') ? [JSON.parse(line)] : []));
  const write = { type: 'write', cluster: 'example', message: `create load balancer ${world.upstreamName('web')}` };
  expect(lines).toContainEqual(expect.objectContaining(write));
  return lines;
}
