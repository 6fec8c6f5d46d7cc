import { readFileSync } from 'node:fs';
import { registryOf } from '../../../lib/operations/registry.js';
import { systemClock } from '../../../lib/runtime/clock.js';
import { FileSecrets } from '../../../lib/runtime/embedded/file-secrets.js';
import { FileStore } from '../../../lib/runtime/embedded/file-store.js';
import { startOutrigger } from '../../support/processes.js';
import { register } from '../../support/register.js';
import { insist, range, type Result } from '../result.js';
import { addNodes, awsWorld, NLB } from '../worlds.js';

type World = Awaited<ReturnType<typeof awsWorld>>;
const [FEW, SOME, MANY] = [2, 20, 200];
const [NODES, SERVICES] = [50, 10];
const WATCHED_KINDS = 2;

/** One cluster is registered under many names, and the built `serve` watches each of them. */
export async function watchMemory(): Promise<Result[]> {
  const world = await awsWorld(systemClock);
  await addNodes(world, NODES);
  for (const index of range(SERVICES)) await world.createService(`s${index}`, NLB);
  await register(world, '--mode', 'observe');
  const [registry, secrets] = [registryOf(new FileStore(world.stateDir)), new FileSecrets(world.stateDir)];
  const [registration, secret] = [await registry.get(world.clusterName), await secrets.get(world.clusterName)];
  const peaks: number[] = [];
  for (const count of [FEW, SOME, MANY]) {
    for (const name of range(count - 1).map((index) => `c${index}`)) {
      await secrets.put(name, secret!);
      await registry.update(() => registration, name);
    }
    peaks.push(await peakMbOfServe(world, count));
  }
  await world.close();
  const [few, some, many] = peaks as [number, number, number];
  const [early, late] = [(some - few) / (SOME - FEW), (many - some) / (MANY - SOME)];
  return [
    {
      work: `\`serve\` watches ${MANY} clusters of ${NODES} Nodes and ${SERVICES} Services`,
      target: 'a further cluster costs no more memory than the first ones did',
      measured: `${Math.round(many)} MB; ${early.toFixed(1)} MB each up to ${SOME} clusters, and ${late.toFixed(1)} MB from there`,
      met: late <= early,
    },
  ];
}

/** Until every watch has been renewed, which takes in two sweeps. */
async function peakMbOfServe(world: World, clusters: number): Promise<number> {
  const watches = () => world.rig.kubernetes.requests().filter(({ path }) => path.includes('?watch')).length;
  const before = watches();
  const flags = ['--state-dir', world.stateDir, '--sweep-interval', '20s'];
  const serve = startOutrigger(['serve', ...flags], { AWS_ENDPOINT_URL: world.aws.url });
  await world.until('the watches are renewed', () => watches() - before >= 2 * WATCHED_KINDS * clusters);
  const peakKb = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${serve.pid}/status`, 'utf8'))?.[1]);
  const { stderr } = await serve.stop('SIGTERM');
  insist(!stderr.includes('--no-watch'), 'no watch fails');
  return peakKb / 1024;
}
