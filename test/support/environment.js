// Jest makes an AsyncLocalStorage for each test file and never disables it. Before Node 24, every one that is still
// enabled slows each promise, so a worker would get slower with each file.
import { AsyncLocalStorage } from 'node:async_hooks';
import { TestEnvironment } from 'jest-environment-node';

const enabled = new Set();
const run = Reflect.get(AsyncLocalStorage.prototype, 'run');
AsyncLocalStorage.prototype.run = function (...runArguments) {
  enabled.add(this);
  return run.apply(this, runArguments);
};

export default class Environment extends TestEnvironment {
  async teardown() {
    await super.teardown();
    for (const storage of enabled) storage.disable();
    enabled.clear();
  }
}
