import { type Account, ACCOUNT_ID, find, newId, refuse, withTags } from './account.js';

const MATCHERS = {
  'public-ip': ({ PublicIp }, value) => PublicIp === value,
  'tag-key': ({ Tags = [] }, value) => Tags.some(({ Key }) => Key === value),
};

/** Takes an address off its instance, if it is on one. */
export function disassociate({ instances }: Account, address): void {
  const holder = instances.get(address.InstanceId);
  const nic = holder?.NetworkInterfaces!.find((each) => each.NetworkInterfaceId === address.NetworkInterfaceId);
  delete nic?.Association;
  if (holder?.PublicIpAddress === address.PublicIp) delete holder!.PublicIpAddress;
  for (const field of ['AssociationId', 'InstanceId', 'NetworkInterfaceId', 'PrivateIpAddress']) delete address[field];
}

export function elasticIpActions(account: Account) {
  const { addresses, instances, network } = account;

  /** A network load balancer has its addresses on interfaces of its own. */
  function shown(address) {
    const zones = [...network.values()].flatMap(({ AvailabilityZones = [] }) => AvailabilityZones);
    const isBalancers = zones.some((zone) =>
      zone.LoadBalancerAddresses!.some(({ AllocationId }) => AllocationId === address.AllocationId),
    );
    return isBalancers ? { ...address, AssociationId: 'eipassoc-elb', NetworkInterfaceId: 'eni-elb' } : address;
  }

  return {
    AllocateAddress({ TagSpecifications }) {
      const address = { AllocationId: newId('eipalloc'), PublicIp: `198.51.100.${addresses.size + 1}` };
      addresses.set(address.AllocationId, { ...address, Tags: withTags([], TagSpecifications?.[0]?.Tags) });
      return address;
    },
    DescribeAddresses({ Filters = [] }) {
      const matcher = (name: string) => MATCHERS[name] ?? refuse('InvalidParameterValue', `No filter ${name}`);
      const matches = (address) =>
        Filters.every(({ Name, Values }: { Name: string; Values: string[] }) =>
          Values.some((value) => matcher(Name)(address, value)),
        );
      return { Addresses: [...addresses.values()].filter(matches).map(shown) };
    },
    /** As really, it takes the address from its holder unless told not to, and always displaces the target's own. */
    AssociateAddress({ AllocationId, NetworkInterfaceId, AllowReassociation = true }) {
      const address = find(addresses, AllocationId, 'InvalidAllocationID.NotFound');
      const isTarget = (nic) => nic.NetworkInterfaceId === NetworkInterfaceId;
      const holder = [...instances.values()].find(({ NetworkInterfaces }) => NetworkInterfaces!.some(isTarget));
      const nic = holder?.NetworkInterfaces!.find(isTarget) ?? refuse('InvalidNetworkInterfaceID.NotFound');
      if (shown(address) !== address) refuse(AllowReassociation ? 'AuthFailure' : 'Resource.AlreadyAssociated');
      if (isTarget(address)) return { AssociationId: address.AssociationId };
      if (address.AssociationId && !AllowReassociation) refuse('Resource.AlreadyAssociated');
      for (const each of [address, ...[...addresses.values()].filter(isTarget)]) disassociate(account, each);
      const AssociationId = newId('eipassoc');
      const { PrivateIpAddress } = nic;
      Object.assign(address, { AssociationId, InstanceId: holder!.InstanceId, NetworkInterfaceId, PrivateIpAddress });
      nic.Association = { PublicIp: address.PublicIp, IpOwnerId: ACCOUNT_ID };
      if (nic.Attachment!.DeviceIndex === 0) holder!.PublicIpAddress = address.PublicIp;
      return { AssociationId };
    },
    DisassociateAddress({ AssociationId }) {
      const address = [...addresses.values()].find((each) => each.AssociationId === AssociationId);
      disassociate(account, (AssociationId && address) || refuse('InvalidAssociationID.NotFound'));
    },
  };
}
