import { expect, test } from '@jest/globals';
import type { Member } from '../../../lib/controllers/api-failover/members.js';
import type { Memory, Move } from '../../../lib/controllers/api-failover/memory.js';
import type { MemberState, ObservedFailover } from '../../../lib/controllers/api-failover/observed.js';
import { planFailover } from '../../../lib/controllers/api-failover/plan.js';
import { MINUTE, SECOND } from '../../../lib/model/clock.js';

const [IP, NOW] = ['203.0.113.10', 1e12];
const member = (name: string): Member => ({ nodeName: name, uid: name, providerId: name, instance: name, ips: [] });
const on = (instance: string) => ({ state: 'instance', instance }) as const;
const moved = (agoMs: number, more: Partial<Move> = {}): Move => ({
  from: member('c'),
  toNode: 'a',
  at: NOW - agoMs,
  why: '',
  ...more,
});
const asked = (to: string, agoMs: number) => ({ to, at: NOW - agoMs, why: '' });
const FREE = { state: 'free' } as const;
const PORT = { state: 'other', what: 'a port' } as const;
const OFF = { power: { state: 'off' } } as const;
const WELL = { power: { state: 'on' } } as const;
const NOT_FOUND = { power: { state: 'not-found' } } as const;
const SILENT = { probe: { state: 'silent', why: '' } } as const;
const FAILING = { probe: { state: 'failing', why: '' } } as const;
const UNREAD = { power: { state: 'unknown', error: 'down' } } as const;
const THRICE = [moved(50 * MINUTE), moved(30 * MINUTE), moved(10 * MINUTE)];

/** Unless it says otherwise, `a` has the address and is off, and `b` and `c` could take it. */
type Case = Partial<Record<'a' | 'b' | 'c', Partial<MemberState>> & Pick<ObservedFailover, 'address' | 'resumed'>> & {
  memory?: Partial<Memory>;
};

const OVERDUE: Case = {
  a: WELL,
  address: on('c'),
  memory: { requests: [{ ...asked('c', 5 * MINUTE), isOverdue: true }] },
};

function decision({ a = OFF, b, c, memory, ...rest }: Case): string {
  const states = Object.entries({ a, b, c }).map(([name, own]): MemberState => ({
    member: member(name),
    ...WELL,
    slot: { state: 'free', detail: undefined },
    ...own,
  }));
  const { changes, outcomes } = planFailover({
    owner: { kind: 'Address', name: IP, uid: 'u' },
    settings: { apiAddress: IP, apiProbePort: undefined, apiProbeIntervalMs: 10 * SECOND },
    memory: { of: 'u', holder: member('a'), requests: [], moves: [], ...memory },
    members: states.map((each) => each.member),
    address: on('a'),
    states,
    outdatedNodes: [],
    isOffline: true,
    startedAt: NOW,
    now: NOW,
    ...rest,
  });
  const [change] = changes;
  return change?.target === 'cloud'
    ? `to ${change.operation.to.nodeName}`
    : (outcomes[0]?.condition?.reason ?? 'stays');
}

test.each<[string, Case, string]>([
  ['the holder is off', {}, 'to b'],
  ['the holder runs', { a: WELL }, 'stays'],
  ['the holder is stopping', { a: { power: { state: 'stopping', shows: 'stopping' } } }, 'HolderInTransition'],
  ['the holder is paused', { a: { power: { state: 'unproven', shows: 'PAUSED' } } }, 'HolderUnproven'],
  ['the holder cannot be read', { a: { power: { state: 'unknown', error: 'down' } } }, 'ApiFailoverFailed'],
  ['the holder is not found once', { a: NOT_FOUND, address: FREE }, 'ConfirmingInstanceGone'],
  [
    'the holder is not found twice',
    { a: NOT_FOUND, address: FREE, memory: { absence: { absentFor: 'a', absentSince: NOW - 10 * SECOND } } },
    'to b',
  ],
  ['someone detached it from a stopped holder', { address: FREE }, 'AddressDetached'],
  ['it is free, and no holder is remembered', { address: FREE, memory: { holder: undefined } }, 'AddressDetached'],
  ['a stranger has it', { address: on('x') }, 'MovedByOther'],
  ['a load balancer took it', { a: WELL, address: PORT }, 'MovedByOther'],
  ["a deleted server's port still has it", { a: NOT_FOUND, address: PORT }, 'AddressNotOurs'],
  [
    'the first member would lose an assigned address',
    { b: { slot: { state: 'free', replaces: '192.0.2.1', detail: 0 } } },
    'to c',
  ],
  ['the first member is being deleted', { b: { member: { ...member('b'), isLeaving: true } } }, 'to c'],
  ['the first member cannot be read', { b: UNREAD }, 'CandidateUnread'],
  ['that has lasted', { b: UNREAD, memory: { unreadSince: NOW - 10 * SECOND } }, 'to c'],
  ['all are off', { b: OFF, c: OFF }, 'NoCandidate'],
  ['the holder is off, and no member can be reached', { b: SILENT, c: SILENT }, 'to b'],
  ['the holder is off, and only the last member passes', { b: SILENT, c: { probe: { state: 'ready' } } }, 'to c'],
  ['the holder is off, and every member fails', { b: FAILING, c: FAILING }, 'NoCandidate'],
  ['it has just moved', { memory: { moves: [moved(59 * SECOND)] } }, 'HoldDown'],
  ['it moved a minute ago', { memory: { moves: [moved(MINUTE)] } }, 'to b'],
  ['a late request has just moved it', { memory: { moves: [moved(SECOND, { isLate: true })] } }, 'to b'],
  ['it has moved thrice this hour', { memory: { moves: THRICE } }, 'TooManyMoves'],
  ['that was resumed', { memory: { moves: THRICE }, resumed: { through: NOW - 10 * MINUTE } }, 'to b'],
  ['a read shows the holder before last', { address: on('c'), memory: { moves: [moved(SECOND)] } }, 'WaitingForCloud'],
  ['a read shows it on two members', { b: { slot: { state: 'taken', ip: IP } } }, 'WaitingForCloud'],
  ['a request for the last member may be in flight', { memory: { requests: [asked('c', SECOND)] } }, 'to c'],
  ['that member has died since', { c: OFF, memory: { requests: [asked('c', SECOND)] } }, 'to b'],
  ['our request has moved it', { address: on('c'), memory: { requests: [asked('c', SECOND)] } }, 'stays'],
  ['a frozen process has sent it to a dead member', { ...OVERDUE, c: OFF }, 'to a'],
  ['someone chose the sound member that we asked for long ago', OVERDUE, 'MovedByOther'],
  ['another Outrigger made the move that was due', { address: on('b') }, 'stays'],
  ['someone chose another member', { address: on('c') }, 'MovedByOther'],
  ['someone moved it from a holder that is well', { a: WELL, address: on('b') }, 'MovedByOther'],
])('when %s', (_, given, expected) => {
  expect(decision(given)).toBe(expected);
});
