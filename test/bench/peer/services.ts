import fs from 'node:fs';
import path from 'node:path';
import { groupBy } from '../../../lib/model/collections.js';
import { type Call, isWrite } from './calls.js';
import { atOnce } from './cluster.js';
import { bareScript } from './contenders.js';
import { buildByBareScript } from './floor.js';
import { measure, type Turn } from './measure.js';

export const FIRST_NODES = 3;
const PORTS = [80, 443, 8080].map((port) => ({ name: `p${port}`, port }));
/** A build configures its amphora twice, and takes the lab about this long besides. */
const [SLOWED_STEPS, OWN_SECONDS] = [2, 10];

const counts = (calls: Call[]) =>
  `${calls.filter((call) => !isWrite(call)).length} reads, ${calls.filter(isWrite).length} writes`;

async function prepare({ cluster, contender, servers }: Turn) {
  await cluster.start(contender);
  await cluster.join(servers.slice(0, FIRST_NODES));
  await cluster.quiet(3000);
}

async function createServices({ cluster, sizes }: Turn) {
  const names = Array.from({ length: sizes.services }, (_, index) => `web${index}`);
  await atOnce(names, (name) => cluster.world.kubectl.createService(name, { ports: PORTS }));
  await cluster.published();
}

/** Two rows on the same load balancers: building them, and reading them. */
export async function services(turn: Turn) {
  const { cluster, contender, sizes, servers } = turn;
  const ports = PORTS.map(({ port }) => port);
  await prepare(turn);
  if (contender === bareScript)
    return build(turn, () => buildByBareScript(cluster, sizes.services, ports, servers.slice(0, FIRST_NODES)));
  await build(turn, () => createServices(turn));
  await readAgain(turn);
}

export async function joinUnderServices(turn: Turn) {
  await prepare(turn);
  await createServices(turn);
  await turn.cluster.quiet(3000);
  await addNodes(turn);
}

async function build({ cluster, sizes, record }: Turn, create: () => Promise<void>) {
  const delayFile = path.join(cluster.lab, 'lb-delay');
  fs.writeFileSync(delayFile, String(Math.max(0, sizes.buildSeconds - OWN_SECONDS) / SLOWED_STEPS));
  const { ms, calls, load } = await measure(cluster, create).finally(() => fs.rmSync(delayFile));
  const active = (await cluster.loadBalancers()).filter((each) => each.provisioning_status === 'ACTIVE');
  if (active.length !== sizes.services) throw new Error(`Only ${active.length} published load balancers are ACTIVE`);
  record(`${sizes.services} three-port Services at once`, { ms, details: `${counts(calls)}; ${load}` });
}

async function readAgain({ cluster, contender, record }: Turn) {
  await cluster.quiet(3000);
  await cluster.stop();
  const { calls } = await measure(cluster, async () => {
    if (contender.fullRead) return contender.fullRead(cluster);
    await cluster.start(contender);
    return cluster.quiet(10_000);
  });
  record('A full read of those', { details: counts(calls) });
}

async function addNodes({ cluster, servers, sizes, record }: Turn) {
  const total = FIRST_NODES + sizes.joining;
  async function isDone() {
    // Octavia is asked only when it looks done: these lists would slow it.
    await cluster.quiet(3000);
    const balancers = await cluster.loadBalancers();
    if (balancers.some((each) => each.provisioning_status !== 'ACTIVE')) return false;
    for (const { id } of balancers) {
      const { pools } = await cluster.world.tenant.octavia('GET', `/pools?loadbalancer_id=${id}`);
      if (pools.length !== PORTS.length || pools.some(({ members }) => members.length !== total)) return false;
    }
    return true;
  }
  const { start, calls, load } = await measure(cluster, async () => {
    await cluster.join(servers.slice(FIRST_NODES, total), 'by name');
    await cluster.until('every pool has every Node', isDone, 10_000);
  });
  const updates = calls.filter((call) => isWrite(call) && call.kind.includes('/members'));
  const perPool = [...groupBy(updates, (call) => call.path.split('/members')[0]).values()].map(({ length }) => length);
  record(`${sizes.joining} Nodes join; Services: ${sizes.services}`, {
    ms: updates.at(-1)!.at - start,
    details: `${calls.filter(isWrite).length} writes, at most ${Math.max(...perPool)} per pool; ${load}`,
  });
}
