import { MINUTE } from '../../model/clock.js';
import type { ObjectState } from '../../model/controller.js';
import { isReady, type Node, refTo } from '../../model/objects.js';
import { blockedBy, type CloudChange, type Condition } from '../../model/plan.js';
import type { FreeSlot, PublicAddress } from '../../model/public-addresses.js';
import { nextPollAt } from '../shared/polling.js';
import { POOL_LABEL } from './definition.js';
import { freeFor, holdersOf, isOwedBackBy, mayBeTaken, reservationOf } from './holdings.js';
import { isIn, isInitialized, type ObservedPools, type PlacedNode, poolOf } from './observed.js';
import { attach, detach, externalIpsOf, type Operation } from './steps.js';

export const POOL_FAILED = 'SyncAddressFailed';
const TRIES_BEFORE_ALARM = 3;
const MOST_LISTED = 5;

/** The next step towards an address for a Node that has none, or why there is no such step. */
export interface Supply {
  step?: CloudChange<Operation>;
  condition?: Condition;
}

export function waiting(message: string, retryAt?: number): Condition {
  return { state: 'waiting', reason: 'WaitingForAddress', message, retryAt };
}

/** `spokenFor` are the addresses that this plan gives to other Nodes. */
export function supply(each: PlacedNode, state: ObjectState, observed: ObservedPools, spokenFor: Set<string>): Supply {
  const { node, instance } = each;
  const { uid } = node.metadata;
  const held = (reason: string, message: string): Supply => ({ condition: { state: 'held', reason, message } });
  const unfit = (why: string): Supply =>
    held(
      'AddressNotPossible',
      `${why} It gets no address of the pool ${poolOf(node)}. Remove the label ${POOL_LABEL}.`,
    );
  if (!isInitialized(node)) return { condition: waiting('It gets an address once it is initialized.') };
  if (instance === undefined) return unfit('Its providerID names no machine here that can have a public address.');

  const [slot, power] = [observed.slots.get(uid), observed.power.get(uid)];
  if (power?.state === 'unknown') return { condition: blockedBy(power.error, POOL_FAILED) };
  if (power?.state === 'foreign') return unfit(`${power.why}.`);
  if (power?.state === 'starting') return { condition: waiting('It gets an address once its instance runs.') };
  // A machine that does not run has no use for one, and must not take one from a machine that does.
  if (power?.state !== 'on' || !slot) return {};
  if (slot.state === 'unknown') return { condition: blockedBy(slot.error, POOL_FAILED) };
  if (slot.state === 'unfit') return unfit(slot.why);
  if (slot.state === 'taken') {
    if (observed.addresses.some((address) => address.ip === slot.ip && isIn(address, node)))
      return { condition: waiting(`The cloud's reads disagree on where ${slot.ip} is.`) };
    return held(
      'NodeHasAnotherAddress',
      `Its instance has the address ${slot.ip}, and keeps it. For an address of the pool ${poolOf(node)}, detach that one or add it to the pool.`,
    );
  }

  const isOpen = ({ ip, zone }: PublicAddress): boolean => !spokenFor.has(ip) && (!zone || zone === slot.zone);
  const free = choose(freeFor(each, observed).filter(isOpen), node, state, observed);
  if (free) {
    const tries = state.notes.tried === free.ip ? Number(state.notes.tries ?? 0) : 0;
    if (reservationOf(free, observed)?.wasSeen === false) return { condition: unanswered(free, tries) };
    return { step: attach(node, instance, free, slot, tries + 1) };
  }
  const pool = observed.addresses.filter((address) => isIn(address, node));
  const open = pool.filter((address) => isOpen(address) && !address.unfit);
  const coming = open.find((address) => isAboutToBeFree(address, observed));
  if (coming) return { condition: waiting(`It waits to see whether ${coming.ip} becomes free.`) };
  return takeOver(open, node, observed) ?? { condition: emptyPool(pool, node, slot, observed) };
}

function unanswered({ ip }: PublicAddress, tries: number): Condition {
  if (tries < TRIES_BEFORE_ALARM)
    return waiting(`The request for ${ip} has not shown yet, and is repeated after 90 s.`);
  const message = `Several requests for ${ip} have had no effect. Look for the cause in the cloud's log of operations.`;
  return { state: 'failed', reason: POOL_FAILED, message };
}

/** One that it may already have comes first, since a second would displace it. One that was refused comes last. */
function choose(
  free: PublicAddress[],
  node: Node,
  { notes, lastFailure }: ObjectState,
  observed: ObservedPools,
): PublicAddress | undefined {
  const refused = lastFailure && !lastFailure.transient ? free.findIndex(({ ip }) => ip === notes.tried) : -1;
  return (
    free.find((address) => reservationOf(address, observed)) ??
    free.find(({ ip }) => externalIpsOf(node).includes(ip)) ??
    free[(refused + 1) % free.length]
  );
}

function isAboutToBeFree(address: PublicAddress, observed: ObservedPools): boolean {
  if (observed.owners.some((owner) => isOwedBackBy(owner, address, observed))) return true;
  if (address.holder.state !== 'free') return false;
  return address.progress === 'changing' || reservationOf(address, observed) !== undefined;
}

/** It is detached and then claimed like any free one, because not every cloud can make a move conditional. */
function takeOver(open: PublicAddress[], node: Node, observed: ObservedPools): Supply | undefined {
  let condition: Condition | undefined;
  for (const address of open.filter((each) => mayBeTaken(each, observed))) {
    const holder = holdersOf(address, observed).find((each) => isIn(address, each.node))?.node;
    const power = holder && observed.power.get(holder.metadata.uid);
    if (power?.state === 'unknown') condition ??= blockedBy(power.error, POOL_FAILED);
    if (!holder || (power?.state !== 'off' && power?.state !== 'terminated')) continue;
    if (address.progress === 'changing' || reservationOf(address, observed)) {
      condition = waiting(`It waits for ${address.ip}, whose holder ${holder.metadata.name} is off.`);
      continue;
    }
    const reason = `its instance is off and ${node.metadata.name} waits for an address`;
    return { step: detach(address, [refTo('Node', holder), refTo('Node', node)], reason) };
  }
  return condition && { condition };
}

function emptyPool(pool: PublicAddress[], node: Node, slot: FreeSlot, observed: ObservedPools): Condition {
  const { now, advice } = observed;
  const name = poolOf(node) ?? '';
  const remarks = pool.flatMap((address) => {
    const why = whyUnavailable(address, slot, observed);
    return why ? [` ${address.ip} ${why}.`] : [];
  });
  const mayGoOff = pool.some((address) => holdersOf(address, observed).some((holder) => !isReady(holder.node)));
  return {
    state: 'held',
    reason: 'AddressPoolEmpty',
    message: `The pool ${name} has no free address.${remarks.slice(0, MOST_LISTED).join('')} ${advice.howToAdd(name)}`,
    // Nothing tells us of a new address, or of one that another cluster lets go.
    retryAt: mayGoOff ? nextPollAt(now) : now + MINUTE,
  };
}

/** Undefined for one that serves a Node of the pool, as it should. */
function whyUnavailable(address: PublicAddress, slot: FreeSlot, observed: ObservedPools): string | undefined {
  const { holder, unfit, zone } = address;
  const [ours] = holdersOf(address, observed);
  if (ours) return isIn(address, ours.node) ? undefined : `is on ${ours.node.metadata.name}, which is not in the pool`;
  if (holder.state === 'other') return `is attached to ${holder.what}`;
  if (holder.state === 'instance') return `is on ${holder.instance}, which is no Node of this cluster`;
  return unfit ?? (zone && zone !== slot.zone ? `is only for the zone ${zone}` : undefined);
}
