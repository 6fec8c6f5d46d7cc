// Times how soon a replica goes on with the work of one that died in a write. See docs/replicas.md.
import '../support/loopback-only.js';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../lib/model/clock.js';
import { BEAT_MS } from '../../lib/runtime/embedded/replica.js';
import { startPostgres } from '../lab/postgres.js';
import { startFleet } from '../lab/replicas-story.js';
import { startLab } from '../lab/run/lifecycle.js';
import { insist, range } from './result.js';
import { finish, RUNS } from './timed-faults.js';

const stopLab = await startLab({ withOpenStack: false });
const postgres = await startPostgres();

async function timeTakeover(): Promise<number> {
  const { world, startReplica, duringCreate, writes, close } = await startFleet(postgres);
  const doomed = await startReplica();
  await startReplica();
  // So that the fault falls anywhere between two beats.
  await sleep(randomInt(BEAT_MS));
  let start = 0;
  const killed = duringCreate(() => {
    start = performance.now();
    doomed.link.setSilent(true);
    return doomed.stop('SIGKILL');
  });
  await world.kubectl.createService('web');
  await doomed.wake();
  await killed;
  await world.until('it has an address', () => world.kubectl.address('web'));
  const ms = performance.now() - start;
  insist(writes().filter(({ service }) => service === 'octavia').length === 1, 'one load balancer was requested');
  await close();
  return ms;
}

const times = await Promise.all(range(RUNS).map(timeTakeover));
await postgres.close();
await stopLab();
finish([{ fault: 'A replica is killed in a create, and its connections fall silent', targetMs: 30 * SECOND, times }]);
