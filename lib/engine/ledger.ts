import { SECOND } from '../model/clock.js';
import { once } from '../model/collections.js';
import type { ObjectRef } from '../model/objects.js';
import type { Holdings, LedgerEntry, Outcome } from '../model/plan.js';
import type { Store } from '../model/ports.js';
import { Records } from './records.js';

/** The longest deadline that a cloud request may have, plus time for the cloud to show the result. */
const IN_FLIGHT_MS = 90 * SECOND;

export interface LedgerRecord {
  owner: ObjectRef;
  holdings: Holdings;
  /** The owner was last seen with `outrigger/ignore`, so its resources do not become orphans with it. */
  ignored?: true;
}

/** What we created or adopted. It is filed under the cluster's UID, so it outlives the cluster's name. */
export class Ledger {
  readonly #records: Records<LedgerRecord>;
  /** Read once per pass, then kept current by our own writes. */
  readonly all: () => Promise<Map<string, LedgerRecord>>;

  constructor(store: Store, clusterUid: string) {
    this.#records = new Records(store, `ledger/${clusterUid}`);
    this.all = once(() => this.#records.all());
  }

  async holdings(owner: ObjectRef): Promise<Holdings> {
    return (await this.all()).get(owner.uid)?.holdings ?? {};
  }

  /** Notes a create before it is sent. If an earlier one may still be in flight, resolves to its end instead. */
  async intend(owner: ObjectRef, slot: string, kind: string, now: number): Promise<number | undefined> {
    let busyUntil: number | undefined;
    await this.#edit(owner, (holdings) => {
      const { id, inFlightUntil: until = 0 } = holdings[slot] ?? {};
      // An entry with an ID is only on hold: no create of it is in flight.
      busyUntil = id === undefined && until > now ? until : undefined;
      if (!busyUntil) holdings[slot] = { kind, origin: 'created', at: now, inFlightUntil: now + IN_FLIGHT_MS };
    });
    return busyUntil;
  }

  /** The create was answered: with an ID, or with a refusal. */
  async resolve(owner: ObjectRef, slot: string, id: string | undefined): Promise<void> {
    await this.#edit(owner, (holdings) => {
      const entry = holdings[slot];
      if (entry && id !== undefined) holdings[slot] = { kind: entry.kind, origin: entry.origin, at: entry.at, id };
      else delete holdings[slot];
    });
  }

  /** Keeps all of the owner's entries, and so its finalizer, for as long as an unanswered write may still land. */
  async hold(owner: ObjectRef, now: number): Promise<void> {
    await this.#edit(owner, (holdings) => {
      for (const [slot, entry] of Object.entries(holdings))
        if (entry.id !== undefined) holdings[slot] = { ...entry, inFlightUntil: now + IN_FLIGHT_MS };
    });
  }

  /** Brings the owner's entries in line with what the planner saw. */
  async reconcile({ owner, claims = [], vacated = [], forget }: Outcome, now: number): Promise<void> {
    if (forget && (await this.inFlightUntil(owner)) <= now) return this.forget(owner);
    const known = await this.holdings(owner);
    const fresh = claims.filter(({ slot, id }) => known[slot]?.id !== id);
    const stale = vacated.filter((slot) => slot in known && (known[slot]?.inFlightUntil ?? 0) <= now);
    if (fresh.length + stale.length === 0) return;
    await this.#edit(owner, (holdings) => {
      for (const slot of stale)
        if (holdings[slot]?.id === known[slot]?.id && holdings[slot]?.at === known[slot]?.at) delete holdings[slot];
      for (const { slot, kind, id } of fresh) {
        const intended = holdings[slot] !== undefined && holdings[slot].id === undefined;
        const inFlightUntil = intended ? undefined : holdings[slot]?.inFlightUntil;
        holdings[slot] = { kind, id, origin: intended ? 'created' : 'adopted', at: now, inFlightUntil };
      }
    });
  }

  /** The time until which a write for this owner may still take effect. */
  async inFlightUntil(owner: ObjectRef): Promise<number> {
    const entries = Object.values((await this.#records.get(owner.uid))?.holdings ?? {});
    return Math.max(0, ...entries.map((entry) => entry.inFlightUntil ?? 0));
  }

  async noteIgnored(owner: ObjectRef, isIgnored: boolean): Promise<void> {
    const ignored = isIgnored || undefined;
    const known = (await this.all()).get(owner.uid);
    if (!known || known.ignored === ignored) return;
    await this.#records.update((current) => current && { ...current, ignored }, owner.uid);
    known.ignored = ignored;
  }

  async forget(owner: ObjectRef): Promise<void> {
    await this.#records.update(() => undefined, owner.uid);
    (await this.all()).delete(owner.uid);
  }

  async #edit(owner: ObjectRef, change: (holdings: Record<string, LedgerEntry>) => void): Promise<void> {
    const record = await this.#records.update((current) => {
      const holdings = { ...current?.holdings };
      change(holdings);
      return Object.keys(holdings).length > 0 ? { ...current, owner, holdings } : undefined;
    }, owner.uid);
    const all = await this.all();
    if (record) all.set(owner.uid, record);
    else all.delete(owner.uid);
  }
}
