// What the OVN provider cannot do, or does only if it is asked in the right order.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { lb } from '../../support/openstack/helpers.js';
import { Cluster, type LabNode } from './cluster.js';
import { NEIGHBOUR, VISITOR } from './network.js';
import { POD_PORT } from './workload.js';

const MONITORED = { 'enable-health-monitor': 'true' };

let cluster: Cluster;
let near: LabNode;
/** On another network, whose subnet has no DHCP and so no metadata address for OVN to probe from. */
let far: LabNode;

async function addNetworkWithoutDhcp(): Promise<string> {
  const { tenant, openstack, rig } = cluster;
  const { network } = await tenant.neutron('POST', '/networks', { network: { name: 'far' } });
  const cidr = `172.16.${rig.clusterCidr.split('.')[1]}.0/24`;
  const body = { subnet: { network_id: network.id, cidr, ip_version: 4, enable_dhcp: false } };
  const { subnet } = await tenant.neutron('POST', '/subnets', body);
  await tenant.neutron('PUT', `/routers/${openstack.ids.router}/add_router_interface`, { subnet_id: subnet.id });
  return network.id;
}

async function expectWarning(service: string, reason: string) {
  const events = await cluster.kubectl.events(service);
  expect(events).toContainEqual(expect.objectContaining({ type: 'Warning', reason }));
  const { stdout } = await cluster.run('status', '--service', `default/${service}`);
  expect(stdout).toContain(reason);
}

beforeAll(async () => {
  cluster = await Cluster.start();
  const network = await addNetworkWithoutDhcp();
  [near, far] = await Promise.all([cluster.addNode('near'), cluster.addNode('far', network)]);
  await cluster.deploy('web');
  await cluster.settle();
  await cluster.runsOn('web', [near, far]);
});

afterAll(() => cluster.close());

test('a Service with a health monitor gets an address, can gain a port, and can be deleted', async () => {
  const annotations = lb({ ...MONITORED, 'node-selector': `kubernetes.io/hostname=${near.name}` });
  await cluster.expose('monitored', 'web', { annotations });
  await cluster.settle();

  const target = await cluster.targetOf('monitored');
  await cluster.traffic(VISITOR, target);

  const [http] = (await cluster.kubectl.service('monitored')).spec.ports;
  const ports = [
    { ...http, name: 'http' },
    { name: 'more', port: 81, targetPort: POD_PORT },
  ];
  await cluster.kubectl.patchService('monitored', { spec: { ports } });
  await cluster.settle();

  // A monitored VIP answers only while OVN's probes do.
  const { vip_address, listeners } = await cluster.loadBalancer('monitored');
  const working = { pool: { monitor: { type: 'TCP', provisioning_status: 'ACTIVE' } } };
  expect(listeners).toMatchObject([working, working]);
  for (const port of [80, 81]) {
    await cluster.traffic(VISITOR, { ...target, port });
    await cluster.traffic(NEIGHBOUR, { address: vip_address, port });
  }

  await cluster.kubectl.deleteService('monitored');
  await cluster.settle();
  expect([...(await cluster.loadBalancers('monitored')), ...(await cluster.floatingIps('monitored'))]).toEqual([]);
});

test('a monitor that cannot probe, and session affinity, get warnings and lose no request', async () => {
  await cluster.expose('limited', 'web', { annotations: lb(MONITORED), sessionAffinity: 'ClientIP' });
  await cluster.settle();

  await expectWarning('limited', 'HealthMonitorNotWorking');
  await expectWarning('limited', 'SessionAffinityMayBeIgnored');
  const { vip_address, listeners } = await cluster.loadBalancer('limited');
  expect(listeners[0].pool.monitor).toBeUndefined();
  expect(await cluster.memberAddresses('limited')).toEqual([near.ip, far.ip].toSorted());
  await cluster.traffic(VISITOR, await cluster.targetOf('limited'));
  await cluster.traffic(NEIGHBOUR, { address: vip_address });
  expect((await cluster.settle()).cloudWrites).toEqual([]);
});
