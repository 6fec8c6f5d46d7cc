import { expect, test } from '@jest/globals';
import { MINUTE } from '../../../lib/model/clock.js';
import { lb, listenerPorts, onPort, settleEventually, troubledSweep } from '../../support/openstack/helpers.js';
import { octaviaWrites, OVN, ovnCluster } from '../../support/openstack/ovn.js';

const MONITORED = { 'enable-health-monitor': 'true' };
/** OVN's release 3.0.0 checks only the VIP's traffic, so only there does a broken monitor drop it. */
const INNER = { ...MONITORED, internal: 'true' };
const NUMBERS = { delay: 5, timeout: 3, max_retries: 1, max_retries_down: 3 };
const MONITOR = { type: 'TCP', ...NUMBERS };

const tcp = (...numbers: number[]) => numbers.map((port) => ({ name: `p${port}`, port, nodePort: 30000 + port }));
const reasons = ({ json }): string[] => (json.warnings ?? []).map(({ reason }) => reason);

test('a new Service with monitors on several ports gets its address, and can be deleted', async () => {
  const { world, node, ovn, routeOf } = await ovnCluster();
  await world.kubectl.createService('web', onPort(80, MONITORED, { ports: tcp(80, 81) }));

  const sweep = await world.settle();

  expect(octaviaWrites(sweep)).toEqual(['POST loadbalancers', 'POST healthmonitors', 'POST healthmonitors']);
  expect((await routeOf('web', 81))?.backends).toEqual([node.ip]);
  const { vip_address } = await world.loadBalancer('web');
  expect(ovn.route(vip_address, 81)).toMatchObject({ backends: [node.ip], isChecked: true });
  expect((await world.settle()).writes).toEqual([]);

  await world.kubectl.deleteService('web');
  await world.settle();
  expect([await world.loadBalancers('web'), await world.floatingIps('web')]).toEqual([[], []]);
});

test('with serial calls, every listener is made before the first monitor', async () => {
  const { world, node, routeOf } = await ovnCluster();
  world.configure({ LoadBalancer: { ...OVN, 'provider-requires-serial-api-calls': 'true' } });
  await world.kubectl.createService('web', onPort(80, INNER, { ports: tcp(80, 81) }));

  const writes = octaviaWrites(await world.settle());

  expect(writes.filter((write) => !write.startsWith('POST'))).toEqual([]);
  expect(await routeOf('web', 81)).toMatchObject({ backends: [node.ip], isChecked: true });
});

test('the other ports stay checked and served when one comes, goes or is replaced', async () => {
  const { world, node, routeOf } = await ovnCluster();
  const udp = { name: 'dns', protocol: 'UDP', port: 53, nodePort: 30053 };
  await world.kubectl.createService('web', onPort(80, INNER, { ports: [...tcp(80), udp] }));
  await world.settle();
  const udpMonitor = async () => (await world.loadBalancer('web')).listeners[0].pool.monitor.id;
  const before = await udpMonitor();

  for (const numbers of [[80, 81], [81], [82]]) {
    await world.kubectl.patchService('web', { spec: { ports: [...tcp(...numbers), udp] } });
    await world.settle();
    for (const port of numbers)
      expect(await routeOf('web', port)).toMatchObject({ backends: [node.ip], isChecked: true });
  }

  expect(await udpMonitor()).toBe(before);
});

test("after Zed, a new port leaves the other ports' monitors alone, also another Service's", async () => {
  const { world, node, routeOf } = await ovnCluster({ octaviaMinor: 27, ovn: { isCurrent: true } });
  await world.kubectl.createService('web', onPort(80, INNER, { ports: tcp(80) }));
  await world.settle();
  const { id } = await world.loadBalancer('web');
  await world.kubectl.patchService('web', { spec: { ports: tcp(80, 81) } });
  await world.kubectl.createService('guest', onPort(90, { ...INNER, 'load-balancer-id': id }));

  expect(octaviaWrites(await world.settle())).not.toContain('DELETE healthmonitors');

  for (const port of [80, 81, 90])
    expect(await routeOf('guest', port)).toMatchObject({ backends: [node.ip], isChecked: true });
});

test("up to Zed, a Service neither adds a port nor a monitor beside another's monitor, and takes its own along", async () => {
  const { world, node, routeOf } = await ovnCluster();
  const { kubectl } = world;
  const monitorOwner = (value: string) => kubectl.annotateService('web', lb({ 'enable-health-monitor': value }));
  await kubectl.createService('web', onPort(80, INNER, { ports: tcp(80) }));
  await world.settle();
  const { id } = await world.loadBalancer('web');
  await kubectl.createService('guest', onPort(90, { ...INNER, 'load-balancer-id': id }));

  const refused = await troubledSweep(world);
  expect([refused.cloudWrites, refused.said]).toEqual([[], expect.stringContaining('TCP/90 cannot be added')]);

  await monitorOwner('false');
  await settleEventually(world);
  await monitorOwner('true');
  const beside = await world.settle();
  expect([beside.cloudWrites, reasons(beside)]).toEqual([[], ['HealthMonitorNotChanged']]);
  expect(await routeOf('guest', 90)).toMatchObject({ backends: [node.ip], isChecked: true });

  await kubectl.deleteService('guest');
  await world.settle();
  await kubectl.patchService('web', { spec: { ports: tcp(80, 81) } });
  await world.settle();
  expect(await listenerPorts(world, id)).toEqual([80, 81]);
  expect(await routeOf('web', 80)).toMatchObject({ backends: [node.ip], isChecked: true });
});

test('a monitor that goes to ERROR is deleted and reported, and is tried again only when asked', async () => {
  const { world, node, ovn, routeOf } = await ovnCluster();
  const { kubectl } = world;
  ovn.hasMetadataPorts = false;
  await kubectl.createService('web', onPort(80, INNER));

  const sweep = await world.settle();

  expect(octaviaWrites(sweep).slice(-3)).toEqual(['POST healthmonitors', 'PUT pools', 'DELETE healthmonitors']);
  expect(await routeOf('web', 80)).toMatchObject({ backends: [node.ip], isChecked: false });
  expect(await kubectl.eventReasons('web')).toContain('HealthMonitorNotWorking');
  expect((await world.run('status')).stdout).toContain('ovn_metadata_enabled');

  await world.joinNode('b');
  const following = await world.settle();
  expect([octaviaWrites(following), reasons(following)]).toEqual([['PUT members'], ['HealthMonitorNotWorking']]);

  ovn.hasMetadataPorts = true;
  for (const value of ['false', 'true']) {
    await kubectl.annotateService('web', lb({ 'enable-health-monitor': value }));
    expect(reasons(await world.settle())).toEqual([]);
  }
  expect(await routeOf('web', 80)).toMatchObject({ backends: { length: 2 }, isChecked: true });
});

test('a monitor waits for the first member, since only then can it show that it fails', async () => {
  const { world, node, ovn, routeOf } = await ovnCluster();
  ovn.hasMetadataPorts = false;
  await world.kubectl.createService('web', onPort(80, { ...INNER, 'node-selector': 'edge' }));
  await world.settle();

  await world.kubectl.patchNode(node.name, { metadata: { labels: { edge: '' } } });

  expect(reasons(await world.settle())).toEqual(['HealthMonitorNotWorking']);
  expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);
});

test.each(['true', 'false'])(
  'a monitor that a one-call create skipped is reported and never written to, with cascade-delete = %s',
  async (cascade) => {
    const { world, node, routeOf, takeOver } = await ovnCluster();
    world.configure({ LoadBalancer: { ...OVN, 'cascade-delete': cascade } });
    await takeOver(onPort(80, MONITORED), { healthmonitor: MONITOR });

    const takeover = await world.settle();

    expect([takeover.cloudWrites, reasons(takeover)]).toEqual([[], ['HealthMonitorNotWorking']]);
    expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);
    await world.kubectl.deleteService('web');
    expect(octaviaWrites(await world.settle()).join()).not.toContain('healthmonitors');
    expect(await world.loadBalancers('web')).toEqual([]);
  },
);

/** As Outrigger 0.2.0 left it: it sent the skipped monitor again. */
async function wedged() {
  const cluster = await ovnCluster();
  const { world, takeOver } = cluster;
  const built = await takeOver(onPort(80, MONITORED), { healthmonitor: MONITOR });
  await world.settle();
  const { pool } = (await world.loadBalancer('web')).listeners[0];
  await world.tenant.octavia('PUT', `/healthmonitors/${pool.monitor.id}`, { healthmonitor: NUMBERS });
  return { ...cluster, ...built, pool };
}

test('a load balancer that stays pending is reported with its cure, also while its Service is being deleted', async () => {
  const { world, balancer } = await wedged();
  const blocked = async () => (await troubledSweep(world, '--timeout', '5s')).json.blocked;
  expect(await blocked()).toMatchObject([{ state: 'waiting' }]);

  await world.clock.sleep(5 * MINUTE);
  const stuck = [{ state: 'held', reason: 'LoadBalancerStuck' }];
  expect(await blocked()).toMatchObject(stuck);
  expect(await world.kubectl.events('web')).toContainEqual(
    expect.objectContaining({ type: 'Warning', reason: 'LoadBalancerStuck' }),
  );
  expect((await world.run('status')).stdout).toContain('provisioning_status to ERROR');

  await world.kubectl.deleteService('web');
  expect(await blocked()).toMatchObject(stuck);
  world.openstack.breakLoadBalancer(balancer.id, 'ONLINE');
  await world.settle();
  expect(await world.loadBalancers('web')).toEqual([]);
});

test('once it is in ERROR it gets no failover, and is replaced only if its address is not published', async () => {
  const { world, node, balancer, floatingIp, routeOf } = await wedged();
  world.openstack.breakLoadBalancer(balancer.id, 'ONLINE');

  const serving = await troubledSweep(world);
  expect([serving.cloudWrites, serving.said]).toEqual([[], expect.stringContaining(`delete --cascade ${balancer.id}`)]);

  await world.kubectl.setIngress('web', []);
  await world.settle();
  expect(await world.kubectl.address('web')).toBe(floatingIp.floating_ip_address);
  expect((await routeOf('web', 80))?.backends).toEqual([node.ip]);
  expect((await world.loadBalancer('web')).listeners[0].pool.monitor.provisioning_status).toBe('ACTIVE');
});

test('if it is set to ACTIVE instead, its monitor is left in ERROR, and deleting the pool mends it', async () => {
  const { world, balancer, pool } = await wedged();
  const { timeline, balancing } = world.openstack.state;
  await world.clock.sleep(MINUTE);
  timeline.catchUp();
  balancing.mark([balancing.loadBalancers.get(balancer.id)!], 'ACTIVE');

  const sweep = await world.settle();
  expect([octaviaWrites(sweep), sweep.stdout]).toEqual([
    ['PUT pools'],
    expect.stringContaining(`pool delete ${pool.id}`),
  ]);

  await world.tenant.octavia('DELETE', `/pools/${pool.id}`);
  await world.clock.sleep(MINUTE);
  expect(reasons(await world.settle())).toEqual([]);
  expect((await world.loadBalancer('web')).listeners[0].pool.monitor.provisioning_status).toBe('ACTIVE');
});

test("an invalid Service still follows its Nodes after a monitor's deletion has left a pool pending", async () => {
  const { world, routeOf } = await ovnCluster();
  await world.kubectl.createService('web', onPort(80, INNER, { ports: tcp(80, 81, 82) }));
  await world.settle();
  const annotations = lb({ 'connection-limit': 'many' });
  await world.kubectl.patchService('web', { metadata: { annotations }, spec: { ports: tcp(80, 81) } });
  await troubledSweep(world);

  await world.joinNode('b');
  await troubledSweep(world);

  for (const port of [80, 81]) expect((await routeOf('web', port))?.backends).toHaveLength(2);
});
