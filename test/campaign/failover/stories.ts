import type { Chance } from '../chance.js';

export type MemberIndex = 0 | 1 | 2;

/** The first member has the address when a story begins. */
export type Mishap =
  /** `failing` is an API server that fails on a machine that runs. */
  | { member: MemberIndex | 'holder'; is: 'stopped' | 'started' | 'destroyed' | 'failing' | 'well' }
  /** Another tool moves the address. */
  | { movedTo: MemberIndex | 'stranger' }
  /** For that many seconds. `members` is our path to every one of them, and to the shared address. */
  | { down: 'members' | 'cloud'; seconds: number }
  | 'memory-wiped';

export interface Story {
  /** By the second at which each comes. */
  mishaps: [number, Mishap][];
  /** It comes just before the first move is sent: as that is noted in the state store, if it can be. */
  atRequest?: Mishap;
  /** No fault comes after this second. */
  seconds: number;
  outriggers?: 2;
  probes?: boolean;
  /** The kubeconfig's server does not depend on the address. */
  isApiElsewhere?: boolean;
  /** The second member has a public address of its own. */
  hasOtherAddress?: boolean;
  /** Who must have the address in the end. */
  endsOn?: MemberIndex;
  /** It gets no fault points, and the address must move exactly this often. */
  moves?: number;
}

const holder = (is: Extract<Mishap, { is: unknown }>['is']): Mishap => ({ member: 'holder', is });
const stops: [number, Mishap] = [0, holder('stopped')];
const fails = (member: MemberIndex): [number, Mishap] => [0, { member, is: 'failing' }];
/** Each holder is stopped, and is back before the next one is. */
const relay = (count: number, everySeconds: number) =>
  Array.from({ length: count }, (_, turn): [number, Mishap][] => [
    [turn * everySeconds, holder('stopped')],
    ...([0, 1] as const).map((member): [number, Mishap] => [(turn + 1) * everySeconds - 1, { member, is: 'started' }]),
  ]).flat();

export const FAILOVER_STORIES: Record<string, Story> = {
  'failover-stopped': { mishaps: [stops], seconds: 30, endsOn: 1 },
  'failover-destroyed': { mishaps: [[0, holder('destroyed')]], seconds: 40, endsOn: 1 },
  'failover-failing': { mishaps: [fails(0)], probes: true, seconds: 50, endsOn: 1 },
  'failover-online': { mishaps: [stops], isApiElsewhere: true, seconds: 30, endsOn: 1 },
  'failover-twice-watched': { mishaps: [stops], outriggers: 2, seconds: 30, endsOn: 1 },
  'failover-target-dies': { mishaps: [stops], atRequest: { member: 1, is: 'stopped' }, seconds: 60, endsOn: 2 },
  // These two come while the first request, if it is late, is still in flight.
  'failover-target-dies-later': { mishaps: [stops, [6, { member: 1, is: 'stopped' }]], seconds: 60, endsOn: 2 },
  'failover-stranger-later': { mishaps: [stops, [6, { movedTo: 'stranger' }]], seconds: 60 },
  'failover-stranger-between': { mishaps: [stops], atRequest: { movedTo: 'stranger' }, seconds: 60, moves: 0 },
  'failover-stranger': {
    mishaps: [
      [0, { movedTo: 'stranger' }],
      [0, { member: 0, is: 'stopped' }],
    ],
    seconds: 90,
    moves: 0,
  },
  'failover-other-mover': {
    mishaps: [
      [0, { movedTo: 2 }],
      [30, holder('stopped')],
    ],
    seconds: 150,
    moves: 0,
  },
  'failover-occupied': { mishaps: [stops], hasOtherAddress: true, seconds: 30, endsOn: 2, moves: 1 },
  'failover-blip': { mishaps: [fails(0), [18, holder('well')]], probes: true, seconds: 60, moves: 0 },
  'failover-cut-off': { mishaps: [[0, { down: 'members', seconds: 90 }]], probes: true, seconds: 120, moves: 0 },
  'failover-quorum-returns': {
    mishaps: [fails(0), fails(1), fails(2), [60, { member: 1, is: 'well' }], [75, holder('well')]],
    probes: true,
    seconds: 120,
    moves: 0,
  },
  'failover-returns': { mishaps: [stops, [30, { member: 0, is: 'started' }]], seconds: 200, endsOn: 1, moves: 1 },
  'failover-hold-down': { mishaps: [stops, [20, holder('stopped')]], seconds: 100, endsOn: 2, moves: 2 },
  'failover-relay': { mishaps: relay(5, 90), seconds: 460, moves: 3 },
};

export function randomFailoverStory(chance: Chance): Story {
  const later = (): Mishap => {
    if (chance.oneIn(12)) return 'memory-wiped';
    if (chance.oneIn(8)) return { movedTo: chance.pick([0, 2, 'stranger'] as const) };
    if (chance.oneIn(5)) return { down: chance.pick(['members', 'cloud'] as const), seconds: 5 + chance.below(60) };
    const is = chance.pick(['stopped', 'stopped', 'started', 'failing', 'well'] as const);
    return { member: chance.pick([0, 1, 2, 'holder', 'holder'] as const), is };
  };
  return {
    mishaps: [
      [0, holder(chance.pick(['stopped', 'stopped', 'destroyed', 'failing'] as const))],
      ...Array.from({ length: 1 + chance.below(5) }, (): [number, Mishap] => [chance.below(200), later()]),
    ],
    atRequest: chance.oneIn(4) ? later() : undefined,
    seconds: 270,
    outriggers: chance.oneIn(2) ? 2 : undefined,
    probes: chance.oneIn(2),
    isApiElsewhere: chance.oneIn(4),
    hasOtherAddress: chance.oneIn(5),
  };
}
