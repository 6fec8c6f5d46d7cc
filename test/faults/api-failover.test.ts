import { describe, expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../lib/model/clock.js';
import { closing } from '../support/closing.js';
import { API_PORT, controlPlaneOn } from '../support/control-plane.js';
import { deploy } from '../support/deploy.js';
import type { sandboxWorld } from '../support/openstack/start.js';
import { simulateCloud } from '../support/stories.js';

const PROBING = ['--api-probe-port', String(API_PORT)];

async function deployedOn(name: 'aws' | 'openstack', ...more: string[]) {
  const plane = await controlPlaneOn(name);
  const deployment = await deploy(plane.world, ...plane.flags, ...more);
  await deployment.runFor(SECOND);
  return { ...plane, deployment };
}

describe.each(['aws', 'openstack'] as const)('on %s', (name) => {
  test('the address leaves a holder that is off, the Nodes follow, and it does not move back', async () => {
    const { world, kubectl, ip, flags, a, b, holder, moves, deployment } = await deployedOn(name);
    const externalIps = async ({ name: node }: { name: string }) =>
      (await kubectl.node(node)).status.addresses.flatMap(({ type, address }) =>
        type === 'ExternalIP' ? address : [],
      );
    expect(await externalIps(a)).toEqual([ip]);
    await a.setPower('off');

    const { json: plan } = await world.run('plan', ...flags);
    expect(plan.changes).toMatchObject([{ diff: [`~ holder: ${a.name} -> ${b.name}`] }]);
    expect(holder()).toBe(a);
    await deployment.runFor(11 * SECOND);
    expect(holder()).toBe(b);

    await deployment.runFor(11 * SECOND);
    expect([await externalIps(a), await externalIps(b)]).toEqual([[], [ip]]);
    await a.setPower('on');
    await deployment.runFor(2 * MINUTE);
    expect([holder(), moves()]).toEqual([b, 1]);
    expect((await kubectl.eventReasons(b.name)).filter((reason) => reason === 'ApiAddressMoved')).toHaveLength(1);
    expect((await world.run('status')).json).toMatchObject({ standing: { state: 'acting' }, blocked: [] });
    expect([a, b].map(({ connections }) => connections)).toEqual([0, 0]);
  });

  test('it is claimed once its holder is gone, and passes over a member that has an address', async () => {
    const { cloud, a, b, c, holder, deployment } = await deployedOn(name);
    await cloud.addresses.attach(await cloud.addresses.allocate(), b);
    await a.destroy();
    await deployment.runFor(25 * SECOND);
    expect(holder()).toBe(c);
  });

  test('it stops once someone else has moved it, until "resume"', async () => {
    const { cloud, world, kubectl, ip, a, c, holder, trouble, deployment } = await deployedOn(name);
    await cloud.addresses.attach(ip, c);
    await deployment.runFor(11 * SECOND);
    expect(await kubectl.eventReasons(c.name)).toContain('MovedByOther');
    await c.setPower('off');
    await deployment.runFor(MINUTE);
    expect([holder(), await trouble()]).toEqual([c, ['held MovedByOther']]);

    await world.run('resume');
    await deployment.runFor(11 * SECOND);
    expect(holder()).toBe(a);
  });
});

test('a silent API server delays the move by seconds, while another work queue still waits for it', async () => {
  const { a, b, holder, network, deployment } = await deployedOn('openstack');
  await deployment.runFor(58 * SECOND);
  network.isSilent = true;
  await a.setPower('off');
  await deployment.sweep();
  deployment.activities.length = 0;
  const [start, running] = [Date.now(), deployment.runFor(0)];
  while (holder() !== b && Date.now() - start < 9 * SECOND) await new Promise((resolve) => setTimeout(resolve, 50));

  expect(holder()).toBe(b);
  expect(deployment.activities).not.toContainEqual(expect.objectContaining({ type: 'pass', lane: 'nodes' }));
  network.cutAll();
  await running;
});

test('it keeps looking at the same pace through a long outage, and through failures of the cloud', async () => {
  const { cloud, world, a, b, holder, deployment } = await deployedOn('openstack');
  deployment.nextSweepAt = Infinity;
  await world.rig.kubernetes.suspend();
  await a.setPower('off');
  const heal = cloud.faults.add({ match: cloud.addresses.isMove, effect: { status: 500 } });
  await deployment.runFor(3 * MINUTE);
  expect(holder()).toBe(a);
  heal();
  await deployment.runFor(11 * SECOND);
  expect(holder()).toBe(b);
});

test('a member that the cloud refuses is passed over', async () => {
  const { cloud, a, c, holder, deployment } = await deployedOn('openstack');
  const body = { NeutronError: { type: 'ExternalGatewayForFloatingIPNotFound', message: 'No router' } };
  cloud.faults.add({ match: cloud.addresses.isMove, effect: { status: 404, body }, times: 1 });
  await a.setPower('off');
  await deployment.runFor(11 * SECOND);
  expect(holder()).toBe(c);
});

test.each([
  ['its own port, it moves', true],
  ["someone else's port, it stays", false],
])('when a holder is gone and the address is on %s', async (_, isOwn) => {
  const { world, ip, a, b, holder, deployment } = await deployedOn('openstack');
  const { openstack, tenant } = world as Awaited<ReturnType<typeof sandboxWorld>>;
  // As if its port had been created apart from it.
  openstack.state.servers.get(openstack.tenant.projectId, a.id).ownPortIds.length = 0;
  await a.destroy();
  if (!isOwn) {
    const { port } = await tenant.neutron('POST', '/ports', { port: { network_id: openstack.ids.network } });
    const { floatingips } = await tenant.neutron('GET', `/floatingips?floating_ip_address=${ip}`);
    await tenant.neutron('PUT', `/floatingips/${floatingips[0].id}`, { floatingip: { port_id: port.id } });
  }
  await deployment.runFor(25 * SECOND);
  expect(holder()).toBe(isOwn ? b : undefined);
});

type Deployed = Awaited<ReturnType<typeof deployedOn>>;

test.each<[string, (plane: Deployed) => unknown, string[]?]>([
  ['it is paused', ({ world }) => world.run('pause')],
  ['the mode is observe', () => undefined, ['--mode', 'observe']],
  ['nothing is remembered', ({ world }) => world.run('repin')],
  ['the holder is ignored', ({ kubectl, a }) => annotate(kubectl, a, { 'outrigger/ignore': 'true' })],
  [
    'a kubelet has it as --node-ip',
    ({ kubectl, a, ip }) => annotate(kubectl, a, { 'alpha.kubernetes.io/provided-node-ip': ip }),
  ],
])('the address stays when %s', async (what, prepare, more = []) => {
  const plane = await deployedOn('openstack', ...more);
  await prepare(plane);
  if (what !== 'nothing is remembered') await plane.deployment.runFor(11 * SECOND);
  await plane.a.setPower('off');
  await plane.deployment.runFor(30 * SECOND);
  expect(plane.moves()).toBe(0);
});

function annotate(kubectl: Deployed['kubectl'], { name }: { name: string }, annotations: object) {
  return kubectl.patchNode(name, { metadata: { annotations } });
}

test('in standby it moves although another Outrigger last held its Lease, and the cluster still shows as standing by', async () => {
  const { world, kubectl, a, b, holder, deployment } = await deployedOn('openstack', '--mode', 'standby');
  await kubectl.renewLease('kube-system', 'cloud-controller-manager', 'ccm', 600);
  await deployment.runFor(75 * SECOND);
  expect((await world.run('status')).json.standing.state).toBe('standing-by');
  await kubectl.renewLease('kube-system', 'outrigger-api-failover', 'outrigger_other', 600);
  await deployment.runFor(11 * SECOND);
  await a.setPower('off');
  await deployment.runFor(11 * SECOND);
  expect(holder()).toBe(b);
});

describe('with --api-probe-port', () => {
  test('it leaves a holder that keeps failing /readyz for the first member that passes, but not for a blip', async () => {
    const { world, a, b, c, holder, trouble, deployment } = await deployedOn('openstack', ...PROBING);
    a.readyz = b.readyz = 500;
    await deployment.runFor(21 * SECOND);
    expect(await trouble()).toEqual(['waiting HolderFailing']);
    a.readyz = 200;
    await deployment.runFor(11 * SECOND);
    a.readyz = 500;
    await deployment.runFor(19 * SECOND);
    expect(holder()).toBe(a);
    await deployment.runFor(15 * SECOND);
    expect(holder()).toBe(c);
    expect(c.tokens).toEqual(Array(c.connections).fill(`Bearer ${world.rig.kubernetes.adminToken}`));
  });

  test.each<[string, (plane: Deployed) => unknown, string[]]>([
    ['every member fails', ({ a, b, c }) => (a.readyz = b.readyz = c.readyz = 500), ['held NoMemberReady']],
    [
      'our path to every member is cut',
      ({ world, a, b, c }) => [(a.isRouted = b.isRouted = c.isRouted = false), world.rig.kubernetes.suspend()],
      ['held NoMemberReady'],
    ],
    ['only our path to its own address is cut', ({ a }) => (a.isRouted = false), []],
    ['the holder sheds load', ({ a }) => (a.readyz = 429), []],
  ])('it stays when %s', async (_, harm, expected) => {
    const plane = await deployedOn('openstack', ...PROBING);
    harm(plane);
    await plane.deployment.runFor(70 * SECOND);
    expect([plane.moves(), await plane.trouble()]).toEqual([0, expected]);
  });
});

describe('doctor', () => {
  async function findings({ world, flags }: Pick<Deployed, 'world' | 'flags'>, ...more: string[]): Promise<string[]> {
    const { json } = await world.run('doctor', ...flags, ...more);
    const own = json.findings.filter(({ check }) => check === 'API failover');
    return own.map(({ status, message, fix = '' }) => `${status}: ${message} ${fix}`);
  }
  const saying = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

  test('is content with a sound set-up, and names what would defeat a move', async () => {
    const plane = await controlPlaneOn('openstack');
    const { cloud, world, kubectl, ip, a, b, c } = plane;
    expect(await findings(plane, ...PROBING)).toEqual(saying(/^ok: .* could move to b-\w+ or c-/));
    expect(await findings(plane, '--api-address', '192.0.2.1')).toEqual(saying(/^failed: The cloud has no address/));

    c.isRouted = false;
    await b.addPublicAddress();
    await annotate(kubectl, a, { 'cluster.x-k8s.io/machine': 'm' });
    expect(await findings(plane, ...PROBING)).toEqual(
      saying(/^ok/, /b-\w+: it has the public address/, /Node c-.* a route to port 6443/, /spec.apiServer.floatingIP/),
    );

    await cloud.addresses.attach(ip, await cloud.boot('stranger'));
    await Promise.all([b, c].map(({ name }) => kubectl.deleteNode(name)));
    world.writeKubeconfig('kubeconfig');
    expect(await findings(plane)).toEqual(
      saying(/no known control-plane Node/, /Only one Node/, /kubeconfig's server is not/, /Cluster API/),
    );
  });

  test("sends no credentials to a member whose certificate lacks the endpoint's name", async () => {
    const plane = await controlPlaneOn('openstack', 1);
    plane.editKubeconfig({
      'tls-server-name': 'api.example',
      'certificate-authority-data': undefined,
      'insecure-skip-tls-verify': true,
    });
    expect(await findings(plane, ...PROBING)).toContainEqual(expect.stringMatching(/does not pass .* certSANs/));
    expect([plane.a.connections, plane.a.tokens]).toEqual([1, []]);
  });
});

test('bad flags, and Azure, are refused with the fix', async () => {
  const world = closing((await simulateCloud('azure')).world);
  const refusal = async (...flags: string[]) => {
    const { code, stderr } = await world.cli([
      'plan',
      ...world.clusterFlags,
      '--controllers',
      'api-failover',
      ...flags,
    ]);
    return `${code} ${stderr}`;
  };
  expect(await refusal('--api-address', '192.0.2.1')).toMatch(/^2 .*azure has no api-failover .* load balancer/);
  expect(await refusal()).toMatch(/^2 .*with --api-address/);
  expect(await refusal('--api-address', '2001:db8::1')).toMatch(/^2 .*an IPv4 address/);
  expect(await refusal('--api-probe-interval', '0s')).toMatch(/^2 .*from 1s to 1m/);
});
