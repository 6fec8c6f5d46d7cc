import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, jest, test } from '@jest/globals';
import { cleanupLine } from '../../lib/cli/leaks/command-lines.js';
import type { SandboxAws } from '../sandbox/aws/index.js';
import { documentedPermissions } from '../support/aws/actions.js';
import { awsSandbox, twinOf as awsTwinOf } from '../support/aws/start.js';
import { upstreamNlb } from '../support/aws/upstream.js';
import { type AwsWorld, HTTP } from '../support/aws/world.js';
import { twinOf as azureTwinOf, worldWithNode } from '../support/azure/start.js';
import { type AzureWorld, INTERNAL } from '../support/azure/world.js';
import { CLOUDS } from '../support/every-cloud.js';
import { AZURE_ACTIONS, evidenceIn, runCleanups, wordsOf } from '../support/leak-report.js';
import { vanish } from '../support/leak-scenarios.js';
import {
  builtByUpstream,
  createBalancer,
  lb,
  onPort,
  twinOf as openStackTwinOf,
} from '../support/openstack/helpers.js';
import { sandboxWorld } from '../support/openstack/start.js';
import type { OpenStackWorld } from '../support/openstack/world.js';
import { simulateCloud } from '../support/stories.js';
import type { World } from '../support/world.js';

/** The kinds of resource that one Service has, with the load balancer that it alone uses. */
const PARTS = {
  aws: ['classic load balancer', 'security group', 'security group rule'],
  azure: ['frontend', 'load balancer', 'load-balancing rule', 'probe', 'public IP', 'security rule destination'],
  openstack: ['floating IP', 'load balancer'],
};

const TWINS = {
  async aws(world: World) {
    const twin = await awsTwinOf(world as AwsWorld);
    await twin.joinNode();
    return twin;
  },
  azure: (world: World) => azureTwinOf(world as AzureWorld, { loadBalancerName: 'twin' }),
  async openstack(world: World) {
    const twin = await openStackTwinOf(world as OpenStackWorld);
    await twin.joinNode('twin');
    return twin;
  },
};

function filesIn(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => [name, readFileSync(join(parentPath, name), 'utf8')]);
}

/** Leaves the simulator with the rights that docs/leaks.md lists. The result restores the usual ones. */
function readOnly(world: World & Partial<Pick<AzureWorld, 'azure'>> & { aws?: SandboxAws }) {
  if (world.azure) {
    const { authorization } = world.azure;
    const usual = authorization.assignments;
    authorization.assignments = [
      { scope: `/subscriptions/${world.azure.subscription}/resourceGroups/nodes`, actions: AZURE_ACTIONS },
    ];
    return () => {
      expect([...authorization.neverGranted]).toEqual([]);
      authorization.assignments = usual;
    };
  }
  const allowed: Set<string> = world.aws?.account.allowed ?? new Set();
  const usual = [...allowed];
  allowed.clear();
  for (const action of documentedPermissions('leaks.md')) allowed.add(action);
  return () => usual.forEach((action) => allowed.add(action));
}

/** A report, which must change nothing anywhere. Without flags, it is of the world's cluster by its flags. */
async function report(world: World, ...flags: string[]) {
  const cluster = flags.includes('--all') || flags.includes('--cluster') ? [] : world.clusterFlags;
  const [files, restore] = [filesIn(world.folder), readOnly(world)];
  const run = await world.cli(['leaks', ...cluster, '--state-dir', world.stateDir, '-o', 'json', ...flags]);
  restore();
  expect([run.writes, filesIn(world.folder)]).toEqual([[], files]);
  return { code: run.code, ...run.json };
}

/** In the host's registry, under a name of its own. */
async function enrol(host: World, world: World, name: string) {
  const home = ['--state-dir', host.stateDir];
  expect((await world.cli(['cluster', 'add', name, ...world.clusterFlags, ...home, '--mode', 'sole'])).code).toBe(0);
  expect((await world.cli(['sweep', '--cluster', name, ...home])).code).toBe(0);
}

describe.each(CLOUDS)('on %s', (provider) => {
  const all = (evidence: string) => PARTS[provider].map((kind) => `${kind}: ${evidence}`).toSorted();

  test('two clusters of one name: each leak has its own evidence, and each command removes only its own', async () => {
    const { cloud, world, kubectl, joinNode } = await simulateCloud(provider);
    const node = await joinNode('a');
    const twin = await TWINS[provider](world);
    await kubectl.createService('web');
    await twin.kubectl.createService('web');
    await enrol(world, world, 'one');
    await twin.settle();

    // The twin is alive, and we do not know it.
    const strangers = await report(world, '--cluster', 'one');
    expect(evidenceIn(strangers.leaks)).toEqual(all('unknown cluster'));
    for (const { command, caution } of strangers.leaks) if (command) expect(caution).toContain('may be alive');

    await twin.clock.sleep(60_000);
    await enrol(world, twin, 'two');
    const calls = (from: number) => cloud.requests().slice(from).filter(cloud.isLoadBalancerRead);
    const from = cloud.requests().length;
    expect(await report(world, '--all')).toMatchObject({ code: 0, leaks: [], scopes: [{ clusters: ['one', 'two'] }] });
    const reads = calls(from).map(({ path }) => path);
    expect(reads).toEqual([...new Set(reads)]);

    await vanish(world, 'web');
    await twin.rig.kubernetes.suspend();
    const { code, leaks, unchecked, errors } = await report(world, '--cluster', 'one');
    expect({ code, errors }).toMatchObject({ code: 1, errors: [{ cluster: 'two' }] });
    expect(evidenceIn(leaks)).toEqual(all('proven orphan'));
    expect(leaks.filter(({ caution }) => caution)).toEqual([]);
    expect(unchecked.map(({ id }) => id).toSorted()).toEqual(strangers.leaks.map(({ id }) => id).toSorted());

    await twin.rig.kubernetes.resume();
    await runCleanups(world, leaks);
    expect(await report(world, '--all')).toMatchObject({ code: 0, leaks: [], unchecked: [] });
    expect((await twin.cli(['sweep', '--cluster', 'two', '--state-dir', world.stateDir])).cloudWrites).toEqual([]);

    // The first is destroyed with a Service, and later forgotten.
    await kubectl.createService('last');
    await enrol(world, world, 'one');
    await world.rig.kubernetes.suspend();
    await node.destroy();
    const dead = await report(world, '--all');
    expect(evidenceIn(dead.leaks)).toEqual(all('no running backend'));
    expect(dead.leaks[0].command).toMatch(/^outrigger cleanup --all --cluster-uid \S+ --cluster one /);
    await world.cli(['cluster', 'remove', 'one', '--state-dir', world.stateDir]);
    const forgotten = await report(world, '--all');
    expect(evidenceIn(forgotten.leaks)).toEqual(all('no running backend'));
    await runCleanups(world, forgotten.leaks);
    expect(await report(world, '--all')).toMatchObject({ code: 0, leaks: [] });
    expect((await twin.cli(['sweep', '--cluster', 'two', '--state-dir', world.stateDir])).cloudWrites).toEqual([]);
  });

  test('a Service that is created or deleted while the cloud is being read has no leaks', async () => {
    const { cloud, world, kubectl, joinNode } = await simulateCloud(provider);
    await joinNode('a');
    await world.settle();
    const leaks = async () => (await world.run('leaks')).json.leaks;
    const meanwhile = (change: () => Promise<unknown>) => ({ before: () => change().then(() => world.settle()) });
    cloud.faults.add({
      match: ({ path }) => /^elb:DescribeLoadBalancers|\/loadbalancers/i.test(path),
      times: 1,
      effect: meanwhile(() => kubectl.createService('web')),
    });
    expect(await leaks()).toEqual([]);
    expect(await cloud.parts('web')).not.toEqual([]);

    let listings = 0;
    world.rig.kubernetes.faults.add({
      match: ({ path }) =>
        path.startsWith('/api/v1/namespaces/kube-system') && !path.includes('events') && ++listings === 2,
      times: 1,
      effect: meanwhile(() => kubectl.deleteService('web')),
    });
    expect(await leaks()).toEqual([]);
    expect(await cloud.parts('web')).toEqual([]);
  });

  test('an interruption cuts a read of the cloud that hangs, and prints no partial report', async () => {
    const { cloud, world } = await simulateCloud(provider);
    const interruption = new AbortController();
    // It is never answered and never times out, so the command can end only by cutting it.
    const hang = () => new Promise(() => interruption.abort());
    cloud.faults.add({ match: cloud.isLoadBalancerRead, times: 1, effect: { before: hang } });
    const timeout = jest.spyOn(AbortSignal, 'timeout').mockImplementation(() => new AbortController().signal);
    const run = await world.cli(['leaks', ...world.clusterFlags], { signal: interruption.signal });
    timeout.mockRestore();
    expect(run).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('Interrupted') });
  });

  test('a Service with a malformed annotation hides no leak, and its own resources are none', async () => {
    const { world, kubectl, joinNode } = await simulateCloud(provider);
    await joinNode('a');
    for (const name of ['web', 'odd']) await kubectl.createService(name);
    await world.settle();
    await vanish(world, 'web');
    const { leaks } = await report(world);
    const keys = ['aws-load-balancer-ip-address-type', 'aws-load-balancer-proxy-protocol', 'azure-load-balancer-ipv4'];
    const annotations = Object.fromEntries(keys.map((key) => [`service.beta.kubernetes.io/${key}`, '{nonsense']));
    await kubectl.patchService('odd', { metadata: { annotations } });
    expect(await report(world)).toMatchObject({ code: 0, leaks });
  });

  test('a cloud that cannot be listed is an error, and not an empty report', async () => {
    const { cloud, world } = await simulateCloud(provider);
    cloud.faults.add({ match: cloud.isLoadBalancerRead, effect: cloud.error(403, 'AccessDenied') });
    const { code, stdout } = await world.cli(['leaks', ...world.clusterFlags]);
    expect({ code, stdout }).toEqual({ code: 1, stdout: expect.stringMatching(/^Cannot read [^\n]+\n$/) });
  });
});

test("on AWS, another VPC's cluster is found and removed; the user's resources and a protected one are not", async () => {
  const world = await awsSandbox();
  const { user, ids } = world;
  const instance = await world.launch();
  await world.createService('web', { type: 'nlb' }, { ports: [HTTP] });
  const { LoadBalancerArn } = await upstreamNlb(world, 'web', [instance.id]);
  await vanish(world, 'web');
  const others = { 'elbv2.k8s.aws/cluster': 'demo', 'kubernetes.io/service-name': 'default/theirs' };
  for (const [Name, tags] of Object.entries({ shop: {}, [`a${'1'.repeat(31)}`]: {}, [`a${'2'.repeat(31)}`]: others })) {
    const Tags = Object.entries({ team: 'shop', ...tags }).map(([Key, Value]) => ({ Key, Value }));
    await user.elbv2.createLoadBalancer({ Name, Type: 'network', Subnets: [ids.publicA], Tags });
  }
  const VPC = (await user.ec2.createVpc({ CidrBlock: '10.1.0.0/16' })).Vpc!.VpcId;
  world.configure({ VPC, KubernetesClusterID: 'newer' });
  const protect = (Value: string) =>
    user.elbv2.modifyLoadBalancerAttributes({
      LoadBalancerArn,
      Attributes: [{ Key: 'deletion_protection.enabled', Value }],
    });

  await protect('true');
  const [{ id, obstacle, command }] = (await report(world)).leaks;
  expect([id, obstacle, command]).toEqual([LoadBalancerArn, expect.stringContaining('deletion protection'), undefined]);

  await protect('false');
  const { leaks, total, prices } = await report(
    world,
    '--price',
    'aws-network-load-balancer=20',
    '--price',
    'aws-public-ipv4=1',
  );
  expect(leaks.map(({ kind }) => kind)).toEqual([
    'network load balancer',
    'target group',
    'security group rule',
    'security group rule',
  ]);
  expect([total.monthlyCost, prices.asOf, prices.overridden.length]).toEqual([22, '2026-12', 2]);
  await runCleanups(world, leaks);
  expect([(await user.networkBalancers()).length, await world.rules()]).toEqual([3, []]);
});

test("on Azure, a leak on upstream's shared load balancer costs only what it adds, and its neighbours stay", async () => {
  const world = await worldWithNode();
  const { azure } = world;
  await world.joinInstance('set', 0);
  const ports = (...numbers: number[]) => ({ ports: numbers.map((port) => ({ name: `p${port}`, port })) });
  const direct = { 'azure-disable-load-balancer-floating-ip': 'true' };
  const mine = world.userPublicIp('mine');
  await world.createService('keeper', direct, ports(1, 2, 3, 4));
  await world.createService('web', {}, ports(80, 443));
  await world.createService('pinned', { ...direct, 'azure-pip-name': 'mine' }, ports(81));
  await world.createService('linked', { [INTERNAL]: 'true', 'azure-pls-create': 'true' });
  await world.settle();
  // Upstream's resources differ from ours only in these tags.
  world.loseMemory();
  for (const { id } of ['loadbalancers', 'publicipaddresses', 'privatelinkservices'].flatMap((type) => azure.all(type)))
    azure.edit(id, ({ tags = {} }) =>
      Object.keys(tags).forEach((key) => key.startsWith('outrigger') && delete tags[key]),
    );
  await world.clock.sleep(60_000);
  expect((await report(world)).leaks).toEqual([]);
  const kept = world.balancer().loadBalancingRules.filter(({ properties }) => properties.frontendPort < 5);

  for (const name of ['web', 'pinned', 'linked']) await vanish(world, name);
  const { leaks, total } = await report(world);

  const count = (kind: string) => leaks.filter((leak) => leak.kind === kind).length;
  const kinds = [
    'load balancer',
    'frontend',
    'load-balancing rule',
    'public IP',
    'Private Link Service',
    'security rule destination',
  ];
  expect(kinds.map(count)).toEqual([1, 3, 4, 1, 1, 3]);
  expect(new Set(leaks.map(({ evidence }) => evidence))).toEqual(new Set(['unknown cluster']));
  // The internal load balancer, the sixth and seventh rules of the public one, and one address.
  expect(total.monthlyCost).toBe(36.5);

  // A cleanup would take this for upstream's old tag, and delete an address that is not in the report.
  azure.edit(mine.id, (ip) => (ip.tags = { service: 'shop' }));
  const guarded = (await report(world)).leaks;
  expect(guarded.map(({ id }) => id)).toEqual(leaks.map(({ id }) => id));
  expect(guarded.flatMap(({ command }) => command?.split(' ', 3).join(' ') ?? [])).toEqual([
    'az network lb',
    'az network private-link-service',
  ]);

  azure.edit(mine.id, (ip) => (ip.tags = {}));
  await runCleanups(world, leaks);
  expect((await report(world)).leaks).toEqual([]);
  expect(world.balancer().loadBalancingRules.map(({ name }) => name)).toEqual(kept.map(({ name }) => name));
  expect(world.publicIps.map(({ name }) => name)).toContain('mine');
});

test("on Azure, a pool's address is no leak, and a registered cluster of another resource group is known", async () => {
  const world = await worldWithNode();
  const tags = { 'k8s-azure-service': 'default/old', 'k8s-azure-cluster-name': 'gone' };
  world.userPublicIp('pooled', { tags: { ...tags, 'outrigger-pool': 'edge' } });
  world.userPublicIp('elsewhere', { tags, group: 'other' });
  const left = world.userPublicIp('left', { tags });
  const twin = await azureTwinOf(world, { resourceGroup: 'other' });
  await enrol(world, world, 'one');
  expect((await report(world, '--cluster', 'one')).leaks).toMatchObject([
    { id: left.id, evidence: 'no running backend', command: `az network public-ip delete --ids ${left.id}` },
  ]);

  // With rights on the whole subscription, it still keeps to its group.
  expect((await world.run('leaks')).json.leaks).toMatchObject([{ id: left.id }]);

  await twin.createService('web', { 'azure-pip-name': 'left', 'azure-load-balancer-resource-group': 'nodes' });
  await twin.cli(['cluster', 'add', 'two', ...twin.clusterFlags, '--state-dir', world.stateDir]);
  expect(await report(world, '--cluster', 'one')).toMatchObject({ leaks: [], scopes: [{ clusters: ['one'] }] });
});

test("on OpenStack, a gone guest's listener is a leak, and the load balancer that it shared is none", async () => {
  const world = await sandboxWorld();
  await world.joinNode('a');
  await world.kubectl.createService('web');
  await world.settle();
  const { id } = await world.loadBalancer('web');
  await world.kubectl.createService('guest', onPort(81, { 'load-balancer-id': id }));
  await world.settle();
  expect((await report(world)).leaks).toEqual([]);

  await vanish(world, 'guest');
  const { leaks } = await report(world);
  const [, listener] = (await world.loadBalancer('web')).listeners;
  expect(leaks).toMatchObject([
    { id: listener.id, kind: 'listener', service: 'default/guest', evidence: 'proven orphan' },
  ]);
  await runCleanups(world, leaks);
  expect((await world.loadBalancer('web')).listeners).toMatchObject([{ protocol_port: 80 }]);
});

test("on OpenStack, a dead namesake's load balancer is told from the live one, and gets no cleanup by name", async () => {
  const world = await sandboxWorld();
  const twin = await openStackTwinOf(world);
  const gone = await twin.bootServer('gone');
  const dead = await builtByUpstream(twin, gone);
  await twin.destroyServer(gone.id);
  await builtByUpstream(world, await world.joinNode('a'));
  await createBalancer(world, { name: 'the-api-servers' });

  expect((await report(world)).leaks).toMatchObject([
    { id: dead.balancer.id, evidence: 'no running backend', command: expect.stringMatching(/^openstack /) },
    { id: dead.floatingIp.id, command: `openstack floating ip delete ${dead.floatingIp.id}` },
  ]);
  // Nor does a wrong --cluster-name turn the live one into a leak.
  const { leaks, total } = await report(world, '--cluster-name', 'other', '--price', 'openstack-floating-ip=2.5');
  expect(leaks.map(({ command }) => command.split(' ')[0])).toEqual(['openstack', 'openstack']);
  expect(total).toEqual({
    monthlyCost: 2.5,
    quota: { 'load balancer': 1, listener: 1, pool: 1, member: 1, 'floating IP': 1 },
  });
});

test('on OpenStack, kept addresses, pooled ones and the API address are no leaks', async () => {
  const world = await sandboxWorld();
  await world.joinNode('a');
  const annotations = lb({ 'keep-floatingip': 'true' });
  for (const name of ['deleted', 'vanished']) await world.kubectl.createService(name, { annotations });
  await world.settle();
  await world.kubectl.deleteService('deleted');
  await world.settle();
  await vanish(world, 'vanished');
  const description = 'Floating IP for Kubernetes external service default/old from cluster gone';
  const [pooled, api] = [
    await world.allocateFloatingIp({ description }),
    await world.allocateFloatingIp({ description }),
  ];
  await world.tenant.neutron('PUT', `/floatingips/${pooled.id}/tags`, { tags: ['outrigger-pool=edge'] });

  const { leaks, unchecked } = await report(
    world,
    '--controllers',
    '*,api-failover',
    '--api-address',
    api.floating_ip_address,
  );
  expect(evidenceIn(leaks)).toEqual(['load balancer: proven orphan']);
  expect(unchecked).toMatchObject([{ service: 'default/deleted', why: expect.stringContaining('kept it on purpose') }]);
  expect((await report(world)).leaks.map(({ id }) => id)).toEqual([leaks[0].id, api.id]);
  await runCleanups(world, leaks);
  expect(await world.floatingIps('vanished')).toHaveLength(1);
});

test("a deleted Node's route is a leak, and a live Node's is not", async () => {
  const world = await sandboxWorld();
  world.configure({ Route: { 'router-id': world.openstack.ids.router } });
  const nodes = [await world.joinNode('a'), await world.joinNode('b')];
  for (const [index, { name }] of nodes.entries())
    await world.kubectl.patchNode(name, {
      spec: { podCIDR: `10.244.${index}.0/24`, podCIDRs: [`10.244.${index}.0/24`] },
    });
  const routes = ['--cluster-cidr', '10.244.0.0/16'];
  await world.settle(...routes);
  await world.kubectl.deleteNode(nodes[1]!.name);
  world.loseMemory();
  await world.clock.sleep(60_000);

  const { leaks } = await report(world, ...routes);
  expect(leaks.map(({ id }) => id)).toEqual([
    expect.stringContaining('10.244.1.0/24'),
    expect.stringContaining('10.244.1.0/24'),
  ]);
  await runCleanups(world, leaks);
  expect((await report(world, ...routes)).leaks).toEqual([]);
});

test('a cluster whose credentials are lost hides no other, and none of its resources is an orphan', async () => {
  const world = await sandboxWorld();
  const twin = await TWINS.openstack(world);
  await world.joinNode('a');
  for (const [name, each] of Object.entries({ one: world, two: twin })) {
    await each.kubectl.createService(name);
    await enrol(world, each, name);
    await vanish(each, name);
  }
  const secrets = join(world.stateDir, 'secrets');
  for (const file of readdirSync(secrets).filter((name) => name.includes('one'))) rmSync(join(secrets, file));

  const { code, leaks, unchecked, errors } = await report(world, '--all');
  expect({ code, errors }).toMatchObject({ code: 1, errors: [{ cluster: 'one' }] });
  expect(leaks.map(({ service, evidence }) => `${service} ${evidence}`)).toEqual(
    Array(2).fill('default/two proven orphan'),
  );
  expect(unchecked.map(({ service }) => service)).toEqual(['default/one', 'default/one']);
});

test('a name from the cloud stays one word of the command, and no password is printed', async () => {
  const world = await sandboxWorld();
  const name = `it's "a" $HOME; echo \`x\``;
  await createBalancer(world, { name: `kube_service_${name}_default_web` });
  await createBalancer(world, { name: 'kube_service_bell\u0007_default_web' });
  const { leaks } = await report(world);
  expect(wordsOf(leaks[0].command)).toContain(name);
  expect(leaks[1].command).toMatch(/^openstack /);

  const { password } = world.openstack.tenant;
  const { stdout } = await world.cli(['leaks', ...world.clusterFlags, '--set', `Global.password=${password}`]);
  expect(stdout).toMatch(
    /no running backend \(1\) +load balancer[^]*may be alive[^]*Global.password=\.\.\.[^]*Quota used: 2 load balancers\./,
  );
  expect(stdout).not.toContain(password);
  await runCleanups(world, leaks.slice(0, 1));
  expect((await report(world)).leaks).toMatchObject([{ id: leaks[1].id }]);

  const via = { name: 'one', origin: 'registry', connection: { cluster: { settings: { mode: 'observe' } } } };
  const stateUrl = 'postgres://user:hunter2@db.test/fleet?password=hunter2&sslmode=require';
  expect(cleanupLine({ via, includeUnproven: false } as never, { output: 'text', stateUrl })).toBe(
    "outrigger cleanup --orphans --cluster one --mode sole --state-url 'postgres://user@db.test/fleet?sslmode=require'",
  );
});

test('bad usage names the fix', async () => {
  const world = await sandboxWorld();
  const cases = {
    '': 'No cluster is given',
    '--all': 'No cluster is registered',
    '--all --cluster one': 'cannot be mixed',
    '--cluster one': 'No cluster one is registered',
    '--all --price azure-public-ip': 'Give a name and the amount',
    '--all --price azure-public-ip=-1': 'Give a name and the amount',
    '--all --price azure-publicip=1': 'azure-public-ip',
  };
  for (const [flags, advice] of Object.entries(cases)) {
    const run = await world.cli(['leaks', ...flags.split(' ').filter(Boolean)]);
    expect(run).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) });
  }
});

test("on Azure, a load balancer that has the user's pool is no leak, though its last Service's entries are", async () => {
  const world = await worldWithNode();
  await world.createService('web');
  await world.settle();
  await vanish(world, 'web');
  await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', 'upstream', 3600);
  const balancer = world.id('loadBalancers/kube');
  expect((await report(world)).leaks[0].command).toMatch(/^az network lb delete/);

  world.azure.edit(balancer, ({ properties }) => properties.backendAddressPools.push({ name: 'db', properties: {} }));
  const { leaks, total } = await report(world);
  const entries = PARTS.azure.filter((kind) => kind !== 'load balancer');
  expect(evidenceIn(leaks)).toEqual(entries.map((kind) => `${kind}: proven orphan`));
  expect([leaks.flatMap(({ command }) => command ?? []), total.monthlyCost]).toEqual([[], 21.9]);
  // Nor is it one if its cluster is not known.
  const unknown = await world.cli(['leaks', ...world.cloudFlags, '-o', 'json']);
  expect(evidenceIn(unknown.json.leaks)).toEqual(entries.map((kind) => `${kind}: unknown cluster`));
});

test("on Azure, a gone Service's rule from before upstream 1.28 is a leak, and no other such rule is", async () => {
  const world = await worldWithNode();
  const marks = [await world.createService('web'), await world.createService('live')].map(({ mark }) => mark);
  await world.settle();
  const [elsewhere, dead] = [`a${'1'.repeat(31)}`, `a${'2'.repeat(31)}`];
  const subnet = { id: world.id('virtualNetworks/vnet/subnets/nodes') };
  world.azure.put(world.id('loadBalancers/theirs').replace(/nodes/i, 'other'), {
    location: 'eastus',
    sku: { name: 'Standard' },
    properties: { frontendIPConfigurations: [{ name: elsewhere, properties: { subnet } }] },
  });
  const [web, ...others] = [...marks, elsewhere, dead].map((mark) => `${mark}-TCP-80-Internet`);
  const group = world.id('networkSecurityGroups/nsg');
  world.azure.edit(group, ({ properties: { securityRules } }) => {
    for (const [index, name] of [web, ...others].entries())
      securityRules.push({ name, properties: { ...securityRules[0].properties, priority: 600 + index } });
  });
  await vanish(world, 'web');

  const { leaks } = (await world.run('leaks')).json;
  const rules = leaks.filter(({ kind }) => kind === 'security rule');
  expect(rules).toMatchObject([
    { name: web, service: 'default/web', evidence: 'proven orphan' },
    {
      name: others[2],
      evidence: 'no running backend',
      command: expect.stringMatching(`^az network nsg rule delete --ids \\S+/securityRules/${others[2]}$`),
      caution: expect.stringContaining('may be alive'),
    },
  ]);
  await runCleanups(world, rules.slice(0, 1));
  expect(world.azure.get(group).properties.securityRules.map(({ name }) => name)).toEqual([
    expect.stringMatching(/^k8s-azure-lb/),
    ...others,
  ]);
});

test("on OpenStack, a cluster without load balancers still shows others' leaks, and needs no Octavia", async () => {
  const world = await sandboxWorld();
  const { id } = await createBalancer(world, { name: 'kube_service_gone_default_web' });
  world.configure({ LoadBalancer: { enabled: 'false' } });
  expect((await report(world)).leaks).toMatchObject([{ id, command: expect.stringMatching(/^openstack /) }]);

  const { catalog } = world.openstack.state.identity;
  catalog.splice(0, Infinity, ...catalog.filter(({ name }) => name !== 'octavia'));
  expect(await report(world)).toMatchObject({ code: 0, leaks: [] });
});

test("a scope is read with another cluster's login if the first is refused or fails, but not with every one", async () => {
  const world = await sandboxWorld();
  const { id } = await createBalancer(world, { name: 'kube_service_gone_default_web' });
  for (const name of ['a', 'b', 'c', 'd']) {
    const twin = await openStackTwinOf(world);
    await twin.cli(['cluster', 'add', name, ...twin.clusterFlags, '--state-dir', world.stateDir]);
  }
  async function after(times: number, status: number) {
    const match = ({ path }) => path.includes('/lbaas/listeners?project_id');
    const heal = world.openstack.faults.add({ match, times, effect: { status } });
    const { code, leaks } = await report(world, '--all').finally(heal);
    return [code, leaks.map((leak) => leak.id)];
  }
  expect(await after(3, 403)).toEqual([0, [id]]);
  expect(await after(4, 403)).toEqual([1, []]);
  expect(await after(2, 400)).toEqual([0, [id]]);
  expect(await after(3, 400)).toEqual([1, []]);
});
