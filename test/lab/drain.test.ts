import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { startAws } from '../sandbox/aws/index.js';
import { AwsWorld, CLUSTER_TAG } from '../support/aws/world.js';
import { tagList } from '../support/aws/user.js';
import { closing } from '../support/closing.js';
import { drainKit } from '../support/drain.js';
import { expectEvictionsToRespectBudgets } from '../support/eviction-story.js';
import { installCondaEnvironment } from './install/conda.js';
import { grant } from './kubernetes/rights.js';
import { startRig } from './rig.js';

const NAMED = ['--controllers', 'drain', '-o', 'json'];
const HOOK = ['--drain-lifecycle-hook', 'drain'];

test('with only the rights of `manifests`, Nodes are drained through the real Eviction API', async () => {
  const rig = await startRig();
  // moto can give none of the notices, so they come from the simulator.
  const kit = drainKit(await closing(new AwsWorld(rig, closing(await startAws({ clock: rig.clock })))).build());
  const { world, kubectl } = kit;
  const addAccount = (namespace: string) =>
    kubectl.call('POST', `/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name: 'default' } });
  await addAccount('default');
  await kubectl.renewLease('kube-system', 'cloud-controller-manager', 'ccm', 3600);
  expect(await world.run('doctor', ...NAMED)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('create pods/eviction'),
  });
  const adminToken = await grant(rig.kubernetes, (await world.cli(['manifests', ...NAMED])).json.items);
  const kubeconfig = world.writeKubeconfig('least', { ...rig.kubernetes, adminToken });
  const run = (on: AwsWorld, ...command: string[]) =>
    on.cli(
      [
        ...command,
        '--kubeconfig',
        kubeconfig,
        ...on.cloudFlags,
        '--state-dir',
        on.stateDir,
        '--mode',
        'standby',
        ...NAMED,
        ...HOOK,
      ],
      on.untilIdle(),
    );
  const sweep = () => run(world, 'sweep');

  const drained = await expectEvictionsToRespectBudgets(kit, sweep);

  // No namespace controller runs, so the namespace stays terminating.
  await kubectl.call('POST', '/api/v1/namespaces', { metadata: { name: 'doomed' } });
  await addAccount('doomed');
  await kit.addPod('last', drained, { namespace: 'doomed' });
  await kubectl.call('DELETE', '/api/v1/namespaces/doomed');
  await rig.clock.sleep(200);
  const { json } = await sweep();
  expect(json.standing.state).toBe('acting');
  expect(json.blocked).toContainEqual(
    expect.objectContaining({
      state: 'waiting',
      message: expect.stringContaining('doomed/last is deleted with its namespace'),
    }),
  );

  // moto has the four reads, and a group with a hook.
  const moto = await closing(new AwsWorld({ ...rig, close: () => Promise.resolve() }, await rig.aws())).build();
  const groups = new AutoScaling({ endpoint: moto.aws.url, region: moto.aws.region, customUserAgent: 'scenario' });
  closing({ close: () => groups.destroy() });
  const AutoScalingGroupName = 'workers';
  await groups.createLaunchConfiguration({
    LaunchConfigurationName: 'node',
    ImageId: 'ami-12345678',
    InstanceType: 'm5.large',
  });
  await groups.createAutoScalingGroup({
    AutoScalingGroupName,
    LaunchConfigurationName: 'node',
    MinSize: 1,
    MaxSize: 1,
    VPCZoneIdentifier: moto.ids.privateA,
    Tags: tagList(CLUSTER_TAG).map((tag) => ({ ...tag, PropagateAtLaunch: true })),
  });
  const hookFinding = async () =>
    (await run(moto, 'doctor')).json.findings.find(({ check }) => check === 'AWS lifecycle hook');
  expect(await hookFinding()).toMatchObject({ status: 'warning', message: expect.stringContaining('workers') });
  const LifecycleTransition = 'autoscaling:EC2_INSTANCE_TERMINATING';
  await groups.putLifecycleHook({ AutoScalingGroupName, LifecycleHookName: 'drain', LifecycleTransition });
  expect(await hookFinding()).toMatchObject({ status: 'ok' });
  for (const name of await kubectl.nodeNames()) await kubectl.deleteNode(name);
  const [member] = (await groups.describeAutoScalingInstances({})).AutoScalingInstances!;
  await kubectl.createNode('member', { providerID: `aws:///${member!.AvailabilityZone}/${member!.InstanceId}` });
  const quiet = await run(moto, 'sweep');
  expect(quiet).toMatchObject({ code: 0, writes: [] });
  expect(quiet.calls.map(({ path }) => path)).toEqual(
    expect.arrayContaining([
      'ec2:DescribeSpotInstanceRequests',
      'ec2:DescribeInstanceStatus',
      'autoscaling:DescribeAutoScalingInstances',
    ]),
  );
});

test('the oldest release, which has no policy/v1 Eviction, evicts within budgets too (slow)', async () => {
  installCondaEnvironment('oldest');
  const rig = { ...(await startRig({ from: 'oldest' })), grant: undefined };
  const kit = drainKit(await closing(new AwsWorld(rig, closing(await startAws({ clock: rig.clock })))).build());
  // It would give each Pod a token from a Secret, which only kube-controller-manager makes.
  const account = { metadata: { name: 'default' }, automountServiceAccountToken: false };
  await kit.kubectl.call('POST', '/api/v1/namespaces/default/serviceaccounts', account);
  const node = await kit.addNode();
  for (const name of ['free', 'tight']) await kit.addPod(name, node);
  await kit.addBudget('tight', 'tight', 0);
  kit.notices.setSpotStatus(node.id, 'marked-for-stop', rig.clock.now() - 2 * MINUTE);

  const { world } = kit;
  const sweep = ['sweep', ...world.clusterFlags, '--state-dir', world.stateDir, ...NAMED];
  const { json } = await world.cli(sweep, world.untilIdle());

  expect(json.blocked).toMatchObject([{ reason: 'EvictionOverdue', message: expect.stringContaining('budget tight') }]);
  expect(await kit.evicted()).toEqual(['free']);
});
