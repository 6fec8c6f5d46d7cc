import { expect, test } from '@jest/globals';
import { closing } from '../../support/closing.js';
import { allocateInPool } from '../../support/openstack/public-addresses.js';
import { Cluster } from './cluster.js';
import { VISITOR } from './network.js';
import { startOutsideServer } from './traffic.js';

test("an outside server sees a pool Node's Pods, and then its replacement's, come from the pool's address", async () => {
  const cluster = closing(await Cluster.start('address-pools'));
  closing(await startOutsideServer(VISITOR));
  const ip = await allocateInPool(cluster, cluster.clusterName);
  const [first, second] = await Promise.all([cluster.addNode('first'), cluster.addNode('second')]);
  const join = ({ name }) =>
    cluster.kubectl.patchNode(name, { metadata: { labels: { 'outrigger/address-pool': cluster.clusterName } } });
  const seenAs = async (node) => (await cluster.callFromPod(node, VISITOR.address)).answer.client;
  const addressesOf = async ({ name }) => (await cluster.kubectl.node(name)).status.addresses;
  await join(first);

  await cluster.settle();

  expect(await addressesOf(first)).toContainEqual({ type: 'ExternalIP', address: ip });
  expect(await seenAs(first)).toBe(ip);
  expect(await seenAs(second)).not.toBe(ip);

  await cluster.destroy(first);
  await cluster.deleteNode(first);
  await join(second);
  await cluster.settle();

  expect(await addressesOf(second)).toContainEqual({ type: 'ExternalIP', address: ip });
  expect(await seenAs(second)).toBe(ip);
});
