import type { Activity } from '../../lib/model/activity.js';
import { MINUTE } from '../../lib/model/clock.js';
import type { ReconcileRequest } from '../../lib/model/work-queue.js';
import type { Queue, RecordKey, Secrets, Store } from '../../lib/model/ports.js';
import { recordText } from '../../lib/model/record-size.js';
import { engineFor } from '../../lib/runtime/engine.js';
import { reconcileHandler } from '../../lib/runtime/handlers/reconcile.js';
import { sweepHandler } from '../../lib/runtime/handlers/sweep.js';
import { webhookHandler } from '../../lib/runtime/handlers/webhook.js';
import { registeredClusters } from '../../lib/runtime/registered.js';
import { type Instance, type Peer, simulation } from './simulation.js';

export const INVOCATION_MS = 2 * MINUTE;
const REDELIVERY_MS = 3 * MINUTE;

/** The store's contents, by `<partition> <id>`. */
export class Table {
  readonly rows = new Map<string, { revision: string; json: string }>();
  private writes = 0;

  read(name: string) {
    const row = this.rows.get(name);
    return row && { id: name.slice(name.indexOf(' ') + 1), revision: row.revision, value: JSON.parse(row.json) };
  }

  list(prefix: string) {
    const names = [...this.rows.keys()].filter((name) => name.startsWith(prefix));
    return names.toSorted().map((name) => this.read(name)!);
  }

  write(name: string, json: string | undefined, revision?: string): boolean {
    if (this.rows.get(name)?.revision !== revision) return false;
    if (json === undefined) this.rows.delete(name);
    else this.rows.set(name, { revision: String(++this.writes), json });
    return true;
  }

  wipeMemory(): void {
    for (const name of this.rows.keys()) if (!name.startsWith('registry ')) this.rows.delete(name);
  }
}

function call<Result>(peer: Peer, label: string, isWrite: boolean, execute: () => Result): Promise<Result> {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error(`The ${peer} failed`));
    simulation.send({ peer, label, isWrite, execute, answer: resolve, refuse: fail, cut: fail });
  });
}

function storeOver(table: Table): Store {
  const nameOf = ({ partition, id }: RecordKey) => `${partition} ${id}`;
  const write = (key: RecordKey, json: string | undefined, revision: string | undefined) =>
    call('store', `${json ? 'put' : 'delete'} ${nameOf(key)}`, true, () => table.write(nameOf(key), json, revision));
  return {
    get: (key) => call('store', `get ${nameOf(key)}`, false, () => table.read(nameOf(key))),
    list: (partition, id) => call('store', `list ${partition} ${id}`, false, () => table.list(`${partition} ${id}`)),
    put: async (key, value, revision) => write(key, recordText(key, value), revision),
    delete: (key, revision) => write(key, undefined, revision),
  };
}

interface Worker extends Instance {
  isBusy: boolean;
  reconcile: ReturnType<typeof reconcileHandler>;
}

/** Plays Lambda, SQS and DynamoDB to the real handlers. */
export class Platform {
  /** How many passes may run at once. A frozen one does not count. */
  concurrency = 1;
  /** One delay for each copy of a hint that arrives. */
  deliveries = (): number[] => [0];
  private waiting: { hint: ReconcileRequest; dueAt: number }[] = [];
  private readonly workers: Worker[] = [];
  private readonly ports;

  constructor(
    table: Table,
    private readonly secrets: Secrets,
    report: (activity: Activity) => void,
    private readonly workerPrefix: string,
  ) {
    const queue: Queue = {
      send: (hints, delayMs = 0) =>
        call('queue', `send ${hints.map(({ lane }) => lane).join()}`, true, () => this.enqueue(hints, delayMs)),
    };
    this.ports = { store: storeOver(table), queue, clock: simulation, report };
  }

  /** Infinity if no hint waits, or no worker may take one. */
  get nextDeliveryAt(): number {
    const active = this.workers.filter((each) => each.isBusy && !each.isDead && each.frozenUntil <= simulation.time);
    return active.length < this.concurrency ? Math.min(...this.waiting.map(({ dueAt }) => dueAt)) : Infinity;
  }

  /** Invokes a worker with the due hints of one lane. */
  deliver(): Promise<void> {
    const due = this.waiting.filter(({ dueAt }) => dueAt <= simulation.time);
    const batch = due.filter(({ hint }) => hint.lane === due[0]!.hint.lane);
    for (const message of batch) message.dueAt = simulation.time + REDELIVERY_MS;
    const worker = this.workers.find((each) => !each.isBusy && each.frozenUntil === 0) ?? this.startWorker();
    Object.assign(worker, { isBusy: true, invokedAt: ++simulation.time, observedAt: undefined });
    const Records = batch.map(({ hint }, index) => ({ messageId: String(index), body: JSON.stringify(hint) }));
    return simulation.resume(worker, async () => {
      const result = await worker.reconcile({ Records }, { getRemainingTimeInMillis: () => INVOCATION_MS });
      const failed = result.batchItemFailures.map(({ itemIdentifier }) => batch[Number(itemIdentifier)]);
      this.waiting = this.waiting.filter((message) => !batch.includes(message) || failed.includes(message));
      worker.isBusy = false;
    });
  }

  webhook(event: Parameters<ReturnType<typeof webhookHandler>>[0]): Promise<void> {
    return simulation.resume(instance('webhook'), () => webhookHandler(this.ports)(event));
  }

  sweep(): Promise<void> {
    // Lambda would record the failure, and the next minute brings another sweep.
    return simulation.resume(instance('sweep'), () => sweepHandler(this.ports, () => {})().catch(() => {}));
  }

  private enqueue(hints: ReconcileRequest[], delayMs: number): void {
    for (const hint of hints) {
      // A queue may be late. This one is, with a hint that keeps coming back, which spares a poll every second.
      const dueAt = simulation.time + Math.max(delayMs, delayMs && simulation.time - hint.at);
      for (const lateMs of this.deliveries()) this.waiting.push({ hint, dueAt: dueAt + lateMs });
    }
  }

  private startWorker(): Worker {
    const name = `${this.workerPrefix}-${this.workers.length + 1}`;
    const directory = registeredClusters({ store: this.ports.store, secrets: this.secrets }, simulation);
    const engine = engineFor(directory, this.ports, { self: name, isGone: () => false });
    const worker = { ...instance(name), isBusy: false, reconcile: reconcileHandler(engine) };
    this.workers.push(worker);
    return worker;
  }
}

function instance(name: string): Instance {
  return { name, isDead: false, frozenUntil: 0, invokedAt: simulation.time };
}
