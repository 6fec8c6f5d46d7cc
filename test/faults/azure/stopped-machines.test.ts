import { expect, test } from '@jest/globals';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';
import { wayOut } from '../../sandbox/azure/traffic.js';
import { azureWorld } from '../../support/azure/start.js';
import { type AzureWorld, INTERNAL } from '../../support/azure/world.js';
import { deploy } from '../../support/deploy.js';
import { placePods } from '../../support/endpoints.js';

const BY_ADDRESS = { loadBalancerBackendPoolConfigurationType: 'nodeIP' };
const UDP = { ports: [{ port: 53, protocol: 'UDP' }] };
const NO_PROBE = { port_80_no_probe_rule: 'true' };
const LOCAL = { externalTrafficPolicy: 'Local' };

async function stop(world: AzureWorld, { id, name }: { id: string; name: string }) {
  world.fleet.setPower(id, 'deallocated');
  await world.kubectl.setReady(name, false);
}

test.each([
  ['interfaces', {}, 'set/0'],
  ['addresses', BY_ADDRESS, 'set000000'],
])(
  'a stopped machine leaves a pool of %s only if a rule on it has no probe, and never as the last',
  async (_, config, inSet) => {
    const world = await azureWorld(config);
    const [first, last] = [await world.joinInstance('set', 0), await world.joinVm('vm-1')];
    const pools = () => [world.members(), world.members('kube-internal')];
    await world.createService('public');
    await world.createService('probed', { [INTERNAL]: 'true' });
    await world.createService('dns', { [INTERNAL]: 'true' }, UDP);
    await world.settle();

    await world.kubectl.setReady(first.name, false);
    expect((await world.settle()).cloudWrites).toEqual([]);
    await stop(world, first);
    expect((await world.settle()).cloudWrites).toHaveLength(1);
    expect(pools()).toEqual([[inSet, 'vm-1'], ['vm-1']]);

    // A Service that has a probe does not put it back.
    await world.kubectl.annotateService('dns', { 'outrigger/ignore': 'true' });
    await stop(world, last);
    world.fleet.setPower(first.id, 'running');
    expect((await world.settle()).cloudWrites).toEqual([]);

    await world.kubectl.setReady(first.name, true);
    await world.settle();
    expect(pools()).toEqual([[inSet, 'vm-1'], [inSet]]);
  },
);

test('a machine that needs the pool to reach the API server is put back as soon as it runs', async () => {
  const world = await azureWorld();
  const [vm] = [await world.joinVm('vm-1'), await world.joinVm('vm-2')];
  await world.createService('web', NO_PROBE);
  const deployment = await deploy(world);
  await deployment.runFor(MINUTE);

  // Twice, since a resync could do it once.
  for (let round = 0; round < 2; round++) {
    await stop(world, vm);
    await deployment.runFor(MINUTE + 10 * SECOND);
    expect(world.members()).toEqual(['vm-2']);

    world.fleet.setPower(vm.id, 'running');
    await deployment.runFor(MINUTE + 10 * SECOND);
    expect(wayOut(world.azure.state, vm.nic)).toBe('load-balancing rule');
  }
  expect(await world.warnings('web', 'NodesLoseOutboundAccess')).toEqual([]);
});

test('the last member stays while the only running machine cannot join', async () => {
  const world = await azureWorld();
  const [member, other] = [await world.joinVm('vm-1'), await world.joinVm('vm-2')];
  world.outboundBalancer('theirs', [other.nic]);
  await world.createService('dns', {}, UDP);
  await world.settle();

  await stop(world, member);
  await world.settle();
  expect(world.members()).toEqual(['vm-1']);
});

test('a Local Service with no probe is warned on a shared pool, and its own pool has only Nodes with a ready Pod', async () => {
  const own = { ...BY_ADDRESS, multipleStandardLoadBalancerConfigurations: [{ name: 'kube' }] };
  for (const config of [BY_ADDRESS, own]) {
    const world = await azureWorld(config);
    const pods = { ready: [await world.joinVm('vm-1')], starting: [await world.joinVm('vm-2')] };
    await world.createService('bare', NO_PROBE, LOCAL);
    await world.createService('probed', {}, LOCAL);
    for (const name of ['bare', 'probed']) await placePods(world.kubectl, name, pods);

    const { warnings } = (await world.settle()).json;

    if (config === own) {
      expect([world.members('kube', 'default-bare'), world.members('kube', 'default-probed')]).toEqual([
        ['vm-1'],
        ['vm-1', 'vm-2'],
      ]);
      expect(warnings).toEqual([]);
    } else expect(warnings).toMatchObject([{ object: { name: 'bare' }, reason: 'LocalTrafficNotHealthChecked' }]);
  }
});
