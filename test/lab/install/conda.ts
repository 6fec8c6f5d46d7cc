import fs from 'node:fs';
import path from 'node:path';
import { runCommand } from '../run/command.js';
import { cacheFolder, installOnce, requireProgram } from './cache.js';

/** Everything the lab takes from conda-forge. Changing a list reinstalls that environment. */
const ENVIRONMENTS = {
  kubernetes: ['kubernetes-server=1.34.3', 'kubernetes-client=1.34.3', 'etcd'],
  kubelet: ['kubernetes-node=1.34.3'],
  /** Its kube-controller-manager still has an OpenStack provider inside. */
  upstream: ['kubernetes-server=1.25.3'],
  /** The oldest release that Outrigger supports, and the oldest on conda-forge that takes the admission webhook. */
  oldest: ['kubernetes-server=1.21.0'],
  oldestAdmission: ['kubernetes-server=1.29.4'],
  node: ['nodejs=24'],
  node20: ['nodejs=20.19'],
  // flask and flask-cors are for its server, and cfn-lint for its CloudFormation and our template.
  moto: ['moto=5.1.22', 'flask', 'flask-cors', 'cfn-lint=1.47.1'],
  postgres: ['postgresql=17'],
  lint: ['ruff', 'shellcheck'],
} as const;

export type CondaEnvironment = keyof typeof ENVIRONMENTS;

export function installCondaEnvironment(name: CondaEnvironment): void {
  const folder = cacheFolder(name);
  installOnce(folder, ENVIRONMENTS[name], () => {
    requireProgram('micromamba', 'install it as the Mamba manual says ("Micromamba Installation") and put it on PATH');
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    runCommand('micromamba', ['create', '--yes', '--quiet', '--prefix', folder, ...channel, ...ENVIRONMENTS[name]]);
  });
}

export function condaProgram(environment: CondaEnvironment, program: string): string {
  const file = path.join(cacheFolder(environment), 'bin', program);
  if (!fs.existsSync(file)) throw new Error(`${file} is missing: delete ${cacheFolder(environment)} and run again`);
  return file;
}
