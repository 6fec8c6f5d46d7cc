import type { Doc } from '../../../sandbox/azure/index.js';
import { type AzureWorld, INTERNAL, prefixed } from '../../../support/azure/world.js';
import { initializeNodes, startUpstream, watchArm, withAzure } from '../azure/upstream.js';
import { type Ground, port, replacing, type Trial } from './check.js';

type AzureGround = Ground<AzureWorld>;
type Wave = Trial<AzureGround>['waves'][number];

const PRIVATE = { [INTERNAL]: 'true' };
const LOCAL = { externalTrafficPolicy: 'Local' };
const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack', ipFamilies: ['IPv4', 'IPv6'] };
const RANGES = { loadBalancerSourceRanges: ['192.0.2.0/24', '198.51.100.0/24'] };
const DENY = { 'azure-deny-all-except-load-balancer-source-ranges': 'true' };

const service = (short: Record<string, string>, ports: object[], spec: object = {}) => ({
  annotations: prefixed(short),
  ports,
  ...spec,
});

const basics = async () => ({
  plain: service({}, [port(80, 30001), port(53, 30002, 'UDP')]),
  internal: service(PRIVATE, [port(80, 30011)]),
  local: service({}, [port(80, 30021), port(443, 30022)], { ...LOCAL, healthCheckNodePort: 30023 }),
});

async function annotations({ world }: AzureGround) {
  world.userPublicIp('own');
  const probe = {
    'azure-load-balancer-health-probe-protocol': 'http',
    'azure-load-balancer-health-probe-request-path': '/ready',
    'azure-load-balancer-health-probe-interval': '10',
    'azure-load-balancer-health-probe-num-of-probe': '3',
    'port_443_health-probe_protocol': 'tcp',
    port_8080_no_lb_rule: 'true',
  };
  const connections = { 'azure-load-balancer-tcp-idle-timeout': '30', 'azure-load-balancer-disable-tcp-reset': 'true' };
  const fixed = { 'azure-load-balancer-internal-subnet': 'second', 'azure-load-balancer-ipv4': '10.1.0.50' };
  const link = {
    'azure-pls-create': 'true',
    'azure-pls-visibility': '*',
    'azure-pls-ip-configuration-subnet': 'second',
  };
  return {
    ...(await basics()),
    probed: service(probe, [port(80, 30031), port(443, 30032), port(8080, 30033)]),
    tuned: service(
      { ...connections, 'azure-dns-label-name': 'tuned', 'azure-pip-tags': 'team=a,env=b' },
      [port(80, 30041)],
      { sessionAffinity: 'ClientIP' },
    ),
    guarded: service(DENY, [port(80, 30051)], RANGES),
    tagged: service({ 'azure-allowed-service-tags': 'AzureCloud' }, [port(80, 30061)]),
    direct: service({ 'azure-disable-load-balancer-floating-ip': 'true' }, [port(80, 30071)]),
    pinned: service({ 'azure-pip-name': 'own' }, [port(80, 30081)]),
    fixed: service({ ...PRIVATE, ...fixed }, [port(80, 30091)]),
    ports: service({ ...PRIVATE, 'azure-load-balancer-enable-high-availability-ports': 'true' }, [port(80, 30101)]),
    linked: service({ ...PRIVATE, ...link }, [port(80, 30111)]),
  };
}

const guest = async ({ world }: AzureGround) => ({
  guest: service({ 'azure-load-balancer-ipv4': (await world.ingress('plain'))[0]! }, [port(8443, 30121)]),
});

const dualStack = async () => ({
  plain: service({}, [port(80, 30001)], DUAL_STACK),
  internal: service(PRIVATE, [port(80, 30011)], DUAL_STACK),
  six: service({}, [port(80, 30021)], { ipFamilies: ['IPv6'] }),
});

export function azureTrials(binary: string): Trial<AzureGround>[] {
  const trial = (name: string, machines: Machines, settings: object, ...waves: Wave[]): Trial<AzureGround> => ({
    name,
    waves,
    on: (work) => withAzure(0, async (world) => work(await groundOf(world, binary, machines, settings))),
  });
  const addressPools = {
    loadBalancerBackendPoolConfigurationType: 'nodeIP',
    clusterServiceLoadBalancerHealthProbeMode: 'shared',
    disableOutboundSNAT: true,
    tags: 'owner=platform',
  };
  return [
    trial('Annotations, on a scale set', inScaleSet, {}, annotations, guest),
    trial('Address pools, shared probe, tags', inScaleSet, addressPools, basics),
    trial('Dual stack, on VMs', onVms, { vmType: 'standard' }, dualStack),
  ];
}

type Machines = (world: AzureWorld, index: number) => Promise<unknown>;
const inScaleSet: Machines = (world, index) => world.joinInstance('set', index, { zone: String(index + 1) });
const onVms: Machines = (world, index) => world.joinVm(`vm-${index}`, { dualStack: true });

async function groundOf(world: AzureWorld, binary: string, join: Machines, settings: object): Promise<AzureGround> {
  const { azure, kubectl } = world;
  world.configure(settings);
  for (const index of [0, 1]) await join(world, index);
  await initializeNodes(world);
  const aliases = new Map<string, string>([
    [azure.subscription, 'SUBSCRIPTION'],
    [await kubectl.clusterUid(), 'CLUSTER-UID'],
  ]);

  return {
    world,
    /** Services share nearly every resource, so this only learns what to call their parts. */
    async describe(name) {
      const { uid } = (await kubectl.service(name)).metadata;
      aliases.set(uid, `${name}-UID`).set(`a${uid.replaceAll('-', '')}`.slice(0, 32), name);
      for (const [index, address] of (await world.ingress(name)).entries())
        if (!aliases.has(address)) aliases.set(address, `${name}-ADDRESS-${index}`);
      return {};
    },
    describeShared: async () => {
      const docs = [...Object.values<Doc>(world.snapshot), ...azure.all('virtualnetworks/subnets')];
      const byPath = Object.fromEntries(docs.map((doc) => [doc.id.split('/').slice(7).join('/'), doc]));
      return JSON.parse(replacing(aliases, JSON.stringify(byPath)), comparable);
    },
    anonymize: (text) => replacing(aliases, text),
    async startUpstream() {
      const made = watchArm(world);
      const daemon = await startUpstream(binary, world);
      return {
        stop: () => daemon.stop(),
        crash: () => /(Observed a panic|^panic:)(.*\n){1,16}/m.exec(daemon.log())?.[0],
        writes: () => made().flatMap(({ method, path }) => (method === 'GET' ? [] : `${method} ${path.split('?')[0]}`)),
      };
    },
  };
}

/** ARM ignores the letter case of an ID, and the order of named entries. */
function comparable(key: string, value: Doc): unknown {
  if (key === 'etag' || key === 'provisioningState') return undefined;
  if (key === 'id') return value.toLowerCase();
  if (!Array.isArray(value) || typeof value[0] !== 'object') return value;
  return Object.fromEntries(
    value.map((each, index) => [each.name ?? each.id?.split('/').slice(8).join('/') ?? index, each]),
  );
}
