import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { register, TOKEN } from '../support/deploy.js';
import { sandboxWorld } from '../support/openstack/start.js';

const URL = ['--webhook-url', 'https://127.0.0.1:8443/'];

test('manifests are RBAC and no workload, the same in YAML and JSON, and ask no server', async () => {
  const world = await sandboxWorld();
  const flags = ['manifests', '--leader-elect-resource-namespace', 'ccm', '--leader-elect-resource-name', 'no'];
  const { stdout, requests } = await world.cli(flags);
  const { items } = (await world.cli([...flags, '-o', 'json'])).json;

  expect([parseAllDocuments(stdout, { version: '1.1' }).map((each) => each.toJS()), requests]).toEqual([items, []]);
  expect(items.map(({ kind, metadata }) => `${kind} ${metadata.namespace ?? ''}`.trim())).toEqual([
    'ServiceAccount kube-system',
    'ClusterRole',
    'ClusterRoleBinding',
    'Role kube-node-lease',
    'RoleBinding kube-node-lease',
    'Role ccm',
    'RoleBinding ccm',
  ]);
  expect(items[5].rules[0]).toMatchObject({ resourceNames: ['no'], verbs: ['get', 'update'] });
});

test("a webhook is printed only with the cluster's own token", async () => {
  const world = await sandboxWorld();
  await register(world);
  const print = (token: string, ...flags: string[]) =>
    world.cli(['manifests', '--cluster', world.clusterName, '--state-dir', world.stateDir, '-o', 'json', ...flags], {
      env: { OUTRIGGER_WEBHOOK_TOKEN: token },
    });

  const hook = {
    clientConfig: { url: `https://127.0.0.1:8443/admission/${world.clusterName}/${TOKEN}` },
    failurePolicy: 'Ignore',
    timeoutSeconds: 2,
  };
  expect((await print(TOKEN, ...URL)).json.items.at(-1).webhooks).toMatchObject([hook, hook]);
  expect((await print(TOKEN, ...URL, '--audit', 'kubeconfig')).json).toMatchObject({
    clusters: [{ cluster: { server: `https://127.0.0.1:8443/audit/${world.clusterName}` } }],
    users: [{ user: { token: TOKEN } }],
  });
  const refusals: [string, string[], RegExp][] = [
    ['', URL, /Set OUTRIGGER_WEBHOOK_TOKEN/],
    ['other', URL, /is not a token of the cluster/],
    [TOKEN, ['--audit', 'kubeconfig'], /--webhook-url/],
    [TOKEN, ['--webhook-url', 'http://127.0.0.1'], /an https URL/],
    [TOKEN, [...URL, '--webhook-ca', world.kubeconfig], /must hold PEM certificates/],
  ];
  for (const [token, flags, cause] of refusals)
    expect(await print(token, ...flags)).toMatchObject({ code: 2, json: { error: expect.stringMatching(cause) } });
});

test('the right to watch comes only with --watch, or with an installation that `serve` will use', async () => {
  const world = await sandboxWorld();
  const watched = ({ rules }) => rules.flatMap(({ resources, verbs }) => (verbs.includes('watch') ? resources : []));
  const printed = async (...flags: string[]) =>
    watched((await world.cli(['manifests', '-o', 'json', ...flags])).json.items[1]);
  expect([await printed(), await printed('--watch')]).toEqual([[], ['nodes', 'services']]);

  const admin = ['--admin-kubeconfig', world.kubeconfig, ...world.cloudFlags];
  await world.cli(['cluster', 'add', 'a', ...admin, '--state-dir', world.stateDir]);
  const role = await world.kubectl.call('GET', '/apis/rbac.authorization.k8s.io/v1/clusterroles/outrigger');
  expect(watched(role)).toEqual(['nodes', 'services']);
});
