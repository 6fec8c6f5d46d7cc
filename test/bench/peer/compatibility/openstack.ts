import { isWrite } from '../calls.js';
import { type Cluster, withCluster } from '../cluster.js';
import type { Contender } from '../contenders.js';
import type { Server } from '../servers.js';
import { type Ground, port, replacing, type Trial, without } from './check.js';

const INTERNAL = { 'service.beta.kubernetes.io/openstack-internal-load-balancer': 'true' };
const VOLATILE = ['id', 'created_at', 'updated_at', 'revision_number', 'operating_status'];
const LINKS = ['loadbalancers', 'listeners', 'pools', 'default_pool_id', 'healthmonitor_id', 'security_group_id'];

const annotated = (short: Record<string, string>) =>
  Object.fromEntries(Object.entries(short).map(([key, value]) => [`loadbalancer.openstack.org/${key}`, value]));

export function openStackTrials(lab: string, upstream: Contender, servers: Server[], ids: Record<string, string>) {
  const trial = (name: string, settings: Record<string, string | undefined>, ...waves: Trial['waves']): Trial => ({
    name,
    waves,
    on: (work) => withCluster(lab, async (cluster) => work(await groundOf(cluster, upstream, servers, settings))),
  });
  const annotations = async () => ({
    plain: { ports: [port(80, 30001), port(53, 30002, 'UDP'), port(9000, 30003, 'SCTP')] },
    internal: {
      ports: [port(80, 30011)],
      annotations: { ...INTERNAL, ...annotated({ 'subnet-id': ids.subnet!, 'node-selector': 'pool=a' }) },
    },
    tuned: {
      ports: [port(80, 30021)],
      sessionAffinity: 'ClientIP',
      loadBalancerSourceRanges: ['192.0.2.0/24', '198.51.100.0/24'],
      annotations: annotated({
        'lb-method': 'LEAST_CONNECTIONS',
        'connection-limit': '500',
        'timeout-client-data': '60000',
        'timeout-member-connect': '6000',
        'timeout-member-data': '70000',
        'timeout-tcp-inspect': '100',
        hostname: 'tuned.example.com',
      }),
    },
    forwarded: {
      ports: [port(80, 30031)],
      annotations: annotated({
        'x-forwarded-for': 'true',
        'enable-health-monitor': 'true',
        'health-monitor-delay': '10',
        'health-monitor-timeout': '4',
        'health-monitor-max-retries': '2',
        'health-monitor-max-retries-down': '4',
      }),
    },
    proxied: {
      ports: [port(80, 30041)],
      annotations: annotated({ 'proxy-protocol': 'true', 'network-id': ids.network!, 'member-subnet-id': ids.subnet! }),
    },
    local: { ports: [port(80, 30051)], externalTrafficPolicy: 'Local', healthCheckNodePort: 30052 },
  });
  const guest = async ({ world }: Ground) => {
    const key = 'loadbalancer.openstack.org/load-balancer-id';
    const host = (await world.kubectl.service('plain')).metadata.annotations[key];
    return { guest: { ports: [port(8080, 30061)], annotations: { [key]: host } } };
  };
  const managed = async () => ({
    local: {
      ports: [port(80, 30001), port(53, 30002, 'UDP')],
      externalTrafficPolicy: 'Local',
      healthCheckNodePort: 30003,
    },
    proxied: { ports: [port(80, 30011)], annotations: annotated({ 'proxy-protocol': 'v2' }) },
  });
  const serial = async () => ({ plain: { ports: [port(80, 30001)] } });
  const options = { 'manage-security-groups': 'true', 'create-monitor': 'true', 'enable-ingress-hostname': 'true' };
  const discovered = { 'subnet-id': undefined, 'floating-network-id': undefined };
  return [
    trial('Annotations', {}, annotations, guest),
    trial('Security groups, monitors, hostnames', options, managed),
    trial('Serial calls, no network given', { 'provider-requires-serial-api-calls': 'true', ...discovered }, serial),
  ];
}

async function groundOf(
  cluster: Cluster,
  upstream: Contender,
  servers: Server[],
  settings: Record<string, string | undefined>,
): Promise<Ground> {
  const { world } = cluster;
  const aliases = new Map([
    [world.clusterName, 'CLUSTER'],
    [await world.kubectl.clusterUid(), 'CLUSTER-UID'],
  ]);
  const plain = (resource: object | undefined) => without([...VOLATILE, ...LINKS], resource);
  const byName = (resources) => Object.fromEntries(resources.map((each) => [each.name, plain(each)]));
  cluster.configure(upstream, settings);
  for (const [index, { name }] of servers.entries())
    await world.kubectl.createNode(name, { labels: { pool: index === 0 ? 'a' : 'b' } });

  async function describe(name: string) {
    const { uid } = (await world.kubectl.service(name)).metadata;
    aliases.set(uid, `${name}-UID`);
    // A guest's parts are described with its host.
    if ((await world.loadBalancers(name)).length === 0) return {};
    const balancer = await world.loadBalancer(name);
    const [address] = (await world.tenant.neutron('GET', `/floatingips?port_id=${balancer.vip_port_id}`)).floatingips;
    const groupName = `lb-sg-${uid}-default-${name}`;
    const [group] = (await world.tenant.neutron('GET', `/security-groups?name=${groupName}`)).security_groups;
    aliases.set(balancer.id, `${name}-ID`).set(balancer.vip_port_id, 'VIP-PORT').set(balancer.vip_address, 'VIP');
    if (address) aliases.set(address.floating_ip_address, `${name}-ADDRESS`);
    const listeners = balancer.listeners.map(({ pool: { members, monitor, ...pool }, ...listener }) => [
      listener.protocol_port,
      { ...plain(listener), pool: plain(pool), members: byName(members), monitor: plain(monitor) },
    ]);
    return {
      balancer: plain(balancer),
      listeners: Object.fromEntries(listeners),
      floatingIp: without(['port_details'], plain(address)),
      securityGroup: group && {
        ...plain(group),
        security_group_rules: group.security_group_rules.map((rule) =>
          JSON.stringify(without(['standard_attr_id'], plain(rule))),
        ),
        ports: (await cluster.portsIn(group.id)).map(({ id, tags }) => `${id} ${tags.length} tags`),
      },
    };
  }

  return {
    world,
    describe,
    anonymize: (text) => replacing(aliases, text),
    async startUpstream() {
      await cluster.start(upstream, settings);
      return {
        stop: () => cluster.stop(),
        writes: () => cluster.calls(0).flatMap((call) => (isWrite(call) ? [call.kind] : [])),
      };
    },
  };
}
