// Times a failover in the data plane, with every setting at its default. See docs/contributing/benchmarks.md.
import '../support/loopback-only.js';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { API_PORT, type Failover, startFailover } from '../lab/data-plane/failover-story.js';
import { insist, range } from './result.js';
import { finish, RUNS } from './timed-faults.js';

const FAULTS = [
  {
    fault: "The holder's machine is powered off",
    targetMs: 20 * SECOND,
    flags: [],
    // It resolves once the cloud shows the machine off.
    cause: ({ cluster, a }: Failover) => cluster.stopServer(a),
  },
  {
    fault: "The holder's API server is dead",
    targetMs: 60 * SECOND,
    flags: ['--api-probe-port', API_PORT],
    cause: ({ killApiServer, a }: Failover) => killApiServer(a),
  },
];

async function timeFailover(failover: Failover, cause: (failover: Failover) => Promise<unknown>): Promise<number> {
  // So that the fault falls anywhere between two sweeps.
  await sleep(randomInt(MINUTE));
  await cause(failover);
  const start = performance.now();
  await failover.cluster.until('kubectl works', failover.kubectlWorks, 5 * MINUTE);
  const ms = performance.now() - start;
  insist((await failover.floatingIp()).port_id === failover.b.portId, 'the address has moved');
  await failover.close();
  return ms;
}

const results: Parameters<typeof finish>[0] = [];
for (const { cause, flags, ...row } of FAULTS) {
  const failovers = await Promise.all(range(RUNS).map(() => startFailover(...flags)));
  results.push({ ...row, times: await Promise.all(failovers.map((each) => timeFailover(each, cause))) });
}
finish(results);
