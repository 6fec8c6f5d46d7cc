import { startRig } from '../../../lab/rig.js';
import { isWrite } from '../../../support/aws/actions.js';
import { annotations, AwsWorld } from '../../../support/aws/world.js';
import { configureForUpstream, startUpstream } from '../aws/upstream.js';
import { type Ground, port, replacing, type Trial, without } from './check.js';

type AwsGround = Ground<AwsWorld>;

const VOLATILE = ['CreatedTime', 'State', 'CanonicalHostedZoneId', 'CanonicalHostedZoneNameID'];
/** Each repeats a field that is compared in another form. */
const REPEATED = ['Instances', 'AvailabilityZones'];
const NLB = { type: 'nlb' };
const PROBE = {
  'healthcheck-protocol': 'HTTP',
  'healthcheck-path': '/ready',
  'healthcheck-interval': '10',
  'healthcheck-healthy-threshold': '4',
  'healthcheck-unhealthy-threshold': '4',
};

const service = (short: Record<string, string>, ports: object[], spec: object = {}) => ({
  annotations: annotations(short),
  ports,
  ...spec,
});

/** What both kinds of load balancer take. */
function common({ world }: AwsGround, kind: Record<string, string>) {
  // moto reports a Classic listener's protocol as its backend's too.
  const tls = {
    'ssl-cert': world.aws.certificate,
    'ssl-ports': '443',
    'backend-protocol': 'ssl',
    'ssl-negotiation-policy': 'ELBSecurityPolicy-TLS-1-2-2017-01',
  };
  return {
    plain: service(kind, [port(80, 30001), port(8080, 30002)]),
    internal: service({ ...kind, internal: 'true', 'target-node-labels': 'pool=a' }, [port(80, 30011)]),
    tuned: service(
      { ...kind, ...PROBE, 'cross-zone-load-balancing-enabled': 'true', 'additional-resource-tags': 'team=a,env=b' },
      [port(80, 30021)],
      { loadBalancerSourceRanges: ['192.0.2.0/24', '198.51.100.0/24'] },
    ),
    secure: service({ ...kind, ...tls, subnets: 'public-a' }, [port(80, 30031), port(443, 30032)]),
    local: service(kind, [port(80, 30041)], { externalTrafficPolicy: 'Local', healthCheckNodePort: 30042 }),
  };
}

async function classic(ground: AwsGround) {
  const connections = {
    'connection-draining-enabled': 'true',
    'connection-draining-timeout': '30',
    'connection-idle-timeout': '120',
  };
  return {
    ...common(ground, {}),
    http: service({ ...connections, 'backend-protocol': 'http' }, [port(80, 30051)]),
    proxied: service({ 'proxy-protocol': '*' }, [port(80, 30061)]),
  };
}

async function network(ground: AwsGround) {
  const attributes = { 'target-group-attributes': 'proxy_protocol_v2.enabled=true,preserve_client_ip.enabled=false' };
  return {
    ...common(ground, NLB),
    udp: service(NLB, [port(53, 30051, 'UDP')]),
    proxied: service({ ...NLB, ...attributes }, [port(80, 30061)]),
  };
}

export function awsTrials(binary: string): Trial<AwsGround>[] {
  const trial = (name: string, settings: Record<string, string>, wave: Trial<AwsGround>['waves'][number]) => ({
    name,
    waves: [wave],
    async on<Result>(work: (ground: AwsGround) => Promise<Result>) {
      const rig = await startRig();
      const world = await new AwsWorld(rig, await rig.aws()).build();
      try {
        return await work(await groundOf(world, binary, settings));
      } finally {
        await world.close();
      }
    },
  });
  return [
    trial('Classic', {}, classic),
    trial('NLB', {}, network),
    trial('NLB with managed groups', { NLBSecurityGroupMode: 'Managed' }, network),
  ];
}

async function groundOf(world: AwsWorld, binary: string, settings: Record<string, string>): Promise<AwsGround> {
  const { aws, user, ids, kubectl } = world;
  configureForUpstream(world, settings);
  const aliases = new Map<string, string>(Object.entries(ids).map(([name, id]) => [id, name]));
  aliases.set(aws.certificate, 'CERTIFICATE').set(await kubectl.clusterUid(), 'CLUSTER-UID');
  for (const pool of ['a', 'b']) {
    const { id, name, ip = '' } = await world.joinNode({ labels: { pool } });
    aliases.set(id, `instance-${pool}`).set(name, `node-${pool}`).set(ip, `address-${pool}`);
  }
  const plain = (resource: object | undefined) => without([...VOLATILE, ...REPEATED], resource);

  async function describe(name: string) {
    const { uid } = (await kubectl.service(name)).metadata;
    world.uids.set(name, uid);
    aliases.set(uid, `${name}-UID`);
    const { listeners, ListenerDescriptions, ...balancer } = await world.balancer(name);
    aliases.set(balancer.LoadBalancerName, `${name}-NAME`).set(balancer.DNSName, `${name}-HOST`);
    if (balancer.LoadBalancerArn) aliases.set(balancer.LoadBalancerArn, `${name}-ARN`);
    const groups = (await user.securityGroups()).filter(({ GroupId }) => balancer.SecurityGroups?.includes(GroupId));
    for (const { GroupId = '', GroupName = '' } of groups) {
      aliases.set(GroupId, `${name}-GROUP`);
      if (/-[\da-f]{10}$/.test(GroupName)) aliases.set(GroupName, `${GroupName.slice(0, -10)}HASH`);
    }
    const byPort = ListenerDescriptions
      ? ListenerDescriptions.map((each) => [each.Listener.LoadBalancerPort, each])
      : listeners.map(({ ListenerArn: _, group, ...listener }) => {
          aliases.set(group.TargetGroupArn, `${name}-${listener.Port}-ARN`);
          aliases.set(group.TargetGroupName, `${group.TargetGroupName.slice(0, -10)}HASH`);
          return [listener.Port, { ...listener, group }];
        });
    // moto adds to these with each write of the attributes.
    delete balancer.attributes.AdditionalAttributes;
    return { balancer: plain(balancer), listeners: Object.fromEntries(byPort), groups };
  }

  return {
    world,
    describe,
    describeShared: async () => ({ nodeRules: await world.rules() }),
    anonymize: (text) => replacing(aliases, text),
    async startUpstream() {
      const before = aws.requests().length;
      const daemon = await startUpstream(binary, world);
      return {
        stop: () => daemon.stop(),
        crash: () => /Observed a panic(.*\n){1,16}/.exec(daemon.log())?.[0],
        writes: () =>
          aws
            .requests()
            .slice(before)
            .flatMap(({ path }) => (isWrite(path) ? path : [])),
      };
    },
  };
}
