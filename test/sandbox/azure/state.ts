import { randomUUID } from 'node:crypto';
import type { Clock } from '../../../lib/model/clock.js';

/** A resource as JSON. The simulator takes whatever a client sends, so its shape is checked at run time. */
export type Doc = ReturnType<typeof JSON.parse>;

export interface Operation {
  id: string;
  resource: string;
  endsAt: number;
  status: 'InProgress' | 'Succeeded' | 'Failed' | 'Canceled';
  deletes: boolean;
  error?: { code: string; message: string };
  /** What its success does to the resource. */
  finish?: () => unknown;
  /** What a failure leaves. Azure does not say which it does, so it may be any. */
  leaves?: 'the new fields, without effect' | 'the old fields' | 'the new fields, in effect';
}

export const lower = (text: string | undefined) => text?.toLowerCase() ?? '';
export const parentOf = (id: string, segments = 2) => id.split('/').slice(0, -segments).join('/');
export const nameOf = (id: string) => id.split('/').at(-1)!;
export const copy = (doc: Doc): Doc => JSON.parse(JSON.stringify(doc));

/** Such as `loadbalancers` or `virtualmachinescalesets/virtualmachines`. */
export function typeOf(id: string): string {
  return lower(id)
    .split('/')
    .slice(7)
    .filter((_, index) => index % 2 === 0)
    .join('/');
}

export class State {
  readonly operations = new Map<string, Operation>();
  /** The lower-case IDs of machines whose power-off never ends. */
  readonly neverStopping = new Set<string>();
  /** What is in effect of a resource whose last write has not succeeded, by lower-case ID. */
  private readonly before = new Map<string, Doc>();
  private readonly docs = new Map<string, Doc>();
  private readonly running = new Map<string, Operation>();
  private serial = 0;

  constructor(readonly clock: Pick<Clock, 'now'>) {}

  get(id: string | undefined): Doc {
    return this.docs.get(lower(id));
  }

  all(...types: string[]): Doc[] {
    return [...this.docs.values()].filter(({ id }) => types.includes(typeOf(id)));
  }

  /** The versions of a resource that have an effect: both while a write runs, and the old one if that fails. */
  inEffect(doc: Doc): Doc[] {
    const old = this.before.size > 0 ? this.before.get(lower(doc.id)) : undefined;
    return !old ? [doc] : this.isBusy(doc.id) ? [doc, old] : [old];
  }

  /** To be called before a write that may fail. */
  remember(doc: Doc): void {
    if (!this.before.has(lower(doc.id))) this.before.set(lower(doc.id), copy(doc));
  }

  /** As an operation of someone else's leaves it. */
  fail(id: string): void {
    this.advance();
    this.get(id).properties.provisioningState = 'Failed';
    this.touch(id);
  }

  next(): number {
    return ++this.serial;
  }

  save(doc: Doc): void {
    this.docs.set(lower(doc.id), doc);
    this.touch(doc.id);
  }

  touch(id: string): void {
    const doc = this.get(id);
    if (doc) doc.etag = /Microsoft\.Compute/i.test(id) ? `"${this.next()}"` : `W/"${randomUUID()}"`;
  }

  remove(id: string): void {
    this.before.delete(lower(id));
    for (const { id: frontend } of this.get(id)?.properties.loadBalancerFrontendIpConfigurations ?? [])
      this.touch(parentOf(frontend));
    for (const key of this.docs.keys()) if (key === lower(id) || key.startsWith(`${lower(id)}/`)) this.docs.delete(key);
  }

  isBusy(id: string): boolean {
    return this.running.has(lower(id));
  }

  /** A later operation on a resource cancels the one that is running. */
  start(
    id: string,
    durationMs: number,
    outcome: Pick<Operation, 'deletes' | 'error' | 'leaves' | 'finish'>,
  ): Operation {
    const earlier = this.running.get(lower(id));
    const error = { code: 'CanceledAndSupersededDueToAnotherOperation', message: 'Operation was canceled.' };
    if (earlier) Object.assign(earlier, { status: 'Canceled', error });
    const operation: Operation = {
      id: randomUUID(),
      resource: id,
      endsAt: this.clock.now() + durationMs,
      status: 'InProgress',
      ...outcome,
    };
    this.operations.set(operation.id, operation);
    this.running.set(lower(id), operation);
    this.get(id).properties.provisioningState = outcome.deletes ? 'Deleting' : 'Updating';
    return operation;
  }

  /** Ends the operations that are due. */
  advance(): void {
    for (const [key, operation] of this.running) {
      if (operation.endsAt > this.clock.now()) continue;
      this.running.delete(key);
      operation.status = operation.error ? 'Failed' : 'Succeeded';
      const old = this.before.get(key);
      if (old && operation.error && operation.leaves === 'the old fields' && this.get(key)) this.docs.set(key, old);
      if (!operation.error || operation.leaves !== 'the new fields, without effect') this.before.delete(key);
      const doc = this.get(key);
      if (doc) doc.properties.provisioningState = operation.status;
      if (doc && !operation.error) operation.finish?.();
      if (operation.deletes && !operation.error) this.remove(key);
      else this.touch(key);
      if (doc && typeOf(key) === 'publicipaddresses' && !operation.error)
        doc.properties.ipAddress ??= this.publicAddress(doc);
    }
  }

  private publicAddress({ properties }: Doc): string {
    const number = this.next();
    return properties.publicIPAddressVersion === 'IPv6'
      ? `2001:db8:ff::${number.toString(16)}`
      : `198.18.${number >> 8}.${number & 255}`;
  }
}
