import { loadCloud } from '../../lib/clouds/index.js';
import { readTextFile } from '../../lib/config/files.js';
import type { Permit } from '../../lib/model/permit.js';
import { closing } from './closing.js';
import type { World } from './world.js';

export const PERMIT = { assertValid() {} } as Permit;

/** The product's client for a world's cloud, until the test ends. */
export async function connectTo(world: World) {
  const [, provider, , configFile] = world.cloudFlags;
  const io = { readFile: readTextFile, readEnv: (name: string) => world.env[name], warn() {} };
  const input = { clusterName: world.clusterName, configFile: configFile!, overrides: [], clock: world.clock, ...io };
  return closing((await loadCloud(provider!))(input));
}
