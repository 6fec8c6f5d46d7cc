import type { ObjectRef } from '../../../../model/objects.js';
import type { CloudChange } from '../../../../model/plan.js';
import type { Call } from '../../session.js';
import type { Provisioned } from './resources.js';

/** One write, before it is given its owner. */
export interface Step extends Pick<
  CloudChange<Call>,
  'action' | 'resource' | 'reason' | 'diff' | 'operation' | 'once' | 'notes' | 'effects' | 'independent'
> {
  /** What an invalid Service may still do. Steps that close come before all others. */
  purpose?: 'closes' | 'follows-nodes';
  /** It also lets in clients that were kept out, so it waits until the Service is valid. */
  opens?: boolean;
  /** It changes no setting, and only has this part set up again. */
  repairs?: Provisioned;
}

/** Stands for the ID of something that an earlier step creates. A step that has it is only displayed. */
export const NOT_YET = 'not-yet-created';

export type Named = Pick<Provisioned, 'id' | 'name'>;

/** One kind of Octavia resource, and the three writes that it takes. */
export class Collection {
  readonly kind: string;
  readonly #key: string;
  readonly #path: string;

  /** `key` wraps its bodies. */
  constructor(kind: string, key: string, parentPath = '') {
    this.kind = kind;
    this.#key = key;
    this.#path = `/lbaas${parentPath}/${key}s`;
  }

  create(name: string, fields: object, reason: string): Step {
    const operation: Call = { service: 'Octavia', method: 'POST', path: this.#path, body: { [this.#key]: fields } };
    return { action: 'create', resource: { kind: this.kind, name }, reason, operation };
  }

  update(item: Named, fields: object, reason: string, diff?: string[]): Step {
    return { action: 'update', ...this.#on(item, 'PUT', { [this.#key]: fields }), reason, diff };
  }

  delete(item: Named, reason: string): Step {
    return { action: 'delete', ...this.#on(item, 'DELETE'), reason };
  }

  /** Nothing for a part that is ACTIVE. */
  repair(item: Provisioned, fields: object = { name: item.name }): Step[] {
    if (item.provisioning_status === 'ACTIVE') return [];
    return [{ ...this.update(item, fields, `it is in ${item.provisioning_status}`), repairs: item }];
  }

  /** For a part that OVN never made. An update would report it ACTIVE without making it. */
  discard(item: Provisioned): Step {
    return { ...this.delete(item, `it is in ${item.provisioning_status}, and is made again`), repairs: item };
  }

  #on({ id, name }: Named, method: Call['method'], body?: object): Pick<Step, 'resource' | 'operation'> {
    const operation: Call = { service: 'Octavia', method, path: `${this.#path}/${encodeURIComponent(id)}`, body };
    return { resource: { kind: this.kind, name: name || id, id }, operation };
  }
}

export const LOAD_BALANCERS = new Collection('load balancer', 'loadbalancer');
export const LISTENERS = new Collection('listener', 'listener');
export const POOLS = new Collection('pool', 'pool');
export const MONITORS = new Collection('health monitor', 'healthmonitor');

export function asChange(
  { purpose: _purpose, opens: _opens, repairs: _repairs, ...step }: Step,
  owner: ObjectRef,
): CloudChange<Call> {
  return { ...step, target: 'cloud', owners: [owner] };
}

export function describeStep({ action, resource }: Step): string {
  return `${action} ${resource.kind} ${resource.name}`;
}

export function listDiff(label: string, before: string[], after: string[]): string[] {
  const [had, has] = [new Set(before), new Set(after)];
  return [
    ...before.filter((item) => !has.has(item)).map((item) => `- ${label} ${item}`),
    ...after.filter((item) => !had.has(item)).map((item) => `+ ${label} ${item}`),
  ];
}

/** The update that sets those of `wanted` that differ. An undefined value is not managed. */
export function settingSteps(collection: Collection, item: Named, wanted: Record<string, unknown>): Step[] {
  const shown = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value ?? null));
  const current = (key: string): string => shown(Reflect.get(item, key));
  const changed = Object.entries(wanted).filter(([key, value]) => value !== undefined && shown(value) !== current(key));
  if (changed.length === 0) return [];
  const diff = changed.map(([key, value]) => `~ ${key} ${current(key)} to ${shown(value)}`);
  return [collection.update(item, Object.fromEntries(changed), "its settings differ from the Service's", diff)];
}
