import pLimit from 'p-limit';
import { basisOf } from '../../model/controller.js';
import { failedAs, RequestError, wasRefused } from '../../model/errors.js';
import { describeObject, type ObjectRef } from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import { type Change, type Condition, effectsOf, type Plan, summarize } from '../../model/plan.js';
import type { ControllerRun } from '../controller-run.js';
import type { Refusal } from '../guard/decide.js';
import { NotSaved } from '../state/records.js';

const CONCURRENT_WRITES = 16;

export type Result =
  | { state: 'made' }
  /** What the plan was made from has changed. */
  | { state: 'stale'; error: unknown }
  | { state: 'failed'; error: unknown }
  /** The cloud rejected a batched write, or the state store its note, and any one of its owners may be at fault. */
  | { state: 'rejected'; error: unknown; owners: number }
  /** A change that it shares was not tried, because an earlier one of another owner stopped. */
  | { state: 'skipped' }
  /** By the guard, or by the server in a way that the change's `ifRefused` expects. */
  | { state: 'refused'; condition: Condition; isExpected?: true };

export interface Applied {
  made: Change[];
  /** Those made, and those that failed. */
  tried: Change[];
  /** By owner's UID: the result of its last change, or of the one that stopped the rest. */
  results: Map<string, Result>;
}

/** Makes each owner's changes in order, and those of different owners concurrently. */
export async function applyChanges(plan: Plan, run: ControllerRun): Promise<Applied> {
  const limit = pLimit(CONCURRENT_WRITES);
  const made: Change[] = [];
  const tried: Change[] = [];
  const latest = new Map<string, Promise<Result>>();
  const aside: { owners: ObjectRef[]; result: Promise<Result> }[] = [];

  async function after(earlier: (Promise<Result> | undefined)[], change: Change): Promise<Result> {
    const results = await Promise.all(earlier.filter((result) => result !== undefined));
    if (results.some(({ state }) => state !== 'made')) return { state: 'skipped' };
    const result = await limit(attempt, change, plan, run);
    if (result.state === 'made') made.push(change);
    if (result.state !== 'refused') tried.push(change);
    return result;
  }

  for (const change of plan.changes) {
    const earlier = change.owners.map(({ uid }) => latest.get(uid));
    const result = after(earlier, change);
    if (change.independent) aside.push({ owners: change.owners, result });
    else for (const [index, { uid }] of change.owners.entries()) latest.set(uid, firstStop(earlier[index], result));
  }
  for (const { owners, result } of aside)
    for (const { uid } of owners) latest.set(uid, graverStop(latest.get(uid), result));
  const results = new Map<string, Result>();
  for (const [uid, result] of latest) results.set(uid, await result);
  run.context.history.flush();
  return { made, tried, results };
}

async function firstStop(earlier: Promise<Result> | undefined, later: Promise<Result>): Promise<Result> {
  const [first, second] = [await earlier, await later];
  return first && first.state !== 'made' ? first : second;
}

/** Among independent changes, an expected refusal that time will end must not hide what needs a person. */
async function graverStop(earlier: Promise<Result> | undefined, later: Promise<Result>): Promise<Result> {
  const [first, second] = [await firstStop(earlier, later), await later];
  const waits = (result: Result): boolean =>
    result.state === 'refused' && result.isExpected === true && result.condition.state === 'waiting';
  return waits(first) && !waits(second) && (second.state === 'refused' || second.state === 'failed') ? second : first;
}

async function attempt(change: Change, plan: Plan, run: ControllerRun): Promise<Result> {
  const { guard, ownedResources, report, cluster } = run.context;
  try {
    if (change.target === 'cloud') run.controller.assertSendable?.(change.operation);
    const permit = await guard.permit(change, run, plan);
    if ('is' in permit) return resultOf(permit);
    const createdId = await guard.whileWriting(run.policy, () => sendOnRecord(change, permit, run));
    const resource = { ...change.resource, id: createdId ?? change.resource.id };
    report({ type: 'write', cluster: cluster.name, change: summarize({ ...change, resource }) });
    if (change.target === 'kubernetes' && change.releasesOwner) {
      const [owner] = change.owners;
      await ownedResources.forget(run.ownsAs(owner), owner);
    } else if (createdId !== undefined) await noteAnswer(change, createdId, run);
    return { state: 'made' };
  } catch (error) {
    const condition = expectedRefusal(change, error);
    if (condition) return { state: 'refused', condition, isExpected: true };
    guard.denials.notice(error, run.policy.name);
    const mayBeOneOwners = failedAs(error, 'rejected', 'denied') || error instanceof NotSaved;
    if (change.target === 'cloud' && change.batched && mayBeOneOwners)
      return { state: 'rejected', error, owners: change.owners.length };
    return { state: failedAs(error, 'conflict', 'not-found') ? 'stale' : 'failed', error };
  }
}

function expectedRefusal({ ifRefused }: Change, error: unknown): Condition | undefined {
  if (!(error instanceof RequestError)) return undefined;
  const { code = '', retryAt = 0 } = error.failure;
  const condition = ifRefused?.[code];
  return (
    condition && {
      ...condition,
      message: `${condition.message} ${error.message}`,
      retryAt: Math.max(condition.retryAt ?? 0, retryAt) || undefined,
    }
  );
}

function resultOf(refusal: Refusal): Result {
  if (refusal.is === 'blocked') return { state: 'refused', condition: refusal.condition };
  const message = `${describeObject(refusal.owner)} changed after its plan was made`;
  return { state: 'stale', error: new RequestError(message, { kind: 'conflict' }) };
}

async function sendOnRecord(change: Change, permit: Permit, run: ControllerRun): Promise<string | undefined> {
  const { history } = run.context;
  let requestId: string | undefined;
  try {
    const id = await send(change, { ...permit, noteRequestId: (latest) => (requestId = latest) }, run);
    history.made(
      { ...change, resource: { ...change.resource, id: id ?? change.resource.id } },
      run.policy.name,
      requestId,
    );
    return id;
  } catch (error) {
    history.failed(change, run.policy.name, error, requestId);
    throw error;
  }
}

/** Resolves to the new resource's ID after a create. */
async function send(change: Change, permit: Permit, run: ControllerRun): Promise<string | undefined> {
  const { view, ownedResources, clock, cluster } = run.context;
  try {
    permit.assertValid();
    if (change.target === 'cloud') {
      if (!run.controller.apply)
        throw new Error(`The ${run.policy.name} controller planned a cloud write that it cannot make`);
      return await run.controller.apply(change.operation, permit);
    }
    const [owner] = change.owners;
    if (change.operation.verb === 'evict') {
      await cluster.kubernetes.evict(change.object ?? owner, permit);
      return undefined;
    }
    const planned = run.object(owner);
    await view.write(
      change.object ?? owner,
      change.operation,
      permit,
      () => basisOf(run.object(owner)) === basisOf(planned),
    );
    return undefined;
  } catch (error) {
    if (hadNoEffect(change, error)) await noteAnswer(change, undefined, run);
    else if (effectsOf(change).includes('adds-entries'))
      for (const owner of change.owners) await ownedResources.hold(run.ownsAs(owner), owner, clock.now());
    throw error;
  }
}

/** A create that failed halfway shows in the next read. A reboot may not, so only a definite refusal counts for it. */
function hadNoEffect({ once }: Change, error: unknown): boolean {
  if (!(error instanceof RequestError) || error.failure.mayBeInFlight) return false;
  return once?.repeat !== 'never' || wasRefused(error);
}

async function noteAnswer({ once, owners }: Change, id: string | undefined, run: ControllerRun): Promise<void> {
  if (!once) return;
  for (const owner of owners) await run.context.ownedResources.resolve(run.ownsAs(owner), owner, once.key, id);
}
