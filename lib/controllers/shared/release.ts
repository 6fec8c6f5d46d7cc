import type { V1Toleration } from '@kubernetes/client-node';
import { MINUTE } from '../../model/clock.js';
import { groupBy } from '../../model/collections.js';
import type { Reader } from '../../model/controller.js';
import type { Metadata, Node, ResourceKind } from '../../model/objects.js';
import { OUT_OF_SERVICE_TAINT } from './nodes.js';

/** Kubernetes needs under a minute. Past this, kube-controller-manager or a CSI controller is not at work. */
export const RELEASE_DEADLINE_MS = 5 * MINUTE;
export const RELEASE_ADVICE = 'Check that kube-controller-manager and the CSI controllers run.';
/** The API server may read every Pod to answer for one Node, so many Nodes share one listing. */
const MOST_LISTED_APART = 4;
const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

export interface BoundPod {
  metadata: Metadata & { deletionGracePeriodSeconds?: number };
  spec: {
    nodeName?: string;
    tolerations?: V1Toleration[];
    volumes?: { persistentVolumeClaim?: object; ephemeral?: object }[];
  };
  status?: { phase?: string };
}

const BOUND_PODS: ResourceKind<BoundPod> = {
  kind: 'Pod',
  group: '',
  version: 'v1',
  resource: 'pods',
  trim: ({ metadata, spec: { nodeName, tolerations, volumes }, status }) => ({
    metadata: { ...metadata, managedFields: undefined },
    spec: { nodeName, tolerations, volumes },
    status: { phase: status?.phase },
  }),
};

/** How many of the things that the out-of-service taint takes from a Node are still on it. */
export interface Unreleased {
  pods: number;
  volumes: number;
}

export function isReleased({ pods, volumes }: Unreleased): boolean {
  return pods + volumes === 0;
}

/** By the Nodes' UIDs. */
export async function readUnreleased({ api }: Reader, nodes: Node[]): Promise<Map<string, Unreleased>> {
  const selectors =
    nodes.length > MOST_LISTED_APART ? [undefined] : nodes.map(({ metadata }) => `spec.nodeName=${metadata.name}`);
  const listings = await Promise.all(selectors.map((fieldSelector) => api.list({ ...BOUND_PODS, fieldSelector })));
  const pods = groupBy(listings.flat(), ({ spec }) => spec.nodeName ?? '');
  return new Map(nodes.map((node) => [node.metadata.uid, unreleasedOf(node, pods.get(node.metadata.name) ?? [])]));
}

/** A Pod that tolerates the taint stays, and so do its volumes. Nothing replaces it, so it may run there again. */
export function unreleasedOf(node: Node, pods: BoundPod[]): Unreleased {
  const live = pods.filter((pod) => !isOver(pod));
  const staying = live.filter(({ metadata, spec }) => !metadata.deletionTimestamp && spec.tolerations?.some(tolerates));
  const claims = staying
    .flatMap(({ spec }) => spec.volumes ?? [])
    .filter(({ persistentVolumeClaim, ephemeral }) => persistentVolumeClaim ?? ephemeral);
  const attached = node.status?.volumesAttached?.length ?? 0;
  return { pods: live.length - staying.length, volumes: Math.max(0, attached - claims.length) };
}

/** No kubelet starts it from this object. One that was deleted by force is kept only by a finalizer. */
function isOver({ metadata, status }: BoundPod): boolean {
  const hasEnded = status?.phase === 'Succeeded' || status?.phase === 'Failed';
  return (
    hasEnded || metadata.deletionGracePeriodSeconds === 0 || metadata.annotations?.[MIRROR_ANNOTATION] !== undefined
  );
}

function tolerates({ key, operator, value, effect }: V1Toleration): boolean {
  const taint = OUT_OF_SERVICE_TAINT;
  const isForIt = (!key || key === taint.key) && (!effect || effect === taint.effect);
  return isForIt && (operator === 'Exists' || value === taint.value);
}
