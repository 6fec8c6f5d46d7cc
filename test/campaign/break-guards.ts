import { GUARDS } from './guards.js';
import { runJob, withWorker } from './launch.js';

/** Breaks each guard in turn. Resolves to whether the campaign caught them all. */
export async function breakGuards(names: string[]): Promise<boolean> {
  let caught = 0;
  for (const name of names) {
    const { alterations, cloud, points = [], seed = 1, count = 0, promise } = GUARDS[name]!;
    const job = {
      cloud,
      points,
      count,
      seed,
      stride: 1,
      offset: 0,
      rescues: 0,
      failovers: 0,
      bail: 1,
      until: Number.MAX_VALUE,
      trace: false,
    };
    const { failures } = await withWorker(alterations, (bundle) => runJob(bundle, job, () => {}));
    const [failure] = failures;
    if (failure?.promise === promise) {
      caught++;
      console.log(`caught ${name}: "${promise}", by ${failure.replay}`);
    } else console.log(`MISSED ${name}: expected "${promise}", and got ${failure?.message ?? 'no failure'}`);
  }
  console.log(`${caught} of ${names.length} broken guards were caught`);
  return caught === names.length;
}
