import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { deploy } from '../../support/deploy.js';
import { sandboxWorld } from '../../support/openstack/start.js';
import { OUT_OF_SERVICE, workloadOn } from '../../support/workloads.js';

const NO_GRACE = ['--node-grace', '0s'];
const isOfChanges = ({ path }) => path.includes('changes-since');
const isOfDetails = (request) => isOfChanges(request) && request.path.includes('/detail');

/** A pinned cluster with one healthy Node. */
async function cluster(options = {}) {
  const world = await sandboxWorld(options);
  const { kubectl, openstack, tenant, clock } = world;
  const healthy = await world.joinNode('healthy');
  await world.settle();

  /** Servers without ports, which have just come to this state. */
  async function servers(count: number, vmState = 'deleted') {
    const server = { name: 'some', imageRef: openstack.ids.image, flavorRef: openstack.ids.flavor, networks: [] };
    const ids: string[] = [];
    while (ids.length < count) ids.push((await tenant.nova('POST', '/servers', { server })).server.id);
    await clock.sleep(2 * SECOND);
    openstack.state.timeline.catchUp();
    for (const id of ids) Object.assign(openstack.state.servers.get(openstack.tenant.projectId, id), { vmState });
    return ids;
  }
  /** Each is not Ready, and named after its server. */
  async function nodes(count: number, vmState?: string) {
    const ids = await servers(count, vmState);
    for (const id of ids)
      await kubectl.createNode(id, { providerID: `openstack:///${id}`, initialized: true, ready: false });
    return ids;
  }
  const left = async () => (await kubectl.nodeNames()).filter((name) => name !== healthy.name).toSorted();
  async function novaReadsOf(work: () => Promise<unknown>) {
    const before = openstack.requests().length;
    await work();
    return openstack
      .requests()
      .slice(before)
      .filter(({ service }) => service === 'nova');
  }
  return { world, kubectl, openstack, servers, nodes, left, novaReadsOf };
}

test('500 Nodes of deleted servers go in at most 30 reads, over pages of 100, and only after the watch on their kubelets', async () => {
  const { world, kubectl, nodes, left, novaReadsOf } = await cluster({ pageSize: 100 });
  for (const name of await nodes(500)) await kubectl.renewKubeletLease(name, -10 * MINUTE);
  const deployment = await deploy(world, ...NO_GRACE);

  const reads = await novaReadsOf(async () => {
    await deployment.runFor(13 * SECOND);
    expect(await left()).toHaveLength(500);
    await deployment.runFor(SECOND);
  });

  expect(await left()).toEqual([]);
  expect(reads.length).toBeLessThanOrEqual(30);
});

test('a record of deletion needs no second reading, an omission needs two, and no other listed server loses its Node', async () => {
  const { world, openstack, nodes, left } = await cluster();
  const archived = await nodes(2);
  openstack.state.servers.archive();
  await nodes(8);
  const [restorable, stopped, unreachable] = [await nodes(1, 'soft-delete'), await nodes(1, 'stopped'), await nodes(1)];
  openstack.state.servers.inDownCell.add(unreachable[0]!);
  const kept = [...restorable, ...stopped, ...unreachable];
  const deployment = await deploy(world, ...NO_GRACE);

  await deployment.runFor(SECOND);
  expect(await left()).toEqual([...archived, ...kept].toSorted());
  await deployment.runFor(10 * MINUTE);
  expect(await left()).toEqual(kept.toSorted());
});

test('a deleted server whose kubelet has run on is neither marked out of service nor deleted, and the others are', async () => {
  const { world, kubectl, nodes, left } = await cluster();
  const [runsOn = '', dead = ''] = await nodes(8);
  for (const name of [runsOn, dead]) await workloadOn(kubectl, name).create();
  const controllers = ['--controllers', 'cloud-node,cloud-node-lifecycle,out-of-service'];
  const deployment = await deploy(world, ...NO_GRACE, ...controllers);
  for (let renewal = 0; renewal < 6; renewal++) {
    await kubectl.renewKubeletLease(runsOn);
    await deployment.runFor(10 * SECOND);
  }
  expect(await kubectl.taints(dead)).toContain(OUT_OF_SERVICE);
  expect(await kubectl.events(runsOn)).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining('Its instance is gone') }),
  );

  await deployment.runFor(10 * MINUTE);

  expect(await left()).toEqual([runsOn]);
  expect(await kubectl.taints(runsOn)).not.toContain(OUT_OF_SERVICE);
});

test.each([
  ['IDs', isOfChanges, 403],
  ['details', isOfDetails, 500],
])(
  'if the list of changed %s fails, it is not tried for each batch, and two readings decide',
  async (_, match, status) => {
    const { world, openstack, nodes, left, novaReadsOf } = await cluster();
    await nodes(40);
    openstack.faults.add({ match, effect: { status, body: { error: { message: 'No' } } } });
    const deployment = await deploy(world, ...NO_GRACE);

    const reads = await novaReadsOf(() => deployment.runFor(9 * SECOND));
    expect(reads.filter((read) => read.status === status)).toHaveLength(1);
    expect(await left()).toHaveLength(40);
    await deployment.runFor(2 * SECOND);
    expect(await left()).toEqual([]);
  },
);

test('in a busy project, details are read only near the top of the list, and the list of IDs ends at 1,000', async () => {
  const { world, servers, nodes, left, novaReadsOf } = await cluster({ pageSize: 500 });
  await nodes(6);
  await servers(500);
  const sweep = () => novaReadsOf(() => world.settle(...NO_GRACE));
  expect((await sweep()).filter(isOfDetails)).toEqual([]);
  expect(await left()).toEqual([]);

  await servers(500);
  await nodes(6);
  const reads = (await sweep()).filter(isOfChanges);
  expect(reads.map(({ path }) => /limit=(\d+)/.exec(path)?.[1])).toEqual(['1000', '1000', '12']);
  expect(await left()).toEqual([]);
});

test('a settled cluster with stopped and soft-deleted servers never lists the changes', async () => {
  const { world, nodes, left, novaReadsOf } = await cluster();
  const [restorable] = [await nodes(8, 'soft-delete'), await nodes(8, 'stopped')];
  await world.settle(...NO_GRACE);

  const reads = await novaReadsOf(() => world.settle(...NO_GRACE));

  expect(reads.filter(isOfChanges)).toEqual([]);
  for (const id of restorable) expect(reads.filter(({ path }) => path.endsWith(id))).toHaveLength(1);
  expect(await left()).toHaveLength(16);
});
