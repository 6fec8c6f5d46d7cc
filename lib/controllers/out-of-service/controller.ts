import { MINUTE, SECOND } from '../../model/clock.js';
import type { Controller, ObjectState, Reader, WatchedObject } from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import { isReady, type Node, NODES, type ObjectRef, refTo } from '../../model/objects.js';
import type { Notes, Plan } from '../../model/plan.js';
import { FENCING_ANNOTATION } from '../fencing/incident.js';
import { isProvenGone } from '../nodes/release.js';
import { NodeWatch, type WatchedNode } from '../shared/node-watch.js';
import { hasOurOutOfServiceTaint, isOutOfService } from '../shared/nodes.js';
import { nextPollAt } from '../shared/polling.js';
import { readUnreleased } from '../shared/release.js';
import { needsUnreleased, type ObservedTaints, planTaints, TAINT_FAILED } from './plan.js';

/** Often enough to begin watching a Lease, and be done, within the 50 s in which its Node stays Ready. */
const IDLE_RECHECK_MS = 30 * SECOND;
const ALERT_RECHECK_MS = 3 * SECOND;
/** For how long a quiet kubelet keeps the rechecks fast. A Node that stays down must not cost that for ever. */
const ALERT_MS = 2 * MINUTE;

/** Taints the silent Nodes whose machines are proven off, and untaints them when they are back. */
export class OutOfServiceController implements Controller<ObservedTaints, never> {
  readonly component = 'out-of-service-controller';
  readonly failureReason = TAINT_FAILED;
  readonly batchSize = { min: 16, max: 200 };
  readonly plan: (observed: ObservedTaints) => Plan<never> = planTaints;
  readonly #reader: Reader;
  readonly #watch: NodeWatch;
  #listed: ObjectRef[] = [];
  #notesOf: (ref: ObjectRef) => Notes = () => ({});

  constructor(reader: Reader) {
    this.#reader = reader;
    this.#watch = new NodeWatch(reader);
  }

  async list(notesOf: (ref: ObjectRef) => Notes): Promise<{ objects: WatchedObject[] }> {
    this.#notesOf = notesOf;
    const objects = (await this.#watch.list()).flatMap((node) => this.#watched(node) ?? []);
    this.#listed = objects.map(({ ref }) => ref);
    return { objects };
  }

  object({ uid }: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, uid);
    return node && this.#watched(node);
  }

  async observe(states: ObjectState[]): Promise<ObservedTaints> {
    const reader = this.#reader;
    const watched = await this.#watch.observe(states, hasOurOutOfServiceTaint);
    const holders = watched.filter(needsUnreleased).map(({ node }) => node);
    const [unreleased, gone] = await Promise.all([readUnreleased(reader, holders), this.#provenGone(watched)]);
    return {
      nodes: watched.map((each) => {
        const { uid } = each.node.metadata;
        return { ...each, unreleased: unreleased.get(uid), isProvenGone: gone.has(uid) };
      }),
      isFencing: reader.isEnabled('fencing'),
      judgesAbsence: reader.isEnabled('cloud-node-lifecycle'),
      now: reader.clock.now(),
    };
  }

  recheckInMs(): number {
    return Math.min(IDLE_RECHECK_MS, ...this.#listed.flatMap((ref) => this.#recheckOf(ref) ?? []));
  }

  /** Undefined unless its kubelet has just gone quiet. A Node without notes is ignored, or could not be read. */
  #recheckOf(ref: ObjectRef): number | undefined {
    const [node, notes, now] = [this.#reader.get(NODES, ref.uid), this.#notesOf(ref), this.#reader.clock.now()];
    if (!node || notes.renewTime === undefined || isOutOfService(node)) return undefined;
    const { kubelet, quietSince } = this.#watch.listedSilence(node, notes);
    if (kubelet === 'renewing' || now - quietSince >= ALERT_MS) return undefined;
    // While it is Ready, the cloud is not asked.
    return isReady(node) ? ALERT_RECHECK_MS : nextPollAt(now, now - quietSince) - now;
  }

  /** The node controller has the rules for a not-found answer, and remembers which kubelets have outlived one. */
  async #provenGone(watched: WatchedNode[]): Promise<Set<string>> {
    const reader = this.#reader;
    const isAsked = watched.some(({ node, power }) => power?.state === 'not-found' && !isOutOfService(node));
    const verdicts = isAsked && reader.isEnabled('cloud-node-lifecycle') ? await reader.notesOf('nodes', 'nodes') : [];
    return new Set(verdicts.flatMap(({ ref, notes }) => (isProvenGone(notes) ? [ref.uid] : [])));
  }

  #watched(node: Node): WatchedObject | undefined {
    if (!this.#watch.isSuspect(node) && !hasOurOutOfServiceTaint(node)) return undefined;
    const { providerID } = node.spec;
    // A step of fencing is a sign that the power has changed.
    const step = node.metadata.annotations?.[FENCING_ANNOTATION];
    return {
      ref: refTo('Node', node),
      fingerprint: digest([isReady(node), providerID, isOutOfService(node), hasOurOutOfServiceTaint(node), step]),
      reread: 'always',
      isUrgent: !isReady(node) && !isOutOfService(node),
    };
  }
}
