import { canonicalIp } from '../../config/ip.js';
import type { ObjectState, Owner } from '../../model/controller.js';
import { type Node, NODE_IP_ANNOTATION } from '../../model/objects.js';
import type { PowerReading } from '../../model/power.js';
import type { AddressSlot, PoolAdvice, PublicAddress } from '../../model/public-addresses.js';
import { hasTaint, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import { POOL_LABEL } from './definition.js';

export interface PlacedNode {
  node: Node;
  /** Missing if it has no providerID, or one of a machine that cannot have an address. */
  instance?: string;
}

export interface Survey {
  /** The Nodes to plan for. Some may be gone. */
  targets: ObjectState[];
  /** Every Node of the cluster. */
  nodes: PlacedNode[];
  /** Those of every pool, by IP, without the API address. */
  addresses: PublicAddress[];
  /** What is remembered of every Node that was given an address. */
  owners: Owner[];
  now: number;
}

export interface ObservedPools extends Survey {
  /** By UID. Read only for the targets that need an address. */
  slots: ReadonlyMap<string, AddressSlot>;
  /** By UID. Read for those too, and for the holders in a pool that is short of addresses. */
  power: ReadonlyMap<string, PowerReading>;
  advice: PoolAdvice;
  withFailover: boolean;
}

export function poolOf({ metadata }: Node): string | undefined {
  return metadata.labels?.[POOL_LABEL] || undefined;
}

export function isIn({ pools }: PublicAddress, node: Node): boolean {
  return pools.some((pool) => pool === poolOf(node));
}

export function isInitialized(node: Node): boolean {
  return Boolean(node.spec.providerID) && !hasTaint(node, UNINITIALIZED_TAINT);
}

/** Without that address, the Node's addresses could never be refreshed again. */
export function isNodeIp(node: Node, ip: string): boolean {
  const named = node.metadata.annotations?.[NODE_IP_ANNOTATION]?.split(',') ?? [];
  return named.some((each) => canonicalIp(each.trim()) === ip);
}

export function placed({ nodes }: Survey, uid: string): PlacedNode | undefined {
  return nodes.find(({ node }) => node.metadata.uid === uid);
}
