import { MINUTE, SECOND } from '../../../../model/clock.js';
import type { ServiceTarget } from '../../../../model/cloud.js';
import { RequestError } from '../../../../model/errors.js';
import { type Ingress, type ObjectRef, refTo } from '../../../../model/objects.js';
import {
  blockedBy,
  type Condition,
  type Claim,
  type OwnedEntries,
  type Notes,
  type Event,
} from '../../../../model/plan.js';
import { abridged } from '../../../../model/text.js';
import { held, SYNC_FAILED, syncFailed } from '../../../shared/conditions.js';
import { changed, type DiffLine, removed } from '../../../shared/diff.js';
import { fingerprintOf } from '../../../shared/hash.js';
import type { Facts } from '../../arm/facts.js';
import { startsWith } from '../../arm/ids.js';
import { hasFailed, isBusy, type Machine, type Resource } from '../../arm/resources.js';
import { tagProblem } from '../../tags.js';
import type { Balancer, Draft, PlanContext } from './context.js';
import { type Desired, desiredOf, servicesWith } from './desired.js';
import { SERVICE_MARK } from './names.js';

export const RETRIED: DiffLine = { ...changed('written again, since its last operation failed'), about: 'retry' };
/** Starts the keys of the notes that describe a wait. They last only if each plan notes them again. */
export const WAIT = 'wait ';
const FIRST_RETRY_MS = 10 * SECOND;
const LAST_RETRY_MS = 5 * MINUTE;
const TRANSIENT_FAILURES = 2;

/** Ends one step of a Service's plan. The other steps, and other Services, go on. */
export class StepBlocked extends Error {
  readonly condition: Condition;

  constructor(condition: Condition) {
    super(condition.message);
    this.condition = condition;
  }
}

export function invalid(message: string): StepBlocked {
  return new StepBlocked(syncFailed(message));
}

export function refused(reason: string, message: string): StepBlocked {
  return new StepBlocked(held(reason, message));
}

/** One Service's part of a plan, as it is put together. */
export class ServicePlan {
  readonly context: PlanContext;
  readonly desired: Desired;
  readonly owner: ObjectRef;
  readonly isWanted: boolean;
  readonly owned: OwnedEntries;
  /** Each completes "Waiting for …". */
  readonly awaited = new Set<string>();
  readonly warnings: Event[] = [];
  readonly claims = new Map<string, Claim>();
  readonly releasedKeys = new Set<string>();
  /** The lower-case IDs of the frontends that it is leaving. */
  readonly leaving = new Set<string>();
  /** Where it takes traffic. */
  readonly homes = new Set<Balancer>();
  /** What status should show once its pool has a member. */
  ready: Ingress[] | undefined;
  /** The addresses that still take its traffic. */
  live: Set<string> | undefined;
  /** A public IP of its own is on the way, so the batch's shared writes are worth holding back. */
  expectsAddress = false;
  /** A failed operation names it, so it must back off even while the others' writes are under way. */
  isCulprit = false;
  condition: Condition | undefined;
  /** The notes of its last outcome. */
  readonly earlier: Notes;
  readonly lastTryFailed: boolean;
  notes: Notes;

  constructor(context: PlanContext, { service, wanted, owned, notes = {}, lastFailure }: ServiceTarget) {
    this.context = context;
    this.desired = desiredOf(service, context.config);
    this.owner = refTo('Service', service);
    this.isWanted = wanted;
    this.owned = owned;
    this.earlier = notes;
    this.lastTryFailed = lastFailure !== undefined;
    this.notes = Object.fromEntries(Object.entries(notes).filter(([key]) => !key.startsWith(WAIT)));
  }

  othersWith(...handles: (string | undefined)[]): Desired[] {
    return this.othersAmong(servicesWith(this.context.desiredServices, ...handles));
  }

  othersAmong(services: Desired[]): Desired[] {
    return services.filter(({ service }) => service.metadata.uid !== this.owner.uid);
  }

  /** The Service is gone, and even its name may be unknown. */
  get isGone(): boolean {
    return !this.context.isOursByMark({ name: this.desired.names.mark });
  }

  /** Runs a step. If it stops or a read fails, that becomes the condition and the result is undefined. */
  attempt<Result>(step: () => Result): Result | undefined {
    return attemptFor([this], step);
  }

  note(notes: Notes): void {
    this.notes = { ...this.notes, ...notes };
  }

  warn(notice: Event): void {
    if (!this.warnings.some(({ message }) => message === notice.message)) this.warnings.push(notice);
  }

  /** The first failure becomes the condition, and later ones become warnings. */
  fail(condition: Condition): void {
    if (!this.condition) this.note({ failure: abridged(condition.message) });
    this.condition ??= condition;
    if (this.condition.message !== condition.message)
      this.warn({ reason: condition.reason, message: condition.message });
  }

  /** For a write that cannot be made, so that waiting will not help. True if it was waiting for that. */
  stopAwaiting(draft: Draft): boolean {
    return this.awaited.delete(draft.completion);
  }

  /** Does nothing without any lines of `diff`. */
  edit<Item extends Resource>(draft: Draft<Item>, next: Item, diff: DiffLine[]): void {
    if (diff.length === 0) return;
    const problem = next.tags === draft.next.tags && draft.current ? undefined : tagProblem(next);
    if (problem) throw invalid(problem);
    draft.next = next;
    draft.owners.add(this.owner);
    draft.diff.add(diff);
    this.awaited.add(draft.completion);
  }

  delete(draft: Draft): void {
    if (hasFailed(draft.current)) {
      this.watch(draft);
      if (!draft.isRetried) return;
    }
    this.edit(draft, draft.next, [removed(`${draft.kind} ${draft.next.name}`)]);
    draft.isDeleted = true;
  }

  /** True if no operation on it is open, or has failed. A failed one is made again, less often each time. */
  watch(draft: Draft): boolean {
    const { current } = draft;
    if (isBusy(current)) this.awaited.add(draft.completion);
    if (!current || !hasFailed(current)) return !isBusy(current);
    const culprit = culpritOf(this.context, draft);
    const failures = Number(this.notes.failures ?? 0);
    const isRetry = this.notes.failedWrite === current.etag && this.context.facts.now >= Number(this.notes.retryAt);
    if (isRetry || (culprit && culprit.name !== this.desired.name)) {
      this.edit(draft, draft.next, [RETRIED]);
      return false;
    }
    if (this.condition) return false;
    if (this.notes.failedWrite !== current.etag) {
      const retryAt = this.context.facts.now + retryDelay(failures);
      this.note({ failedWrite: current.etag ?? '', failures: failures + 1, retryAt });
    }
    const message = failureOf(this.context.facts, draft);
    this.isCulprit = culprit !== undefined;
    const transient = !culprit && failures < TRANSIENT_FAILURES;
    this.condition = { state: 'failed', reason: SYNC_FAILED, message, retryAt: Number(this.notes.retryAt), transient };
    return false;
  }

  claim(kind: string, id: string): void {
    const entryKey = entryKeyOf(kind, id);
    this.claims.set(entryKey, { entryKey, kind, id: id.toLowerCase() });
  }

  releaseKeys(kind: string, id: string): void {
    this.releasedKeys.add(entryKeyOf(kind, id));
  }

  holds(kind: string, id: string): boolean {
    return entryKeyOf(kind, id) in this.owned;
  }

  /** The IDs of its owned resources of one kind, including those whose create got no answer. */
  held(kind: string): string[] {
    return Object.keys(this.owned).flatMap((entryKey) =>
      entryKey.startsWith(`${kind}:`) ? entryKey.slice(kind.length + 1) : [],
    );
  }
}

/** A step that several Services depend on. If it stops, each is blocked. */
export function attemptFor<Result>(plans: ServicePlan[], step: () => Result): Result | undefined {
  try {
    return step();
  } catch (error) {
    if (!(error instanceof StepBlocked || error instanceof RequestError)) throw error;
    for (const plan of plans)
      plan.condition ??= error instanceof StepBlocked ? error.condition : blockedBy(error, SYNC_FAILED);
    return undefined;
  }
}

export function retryDelay(failures: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS);
}

export function failureOf(facts: Facts, draft: Draft): string {
  const { id, properties } = draft.next as Machine;
  const status = properties.instanceView?.statuses?.find(({ code = '' }) =>
    startsWith(code, 'ProvisioningState/failed'),
  );
  const cause = facts.causeOfFailure(id) ?? status?.message ?? "The resource's activity log has the cause.";
  return `Azure's last operation on ${draft.title} failed. ${cause}`;
}

export function hashOf(value: unknown): string {
  return fingerprintOf(value, 16);
}

export function entryKeyOf(kind: string, id: string): string {
  return `${kind}:${id.toLowerCase()}`;
}

/** The Service that a failed operation names, if it has no address yet and so can be taken out again. */
export function culpritOf(context: PlanContext, { current }: Draft): Desired | undefined {
  const cause = current && hasFailed(current) ? context.facts.causeOfFailure(current.id) : undefined;
  const [mark] = SERVICE_MARK.exec(cause ?? '') ?? [];
  if (!mark) return undefined;
  return context.desiredServices.find(
    ({ names, service }) => names.owns({ name: mark }) && !service.status?.loadBalancer?.ingress?.length,
  );
}
