import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { DAY, type HistoryEntry } from '../../model/history.js';
import type { Store } from '../../model/ports.js';
import { pagesOf } from '../../model/record-size.js';
import { Records, seal } from './records.js';

const PAGE_BYTES = 100_000;
const CONCURRENT_CALLS = 8;

export interface HistoryPage {
  /** It begins with the UTC day, so one day's pages can be listed. */
  id: string;
  entries: HistoryEntry[];
}

export function historyPages(entries: HistoryEntry[], now: number): HistoryPage[] {
  const batch = `${new Date(now).toISOString().replaceAll(':', '')}-${randomUUID().slice(0, 8)}`;
  return pagesOf(entries, PAGE_BYTES).map((some, index) => ({ id: `${batch}-${index}`, entries: some }));
}

/** When the last of a day's entries becomes too old. */
export function expiryOf(day: string, retentionMs: number): number {
  return Date.parse(day) + DAY + retentionMs;
}

export function dayOf({ id }: Pick<HistoryPage, 'id'>): string {
  return id.slice(0, 'YYYY-MM-DD'.length);
}

/** One cluster's pages of past writes. They have their own partition, so that no reconcile has to list past them. */
export class HistoryStore {
  readonly #store: Store;
  readonly #partition: string;
  /** The days that may have pages, oldest first. */
  readonly #days: Records<string[]>;

  constructor(store: Store, cluster: string) {
    this.#store = store;
    this.#partition = `history/${cluster}`;
    this.#days = new Records(store, this.#partition, 'days');
  }

  async days(): Promise<string[]> {
    return (await this.#days.get()) ?? [];
  }

  /** To be called before a day's first page is saved, so that no page is ever out of reach. Resolves to all days. */
  addDay(day: string): Promise<string[]> {
    return this.#days.update((days = []) => [...new Set([...days, day])].toSorted());
  }

  /** Safe to repeat after a lost reply. */
  async save({ id, entries }: HistoryPage): Promise<void> {
    await this.#store.put({ partition: this.#partition, id }, seal(entries), undefined);
  }

  /** Oldest first. `unreadable` counts the pages that are damaged, or are a later release's. */
  async since(start: number): Promise<{ entries: HistoryEntry[]; unreadable: number }> {
    const days = (await this.days()).filter((day) => expiryOf(day, 0) > start);
    const byDay = await pLimit(CONCURRENT_CALLS).map(days, (day) =>
      new Records<HistoryEntry[]>(this.#store, this.#partition, day).each(),
    );
    const pages = byDay.flatMap((some) => [...some.values()]);
    const entries = pages.flatMap((page) => page ?? []).filter(({ at }) => Date.parse(at) >= start);
    return {
      entries: entries.toSorted((left, right) => Date.parse(left.at) - Date.parse(right.at)),
      unreadable: pages.filter((page) => !page).length,
    };
  }

  /** Deletes up to `most` of a day's pages. Resolves to the days that are left. */
  async trimDay(day: string, most: number): Promise<string[]> {
    const isGone = await this.#delete(day, most);
    const left = await this.#days.update((days = []) => {
      const kept = days.filter((each) => !isGone || each !== day);
      return kept.length > 0 ? kept : undefined;
    });
    return left ?? [];
  }

  async clear(): Promise<void> {
    await this.#delete('', Infinity);
  }

  async #delete(prefix: string, most: number): Promise<boolean> {
    const records = await this.#store.list(this.#partition, prefix);
    await pLimit(CONCURRENT_CALLS).map(records.slice(0, most), ({ id, revision }) =>
      this.#store.delete({ partition: this.#partition, id }, revision),
    );
    return records.length <= most;
  }
}
