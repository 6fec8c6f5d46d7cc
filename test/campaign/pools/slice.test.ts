import { expect, test } from '@jest/globals';
import { closing } from '../../support/closing.js';
import { startNode } from '../../support/processes.js';

test("a kill at either of Azure's two writes loses no pool address", async () => {
  const flags = [
    '--workers',
    '1',
    '--cloud',
    'azure',
    '--pools',
    '1',
    '--point',
    'pool-holder-off:networkInterfaces:die-after',
  ];
  const { code, stdout, stderr } = await closing(startNode(['--import', 'tsx', 'test/campaign/main.ts', ...flags]))
    .exited;

  expect(stdout + stderr).toMatch(/^azure: ([2-9]) of \1 fault points, 1 of 1 histories, 0 failures, /);
  expect(code).toBe(0);
}, 300_000);
