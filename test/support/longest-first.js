// On a new machine jest starts the largest files first, and one of these small ones could end up running alone.
import { relative } from 'node:path';
import Sequencer from '@jest/test-sequencer';

const LONGEST = [
  'test/lab/package.test.ts',
  'test/scenarios/openstack/leaks.test.ts',
  'test/lab/deployed.test.ts',
  'test/lab/deploy.test.ts',
  'test/scenarios/aws/leaks.test.ts',
];

function rank({ context, path }) {
  const index = LONGEST.indexOf(relative(context.config.rootDir, path));
  return index < 0 ? LONGEST.length : index;
}

export default class LongestFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => rank(a) - rank(b));
  }
}
