import { expect, test } from '@jest/globals';
import { groupsOf, lb, onPort, portById, rulesOf, troubledSweep } from '../../support/openstack/helpers.js';
import { openStackWorld } from '../../support/openstack/start.js';

const PORTS = [
  { name: 'udp', port: 53, protocol: 'UDP', nodePort: 30053 },
  { name: 'tcp', port: 80, nodePort: 30080 },
  { name: 'sctp', port: 90, protocol: 'SCTP', nodePort: 30090 },
];

test('annotations shape the listeners, pools and monitors, and follow edits (slow)', async () => {
  const world = await openStackWorld();
  const { kubectl, tenant } = world;
  const [edge] = await Promise.all([world.joinNode('a', { labels: { role: 'edge' } }), world.joinNode('b')]);
  const { port } = await tenant.neutron('POST', '/ports', { port: { network_id: world.openstack.ids.network } });
  await kubectl.createService('web', {
    annotations: lb({
      'port-id': port.id,
      'proxy-protocol': 'v2',
      'lb-method': 'LEAST_CONNECTIONS',
      'connection-limit': '500',
      'timeout-client-data': '1001',
      'timeout-member-connect': '1002',
      'timeout-member-data': '1003',
      'timeout-tcp-inspect': '1004',
      'enable-health-monitor': 'true',
      'health-monitor-delay': '11',
      'health-monitor-timeout': '7',
      'health-monitor-max-retries': '2',
      'health-monitor-max-retries-down': '4',
      'node-selector': 'role=edge',
      'load-balancer-tags': 'team=a',
      'listener-tags': 'l1, l2',
      'pool-tags': 'p1',
    }),
  });
  await kubectl.createService('mixed', {
    ports: PORTS,
    annotations: lb({ internal: 'true', 'x-forwarded-for': 'true', hostname: 'Web.example.com' }),
  });
  await world.settle();

  expect(await world.loadBalancer('web')).toMatchObject({
    vip_port_id: port.id,
    tags: expect.arrayContaining(['team=a']),
    listeners: [
      {
        protocol: 'TCP',
        tags: expect.arrayContaining(['l1', 'l2']),
        connection_limit: 500,
        timeout_client_data: 1001,
        timeout_member_connect: 1002,
        timeout_member_data: 1003,
        timeout_tcp_inspect: 1004,
        pool: {
          protocol: 'PROXYV2',
          lb_algorithm: 'LEAST_CONNECTIONS',
          tags: ['p1'],
          members: [{ address: edge.ip }],
          monitor: { type: 'TCP', delay: 11, timeout: 7, max_retries: 2, max_retries_down: 4 },
        },
      },
    ],
  });
  expect((await kubectl.service('web')).status.loadBalancer.ingress).toMatchObject([{ ipMode: 'Proxy' }]);
  expect((await world.loadBalancer('mixed')).listeners).toMatchObject([
    { protocol: 'UDP', pool: { protocol: 'UDP' } },
    { protocol: 'HTTP', insert_headers: { 'X-Forwarded-For': 'true' }, pool: { protocol: 'HTTP' } },
    { protocol: 'SCTP', pool: { protocol: 'SCTP' } },
  ]);
  expect(await kubectl.address('mixed')).toBe('web.example.com');
  expect((await world.settle()).writes).toEqual([]);

  await kubectl.annotateService(
    'web',
    lb({ 'proxy-protocol': null, 'connection-limit': null, 'listener-tags': 'l3', 'node-selector': null }),
  );
  await kubectl.annotateService('mixed', lb({ 'x-forwarded-for': null }));
  await world.settle();

  expect((await world.loadBalancer('web')).listeners).toMatchObject([
    { connection_limit: -1, tags: expect.arrayContaining(['l1', 'l3']), pool: { protocol: 'TCP', members: [{}, {}] } },
  ]);
  expect((await kubectl.service('web')).status.loadBalancer.ingress).toMatchObject([{ ipMode: 'VIP' }]);
  expect((await world.loadBalancer('mixed')).listeners[1]).toMatchObject({
    protocol: 'TCP',
    pool: { protocol: 'TCP' },
  });

  await kubectl.deleteService('web');
  await world.settle();
  expect(await world.floatingIps('web')).toEqual([]);
  expect(await portById(world, port.id)).toBeDefined();
});

test('security groups follow Nodes, serial mode makes each part singly, and so does a delete without cascade (slow)', async () => {
  const world = await openStackWorld();
  const { kubectl } = world;
  world.configure({
    LoadBalancer: {
      'manage-security-groups': 'true',
      'provider-requires-serial-api-calls': 'true',
      'cascade-delete': 'false',
      'internal-lb': 'true',
    },
  });
  const [a, b] = await Promise.all([world.joinNode('a'), world.joinNode('b')]);
  const before = (await portById(world, a.portId)).security_groups;
  const local = { ports: [{ port: 80, nodePort: 30080 }], externalTrafficPolicy: 'Local', healthCheckNodePort: 31000 };
  const service = await kubectl.createService('web', onPort(80, {}, local));

  const built = await world.settle();

  const [group] = await groupsOf(world, service);
  const { id, listeners } = await world.loadBalancer('web');
  const members = `/v2.0/lbaas/pools/${listeners[0].pool.id}/members`;
  expect(built.cloudWrites.filter((write) => write.includes('members'))).toEqual([
    `POST ${members}`,
    `POST ${members}`,
  ]);
  expect(listeners[0].pool).toMatchObject({ monitor: { type: 'HTTP' }, members: [{ monitor_port: 31000 }, {}] });
  expect(rulesOf(group)).toEqual(['ingress tcp/30080 10.0.0.0/20', 'ingress tcp/31000 10.0.0.0/20']);
  expect(group.tags).toContain(`outrigger-cluster=${await kubectl.clusterUid()}`);
  expect((await portById(world, b.portId)).security_groups).toContain(group.id);
  expect((await world.settle()).writes).toEqual([]);

  await kubectl.deleteNode(b.name);
  await world.settle();
  expect(await world.memberAddresses('web')).toEqual([a.ip]);
  expect((await portById(world, a.portId)).security_groups).toContain(group.id);
  expect((await portById(world, b.portId)).security_groups).not.toContain(group.id);

  await kubectl.deleteService('web');
  const removed = await world.settle();
  expect(removed.requests.map(({ path }) => path).join()).not.toContain('cascade');
  expect(removed.cloudWrites).toContain(`DELETE /v2.0/lbaas/loadbalancers/${id}`);
  expect(await groupsOf(world, service)).toEqual([]);
  expect((await portById(world, a.portId)).security_groups).toEqual(before);
});

test("cloud.conf's defaults, a class and an IPv6 network shape load balancers, and a kept address outlives its Service (slow)", async () => {
  const world = await openStackWorld();
  const { kubectl, tenant } = world;
  const { ids } = world.openstack;
  const { network } = await tenant.neutron('POST', '/networks', { network: { name: `six-${world.suffix}` } });
  await tenant.neutron('POST', '/subnets', { subnet: { network_id: network.id, ip_version: 6, cidr: 'fd00:6::/64' } });
  world.configure({
    LoadBalancer: {
      'subnet-id': undefined,
      'floating-network-id': network.id,
      'lb-method': 'SOURCE_IP',
      'node-selector': 'edge',
      'create-monitor': 'true',
      'monitor-delay': '9s',
      'monitor-timeout': '4s',
      'monitor-max-retries': '5',
      'monitor-max-retries-down': '6',
      'enable-ingress-hostname': 'true',
      'max-shared-lb': '1',
    },
    'LoadBalancerClass "front"': {
      'network-id': ids.network,
      'member-subnet-id': ids.subnet,
      'floating-network-id': ids.externalNetwork,
    },
  });
  const [edge] = await Promise.all([world.joinNode('a', { labels: { edge: '' } }), world.joinNode('b')]);
  await kubectl.createService('web', {
    annotations: {
      ...lb({ class: 'front', 'proxy-protocol': 'true', 'keep-floatingip': 'true' }),
      'service.beta.kubernetes.io/load-balancer-source-ranges': '192.0.2.7/24',
    },
  });
  await kubectl.createService('six', onPort(80, { 'network-id': network.id }, { ipFamilies: ['IPv6'] }));

  await world.settle();

  const [web, [floatingIp]] = [await world.loadBalancer('web'), await world.floatingIps('web')];
  const monitor = { delay: 9, timeout: 4, max_retries: 5, max_retries_down: 6 };
  const members = [{ address: edge.ip, subnet_id: ids.subnet }];
  expect(web).toMatchObject({
    vip_network_id: ids.network,
    listeners: [
      { allowed_cidrs: ['192.0.2.0/24'], pool: { protocol: 'PROXY', lb_algorithm: 'SOURCE_IP', monitor, members } },
    ],
  });
  expect(await kubectl.address('web')).toBe(`${floatingIp.floating_ip_address}.nip.io`);
  expect(await kubectl.address('six')).toMatch(/^fd00:6:/);
  await kubectl.createService('guest', onPort(81, { 'load-balancer-id': web.id }));
  const refused = await troubledSweep(world);
  expect([refused.cloudWrites, refused.said]).toEqual([[], expect.stringContaining('max-shared-lb')]);

  await Promise.all(['guest', 'web'].map((name) => kubectl.deleteService(name)));
  await world.settle();
  expect(await world.floatingIps('web')).toMatchObject([{ id: floatingIp.id, port_id: null, tags: [] }]);
});
