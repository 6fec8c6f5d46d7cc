import type { KnownBackend } from './cloud.js';
import type { ClusterSettings } from './cluster.js';
import type { Permit } from './permit.js';

/** The tag of a pool's addresses. On OpenStack, whose tags have no values, it is `outrigger-pool=NAME`. */
export const POOL_TAG = 'outrigger-pool';

/** `--api-address`, if the cluster has one. */
export function apiAddressOf({ apiAddress }: ClusterSettings): string | undefined {
  return typeof apiAddress === 'string' ? apiAddress : undefined;
}

/** Why an address is never released, whoever's marks it bears. Undefined for any other. */
export function whyReserved(
  { ip, isPooled }: { ip: string | undefined; isPooled: boolean },
  { apiAddress }: { apiAddress?: string },
): string | undefined {
  if (isPooled) return 'it is in an address pool';
  return ip !== undefined && ip === apiAddress ? 'it is the API address' : undefined;
}

export type AddressHolder =
  | { state: 'free' }
  /** `instance` is what `instanceOf` gives for that machine. It need not be one of this cluster's. */
  | { state: 'instance'; instance: string }
  /** Such as a load balancer or a NAT gateway. `what` completes "it is attached to …". A vacant interface may have outlived a machine. */
  | { state: 'other'; what: string; isVacant?: boolean };

/** A floating IP, an Elastic IP or an Azure public IP, which is the user's. */
export interface PublicAddress<Detail = unknown> {
  id: string;
  ip: string;
  /** Nearly always none or one. */
  pools: string[];
  holder: AddressHolder;
  /** The ID of the port or interface that has it. */
  attachedTo?: string;
  /** Where a write takes time: the last one to it or its interface has not ended, or has failed. */
  progress?: 'changing' | 'failed';
  /** Why no machine can have it. It completes "192.0.2.1 …". */
  unfit?: string;
  /** Set if only the machines of one zone can have it. */
  zone?: string;
  /** What the cloud needs to change it only if it is still as it was read. */
  detail: Detail;
}

/** The place on an instance where an address would go: its primary interface, or the one with its Node's address. */
export type AddressSlot<Detail = unknown> =
  /** `replaces` is an address that the cloud assigned by itself, and that would be lost for good. */
  | { state: 'free'; replaces?: string; zone?: string; detail: Detail }
  | { state: 'taken'; ip: string }
  /** `why` is a sentence about "its instance". */
  | { state: 'unfit'; why: string }
  | { state: 'unknown'; error: unknown };

export type FreeSlot<Detail = unknown> = Extract<AddressSlot<Detail>, { state: 'free' }>;

/** Whole sentences, in the cloud's own words. */
export interface PoolAdvice {
  howToAdd(pool: string): string;
  /** What threatens a pool's address on a control-plane machine. */
  onControlPlane?: string;
}

/** Nothing here allocates or releases an address. */
export interface PublicAddresses<OfAddress = unknown, OfSlot = unknown> {
  readonly advice: PoolAdvice;
  /** Undefined for a machine that cannot have one, or is in another region. */
  instanceOf(providerId: string): string | undefined;
  /** Undefined if the account or project has no such address. */
  find(ip: string): Promise<PublicAddress<OfAddress> | undefined>;
  /** Those of every pool. */
  pooled(): Promise<PublicAddress<OfAddress>[]>;
  /** One per machine, in order. */
  slots(machines: KnownBackend[]): Promise<AddressSlot<OfSlot>[]>;
  /**
   * Claims a free address, or moves a held one in one step, which Azure refuses. It fails with `conflict` if the address is no longer as it
   * was read, as far as the cloud can tell: EC2 can for a claim, and not for a move.
   */
  attach(address: PublicAddress<OfAddress>, slot: FreeSlot<OfSlot>, permit: Permit): Promise<void>;
  /** Takes it from the holder that it was read with, and from no other. */
  detach(address: PublicAddress<OfAddress>, permit: Permit): Promise<void>;
  /** Where `progress` can be `failed`: attaches it again to the interface that it was read on. */
  reattach?(address: PublicAddress<OfAddress>, permit: Permit): Promise<void>;
}
