import type { Cloud } from '../model/cloud.js';
import { type ClusterSettings, ownLease } from '../model/cluster.js';
import { groupBy } from '../model/collections.js';
import type { ControllerDefinition } from '../model/definition.js';
import type { PolicyRule } from '../model/ports.js';

const LEASES = { group: 'coordination.k8s.io', resource: 'leases' };

interface Configuration {
  settings: ClusterSettings;
  cloud?: Cloud;
}

/** What `manifests` grants. Only `serve` watches, and it says itself if it may not. */
export function rightsFor(controllers: readonly ControllerDefinition[], configuration: Configuration): PolicyRule[] {
  const watched = controllers.flatMap(({ watches }) => watches.map(({ kind }) => kind));
  return merged([
    ...rightsToReconcile(controllers, configuration),
    ...watched.map(({ group, resource }) => ({ group, resource, verbs: ['watch'] })),
  ]);
}

/** All that these controllers ask of the API server. `doctor` checks it. */
export function rightsToReconcile(
  controllers: readonly ControllerDefinition[],
  { settings, cloud }: Configuration,
): PolicyRule[] {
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
