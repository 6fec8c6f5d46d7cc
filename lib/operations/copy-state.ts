import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { newLeaseIdentity } from '../engine/leases/leadership.js';
import type { Sealed } from '../engine/state/records.js';
import type { LeaseRecord } from '../engine/state/store.js';
import type { RecordKey, Secrets, Store } from '../model/ports.js';

const CONCURRENT_CALLS = 8;

/** All that a state store and its secrets hold. */
export interface Contents {
  records: (RecordKey & { value: unknown })[];
  secrets: { name: string; text: string }[];
}

export interface Destination {
  store: Store;
  /** `create` resolves to false if the name is taken. */
  secrets: Pick<Secrets, 'get'> & { create(name: string, text: string): Promise<boolean> };
}

export interface CopyReport {
  copied: { records: number; secrets: number };
  /** How many records and secrets were there already. */
  unchanged: number;
  /** The names of those that the destination has with other content. */
  differing: string[];
}

interface Item {
  name: string;
  kind: keyof CopyReport['copied'];
  compare(): Promise<'missing' | 'same' | 'differs'>;
  create(): Promise<boolean>;
}

/** It only ever creates, and creates nothing if anything differs: a mixture of two states would be neither. */
export async function copyState({ records, secrets }: Contents, to: Destination): Promise<CopyReport> {
  const limit = pLimit(CONCURRENT_CALLS);
  // The registry comes last, so that no replica finds a cluster without its credentials, pause, pins and ledger.
  const stages = [
    secrets.map((secret) => secretItem(secret, to)),
    records.filter(({ partition }) => partition !== 'registry').map((record) => recordItem(record, to)),
    records.filter(({ partition }) => partition === 'registry').map((record) => recordItem(record, to)),
  ];
  const found = new Map(await limit.map(stages.flat(), async (item) => [item, await item.compare()] as const));
  const those = (state: string, items = stages.flat()): Item[] => items.filter((item) => found.get(item) === state);
  const copied = { records: 0, secrets: 0 };
  const differing = those('differs').map(({ name }) => name);
  let unchanged = those('same').length;
  for (const stage of stages) {
    if (differing.length > 0) break;
    await limit.map(those('missing', stage), async (item) => {
      if (await item.create()) copied[item.kind]++;
      else if ((await item.compare()) === 'same') unchanged++;
      else differing.push(item.name);
    });
  }
  return { copied, unchanged, differing };
}

function secretItem({ name, text }: Contents['secrets'][number], { secrets }: Destination): Item {
  return {
    name: `the credentials of ${name}`,
    kind: 'secrets',
    async compare() {
      const there = await secrets.get(name);
      if (there === undefined) return 'missing';
      return there === text ? 'same' : 'differs';
    },
    create: () => secrets.create(name, text),
  };
}

/** The copy holds Leases under names of its own, so that it and the original never write at once if both are run. */
function recordItem({ value, ...key }: Contents['records'][number], { store }: Destination): Item {
  const isLease = key.partition.startsWith('cluster/') && /^lease($|\/)/.test(key.id);
  const identity = newLeaseIdentity();
  function asCopied(stored: unknown): unknown {
    const sealed = stored as (Sealed & { data?: Partial<LeaseRecord> }) | undefined;
    return isLease && sealed?.data?.identity ? { ...sealed, data: { ...sealed.data, identity } } : stored;
  }
  return {
    name: `${key.partition}/${key.id}`,
    kind: 'records',
    async compare() {
      const there = await store.get(key);
      if (!there) return 'missing';
      return isDeepStrictEqual(asCopied(there.value), asCopied(value)) ? 'same' : 'differs';
    },
    create: () => store.put(key, asCopied(value), undefined),
  };
}
