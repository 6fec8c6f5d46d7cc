import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { GUARDS } from './guards.js';

test('each broken guard patches a line that the source still has', () => {
  const stale = Object.entries(GUARDS).filter(([, { alterations }]) =>
    alterations.some(([file, line]) => !readFileSync(file, 'utf8').includes(line)),
  );
  expect(stale.map(([name]) => name)).toEqual([]);
});
