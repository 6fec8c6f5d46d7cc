import { MINUTE } from '../../model/clock.js';
import { blockedBy, type Condition } from '../../model/plan.js';
import { candidatesAmong } from './candidates.js';
import type { Member } from './members.js';
import { HOLD_DOWN_MS, isWithin, type Memory, type Move } from './memory.js';
import {
  FAILOVER_FAILED,
  held,
  holderAmong,
  isDown,
  isWell,
  type ObservedFailover,
  stateOf,
  waiting,
} from './observed.js';

/** Longer than a request can be in flight. */
const REQUEST_LASTS_MS = 2 * MINUTE;
/** A frozen process may send its request on waking. EC2 has no precondition, and takes a signature for this long. */
const SIGNATURE_LASTS_MS = 15 * MINUTE;

export const NOT_SHOWN = waiting('WaitingForCloud', "The cloud's reads do not all show the last move yet.");

/** With a condition, the address is not ours to move. Without one, `memory.holder` has it, or had it last. */
export interface Custody {
  memory: Memory;
  condition?: Condition;
}

/** Accounts for where the address is: as we left it, moved by one of our requests, or moved by someone else. */
export function custodyOf(observed: ObservedFailover): Custody {
  const { address, settings, resumed, now } = observed;
  const { stoppedAt, of, moves } = observed.memory;
  if (address.state === 'unknown')
    return { memory: observed.memory, condition: blockedBy(address.error, FAILOVER_FAILED) };
  if (address.state === 'missing') {
    const message = `The cloud has no address ${settings.apiAddress} in this account or project. Correct --api-address, or allocate it again.`;
    return { memory: observed.memory, condition: { state: 'failed', reason: 'AddressNotFound', message } };
  }
  const isResumed = stoppedAt !== undefined && stoppedAt <= (resumed?.through ?? -Infinity);
  const memory = isResumed ? { of, moves, requests: [] } : observed.memory;
  const holder = holderAmong({ ...observed, memory });
  const former = memory.holder;
  if (memory.stoppedAt !== undefined) return stopped(observed, memory);
  if (!former) return holder ? { memory: { ...memory, holder } } : { memory, condition: notOurs(observed) };
  if (mayBeStale(observed, memory)) return { memory, condition: NOT_SHOWN };

  const requests = memory.requests
    .filter(({ at }) => isWithin(SIGNATURE_LASTS_MS, at, now))
    .map((each) => (isWithin(REQUEST_LASTS_MS, each.at, now) ? each : { ...each, isOverdue: true as const }));
  if (address.state === 'free') return { memory };
  // While Nova deletes a server, its port has the address and no server. That is nobody's move.
  if (address.state === 'other' && stateOf(observed, former)?.power.state !== 'on')
    return { memory, condition: notOurs(observed) };
  if (!holder) return stopped(observed, memory);
  if (holder.instance === former.instance) return { memory: { ...memory, holder, requests } };
  const cause = ownMove(observed, memory, holder) ?? peersMove(observed, former, holder);
  if (cause) {
    const from = { nodeName: former.nodeName, instance: former.instance };
    return {
      memory: { of, holder, requests, moves: [...moves, { from, toNode: holder.nodeName, at: now, ...cause }] },
    };
  }
  const power = stateOf(observed, former)?.power;
  return power?.state === 'unknown'
    ? { memory, condition: blockedBy(power.error, FAILOVER_FAILED) }
    : stopped(observed, memory);
}

/** Just after a move, a read may still show what was before. */
function mayBeStale({ address, now }: ObservedFailover, { moves, requests }: Memory): boolean {
  const recent = moves.filter(({ at }) => isWithin(HOLD_DOWN_MS, at, now));
  const last = recent.at(-1);
  if (!last || address.state !== 'instance') return false;
  const isAskedFor = requests.some(({ to, at }) => to === address.instance && at >= last.at);
  return address.instance === last.from.instance && !isAskedFor;
}

type Cause = Pick<Move, 'why' | 'isLate'>;

/** An overdue request explains only a move that nobody would want, so a person's move to a sound member still stops us. */
function ownMove(observed: ObservedFailover, { requests }: Memory, holder: Member): Cause | undefined {
  const request = requests.find(({ to }) => to === holder.instance);
  if (!request || (request.isOverdue && isWellNow(observed, holder))) return undefined;
  return request === requests.at(-1) && !request.isOverdue
    ? { why: request.why }
    : { why: 'an earlier request took effect late', isLate: true };
}

/** A second Outrigger makes the very move that we would have made. */
function peersMove(observed: ObservedFailover, former: Member, holder: Member): Cause | undefined {
  const state = stateOf(observed, former);
  if (!state || state.power.state === 'unknown' || (isWell(state) && !observed.memory.wasUnwell)) return undefined;
  const before = observed.states.filter((each) => each !== state && each.member.nodeName < holder.nodeName);
  const isFirst = candidatesAmong(before, isDown(state.power) && !isWellNow(observed, holder)).length === 0;
  return isFirst ? { why: `Node ${former.nodeName} had failed` } : undefined;
}

function isWellNow(observed: ObservedFailover, member: Member): boolean {
  const state = stateOf(observed, member);
  return state !== undefined && isWell(state);
}

function stopped(observed: ObservedFailover, memory: Memory): Custody {
  const message = `Someone else moved ${observed.settings.apiAddress}, and it is now ${whereItIs(observed)}. Outrigger no longer moves it. Make sure that no other tool manages it and that a control-plane Node has it, then run "outrigger resume".`;
  return {
    memory: { ...memory, stoppedAt: memory.stoppedAt ?? observed.now },
    condition: held('MovedByOther', message),
  };
}

export function notOurs(observed: ObservedFailover): Condition {
  const message = `${observed.settings.apiAddress} is ${whereItIs(observed)}, so Outrigger leaves it alone. Attach it to a control-plane Node, or correct --api-address.`;
  return held(observed.address.state === 'free' ? 'AddressDetached' : 'AddressNotOurs', message);
}

export function whereItIs(observed: Pick<ObservedFailover, 'address' | 'members' | 'memory'>): string {
  const { address } = observed;
  if (address.state === 'other') return `attached to ${address.what}`;
  if (address.state !== 'instance') return 'attached to nothing';
  const holder = holderAmong(observed);
  return holder
    ? `on Node ${holder.nodeName}`
    : `on the instance ${address.instance}, which is no known control-plane Node`;
}
