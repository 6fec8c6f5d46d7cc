import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { startRig } from '../../../lab/rig.js';
import { type Doc, startAzure } from '../../../sandbox/azure/index.js';
import { AzureWorld, WRITTEN_TYPES } from '../../../support/azure/world.js';
import { insist } from '../../result.js';
import { startManager } from '../contenders.js';
import { isIsolated } from '../namespace.js';

/** A real API server, and the simulator in real time. */
export async function withAzure<Result>(operationMs: number, work: (world: AzureWorld) => Promise<Result>) {
  const rig = await startRig();
  const azure = await startAzure({ clock: rig.clock, operationMs });
  // By default the first write to a machine fails, which the two controllers would meet at different points.
  azure.options.failOperation = () => undefined;
  azure.options.deletionFreesInterfaces = true;
  const world = new AzureWorld(rig, azure);
  try {
    return await work(world);
  } finally {
    await world.close();
  }
}

/** For both sides. Upstream leaves that to cloud-node-manager, which asks each machine's own metadata service. */
export async function initializeNodes(world: AzureWorld): Promise<void> {
  await world.settle();
}

/** Gives a function that lists the requests which have reached ARM since now. */
export function watchArm({ azure }: AzureWorld) {
  const before = azure.requests().length;
  return () =>
    azure
      .requests()
      .slice(before)
      .filter(({ service, path }) => service === 'arm' && path.startsWith('/subscriptions'));
}

/** Gives a function that lists the writes since now, and marks each PUT after which ARM holds just what it held before. */
export function watchWrites(world: AzureWorld): () => string[] {
  const made = watchArm(world);
  const stored = () => JSON.parse(JSON.stringify(world.azure.state.all(...WRITTEN_TYPES)), withoutBookkeeping);
  const wasIdle: boolean[] = [];
  let before = stored();
  world.azure.onWrite(() => {
    const after = stored();
    wasIdle.push(isDeepStrictEqual(before, after));
    before = after;
  });
  return () => {
    const writes = made().filter(({ method }) => method !== 'GET');
    const accepted = writes.filter(({ status }) => status < 300);
    return writes.map((write) => {
      const line = `${write.method} ${write.path.split('?')[0]}`;
      return write.method === 'PUT' && wasIdle[accepted.indexOf(write)] ? `${line}, which changes nothing` : line;
    });
  };
}

/** Security rules take effect by their priorities, and not by their order. */
function withoutBookkeeping(key: string, value: Doc): unknown {
  if (key === 'etag' || key === 'provisioningState') return undefined;
  return key === 'securityRules' ? Object.fromEntries(value.map((rule) => [rule.name, rule])) : value;
}

/** With the world's azure.json, but a managed identity: a secret would be checked with Microsoft's own authority. */
export function startUpstream(binary: string, world: AzureWorld, flags: string[] = [], settings: object = {}) {
  insist(isIsolated(), 'upstream can reach nothing but loopback');
  const { authority, login, ca } = world.azure;
  const config = {
    ...JSON.parse(readFileSync(world.cloudConfig, 'utf8')),
    ...settings,
    aadClientId: undefined,
    aadClientSecret: undefined,
    useManagedIdentityExtension: true,
    useInstanceMetadata: false,
  };
  const files = [
    `--kubeconfig=${world.writeKubeconfig('admin')}`,
    `--cloud-config=${world.writeFile('upstream.json', JSON.stringify(config))}`,
  ];
  return startManager(binary, [...files, `--cluster-name=${world.clusterName}`, ...flags], {
    SSL_CERT_FILE: world.writeFile('upstream-ca.pem', ca),
    // Without both, it asks the instance metadata service for its token.
    IDENTITY_ENDPOINT: `${authority}/identity`,
    IDENTITY_HEADER: login.identityHeader,
  });
}
