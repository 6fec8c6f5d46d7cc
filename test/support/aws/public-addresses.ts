import type { SandboxAws } from '../../sandbox/aws/index.js';
import { AWS_ADDRESS_RIGHTS, type SimulatedAddresses } from '../public-addresses.js';
import type { AwsWorld } from './world.js';

/** Also grants the rights to attach them. */
export function awsAddresses({ account }: SandboxAws, { ec2 }: AwsWorld['user']): SimulatedAddresses {
  for (const action of AWS_ADDRESS_RIGHTS) account.allowed.add(action);
  const addressOf = (ip: string) => [...account.addresses.values()].find(({ PublicIp }) => PublicIp === ip);
  return {
    async allocate(pool) {
      const Tags = [{ Key: 'outrigger-pool', Value: pool }];
      const TagSpecifications = pool === undefined ? undefined : [{ ResourceType: 'elastic-ip' as const, Tags }];
      return (await ec2.allocateAddress({ TagSpecifications })).PublicIp!;
    },
    attach(ip, { id }) {
      const { NetworkInterfaceId } = account.instances.get(id)!.NetworkInterfaces![0]!;
      return ec2.associateAddress({ AllocationId: addressOf(ip)!.AllocationId, NetworkInterfaceId });
    },
    holderOf: (ip) => addressOf(ip)?.InstanceId,
    exists: (ip) => addressOf(ip) !== undefined,
    isMove: ({ path }) => /^ec2:(Disa|A)ssociateAddress$/.test(path),
  };
}
