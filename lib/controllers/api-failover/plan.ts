import { SECOND } from '../../model/clock.js';
import { IGNORE_ANNOTATION, NODE_IP_ANNOTATION } from '../../model/objects.js';
import type { Change, Condition, Event, Plan } from '../../model/plan.js';
import { candidatesAmong, whyNot } from './candidates.js';
import { custodyOf, NOT_SHOWN } from './custody.js';
import { HOLD_DOWN_MS, HOUR, isWithin, KEYS, type Memory, MOVES_PER_HOUR } from './memory.js';
import { nodeUpdates } from './node-addresses.js';
import {
  held,
  isDown,
  type MemberState,
  type MoveOperation,
  type ObservedFailover,
  stateOf,
  waiting,
} from './observed.js';
import { type Verdict, verdictOn } from './verdict.js';

/** For this long after a request, no other target is chosen, unless that one is down or the cloud refused it. */
const SAME_TARGET_MS = 30 * SECOND;

/** One failed read must not make two Outriggers choose differently. */
const UNREAD_PATIENCE_MS = 10 * SECOND;

interface Decision {
  memory: Memory;
  condition?: Condition;
  move?: Change<MoveOperation>;
}

export function planFailover(observed: ObservedFailover): Plan<MoveOperation> {
  const { condition, move, ...decision } = decide(observed);
  const memory = withRecentMoves(withPort(decision.memory, observed), observed);
  const isSame = JSON.stringify(memory) === JSON.stringify(observed.memory);
  return {
    changes: move ? [move] : nodeUpdates(observed),
    outcomes: [{ owner: observed.owner, condition, warnings: warningsOf(observed, memory) }],
    save: isSame ? [] : [{ records: [[KEYS.memory, memory]] }],
  };
}

function decide(observed: ObservedFailover): Decision {
  const custody = custodyOf(observed);
  const holder = stateOf(observed, custody.memory.holder);
  if (custody.condition || !holder) return custody;
  const { proof, condition, evidence } = verdictOn(holder, observed, custody.memory);
  const memory = {
    ...custody.memory,
    absence: undefined,
    failing: undefined,
    wasUnwell: undefined,
    unreadSince: undefined,
    ...evidence,
  };
  if (!proof) return { memory, condition };
  const brake = brakeOn(holder, proof.why, observed, memory);
  return brake ? { memory, condition: brake } : moveFrom(holder, proof, observed, memory);
}

function brakeOn(holder: MemberState, why: string, observed: ObservedFailover, memory: Memory): Condition | undefined {
  const { members, resumed, now } = observed;
  const due = `The address should move, because ${why}`;
  const pinning = [holder.member, ...members].find(({ pinsAddress }) => pinsAddress);
  if (pinning) {
    const message = `${due}, but Node ${pinning.nodeName} names it in ${NODE_IP_ANNOTATION}. Give that kubelet its private address as --node-ip.`;
    return held('AddressIsNodeIp', message);
  }
  if (holder.member.isIgnored) return held('Ignored', `${due}, but that Node has the annotation ${IGNORE_ANNOTATION}.`);
  const counted = memory.moves.filter(
    ({ at, isLate }) => !isLate && isWithin(HOUR, at, now) && at > (resumed?.through ?? -Infinity),
  );
  const last = memory.moves.at(-1);
  // What a late request has undone is repaired at once.
  if (last?.isLate) return undefined;
  if (counted.length >= MOVES_PER_HOUR) {
    const message = `${due}, but it has moved ${MOVES_PER_HOUR} times within an hour. Find out why its holders fail, then run "outrigger resume".`;
    return held('TooManyMoves', message);
  }
  if (last && isWithin(HOLD_DOWN_MS, last.at, now))
    return waiting('HoldDown', `${due}, but it stays for ${HOLD_DOWN_MS / SECOND} s after each move.`);
  return undefined;
}

function moveFrom(
  holder: MemberState,
  { why, isDown: isHolderDown }: NonNullable<Verdict['proof']>,
  observed: ObservedFailover,
  memory: Memory,
): Decision {
  const { address, owner, settings, states, now } = observed;
  const others = states.filter((each) => each !== holder);
  if (address.state !== 'free' && address.state !== 'instance') return { memory };
  if (others.some(({ slot }) => slot?.state === 'taken' && slot.ip === settings.apiAddress))
    return { memory, condition: NOT_SHOWN };

  const candidates = candidatesAmong(others, isHolderDown);
  const latest = memory.requests.at(-1);
  const asked = others.find(({ member }) => member.instance === latest?.to && isWithin(SAME_TARGET_MS, latest.at, now));
  const isPending = asked !== undefined && !isDown(asked.power) && asked.refusal === undefined;
  const target = isPending ? candidates.find((each) => each === asked) : candidates[0];
  if (!target && isPending) return { memory, condition: NOT_SHOWN };
  if (!target) {
    const message = `The address should move, because ${why}, but no other control-plane Node can take it. ${whyNot(others)} Mend one of them, or bring the holder back.`;
    return { memory, condition: held('NoCandidate', message) };
  }
  const to = target.member;
  const unread = others.find(
    ({ member, power, slot }) =>
      member.nodeName < to.nodeName && (power.state === 'unknown' || slot?.state === 'unknown'),
  );
  const unreadSince = unread && (observed.memory.unreadSince ?? now);
  if (unread && isWithin(UNREAD_PATIENCE_MS, unreadSince, now)) {
    const message = `The address should move, because ${why}, but Node ${unread.member.nodeName} is next and could not be read. It is passed over if that lasts.`;
    return { memory: { ...memory, unreadSince }, condition: waiting('CandidateUnread', message) };
  }
  const requests = [...memory.requests.filter((each) => each.to !== to.instance), { to: to.instance, at: now, why }];
  return {
    memory: { ...memory, requests, unreadSince },
    move: {
      target: 'cloud',
      action: 'update',
      effects: ['disrupts'],
      resource: { kind: 'API address', name: settings.apiAddress },
      owners: [owner],
      reason: `It moves to Node ${to.nodeName}, because ${why}`,
      diff: [`~ holder: ${holder.member.nodeName} -> ${to.nodeName}`],
      operation: { from: address, to },
    },
  };
}

function withPort(memory: Memory, { address, attachedTo }: ObservedFailover): Memory {
  return address.state === 'instance' && address.instance === memory.holder?.instance
    ? { ...memory, attachedTo }
    : memory;
}

/** A move is kept until the API server has been back for an hour, so that it gets its Event however late that is. */
function withRecentMoves(memory: Memory, { isOffline, now }: ObservedFailover): Memory {
  const moves = memory.moves.map((move) => (isOffline ? move : { ...move, backAt: move.backAt ?? now }));
  const recent = moves.filter(({ backAt }) => isWithin(HOUR, backAt ?? now, now));
  return { ...memory, moves: recent.slice(-4 * MOVES_PER_HOUR) };
}

function warningsOf({ settings, answersThroughAddress }: ObservedFailover, { moves, holder }: Memory): Event[] {
  const moved = moves.map(({ from, toNode, at, why }) => ({
    reason: 'ApiAddressMoved',
    message: `${settings.apiAddress} moved from Node ${from.nodeName} to Node ${toNode} at ${new Date(at).toISOString()}, because ${why}. It does not move back by itself.`,
  }));
  const message = `Node ${holder?.nodeName} answers through ${settings.apiAddress}, but not on port ${settings.apiProbePort} of its own address. Open that port to Outrigger.`;
  return answersThroughAddress ? [...moved, { reason: 'HolderNotProbed', message }] : moved;
}
