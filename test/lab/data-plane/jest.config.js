import base from '../../../jest.config.js';

export default {
  ...base,
  rootDir: '../../..',
  testMatch: ['<rootDir>/test/lab/data-plane/**/*.test.ts'],
  testPathIgnorePatterns: [],
  // Each file has a cluster of its own, and spends much of its time waiting for it.
  maxWorkers: 5,
  testTimeout: 600_000,
};
