import { expect } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { DAEMON_SET, type DrainKit } from './drain.js';

/**
 * Each answer of the Eviction API, on a Node of its own, for the simulated API server and the real one alike. `sweep`
 * runs the drain controller once, with the hook `drain`. Resolves to a Node that is drained.
 */
export async function expectEvictionsToRespectBudgets(
  kit: DrainKit,
  sweep: () => ReturnType<DrainKit['world']['cli']>,
) {
  const { notices, kubectl, world } = kit;
  notices.addHook('workers', 'drain', 3600);
  const nodes = {};
  for (const name of ['free', 'tight', 'unseen', 'swamped', 'twice']) {
    // Its operator keeps it out of load balancers, so nothing waits for them.
    const node = (nodes[name] = await kit.addNode({ 'node.kubernetes.io/exclude-from-external-load-balancers': '' }));
    await kit.addPod(`${name}-1`, node);
    notices.join(node.id, 'workers');
    notices.scaleIn(node.id);
  }
  const bystander = await kit.addNode();
  await kit.addPod('bystander', bystander);
  await kit.addPod('agent', nodes['free'], { ownerReferences: [DAEMON_SET] });
  await kit.addPod('static', nodes['free'], { annotations: { 'kubernetes.io/config.mirror': 'hash' } });
  await kit.addPod('tight-sick', nodes['tight'], { isReady: false });
  await kit.addPod('tight-2', nodes['twice']);
  await kit.addBudget('tight', 'tight', 0);
  await kit.addBudget('unseen', 'unseen');
  await kit.addBudget('swamped', 'swamped');
  const at = new Date(world.clock.now() - MINUTE).toISOString();
  const disruptedPods = Object.fromEntries(Array.from({ length: 2001 }, (_, index) => [`p${index}`, at]));
  await kit.setBudget('swamped', 1, { disruptedPods });
  for (const name of ['one', 'other']) await kit.addBudget(name, 'twice', 1);

  const { json } = await sweep();

  expect(json.standing.state).toBe('acting');
  const shown = (name: string) => {
    const { state, reason, message } = json.blocked.find(({ object }) => object.name === nodes[name].name);
    return `${state} ${reason}: ${message}`;
  };
  expect(shown('free')).toMatch(/^waiting WaitingForPods/);
  expect(shown('tight')).toMatch(
    /^waiting WaitingForDisruptionBudget.*429: The disruption budget tight needs 2 healthy/,
  );
  expect(shown('unseen')).toMatch(
    /^waiting WaitingForDisruptionBudget.*429: The disruption budget unseen is still being/,
  );
  expect(shown('swamped')).toMatch(/^waiting WaitingForDisruptionBudget.*403: .*"swamped"/);
  expect(shown('twice')).toMatch(/^held EvictionUnsupported: Pod default\/twice-1 .*500: .*more than one/);
  expect(await kit.evicted()).toEqual(['free-1', 'tight-sick']);
  const states = () => Object.keys(nodes).map((name) => notices.members.get(nodes[name].id)!.state.split(':')[1]);
  expect(states()).toEqual(['Wait', 'Wait', 'Wait', 'Wait', 'Wait']);

  await kit.finishPods();
  await kit.setBudget('tight', 2);
  await kit.deleteBudget('other');
  await sweep();

  expect(await kit.evicted()).toEqual(['tight-1', 'tight-2', 'twice-1']);
  expect(states()).toEqual(['Proceed', 'Wait', 'Wait', 'Wait', 'Wait']);
  expect(await kit.marks(bystander)).toEqual([]);
  expect(await kubectl.eventReasons(nodes['free'].name)).toEqual([
    'Cordoned',
    'Drained',
    'EvictedPod',
    'LifecycleHookCompleted',
    'WaitingForPods',
  ]);
  return nodes['free'];
}
