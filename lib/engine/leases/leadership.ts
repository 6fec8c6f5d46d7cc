import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import type { Reporter } from '../../model/activity.js';
import { type Clock, MINUTE, SECOND } from '../../model/clock.js';
import type { Cluster, ClusterStatus } from '../../model/cluster.js';
import { failedAs } from '../../model/errors.js';
import { type Lease, microTime, qualifiedName } from '../../model/objects.js';
import { PRODUCT } from '../../model/version.js';
import type { LeaseRecord } from '../state/store.js';
import { once } from '../../model/collections.js';
import type { Heartbeat, LeaseName, Processes } from '../../model/ports.js';
import type { Records } from '../state/records.js';

const DURATION_MS = 15 * SECOND;
/** No write starts on a renewal older than this, so each has at least 10 s of Lease ahead of it. */
const RENEW_AFTER_MS = 5 * SECOND;
/** In standby, how long we keep the Lease before leaving a gap for the in-cluster controller. */
const TENURE_MS = 3 * MINUTE;
const MAX_RACES = 5;

/** What makes us and any other holder of one Lease a single writer. It lives for one reconcile. */
export interface Leadership {
  /** Why we may not write, as far as this reconcile has seen. Once set, it holds for the rest of the reconcile. */
  readonly refusal: ClusterStatus | undefined;
  /** Enough of the Lease is left to start a write. */
  readonly isFresh: boolean;
  /** Reads the Lease without taking it, once. */
  look(): Promise<unknown>;
  /** Takes or renews the Lease if that is due. Afterwards, we hold it, unless `refusal` is set or our lock is in doubt. */
  hold(): Promise<void>;
  /** Renews the Lease for as long as a write takes. */
  keepDuring<Result>(write: () => Promise<Result>, onFailure: (error: unknown) => void): Promise<Result>;
}

export interface LeaseTerms {
  lease: LeaseName;
  record: Records<LeaseRecord>;
  /** The Lease is the in-cluster controller's: it must exist, and we leave gaps in which that can take it back. */
  isStandby: boolean;
}

export function newLeaseIdentity(): string {
  return `${PRODUCT}_${randomUUID()}`;
}

/** Without the API server nobody can hold a Lease, so its job stays with whoever last had it. */
export class LastKnownLeadership implements Leadership {
  readonly isFresh = true;
  readonly look: () => Promise<void>;
  refusal: ClusterStatus | undefined = { state: 'standing-by', message: 'Outrigger was last seen standing by.' };

  constructor(read: () => Promise<Pick<LeaseRecord, 'standingBy'> | undefined>) {
    this.look = once(async () => {
      if ((await read())?.standingBy === false) this.refusal = undefined;
    });
  }

  hold(): Promise<void> {
    return this.look();
  }

  keepDuring<Result>(write: () => Promise<Result>): Promise<Result> {
    return write();
  }
}

export class LeaseLeadership implements Leadership {
  readonly look = once(() => this.#read());
  readonly #cluster: Cluster;
  readonly #terms: LeaseTerms;
  readonly #clock: Clock;
  readonly #report: Reporter;
  readonly #heartbeat: Heartbeat | undefined;
  readonly #inTurn = pLimit(1);
  #renewedAt = -Infinity;
  #refusal: ClusterStatus | undefined;
  #writesInFlight = 0;
  #renewal: NodeJS.Timeout | undefined;

  constructor(
    cluster: Cluster,
    terms: LeaseTerms,
    { clock, report, processes }: { clock: Clock; report: Reporter; processes: Processes },
  ) {
    this.#cluster = cluster;
    this.#terms = terms;
    this.#clock = clock;
    this.#report = report;
    this.#heartbeat = processes.heartbeat;
  }

  get refusal(): ClusterStatus | undefined {
    return this.#refusal;
  }

  get isFresh(): boolean {
    return this.#clock.now() - this.#renewedAt < 2 * RENEW_AFTER_MS;
  }

  async keepDuring<Result>(write: () => Promise<Result>, onFailure: (error: unknown) => void): Promise<Result> {
    const renew = (): void => void this.hold().catch(onFailure);
    if (this.#writesInFlight++ === 0) this.#renewal = setInterval(renew, RENEW_AFTER_MS / 2).unref();
    try {
      return await write();
    } finally {
      if (--this.#writesInFlight === 0) clearInterval(this.#renewal);
    }
  }

  async #read(): Promise<{ lease: Lease | undefined; record: LeaseRecord }> {
    const lease = await this.#cluster.kubernetes.getLease(this.#terms.lease);
    const now = this.#clock.now();
    let refusal: ClusterStatus | undefined;
    const record = await this.#terms.record.update((current) => {
      const identity = current?.identity ?? newLeaseIdentity();
      const heldByOther = Boolean(lease?.spec?.holderIdentity) && lease?.spec?.holderIdentity !== identity;
      const other = lease && heldByOther ? sighting(lease, current?.other, now) : current?.other;
      refusal = this.#judge(lease, { identity, other }, now);
      return { identity, other, standingBy: refusal !== undefined && lease?.spec?.holderIdentity !== identity };
    });
    this.#refusal ??= refusal;
    return { lease, record };
  }

  hold(): Promise<void> {
    return this.#inTurn(async () => {
      for (let race = 1; !this.#refusal && this.#clock.now() - this.#renewedAt >= RENEW_AFTER_MS; race++) {
        try {
          return await this.#take();
        } catch (error) {
          if (!failedAs(error, 'conflict') || race === MAX_RACES) throw error;
        }
      }
    });
  }

  async #take(): Promise<void> {
    const { lease, record } = await this.#read();
    // Replicas share the identity, so the Lease itself would not stop one that has lost its lock.
    if (this.#refusal || this.#heartbeat?.isFresh === false) return;
    const now = this.#clock.now();
    const spec = lease?.spec ?? {};
    const ours = spec.holderIdentity === record.identity;
    const sameTenure = ours && now < gapEnd(lease, record);
    const next = {
      holderIdentity: record.identity,
      leaseDurationSeconds: DURATION_MS / SECOND,
      acquireTime: sameTenure ? spec.acquireTime : microTime(now),
      renewTime: microTime(now),
      leaseTransitions: (spec.leaseTransitions ?? 0) + (lease && !ours ? 1 : 0),
    };
    await this.#cluster.kubernetes.putLease(this.#terms.lease, next, lease);
    this.#renewedAt = now;
    const message = `Took the Lease ${qualifiedName(this.#terms.lease)} as ${record.identity}.`;
    if (!ours) this.#report({ type: 'info', cluster: this.#cluster.name, message });
  }

  #judge(lease: Lease | undefined, record: Omit<LeaseRecord, 'standingBy'>, now: number): ClusterStatus | undefined {
    const { isStandby } = this.#terms;
    const name = `the Lease ${qualifiedName(this.#terms.lease)}`;
    if (!lease) {
      if (!isStandby) return undefined;
      const message = `There is no sign of ${name}, so nothing proves that no other controller is at work. Give its name with --leader-elect-resource-name, or use --mode sole.`;
      return { state: 'standing-by', message };
    }
    const holder = lease.spec?.holderIdentity;
    if (holder === record.identity) {
      const until = gapEnd(lease, record);
      const heldFor = now - Date.parse(lease.spec?.acquireTime ?? '');
      if (!isStandby || heldFor < TENURE_MS || now >= until) return undefined;
      return {
        state: 'standing-by',
        message: `Letting ${name} lapse, so that the in-cluster controller can return.`,
        until,
      };
    }
    if (!holder || !record.other) return undefined;
    const until = record.other.since + record.other.durationMs;
    if (now >= until) return undefined;
    const message = `${holder} holds ${name}. Outrigger acts once it has gone unrenewed for ${record.other.durationMs / SECOND} s.`;
    return { state: 'standing-by', message, until, leaseVersion: record.other.version };
  }
}

/** Another holder's timestamps come from its own clock, so only a change in them means anything. */
function sighting({ spec = {} }: Lease, previous: LeaseRecord['other'], now: number): LeaseRecord['other'] {
  const version = `${spec.holderIdentity} ${spec.renewTime}`;
  const durationMs = spec.leaseDurationSeconds === undefined ? DURATION_MS : spec.leaseDurationSeconds * SECOND;
  return { version, durationMs, since: previous?.version === version ? Math.min(previous.since, now) : now };
}

/**
 * When a contender has had its chance at a Lease that we last renewed. It needs one retry to see our
 * last renewal and one to act on the lapse, and electors with long Leases retry more rarely.
 */
function gapEnd(lease: Lease | undefined, { other }: Pick<LeaseRecord, 'other'>): number {
  return Date.parse(lease?.spec?.renewTime ?? '') + DURATION_MS + Math.max(DURATION_MS, other?.durationMs ?? 0);
}
