import { earliest } from '../../model/collections.js';
import type { Notice } from '../../model/notices.js';
import { isIgnored, isReady, type Node } from '../../model/objects.js';
import { markOf } from './mark.js';

export const MOST_OUT_PERCENT = 20;

export interface Member {
  node: Node;
  due: Notice[];
}

/**
 * The UIDs of the Nodes whose drain must not begin. Only maintenance is braked: a drain for it takes a working Node away
 * early, and for as long as the cloud likes. With any other notice the machine goes in minutes, drained or not.
 */
export function brakedAmong(members: Member[]): Set<string> {
  const limit = Math.ceil((members.length * MOST_OUT_PERCENT) / 100);
  const hasBegun = ({ node, due }: Member): boolean =>
    markOf(node) !== undefined || due.some(({ kind }) => kind !== 'maintenance');
  const out = new Set(members.filter((member) => hasBegun(member) || !isReady(member.node)));
  const startOf = ({ due }: Member): number => earliest(due.map(({ at }) => at)) ?? 0;
  const candidates = members
    .filter((member) => member.due.length > 0 && !hasBegun(member) && !isIgnored(member.node))
    .toSorted((left, right) => startOf(left) - startOf(right) || nameOf(left).localeCompare(nameOf(right), 'en'));

  const braked = new Set<string>();
  for (const candidate of candidates) {
    const fits = out.size + Number(!out.has(candidate)) <= limit;
    const canTakePods = (other: Member): boolean =>
      other !== candidate && !out.has(other) && !other.node.spec.unschedulable;
    if (fits && members.some(canTakePods)) out.add(candidate);
    else braked.add(candidate.node.metadata.uid);
  }
  return braked;
}

function nameOf({ node }: Member): string {
  return node.metadata.name;
}
