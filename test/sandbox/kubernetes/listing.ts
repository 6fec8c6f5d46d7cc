import { randomUUID } from 'node:crypto';
import type { Clock } from '../../../lib/model/clock.js';
import { isObject } from '../json.js';
import type { ApiObject, Resource } from './resource.js';
import { badRequest, failure } from './status.js';
import type { Store, Target } from './store.js';

/** How long etcd is sure to keep the revision behind a continue token. */
const COMPACTION_MS = 5 * 60_000;

type Filter = (object: ApiObject) => boolean;

/** The pages of one list all come from the moment of the first. */
interface Snapshot {
  remaining: ApiObject[];
  resourceVersion: string;
  takenAt: number;
}

export class Lister {
  private readonly continuations = new Map<string, Snapshot>();

  constructor(
    private readonly store: Store,
    private readonly clock: Pick<Clock, 'now'>,
  ) {}

  list(target: Target, query: URLSearchParams): object {
    const { kind, apiVersion } = target.resource;
    const limit = Number(query.get('limit') ?? 0);
    if (!Number.isInteger(limit)) throw badRequest('limit must be an integer');

    const token = query.get('continue');
    const snapshot = token ? this.resume(token) : this.take(target);
    const filters = [...fieldFilters(target.resource, query), ...labelFilters(query)];
    const matching = snapshot.remaining.filter((object) => filters.every((filter) => filter(object)));
    const items = limit > 0 ? matching.slice(0, limit) : matching;
    const next = items.length < matching.length ? randomUUID() : undefined;
    if (next) this.continuations.set(next, { ...snapshot, remaining: matching.slice(limit) });
    return {
      kind: `${kind}List`,
      apiVersion,
      metadata: { resourceVersion: snapshot.resourceVersion, continue: next },
      items,
    };
  }

  private take(target: Target): Snapshot {
    return {
      remaining: this.store.list(target),
      resourceVersion: String(this.store.revision),
      takenAt: this.clock.now(),
    };
  }

  private resume(token: string): Snapshot {
    const snapshot = this.continuations.get(token);
    if (!snapshot) throw badRequest('invalid continue token');
    if (this.clock.now() - snapshot.takenAt > COMPACTION_MS) {
      throw failure(410, 'Expired', 'The provided continue parameter is too old to display a consistent list result.');
    }
    return snapshot;
  }
}

const termsOf = (selector: string | null) => (selector ? selector.split(/,(?![^(]*\))/) : []);

function fieldFilters({ selectableFields = [] }: Resource, query: URLSearchParams): Filter[] {
  return termsOf(query.get('fieldSelector')).map((term) => {
    const [, field = term, operator, wanted] = /^([\w.]+)(!=|==?)(.*)$/.exec(term) ?? [];
    if (!operator || !['metadata.name', 'metadata.namespace', ...selectableFields].includes(field)) {
      throw badRequest(`field label not supported: ${field}`);
    }
    return (object) => {
      const value = field.split('.').reduce<unknown>((at, key) => (isObject(at) ? at[key] : undefined), object);
      return ((value ?? '') === wanted) === (operator !== '!=');
    };
  });
}

function labelFilters(query: URLSearchParams): Filter[] {
  return termsOf(query.get('labelSelector')).map((term) => {
    const [, setKey, values] = /^([\w./-]+) in \(([\w.,-]+)\)$/.exec(term.trim()) ?? [];
    if (setKey && values) return ({ metadata: { labels = {} } }) => values.split(',').includes(labels[setKey] ?? '');
    const [, negated, key, operator, wanted] = /^(!?)([\w./-]+)(?:(!=|==?)([\w.-]*))?$/.exec(term.trim()) ?? [];
    if (!key) throw badRequest(`the sandbox simulates only equality, existence and "in" selectors, not "${term}"`);
    return ({ metadata: { labels = {} } }) =>
      operator ? (labels[key] === wanted) === (operator !== '!=') : key in labels === !negated;
  });
}
