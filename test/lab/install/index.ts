import { requireProgram } from './cache.js';
import { installCondaEnvironment } from './conda.js';
import { installDebianPackages } from './debian.js';
import { installLambdaRuntime } from './lambda-runtime.js';

/** Installs whatever the lab's tests need and the cache lacks. */
export function installLab(): void {
  installShared();
  installCondaEnvironment('upstream');
  installCondaEnvironment('node20');
  installCondaEnvironment('moto');
  installCondaEnvironment('postgres');
}

/** The same for the data plane. */
export function installDataPlane(): void {
  installShared();
  installDebianPackages('data-plane');
  installCondaEnvironment('kubelet');
}

function installShared(): void {
  requireProgram('openssl', 'run `apt-get install openssl`');
  installDebianPackages('openstack');
  installCondaEnvironment('kubernetes');
  installCondaEnvironment('node');
  installLambdaRuntime();
}
