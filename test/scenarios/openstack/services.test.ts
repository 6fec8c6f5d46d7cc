import { expect, test } from '@jest/globals';
import { FINALIZER } from '../../support/kubectl.js';
import { openStackWorld } from '../../support/openstack/start.js';

const INTERNAL = 'service.beta.kubernetes.io/openstack-internal-load-balancer';
const HTTP = { name: 'http', port: 80, nodePort: 30080 };
const DNS = { name: 'dns', port: 53, protocol: 'UDP', nodePort: 30053 };

test("a Service gets a load balancer under upstream's names, and deleting it removes every part", async () => {
  const world = await openStackWorld();
  const { kubectl, tenant } = world;
  const node = await world.joinNode('a');
  const { metadata } = await kubectl.createService('web', { ports: [HTTP, DNS] });

  const sweep = await world.settle();

  const name = world.upstreamName('web');
  const identity = [`outrigger-cluster=${await kubectl.clusterUid()}`, `outrigger-service=${metadata.uid}`];
  const balancer = await world.loadBalancer('web');
  const [floatingIp] = await world.floatingIps('web');
  const listener = (index, protocol, port, nodePort) => ({
    name: `listener_${index}_${name}`,
    tags: [name],
    protocol,
    protocol_port: port,
    provisioning_status: 'ACTIVE',
    pool: {
      name: `pool_${index}_${name}`,
      lb_algorithm: 'ROUND_ROBIN',
      members: [{ name: node.name, address: node.ip, protocol_port: nodePort, subnet_id: world.openstack.ids.subnet }],
    },
  });
  expect(balancer).toMatchObject({
    description: `Kubernetes external service default/web from cluster ${world.clusterName}`,
    listeners: [listener(1, 'UDP', 53, 30053), listener(0, 'TCP', 80, 30080)],
  });
  expect(balancer.tags.toSorted()).toEqual([name, ...identity]);
  expect(floatingIp.port_id).toBe(balancer.vip_port_id);
  expect(floatingIp.tags.toSorted()).toEqual(identity);
  expect(sweep.cloudWrites).toEqual([
    'POST /v2.0/lbaas/loadbalancers',
    'POST /v2.0/floatingips',
    `PUT /v2.0/floatingips/${floatingIp.id}/tags`,
  ]);
  const { changes } = (await world.run('history', '--service', 'default/web')).json;
  for (const { resource, requestId } of changes)
    expect(requestId).toMatch(resource.kind === 'Service' ? /^[\da-f-]{36}$/ : /^req-[\da-f-]{36}$/);
  expect(changes).toContainEqual(expect.objectContaining({ resource: expect.objectContaining({ id: balancer.id }) }));
  expect(await kubectl.service('web')).toMatchObject({
    metadata: {
      finalizers: [FINALIZER],
      annotations: {
        'loadbalancer.openstack.org/load-balancer-id': balancer.id,
        'loadbalancer.openstack.org/load-balancer-address': floatingIp.floating_ip_address,
      },
    },
    status: { loadBalancer: { ingress: [{ ip: floatingIp.floating_ip_address, ipMode: 'VIP' }] } },
  });
  expect(await kubectl.eventReasons('web')).toEqual([
    'EnsuredLoadBalancer',
    'EnsuringLoadBalancer',
    'WaitingForLoadBalancer',
  ]);

  expect((await world.settle()).writes).toEqual([]);
  world.loseMemory();
  expect((await world.settle()).writes).toEqual([]);

  await kubectl.deleteService('web');
  await world.settle();

  expect(await kubectl.service('web')).toBeUndefined();
  expect(await world.loadBalancers('web')).toEqual([]);
  expect(await world.floatingIps('web')).toEqual([]);
  expect(await tenant.neutron('GET', `/ports/${balancer.vip_port_id}`)).toBeUndefined();
  expect(await kubectl.eventReasons('web')).toEqual(
    expect.arrayContaining(['DeletingLoadBalancer', 'DeletedLoadBalancer']),
  );
});

test('ports and Nodes are followed, and a change of type removes every part of that Service alone (slow)', async () => {
  const world = await openStackWorld();
  const { kubectl } = world;
  const [a, b] = await Promise.all([world.joinNode('a'), world.bootServer('b')]);
  await kubectl.createService('web', { ports: [HTTP, DNS] });
  await kubectl.createService('other', { ports: [{ port: 81 }] });
  await world.settle();
  const address = await kubectl.address('web');

  await kubectl.patchService('web', {
    spec: {
      ports: [
        { ...HTTP, nodePort: 30081 },
        { name: 'tls', port: 443, nodePort: 30443 },
      ],
    },
  });
  await kubectl.createNode(b.name);
  await kubectl.deleteNode(a.name);
  await world.settle();

  const balancer = await world.loadBalancer('web');
  expect(balancer.listeners).toMatchObject([
    { protocol_port: 80, pool: { members: [{ address: b.ip, protocol_port: 30081 }] } },
    { protocol_port: 443, pool: { members: [{ address: b.ip, protocol_port: 30443 }] } },
  ]);
  expect(balancer.pools).toHaveLength(2);
  expect(await kubectl.address('web')).toBe(address);
  expect(await kubectl.eventReasons('web')).toContain('UpdatedLoadBalancer');

  await kubectl.patchService('web', { spec: { type: 'NodePort' } });
  await world.settle();

  const { metadata } = await kubectl.service('web');
  expect([metadata.finalizers ?? [], metadata.annotations ?? {}]).toEqual([[], {}]);
  expect([await world.loadBalancers('web'), await world.floatingIps('web')]).toEqual([[], []]);
  expect(await world.memberAddresses('other')).toEqual([b.ip]);
  expect(await world.floatingIps('other')).toHaveLength(1);
});

test('an internal Service publishes its VIP, and has a floating IP only while it is public', async () => {
  const world = await openStackWorld();
  const { kubectl } = world;
  await world.joinNode('a');
  await kubectl.createService('web', { annotations: { [INTERNAL]: 'True' } });

  expect((await world.settle()).cloudWrites).toEqual(['POST /v2.0/lbaas/loadbalancers']);
  const { id, vip_address } = await world.loadBalancer('web');
  expect(await kubectl.address('web')).toBe(vip_address);

  await kubectl.annotateService('web', { [INTERNAL]: null });
  await world.settle();
  expect(await world.floatingIps('web')).toMatchObject([{ floating_ip_address: await kubectl.address('web') }]);

  await kubectl.annotateService('web', { [INTERNAL]: 'true' });
  await world.settle();
  expect(await world.floatingIps('web')).toEqual([]);
  expect(await kubectl.address('web')).toBe(vip_address);
  expect((await world.loadBalancer('web')).id).toBe(id);
});

test('an application credential works, and the subnet and the external network are found without being configured (slow)', async () => {
  const world = await openStackWorld();
  const { applicationCredential, ids } = world.openstack;
  world.configure({
    Global: {
      username: undefined,
      password: undefined,
      'application-credential-id': applicationCredential.id,
      'application-credential-secret': applicationCredential.secret,
    },
    LoadBalancer: { 'subnet-id': undefined, 'floating-network-id': undefined },
  });
  await world.joinNode('a');
  await world.kubectl.createService('web');

  await world.settle();

  expect(await world.loadBalancer('web')).toMatchObject({
    vip_subnet_id: ids.subnet,
    listeners: [{ pool: { members: [{ subnet_id: ids.subnet }] } }],
  });
  expect(await world.floatingIps('web')).toMatchObject([{ floating_network_id: ids.externalNetwork }]);
});

test('source ranges, health monitors and affinity are built, and follow edits (slow)', async () => {
  const world = await openStackWorld();
  const { kubectl } = world;
  world.configure({ LoadBalancer: { 'create-monitor': 'true', 'monitor-delay': '1m' } });
  await world.joinNode('a');
  await kubectl.createService('web', {
    loadBalancerSourceRanges: ['192.0.2.77/24'],
    externalTrafficPolicy: 'Local',
    healthCheckNodePort: 31000,
    sessionAffinity: 'ClientIP',
  });
  await world.settle();
  expect((await world.loadBalancer('web')).listeners).toMatchObject([
    {
      allowed_cidrs: ['192.0.2.0/24'],
      pool: {
        session_persistence: { type: 'SOURCE_IP' },
        monitor: { type: 'HTTP', url_path: '/healthz', delay: 60, timeout: 3 },
        members: [{ monitor_port: 31000 }],
      },
    },
  ]);

  await kubectl.patchService('web', {
    spec: { loadBalancerSourceRanges: ['192.0.2.0/28'], externalTrafficPolicy: 'Cluster', sessionAffinity: 'None' },
  });
  await world.settle();

  expect((await world.loadBalancer('web')).listeners).toMatchObject([
    {
      allowed_cidrs: ['192.0.2.0/28'],
      pool: { session_persistence: null, monitor: { type: 'TCP' }, members: [{ monitor_port: null }] },
    },
  ]);
  expect((await world.settle()).writes).toEqual([]);
});
