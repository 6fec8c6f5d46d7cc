import type { Controller, ObjectState, Reader, WatchedObject } from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import { type Node, NODES, type ObjectRef, refTo } from '../../model/objects.js';
import type { Event, Plan } from '../../model/plan.js';
import { type Cursor, CURSOR_RECORD, oldestFirst } from './cursor.js';
import { hasPodCidrs, rangesOf, warningsAbout } from './holdings.js';
import type { Layout } from './layout.js';
import { type ObservedIpam, planPodCidrs } from './plan.js';
import { reservationOf, reservationsAmong } from './reservation.js';

/** Gives Nodes their Pod CIDRs. What is taken is read from the Nodes alone, anew for each plan. */
export class NodeIpamController implements Controller<ObservedIpam, never> {
  readonly component = 'cidrAllocator';
  readonly failureReason = 'CIDRAssignmentFailed';
  readonly batchSize = { min: 100, max: 500, inResync: 500 };
  readonly plan: (observed: ObservedIpam) => Plan<never> = planPodCidrs;
  readonly #reader: Reader;
  readonly #layout: Layout;
  readonly #listedReservations: ReadonlyMap<string, string>;
  #warnings = new Map<string, Event[]>();
  /** Changes when a range is taken or comes free, which ends the back-off of a Node that found none. */
  #supply = '';

  /** `listing` is the API server's answer, before any write of this reconcile. */
  constructor(reader: Reader, layout: Layout, listing: Node[]) {
    this.#reader = reader;
    this.#layout = layout;
    this.#listedReservations = reservationsAmong(listing);
  }

  async list(): Promise<{ objects: WatchedObject[] }> {
    const nodes = await this.#reader.list(NODES);
    this.#warnings = warningsAbout(nodes, this.#layout);
    this.#supply = digest([this.#layout, nodes.flatMap(rangesOf)]);
    const open = oldestFirst(nodes.filter((node) => this.#needsCare(node)));
    return { objects: open.flatMap((node) => this.object(refTo('Node', node)) ?? []) };
  }

  /** A Node that has just got its ranges is planned for once more, which moves the cursor. */
  object(ref: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, ref.uid);
    if (!node) return undefined;
    const state = hasPodCidrs(node) ? this.#warnings.get(ref.uid) : this.#supply;
    return {
      ref,
      // With the reservation in it, a patch is not sent again to a Node that has lost its own.
      fingerprint: digest([reservationOf(node), state]),
      reread: this.#needsCare(node) ? 'on-change' : 'never',
      isUrgent: !hasPodCidrs(node),
    };
  }

  async observe(states: ObjectState[]): Promise<ObservedIpam> {
    return {
      layout: this.#layout,
      listedReservations: this.#listedReservations,
      now: this.#reader.clock.now(),
      cursor: await this.#reader.records<Cursor>(CURSOR_RECORD).get(),
      nodes: await this.#reader.list(NODES),
      targets: states.flatMap(({ ref }) => this.#reader.get(NODES, ref.uid) ?? []),
    };
  }

  #needsCare(node: Node): boolean {
    return !hasPodCidrs(node) || reservationOf(node) !== undefined || this.#warnings.has(node.metadata.uid);
  }
}
