import type { Backend, RoutedNode } from '../../model/cloud.js';
import { isIgnored, isReady, type Node, SHUTDOWN_TAINT } from '../../model/objects.js';
import { hasTaint } from './nodes.js';

export const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const AUTOSCALER_TAINT = 'ToBeDeletedByClusterAutoscaler';
const NOT_EXCLUDED = new Set([undefined, 'false', 'False', 'FALSE', 'f', 'F', '0']);

/** Readiness and cordons do not count: a Node that is not Ready may still forward traffic. */
export function takesTraffic({ metadata, spec }: Node): boolean {
  return (
    !metadata.deletionTimestamp &&
    !spec.taints?.some(({ key }) => key === AUTOSCALER_TAINT) &&
    !isExcluded(metadata.labels)
  );
}

export function isExcluded(labels: Record<string, string> = {}): boolean {
  return !NOT_EXCLUDED.has(labels[EXCLUDE_LABEL]);
}

export function asBackend(node: Node): Backend {
  const { metadata, spec, status } = node;
  return {
    nodeName: metadata.name,
    providerId: spec.providerID || undefined,
    addresses: status?.addresses ?? [],
    labels: metadata.labels ?? {},
    ...(isOff(node) && { isOff: true }),
  };
}

/** The shutdown taint rests on the cloud's word. Nobody keeps it current on an ignored Node. */
export function isOff(node: Node): boolean {
  return hasTaint(node, SHUTDOWN_TAINT.key) && !isReady(node) && !isIgnored(node);
}

export function asRouted(node: Node): RoutedNode {
  return { ...asBackend(node), podCidrs: node.spec.podCIDRs ?? [] };
}
