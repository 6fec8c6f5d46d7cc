// Nodes that come, go and stop, behind load balancers that have no health check to notice.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Cluster, type LabNode, namesOf } from './cluster.js';
import { VISITOR } from './network.js';
import { send, type Target, underLoad } from './traffic.js';

const EXCLUDED = { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' };

let cluster: Cluster;
let a: LabNode;
let b: LabNode;
let web: Target;

const label = ({ name }: LabNode, labels: object) => cluster.kubectl.patchNode(name, { metadata: { labels } });
const ipsOf = (...nodes: LabNode[]) => nodes.map(({ ip }) => ip).toSorted();

beforeAll(async () => {
  cluster = await Cluster.start();
  [a, b] = await Promise.all([cluster.addNode('a'), cluster.addNode('b')]);
  for (const node of [a, b]) await label(node, { web: 'yes' });
  await cluster.deploy('web', { web: 'yes' });
  await cluster.expose('web', 'web');
  await cluster.settle();
  await cluster.runsOn('web', [a, b]);
  web = await cluster.targetOf('web');
  await cluster.traffic(VISITOR, web);
});

afterAll(() => cluster.close());

test('a Node joins and leaves under load, and no request is lost', async () => {
  let c!: LabNode;
  const joining = await underLoad(VISITOR, web, async () => {
    c = await cluster.addNode('c');
    await cluster.until('its kube-proxy has its rules', () => c.machine.isProxying());
    await cluster.settle();
    await label(c, { web: 'yes' });
    await cluster.runsOn('web', [a, b, c]);
    await cluster.until('its Pod answers', async () => (await send(VISITOR, web)).nodes.includes(c.name));
  });
  expect(await cluster.memberAddresses('web')).toEqual(ipsOf(a, b, c));

  // As an autoscaler does: out of the load balancers, drained, and only then destroyed.
  const leaving = await underLoad(VISITOR, web, async () => {
    await label(c, { ...EXCLUDED, web: null });
    await cluster.settle();
    await cluster.until('its Pod is gone', async () => (await cluster.pods('web')).length === 2);
    await cluster.destroy(c);
    await cluster.deleteNode(c);
    await cluster.settle();
  });
  expect(await cluster.memberAddresses('web')).toEqual(ipsOf(a, b));

  for (const [what, { lost, sent }] of Object.entries({ joining, leaving }))
    process.stderr.write(`A Node ${what}: ${lost} of ${sent} requests lost\n`);
  expect(joining).toMatchObject({ lost: 0, nodes: namesOf([a, b, c]) });
  expect(leaving).toMatchObject({ lost: 0 });
});

test('with externalTrafficPolicy: Local, requests go only to the Nodes that have a Pod, and follow it', async () => {
  await label(a, { solo: 'yes' });
  await cluster.deploy('solo', { solo: 'yes' });
  await cluster.runsOn('solo', [a]);
  await cluster.expose('local', 'solo', { externalTrafficPolicy: 'Local' });
  await cluster.settle();

  const local = await cluster.targetOf('local');
  expect(await cluster.traffic(VISITOR, local)).toMatchObject({ nodes: [a.name], clients: [VISITOR.address] });
  expect(await cluster.memberAddresses('local')).toEqual(ipsOf(a));

  await label(b, { solo: 'yes' });
  await label(a, { solo: null });
  await cluster.runsOn('solo', [b]);
  await cluster.settle();

  expect(await cluster.traffic(VISITOR, local)).toMatchObject({ nodes: [b.name] });
  await cluster.kubectl.deleteService('local');
  await cluster.settle();
});

test('a stopped server leaves the pool, and returns with its Node', async () => {
  await cluster.stopServer(b);
  await cluster.until('the Node is not Ready', async () => !(await cluster.isReady(b.name)));
  await cluster.until(
    'only the dead member loses requests',
    async () => (await cluster.endpointNodes('web')).length === 1,
  );
  expect((await send(VISITOR, web)).lost).toBeGreaterThan(0);

  await cluster.settle();

  expect(await cluster.traffic(VISITOR, web)).toMatchObject({ nodes: [a.name] });
  expect(await cluster.memberAddresses('web')).toEqual(ipsOf(a));

  await cluster.startServer(b);
  await cluster.settle();

  expect(await cluster.memberAddresses('web')).toEqual(ipsOf(a, b));
  await cluster.until('its Pod answers', async () => (await cluster.traffic(VISITOR, web)).nodes.includes(b.name));
});
