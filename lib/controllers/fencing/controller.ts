import pLimit from 'p-limit';
import {
  capabilityOf,
  type Controller,
  type ObjectState,
  type Reader,
  type WatchedObject,
} from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import { RequestError, wasRefused } from '../../model/errors.js';
import { isBraked } from '../../model/limits.js';
import { isReady, type Node, NODES, type ObjectRef, refTo } from '../../model/objects.js';
import { type Permit, PERMIT_MS } from '../../model/permit.js';
import { blockedBy, type Condition, type Notes, type Plan } from '../../model/plan.js';
import { NodeWatch } from '../shared/node-watch.js';
import { isOutOfService } from '../shared/nodes.js';
import { readUnreleased } from '../shared/release.js';
import { seemsSilent } from '../shared/silence.js';
import { type Census, controlPlaneAhead } from './census.js';
import { brakeOf, type FencingSettings } from './definition.js';
import { incidentOf, incidentText, isBeingFenced } from './incident.js';
import { FENCING_FAILED, type ObservedFencing, type Unsent } from './observed.js';
import { planFencing } from './plan.js';
import { isOnProbation, SEND_WITHIN_MS } from './progress.js';
import { type PowerRequest, waiting } from './steps.js';

/** Powers off the machines of silent Nodes, and starts them again. `out-of-service` does what lies between. */
export class FencingController implements Controller<ObservedFencing, PowerRequest> {
  readonly component = 'fencing-controller';
  readonly failureReason = FENCING_FAILED;
  readonly batchSize = { min: 16, max: 200 };
  readonly plan: (observed: ObservedFencing) => Plan<PowerRequest> = planFencing;
  readonly #reader: Reader;
  readonly #settings: FencingSettings;
  readonly #watch: NodeWatch;
  /** By the Nodes' UIDs. */
  readonly #unsent = new Map<string, Unsent>();
  readonly #inTurn = pLimit(1);
  #recount: { startedAt: number; census: Census } | undefined;
  #notesOf: (ref: ObjectRef) => Notes = () => ({});
  #isBraked = false;

  constructor(reader: Reader, settings: FencingSettings) {
    this.#reader = reader;
    this.#settings = settings;
    this.#watch = new NodeWatch(reader);
  }

  async list(notesOf: (ref: ObjectRef) => Notes): Promise<{ objects: WatchedObject[] }> {
    this.#notesOf = notesOf;
    const nodes = await this.#watch.list();
    this.#isBraked = isBraked(brakeOf(this.#settings), this.#census(nodes).silent);
    return { objects: nodes.flatMap((node) => this.#watched(node) ?? []) };
  }

  object({ uid }: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, uid);
    return node && this.#watched(node);
  }

  async observe(states: ObjectState[]): Promise<ObservedFencing> {
    const [reader, settings] = [this.#reader, this.#settings];
    const watched = await this.#watch.observe(states, isBeingFenced);
    const startable = watched.flatMap(({ node, power }) =>
      settings.fenceAction === 'reboot' && power?.state === 'off' && isBeingFenced(node) && isOutOfService(node)
        ? [node]
        : [],
    );
    const unreleased = await readUnreleased(reader, startable);
    return {
      nodes: watched.map((each) => {
        const { uid } = each.node.metadata;
        return { ...each, unreleased: unreleased.get(uid), unsent: this.#unsent.get(uid) };
      }),
      census: this.#census(await reader.list(NODES)),
      settings,
      now: reader.clock.now(),
    };
  }

  /** If the request had no effect for certain, the next round takes its step off the Node again. */
  async apply(request: PowerRequest, permit: Permit): Promise<undefined> {
    const control = capabilityOf(this.#reader, 'powerControl');
    const { call, providerId } = request;
    const obstacle = await this.#lastLook(request).catch((error: unknown) => blockedBy(error, FENCING_FAILED));
    if (obstacle) throw this.#withdraw(request, obstacle);
    try {
      await (call === 'start' ? control.start(providerId, permit) : control.powerOff(providerId, permit));
      return undefined;
    } catch (error) {
      throw wasRefused(error) ? this.#withdraw(request, blockedBy(error, FENCING_FAILED)) : error;
    }
  }

  #withdraw({ node, plannedAt }: PowerRequest, why: Condition): RequestError {
    this.#unsent.set(node.uid, { plannedAt, why });
    return new RequestError(why.message, { kind: 'conflict' });
  }

  /**
   * The step is on the Node by now, so of two Outriggers that each begin on a control-plane Node, at least one sees the
   * other's. The permit is older than these reads, and so bounds how old they can be when the request leaves.
   */
  async #lastLook({ call, node: ref, plannedAt, renewTime }: PowerRequest): Promise<Condition | undefined> {
    const changed = waiting('FencingPending', 'The cluster changed just before the request, so it is judged afresh.');
    if (this.#reader.clock.now() > plannedAt + SEND_WITHIN_MS - PERMIT_MS) return changed;
    if (call === 'start') return undefined;
    const census = await this.#countAfresh();
    const node = census.nodes.find(({ metadata }) => metadata.uid === ref.uid);
    if (!node || isReady(node) || controlPlaneAhead(node, census)) return changed;
    if (isBraked(brakeOf(this.#settings), census.silent)) return changed;
    const { lease } = await this.#watch.readLease(ref.name);
    return (lease?.spec?.renewTime ?? '') === renewTime ? undefined : changed;
  }

  /** Requests that wait together share one listing. */
  #countAfresh(): Promise<Census> {
    const { api, clock } = this.#reader;
    const askedAt = clock.now();
    return this.#inTurn(async () => {
      const startedAt = clock.now();
      if (!this.#recount || this.#recount.startedAt <= askedAt)
        this.#recount = { startedAt, census: this.#census(await api.list(NODES)) };
      return this.#recount.census;
    });
  }

  #census(nodes: Node[]): Census {
    const silent = nodes.filter(
      (node) =>
        !isReady(node) && seemsSilent(node, this.#watch.listedSilence(node, this.#notesOf(refTo('Node', node)))),
    );
    return { nodes, silent: { count: silent.length, total: nodes.length } };
  }

  #watched(node: Node): WatchedObject | undefined {
    const incident = incidentOf(node);
    const isResting = typeof incident === 'object' && isOnProbation(incident, this.#reader.clock.now());
    if (!this.#watch.isSuspect(node) && (incident === undefined || isResting)) return undefined;
    const basis = [isReady(node), node.spec.providerID, incidentText(node)];
    const { renewTime } = this.#watch.listedSilence(node, {}).notes;
    return {
      ref: refTo('Node', node),
      fingerprint: digest([basis, renewTime, this.#isBraked, isOutOfService(node), this.#settings]),
      basis: () => digest(basis),
      reread: 'always',
      isUrgent: !isReady(node),
    };
  }
}
