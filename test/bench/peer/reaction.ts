import { isWrite } from './calls.js';
import { atOnce } from './cluster.js';
import { measure, seconds, type Turn } from './measure.js';
import type { Sample } from './results.js';

function summary(samples: number[]): Sample {
  const sorted = samples.toSorted((left, right) => left - right);
  const at = (share: number) => sorted[Math.ceil(share * sorted.length) - 1]!;
  return { ms: at(0.5), details: `95th percentile ${seconds(at(0.95))}, of ${samples.length} edits` };
}

export const reaction = (turn: Turn) => timeEdits(turn, 1, '');

export const reactionAmongNodes = (turn: Turn) =>
  timeEdits(turn, turn.sizes.nodes, `, among ${turn.sizes.nodes} Nodes`);

/** Edits the one Service of an idle cluster, and times from sending the edit to a call's arrival at OpenStack. */
async function timeEdits({ cluster, contender, servers, sizes, record }: Turn, nodes: number, where: string) {
  if (contender.ignoresEdits) return;
  const { kubectl } = cluster.world;
  await cluster.start(contender);
  await cluster.join(servers.slice(0, nodes));
  // The lab's Octavia would take minutes over that many members.
  const labels = { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' };
  await atOnce(servers.slice(1, nodes), ({ name }) => kubectl.patchNode(name, { metadata: { labels } }));
  await kubectl.createService('web');
  await cluster.published();
  const [{ id }] = await cluster.loadBalancers();
  const [toCall, toWrite]: [number[], number[]] = [[], []];
  await measure(cluster, async () => {
    for (let edit = 0; edit < sizes.events; edit++) {
      await cluster.world.idle(id);
      await cluster.quiet(2500);
      const start = Date.now();
      await kubectl.annotateService('web', { 'loadbalancer.openstack.org/connection-limit': String(100 + edit) });
      await cluster.until('the edit is written', () => cluster.calls(start).some(isWrite));
      toCall.push(cluster.calls(start)[0]!.at - start);
      toWrite.push(cluster.calls(start).find(isWrite)!.at - start);
    }
  });
  record(`An edit to the first cloud call${where}`, summary(toCall));
  record(`An edit to the first cloud write${where}`, summary(toWrite));
}
