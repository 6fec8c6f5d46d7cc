import pLimit from 'p-limit';
import { chunks } from '../../model/collections.js';
import type { CrowdedResync } from '../../model/controller.js';
import { RequestError } from '../../model/errors.js';
import type { ObjectRef } from '../../model/objects.js';
import { blockedBy, type Change, type Condition, type Notes, type Outcome, type Plan } from '../../model/plan.js';
import { EventRecorder, concise, MAX_RECORDED_EVENTS } from './events.js';
import { type Applied, applyChanges, type Result } from './apply.js';
import { mismatchStatus, outOfTime } from '../guard/decide.js';
import type { ControllerRun } from '../controller-run.js';
import { postponedIfOversized } from './oversized.js';
import { ReadLag } from './read-lag.js';
import { NotSaved } from '../state/records.js';

/** Far more than any object needs without a wait: past this, something undoes our writes. */
const MAX_ROUNDS = 12;
const MAX_STALE_ROUNDS = 3;
const CONCURRENT_OBJECTS = 16;

export interface SettleOptions {
  /** Set for the objects that are due, as opposed to the resync. */
  mayReadPartially?: boolean;
  crowdedResync?: CrowdedResync;
}

/** Reads the cloud and plans. If that fails, every object fails and keeps its notes, and nothing is planned. */
export async function observeAndPlan(
  run: ControllerRun,
  refs: ObjectRef[],
  { mayReadPartially = false, crowdedResync }: SettleOptions = {},
): Promise<Plan> {
  const {
    controller,
    context: { pins, guard },
  } = run;
  const states = await Promise.all(
    refs.map(async (ref) => ({ ...(await run.stateOf(ref, mayReadPartially)), crowdedResync })),
  );
  const allBlocked = (condition: Condition): Plan => ({
    changes: [],
    outcomes: states.map(({ ref, notes }) => ({ owner: ref, notes, condition })),
  });
  try {
    await pins.readScope();
    if (!pins.mismatch) return controller.plan(await controller.observe(states));
    return allBlocked({ state: 'deferred', reason: 'NotActing', message: mismatchStatus(pins.mismatch).message });
  } catch (error) {
    guard.denials.notice(error, run.policy.name);
    return allBlocked(blockedBy(error, controller.failureReason));
  }
}

/** Repeats observe, plan and apply until each object is settled or blocked. Resolves to the changes made. */
export async function settle(run: ControllerRun, refs: ObjectRef[], options: SettleOptions = {}): Promise<Change[]> {
  const alone = refs.filter((ref) => run.tracker.spoilsBatch(ref));
  const groups = [refs.filter((ref) => !alone.includes(ref)), ...alone.map((ref) => [ref])];
  const made: Change[] = [];
  const lag = new ReadLag(run);
  for (let group = groups.shift(); group; group = groups.shift()) {
    const suspects = await settleTogether(run, group, { ...options, lag, made });
    if (suspects.length > 0) groups.unshift(...chunks(suspects, Math.ceil(suspects.length / 2)));
  }
  return made;
}

/** Adds to `made`. Resolves to the objects left open because a write that they share was rejected. */
async function settleTogether(
  run: ControllerRun,
  refs: ObjectRef[],
  { lag, made, ...options }: SettleOptions & { lag: ReadLag; made: Change[] },
): Promise<ObjectRef[]> {
  const { controller, tracker, context } = run;
  const limit = pLimit(CONCURRENT_OBJECTS);
  const recorder = new EventRecorder(run);
  const staleRounds = new Map<string, number>();
  const suspects: ObjectRef[] = [];

  /** The object's last outcome for this reconcile, or undefined if it needs another round. */
  function conclude(outcome: Outcome, result: Result | undefined, round: number): Outcome | undefined {
    const { uid } = outcome.owner;
    const failed = (error: unknown): Outcome => ({ ...outcome, condition: blockedBy(error, controller.failureReason) });
    if (!run.object(outcome.owner)) return { owner: outcome.owner };
    if (!result) return outcome;
    if (result.state === 'refused') return { ...outcome, condition: result.condition };
    if (result.state === 'failed') return failed(result.error);
    if (result.state === 'rejected' && result.owners === 1)
      return { ...outcome, condition: { ...blockedBy(result.error, controller.failureReason), spoilsBatch: true } };
    if (result.state === 'stale') {
      staleRounds.set(uid, (staleRounds.get(uid) ?? 0) + 1);
      if (staleRounds.get(uid) === MAX_STALE_ROUNDS) return failed(result.error);
    }
    if (round >= MAX_ROUNDS && result.state !== 'rejected') return failed(neverSettles());
    return context.guard.isOutOfTime ? { ...outcome, condition: outOfTime(context.clock.now()) } : undefined;
  }

  async function close(given: Outcome): Promise<void> {
    const outcome = concise(given);
    const before = tracker.record(outcome.owner)?.announced ?? [];
    const said = await recorder.outcome(outcome, before);
    const announced = outcome.isPartial ? [...new Set([...said, ...before])].slice(0, MAX_RECORDED_EVENTS) : said;
    await tracker.close(outcome, announced, lag.toRemember(outcome.owner));
  }

  /** Resolves to the outcomes, now failed, of the objects whose claims the state store did not take. */
  async function noteClaims(outcomes: Outcome[]): Promise<Outcome[]> {
    const failures = await limit.map(outcomes, async (outcome) => {
      try {
        await context.ownedResources.reconcile(run.ownsAs(outcome.owner), outcome, context.clock.now());
        return [];
      } catch (error) {
        if (!(error instanceof NotSaved)) throw error;
        return [{ ...outcome, condition: { ...blockedBy(error, controller.failureReason), transient: true } }];
      }
    });
    return failures.flat();
  }

  for (let round = 1, open = refs; open.length > 0; round++) {
    const plan = lag.withoutRepeats(await observeAndPlan(run, open, options));
    await run.save(plan.save);
    // Claims go first: a change may remove the very evidence that they rest on.
    const unnoted = await noteClaims(plan.outcomes);
    if (unnoted.length > 0) {
      await limit.map(unnoted, close);
      // The rest are planned again, since one change can carry the edits of several.
      open = plan.outcomes.map(({ owner }) => owner).filter((ref) => !unnoted.some(({ owner }) => owner === ref));
      continue;
    }
    const applied = postponedIfOversized(plan, run) ?? (await applyChanges(plan, run));
    made.push(...applied.made);
    await limit.map(applied.made, (change) => recorder.made(change));
    const outcomes = withNotesOf(applied, plan.outcomes);
    for (const outcome of outcomes) tracker.carry(outcome);
    const waits = lag.note(outcomes, applied);
    const concluded = outcomes.map((outcome) => {
      const condition = waits.get(outcome.owner.uid);
      return condition ? { ...outcome, condition } : conclude(outcome, applied.results.get(outcome.owner.uid), round);
    });
    await limit.map(
      concluded.filter((outcome) => outcome !== undefined),
      close,
    );
    const left = plan.outcomes.filter((_, index) => !concluded[index]).map(({ owner }) => owner);
    const isSuspect = ({ uid }: ObjectRef): boolean => applied.results.get(uid)?.state === 'rejected';
    suspects.push(...left.filter(isSuspect));
    open = left.filter((ref) => !isSuspect(ref));
  }
  return suspects;
}

function withNotesOf({ tried, results }: Applied, outcomes: Outcome[]): Outcome[] {
  const added = new Map<string, Notes>();
  for (const change of tried) {
    if (change.target !== 'cloud' || !change.notes) continue;
    for (const { uid } of change.owners) added.set(uid, { ...added.get(uid), ...change.notes });
  }
  return outcomes.map((outcome) => {
    if (outcome.notesOnceMade && results.get(outcome.owner.uid)?.state === 'made')
      return { ...outcome, notes: outcome.notesOnceMade };
    const notes = added.get(outcome.owner.uid);
    return notes ? { ...outcome, notes: { ...outcome.notes, ...notes } } : outcome;
  });
}

function neverSettles(): RequestError {
  const message = `It is still not as planned after ${MAX_ROUNDS} rounds of writes. Look for another controller or an admission webhook that undoes them.`;
  return new RequestError(message, { kind: 'rejected' });
}
