import { expect, test } from '@jest/globals';
import { worldWithNode } from '../../support/azure/start.js';

test('50 Services created together take one write of each shared resource, and at most 90 reads with every poll', async () => {
  const world = await worldWithNode();
  for (let number = 0; number < 5; number++) await world.joinInstance('set', number);
  await world.createService('first');
  await world.settle();
  const names = Array.from({ length: 50 }, (_, index) => `web-${index}`);
  const ports = [80, 443, 8080].map((port) => ({ name: `p${port}`, port }));
  for (const name of names) await world.createService(name, {}, { ports });
  const reads = ({ requests }) =>
    requests.filter(({ method, path }) => method === 'GET' && path.startsWith('/subscriptions'));
  // Polls fall on whole ticks, so the count depends on where between two the clock starts.
  await world.clock.sleep(2000 - (world.clock.now() % 2000));

  const building = await world.settle();

  const writesOf = (type: string) => building.cloudWrites.filter((line) => line.includes(`/${type}/`)).length;
  expect(['publicIPAddresses', 'loadBalancers', 'networkSecurityGroups'].map(writesOf)).toEqual([50, 1, 1]);
  expect(building.cloudWrites).toHaveLength(52);
  expect(reads(building).length).toBeLessThanOrEqual(90);
  const addresses = (await Promise.all(names.map((name) => world.ingress(name)))).flat();
  expect(new Set(addresses).size).toBe(50);
  expect(addresses.map((address) => world.access(address).length)).toEqual(Array(50).fill(3));

  const settled = await world.settle();

  expect(settled.writes).toEqual([]);
  expect(reads(settled).length).toBeLessThanOrEqual(30);
});

test('a resync checks every Service against one reading, and repairs at most 50 with one write', async () => {
  const world = await worldWithNode();
  const names = Array.from({ length: 60 }, (_, index) => `web-${index}`);
  for (const name of names) await world.createService(name);
  await world.settle();
  const built = world.snapshot;

  const { requests, writes } = await world.settle();

  expect(writes).toEqual([]);
  // The search for orphans, which takes it from a list, comes on top.
  expect(requests.filter(({ path }) => path.includes('/loadBalancers/kube?'))).toHaveLength(1);

  world.azure.edit(world.id('networkSecurityGroups/nsg'), ({ properties }) => (properties.securityRules = []));
  const { json } = await world.settle();

  const repaired: number[] = json.changes.map(({ owners }) => owners.length);
  expect(Math.max(...repaired)).toBeLessThanOrEqual(50);
  expect(repaired.reduce((sum, count) => sum + count)).toBe(60);
  expect(world.snapshot).toEqual(built);
});
