import type { Clock } from '../../model/clock.js';
import type { Cluster, ClusterStatus } from '../../model/cluster.js';
import { once } from '../../model/collections.js';
import { basisOf } from '../../model/controller.js';
import { RequestError } from '../../model/errors.js';
import type { Brake } from '../../model/limits.js';
import type { ObjectRef } from '../../model/objects.js';
import { type Permit, PERMIT_EXPIRED, PERMIT_MS } from '../../model/permit.js';
import type { Change, Effect, Once, Plan } from '../../model/plan.js';
import type { Heartbeat } from '../../model/ports.js';
import type { ControllerRun } from '../controller-run.js';
import type { Leadership } from '../leases/leadership.js';
import type { OwnedResources } from '../state/owned-resources.js';
import type { StateStore } from '../state/store.js';
import type { ClusterView } from '../view.js';
import {
  decide,
  type Facts,
  isOutOfTime,
  mustRereadOwners,
  type Refusal,
  refusalOfAnyWrite,
  statusOf,
  type Stops,
  type Time,
} from './decide.js';
import { Denials } from './denials.js';
import type { PinCheck } from './pins.js';

/** What the guard takes from a controller's definition. */
export interface Policy {
  name: string;
  lease: 'upstream' | 'own';
  offlineEffects: readonly Effect[];
  ignoresLeaseOffline?: boolean;
  brake?: Brake;
}

export interface GuardParts {
  cluster: Cluster;
  clock: Clock;
  stateStore: StateStore;
  ownedResources: OwnedResources;
  view: ClusterView;
  pins: PinCheck;
  /** Of upstream's Lease, or of the named controller's own. It is asked once for each. */
  openLeadership: (controller: string | undefined) => Leadership;
  /** The API server is unreachable or failing, so the reconcile works from the state store. */
  isOffline: boolean;
  /** The end of the work queue's lock or of the invocation, whichever is first. */
  deadline: number;
  /** Aborted when the process is stopping. */
  signal?: AbortSignal;
  /** That of the process in whose name the lock is held. */
  heartbeat?: Heartbeat;
}

/** Gathers the facts for `decide`, and is the only maker of permits. It lives for one reconcile. */
export class Guard {
  readonly denials: Denials;
  readonly #parts: GuardParts;
  readonly #leaderships = new Map<string | undefined, Leadership>();
  readonly #leases: Permit['leases'];
  readonly #readPauseOnce = once(() => this.#readPause());
  #pause: Stops['pause'];

  constructor(parts: GuardParts) {
    const api = parts.cluster.kubernetes;
    this.#parts = parts;
    this.denials = new Denials(api);
    if (!parts.isOffline) this.#leases = { getLease: api.getLease.bind(api), putLease: api.putLease.bind(api) };
  }

  /** Reads what `statusOf` depends on. */
  async look(policy: Policy): Promise<void> {
    await Promise.all([this.#readPauseOnce(), this.#parts.pins.mismatch ?? this.#leadership(policy).look()]);
  }

  statusOf(policy: Policy): ClusterStatus {
    return statusOf(this.#stops(policy));
  }

  get isOutOfTime(): boolean {
    return isOutOfTime(this.#time());
  }

  /** Each step reads more facts, and is taken only while `decide` has no objection. */
  async permit(change: Change, run: ControllerRun, { affected, allowList }: Plan): Promise<Permit | Refusal> {
    const { isOffline, ownedResources } = this.#parts;
    const { policy } = run;
    const learned: Partial<Facts> = {};
    const facts = (): Facts => ({
      ...this.#stops(policy),
      ...this.#time(),
      brake: policy.brake,
      affected,
      allowList,
      offlineEffects: isOffline ? policy.offlineEffects : undefined,
      ignored: objectsOf(change).find((ref) => this.#parts.view.isIgnored(ref)),
      ...learned,
    });
    const takeLease = async (): Promise<void> => {
      await this.#takeLease(policy);
      learned.isLeaseRunningOut = !this.#leadership(policy).isFresh;
    };
    const steps = [takeLease];
    if (mustRereadOwners(change, facts()))
      steps.push(async () => void (learned.changedOwner = await this.#changedOwner(change, run)), takeLease);
    if (change.target === 'kubernetes' && change.releasesOwner) {
      const [owner] = change.owners;
      steps.push(
        async () => void (learned.inFlightUntil = await ownedResources.inFlightUntil(run.ownsAs(owner), owner)),
      );
    }
    let refusal = decide(change, facts());
    for (const step of steps) {
      if (refusal) return refusal;
      await step();
      refusal = decide(change, facts());
    }
    if (!refusal && change.once) refusal = await this.#noteFirst(change, change.once, run, facts);
    return refusal ?? this.#issue(policy);
  }

  async permitEvent(policy: Policy): Promise<Permit | undefined> {
    const refusal = (): unknown => refusalOfAnyWrite({ ...this.#stops(policy), ...this.#time() });
    if (this.#parts.isOffline || refusal()) return undefined;
    await this.#takeLease(policy);
    return refusal() || !this.#leadership(policy).isFresh ? undefined : this.#issue(policy);
  }

  /** Runs a permitted write, renewing the controller's Lease for as long as it takes. */
  whileWriting<Result>(policy: Policy, write: () => Promise<Result>): Promise<Result> {
    return this.#leadership(policy).keepDuring(write, (error) => this.denials.notice(error, policy.name));
  }

  #stops(policy: Policy): Stops {
    const { cluster, pins, isOffline } = this.#parts;
    return {
      mode: cluster.settings.mode,
      denial: this.denials.of(policy.name),
      pinMismatch: pins.mismatch,
      pause: this.#pause,
      leaseRefusal: isOffline && policy.ignoresLeaseOffline ? undefined : this.#leadership(policy).refusal,
    };
  }

  #time(): Time {
    const { clock, deadline, signal, heartbeat } = this.#parts;
    return { now: clock.now(), deadline, isStopping: signal?.aborted, mayLoseLock: heartbeat?.isFresh === false };
  }

  #leadership({ lease, name }: Policy): Leadership {
    const key = lease === 'own' ? name : undefined;
    const leadership = this.#leaderships.get(key) ?? this.#parts.openLeadership(key);
    this.#leaderships.set(key, leadership);
    return leadership;
  }

  /** Taking it is a write too, so a pause comes first. */
  async #takeLease(policy: Policy): Promise<void> {
    await Promise.all([this.#readPause(), this.denials.settled(), this.#parts.heartbeat?.confirm()]);
    if (this.statusOf(policy).state === 'acting') await this.#leadership(policy).hold();
  }

  async #readPause(): Promise<void> {
    const pause = await this.#parts.stateStore.pause.get();
    this.#pause = pause ?? this.#pause;
  }

  /** The plan may be older than an edit that made the resource wanted again. */
  async #changedOwner({ owners }: Change, run: ControllerRun): Promise<ObjectRef | undefined> {
    for (const owner of owners) {
      const planned = basisOf(run.object(owner));
      await this.#parts.view.reread(owner);
      if (basisOf(run.object(owner)) !== planned) return owner;
    }
    return undefined;
  }

  async #noteFirst(change: Change, terms: Once, run: ControllerRun, facts: () => Facts): Promise<Refusal | undefined> {
    const { ownedResources, clock } = this.#parts;
    for (const [index, owner] of change.owners.entries()) {
      const note = { ...terms, kind: change.resource.kind, now: clock.now() };
      const refusal = await ownedResources.intend(run.ownsAs(owner), owner, note, (earlier) =>
        decide(change, { ...facts(), earlier }),
      );
      if (!refusal) continue;
      for (const noted of change.owners.slice(0, index))
        await ownedResources.resolve(run.ownsAs(noted), noted, terms.key, undefined);
      return refusal;
    }
    return undefined;
  }

  #issue(policy: Policy): Permit {
    const endsAt = this.#parts.clock.now() + PERMIT_MS;
    const assertValid = (): void => {
      const time = { ...this.#time(), isLeaseRunningOut: !this.#leadership(policy).isFresh };
      if (time.now <= endsAt && !isOutOfTime(time)) return;
      const message = 'The time for this write ran out before it could be sent. It is planned again.';
      throw new RequestError(message, { kind: 'transient', code: PERMIT_EXPIRED, retryAt: time.now });
    };
    return { assertValid, leases: this.#leases } as Permit;
  }
}

function objectsOf(change: Change): ObjectRef[] {
  return change.target === 'kubernetes' && change.object ? [...change.owners, change.object] : change.owners;
}
