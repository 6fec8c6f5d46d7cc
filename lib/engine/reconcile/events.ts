import { messageOf } from '../../model/errors.js';
import { describeObject, type ObjectRef } from '../../model/objects.js';
import type { Change, Event, Outcome } from '../../model/plan.js';
import type { KubernetesEvent } from '../../model/ports.js';
import { abridged } from '../../model/text.js';
import { isAboutObject } from '../state/status-tracker.js';
import type { ControllerRun } from '../controller-run.js';
import { digest } from '../../model/digest.js';

const MAX_WARNINGS = 20;
/** How many of an object's Events are remembered as emitted. */
export const MAX_RECORDED_EVENTS = 5 * MAX_WARNINGS;

/** Bounds what is said and stored of one object, whatever its user put in it. */
export function concise({ condition, warnings = [], ...outcome }: Outcome): Outcome {
  const message = `It has more than ${MAX_WARNINGS} warnings. Mend these to see the rest.`;
  const rest = warnings.length > MAX_WARNINGS ? [{ reason: 'TooManyWarnings', message }] : [];
  return {
    ...outcome,
    condition: condition && { ...condition, message: abridged(condition.message) },
    warnings: [...warnings.slice(0, MAX_WARNINGS), ...rest],
  };
}

/** Emits a controller's Events, each once. */
export class EventRecorder {
  readonly #run: ControllerRun;
  readonly #emitted = new Set<string>();

  constructor(run: ControllerRun) {
    this.#run = run;
  }

  async made({ event, owners }: Change): Promise<void> {
    if (!event) return;
    for (const owner of owners) {
      const key = digest([owner.uid, event]);
      if (this.#emitted.has(key)) continue;
      this.#emitted.add(key);
      await this.#emit(owner, 'Normal', event);
    }
  }

  /** Emits what is new in an outcome, and resolves to the digests of all that has been said and still applies. */
  async outcome({ owner, condition, warnings = [] }: Outcome, alreadySaid: string[]): Promise<string[]> {
    const notices = warnings.map((notice): [KubernetesEvent['type'], Event] => ['Warning', notice]);
    if (condition && isAboutObject(condition))
      notices.push([condition.state === 'waiting' ? 'Normal' : 'Warning', condition]);
    const said: string[] = [];
    for (const [type, notice] of notices) {
      const key = digest([notice.reason, notice.message]);
      if (alreadySaid.includes(key) || (await this.#emit(owner, type, notice))) said.push(key);
    }
    return said;
  }

  /** A lost Event is no reason to fail the work that it describes. */
  async #emit(owner: ObjectRef, type: KubernetesEvent['type'], notice: Event): Promise<boolean> {
    const { controller, policy, context } = this.#run;
    const { reason, message, component = controller.component } = notice;
    const { guard, view, cluster, report } = context;
    const object = controller.eventsGoTo?.(owner) ?? owner;
    try {
      const kind = view.kindOf(object);
      const permit = kind && (await guard.permitEvent(policy));
      if (!permit) return false;
      await cluster.kubernetes.emit(kind, { object, type, reason, message, component }, permit);
      return true;
    } catch (error) {
      guard.denials.notice(error, policy.name);
      report({
        type: 'warning',
        cluster: cluster.name,
        message: `No ${reason} Event on ${describeObject(object)}: ${messageOf(error)}`,
      });
      return false;
    }
  }
}
