import { randomBytes } from 'node:crypto';
import { MINUTE } from '../../../lib/model/clock.js';
import { groupBy } from '../../../lib/model/collections.js';
import {
  type Account,
  ACCOUNT_ID,
  checkBatch,
  checkCertificate,
  checkGroups,
  checkName,
  find,
  merged,
  refuse,
  REGION,
  withTags,
  zonedSubnets,
} from './account.js';

const DRAINING_MS = 5 * MINUTE;
const TARGET_PROTOCOLS = { TCP: ['TCP'], UDP: ['UDP'], TLS: ['TCP', 'TLS'] };
const BALANCER_ATTRIBUTES = {
  'load_balancing.cross_zone.enabled': 'false',
  'access_logs.s3.enabled': 'false',
  'access_logs.s3.bucket': '',
  'access_logs.s3.prefix': '',
  'deletion_protection.enabled': 'false',
};
const GROUP_ATTRIBUTES = { 'preserve_client_ip.enabled': 'true', 'proxy_protocol_v2.enabled': 'false' };

const newArn = (path: string) =>
  `arn:aws:elasticloadbalancing:${REGION}:${ACCOUNT_ID}:${path}/${randomBytes(8).toString('hex')}`;
const asList = (values: object) => Object.entries(values).map(([Key, Value]) => ({ Key, Value }));

function setAttributes(owner, Attributes) {
  for (const { Key } of Attributes)
    if (!owner.attributes.some((known) => known.Key === Key)) refuse('ValidationError', `Unknown attribute '${Key}'`);
  owner.attributes = merged(owner.attributes, Attributes);
}

function checkHealth(group) {
  if (group.HealthCheckProtocol === 'TCP' && group.HealthCheckPath)
    refuse('ValidationError', 'A TCP health check has no path');
  if (!['TCP', 'HTTP', 'HTTPS'].includes(group.HealthCheckProtocol))
    refuse('ValidationError', 'Bad health check protocol');
  if (group.HealthCheckTimeoutSeconds > group.HealthCheckIntervalSeconds)
    refuse('ValidationError', 'The health check timeout must not exceed the interval');
  return group;
}

/** Network load balancers. A create that repeats an earlier one exactly gives what that one made. */
export function elbv2Actions(account: Account) {
  const { network, listeners, targetGroups, quotas } = account;
  const balancer = (arn, among = network) => find(among, arn, 'LoadBalancerNotFound');
  const group = (arn, among = targetGroups) => find(among, arn, 'TargetGroupNotFound');
  const listener = (arn) => find(listeners, arn, 'ListenerNotFound');
  const tagged = (arn: string) =>
    (arn.includes(':targetgroup/') ? group : arn.includes(':listener/') ? listener : balancer)(arn);
  const listenersOf = (arn) => [...listeners.values()].filter((each) => each.LoadBalancerArn === arn);
  const listenersByGroup = () => groupBy(listeners.values(), (each) => each.DefaultActions![0]!.TargetGroupArn!);
  const usersOf = (arn, byGroup = listenersByGroup()) => [
    ...new Set(byGroup.get(arn)?.map((each) => each.LoadBalancerArn)),
  ];
  const addressesOf = (each) =>
    each.AvailabilityZones.flatMap((zone) => zone.LoadBalancerAddresses.map((address) => address.AllocationId));
  const paged = (key: string, all: object[], { Marker, PageSize = 400 }) => {
    const { items, next } = account.page(all, Marker, PageSize > 400 ? refuse('ValidationError') : PageSize);
    return { [key]: items, NextMarker: next };
  };
  const chosenOrAll = (key: string, chosen: object[] | undefined, all: object[], { Marker, PageSize = 400 }) => {
    const most = chosen || PageSize > 400 ? Infinity : (account.options.accountPageSize ?? Infinity);
    return paged(key, chosen ?? all, { Marker, PageSize: Math.min(PageSize, most) });
  };

  function checkListener(made) {
    const { Protocol, Certificates, SslPolicy, DefaultActions, LoadBalancerArn } = made;
    const target = group(DefaultActions[0].TargetGroupArn);
    if (!TARGET_PROTOCOLS[Protocol]?.includes(target.Protocol)) refuse('IncompatibleProtocols');
    if (usersOf(target.TargetGroupArn).some((arn) => arn !== LoadBalancerArn)) refuse('TargetGroupAssociationLimit');
    if (Protocol !== 'TLS' && (Certificates || SslPolicy)) refuse('ValidationError', 'Only TLS takes a certificate');
    if (Protocol === 'TLS') checkCertificate(Certificates?.[0].CertificateArn);
    return Protocol === 'TLS' ? { SslPolicy: 'ELBSecurityPolicy-2016-08', ...made } : made;
  }

  return {
    CreateLoadBalancer(input) {
      const { Name, Type, Scheme = 'internet-facing', SecurityGroups, Subnets = [], Tags } = input;
      const { SubnetMappings = Subnets.map((SubnetId) => ({ SubnetId })) } = input;
      const request = JSON.stringify(input);
      checkName(Name);
      const twin = [...network.values()].find((each) => each.LoadBalancerName === Name);
      if (twin) return twin.request === request ? { LoadBalancers: [twin] } : refuse('DuplicateLoadBalancerName');
      if (network.size >= quotas.network)
        refuse('TooManyLoadBalancers', 'The quota of load balancers has been reached');
      checkGroups(account, SecurityGroups);
      const subnets = zonedSubnets(
        account,
        SubnetMappings.map(({ SubnetId }) => SubnetId),
      );
      const AvailabilityZones = SubnetMappings.map(({ SubnetId, ...address }, index) => {
        const { AllocationId, PrivateIPv4Address } = address;
        if (Scheme === 'internal' ? AllocationId : PrivateIPv4Address)
          refuse('ValidationError', 'Wrong kind of address');
        if (AllocationId) find(account.addresses, AllocationId, 'AllocationIdNotFound');
        if (
          AllocationId &&
          (account.isHeld(AllocationId) || [...network.values()].flatMap(addressesOf).includes(AllocationId))
        )
          refuse('ResourceInUse', 'The allocation IDs are not available for use');
        return { SubnetId, ZoneName: subnets[index]!.AvailabilityZone, LoadBalancerAddresses: [address] };
      });
      const made = {
        LoadBalancerArn: newArn(`loadbalancer/net/${Name}`),
        LoadBalancerName: Name,
        DNSName: `${Name}-${randomBytes(8).toString('hex')}.elb.${REGION}.amazonaws.com`,
        State: { Code: 'provisioning' as const },
        VpcId: subnets[0]!.VpcId,
        CreatedTime: new Date(account.now),
        Type,
        Scheme,
        SecurityGroups,
        AvailabilityZones,
        Tags: withTags([], Tags),
      };
      network.set(made.LoadBalancerArn, {
        ...made,
        request,
        attributes: asList(BALANCER_ATTRIBUTES),
        createdAt: account.now,
      });
      return { LoadBalancers: [made] };
    },
    DescribeLoadBalancers(input) {
      const visible = account.visible(network);
      const all = [...visible.values()];
      for (const each of all)
        if (each.State!.Code === 'provisioning' && account.now > each.createdAt! + 3 * MINUTE)
          each.State = { Code: 'active' };
      checkBatch(input.Names ?? input.LoadBalancerArns);
      const named = input.Names?.map(
        (name) => all.find((each) => each.LoadBalancerName === name) ?? refuse('LoadBalancerNotFound'),
      );
      const chosen = named ?? input.LoadBalancerArns?.map((arn) => balancer(arn, visible));
      return chosenOrAll('LoadBalancers', chosen, all, input);
    },
    DeleteLoadBalancer({ LoadBalancerArn }) {
      const gone = network.get(LoadBalancerArn);
      if (!gone) return;
      if (gone.attributes.some(({ Key, Value }) => Key === 'deletion_protection.enabled' && Value === 'true'))
        refuse('OperationNotPermitted', 'Deletion protection is enabled');
      account.releaseLater([...(gone.SecurityGroups ?? []), ...addressesOf(gone)]);
      for (const { ListenerArn } of listenersOf(LoadBalancerArn)) listeners.delete(ListenerArn!);
      network.delete(LoadBalancerArn);
    },
    SetSecurityGroups({ LoadBalancerArn, SecurityGroups }) {
      const changed = balancer(LoadBalancerArn);
      if (!changed.SecurityGroups?.length)
        refuse('InvalidConfigurationRequest', 'It was created without security groups');
      checkGroups(account, SecurityGroups);
      changed.SecurityGroups = SecurityGroups;
    },
    DescribeLoadBalancerAttributes: ({ LoadBalancerArn }) => ({ Attributes: balancer(LoadBalancerArn).attributes }),
    ModifyLoadBalancerAttributes: ({ LoadBalancerArn, Attributes }) =>
      setAttributes(balancer(LoadBalancerArn), Attributes),

    CreateTargetGroup({ Name, Tags, ...settings }) {
      const request = JSON.stringify(settings);
      checkName(Name);
      const twin = [...targetGroups.values()].find((each) => each.TargetGroupName === Name);
      if (twin) return twin.request === request ? { TargetGroups: [twin] } : refuse('DuplicateTargetGroupName');
      const made = checkHealth({
        TargetGroupArn: newArn(`targetgroup/${Name}`),
        TargetGroupName: Name,
        HealthCheckProtocol: 'TCP',
        HealthCheckTimeoutSeconds: settings.HealthCheckProtocol === 'HTTP' ? 6 : 10,
        ...settings,
        Tags: withTags([], Tags),
      });
      const hidden = { request, attributes: asList(GROUP_ATTRIBUTES), drainedAt: new Map(), createdAt: account.now };
      targetGroups.set(made.TargetGroupArn, { ...made, ...hidden });
      return { TargetGroups: [made] };
    },
    DescribeTargetGroups(input) {
      const visible = account.visible(targetGroups);
      const byGroup = listenersByGroup();
      const described = (each) => ({ ...each, LoadBalancerArns: usersOf(each.TargetGroupArn, byGroup) });
      const { TargetGroupArns, LoadBalancerArn } = input;
      checkBatch(TargetGroupArns);
      const all = [...visible.values()].map(described);
      const user = LoadBalancerArn && balancer(LoadBalancerArn).LoadBalancerArn;
      const chosen = user
        ? all.filter(({ LoadBalancerArns }) => LoadBalancerArns.includes(user))
        : TargetGroupArns?.map((arn) => described(group(arn, visible)));
      return chosenOrAll('TargetGroups', chosen, all, input);
    },
    ModifyTargetGroup(input) {
      const changed = group(input.TargetGroupArn);
      const dropped = input.HealthCheckProtocol === 'TCP' && { HealthCheckPath: undefined };
      Object.assign(changed, checkHealth({ ...changed, ...dropped, ...input }));
    },
    DeleteTargetGroup({ TargetGroupArn }) {
      if (usersOf(TargetGroupArn).length > 0) refuse('ResourceInUse', 'The target group is in use by a listener');
      targetGroups.delete(TargetGroupArn);
    },
    DescribeTargetGroupAttributes: ({ TargetGroupArn }) => ({ Attributes: group(TargetGroupArn).attributes }),
    ModifyTargetGroupAttributes: ({ TargetGroupArn, Attributes }) => setAttributes(group(TargetGroupArn), Attributes),
    RegisterTargets({ TargetGroupArn, Targets }) {
      const { drainedAt } = group(TargetGroupArn);
      if (Targets.some(({ Id }) => account.instances.get(Id)?.State!.Name !== 'running'))
        refuse('InvalidTarget', 'Some targets are not in a running state and cannot be registered');
      if (drainedAt.size + Targets.length > quotas.targets) refuse('TooManyTargets');
      for (const { Id } of Targets) drainedAt.set(Id, Infinity);
    },
    DeregisterTargets({ TargetGroupArn, Targets }) {
      const { drainedAt } = group(TargetGroupArn);
      for (const { Id } of Targets) if (drainedAt.get(Id) === Infinity) drainedAt.set(Id, account.now + DRAINING_MS);
    },
    DescribeTargetHealth({ TargetGroupArn }) {
      const { drainedAt, Port } = group(TargetGroupArn);
      const TargetHealthDescriptions = [...drainedAt]
        .filter(([, at]) => at > account.now)
        .map(([Id, at]) => ({
          Target: { Id, Port },
          TargetHealth: { State: at === Infinity ? 'healthy' : 'draining' },
        }));
      return { TargetHealthDescriptions };
    },

    CreateListener({ Tags, ...settings }) {
      const request = JSON.stringify(settings);
      const siblings = listenersOf(balancer(settings.LoadBalancerArn).LoadBalancerArn);
      const twin = siblings.find(({ Port }) => Port === settings.Port);
      if (twin) return twin.request === request ? { Listeners: [twin] } : refuse('DuplicateListener');
      if (siblings.length >= quotas.listeners) refuse('TooManyListeners');
      const made = checkListener({
        ...settings,
        ListenerArn: newArn('listener/net'),
        Tags: withTags([], Tags),
        request,
      });
      listeners.set(made.ListenerArn, made);
      return { Listeners: [made] };
    },
    DescribeListeners: (input) =>
      paged('Listeners', listenersOf(balancer(input.LoadBalancerArn).LoadBalancerArn), input),
    ModifyListener(input) {
      const { Certificates, SslPolicy, ...current } = listener(input.ListenerArn);
      if (input.Protocol === 'TLS' && current.Protocol !== 'TLS' && !input.SslPolicy)
        refuse('ValidationError', 'A change to TLS needs a security policy');
      const kept = (input.Protocol ?? current.Protocol) === 'TLS' && { Certificates, ...(SslPolicy && { SslPolicy }) };
      listeners.set(input.ListenerArn, checkListener({ ...current, ...kept, ...input }));
    },
    DeleteListener: ({ ListenerArn }) => void listeners.delete(listener(ListenerArn).ListenerArn!),

    DescribeTags({ ResourceArns }) {
      checkBatch(ResourceArns);
      return { TagDescriptions: ResourceArns.map((ResourceArn) => ({ ResourceArn, Tags: tagged(ResourceArn).Tags })) };
    },
    AddTags({ ResourceArns, Tags }) {
      for (const each of ResourceArns.map(tagged)) each.Tags = withTags(each.Tags, Tags);
    },
    RemoveTags({ ResourceArns, TagKeys }) {
      for (const each of ResourceArns.map(tagged)) each.Tags = each.Tags.filter(({ Key }) => !TagKeys.includes(Key));
    },
  };
}
