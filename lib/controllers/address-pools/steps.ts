import { familyOf } from '../../config/ip.js';
import { type Node, type NodeAddress, type ObjectRef, refTo } from '../../model/objects.js';
import { type CloudChange, createdOnce, type KubernetesChange } from '../../model/plan.js';
import type { FreeSlot, PublicAddress } from '../../model/public-addresses.js';
import { chooseAddresses } from '../nodes/addresses.js';
import { hasTaint, taintsWithout } from '../shared/nodes.js';
import { AWAITING_TAINT } from './definition.js';
import { keyOf, KIND } from './holdings.js';
import { poolOf } from './observed.js';

export type Operation =
  { verb: 'attach'; address: PublicAddress; slot: FreeSlot } | { verb: 'detach' | 'reattach'; address: PublicAddress };

type Step = CloudChange<Operation>;

function stepOn(operation: Operation): Pick<Step, 'target' | 'action' | 'resource' | 'operation'> {
  const { ip, id } = operation.address;
  return { target: 'cloud', action: 'update', resource: { kind: KIND, name: ip, id }, operation };
}

export function attach(node: Node, instance: string, address: PublicAddress, slot: FreeSlot, tries: number): Step {
  const { replaces } = slot;
  return {
    ...stepOn({ verb: 'attach', address, slot }),
    owners: [refTo('Node', node)],
    reason: `it is in the pool ${poolOf(node)} and has none of its addresses`,
    diff: [`+ attached to ${node.metadata.name}`, ...(replaces ? [`- automatic address ${replaces}`] : [])],
    effects: ['disrupts'],
    once: createdOnce(keyOf(address, instance)),
    notes: { tried: address.ip, tries, ...(replaces && { replaces }) },
    event: {
      reason: 'AttachingAddress',
      message: `Attaching ${address.ip} of the pool ${poolOf(node)}${replaces ? `, in place of the automatic address ${replaces}` : ''}`,
    },
  };
}

export function reattach(node: Node, address: PublicAddress): Step {
  return {
    ...stepOn({ verb: 'reattach', address }),
    owners: [refTo('Node', node)],
    reason: 'the last write to its network interface failed',
  };
}

/** The first owner is the holder. */
export function detach(address: PublicAddress, owners: [ObjectRef, ...ObjectRef[]], reason: string): Step {
  const { name } = owners[0];
  return {
    ...stepOn({ verb: 'detach', address }),
    owners,
    reason,
    diff: [`- attached to ${name}`],
    effects: ['disrupts'],
    event: { reason: 'DetachingAddress', message: `Taking ${address.ip} back from ${name}, because ${reason}` },
  };
}

export function externalIpsOf(node: Node): string[] {
  return node.status?.addresses?.flatMap(({ type, address }) => (type === 'ExternalIP' ? [address] : [])) ?? [];
}

/** It edits what the Node shows, since a reading of its instance may be behind. */
export function show(node: Node, { add = [], drop = [] }: { add?: string[]; drop?: string[] }): KubernetesChange[] {
  const [before, shown] = [node.status?.addresses ?? [], externalIpsOf(node)];
  const drops = drop.some((ip) => shown.includes(ip));
  // The public DNS name is made from the address.
  const kept = before.filter(({ type, address }) =>
    type === 'ExternalIP' ? !drop.includes(address) : type !== 'ExternalDNS' || !drops,
  );
  const added = add
    .filter((ip) => !shown.includes(ip))
    .map((address): NodeAddress => ({ type: 'ExternalIP', address }));
  if (!drops && added.length === 0) return [];
  const edited = kept.toSpliced(kept.findLastIndex(({ address }) => familyOf(address) === 'IPv4') + 1, 0, ...added);
  const choice = chooseAddresses(node, edited);
  const addresses = 'problem' in choice ? edited : choice.addresses;
  const lines = (sign: string, some: NodeAddress[], others: NodeAddress[]): string[] =>
    some.filter((each) => !others.includes(each)).map(({ type, address }) => `${sign} ${type} ${address}`);
  const diff = [...lines('-', before, addresses), ...lines('+', addresses, before)];
  if (diff.length === 0) return [];
  const ips = added.map(({ address }) => address).join(', ');
  return [
    {
      ...updateOf(node),
      reason: "a pool's address has been attached or detached",
      diff,
      operation: { verb: 'patch-status', patch: { status: { addresses } } },
      event: ips ? { reason: 'AddressAttached', message: `Its ExternalIP is now ${ips}` } : undefined,
    },
  ];
}

export function untaint(node: Node): KubernetesChange[] {
  if (!hasTaint(node, AWAITING_TAINT)) return [];
  return [
    {
      ...updateOf(node),
      reason: 'it has an address of its pool',
      diff: [`- taint ${AWAITING_TAINT}`],
      operation: { verb: 'patch', patch: { spec: { taints: taintsWithout(node, AWAITING_TAINT) } } },
      event: { reason: 'AddressTaintRemoved', message: `Removed the taint ${AWAITING_TAINT}` },
    },
  ];
}

function updateOf(node: Node): Pick<KubernetesChange, 'target' | 'action' | 'resource' | 'owners'> {
  const resource = { kind: 'Node', name: node.metadata.name };
  return { target: 'kubernetes', action: 'update', resource, owners: [refTo('Node', node)] };
}
