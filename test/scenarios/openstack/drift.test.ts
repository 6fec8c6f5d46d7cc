import { expect, test } from '@jest/globals';
import { openStackWorld } from '../../support/openstack/start.js';

async function settledService() {
  const world = await openStackWorld();
  const nodes = await Promise.all([world.joinNode('a'), world.joinNode('b')]);
  await world.kubectl.createService('web', {
    ports: [
      { name: 'http', port: 80 },
      { name: 'tls', port: 443 },
    ],
  });
  await world.settle();
  const [floatingIp] = await world.floatingIps('web');
  return { world, ips: nodes.map(({ ip }) => ip).toSorted(), floatingIp, balancer: await world.loadBalancer('web') };
}

test('a listener, a member and a floating IP removed behind its back are restored, and the next sweep writes nothing (slow)', async () => {
  const { world, ips, floatingIp, balancer } = await settledService();
  const { tenant, kubectl } = world;
  const [http, tls] = balancer.listeners;
  await tenant.octavia('DELETE', `/listeners/${tls.id}`);
  await world.idle(balancer.id);
  await tenant.octavia('DELETE', `/pools/${http.pool.id}/members/${http.pool.members[0].id}`);
  await world.idle(balancer.id);
  await tenant.neutron('DELETE', `/floatingips/${floatingIp.id}`);

  await world.settle();

  const repaired = await world.loadBalancer('web');
  expect(repaired).toMatchObject({
    id: balancer.id,
    listeners: [{ id: http.id }, { name: tls.name, protocol_port: 443, pool: { id: tls.pool.id } }],
  });
  expect(repaired.pools).toHaveLength(2);
  expect(await world.memberAddresses('web')).toEqual(ips);
  expect(await world.floatingIps('web')).toMatchObject([
    { port_id: balancer.vip_port_id, floating_ip_address: await kubectl.address('web') },
  ]);
  expect((await world.settle()).writes).toEqual([]);
  expect((await world.run('plan')).json.changes).toEqual([]);
});

test('a deleted load balancer is built again with the same floating IP (slow)', async () => {
  const { world, ips, floatingIp, balancer } = await settledService();
  await world.tenant.octavia('DELETE', `/loadbalancers/${balancer.id}?cascade=true`);
  await world.idle(balancer.id);

  await world.settle();

  const rebuilt = await world.loadBalancer('web');
  expect(await world.floatingIps('web')).toMatchObject([{ id: floatingIp.id, port_id: rebuilt.vip_port_id }]);
  expect(await world.kubectl.address('web')).toBe(floatingIp.floating_ip_address);
  expect(await world.memberAddresses('web')).toEqual(ips);
  expect((await world.kubectl.service('web')).metadata.annotations['loadbalancer.openstack.org/load-balancer-id']).toBe(
    rebuilt.id,
  );
});
