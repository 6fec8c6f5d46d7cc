import type { Cloud } from '../model/cloud.js';
import { type ClusterSettings, ownLease } from '../model/cluster.js';
import { groupBy } from '../model/collections.js';
import type { ControllerDefinition } from '../model/definition.js';
import type { PolicyRule } from '../model/ports.js';

const LEASES = { group: 'coordination.k8s.io', resource: 'leases' };

/** All that these controllers ask of the API server. `manifests` grants it, and `doctor` checks it. Only `serve` watches. */
export function rightsFor(
  controllers: readonly ControllerDefinition[],
  { settings, cloud }: { settings: ClusterSettings; cloud?: Cloud },
  { mayWatch = false } = {},
): PolicyRule[] {
  const watched = mayWatch ? controllers.flatMap(({ watches }) => watches.map(({ kind }) => kind)) : [];
  const leases = controllers.map(({ lease, name }) => (lease === 'own' ? ownLease(name) : settings.lease));
  const usesLoadBalancers = controllers.some(({ needs }) => needs.includes('loadBalancers'));
  return merged([
    ...controllers.flatMap(({ rights }) => rights),
    // The engine reads a few Nodes to pin the cloud scope.
    { group: '', resource: 'nodes', verbs: ['list'] },
    { group: '', resource: 'events', verbs: ['create'] },
    { group: '', resource: 'namespaces', name: 'kube-system', verbs: ['get'] },
    ...leases.flatMap(({ namespace, name }) => [
      { ...LEASES, namespace, name, verbs: ['get', 'update'] },
      // A create cannot be limited to a name.
      { ...LEASES, namespace, verbs: ['create'] },
    ]),
    ...((usesLoadBalancers && cloud?.loadBalancers?.rights) || []),
    ...watched.map(({ group, resource }) => ({ group, resource, verbs: ['watch'] })),
  ]);
}

function merged(rules: PolicyRule[]): PolicyRule[] {
  const byTarget = groupBy(rules, ({ group, resource, namespace, name }) =>
    JSON.stringify([group, resource, namespace, name]),
  );
  return [...byTarget.values()].map((same) => ({
    ...same[0],
    verbs: [...new Set(same.flatMap(({ verbs }) => verbs))],
  }));
}
