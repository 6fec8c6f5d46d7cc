import { once } from '../../model/collections.js';
import {
  capabilityOf,
  type Controller,
  type ObjectState,
  type Reader,
  type WatchedObject,
} from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import type { Notice, NoticeReading } from '../../model/notices.js';
import { instanceQueryFor, isIgnored, type Node, NODES, type ObjectRef, refTo } from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import type { Plan } from '../../model/plan.js';
import type { PowerReading } from '../../model/power.js';
import { EXCLUDE_LABEL } from '../shared/backends.js';
import { brakedAmong } from './brake.js';
import { markOf } from './mark.js';
import { DRAIN_FAILED, needsPods, type ObservedDrains, type ObservedNode, planDrains } from './plan.js';
import { podsOn } from './pods.js';
import type { HookCompletion } from './steps.js';
import { dueAmong } from './timetable.js';

interface Options {
  leadMs: number;
  hook: string | undefined;
}

/** Reads all notices once per reconcile, and looks after only the Nodes that have one due, or that it has marked. */
export class DrainController implements Controller<ObservedDrains, HookCompletion> {
  readonly component = 'drain-controller';
  readonly failureReason = DRAIN_FAILED;
  readonly batchSize = { min: 8, max: 50 };
  readonly plan: (observed: ObservedDrains) => Plan<HookCompletion> = planDrains;
  readonly #reader: Reader;
  readonly #options: Options;
  readonly #readNoticesOnce = once(() => this.#readNotices());
  /** By the Node's UID. Only the notices that are due are kept. */
  readonly #readings = new Map<string, NoticeReading>();
  readonly #powers = new Map<string, PowerReading>();

  constructor(reader: Reader, options: Options) {
    this.#reader = reader;
    this.#options = options;
  }

  async list(): Promise<{ objects: WatchedObject[] }> {
    await this.#readNoticesOnce();
    const nodes = (await this.#reader.list(NODES)).filter((node) => !isIgnored(node));
    const objects = nodes.flatMap((node) => this.object(refTo('Node', node)) ?? []);
    const unread = [...this.#readings.values()].find(({ error }) => error);
    // With no Node to report it on, a controller that is blind must not look healthy.
    if (unread && objects.length === 0) throw unread.error;
    return { objects };
  }

  object(ref: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, ref.uid);
    if (!node) return undefined;
    const [due, mark] = [this.#due(node), markOf(node)];
    if (due.length === 0 && !mark) return undefined;
    const fingerprint = digest([due, mark, node.spec.unschedulable, node.metadata.labels?.[EXCLUDE_LABEL]]);
    return { ref, fingerprint, reread: 'always', isUrgent: due.length > 0 };
  }

  async observe(states: ObjectState[]): Promise<ObservedDrains> {
    const reader = this.#reader;
    const read = await this.#readNoticesOnce();
    const braked = brakedAmong((await reader.list(NODES)).map((node) => ({ node, due: this.#due(node) })));
    const present = states.flatMap(({ ref, notes }) => {
      const node = reader.get(NODES, ref.uid);
      return node ? [{ node, notes }] : [];
    });
    await this.#readPowers(present.map(({ node }) => node));
    const nodes = present.map(async ({ node, notes }): Promise<ObservedNode> => {
      const { uid, name } = node.metadata;
      const power = this.#powers.get(uid);
      if (!power) throw new Error(`The cloud gave no reading for Node ${name}`);
      const facts = { due: this.#due(node), power, isBraked: braked.has(uid) };
      const pods = needsPods(facts) ? await reader.api.list(podsOn(name)) : [];
      return { ...facts, node, notes, pods, error: this.#readings.get(uid)?.error };
    });
    return { nodes: await Promise.all(nodes), read, now: reader.clock.now() };
  }

  async apply({ providerId, hook }: HookCompletion, permit: Permit): Promise<undefined> {
    await capabilityOf(this.#reader, 'notices').completeHook(providerId, hook, permit);
  }

  #due({ metadata }: Node): Notice[] {
    return this.#readings.get(metadata.uid)?.notices ?? [];
  }

  async #readNotices(): Promise<ObservedDrains['read']> {
    const reader = this.#reader;
    const { leadMs, hook } = this.#options;
    const nodes = await reader.list(NODES);
    const startedAt = reader.clock.now();
    const providerIds = nodes.map(({ spec }) => spec.providerID ?? '');
    const readings = await capabilityOf(reader, 'notices').read(providerIds, hook);
    const endedAt = reader.clock.now();
    for (const [index, { metadata }] of nodes.entries()) {
      const { notices = [], error } = readings[index] ?? {};
      this.#readings.set(metadata.uid, { notices: dueAmong(notices, leadMs, endedAt), error });
    }
    return { startedAt, endedAt };
  }

  async #readPowers(nodes: Node[]): Promise<void> {
    const queries = nodes
      .filter(({ metadata }) => !this.#powers.has(metadata.uid))
      .map((node) => ({ ...instanceQueryFor(node), providerId: node.spec.providerID ?? '' }));
    if (queries.length === 0) return;
    const readings = await capabilityOf(this.#reader, 'powerStates').read(queries);
    for (const [index, { uid }] of queries.entries()) {
      const reading = readings[index];
      if (reading) this.#powers.set(uid, reading);
    }
  }
}
