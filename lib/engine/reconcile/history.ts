import type { Reporter } from '../../model/activity.js';
import { type Clock, SECOND } from '../../model/clock.js';
import type { Cluster } from '../../model/cluster.js';
import { failedAs, messageOf, RequestError } from '../../model/errors.js';
import { type HistoryEntry, retentionOf } from '../../model/history.js';
import { PERMIT_EXPIRED } from '../../model/permit.js';
import { type ChangeSummary, summarize } from '../../model/plan.js';
import type { Store } from '../../model/ports.js';
import { abridged } from '../../model/text.js';
import { dayOf, expiryOf, type HistoryPage, historyPages, HistoryStore } from '../state/history.js';
import { type Handover, StateStore } from '../state/store.js';
import { within } from './within.js';

/** How long a reconcile that has done its work waits for the state store to take the history. */
const PATIENCE_MS = 2 * SECOND;
const MOST_DELETED = 100;
const MOST_DIFF_LINES = 100;
const LONGEST_DIFF_LINE = 500;

/** Records one reconcile's writes beside the work, so that no write waits for it. Nothing here throws. */
export class HistoryRecorder {
  readonly #store: HistoryStore;
  readonly #workQueues: StateStore['workQueues'];
  readonly #cluster: Cluster;
  readonly #clock: Clock;
  readonly #report: Reporter;
  readonly #entries: HistoryEntry[] = [];
  readonly #unsaved: HistoryPage[] = [];
  #saving: Promise<void> | undefined;
  /** Undefined until it has been read. */
  #days: string[] | undefined;

  constructor({ store, clock, report }: { store: Store; clock: Clock; report: Reporter }, cluster: Cluster) {
    this.#store = new HistoryStore(store, cluster.name);
    this.#workQueues = new StateStore(store, cluster.name).workQueues;
    this.#cluster = cluster;
    this.#clock = clock;
    this.#report = report;
  }

  made(change: ChangeSummary, controller: string, requestId: string | undefined): void {
    this.#add(change, { controller, outcome: 'made', requestId });
  }

  failed(change: ChangeSummary, controller: string, error: unknown, requestId: string | undefined): void {
    const failure = error instanceof RequestError ? error.failure : undefined;
    // Nothing was sent, unless the permit ran out after an earlier request of the change was answered.
    if (failure?.code === PERMIT_EXPIRED && requestId === undefined) return;
    this.#add(change, {
      controller,
      outcome: isUnanswered(error) ? 'unknown' : 'failed',
      error: abridged(messageOf(error)),
      requestId: failure?.requestId ?? requestId,
    });
  }

  /** Starts to save what has been noted. What fails is tried again by the next call. */
  flush(): void {
    this.#saving ??= this.#saveAll()
      .catch(() => undefined)
      .finally(() => (this.#saving = undefined));
  }

  /** Saves the rest. With `handover`, it also deletes what is too old, at no cost while nothing is. */
  async close(handover?: Pick<Handover, 'oldestHistoryDay'>): Promise<void> {
    try {
      await within(PATIENCE_MS, 'the state store answers too slowly', this.#finish(handover));
    } catch (error) {
      const isLost = this.#entries.length + this.#unsaved.length > 0;
      const what = isLost ? 'Some writes may be missing from the history' : 'Old history is not deleted yet';
      this.#report({ type: 'warning', cluster: this.#cluster.name, message: `${what}: ${messageOf(error)}` });
    }
  }

  #add(change: ChangeSummary, result: Omit<HistoryEntry, keyof ChangeSummary | 'at'>): void {
    if (retentionOf(this.#cluster.settings) === 0) return;
    const at = new Date(this.#clock.now()).toISOString();
    this.#entries.push({ at, ...summarize({ ...change, diff: shortened(change.diff) }), ...result });
  }

  async #saveAll(): Promise<void> {
    for (;;) {
      this.#unsaved.push(...historyPages(this.#entries.splice(0), this.#clock.now()));
      const [page] = this.#unsaved;
      if (!page) return;
      if (!this.#days?.includes(dayOf(page))) this.#days = await this.#store.addDay(dayOf(page));
      await this.#store.save(page);
      this.#unsaved.shift();
    }
  }

  async #finish(handover: Pick<Handover, 'oldestHistoryDay'> | undefined): Promise<void> {
    await this.#saving;
    await this.#saveAll();
    if (!handover) return this.#leaveToWorkQueues();
    const isExpired = (day: string | undefined): day is string =>
      day !== undefined && expiryOf(day, retentionOf(this.#cluster.settings)) <= this.#clock.now();
    if (!this.#days && !isExpired(handover.oldestHistoryDay)) return;
    const [oldest] = this.#days ?? (await this.#store.days());
    handover.oldestHistoryDay = oldest;
    if (isExpired(oldest)) [handover.oldestHistoryDay] = await this.#store.trimDay(oldest, MOST_DELETED);
  }

  /** A cleanup has no successor, and idle reconciles look only for the history that they know of. */
  async #leaveToWorkQueues(): Promise<void> {
    const [oldestHistoryDay] = this.#days ?? [];
    if (oldestHistoryDay === undefined) return;
    for (const name of (await this.#workQueues.all()).keys())
      await this.#workQueues.update(
        (record) => (record?.progress ? { ...record, progress: { ...record.progress, oldestHistoryDay } } : record),
        name,
      );
  }
}

/** The API server's client does not say whether a broken connection had been made. */
function isUnanswered(error: unknown): boolean {
  if (!(error instanceof RequestError)) return false;
  const { mayBeInFlight, fromApiServer, status } = error.failure;
  return mayBeInFlight === true || (fromApiServer === true && status === undefined && failedAs(error, 'transient'));
}

function shortened(diff: string[] = []): string[] {
  const rest = diff.length > MOST_DIFF_LINES ? [`~ and ${diff.length - MOST_DIFF_LINES} more`] : [];
  return [...diff.slice(0, MOST_DIFF_LINES).map((line) => abridged(line, LONGEST_DIFF_LINE)), ...rest];
}
