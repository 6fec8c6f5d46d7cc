import { expect, test } from '@jest/globals';
import { closing } from '../../support/closing.js';
import { startNode } from '../../support/processes.js';

test.each([
  ['aws', 'pool-left:*:stale'],
  ['azure', 'pool-holder-off:networkInterfaces:die-after'],
  ['openstack', 'pool-raced:PUT /v2'],
])(
  'a slice of the campaign for address pools is clean on %s',
  async (cloud, point) => {
    const flags = ['--workers', '1', '--cloud', cloud, '--pools', '2', '--point', point];
    const { code, stdout, stderr } = await closing(startNode(['--import', 'tsx', 'test/campaign/main.ts', ...flags]))
      .exited;

    expect(stdout + stderr).toMatch(/^\w+: ([1-9]\d*) of \1 fault points, 2 of 2 histories, 0 failures, /);
    expect(code).toBe(0);
  },
  300_000,
);
