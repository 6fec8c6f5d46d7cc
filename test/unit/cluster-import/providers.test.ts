import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { LOGIN_KEYS } from '../../../lib/clouds/azure/config-keys.js';
import {
  awsAudience,
  azureAudience,
  openStackAudience,
  requireAllowed,
} from '../../../lib/cluster-api/allowed-namespaces.js';
import type { Management } from '../../../lib/cluster-api/management.js';
import { loopbackCertificate } from '../../sandbox/certificate.js';
import { awsSandbox } from '../../support/aws/start.js';
import { azureWorld } from '../../support/azure/start.js';
import type { CcmOptions } from '../../support/cluster-api.js';
import { bedIn, openStackBed } from './bed.js';

const ROLE = 'arn:aws:iam::123456789012:role/capa';
const EVERYWHERE = { allowedNamespaces: {} };

async function awsBed() {
  const bed = await bedIn(await awsSandbox());
  async function add(id: string, kind: string, name: string, ccm: CcmOptions = {}) {
    const { aws, ids } = bed.world;
    const workload = await bed.workload('aws', ccm);
    const identityRef = { kind: `AWSCluster${kind}Identity`, name };
    const spec = { region: aws.region, network: { vpc: { id: ids.vpc } }, identityRef };
    await bed.management.addCluster(id, { ...workload, infrastructure: { kind: 'AWSCluster', spec } });
    return workload;
  }
  const identity = (kind: string, name: string, spec: object) =>
    bed.management.create(`AWSCluster${kind}Identity`, name, { spec });
  return { ...bed, add, identity };
}

async function azureBed() {
  const bed = await bedIn(await azureWorld());
  const { world, management } = bed;
  const { tenantId, clientId, secret } = world.azure.login;
  const { subscriptionId, resourceGroup, location, vnetName } = JSON.parse(readFileSync(world.cloudConfig, 'utf8'));
  const place = { cloud: 'AzurePublicCloud', tenantId, subscriptionId, resourceGroup, location, vnetName };
  await management.secret('shared/principal', { clientSecret: `${secret}\n` });
  const identity = (id: string, spec: object = {}) =>
    management.create('AzureClusterIdentity', id, {
      spec: {
        type: 'ServicePrincipal',
        tenantID: tenantId,
        clientID: clientId,
        clientSecret: { namespace: 'shared', name: 'principal' },
        ...spec,
      },
    });
  async function add(id: string, identityId: string, config: object | false = {}, ccm: CcmOptions = {}) {
    const workload = await bed.workload('azure', ccm);
    const [namespace, name] = identityId.split('/');
    const spec = { location, identityRef: { namespace, name } };
    await management.addCluster(id, { ...workload, infrastructure: { kind: 'AzureCluster', spec } });
    if (config) await management.addAzureMachine(id, `${id.split('/')[1]}-control-plane`, { ...place, ...config });
    return workload;
  }
  // Without this, the cluster would be in the real Azure.
  const run = (flags: string[], env = {}) =>
    bed.run([...flags, '--set', `resourceManagerEndpoint=${world.azure.url}`], env);
  const azureJson = (name: string) => JSON.parse(bed.credentials(name).files['azure.json']);
  return {
    ...bed,
    add,
    identity,
    run,
    dryRun: (...flags: string[]) => bed.run(['--dry-run', ...flags]),
    place,
    azureJson,
  };
}

describe('allowed namespaces', () => {
  const expression = (operator: string, ...values: string[]) => ({
    matchExpressions: [{ key: 'tier', operator, values }],
  });
  /** Whether they select the namespace `team`, whose tier is gold. */
  const SELECTORS: [object, boolean][] = [
    [{ matchLabels: { tier: 'gold' } }, true],
    [{ matchLabels: { tier: 'gold', zone: 'a' } }, false],
    [expression('In', 'silver', 'gold'), true],
    [expression('In', 'silver'), false],
    [expression('NotIn', 'silver'), true],
    [expression('NotIn', 'gold'), false],
    [expression('NotIn'), false],
    [expression('Exists'), true],
    [expression('DoesNotExist'), false],
    [expression('Like', 'gold'), false],
    [{ matchLabels: { tier: 'gold' }, ...expression('DoesNotExist') }, false],
    [{ matchExpressions: [{ key: 'constructor', operator: 'Exists' }] }, false],
  ];
  const lists = (emptySelector: boolean): [object | undefined, boolean][] => [
    [undefined, false],
    [{}, true],
    [{ list: [] }, false],
    [{ list: ['team'] }, true],
    [{ list: ['other'] }, false],
    [{ selector: {} }, emptySelector],
    [{ list: ['other'], selector: {} }, false],
    [{ selector: { matchLabels: {} } }, false],
    [{ list: ['other'], selector: { matchLabels: { tier: 'gold' } } }, true],
    ...SELECTORS.map(([selector, allows]): [object, boolean] => [{ selector }, allows]),
  ];

  const ON_OPENSTACK: [object | undefined, boolean][] = [[undefined, true], [{}, true], ...SELECTORS];

  test.each([
    ['AWS', awsAudience, lists(true)],
    ['Azure', azureAudience, lists(false)],
    ['OpenStack', openStackAudience, ON_OPENSTACK],
  ])('by the rules of %s', async (_, audienceOf, cases) => {
    const management = { labelsOf: () => Promise.resolve({ tier: 'gold' }) } as unknown as Management;
    for (const [given, allows] of cases) {
      const verdict = await requireAllowed(management, { identity: 'it', audience: audienceOf(given) }, 'team').then(
        () => true,
        ({ message }) => !/does not allow the namespace team/.test(message) && message,
      );
      expect([given, verdict]).toEqual([given, allows]);
    }
  });

  /** The cases that tell the providers' rules apart, and a selector that needs the namespace's labels. */
  const telling = (emptySelector: boolean): [object | undefined, boolean][] => [
    [undefined, false],
    [{ selector: {} }, emptySelector],
    [{ selector: expression('In', 'gold') }, true],
  ];

  async function expectVerdicts(
    { management, run },
    cases: [unknown, boolean][],
    add: (name: string, given) => Promise<unknown>,
  ) {
    await management.namespace('team', { tier: 'gold' });
    for (const [index, [given]] of cases.entries()) await add(`c${index}`, given);
    const { rows } = await run(['team', '--dry-run']);
    const verdicts = cases.map(([given], index) => {
      const { state, message } = rows.find(({ source }) => source === `team/c${index}`);
      return [given, state === 'new' || (/does not allow the namespace team/.test(message) ? false : message)];
    });
    expect(verdicts).toEqual(cases);
  }

  test('on AWS', async () => {
    const bed = await awsBed();
    await expectVerdicts(bed, telling(true), async (name, allowedNamespaces) => {
      await bed.identity('Role', name, { roleARN: ROLE, allowedNamespaces });
      await bed.add(`team/${name}`, 'Role', name);
    });
  });

  test('on Azure', async () => {
    const bed = await azureBed();
    await expectVerdicts(bed, telling(false), async (name, allowedNamespaces) => {
      await bed.identity(`shared/${name}`, { allowedNamespaces });
      await bed.add(`team/${name}`, `shared/${name}`);
    });
  });

  test('on OpenStack', async () => {
    const bed = await openStackBed();
    await expectVerdicts(bed, ON_OPENSTACK.slice(0, 4), async (name, namespaceSelector) => {
      const spec = { secretRef: { namespace: 'shared', name: 'clouds' }, namespaceSelector };
      await bed.management.create('OpenStackClusterIdentity', name, { spec });
      await bed.add(`team/${name}`, { infrastructure: bed.infrastructure({ type: 'ClusterIdentity', name }) });
    });
  });
});

describe('AWS', () => {
  test("an imported cluster is served as its identity's role, which a later --set does not lose", async () => {
    const { add, identity, run, cli, world } = await awsBed();
    await identity('Role', 'role', { ...EVERYWHERE, roleARN: ROLE });
    const { kubectl } = await add('a/demo', 'Role', 'role');
    const instance = await world.launch();
    await kubectl.createNode(instance.name);

    expect((await run()).row).toMatchObject({ state: 'imported', login: ROLE, notes: [] });

    await cli(['cluster', 'add', 'a.demo', '--mode', 'sole', '--set', 'Global.DisableSecurityGroupIngress=true']);
    const before = world.aws.requests().length;
    await cli(['sweep', '--cluster', 'a.demo']);
    expect(world.aws.requests()[before]!.path).toBe('sts:AssumeRole');
    expect((await kubectl.node(instance.name)).spec.providerID).toBe(instance.providerID);
  });

  test('an identity that Outrigger cannot use as it is names the flag, and never leads to its own credentials', async () => {
    const { add, identity, run, management, stored, world } = await awsBed();
    const role = { ...EVERYWHERE, roleARN: ROLE };
    await identity('Controller', 'default', EVERYWHERE);
    await identity('Static', 'keys', { ...EVERYWHERE, secretRef: 'keys' });
    await identity('Static', 'private', { secretRef: 'keys' });
    await identity('Role', 'external', { ...role, externalID: 'id' });
    await identity('Role', 'narrowed', { ...role, inlinePolicy: '{}' });
    await identity('Role', 'chained', {
      ...role,
      sourceIdentityRef: { kind: 'AWSClusterStaticIdentity', name: 'private' },
    });
    await identity('Role', 'loop', { ...role, sourceIdentityRef: { kind: 'AWSClusterRoleIdentity', name: 'loop' } });
    await management.secret('capa/keys', { AccessKeyID: 'planted-id', SecretAccessKey: 'planted-secret' });
    for (const name of ['external', 'narrowed', 'chained', 'loop']) await add(`a/${name}`, 'Role', name);
    for (const name of ['one', 'two']) await add(`a/${name}`, 'Controller', 'default');
    await add('a/keys', 'Static', 'keys');
    const before = world.aws.requests().length;

    const { rows } = await run();

    expect(
      Object.fromEntries(rows.map(({ source, missing, message }) => [source, missing?.[0].flag ?? message])),
    ).toEqual({
      'a/one': '--set Global.RoleARN=ARN or --own-credentials',
      'a/two': '--set Global.RoleARN=ARN or --own-credentials',
      'a/keys': '--aws-role-name',
      'a/external': '--aws-role-name',
      'a/narrowed': '--aws-role-name',
      'a/chained': expect.stringContaining('AWSClusterStaticIdentity private does not allow'),
      'a/loop': expect.stringContaining('its own source'),
    });
    expect([stored(), world.aws.requests().length]).toEqual([{}, before]);

    const named = ['--aws-role-name', 'ours'];
    expect((await run(['a/keys', ...named])).flags).toEqual(['--capa-namespace']);
    const imported = (await run([...named, '--capa-namespace', 'capa'])).rows.filter(
      ({ state }) => state === 'imported',
    );
    expect(imported.map(({ source, login }) => [source, login])).toEqual(
      ['a/external', 'a/keys', 'a/narrowed'].map((source) => [source, ROLE.replace('capa', 'ours')]),
    );
    expect((await run(['a/one', '--own-credentials'])).row.login).toBe("Outrigger's own credentials");
    expect((await run(['a/two', '--set', `Global.RoleARN=${ROLE}`])).row).toMatchObject({
      state: 'imported',
      notes: [],
    });
    expect(JSON.stringify(stored())).not.toContain('planted');
  });

  test("a tenant's cloud config chooses no role, endpoint or other cluster", async () => {
    const { add, identity, run, credentials, world, management } = await awsBed();
    const theirs = [
      '[Global]',
      'RoleARN = arn:aws:iam::123456789012:role/admin',
      'KubernetesClusterID = other',
      'ElbSecurityGroup = sg-1',
      '[ServiceOverride "1"]',
      `Service = STS\nRegion = ${world.aws.region}\nURL = ${world.aws.url}/tenant\nSigningRegion = x`,
    ];
    await identity('Role', 'role', { ...EVERYWHERE, roleARN: ROLE });
    await add('a/prod', 'Role', 'role', {
      args: ['--cloud-config=/etc/config/aws.conf'],
      files: { 'aws.conf': theirs.join('\n') },
    });
    await add('b/prod', 'Role', 'role');
    await management.patch('AWSCluster', 'b/prod', {
      spec: { network: { vpc: { id: 'vpc-1"\n[ServiceOverride "1"]' } } },
    });

    const { states, rows } = await run();

    expect(states).toEqual({ 'a/prod': 'imported', 'b/prod': 'failed' });
    expect(rows[1].notes).toEqual([expect.stringContaining('Global.RoleARN, Global.KubernetesClusterID')]);
    expect(
      credentials('a.prod')
        .files['cloud.config'].split('\n')
        .filter((line) => line.includes('=')),
    ).toEqual([
      'ElbSecurityGroup = "sg-1"',
      `Region = "${world.aws.region}"`,
      `VPC = "${world.ids.vpc}"`,
      'KubernetesClusterID = "prod"',
      `RoleARN = "${ROLE}"`,
    ]);
  });
});

describe('Azure', () => {
  test("a cluster is served with its control plane's azure.json, and the identity's login", async () => {
    const { add, identity, run, cli, world, management, place } = await azureBed();
    await identity('shared/id', EVERYWHERE);
    const { kubectl } = await add('a/prod', 'shared/id', {
      useManagedIdentityExtension: true,
      useInstanceMetadata: true,
    });
    await management.addAzureMachine(
      'a/prod',
      'a-worker',
      { ...place, resourceGroup: 'wrong' },
      { controlPlane: false },
    );
    world.fleet.vm('vm-1', {});
    await kubectl.createNode('vm-1');

    expect((await run(['a'])).row).toMatchObject({
      state: 'imported',
      login: 'AzureClusterIdentity shared/id',
      notes: [],
    });

    await cli(['sweep', '--cluster', 'a.prod', '--mode', 'sole']);
    expect((await kubectl.node('vm-1')).spec.providerID).toMatch(/virtualMachines\/vm-1$/);
  });

  test("the default template needs the operator's login, and the row says where the tenant sends that", async () => {
    const { add, identity, run, world, place, registration } = await azureBed();
    await identity('a/id', { allowedNamespaces: { list: null, selector: null }, type: 'WorkloadIdentity' });
    const generated = {
      securityGroupName: 'node-nsg',
      securityGroupResourceGroup: place.resourceGroup,
      vnetResourceGroup: 'theirs',
      subnetName: 'node-subnet',
      routeTableName: 'node-routetable',
      vmType: 'vmss',
      loadBalancerSku: 'Standard',
      loadBalancerName: '',
      maximumLoadBalancerRuleCount: 250,
      useManagedIdentityExtension: true,
      userAssignedIdentityID: 'azure:///id',
      useInstanceMetadata: true,
    };
    const chart =
      '--allocate-node-cidrs=true --cloud-config=/etc/kubernetes/azure.json --cluster-cidr=192.168.0.0/16 --cluster-name=prod --configure-cloud-routes=true --controllers=*,-cloud-node --leader-elect=true --route-reconciliation-period=10s --secure-port=10268';
    await add('a/prod', 'a/id', generated, { kind: 'Deployment', args: chart.split(' ') });
    const { clientId, secret } = world.azure.login;
    const login = ['a', '--set', `aadClientId=${clientId}`, '--set', `aadClientSecret=${secret}`];

    expect((await run(['a'])).flags).toEqual([expect.stringContaining('--set aadClientId')]);
    const { notes } = (await run([...login, '--dry-run'])).row;
    expect(notes).toEqual([expect.stringContaining(`subscriptionId=${place.subscriptionId}, `)]);
    expect(notes[0]).toContain('vnetResourceGroup=theirs');
    const { row } = await run([...login, '--set', 'vnetResourceGroup=ours']);

    expect(row).toMatchObject({ state: 'imported', clusterName: 'prod', notes: [expect.not.stringMatching('theirs')] });
    expect(registration('a.prod').settings).toMatchObject({
      allocateNodeCidrs: true,
      clusterCidrs: ['192.168.0.0/16'],
      controllers: ['*', '-cloud-node'],
    });
  });

  test("no key of a tenant's azure.json chooses a login, and the operator's variables are not lent", async () => {
    const { add, identity, run, world, credentials, azureJson, place } = await azureBed();
    const file = world.writeFile('local', 'planted');
    const { clientId, secret } = world.azure.login;
    const theirs = Object.entries(LOGIN_KEYS)
      .filter(([key]) => !['cloud', 'tenantId', 'aadClientSecret', 'networkResourceTenantID'].includes(key))
      .flatMap(([key, { type }]) =>
        [key, key.toUpperCase()].map((each) => [each, type.parse('true') === true || file]),
      );
    await identity('shared/id', EVERYWHERE);
    await add('a/prod', 'shared/id', Object.fromEntries(theirs));

    const { row } = await run(['a'], { AZURE_CLIENT_SECRET: 'planted', AZURE_FEDERATED_TOKEN_FILE: file });

    expect(row).toMatchObject({ state: 'imported', notes: [] });
    expect(azureJson('a.prod')).toEqual({ ...place, aadClientId: clientId, aadClientSecret: secret });
    expect(JSON.stringify(credentials('a.prod'))).not.toContain('planted');
  });

  test('what only the provider, or another namespace, can log in with is named as missing', async () => {
    const { add, identity, dryRun, world } = await azureBed();
    await identity('shared/id', EVERYWHERE);
    await identity('shared/workload', { ...EVERYWHERE, type: 'WorkloadIdentity' });
    await identity('shared/msi', { ...EVERYWHERE, type: 'UserAssignedMSI' });
    await identity('shared/path', { ...EVERYWHERE, type: 'ServicePrincipalCertificate', certPath: world.cloudConfig });
    await identity('a/borrowing', EVERYWHERE);
    for (const name of ['workload', 'msi', 'path'])
      await add(`a/${name}`, `shared/${name}`, { useManagedIdentityExtension: true });
    await add('a/borrowing', 'a/borrowing');
    await add('a/no-file', 'shared/id', false);
    await add('a/merged', 'shared/id', {}, { args: ['--cloud-config-secret-name=more'] });
    await add('a/redirected', 'shared/id', { resourceManagerEndpoint: world.azure.url });

    const { rows, requests } = await dryRun();

    expect(Object.fromEntries(rows.map(({ source, missing }) => [source, missing[0].what]))).toEqual({
      'a/workload': 'Azure credentials',
      'a/msi': 'Azure credentials',
      'a/path': 'Azure credentials',
      'a/borrowing': 'Azure credentials',
      'a/no-file': 'azure.json',
      'a/merged': 'azure.json',
      'a/redirected': "Azure's address",
    });
    expect(requests.filter(({ path }) => path.includes('principal'))).toEqual([]);
  });

  test("the login may also be the file's own, the identity's certificate, or the operator's", async () => {
    const { add, identity, run, world, management, place, credentials, azureJson } = await azureBed();
    const { clientId: aadClientId, secret: aadClientSecret } = world.azure.login;
    const { cert, key } = await loopbackCertificate();
    await management.secret('shared/pem', { clientSecret: `${cert}\n${key}` });
    const clientSecret = { namespace: 'shared', name: 'pem' };
    await identity('shared/pem', { ...EVERYWHERE, type: 'ServicePrincipalCertificate', clientSecret });
    await identity('shared/workload', { ...EVERYWHERE, type: 'WorkloadIdentity' });
    const files = { 'azure.json': JSON.stringify({ ...place, aadClientId, aadClientSecret }) };
    await add('a/mounted', 'shared/workload', false, { args: ['--cloud-config=/etc/config/azure.json'], files });
    await add('a/pem', 'shared/pem', { aadClientId, aadClientSecret: 'the certificate' });
    await add('a/file', 'shared/workload', false);
    const imported = { state: 'imported', notes: [] };

    expect((await run(['a/mounted'])).row).toMatchObject(imported);
    expect((await run(['a/file', '--cloud-config', world.cloudConfig])).row).toMatchObject(imported);
    expect((await run(['a/pem'])).row.state).toBe('imported');
    expect(credentials('a.pem').files[azureJson('a.pem').aadClientCertPath]).toBe(`${cert}\n${key}`);
  });
});

describe('OpenStack', () => {
  async function withClouds(more: object = {}) {
    const bed = await openStackBed();
    const { urls, tenant } = bed.world.openstack;
    const { username, password, projectId: project_id } = tenant;
    const auth = { auth_url: `${urls.keystone}/v3`, username, password, project_id, user_domain_id: 'default' };
    const clouds = { mine: { auth, region_name: 'wrong', ...more }, others: { auth: { password: 'planted' } } };
    const { cert } = await loopbackCertificate();
    await bed.management.secret('a/clouds', { 'clouds.yaml': stringify({ clouds }), cacert: cert });
    return { ...bed, cert };
  }

  test("a --cloud-config with no login gets the identity's cloud, and no local file that it names", async () => {
    const local = new URL(import.meta.url).pathname;
    const bed = await withClouds({ cacert: local, cert: local, key: local, profile: 'local' });
    const { add, run, cli, world, infrastructure, credentials, cert } = bed;
    const { kubectl } = await add('a/prod', {
      ccm: false,
      infrastructure: infrastructure({ region: world.openstack.region }),
    });
    const file = world.writeFile('settings.conf', '[LoadBalancer]\ninternal-lb = true');
    const env = {
      OS_CLIENT_SECURE_FILE: world.writeFile('secure.yaml', 'clouds: {mine: {auth: {password: planted}}}'),
    };

    const { row } = await run(['a', '--cluster-name', 'prod', '--cloud-config', file], env);

    expect(row).toMatchObject({ state: 'imported', login: 'the cloud mine of the Secret a/clouds' });
    const { files } = credentials('a.prod');
    expect(files).toEqual({
      [file]: expect.stringContaining('internal-lb'),
      'identity/clouds.yaml': expect.not.stringContaining('planted'),
      'identity/cacert': cert,
    });
    const server = await world.bootServer('node');
    await kubectl.createNode(server.name);
    await cli(['sweep', '--cluster', 'a.prod', '--mode', 'sole']);
    expect((await kubectl.node(server.name)).spec.providerID).toBe(server.providerID);
  });

  test("a tenant's cloud.conf reads only what its controller mounts, and gets none of the operator's login", async () => {
    const { add, run, world, ccm, cloudConf, credentials, cert, management } = await withClouds();
    const pem = world.writeFile('local.pem', `${cert}\nplanted`);
    const { data } = await world.kubectl.call('GET', '/api/v1/namespaces/a/secrets/clouds');
    const yaml = atob(data['clouds.yaml']);
    const local = world.writeFile('clouds.yaml', yaml);
    const conf = (text: string, files = {}) => ({ ccm: ccm([], { 'cloud.conf': text, ...files }) });
    const global = (line: string) => `${cloudConf}\n[Global]\n${line}`;
    await management.namespace('b');
    await add('a/ca-on-host', conf(global(`ca-file = ${pem}`)));
    await add('b/ca-mounted', conf(global('ca-file = /etc/config/ca.pem'), { 'ca.pem': cert }));
    await add('b/ca', conf(global(`ca-file = ${pem}`)));
    await add('b/key', conf(global(`cert-file = ${pem}\nkey-file = ${pem}`)));
    await add('b/clouds', conf(`[Global]\nuse-clouds = true\ncloud = mine\nclouds-file = ${local}`));
    await add('b/variable', conf('[Global]\nuse-clouds = true'));

    expect((await run(['b/ca-mounted', '--set', 'Global.password=planted'])).flags).toEqual(['--cloud-config']);
    const { states, rows } = await run([], { OS_CLIENT_CONFIG_FILE: local, OS_CLOUD: 'mine' });

    expect(Object.keys(states).filter((source) => states[source] !== 'failed')).toEqual([
      'a/ca-on-host',
      'b/ca-mounted',
    ]);
    expect(rows.slice(0, 3).map(({ missing }) => missing[0].what)).toEqual(
      [pem, local, pem].map((file) => `the file ${file}`),
    );
    expect(credentials('a.ca-on-host').files[pem]).toBe(cert);
  });
});
