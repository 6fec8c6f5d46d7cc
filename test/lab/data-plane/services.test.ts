// One cluster, from its first boot. The later tests bootstrap it themselves if the first is not run.
import fs from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { UNINITIALIZED } from '../../support/kubectl.js';
import { balancerById, lb } from '../../support/openstack/helpers.js';
import { Cluster, type LabNode, namesOf } from './cluster.js';
import { KUBELET_SYSCTLS } from './machine-files.js';
import { NEIGHBOUR, STRANGER, VISITOR } from './network.js';
import { underLoad } from './traffic.js';
import { podTemplate } from './workload.js';

const PODS = '/api/v1/namespaces/default/pods';
const hostSysctls = () => KUBELET_SYSCTLS.map((name) => fs.readFileSync(`/proc/sys/${name}`, 'utf8'));
const sysctlsAtFirst = hostSysctls();

let cluster: Cluster;
let nodes: LabNode[];

beforeAll(async () => {
  cluster = await Cluster.start();
  nodes = await Promise.all(['a', 'b'].map((label) => cluster.addNode(label)));
  await cluster.deploy('web');
});

afterAll(() => cluster.close());

test('kubelets join uninitialized, and Outrigger alone gives them addresses, routes and serving certificates', async () => {
  const { kubectl } = cluster;
  await kubectl.call('POST', PODS, { metadata: { name: 'early' }, spec: podTemplate('early').spec });
  for (const { name } of nodes) await cluster.until('the kubelet is up', () => cluster.isReady(name));
  await cluster.until('the scheduler gives up', async () =>
    (await kubectl.call('GET', `${PODS}/early`)).status.conditions?.some(({ reason }) => reason === 'Unschedulable'),
  );
  for (const { name } of nodes) {
    expect(await kubectl.taints(name)).toContain(UNINITIALIZED.key);
    expect(JSON.stringify((await kubectl.node(name)).status)).not.toContain('InternalIP');
  }
  expect(await cluster.pods('web')).toEqual([]);

  await cluster.settle();

  await cluster.runsOn('web', nodes);
  for (const { name, ip, providerID } of nodes) {
    const addresses = expect.arrayContaining([{ type: 'InternalIP', address: ip }]);
    expect(await kubectl.node(name)).toMatchObject({ spec: { providerID }, status: { addresses } });
    expect(await kubectl.taints(name)).toEqual([]);
    expect(await cluster.condition(name, 'NetworkUnavailable')).toBe('False');
  }

  // A Pod on each Node calls the other Node's. Its log comes over the kubelet's serving certificate.
  const servers = await cluster.pods('web');
  for (const node of nodes) {
    const { spec, status } = servers.find((each) => each.spec.nodeName !== node.name);
    const { podIp, answer } = await cluster.callFromPod(node, status.podIP);
    expect(answer).toEqual({ app: 'web', node: spec.nodeName, client: podIp });
  }
  const { items } = await kubectl.call('GET', '/apis/certificates.k8s.io/v1/certificatesigningrequests');
  const approved = items.filter(({ status }) => status.certificate).map(({ spec }) => spec.username);
  expect(new Set(approved)).toEqual(new Set(nodes.map(({ name }) => `system:node:${name}`)));
  expect(hostSysctls()).toEqual(sysctlsAtFirst);
});

describe('once it runs Pods', () => {
  beforeAll(async () => {
    await cluster.settle();
    await cluster.deploy('other');
    for (const app of ['web', 'other']) await cluster.runsOn(app, nodes);
  });

  test('a public Service answers, keeps to its source ranges, and shuts the outside out while it is internal', async () => {
    const { kubectl } = cluster;
    await cluster.expose('public', 'web');
    await cluster.settle();
    const first = await cluster.targetOf('public');
    for (const client of [VISITOR, STRANGER])
      expect(await cluster.traffic(client, first)).toMatchObject({ apps: ['web'], nodes: namesOf(nodes) });
    expect((await cluster.settle()).cloudWrites).toEqual([]);

    const whileNarrowed = await underLoad(VISITOR, first, async () => {
      await kubectl.patchService('public', { spec: { loadBalancerSourceRanges: [`${VISITOR.address}/32`] } });
      await cluster.settle();
      await cluster.traffic(STRANGER, first, 'none');
    });
    expect(whileNarrowed).toMatchObject({ lost: 0, apps: ['web'] });

    await kubectl.patchService('public', {
      metadata: { annotations: lb({ internal: 'true' }) },
      spec: { loadBalancerSourceRanges: null },
    });
    await cluster.settle();
    const internal = await cluster.targetOf('public');
    await cluster.traffic(NEIGHBOUR, internal);
    await cluster.traffic(VISITOR, first, 'none');
    expect(await cluster.floatingIps('public')).toEqual([]);

    await kubectl.annotateService('public', lb({ internal: null }));
    await cluster.settle();
    const again = await cluster.targetOf('public');
    expect(await cluster.traffic(STRANGER, again)).toMatchObject({ nodes: namesOf(nodes) });
  });

  test('a UDP Service answers, and stops when it is deleted', async () => {
    await cluster.expose('udp', 'web', { protocol: 'UDP', port: 53 });
    await cluster.settle();
    const target = await cluster.targetOf('udp');
    expect(await cluster.traffic(VISITOR, target)).toMatchObject({ apps: ['web'], nodes: namesOf(nodes) });

    await cluster.kubectl.deleteService('udp');
    await cluster.settle();

    await cluster.traffic(VISITOR, target, 'none');
    expect([...(await cluster.loadBalancers('udp')), ...(await cluster.floatingIps('udp'))]).toEqual([]);
  });

  test('two internal Services share a load balancer with no floating IP, and one outlives the other', async () => {
    await cluster.expose('owner', 'web', { annotations: lb({ internal: 'true' }) });
    await cluster.settle();
    const { id, vip_address, vip_port_id } = await cluster.loadBalancer('owner');
    await cluster.expose('guest', 'other', { port: 81, annotations: lb({ internal: 'true', 'load-balancer-id': id }) });
    await cluster.settle();

    const [owner, guest] = [await cluster.targetOf('owner'), await cluster.targetOf('guest')];
    expect([owner.address, guest.address]).toEqual([vip_address, vip_address]);
    expect(await cluster.traffic(NEIGHBOUR, owner)).toMatchObject({ apps: ['web'], nodes: namesOf(nodes) });
    expect(await cluster.traffic(NEIGHBOUR, guest)).toMatchObject({ apps: ['other'], nodes: namesOf(nodes) });
    expect((await cluster.tenant.neutron('GET', `/floatingips?port_id=${vip_port_id}`)).floatingips).toEqual([]);

    const whileOwnerGoes = await underLoad(NEIGHBOUR, guest, async () => {
      await cluster.kubectl.deleteService('owner');
      await cluster.settle();
      await cluster.traffic(NEIGHBOUR, owner, 'none');
    });
    expect(whileOwnerGoes).toMatchObject({ lost: 0, apps: ['other'] });

    await cluster.kubectl.deleteService('guest');
    await cluster.settle();
    expect(await balancerById(cluster, id)).toBeUndefined();
  });
});
