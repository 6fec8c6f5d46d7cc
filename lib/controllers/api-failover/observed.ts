import type { InstanceReading } from '../../model/cloud.js';
import type { Node, ObjectRef } from '../../model/objects.js';
import type { Condition } from '../../model/plan.js';
import type { Readiness } from '../../model/ports.js';
import type { PowerReading } from '../../model/power.js';
import type { AddressHolder, AddressSlot, PublicAddress } from '../../model/public-addresses.js';
import type { FailoverSettings } from './definition.js';
import type { Member } from './members.js';
import type { Memory, Resumed } from './memory.js';

export const FAILOVER_FAILED = 'ApiFailoverFailed';

export interface MemberState {
  member: Member;
  power: PowerReading;
  /** Missing without `--api-probe-port`, and for a machine that is off or gone. */
  probe?: Readiness;
  /** Read for a running member that does not hold the address. */
  slot?: AddressSlot;
  /** How the cloud has just refused to attach the address to it. */
  refusal?: string;
}

export interface ObservedFailover {
  owner: ObjectRef;
  settings: FailoverSettings;
  memory: Memory;
  resumed?: Resumed;
  members: Member[];
  address: AddressHolder | { state: 'missing' } | { state: 'unknown'; error: unknown };
  attachedTo?: string;
  /** Of the holder alone while it is well and the same as before. Otherwise of every member, and the former holder. */
  states: MemberState[];
  /** The holder does not answer on its own address, but has just answered on the shared one. */
  answersThroughAddress?: boolean;
  /** The Nodes whose ExternalIP has yet to follow a move. */
  outdatedNodes: { node: Node; reading: InstanceReading; holds: boolean }[];
  isOffline: boolean;
  /** Before the first reading of power, and after the last reading. */
  startedAt: number;
  now: number;
}

/** It names no revision, so that a repeat is known as one. */
export interface MoveOperation {
  from: AddressHolder;
  to: Member;
}

export function held(reason: string, message: string): Condition {
  return { state: 'held', reason, message };
}

export function waiting(reason: string, message: string, retryAt?: number): Condition {
  return { state: 'waiting', reason, message, retryAt };
}

export function isDown({ state }: PowerReading): boolean {
  return state === 'off' || state === 'terminated' || state === 'not-found';
}

export function isWell({ power, probe }: MemberState): boolean {
  return power.state === 'on' && (probe === undefined || probe.state === 'ready');
}

/** The holder's own port may outlive its machine. The address is then as good as free. */
export function placeOf({ holder, attachedTo }: PublicAddress, holdersPort: string | undefined): AddressHolder {
  const isLeftBehind =
    holder.state === 'other' && holder.isVacant && holdersPort !== undefined && attachedTo === holdersPort;
  return isLeftBehind ? { state: 'free' } : holder;
}

/** The member that the address is attached to. */
export function holderAmong({
  address,
  members,
  memory,
}: Pick<ObservedFailover, 'address' | 'members' | 'memory'>): Member | undefined {
  if (address.state !== 'instance') return undefined;
  return [...members, memory.holder].find((member) => member?.instance === address.instance);
}

export function stateOf({ states }: ObservedFailover, member: Member | undefined): MemberState | undefined {
  return states.find((each) => each.member.instance === member?.instance);
}
