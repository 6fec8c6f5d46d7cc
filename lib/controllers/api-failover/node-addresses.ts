import { MINUTE } from '../../model/clock.js';
import { isIgnored, type Node, type NodeAddress, refTo } from '../../model/objects.js';
import type { KubernetesChange } from '../../model/plan.js';
import { chooseAddresses } from '../nodes/addresses.js';
import type { Member } from './members.js';
import { isWithin, type Memory } from './memory.js';
import type { ObservedFailover } from './observed.js';

/** By then a resync has refreshed every Node's addresses. */
const FOLLOWS_FOR_MS = 10 * MINUTE;

/** The Nodes that do not show where the address has just moved. */
export function nodesBehind(nodes: Node[], ip: string, holder: Member, memory: Memory, now: number): Node[] {
  const move = memory.moves.at(-1);
  const isNew = memory.holder !== undefined && memory.holder.instance !== holder.instance;
  if (!isNew && !(move && isWithin(FOLLOWS_FOR_MS, move.backAt ?? now, now))) return [];
  return nodes.filter(
    (node) => !isIgnored(node) && shows(node.status?.addresses ?? [], ip) !== (node.metadata.uid === holder.uid),
  );
}

/** It writes only what `cloud-node` or upstream would, so that neither undoes it. */
export function nodeUpdates({ outdatedNodes, owner, settings: { apiAddress } }: ObservedFailover): KubernetesChange[] {
  return outdatedNodes.flatMap(({ node, reading, holds }): KubernetesChange[] => {
    const isGone = reading.state === 'terminated' || reading.state === 'not-found';
    const rest = isGone ? node.status?.addresses?.filter(({ address }) => address !== apiAddress) : undefined;
    const known = 'instance' in reading ? reading.instance.addresses : rest;
    const choice = known && chooseAddresses(node, known);
    if (!choice || 'problem' in choice || shows(choice.addresses, apiAddress) !== holds) return [];
    return [
      {
        target: 'kubernetes',
        action: 'update',
        resource: { kind: 'Node', name: node.metadata.name },
        owners: [owner],
        object: refTo('Node', node),
        reason: 'The API address has moved',
        diff: [`${holds ? '+' : '-'} ExternalIP ${apiAddress}`],
        operation: { verb: 'patch-status', patch: { status: { addresses: choice.addresses } } },
      },
    ];
  });
}

function shows(addresses: NodeAddress[], ip: string): boolean {
  return addresses.some(({ address }) => address === ip);
}
