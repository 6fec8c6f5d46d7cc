import type { Chance } from '../chance.js';

/** What befalls the second or third machine, or the cluster. */
export type Mishap =
  | { host: 1 | 2; is: 'hung' | 'unready' | 'well' | 'stopped' | 'started' | 'destroyed' | 'stuck' }
  /** For that many seconds. `api-server` is down for the kubelets too, and the others only cut Outrigger off. */
  | { down: 'api-server' | 'kubernetes' | 'cloud'; seconds: number }
  | 'memory-wiped';

export interface Story {
  /** By the second at which each comes. */
  mishaps: [number, Mishap][];
  /** It comes just as a power-off is noted on a Node. */
  atPowerOff?: Mishap;
  /** No fault comes after this second. */
  seconds: number;
  outriggers?: 2;
  areControlPlane?: boolean;
  maxUnhealthy?: 2;
  fenceAfterMs?: number;
  /** Of the kubelets' clocks. */
  skewMs?: number;
  /** kube-controller-manager releases nothing. */
  isNeverReleased?: boolean;
  /** These hosts' Pods must be released in the end, and those that were fenced must be back in service. */
  rescued?: number[];
  /** The second by which the second machine's Node must be tainted. */
  taintedBy?: number;
  /** It gets no fault points. */
  isPlain?: true;
}

const hangs = (host: 1 | 2): [number, Mishap] => [0, { host, is: 'hung' }];
const stops: [number, Mishap] = [0, { host: 1, is: 'stopped' }];

export const STORIES: Record<string, Story> = {
  'rescue-stopped': { mishaps: [stops, [65, { host: 1, is: 'started' }]], seconds: 70 },
  'rescue-destroyed': { mishaps: [[0, { host: 1, is: 'destroyed' }]], seconds: 120, rescued: [1] },
  'rescue-hung': { mishaps: [hangs(1)], seconds: 200, rescued: [1] },
  'rescue-hung-twice-watched': { mishaps: [hangs(1)], seconds: 200, outriggers: 2, rescued: [1] },
  // These fall differently between two of the looks that Outrigger takes at an idle cluster.
  'rescue-stays-stopped': { mishaps: [stops], seconds: 200, rescued: [1], taintedBy: 60, isPlain: true },
  'rescue-stopped-later': { mishaps: [[10, stops[1]]], seconds: 80, taintedBy: 70, isPlain: true },
  'rescue-stopped-last': { mishaps: [[50, stops[1]]], seconds: 120, taintedBy: 110, isPlain: true },
  'rescue-hung-later': { mishaps: [[50, hangs(1)[1]]], seconds: 200, taintedBy: 185, isPlain: true },
  'rescue-returns': { mishaps: [hangs(1)], atPowerOff: { host: 1, is: 'well' }, seconds: 150, isPlain: true },
  'rescue-unready': { mishaps: [[0, { host: 1, is: 'unready' }]], skewMs: -600_000, seconds: 300, isPlain: true },
  'rescue-storm': { mishaps: [hangs(1), hangs(2)], seconds: 300, isPlain: true },
  'rescue-control-plane': {
    mishaps: [hangs(1), hangs(2)],
    seconds: 400,
    areControlPlane: true,
    maxUnhealthy: 2,
    rescued: [1, 2],
    isPlain: true,
  },
  'rescue-stuck': { mishaps: [[0, { host: 1, is: 'stuck' }], hangs(1)], seconds: 150, isPlain: true },
  'rescue-unreleased': { mishaps: [hangs(1)], seconds: 150, isNeverReleased: true, isPlain: true },
  'rescue-hangs-again': { mishaps: [hangs(1), [300, { host: 1, is: 'hung' }]], seconds: 500, isPlain: true },
};

export function randomStory(chance: Chance): Story {
  const host = () => (chance.oneIn(4) ? 2 : 1);
  const later = (): Mishap => {
    if (chance.oneIn(8)) return 'memory-wiped';
    if (chance.oneIn(3))
      return { down: chance.pick(['api-server', 'kubernetes', 'cloud'] as const), seconds: 5 + chance.below(90) };
    return { host: host(), is: chance.pick(['hung', 'hung', 'well', 'unready', 'stopped', 'started'] as const) };
  };
  const first = chance.pick(['hung', 'hung', 'hung', 'hung', 'stopped', 'destroyed', 'unready'] as const);
  return {
    mishaps: [
      ...(chance.oneIn(10) ? [[0, { host: 1, is: 'stuck' }] as [number, Mishap]] : []),
      [0, { host: 1, is: first }],
      ...Array.from({ length: 1 + chance.below(3) }, (): [number, Mishap] => [chance.below(220), later()]),
    ],
    atPowerOff: chance.oneIn(5) ? later() : undefined,
    seconds: 320,
    outriggers: chance.oneIn(2) ? 2 : undefined,
    areControlPlane: chance.oneIn(3),
    maxUnhealthy: chance.oneIn(3) ? 2 : undefined,
    fenceAfterMs: chance.pick([0, 60_000, 60_000]),
    skewMs: chance.pick([0, 0, 0, -600_000, 600_000]),
    isNeverReleased: chance.oneIn(10),
  };
}
