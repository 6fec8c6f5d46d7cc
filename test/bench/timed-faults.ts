import { cpus, loadavg } from 'node:os';
import { SECOND } from '../../lib/model/clock.js';
import { median } from './result.js';

export const RUNS = 3;

export const inSeconds = (ms: number) => `${Math.round(ms / SECOND)} s`;

/** Prints how long each fault lasted, and ends the process: with 1 if a median misses its target. */
export function finish(results: { fault: string; targetMs: number; times: number[] }[], remark = ''): never {
  const isMissed = ({ times, targetMs }: (typeof results)[number]) => median(times) > targetMs;
  console.log('| Fault | Target | Median | Each run |\n|---|---|---|---|');
  for (const result of results) {
    const { fault, targetMs, times } = result;
    const middle = `${isMissed(result) ? '**Missed:** ' : ''}${inSeconds(median(times))}`;
    console.log(`| ${fault} | ${inSeconds(targetMs)} | ${middle} | ${times.map(inSeconds).join(', ')} |`);
  }
  console.log(`\n${cpus().length} cores of ${cpus()[0]?.model}, load average ${loadavg()[0]!.toFixed(1)}. ${remark}`);
  process.exit(results.some(isMissed) ? 1 : 0);
}
