import {
  type Account,
  AwsFault,
  checkBatch,
  checkCertificate,
  checkGroups,
  checkName,
  find,
  refuse,
  REGION,
  withTags,
  zonedSubnets,
} from './account.js';

const BACKENDS = { TCP: ['TCP', 'SSL'], SSL: ['TCP', 'SSL'], HTTP: ['HTTP', 'HTTPS'], HTTPS: ['HTTP', 'HTTPS'] };

function withListeners(current, added) {
  for (const given of added) {
    const Listener = {
      ...given,
      Protocol: given.Protocol.toUpperCase(),
      InstanceProtocol: given.InstanceProtocol.toUpperCase(),
    };
    if (!BACKENDS[Listener.Protocol]?.includes(Listener.InstanceProtocol)) refuse('UnsupportedProtocol');
    if (['SSL', 'HTTPS'].includes(Listener.Protocol)) checkCertificate(Listener.SSLCertificateId);
    const twin = current.find((each) => each.Listener.LoadBalancerPort === Listener.LoadBalancerPort);
    if (twin && JSON.stringify(twin.Listener) !== JSON.stringify(Listener)) refuse('DuplicateListener');
    if (!twin) current = [...current, { Listener, PolicyNames: [] }];
  }
  return current;
}

function listenerOn(balancer, port: number) {
  return (
    balancer.ListenerDescriptions.find(({ Listener }) => Listener.LoadBalancerPort === port) ??
    refuse('ListenerNotFound')
  );
}

function knownPolicies(balancer, names: string[] = []) {
  return names.map((name) => (balancer.Policies.OtherPolicies.includes(name) ? name : refuse('PolicyNotFound')));
}

/** Classic load balancers. */
export function elbActions(account: Account) {
  const { classic } = account;
  const named = (name, among = classic) => find(among, name, 'LoadBalancerNotFound');
  /** A handler that gets the load balancer that the request names. */
  const on = (handle) => (input) => handle(named(input.LoadBalancerName), input);

  return {
    CreateLoadBalancer({
      LoadBalancerName,
      Listeners,
      Subnets = [],
      SecurityGroups,
      Scheme = 'internet-facing',
      Tags,
    }) {
      checkName(LoadBalancerName);
      if (classic.has(LoadBalancerName)) refuse('DuplicateLoadBalancerName');
      if (classic.size >= account.quotas.classic) refuse('TooManyLoadBalancers');
      checkGroups(account, SecurityGroups);
      const DNSName = `${Scheme === 'internal' ? 'internal-' : ''}${LoadBalancerName}-1.${REGION}.elb.amazonaws.com`;
      classic.set(LoadBalancerName, {
        LoadBalancerName,
        DNSName,
        CreatedTime: new Date(account.now),
        Scheme,
        Subnets,
        SecurityGroups,
        VPCId: zonedSubnets(account, Subnets)[0]!.VpcId,
        ListenerDescriptions: withListeners([], Listeners),
        HealthCheck: {
          Target: `TCP:${Listeners[0].InstancePort}`,
          Interval: 30,
          Timeout: 5,
          HealthyThreshold: 10,
          UnhealthyThreshold: 2,
        },
        Policies: { OtherPolicies: [] },
        BackendServerDescriptions: [],
        Instances: [],
        Tags: withTags([], Tags),
        attributes: {
          CrossZoneLoadBalancing: { Enabled: false },
          AccessLog: { Enabled: false },
          ConnectionDraining: { Enabled: false, Timeout: 300 },
          ConnectionSettings: { IdleTimeout: 60 },
        },
        createdAt: account.now,
      });
      return { DNSName };
    },
    DescribeLoadBalancers({ LoadBalancerNames, Marker, PageSize = 400 }) {
      checkBatch(LoadBalancerNames);
      const visible = account.visible(classic);
      const { items, next } = account.page(
        LoadBalancerNames?.map((name) => named(name, visible)) ?? [...visible.values()],
        Marker,
        PageSize,
      );
      return { LoadBalancerDescriptions: items, NextMarker: next };
    },
    DeleteLoadBalancer({ LoadBalancerName }) {
      account.releaseLater(classic.get(LoadBalancerName)?.SecurityGroups);
      classic.delete(LoadBalancerName);
    },
    DescribeLoadBalancerAttributes: on(({ attributes }) => ({ LoadBalancerAttributes: attributes })),
    ModifyLoadBalancerAttributes: on(({ attributes }, { LoadBalancerAttributes: given }) => {
      if (given.AccessLog?.Enabled && !given.AccessLog.S3BucketName)
        refuse('ValidationError', 'Access logs need a bucket');
      for (const key of Object.keys(given)) attributes[key] = { ...attributes[key], ...given[key] };
    }),
    ConfigureHealthCheck: on((balancer, { HealthCheck }) => {
      if (!/^((TCP|SSL):\d+|HTTPS?:\d+\/\S*)$/i.test(HealthCheck.Target)) refuse('ValidationError', 'Bad target');
      if (HealthCheck.Timeout >= HealthCheck.Interval)
        refuse('ValidationError', 'The timeout must be less than the interval');
      balancer.HealthCheck = HealthCheck;
    }),
    ApplySecurityGroupsToLoadBalancer: on((balancer, { SecurityGroups }) => {
      checkGroups(account, SecurityGroups);
      balancer.SecurityGroups = SecurityGroups;
    }),
    AttachLoadBalancerToSubnets: on((balancer, { Subnets }) => {
      balancer.Subnets = zonedSubnets(account, [...new Set([...balancer.Subnets, ...Subnets])]).map(
        ({ SubnetId }) => SubnetId,
      );
    }),
    DetachLoadBalancerFromSubnets: on((balancer, { Subnets }) => {
      const staying = balancer.Subnets.filter((id) => !Subnets.includes(id));
      if (staying.length === 0) throw new AwsFault('InvalidConfigurationRequest', 'It would have no subnet', 409);
      balancer.Subnets = staying;
    }),
    RegisterInstancesWithLoadBalancer: on((balancer, { Instances }) => {
      if (Instances.some(({ InstanceId }) => account.instances.get(InstanceId)?.State!.Name !== 'running'))
        refuse('InvalidInstance');
      const ids = new Set([...balancer.Instances, ...Instances].map(({ InstanceId }) => InstanceId));
      balancer.Instances = [...ids].map((InstanceId) => ({ InstanceId }));
    }),
    DeregisterInstancesFromLoadBalancer: on((balancer, { Instances }) => {
      balancer.Instances = balancer.Instances.filter(
        (each) => !Instances.some(({ InstanceId }) => InstanceId === each.InstanceId),
      );
    }),

    CreateLoadBalancerListeners: on((balancer, { Listeners }) => {
      balancer.ListenerDescriptions = withListeners(balancer.ListenerDescriptions, Listeners);
    }),
    DeleteLoadBalancerListeners: on((balancer, { LoadBalancerPorts }) => {
      balancer.ListenerDescriptions = balancer.ListenerDescriptions.filter(
        ({ Listener }) => !LoadBalancerPorts.includes(Listener.LoadBalancerPort),
      );
    }),
    SetLoadBalancerListenerSSLCertificate: on((balancer, { LoadBalancerPort, SSLCertificateId }) => {
      checkCertificate(SSLCertificateId);
      listenerOn(balancer, LoadBalancerPort).Listener.SSLCertificateId = SSLCertificateId;
    }),
    CreateLoadBalancerPolicy: on(({ Policies: { OtherPolicies } }, { PolicyName }) => {
      OtherPolicies.push(OtherPolicies.includes(PolicyName) ? refuse('DuplicatePolicyName') : PolicyName);
    }),
    SetLoadBalancerPoliciesOfListener: on((balancer, { LoadBalancerPort, PolicyNames }) => {
      listenerOn(balancer, LoadBalancerPort).PolicyNames = knownPolicies(balancer, PolicyNames);
    }),
    SetLoadBalancerPoliciesForBackendServer: on((balancer, { InstancePort, PolicyNames }) => {
      const others = balancer.BackendServerDescriptions.filter((each) => each.InstancePort !== InstancePort);
      const own = knownPolicies(balancer, PolicyNames).length > 0 ? [{ InstancePort, PolicyNames }] : [];
      balancer.BackendServerDescriptions = [...others, ...own];
    }),

    DescribeTags({ LoadBalancerNames }) {
      checkBatch(LoadBalancerNames);
      return { TagDescriptions: LoadBalancerNames.map((name) => named(name)) };
    },
    AddTags({ LoadBalancerNames: [name], Tags }) {
      named(name).Tags = withTags(named(name).Tags, Tags);
    },
    RemoveTags({ LoadBalancerNames: [name], Tags }) {
      named(name).Tags = named(name).Tags.filter(({ Key }) => !Tags.some((tag) => tag.Key === Key));
    },
  };
}
