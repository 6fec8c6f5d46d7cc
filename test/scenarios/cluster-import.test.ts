import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { SERVICE_ACCOUNT } from '../../lib/kubernetes/manifests.js';
import { startAws } from '../sandbox/aws/index.js';
import { startAzure } from '../sandbox/azure/index.js';
import { closing } from '../support/closing.js';
import { addCcm, CORE, kubeconfigFor, ManagementCluster, storedIn } from '../support/cluster-api.js';
import { startRig } from '../support/current-rig.js';
import { Kubectl } from '../support/kubectl.js';
import { openStackWorld } from '../support/openstack/start.js';
import type { Rig } from '../support/rig.js';

/** Resolves to a token with exactly the rights that the docs list, where there is RBAC. */
async function documentedToken({ grant, kubernetes }: Rig) {
  const page = readFileSync(new URL('../../docs/cluster-api.md', import.meta.url), 'utf8');
  const role = parse(/```yaml\n([^`]+)```/.exec(page)![1]!);
  const binding = {
    apiVersion: role.apiVersion,
    kind: 'ClusterRoleBinding',
    metadata: role.metadata,
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: role.kind, name: role.metadata.name },
    subjects: [{ kind: 'ServiceAccount', ...SERVICE_ACCOUNT }],
  };
  const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: SERVICE_ACCOUNT };
  return (await grant?.([account, role, binding])) ?? kubernetes.adminToken;
}

// One story, since each API server takes seconds to start. test/unit/cluster-import has the cases.
test('clusters of each provider are imported with the documented rights, and recognized after a move', async () => {
  const [world, rig] = await Promise.all([openStackWorld(), startRig().then(closing)]);
  const management = await new ManagementCluster(new Kubectl(world.api, rig.kubernetes, rig.clock)).install(world);
  const file = world.writeKubeconfig('management', { ...rig.kubernetes, adminToken: await documentedToken(rig) });
  const kubeconfig = kubeconfigFor(world.rig.kubernetes);
  const inRegistry = (...argv: string[]) => world.cli([...argv, '--state-dir', world.stateDir, '-o', 'json']);
  const importFrom = (from: string, ...flags: string[]) =>
    inRegistry('cluster', 'import', '--management-kubeconfig', from, ...flags);
  const states = ({ json }) => json.clusters.map(({ source, state, cluster }) => [source, state, cluster]);

  await management.namespace('team', { tier: 'gold' });
  const gold = { matchLabels: { tier: 'gold' } };
  const secretRef = { namespace: 'default', name: 'clouds' };
  await management.create('OpenStackClusterIdentity', 'shared', { spec: { secretRef, namespaceSelector: gold } });
  const identityRef = { type: 'ClusterIdentity', name: 'shared', cloudName: 'lab' };
  const prod = { kubeconfig, infrastructure: { kind: 'OpenStackCluster', spec: { identityRef } } };
  await management.addCluster('team/prod', { ...prod, metadata: { labels: { env: 'prod' } } });
  await management.addCluster('team/paused', { ...prod, spec: { paused: true } });
  await addCcm(world.kubectl, 'openstack', {
    args: ['--cloud-config=$(CLOUD_CONFIG)', '--cluster-name=$(CLUSTER_NAME)'],
    env: [
      { name: 'CLOUD_CONFIG', value: '/etc/config/cloud.conf' },
      { name: 'CLUSTER_NAME', value: world.clusterName },
    ],
    files: { 'cloud.conf': readFileSync(world.cloudConfig, 'utf8') },
  });

  const dryRun = await importFrom(file, '--dry-run');
  expect(states(dryRun)).toEqual([
    ['team/prod', 'new', 'team.prod'],
    ['team/paused', 'skipped', undefined],
  ]);
  expect([dryRun.code, dryRun.writes, existsSync(world.stateDir)]).toEqual([0, [], false]);
  expect(states(await importFrom(file, '--dry-run', '-l', 'env in (prod,test)'))).toHaveLength(1);
  expect((await importFrom(file, '-l', 'env in prod(')).code).toBe(2);

  const first = await importFrom(file, '--selector', 'env=prod');
  expect(first.json.clusters).toEqual([
    expect.objectContaining({
      state: 'imported',
      clusterName: world.clusterName,
      clusterUid: await world.kubectl.clusterUid(),
      notes: [],
    }),
  ]);
  expect(first.stderr).toMatch(/^Registering 1 cluster .*\n.*\nteam\/prod +openstack +new +team\.prod/);
  expect(JSON.stringify(storedIn(world.stateDir))).not.toContain(world.rig.kubernetes.adminToken);
  expect((await inRegistry('cluster', 'list')).json.clusters).toMatchObject([{ name: 'team.prod', mode: 'observe' }]);

  // The stored token is enough for the job and, where there is RBAC, not for reading a Secret.
  const server = await world.joinNode('node');
  const { kubernetes } = JSON.parse(storedIn(world.stateDir)['secrets/team.prod.json']!).data;
  const asOutrigger = (path: string) =>
    world.api.send('GET', kubernetes.server + path, undefined, kubernetes.headers, kubernetes.tls.ca);
  await world.until('its rights hold', async () => (await asOutrigger('/api/v1/nodes')).status === 200);
  if (rig.grant) expect((await asOutrigger('/api/v1/secrets')).status).toBe(403);
  await inRegistry('cluster', 'add', 'team.prod', '--mode', 'sole');
  expect((await inRegistry('sweep', '--cluster', 'team.prod')).json.settled).toBe(true);
  expect((await world.kubectl.node(server.name)).spec.providerID).toBe(server.providerID);

  // The move is into the cluster itself. Each step leaves the registry as it is, with the mode that was chosen.
  const before = storedIn(world.stateDir);
  async function expectRecognized(from: string, reason: string | undefined) {
    const again = await importFrom(from, 'team/prod');
    expect([again.code, again.writes, again.json.clusters[0].reason]).toEqual([0, [], reason]);
    expect(states(again)).toEqual([['team/prod', 'registered', 'team.prod']]);
    expect(storedIn(world.stateDir)).toEqual(before);
  }
  await expectRecognized(file, undefined);
  const target = await new ManagementCluster(world.kubectl, 'v1beta1').install(world);
  const targetFile = world.writeKubeconfig('target');
  await management.patch('Cluster', 'team/prod', { spec: { paused: true } });
  await target.addCluster('team/prod', { ...prod, spec: { paused: true }, initialized: false });
  for (const from of [file, targetFile]) await expectRecognized(from, 'paused');
  const annotations = { [`clusterctl.${CORE}/delete-for-move`]: '' };
  await management.patch('Cluster', 'team/prod', { metadata: { annotations } });
  await expectRecognized(file, 'moving');
  await management.delete('Cluster', 'team/prod');
  await management.delete('Cluster', 'team/paused');
  expect([states(await importFrom(file)), storedIn(world.stateDir)]).toEqual([[], before]);
  await target.patch('Cluster', 'team/prod', { spec: { paused: false } });
  await expectRecognized(targetFile, 'not-initialized');
  await target.initialize('team/prod');
  await expectRecognized(targetFile, undefined);

  // The same API server now stands for a cluster on each of the other clouds, which are our simulators.
  const [aws, azure] = [closing(await startAws({ clock: rig.clock })), closing(await startAzure({ clock: rig.clock }))];
  const env = {
    AWS_ENDPOINT_URL: aws.url,
    AZURE_AUTHORITY_HOST: azure.authority,
    NODE_EXTRA_CA_CERTS: world.writeFile('ca.pem', azure.ca),
  };
  async function loginOf(id: string, ...flags: string[]) {
    const home = ['--state-dir', `${world.stateDir}-${id.replace('/', '-')}`, '-o', 'json'];
    const { json } = await world.cli(['cluster', 'import', id, '--management-kubeconfig', file, ...home, ...flags], {
      env,
    });
    expect(json.clusters).toMatchObject([{ state: 'imported', notes: [] }]);
    return json.clusters[0].login;
  }
  const allowedNamespaces = { selector: gold };
  const roleARN = 'arn:aws:iam::123456789012:role/capa';
  const sourceIdentityRef = { kind: 'AWSClusterControllerIdentity', name: 'default' };
  await addCcm(world.kubectl, 'aws');
  await management.create('AWSClusterControllerIdentity', 'default', { spec: { allowedNamespaces: {} } });
  await management.create('AWSClusterRoleIdentity', 'role', {
    spec: { allowedNamespaces, roleARN, sourceIdentityRef },
  });
  await management.create('AWSClusterStaticIdentity', 'static', { spec: { allowedNamespaces, secretRef: 'keys' } });
  await management.secret('capa-system/keys', { AccessKeyID: 'dummy', SecretAccessKey: 'dummy' });
  for (const [name, kind] of Object.entries({ role: 'AWSClusterRoleIdentity', static: 'AWSClusterStaticIdentity' })) {
    const spec = { region: aws.region, network: { vpc: { id: 'vpc-1' } }, identityRef: { kind, name } };
    await management.addCluster(`team/${name}`, { kubeconfig, infrastructure: { kind: 'AWSCluster', spec } });
  }
  expect(await loginOf('team/role')).toBe(roleARN);
  expect(await loginOf('team/static', '--aws-role-name', 'ours')).toBe('arn:aws:iam::123456789012:role/ours');

  const { tenantId: tenantID, clientId: clientID, secret } = azure.login;
  await addCcm(world.kubectl, 'azure', { kind: 'Deployment', args: ['--cloud-config=/etc/config/azure.json'] });
  await management.secret('default/principal', { clientSecret: secret });
  const clientSecret = { namespace: 'default', name: 'principal' };
  await management.create('AzureClusterIdentity', 'default/shared', {
    spec: { type: 'ServicePrincipal', tenantID, clientID, clientSecret, allowedNamespaces },
  });
  const spec = { location: 'eastus', identityRef: { namespace: 'default', name: 'shared' } };
  await management.addCluster('team/azure', { kubeconfig, infrastructure: { kind: 'AzureCluster', spec } });
  const metadata = { labels: { [`${CORE}/cluster-name`]: 'azure' } };
  const pool = { location: 'eastus', template: { vmSize: 'Standard_B2s', osDisk: { osType: 'Linux' } } };
  await management.create('AzureMachinePool', 'team/pool', { metadata, spec: pool });
  const config = { subscriptionId: azure.subscription, resourceGroup: 'nodes', location: 'eastus' };
  await management.secret('team/pool-azure-json', { 'control-plane-azure.json': JSON.stringify(config) });
  expect(await loginOf('team/azure', '--set', `resourceManagerEndpoint=${azure.url}`)).toBe(
    'AzureClusterIdentity default/shared',
  );
});
