import { describe, expect, test } from '@jest/globals';
import { UNINITIALIZED } from '../support/kubectl.js';
import { openStackWorld } from '../support/openstack/start.js';
import { startCloud, STORY_CLOUDS } from '../support/stories.js';
import type { Machine } from '../support/test-cloud.js';

const NODE_IP = 'alpha.kubernetes.io/provided-node-ip';
const NOT_READY = 'node.kubernetes.io/not-ready';

const internal = (...addresses: string[]) => addresses.map((address) => ({ type: 'InternalIP', address }));
const hostname = (address: string) => ({ type: 'Hostname', address });

/** What each cloud says of a plain machine. Where it has no hostname for it, the kubelet's stays. */
const DESCRIPTIONS = {
  aws: {
    place: { type: 'm5.large', zone: 'us-east-1a', region: 'us-east-1' },
    ownLabels: { 'topology.k8s.aws/zone-id': 'use1-az1' },
    addresses: ({ ip, name }: Machine) => [...internal(ip), { type: 'InternalDNS', address: name }, hostname(name)],
  },
  azure: {
    place: { type: 'Standard_D2s_v5', zone: '2', region: 'eastus' },
    ownLabels: {},
    addresses: ({ ip }: Machine, nodeName: string) => [hostname(nodeName), ...internal(ip)],
  },
  openstack: {
    place: { type: 'small', zone: 'nova', region: 'RegionOne' },
    ownLabels: {},
    addresses: ({ ip }: Machine, _: string, fromKubelet: object[]) => [...internal(ip), ...fromKubelet],
  },
};

describe.each(STORY_CLOUDS)('on %s', (provider) => {
  test('a Node is initialized from the instance with its providerID or its exact name, addresses first', async () => {
    const { cloud, world, kubectl } = await startCloud(provider);
    const { place, ownLabels, addresses } = DESCRIPTIONS[provider];
    const [named, other] = await Promise.all([cloud.boot('node.1'), cloud.boot('other')]);
    // Each of these would match a careless regular expression.
    await Promise.all([cloud.boot('nodex1'), cloud.boot('', `${named.name}0`)]);
    await kubectl.createNode(named.name, {
      labels: { 'topology.kubernetes.io/zone': 'wrong', team: 'a' },
      addresses: [hostname('host')],
    });
    await kubectl.createNode('by-id', { providerID: other.providerID });

    const sweep = await world.settle();

    const node = await kubectl.node(named.name);
    expect(node.spec).toMatchObject({ providerID: named.providerID, taints: [{ key: NOT_READY }] });
    expect(node.status.addresses).toEqual(addresses(named, named.name, [hostname('host')]));
    expect(node.metadata.labels).toEqual({
      team: 'a',
      ...ownLabels,
      'node.kubernetes.io/instance-type': place.type,
      'beta.kubernetes.io/instance-type': place.type,
      'topology.kubernetes.io/zone': place.zone,
      'failure-domain.beta.kubernetes.io/zone': place.zone,
      'topology.kubernetes.io/region': place.region,
      'failure-domain.beta.kubernetes.io/region': place.region,
    });
    expect((await kubectl.node('by-id')).status.addresses).toEqual(addresses(other, 'by-id', []));
    expect(sweep.writes.filter((write) => write.includes('by-id'))).toEqual([
      'PATCH /api/v1/nodes/by-id/status',
      'PATCH /api/v1/nodes/by-id',
    ]);
    expect(await kubectl.events('by-id')).toMatchObject([
      { type: 'Normal', reason: 'Synced', source: { component: 'cloud-node-controller' } },
    ]);
    expect((await world.settle()).writes).toEqual([]);

    const address = await other.addPublicAddress();
    await world.settle();
    expect((await kubectl.node('by-id')).status.addresses).toContainEqual({ type: 'ExternalIP', address });
  });

  test('provided-node-ip chooses and orders the InternalIPs, and a bad one leaves the Node tainted', async () => {
    const { cloud, world, kubectl } = await startCloud(provider);
    const { providerID, ipv4, ipv6, others } = await cloud.bootWithManyAddresses();
    const [first, last, last6] = [ipv4[0]!, ipv4.at(-1)!, ipv6.at(-1)!];
    const middle = ipv4[1] ?? first;
    const good = [last, last6, `${last6},${middle}`, `${last},${ipv6[0]}`];
    const bad = ['', 'garbage', '10.9.9.9', `${first},${middle}`, `${first}, ${last6}`, `${first},2001:db2::2`];
    for (const [index, value] of [...good, ...bad].entries())
      await kubectl.createNode(`n${index}`, { providerID, annotations: { [NODE_IP]: value } });
    await kubectl.createNode('plain', { providerID });

    expect((await world.run('sweep')).code).toBe(1);

    for (const [index, value] of good.entries()) {
      expect((await kubectl.node(`n${index}`)).status.addresses).toEqual([
        ...internal(...value.split(',')),
        ...others(`n${index}`),
      ]);
      expect(await kubectl.taints(`n${index}`)).toEqual([NOT_READY]);
    }
    const all = (await kubectl.node('plain')).status.addresses;
    const expected = [...internal(...ipv4, ...ipv6), ...others('plain')];
    expect(all).toHaveLength(expected.length);
    expect(all).toEqual(expect.arrayContaining(expected));
    for (const index of bad.keys()) {
      const name = `n${good.length + index}`;
      expect(await kubectl.taints(name)).toContain(UNINITIALIZED.key);
      expect((await kubectl.node(name)).status.addresses).toBeUndefined();
      expect(await kubectl.events(name)).toMatchObject([
        { type: 'Warning', reason: 'InvalidNodeIP', message: expect.stringContaining('--node-ip') },
      ]);
    }

    await kubectl.patchNode('n0', { metadata: { annotations: { [NODE_IP]: '10.9.9.9' } } });
    const again = await world.run('sweep');
    expect((await kubectl.node('n0')).status.addresses).toEqual([...internal(last), ...others('n0')]);
    expect(again.writes.filter((write) => !write.includes('/leases'))).toEqual([
      'POST /api/v1/namespaces/default/events',
    ]);
  });
});

test("on openstack, Nova's records of deleted servers remove silent Nodes at once, and not the Node of a live server", async () => {
  const world = await openStackWorld();
  const { kubectl } = world;
  const [live, slow, ...dead] = await Promise.all('abcdefg'.split('').map((label) => world.bootServer(label)));
  for (const { name, providerID } of [live!, slow!, ...dead]) {
    await kubectl.createNode(name, { providerID, ready: false, initialized: true });
    await kubectl.renewLease('kube-node-lease', name, name, 1);
  }
  await Promise.all([world.clock.sleep(3000), ...[slow!, ...dead].map(({ id }) => world.destroyServer(id))]);
  // Its Lease looks expired too, but only by its own clock.
  await kubectl.renewKubeletLease(slow!.name, -600_000);

  const planned = (await world.run('plan', '--node-grace', '0s')).json;

  const deletions = ({ changes }) => changes.filter(({ action }) => action === 'delete');
  const atOnce = deletions(planned).map(({ resource }) => resource.name);
  expect(atOnce.toSorted()).toEqual(dead.map(({ name }) => name).toSorted());
  expect(planned.blocked).toMatchObject([{ object: { name: slow!.name }, reason: 'ConfirmingInstanceGone' }]);

  await kubectl.renewLease('kube-node-lease', slow!.name, slow!.name, 1);
  const { json } = await world.settle('--node-grace', '0s');

  expect(deletions(json).map(({ reason }) => reason)).toEqual(
    [slow, ...dead].map(() => 'its instance was deleted and its kubelet is silent'),
  );
  expect(await kubectl.nodeNames()).toEqual([live!.name]);
});
