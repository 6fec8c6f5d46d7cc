import type { Affected } from '../../model/limits.js';
import type { Node } from '../../model/objects.js';
import { CONTROL_PLANE_LABEL } from '../shared/nodes.js';
import { isBeingFenced } from './incident.js';

/** What the fencing of one Node has to know of all the others. */
export interface Census {
  nodes: Node[];
  silent: Affected;
}

export function isControlPlane({ metadata }: Node): boolean {
  return metadata.labels?.[CONTROL_PLANE_LABEL] !== undefined;
}

export function isOnlyControlPlane(node: Node, { nodes }: Census): boolean {
  return isControlPlane(node) && !othersThan(node, nodes).some(isControlPlane);
}

/** The control-plane Node whose turn it is, if that keeps this one waiting. */
export function controlPlaneAhead(node: Node, { nodes }: Census): Node | undefined {
  if (!isControlPlane(node)) return undefined;
  return othersThan(node, nodes).find((other) => isControlPlane(other) && isBeingFenced(other));
}

/** A machine that has joined again under a new name leaves a silent Node behind, which points at a healthy machine. */
export function rivalOf(node: Node, { nodes }: Census): Node | undefined {
  const instance = instanceKey(node);
  return othersThan(node, nodes).find((other) => instanceKey(other) === instance);
}

/** A providerID has several spellings, and all of them end alike. A number at the end is only a place in a scale set. */
function instanceKey({ spec: { providerID = '' } }: Node): string {
  const parts = providerID.toLowerCase().split('/').filter(Boolean);
  return /^\d+$/.test(parts.at(-1) ?? '') ? parts.join('/') : (parts.at(-1) ?? '');
}

function othersThan({ metadata: { uid } }: Node, nodes: Node[]): Node[] {
  return nodes.filter(({ metadata }) => metadata.uid !== uid);
}
