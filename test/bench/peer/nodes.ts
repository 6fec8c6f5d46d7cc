import { setTimeout } from 'node:timers/promises';
import { atOnce } from './cluster.js';
import { ensureDeletedServers } from './deleted-servers.js';
import { measure, type Turn } from './measure.js';

/** kube-controller-manager waits at least this long for a Lease, before it marks the Node as not Ready. */
const NODE_MONITOR_GRACE_MS = 42_000;

export async function initializeNodes({ cluster, contender, servers, sizes, record }: Turn) {
  if (!contender.handlesNodes) return;
  const distinct = Math.min(sizes.servers ?? sizes.nodes, sizes.nodes);
  const nodes = Array.from({ length: sizes.nodes }, (_, index) => ({
    ...servers[index % distinct]!,
    name: `n${index}`,
  }));
  await cluster.start(contender);
  await cluster.quiet(3000);
  const { ms, calls, load } = await measure(cluster, () => cluster.join(nodes));
  record(`Initialize ${sizes.nodes} Nodes on ${distinct} servers`, { ms, details: `${calls.length} reads; ${load}` });
}

/** Each dead Node names a server that was deleted, and its kubelet's Lease has run out. One Node lives. */
export async function removeNodes({ cluster, contender, servers, sizes, record }: Turn) {
  if (!contender.handlesNodes) return;
  const { kubectl, tenant, openstack } = cluster.world;
  const deleted = await ensureDeletedServers(tenant, openstack, sizes.nodes);
  await atOnce(deleted, (id) => kubectl.renewKubeletLease(`dead-${id}`));
  const leasesRunOut = setTimeout(NODE_MONITOR_GRACE_MS);
  await cluster.start(contender);
  await cluster.join(servers.slice(0, 1));
  await leasesRunOut;
  await cluster.quiet(3000);
  const { ms, calls, load } = await measure(cluster, async () => {
    const dead = { ready: false, initialized: true, labels: { dead: 'true' } };
    await atOnce(deleted, (id) => kubectl.createNode(`dead-${id}`, { ...dead, providerID: `openstack:///${id}` }));
    const left = () => kubectl.call('GET', '/api/v1/nodes?labelSelector=dead&limit=1');
    await cluster.until('the dead Nodes are gone', async () => (await left()).items.length === 0, 100);
  });
  if ((await kubectl.nodeNames()).length !== 1) throw new Error(`${contender.name} deleted the live Node`);
  record(`Remove ${sizes.nodes} dead Nodes`, { ms, details: `${calls.length} reads; ${load}` });
}
