import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { type Account, AwsFault, find, newId, refuse, REGION, withTags } from './account.js';
import { listing } from './ec2-listing.js';
import { disassociate, elasticIpActions } from './elastic-ips.js';

const ZONES = [
  ...['a', 'b', 'c'].map((letter, index) => [REGION + letter, `use1-az${index + 1}`, 'availability-zone']),
  [`${REGION}-bos-1a`, 'use1-bos1-az1', 'local-zone'],
].map(([ZoneName, ZoneId, ZoneType]) => ({ ZoneName, ZoneId, ZoneType }));

/** Networks, instances and tags. */
export function ec2Actions(account: Account) {
  const { vpcs, subnets, routeTables, instances, addresses, groups } = account;
  const list = listing(account);
  const instance = (id) => find(liveInstances(), id, 'InvalidInstanceID.NotFound');
  const table = (id) => find(routeTables, id, 'InvalidRouteTableID.NotFound');
  const tagsIn = (specifications) => withTags([], specifications?.[0]?.Tags);
  let hosts = 10;

  function liveInstances() {
    for (const [id, { terminatedAt = Infinity }] of instances)
      if (terminatedAt + 60 * MINUTE < account.now) instances.delete(id);
    for (const [id, { State, stopsAt = Infinity }] of instances)
      if (State!.Name === 'stopping' && stopsAt <= account.now) changeState(instances.get(id), 'stopped');
    return instances;
  }

  /** The instance, if it has no other network interface that could be meant. */
  function withOneInterface(id) {
    const found = instance(id);
    if (found.NetworkInterfaces!.length > 1)
      refuse('InvalidInstanceID', `There are multiple interfaces attached to instance '${id}'`);
    return found;
  }

  function attachedInterfaces() {
    return [...liveInstances().values()].flatMap(({ NetworkInterfaces = [], InstanceId, VpcId, Placement }) =>
      NetworkInterfaces.map((each) => ({
        ...each,
        VpcId,
        AvailabilityZone: Placement!.AvailabilityZone,
        Attachment: { ...each.Attachment, InstanceId },
      })),
    );
  }

  function holderOf(interfaceId) {
    const attached = attachedInterfaces().find(({ NetworkInterfaceId }) => NetworkInterfaceId === interfaceId);
    return instance(attached?.Attachment.InstanceId ?? refuse('InvalidNetworkInterfaceID.NotFound'));
  }

  /** An instance shows the check of its primary interface. */
  function setSourceDestCheck(holder, interfaceId, { Value }) {
    const nic = holder.NetworkInterfaces.find(({ NetworkInterfaceId }) => NetworkInterfaceId === interfaceId);
    nic.SourceDestCheck = Value;
    if (nic.Attachment.DeviceIndex === 0) holder.SourceDestCheck = Value;
  }

  function taggable(id: string) {
    return id.startsWith('i-')
      ? instance(id)
      : (subnets.get(id) ?? routeTables.get(id) ?? find(groups, id, 'InvalidGroup.NotFound'));
  }

  function newTable(VpcId: string, Associations: object[], Tags = []) {
    const Routes = [{ DestinationCidrBlock: vpcs.get(VpcId)!.CidrBlock, GatewayId: 'local', State: 'active' as const }];
    const RouteTable = { RouteTableId: newId('rtb'), VpcId, Routes, Associations, Tags };
    routeTables.set(RouteTable.RouteTableId, RouteTable);
    return { RouteTable };
  }

  function setState({ InstanceIds }, Name: 'running' | 'stopped' | 'terminated') {
    for (const each of InstanceIds.map(instance)) changeState(each, Name);
  }

  /** A test's own plain stop is over at once. A forced one takes its time. */
  function stop(input) {
    for (const each of input.InstanceIds.map(instance)) {
      if (each.RootDeviceType === 'instance-store') refuse('UnsupportedOperation');
      if (['pending', 'shutting-down', 'terminated'].includes(each.State.Name)) refuse('IncorrectInstanceState');
      if (!input.Force) changeState(each, 'stopped');
      if (each.State.Name !== 'running') continue;
      // Without SkipOsShutdown, EC2 first waits for a system that may hang.
      const takesMs = account.neverStopping.has(each.InstanceId)
        ? Infinity
        : input.SkipOsShutdown
          ? 5 * SECOND
          : 4 * MINUTE;
      Object.assign(each, { State: { Name: 'stopping' }, stopsAt: account.now + takesMs });
    }
  }

  function start(input) {
    const isOnItsWay = ({ State, stopsAt }) => State.Name === 'stopping' && stopsAt !== undefined;
    if (input.InstanceIds.map(instance).some(isOnItsWay)) refuse('IncorrectInstanceState');
    setState(input, 'running');
  }

  function changeState(each, Name: 'running' | 'stopped' | 'terminated') {
    const StateReason = Name === 'running' ? undefined : { Code: 'Client.UserInitiatedShutdown' };
    Object.assign(each, { State: { Name }, StateReason, stopsAt: undefined });
    for (const address of Name === 'terminated' ? addresses.values() : [])
      if (address.InstanceId === each.InstanceId) disassociate(account, address);
    if (Name === 'terminated')
      Object.assign(each, {
        terminatedAt: account.now,
        NetworkInterfaces: [],
        SecurityGroups: [],
        PrivateDnsName: '',
      });
    for (const route of [...routeTables.values()].flatMap(({ Routes = [] }) => Routes)) {
      if (route.InstanceId !== each.InstanceId) continue;
      route.State = Name === 'running' ? 'active' : 'blackhole';
      if (Name === 'terminated') delete route.InstanceId;
    }
  }

  return {
    DescribeAvailabilityZones: () => ({ AvailabilityZones: ZONES }),
    CreateVpc({ CidrBlock }) {
      const Vpc = { VpcId: newId('vpc'), CidrBlock, Tags: [] };
      vpcs.set(Vpc.VpcId, Vpc);
      newTable(Vpc.VpcId, [{ Main: true }]);
      return { Vpc };
    },
    DescribeVpcs: (input) => list('Vpcs', [...vpcs.values()], input),
    CreateSubnet({ TagSpecifications, ...rest }) {
      const Subnet = { ...rest, SubnetId: newId('subnet'), Tags: tagsIn(TagSpecifications) };
      subnets.set(Subnet.SubnetId, Subnet);
      return { Subnet };
    },
    DescribeSubnets(input) {
      const named = input.SubnetIds?.map((id) => find(subnets, id, 'InvalidSubnetID.NotFound'));
      return list('Subnets', named ?? [...subnets.values()], input);
    },
    CreateInternetGateway: () => ({ InternetGateway: { InternetGatewayId: newId('igw') } }),
    AttachInternetGateway() {},
    CreateRouteTable: ({ VpcId, TagSpecifications }) => newTable(VpcId, [], tagsIn(TagSpecifications)),
    AssociateRouteTable: ({ RouteTableId, SubnetId }) => void table(RouteTableId).Associations!.push({ SubnetId }),
    DescribeRouteTables: (input) => list('RouteTables', [...routeTables.values()], input, 100),
    CreateRoute({ RouteTableId, ...route }) {
      const { Routes = [] } = table(RouteTableId);
      if (route.InstanceId && instance(route.InstanceId).State!.Name !== 'running') refuse('IncorrectInstanceState');
      if (route.NetworkInterfaceId) route.InstanceId = holderOf(route.NetworkInterfaceId).InstanceId;
      else if (route.InstanceId)
        route.NetworkInterfaceId = withOneInterface(route.InstanceId).NetworkInterfaces![0]!.NetworkInterfaceId;
      if (Routes.some((each) => each.DestinationCidrBlock === route.DestinationCidrBlock)) refuse('RouteAlreadyExists');
      if (Routes.length >= 500) refuse('RouteLimitExceeded');
      Routes.push({ ...route, State: 'active' });
    },
    DeleteRoute({ RouteTableId, DestinationCidrBlock }) {
      const { Routes = [] } = table(RouteTableId);
      const index = Routes.findIndex((route) => route.DestinationCidrBlock === DestinationCidrBlock);
      Routes.splice(index < 0 ? refuse('InvalidRoute.NotFound') : index, 1);
    },
    ...elasticIpActions(account),

    RunInstances({ SubnetId, SecurityGroupIds = [], InstanceType, TagSpecifications }) {
      const { VpcId, AvailabilityZone, CidrBlock = '' } = find(subnets, SubnetId, 'InvalidSubnetID.NotFound');
      const PrivateIpAddress = CidrBlock.replace(/\d+\/\d+$/, String(hosts++ % 250));
      const made = {
        InstanceId: newId('i'),
        InstanceType,
        VpcId,
        SubnetId,
        State: { Name: 'running' as const },
        Placement: { AvailabilityZone },
        PrivateIpAddress,
        PrivateDnsName: `ip-${PrivateIpAddress.replaceAll('.', '-')}.ec2.internal`,
        NetworkInterfaces: [
          {
            NetworkInterfaceId: newId('eni'),
            Status: 'in-use' as const,
            Attachment: { DeviceIndex: 0 },
            PrivateIpAddress,
            PrivateIpAddresses: [{ PrivateIpAddress }],
            SourceDestCheck: true,
          },
        ],
        SecurityGroups: SecurityGroupIds.map((GroupId) => ({ GroupId })),
        SourceDestCheck: true,
        Tags: tagsIn(TagSpecifications),
      };
      instances.set(made.InstanceId, made);
      return { Instances: [made] };
    },
    StopInstances: stop,
    StartInstances: start,
    TerminateInstances: (input) => setState(input, 'terminated'),
    ModifyInstanceAttribute({ InstanceId, SourceDestCheck }) {
      const holder = withOneInterface(InstanceId);
      // A terminated instance has no interface left.
      const { NetworkInterfaceId } = holder.NetworkInterfaces![0] ?? refuse('IncorrectInstanceState');
      setSourceDestCheck(holder, NetworkInterfaceId, SourceDestCheck);
    },
    ModifyNetworkInterfaceAttribute: ({ NetworkInterfaceId, SourceDestCheck }) =>
      setSourceDestCheck(holderOf(NetworkInterfaceId), NetworkInterfaceId, SourceDestCheck),
    DescribeInstances(input) {
      const { InstanceIds: ids, MaxResults } = input;
      if (ids && MaxResults) refuse('InvalidParameterCombination', 'instancesSet cannot be used with maxResults');
      const malformed = ids?.find((id) => !/^i-([\da-f]{8}|[\da-f]{17})$/.test(id));
      if (malformed) refuse('InvalidInstanceID.Malformed', `Invalid id: "${malformed}"`);
      const live = liveInstances();
      const isDown = (id) => account.downZones.has(live.get(id)?.Placement!.AvailabilityZone ?? '');
      if (ids ? ids.some(isDown) : account.downZones.size > 0) throw new AwsFault('Unavailable', 'Unavailable', 503);
      const missing = ids?.filter((id) => !live.has(id)) ?? [];
      if (missing.length > 0)
        refuse('InvalidInstanceID.NotFound', `The instance IDs '${missing.join(', ')}' do not exist`);
      const { Instances, NextToken } = list('Instances', ids?.map((id) => live.get(id)) ?? [...live.values()], input);
      return { Reservations: [{ Instances }], NextToken };
    },
    DescribeInstanceTopology(input) {
      if (input.InstanceIds.length > 100) refuse('InvalidParameterValue', 'At most 100 instance IDs');
      const placed = input.InstanceIds.map(instance).filter(({ networkNodes }) => networkNodes);
      return list(
        'Instances',
        placed.map((each) => ({ ...each, NetworkNodes: each.networkNodes })),
        input,
      );
    },
    DescribeNetworkInterfaces: (input) =>
      list('NetworkInterfaces', [...account.interfaces, ...attachedInterfaces()], input),

    CreateTags({ Resources, Tags }) {
      for (const each of Resources.map(taggable)) each.Tags = withTags(each.Tags, Tags);
    },
    DeleteTags({ Resources, Tags }) {
      const goes = (tag) => Tags.some(({ Key, Value = tag.Value }) => Key === tag.Key && Value === tag.Value);
      for (const each of Resources.map(taggable)) each.Tags = each.Tags.filter((tag) => !goes(tag));
    },
  };
}
