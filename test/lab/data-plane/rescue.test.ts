import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { LabNode } from './cluster.js';
import { VISITOR } from './network.js';
import { type Rescue, startRescue } from './rescue-story.js';

const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';

let rescue: Rescue;

const statusOf = async ({ id }: LabNode) => (await rescue.cluster.tenant.nova('GET', `/servers/${id}`)).server.status;

async function actionsOn({ id }: LabNode): Promise<string[]> {
  const { instanceActions } = await rescue.cluster.tenant.nova('GET', `/servers/${id}/os-instance-actions`);
  return instanceActions.map(({ action }) => action).toReversed();
}

async function awaitReturn(node: LabNode) {
  const { cluster } = rescue;
  await cluster.until('the Node has no taint', async () => (await cluster.kubectl.taints(node.name)).length === 0);
  await cluster.until('it is a member', async () => (await cluster.memberAddresses('db')).includes(node.ip));
  await cluster.traffic(VISITOR, rescue.target);
}

beforeAll(async () => {
  rescue = await startRescue(['fencing'], '--fence-after', '5s', '--sweep-interval', '10s');
});

afterAll(() => rescue.close());

test("a powered-off machine's Pod answers from the other Node, and the machine stays off until a person starts it", async () => {
  const { cluster } = rescue;
  const [host, other] = await rescue.roles();

  await cluster.stopServer(host);

  await rescue.answersFrom(other);
  expect(await cluster.traffic(VISITOR, rescue.target)).toMatchObject({ nodes: [other.name] });
  expect(await cluster.kubectl.taints(host.name)).toContain(OUT_OF_SERVICE);
  expect(await cluster.kubectl.taints(other.name)).toEqual([]);
  expect(await statusOf(host)).toBe('SHUTOFF');

  await cluster.startServer(host);
  await awaitReturn(host);
});

test('a hung machine is powered off once, its Pod answers from the other Node, and it is started again', async () => {
  const { cluster } = rescue;
  const [host, other] = await rescue.roles();
  const before = { host: await actionsOn(host), other: await actionsOn(other) };

  host.machine.cutOff();

  await cluster.until('the Node is not Ready', async () => !(await cluster.isReady(host.name)));
  expect(await cluster.kubectl.taints(host.name)).not.toContain(OUT_OF_SERVICE);
  await rescue.awaitPowerOff(host);
  await rescue.answersFrom(other);
  await cluster.serverReaches(host.id, 'ACTIVE');
  await host.machine.powerOn(() => cluster.isReady(host.name));
  await awaitReturn(host);

  expect(await actionsOn(host)).toEqual([...before.host, 'stop', 'start']);
  expect(await actionsOn(other)).toEqual(before.other);
  expect((await cluster.pods('db')).map(({ spec }) => spec.nodeName)).toEqual([other.name]);
});
