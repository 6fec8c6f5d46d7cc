import type { Chance } from '../chance.js';

export type Fate = 'joins' | 'leaves' | 'deleted' | 'destroyed' | 'stopped' | 'started' | 'unready';

/** The second cluster takes the first address that is free, or lets go of the one that it has. */
export type Mishap = { host: number; is: Fate } | 'rival-claims' | 'rival-lets-go' | 'memory-wiped';

export interface Story {
  /** How many the pool has, beside the one that a stranger's stopped machine holds. */
  addresses: 1 | 2;
  /** By the second at which each comes. */
  mishaps: [number, Mishap][];
  /** The second cluster claims an address just before the write to the cloud that has this number. */
  raceAt?: number;
  /** It gets no fault points. */
  isPlain?: true;
}

const at = (second: number, host: number, is: Fate): [number, Mishap] => [second, { host, is }];
const holderAndWaiter = [at(0, 0, 'joins'), at(100, 1, 'joins')];

export const POOL_STORIES: Record<string, Story> = {
  'pool-joined': { addresses: 2, mishaps: [at(0, 0, 'joins'), at(0, 1, 'joins')] },
  'pool-raced': { addresses: 2, mishaps: [at(0, 0, 'joins')], raceAt: 0 },
  'pool-left': { addresses: 1, mishaps: [at(0, 0, 'joins'), at(100, 0, 'leaves')] },
  'pool-node-deleted': { addresses: 1, mishaps: [...holderAndWaiter, at(110, 0, 'deleted')] },
  'pool-holder-off': { addresses: 1, mishaps: [...holderAndWaiter, at(110, 0, 'stopped'), at(260, 0, 'started')] },
  'pool-holder-unready': { addresses: 1, mishaps: [...holderAndWaiter, at(110, 0, 'unready')], isPlain: true },
  'pool-nobody-waits': { addresses: 1, mishaps: [at(0, 0, 'joins'), at(100, 0, 'stopped')], isPlain: true },
  'pool-all-off': {
    addresses: 1,
    mishaps: [...holderAndWaiter, at(110, 1, 'stopped'), at(110, 0, 'stopped')],
    isPlain: true,
  },
  'pool-passed-to-rival': {
    addresses: 1,
    mishaps: [at(0, 0, 'joins'), at(100, 0, 'destroyed'), [100, 'rival-claims'], at(101, 1, 'joins')],
    isPlain: true,
  },
};

export function randomStory(chance: Chance): Story {
  const fates: Fate[] = [
    'joins',
    'joins',
    'leaves',
    'deleted',
    'destroyed',
    'stopped',
    'stopped',
    'started',
    'unready',
  ];
  const later = (): Mishap =>
    chance.oneIn(4)
      ? chance.pick(['rival-claims', 'rival-lets-go', 'memory-wiped'] as const)
      : { host: chance.below(3), is: chance.pick(fates) };
  return {
    addresses: chance.pick([1, 1, 2] as const),
    mishaps: [
      at(0, 0, 'joins'),
      at(chance.below(60), 1, 'joins'),
      ...Array.from({ length: 2 + chance.below(4) }, (): [number, Mishap] => [chance.below(240), later()]),
    ],
    raceAt: chance.oneIn(2) ? chance.below(4) : undefined,
  };
}
