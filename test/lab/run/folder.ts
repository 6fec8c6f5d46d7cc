import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

/** For this process and those that it starts. */
export function createRunFolder(): void {
  process.env.OUTRIGGER_LAB_RUN = fs.mkdtempSync(path.join(os.tmpdir(), 'outrigger-lab-'));
  for (const subfolder of ['pids', 'ports']) fs.mkdirSync(runFolder(subfolder));
}

/** A path in this run's temporary folder, which the reaper empties of processes and deletes when the run ends. */
export function runFolder(...parts: string[]): string {
  const folder = process.env.OUTRIGGER_LAB_RUN;
  if (!folder) throw new Error('No lab is running: start these tests with `npm run test:lab`');
  return path.join(folder, ...parts);
}
