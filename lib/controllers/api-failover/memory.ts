import { MINUTE } from '../../model/clock.js';
import type { Notes } from '../../model/plan.js';
import type { Member } from './members.js';

/** These shapes are a stored format: see docs/contributing/stored-formats.md. */

export const KEYS = { members: 'failover-members', memory: 'failover-address', resumed: 'failover-resumed' };

/** Both clouds move an address in seconds, and their reads and routers have followed well within this. */
export const HOLD_DOWN_MS = MINUTE;
export const MOVES_PER_HOUR = 3;
export const HOUR = 60 * MINUTE;

export interface Roster {
  /** A digest of the cluster and the address. A record with another is not used. */
  of: string;
  members: Member[];
}

/** Noted before it is sent, so that its effect is never taken for someone else's. */
export interface MoveRequest {
  /** The instance. */
  to: string;
  at: number;
  /** It completes "because …". */
  why: string;
  /** A look has been taken since it could last be in flight. */
  isOverdue?: true;
}

/** A change of holder that a read has shown. */
export interface Move {
  from: Pick<Member, 'nodeName' | 'instance'>;
  toNode: string;
  at: number;
  why: string;
  /** An older request took effect after a newer one. */
  isLate?: true;
  /** When the API server first answered afterwards. */
  backAt?: number;
}

export interface Memory {
  of: string;
  /** It outlasts its Node, which is often deleted before its machine. */
  holder?: Member;
  /** The holder's port or interface. */
  attachedTo?: string;
  requests: MoveRequest[];
  moves: Move[];
  /** When someone else was seen to have moved the address. */
  stoppedAt?: number;
  /** The holder was not well at the last look. */
  wasUnwell?: true;
  /** Of a holder that the cloud has not found. */
  absence?: Notes;
  /** Since when a move has waited for a better member that could not be read. */
  unreadSince?: number;
  /** The unbroken run of looks in which the holder failed its probe and another member passed. */
  failing?: { since: number; at: number; looks: number };
}

/** What `outrigger resume` has lifted: the stop and the moves up to that time. */
export interface Resumed {
  through: number;
}

/** Undefined if there is nothing to lift. The time is the reconcile's own, so the caller's clock does not matter. */
export function toResume(memory: Memory | undefined): Resumed | undefined {
  if (!memory || (memory.stoppedAt === undefined && memory.moves.length < MOVES_PER_HOUR)) return undefined;
  return { through: Math.max(memory.stoppedAt ?? 0, ...memory.moves.map(({ at }) => at)) };
}

/** A time far in the future is from a clock that was ahead. */
export function isWithin(ms: number, at: number | undefined, now: number): boolean {
  return at !== undefined && Math.abs(now - at) < ms;
}
