import type { SandboxAws } from '../../sandbox/aws/index.js';
import { awsAddresses } from '../../support/aws/public-addresses.js';
import type { AwsWorld } from '../../support/aws/world.js';
import { azureAddresses } from '../../support/azure/public-addresses.js';
import type { AzureWorld } from '../../support/azure/world.js';
import { openStackAddresses } from '../../support/openstack/public-addresses.js';
import type { SimulatedAddresses } from '../../support/public-addresses.js';
import type { Restore } from '../checkpoint.js';
import type { Machine } from '../clouds/testbed.js';
import type { Cluster } from '../cluster.js';
import { Run } from '../run.js';

/** What every story starts from: three settled Nodes in no pool, and the machines of a second cluster. */
export interface Ground {
  cluster: Cluster;
  addresses: SimulatedAddresses;
  rival: Machine;
  /** By the size of the pool: its addresses, of which the first is on a stranger's stopped machine. */
  pools: Record<1 | 2, { ips: string[]; restore: Restore }>;
}

const ADDRESSES: Record<string, (world: never) => SimulatedAddresses> = {
  aws: (world: AwsWorld) => awsAddresses(world.aws as SandboxAws, world.user),
  azure: (world: AzureWorld) => azureAddresses(world),
  openstack: openStackAddresses,
};

export async function prepare(cloud: string, cluster: Cluster, base: Restore): Promise<Ground> {
  base();
  const run = new Run(cluster);
  for (const node of [1, 2]) await run.edit({ node, to: 'ready' });
  await run.finish();
  const addresses = ADDRESSES[cloud]!(cluster.bed.world as never);
  const [rival, stranger] = [await cluster.bed.boot('rival'), await cluster.bed.boot('stranger')];
  const ips = [await addresses.allocate('egress')];
  await addresses.attach(ips[0]!, stranger.power);
  await stranger.power.set('off');

  const [{ id, value, revision }] = cluster.table.list('registry ') as [ReturnType<Cluster['table']['list']>[0]];
  const settings = { ...value.data.settings, controllers: ['cloud-node', 'cloud-node-lifecycle', 'address-pools'] };
  cluster.table.write(`registry ${id}`, JSON.stringify({ format: 2, data: { ...value.data, settings } }), revision);
  async function grow() {
    ips.push(await addresses.allocate('egress'));
    return { ips: [...ips], restore: cluster.checkpoint() };
  }
  return { cluster, addresses, rival, pools: { 1: await grow(), 2: await grow() } };
}
