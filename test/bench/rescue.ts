// Times a rescue in the data plane, with every setting at its default. See docs/contributing/benchmarks.md.
import '../support/loopback-only.js';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { type Rescue, startRescue } from '../lab/data-plane/rescue-story.js';
import { insist, range } from './result.js';
import { finish, inSeconds, RUNS } from './timed-faults.js';

const FAULTS = [
  { fault: 'Machine powered off', controller: 'out-of-service', targetMs: 90 * SECOND, isHung: false },
  { fault: 'Machine hung', controller: 'fencing', targetMs: 180 * SECOND, isHung: true },
];

async function timeRescue(rescue: Rescue, isHung: boolean): Promise<number> {
  const [host, other] = await rescue.roles();
  // So that the fault falls anywhere between two sweeps.
  await sleep(randomInt(MINUTE));
  const start = performance.now();
  if (isHung) host.machine.cutOff();
  await (isHung ? rescue.awaitPowerOff(host) : rescue.cluster.stopServer(host));
  await rescue.answersFrom(other);
  return performance.now() - start;
}

// Every cluster is up before the first fault. From then on they mostly wait, so they can run side by side.
const rows = await Promise.all(
  FAULTS.map(async (row) => ({
    ...row,
    rescues: await Promise.all(range(RUNS).map(() => startRescue([row.controller]))),
  })),
);
const unaided = await startRescue([]);
const [stuckOn] = await unaided.roles();
const since = performance.now();
await unaided.cluster.stopServer(stuckOn);

const results = await Promise.all(
  rows.map(async (row) => ({
    ...row,
    times: await Promise.all(row.rescues.map((each) => timeRescue(each, row.isHung))),
  })),
);
const [stuck] = await unaided.cluster.pods('db');
insist(stuck.spec.nodeName === stuckOn.name, 'the Pod stays on its dead Node without these controllers');

finish(
  results,
  `Without these controllers, the Pod was still on its dead Node after ${inSeconds(performance.now() - since)}.`,
);
