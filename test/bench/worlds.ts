import pLimit from 'p-limit';
import type { Clock } from '../../lib/model/clock.js';
import { newId } from '../sandbox/aws/account.js';
import { startAzure } from '../sandbox/azure/index.js';
import { startRig } from '../sandbox/rig.js';
import { AwsWorld } from '../support/aws/world.js';
import { AzureWorld } from '../support/azure/world.js';
import { OpenStackWorld } from '../support/openstack/world.js';
import { kubeletNode } from './kubelet-node.js';
import { range } from './result.js';

export const NLB = { type: 'nlb' };
export const THREE_PORTS = { ports: [80, 443, 8080].map((port) => ({ name: `p${port}`, port })) };
export const RAISED_QUOTAS = { network: Infinity, rules: Infinity, targets: Infinity };

/** An account whose quotas have been raised, with managed NLB groups. */
export async function awsWorld(clock: Clock, accountId?: string) {
  const rig = await startRig({ clock });
  const aws = await rig.aws({ accountId, quotas: RAISED_QUOTAS });
  const world = await new AwsWorld(rig, aws).build();
  world.configure({ NLBSecurityGroupMode: 'Managed' });
  return world;
}

export async function azureWorld(clock: Clock, operationMs: number) {
  return new AzureWorld(await startRig({ clock }), await startAzure({ clock, operationMs }));
}

export async function openStackWorld(clock: Clock) {
  const rig = await startRig({ clock });
  return new OpenStackWorld(rig, await rig.openStack({ buildMs: 0, updateMs: 0 }));
}

/** Initialized Nodes of about 8 KB, each with its instance. */
export async function addNodes(world: Awaited<ReturnType<typeof awsWorld>>, count: number): Promise<void> {
  const { instances } = world.aws.account;
  const { id: first } = await world.launch();
  const model = instances.get(first)!;
  instances.delete(first);
  await pLimit(8).map(range(count), (index) => {
    const [InstanceId, PrivateIpAddress] = [newId('i'), `10.0.${64 + (index >> 8)}.${index & 255}`];
    const PrivateDnsName = `ip-${PrivateIpAddress.replaceAll('.', '-')}.ec2.internal`;
    const NetworkInterfaces = [{ ...model.NetworkInterfaces![0], PrivateIpAddresses: [{ PrivateIpAddress }] }];
    instances.set(InstanceId, { ...model, InstanceId, PrivateIpAddress, PrivateDnsName, NetworkInterfaces });
    return world.kubectl.call('POST', '/api/v1/nodes', kubeletNode(PrivateDnsName, InstanceId, PrivateIpAddress));
  });
}
