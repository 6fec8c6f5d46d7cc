import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  testMatch: ['<rootDir>/test/lab/**/*.test.ts', '<rootDir>/test/scenarios/**/*.test.ts'],
  // These have a config of their own.
  testPathIgnorePatterns: ['<rootDir>/test/lab/data-plane/'],
  // The first match wins, so the scenarios get the lab's rig in place of the sandbox's.
  moduleNameMapper: { '/current-rig\\.js$': '<rootDir>/test/lab/rig.ts', ...base.moduleNameMapper },
  globalSetup: '<rootDir>/test/lab/run/global-setup.js',
  globalTeardown: '<rootDir>/test/lab/run/global-teardown.js',
  testSequencer: '<rootDir>/test/support/longest-first.js',
  // A test spends much of its time waiting for a server.
  maxWorkers: 3,
  // `npm run test:lab:slow` runs the rest.
  testNamePattern: '^(?!.*\\(slow\\))',
  // The ten load balancers of a leak scenario keep the one Octavia busy for minutes, and any other test waits with them.
  testTimeout: 600_000,
};
