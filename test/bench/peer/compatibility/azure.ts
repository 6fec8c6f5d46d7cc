import type { Doc } from '../../../sandbox/azure/index.js';
import { type AzureWorld, INTERNAL, prefixed } from '../../../support/azure/world.js';
import { initializeNodes, startUpstream, watchWrites, withAzure } from '../azure/upstream.js';
import { type Ground, port, replacing, type Trial } from './check.js';

type AzureGround = Ground<AzureWorld>;

const PRIVATE = { [INTERNAL]: 'true' };
const LOCAL = { externalTrafficPolicy: 'Local' };
const DUAL_STACK = { ipFamilyPolicy: 'RequireDualStack', ipFamilies: ['IPv4', 'IPv6'] };
const RANGES = { loadBalancerSourceRanges: ['192.0.2.0/24', '198.51.100.0/24'] };
const DENY = { 'azure-deny-all-except-load-balancer-source-ranges': 'true' };
const NOT_FLOATING = { 'azure-disable-load-balancer-floating-ip': 'true' };
const CLUSTER_CIDR = '--cluster-cidr=10.244.0.0/16';
const UPSTREAM_ROUTES = [CLUSTER_CIDR, '--configure-cloud-routes=true', '--allocate-node-cidrs=true'];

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

async function annotations() {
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
    direct: service(NOT_FLOATING, [port(80, 30071)]),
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

const atNodes = async () => ({
  one: service(NOT_FLOATING, [port(80, 30001)]),
  two: service(NOT_FLOATING, [port(80, 30011)]),
});

const twoPlain = async () => ({ one: service({}, [port(80, 30001)]), two: service({}, [port(80, 30011)]) });

interface Setup {
  machines: (world: AzureWorld, index: number) => Promise<unknown>;
  /** For azure.json. With `routeTableName`, the Nodes have Pod CIDRs and both sides make routes. */
  settings?: Record<string, unknown>;
}

const inScaleSet: Setup['machines'] = (world, index) => world.joinInstance('set', index, { zone: String(index + 1) });
const onVms: Setup['machines'] = (world, index) => world.joinVm(`vm-${index}`, { dualStack: true });

export function azureTrials(binary: string): Trial<AzureGround>[] {
  const on =
    (setup: Setup): Trial<AzureGround>['on'] =>
    (work) =>
      withAzure(0, async (world) => work(await groundOf(world, binary, setup)));
  const addressPools = {
    loadBalancerBackendPoolConfigurationType: 'nodeIP',
    clusterServiceLoadBalancerHealthProbeMode: 'shared',
    disableOutboundSNAT: true,
    tags: 'owner=platform',
  };
  const routes = { vmType: 'standard', routeTableName: 'pods', routeUpdateIntervalInSeconds: 1 };
  return [
    {
      name: 'Annotations, on a scale set',
      on: on({ machines: inScaleSet }),
      waves: [annotations, guest],
      removal: { services: ['plain', 'internal', 'guarded', 'direct', 'pinned', 'linked'] },
    },
    {
      name: 'Address pools, shared probe, tags',
      on: on({ machines: inScaleSet, settings: addressPools }),
      waves: [basics],
      removal: { services: ['plain'] },
    },
    {
      name: 'Dual stack, on VMs',
      on: on({ machines: onVms, settings: { vmType: 'standard' } }),
      waves: [dualStack],
      removal: { services: ['plain'] },
    },
    {
      name: 'Floating IP off',
      on: on({ machines: inScaleSet }),
      waves: [atNodes],
      removal: { services: ['one'] },
    },
    {
      name: 'Routes, and a dead Node',
      on: on({ machines: onVms, settings: routes }),
      waves: [twoPlain],
      removal: { services: ['one'], killNode },
    },
  ];
}

async function killNode({ world }: AzureGround): Promise<string> {
  const { id, name, properties } = world.azure.all('virtualmachines').at(-1);
  world.fleet.destroy({ id, nic: properties.networkProfile.networkInterfaces[0].id });
  await world.kubectl.setReady(name, false);
  return name;
}

async function groundOf(world: AzureWorld, binary: string, { machines, settings = {} }: Setup): Promise<AzureGround> {
  const { azure, kubectl } = world;
  const hasRoutes = 'routeTableName' in settings;
  world.configure(settings);
  const own = world.userPublicIp('own');
  for (const index of [0, 1]) await machines(world, index);
  await initializeNodes(world);
  for (const [index, name] of (hasRoutes ? await kubectl.nodeNames() : []).entries())
    await kubectl.patchNode(name, { spec: { podCIDR: `10.244.${index}.0/24`, podCIDRs: [`10.244.${index}.0/24`] } });
  const aliases = new Map<string, string>([
    [azure.subscription, 'SUBSCRIPTION'],
    [`"${own.properties.ipAddress}"`, '"OWN-ADDRESS"'],
    [await kubectl.clusterUid(), 'CLUSTER-UID'],
  ]);

  return {
    world,
    flags: ['--node-grace=0s', ...(hasRoutes ? [CLUSTER_CIDR] : [])],
    hasCaughtUp: async () =>
      !hasRoutes || azure.all('routetables')[0]?.properties.routes.length === (await kubectl.nodeNames()).length,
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
      const writes = watchWrites(world);
      const daemon = await startUpstream(binary, world, hasRoutes ? UPSTREAM_ROUTES : []);
      return {
        stop: () => daemon.stop(),
        crash: () => /(Observed a panic|^panic:)(.*\n){1,16}/m.exec(daemon.log())?.[0],
        writes,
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
