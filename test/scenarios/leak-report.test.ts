import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { SERVICE_ACCOUNT } from '../../lib/kubernetes/manifests.js';
import { awsWorld } from '../support/aws/start.js';
import { upstreamClassic, upstreamNlb } from '../support/aws/upstream.js';
import { HTTP, HTTPS } from '../support/aws/world.js';
import { evidenceIn, KUBERNETES_RULES, runCleanups } from '../support/leak-report.js';
import { vanish } from '../support/leak-scenarios.js';
import { builtByUpstream } from '../support/openstack/helpers.js';
import { openStackWorld } from '../support/openstack/start.js';
import type { World } from '../support/world.js';

/** Someone who runs only upstream, with no state and, where there is RBAC, only the documented rules. */
async function newcomer(world: World) {
  const [rbac, metadata] = ['rbac.authorization.k8s.io', { name: 'leaks' }];
  const token = await world.rig.grant?.([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: SERVICE_ACCOUNT },
    { apiVersion: `${rbac}/v1`, kind: 'ClusterRole', metadata, rules: KUBERNETES_RULES },
    {
      apiVersion: `${rbac}/v1`,
      kind: 'ClusterRoleBinding',
      metadata,
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'leaks' },
      subjects: [{ kind: 'ServiceAccount', ...SERVICE_ACCOUNT }],
    },
  ]);
  const { kubernetes } = world.rig;
  const kubeconfig = world.writeKubeconfig('reader', { ...kubernetes, adminToken: token ?? kubernetes.adminToken });
  return async ({ hasCluster = true } = {}) => {
    const cluster = hasCluster ? ['--kubeconfig', kubeconfig, '--cluster-name', world.clusterName] : [];
    const run = await world.cli(['leaks', ...cluster, ...world.cloudFlags, '-o', 'json']);
    expect(run).toMatchObject({ code: 0, writes: [], json: { errors: [] } });
    expect(existsSync(join(world.folder, '.local'))).toBe(false);
    return run.json;
  };
}

test("on OpenStack, a reader sees upstream's load balancer become a leak, and the printed command removes it", async () => {
  const world = await openStackWorld();
  const report = await newcomer(world);
  const node = await world.bootServer('a');
  await world.kubectl.createNode(node.name, { providerID: node.providerID });
  const { balancer, floatingIp } = await builtByUpstream(world, node);
  const users = await world.allocateFloatingIp({ description: `for the bastion of ${world.clusterName}` });
  await world.kubectl.renewLease('kube-system', 'cloud-controller-manager', 'upstream', 3600);
  world.configure({ Global: { username: 'auditor' } });
  // The lab's project is shared between tests.
  const leaks = async (options = {}) =>
    (await report(options)).leaks.filter(({ id }) => [balancer.id, floatingIp.id, users.id].includes(id));
  expect(await leaks()).toEqual([]);

  await vanish(world, 'web');
  const probable = {
    evidence: 'unknown cluster',
    why: expect.stringContaining('Its backends are Nodes of the cluster'),
  };
  expect(await leaks()).toMatchObject([
    {
      ...probable,
      id: balancer.id,
      service: 'default/web',
      quota: { 'load balancer': 1, listener: 1, pool: 1, member: 1 },
      // A cleanup would stand by for upstream.
      command: `openstack loadbalancer delete --cascade ${balancer.id}`,
      caution: expect.stringContaining('may be alive'),
    },
    { ...probable, id: floatingIp.id, quota: { 'floating IP': 1 } },
  ]);

  await world.destroyServer(node.id);
  const left = await leaks({ hasCluster: false });
  expect(evidenceIn(left)).toEqual(['floating IP: no running backend', 'load balancer: no running backend']);

  world.configure({});
  await runCleanups(world, left);
  expect([await world.loadBalancers('web'), await world.floatingIps('web')]).toEqual([[], []]);
  await world.tenant.neutron('DELETE', `/floatingips/${users.id}`);
});

test("on AWS, upstream's leaks are priced, its live load balancer is none, and the printed command removes them", async () => {
  const world = await awsWorld();
  const { user } = world;
  const report = await newcomer(world);
  const instance = await world.launch();
  const before = (await user.securityGroups()).map(({ GroupId }) => GroupId);
  await world.createService('web', { type: 'nlb' }, { ports: [HTTP] });
  await world.createService('classic', {}, { ports: [HTTPS] });
  const { LoadBalancerArn } = await upstreamNlb(world, 'web', [instance.id], { managed: true });
  await upstreamClassic(world, 'classic', [instance.id]);
  expect((await report()).leaks).toEqual([]);

  await vanish(world, 'web');
  const { leaks, total } = await report();
  const parts = [
    'network load balancer',
    'security group rule',
    'security group rule',
    'security group',
    'target group',
  ];
  expect(evidenceIn(leaks)).toEqual(parts.map((kind) => `${kind}: unknown cluster`));
  // It has a public address in each of two zones.
  expect(leaks[0]).toMatchObject({ id: LoadBalancerArn, service: 'default/web', monthlyCost: 23.73 });
  expect(total.monthlyCost).toBe(23.73);

  await user.ec2.terminateInstances({ InstanceIds: [instance.id] });
  const all = await report({ hasCluster: false });
  expect(new Set(all.leaks.map(({ evidence }) => evidence))).toEqual(new Set(['no running backend']));
  expect(all.total.monthlyCost).toBe(49.28);

  await runCleanups(world, all.leaks);
  const after = await user.snapshot();
  expect(after).toMatchObject({ network: [], classic: [], targetGroups: [] });
  expect([after.securityGroups.map(({ GroupId }) => GroupId), await world.rules()]).toEqual([before, []]);
});
