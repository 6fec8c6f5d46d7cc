import { readFileSync } from 'node:fs';
import { startKubernetes } from '../../sandbox/kubernetes/index.js';
import { closing } from '../../support/closing.js';
import {
  addCcm,
  type CcmOptions,
  type ClusterOptions,
  kubeconfigFor,
  ManagementCluster,
  storedIn,
} from '../../support/cluster-api.js';
import { Kubectl } from '../../support/kubectl.js';
import { sandboxWorld } from '../../support/openstack/start.js';
import type { World } from '../../support/world.js';

/** The world's API server is the management cluster. Each workload cluster has one of its own. */
export async function bedIn<Of extends World>(world: Of) {
  const management = await new ManagementCluster(world.kubectl).install(world);
  const cli = (argv: string[], env = {}) => world.cli([...argv, '--state-dir', world.stateDir], { env });
  const text = (flags: string[] = [], env = {}) =>
    cli(['cluster', 'import', '--management-kubeconfig', world.kubeconfig, ...flags], env);
  async function run(flags: string[] = [], env = {}) {
    const result = await text([...flags, '-o', 'json'], env);
    const rows = result.json.clusters ?? [];
    const states = Object.fromEntries(rows.map(({ source, state, reason }) => [source, reason ?? state]));
    return { ...result, rows, row: rows[0], states, flags: rows[0]?.missing?.map(({ flag }) => flag) };
  }
  async function workload(provider: string, ccm: CcmOptions | false = {}) {
    const server = closing(await startKubernetes({ clock: world.clock }));
    const kubectl = new Kubectl(world.api, server, world.clock);
    if (ccm) await addCcm(kubectl, provider, ccm);
    const requests = () => server.requests().filter(({ agent }) => agent.includes('outrigger'));
    const writes = () => requests().filter(({ method }) => method !== 'GET');
    return { server, kubectl, requests, writes, kubeconfig: kubeconfigFor(server) };
  }
  const stored = () => storedIn(world.stateDir);
  const credentials = (name: string) => JSON.parse(stored()[`secrets/${name}.json`]!).data;
  const registration = (name: string) => JSON.parse(stored()[`records/registry/${name}.json`]!).value.data;
  return { world, management, cli, text, run, workload, stored, credentials, registration };
}

export async function openStackBed() {
  const bed = await bedIn(await sandboxWorld());
  const cloudConf = readFileSync(bed.world.cloudConfig, 'utf8');
  const ccm = (args: string[] = [], files = {}) => ({
    args: ['--cloud-config=/etc/config/cloud.conf', ...args],
    files: { 'cloud.conf': cloudConf, ...files },
  });
  const infrastructure = (identityRef = {}) => ({
    kind: 'OpenStackCluster',
    spec: { identityRef: { type: 'Secret', name: 'clouds', cloudName: 'mine', ...identityRef } },
  });
  /** A cluster that can be imported as it is, unless the options say otherwise. */
  async function add(id: string, options: Partial<ClusterOptions> & { ccm?: CcmOptions | false } = {}) {
    const workload = await bed.workload('openstack', options.ccm ?? ccm());
    await bed.management.addCluster(id, {
      kubeconfig: workload.kubeconfig,
      infrastructure: infrastructure(),
      ...options,
    });
    return workload;
  }
  return { ...bed, cloudConf, ccm, infrastructure, add };
}
