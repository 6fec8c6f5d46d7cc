import type { Owners, Reader } from '../../model/controller.js';
import { type Node, NODES, type ObjectRef, refTo, type Taint } from '../../model/objects.js';

export const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';

/** Kubernetes does not look at the value. It tells our taint from an operator's, whatever we remember. */
export const OUT_OF_SERVICE_TAINT: Taint = {
  key: 'node.kubernetes.io/out-of-service',
  value: 'outrigger',
  effect: 'NoExecute',
};

export function isOurTaint({ key, value }: Taint): boolean {
  return key === OUT_OF_SERVICE_TAINT.key && value === OUT_OF_SERVICE_TAINT.value;
}

export function hasOurOutOfServiceTaint(node: Node): boolean {
  return node.spec.taints?.some(isOurTaint) ?? false;
}

/** By anybody's taint. With another effect, it would evict no Pod. */
export function isOutOfService(node: Node): boolean {
  const { key, effect } = OUT_OF_SERVICE_TAINT;
  return node.spec.taints?.some((taint) => taint.key === key && taint.effect === effect) ?? false;
}

export function hasTaint(node: Node, key: string): boolean {
  return node.spec.taints?.some((taint) => taint.key === key) ?? false;
}

export function taintsWithout(node: Node, key: string): Taint[] {
  return node.spec.taints?.filter((taint) => taint.key !== key) ?? [];
}

/** The gone ones that still own something come first: they may hold what a new one needs. */
export async function presentAndGoneNodes(reader: Reader, owners: Owners): Promise<ObjectRef[]> {
  const present = (await reader.list(NODES)).map((node) => refTo('Node', node));
  const gone = owners.all().flatMap(({ owner }) => (reader.get(NODES, owner.uid) ? [] : [owner]));
  return [...gone, ...present];
}

export const CONTROL_PLANE_LABEL = 'node-role.kubernetes.io/control-plane';
