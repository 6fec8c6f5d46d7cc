import { HistoryStore } from '../engine/state/history.js';
import type { HistoryEntry } from '../model/history.js';
import { type ObjectRef, qualifiedName } from '../model/objects.js';
import type { Store } from '../model/ports.js';

export interface HistoryQuery {
  start: number;
  /** By name, so that it covers an object that is gone, and each that has had the name. */
  object?: Pick<ObjectRef, 'kind' | 'namespace' | 'name'>;
}

export interface HistoryReport {
  cluster: string;
  changes: HistoryEntry[];
  /** How many stored pages could not be read. Missing if none. */
  unreadable?: number;
}

export async function clusterHistory(
  store: Store,
  cluster: string,
  { start, object }: HistoryQuery,
): Promise<HistoryReport> {
  const { entries, unreadable } = await new HistoryStore(store, cluster).since(start);
  const concerns = ({ owners, resource }: HistoryEntry): boolean =>
    !object ||
    [...owners, resource].some((each) => each.kind === object.kind && qualifiedName(each) === qualifiedName(object));
  return { cluster, changes: entries.filter(concerns), unreadable: unreadable || undefined };
}
