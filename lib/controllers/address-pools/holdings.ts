import { MINUTE } from '../../model/clock.js';
import type { Owner } from '../../model/controller.js';
import { isIgnored } from '../../model/objects.js';
import type { Claim, OwnedEntry } from '../../model/plan.js';
import type { PublicAddress } from '../../model/public-addresses.js';
import { isIn, isInitialized, isNodeIp, placed, type PlacedNode, type Survey } from './observed.js';

/** Who has which address, by the cloud's word and by the owned resources. Without an entry, nothing is taken back. */

export const KIND = 'public address';
/** For this long after an address is attached, a read may still show it where it was. */
const LAG_MS = MINUTE;
const DEPARTURE: Claim = { entryKey: 'left', kind: KIND, id: 'none' };

/** It names the instance, which must be known after its Node is gone. */
export function keyOf({ ip }: PublicAddress, instance: string): string {
  return `${ip} ${instance}`;
}

export function claimOf(address: PublicAddress, instance: string): Claim {
  return { entryKey: keyOf(address, instance), kind: KIND, id: address.attachedTo ?? instance };
}

/** Keeps a Node that has just lost its address in our care, so that the node controller does not put it back. */
export function departure({ owned }: Pick<Owner, 'owned'>, isNow: boolean, now: number): Claim[] {
  const since = owned[DEPARTURE.entryKey]?.at;
  return (since === undefined ? isNow : Math.abs(now - since) < LAG_MS) ? [DEPARTURE] : [];
}

function entriesFor({ owned }: Owner, { ip }: PublicAddress): { instance: string; entry: OwnedEntry }[] {
  return Object.entries(owned).flatMap(([key, entry]) =>
    key.startsWith(`${ip} `) ? [{ instance: key.slice(ip.length + 1), entry }] : [],
  );
}

/** An interface can outlive its machine. It counts as that machine's only if the address was seen on it then. */
function instanceWith(address: PublicAddress, { owners }: Survey): string | undefined {
  const { holder, attachedTo } = address;
  if (holder.state === 'instance') return holder.instance;
  if (holder.state === 'free' || !holder.isVacant || attachedTo === undefined) return undefined;
  return owners.flatMap((owner) => entriesFor(owner, address)).find(({ entry }) => entry.id === attachedTo)?.instance;
}

export function heldBy({ instance }: PlacedNode, survey: Survey): PublicAddress[] {
  return instance === undefined ? [] : survey.addresses.filter((each) => instanceWith(each, survey) === instance);
}

export function holdersOf(address: PublicAddress, survey: Survey): PlacedNode[] {
  const instance = instanceWith(address, survey);
  return instance === undefined ? [] : survey.nodes.filter((each) => each.instance === instance);
}

export function needsAddress(each: PlacedNode, survey: Survey): boolean {
  const { node, instance } = each;
  return instance !== undefined && isInitialized(node) && !heldBy(each, survey).some((held) => isIn(held, node));
}

export function mayBeTaken(address: PublicAddress, survey: Survey): boolean {
  const isIgnoredThere = holdersOf(address, survey).some(({ node }) => isIgnored(node));
  return !isIgnoredThere && !survey.nodes.some(({ node }) => isNodeIp(node, address.ip));
}

/** It is still where it was put for that Node, which has since left the pool or been deleted. */
export function isOwedBackBy(owner: Owner, address: PublicAddress, survey: Survey): boolean {
  const instance = instanceWith(address, survey);
  if (instance === undefined || !owner.owned[keyOf(address, instance)]) return false;
  if (owner.ignored && !placed(survey, owner.owner.uid)) return false;
  return mayBeTaken(address, survey) && !holdersOf(address, survey).some(({ node }) => isIn(address, node));
}

export interface Reservation {
  uid: string;
  until: number;
  /** It has been seen on that Node, so a read that shows it elsewhere may be an old one. */
  wasSeen: boolean;
}

/** The Node of its pool that has just been given it, or may yet be by a request in flight. */
export function reservationOf(address: PublicAddress, survey: Survey): Reservation | undefined {
  const reservations = survey.owners.flatMap((owner) =>
    entriesFor(owner, address).flatMap(({ entry: { id, origin, at, inFlightUntil = 0 } }) => {
      const wasSeen = id !== undefined;
      const until = wasSeen ? at + LAG_MS : inFlightUntil;
      if (origin !== 'created' || until <= survey.now || at > survey.now + LAG_MS) return [];
      const node = placed(survey, owner.owner.uid)?.node;
      return node && isIn(address, node) ? [{ uid: owner.owner.uid, until, wasSeen, at }] : [];
    }),
  );
  return reservations.toSorted((left, right) => right.at - left.at)[0];
}

/** Free, and neither promised to another Node nor another's `--node-ip`. */
export function freeFor({ node }: PlacedNode, survey: Survey): PublicAddress[] {
  const { uid } = node.metadata;
  return survey.addresses.filter(
    (address) =>
      isIn(address, node) &&
      address.holder.state === 'free' &&
      !address.unfit &&
      !address.progress &&
      (reservationOf(address, survey)?.uid ?? uid) === uid &&
      !survey.nodes.some((other) => other.node !== node && isNodeIp(other.node, address.ip)),
  );
}
