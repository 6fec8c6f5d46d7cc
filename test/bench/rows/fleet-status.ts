import { DynamoStore } from '../../../lib/runtime/deployed/dynamo-store.js';
import { FileStore } from '../../../lib/runtime/embedded/file-store.js';
import type { Store } from '../../../lib/model/ports.js';
import { STAGE, startAwsServices } from '../../support/aws-services.js';
import { startOutrigger } from '../../support/processes.js';
import { temporaryFolder } from '../../support/project-copy.js';
import { register } from '../../support/register.js';
import { startRig } from '../../sandbox/rig.js';
import { startAws } from '../../sandbox/aws/index.js';
import { AwsWorld } from '../../support/aws/world.js';
import { insist, median, range, type Result, seconds, times } from '../result.js';

const [FEW, MANY] = [20, 200];
const SERVICES = 10;
/** One cluster in so many has a Service that fails, so its objects must be listed. */
const TROUBLED_EVERY = 10;
const RUNS = 5;

/** Times the built command, from its start to its exit, with every API server and cloud gone. */
export async function fleetStatus(): Promise<Result[]> {
  const models = { calm: await recordsOfCluster(false), troubled: await recordsOfCluster(true) };
  const [services, folder] = [await startAwsServices(), temporaryFolder('fleet')];
  const homes: [string, Store, string[]][] = [
    ['a state folder', new FileStore(folder.folder), ['--state-dir', folder.folder]],
    ['DynamoDB (dynalite)', new DynamoStore(services.table, { endpoint: services.dynamoUrl }), ['--stage', STAGE]],
  ];
  const results: Result[] = [];
  for (const [place, store, flags] of homes) {
    const timings: number[] = [];
    for (const [from, count] of [
      [0, FEW],
      [FEW, MANY],
    ] as const) {
      for (const index of range(count).slice(from)) {
        const { registration, records } = index % TROUBLED_EVERY === 0 ? models.troubled : models.calm;
        await store.put({ partition: 'registry', id: `c${index}` }, registration, undefined);
        await Promise.all(
          records.map(({ id, value }) => store.put({ partition: `cluster/c${index}`, id }, value, undefined)),
        );
      }
      const runs: number[] = [];
      while (runs.length < RUNS) {
        const start = performance.now();
        const { code, stdout } = await startOutrigger(['status', '--all', '-o', 'json', ...flags], services.env).exited;
        runs.push(performance.now() - start);
        const { clusters } = JSON.parse(stdout);
        insist(code === 0 && clusters.length === count, 'every cluster is shown');
        insist(
          clusters.filter(({ blocked }) => blocked.length > 0).length === count / TROUBLED_EVERY,
          'its trouble is',
        );
      }
      timings.push(median(runs));
    }
    const [few, many] = timings as [number, number];
    results.push({
      work: `\`status --all\` of ${MANY} clusters against ${FEW}, in ${place}`,
      target: 'at most 3 times',
      measured: `${times(many / few)} (${seconds(many)} and ${seconds(few)})`,
      met: many <= 3 * few,
    });
  }
  await services.close();
  folder.close();
  return results;
}

async function recordsOfCluster(isTroubled: boolean) {
  const rig = await startRig();
  const aws = await startAws({ clock: rig.clock });
  const world = await new AwsWorld(rig, aws).build();
  await world.joinNode();
  for (const number of range(SERVICES)) await world.createService(`s${number}`, { type: 'nlb' });
  if (isTroubled) await world.annotate('s0', { 'cross-zone-load-balancing-enabled': 'maybe' });
  await register(world);
  await world.run('sweep');
  const store = new FileStore(world.stateDir);
  const registration = (await store.get({ partition: 'registry', id: world.clusterName }))!.value;
  const records = await store.list(`cluster/${world.clusterName}`, '');
  await Promise.all([world.close(), aws.close()]);
  return { registration, records };
}
