import { once } from 'node:events';
import https from 'node:https';
import { describe, expect, test } from '@jest/globals';
import { closing } from '../support/closing.js';
import { clusterSending, startServe } from './cluster-setup.js';
import { expectEventsToBuildAndRemove } from './events-story.js';
import { installCondaEnvironment } from './install/conda.js';

describe.each(['audit', 'admission'] as const)("the API server's own %s webhook", (route) => {
  test('drives `outrigger serve`', async () => {
    const cluster = await clusterSending(route);
    const { world } = cluster;
    const serve = await startServe(cluster, '--sweep-interval', '24h', '--no-watch');
    await world.until('the sweep at the start is over', async () => (await world.run('status')).json.lastFullRead);

    await expectEventsToBuildAndRemove(world);

    expect(await serve.stop('SIGTERM')).toMatchObject({
      code: 0,
      stderr: expect.not.stringMatching(/warning|error|failed/),
    });
  });
});

test.each([
  ['1.34', 'kubernetes'],
  ['1.29 (slow)', 'oldestAdmission'],
] as const)(
  "on %s, the admission webhook's match conditions drop heartbeats, and nothing that matters",
  async (_name, from) => {
    installCondaEnvironment(from);
    const { world, port, tls } = await clusterSending('admission', from);
    const { kubectl } = world;
    let calls = 0;
    const receiver = https.createServer(tls, (_, response) => void (calls++, response.writeHead(500).end()));
    await once(receiver.listen(port, '127.0.0.1'), 'listening');
    closing({ close: () => receiver.close().closeAllConnections() });
    const status = (patch: object) => kubectl.call('PATCH', '/api/v1/nodes/a/status', { status: patch });
    const writes: [string, boolean, () => Promise<unknown>][] = [
      ['a new Node', true, () => kubectl.createNode('a')],
      [
        'a heartbeat',
        false,
        () => status({ conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: '2026-01-01T00:00:00Z' }] }),
      ],
      ["another's annotation", false, () => kubectl.patchNode('a', { metadata: { annotations: { other: 'x' } } })],
      [
        'our annotation',
        true,
        () => kubectl.patchNode('a', { metadata: { annotations: { 'outrigger/ignore': 'true' } } }),
      ],
      ['a label', true, () => kubectl.patchNode('a', { metadata: { labels: { a: 'b' } } })],
      ['an address', true, () => status({ addresses: [{ type: 'InternalIP', address: '10.0.0.9' }] })],
      ['readiness', true, () => kubectl.setReady('a', false)],
      ['a ClusterIP Service', false, () => kubectl.createService('plain', { type: 'ClusterIP' })],
      ['a LoadBalancer Service', true, () => kubectl.createService('web')],
    ];
    // The API server calls the webhook before it answers, and stores the write although the webhook fails.
    for (const [what, isSent, write] of writes) {
      const before = calls;
      await write();
      expect([what, calls > before]).toEqual([what, isSent]);
    }
  },
);
