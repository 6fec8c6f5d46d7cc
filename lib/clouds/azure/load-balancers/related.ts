import { type ClusterObjects, ENDPOINTS_RIGHT, type RelatedObjects } from '../../../model/cloud.js';
import { isLocal, type KubernetesObject, nameAndLabels, type ResourceKind } from '../../../model/objects.js';
import type { PolicyRule } from '../../../model/ports.js';
import type { Config } from '../config.js';
import { desiredOf, lacksProbe } from './plan/desired.js';
import { endpointNodesOf, type Related } from './plan/related.js';

const NAMESPACES: ResourceKind = {
  kind: 'Namespace',
  group: '',
  version: 'v1',
  resource: 'namespaces',
  trim: ({ metadata }) => ({ metadata: nameAndLabels(metadata) }),
};

export function rightsToReadRelated(config: Config): PolicyRule[] {
  const needs = needsOf(config);
  const namespaces = { group: NAMESPACES.group, resource: NAMESPACES.resource, verbs: ['list'] };
  return [...(needs.namespaceLabels ? [namespaces] : []), ...(needs.endpointNodes ? [ENDPOINTS_RIGHT] : [])];
}

export async function readRelated(config: Config, cluster: ClusterObjects): Promise<Related & RelatedObjects> {
  const { services, formerBackends } = cluster;
  const needs = needsOf(config);
  const [namespaceLabels, endpoints, restarted] = await Promise.all([
    needs.namespaceLabels && services.length > 0 ? cluster.list(NAMESPACES).then(labelsByName) : undefined,
    needs.endpointNodes && services.some(isLocal) ? cluster.endpoints() : undefined,
    readRestarted(config, cluster),
  ]);
  return {
    formerBackends,
    namespaceLabels,
    endpoints,
    restarted,
    // Stored fingerprints cover this list, so a change in its shape has every Service reconciled.
    concerning: (service) =>
      [
        needs.serviceLabels && service.metadata.labels,
        namespaceLabels?.get(service.metadata.namespace ?? ''),
        isLocal(service) && endpoints && endpointNodesOf(desiredOf(service, config), endpoints),
        restarted.length > 0 && restarted,
      ].filter(Boolean),
  };
}

/** Nothing in the cluster shows that a machine has been started, until its Node is Ready. */
async function readRestarted(config: Config, cluster: ClusterObjects): Promise<string[]> {
  const { services, offBackends } = cluster;
  if (offBackends.length === 0 || !services.some((service) => lacksProbe(desiredOf(service, config)))) return [];
  const statuses = await cluster.instances(offBackends);
  return offBackends.filter((_, index) => statuses[index]?.reading.state === 'running').map(({ nodeName }) => nodeName);
}

/** Only a cluster with several standard load balancers needs any of these. */
function needsOf(config: Config): Record<'serviceLabels' | 'namespaceLabels' | 'endpointNodes', boolean> {
  const entries = config.multipleStandardLoadBalancerConfigurations ?? [];
  return {
    serviceLabels: entries.some((entry) => entry.serviceLabelSelector),
    namespaceLabels: entries.some((entry) => entry.serviceNamespaceSelector),
    endpointNodes: entries.length > 0,
  };
}

function labelsByName(namespaces: KubernetesObject[]): Map<string, Record<string, string>> {
  return new Map(namespaces.map(({ metadata }) => [metadata.name, metadata.labels ?? {}]));
}
