import { expect, test } from '@jest/globals';
import { closing } from '../support/closing.js';
import { startNode } from '../support/processes.js';

/** The campaign replaces the timers and the HTTP transport, so it needs processes of its own. */
function campaign(...flags: string[]) {
  return closing(startNode(['--import', 'tsx', 'test/campaign/main.ts', '--workers', '1', ...flags])).exited;
}

test.each([
  [
    'aws',
    [
      'created:Create:lose-reply',
      'created:Create:land-late',
      'variant-deleted-while-built:Authorize',
      'rescue-hung:StopInstances:land-late',
    ],
  ],
  // The freeze comes between the guard's permission and the write.
  [
    'azure',
    [
      'created:PUT /sub:die-after',
      'created:kube-system/leases/aks:freeze-after',
      'deleted-while-built:networkSecurityGroups:land-late',
      'rescue-hung-twice-watched:powerOff:die-after',
    ],
  ],
  [
    'openstack',
    [
      'created:put ledger:freeze-after',
      'created:POST /v2:freeze-before',
      'node-stops:/members:lose-reply',
      'rescue-stuck',
      'rescue-returns',
    ],
  ],
])(
  'a slice of the fault campaign is clean on %s',
  async (cloud, points) => {
    const { code, stdout, stderr } = await campaign(
      '--cloud',
      cloud,
      '--count',
      '4',
      '--rescues',
      '2',
      '--point',
      ...points,
    );

    expect(stdout + stderr).toMatch(
      /^\w+: ([1-9]\d*) of \1 fault points, 6 of 6 histories, 0 failures, \d+ s of CPU\n$/,
    );
    expect(code).toBe(0);
  },
  300_000,
);

test('a slice of the failover campaign is clean', async () => {
  const points = [
    'failover-target-dies-later:Associate:land-late',
    'failover-twice-watched:Associate:die-after',
    'failover-hold-down',
    'failover-quorum-returns',
  ];
  const { code, stdout, stderr } = await campaign('--cloud', 'aws', '--failovers', '3', '--point', ...points);

  expect(stdout + stderr).toMatch(/^aws: ([1-9]\d*) of \1 fault points, 3 of 3 histories, 0 failures, \d+ s of CPU\n$/);
  expect(code).toBe(0);
}, 300_000);

test('the campaign catches a broken guard', async () => {
  expect(await campaign('--break', 'unknown-is-not-absent')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^caught unknown-is-not-absent: "no live Node is deleted", by --cloud \w+ --point /),
  });
}, 300_000);
