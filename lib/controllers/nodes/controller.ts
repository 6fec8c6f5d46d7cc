import pLimit from 'p-limit';
import type { InstanceQuery } from '../../model/cloud.js';
import type { Controller, ObjectState, Reader, WatchedObject } from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import {
  instanceQueryFor,
  isReady,
  type Node,
  NODE_IP_ANNOTATION,
  NODES,
  type ObjectRef,
  refTo,
  SHUTDOWN_TAINT,
} from '../../model/objects.js';
import type { Notes, Plan } from '../../model/plan.js';
import { notesFor } from '../shared/absence.js';
import { outlivedItsAbsence } from '../shared/kubelet.js';
import { hasTaint, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import { readUnreleased } from '../shared/release.js';
import { addressesDisagreeWithAnnotation } from './addresses.js';
import { KUBELET_LEASES } from './definition.js';
import { labelsBehindLegacy } from './labels.js';
import { type ObservedNode, type ObservedNodes, planNodes, SYNC_FAILED } from './plan.js';
import { withLaggingMarked } from './moved-addresses.js';

const CONCURRENT_LEASE_READS = 16;

type Options = Pick<ObservedNodes, 'without' | 'graceMs' | 'withOutOfService'>;

/** Initializes Nodes, keeps their addresses current, taints stopped ones and deletes dead ones. */
export class NodeController implements Controller<ObservedNodes, never> {
  readonly component = 'cloud-node-controller';
  readonly failureReason = SYNC_FAILED;
  readonly batchSize = { min: 16, max: 1000, inResync: 1000 };
  readonly #reader: Reader;
  readonly #options: Options;

  constructor(reader: Reader, options: Options) {
    this.#reader = reader;
    this.#options = options;
  }

  async list(): Promise<{ objects: WatchedObject[] }> {
    return { objects: (await this.#reader.list(NODES)).flatMap((node) => this.#watched(node) ?? []) };
  }

  object({ uid }: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, uid);
    return node && this.#watched(node);
  }

  async observe(states: ObjectState[]): Promise<ObservedNodes> {
    const reader = this.#reader;
    const known = states.flatMap(({ ref, notes }) => {
      const node = reader.get(NODES, ref.uid);
      return node ? [{ node, notes }] : [];
    });
    const statuses = await reader.instances(
      known.map(({ node, notes }) => ({
        ...instanceQueryFor(node),
        likely: this.#likelyAnswer(node, notes),
        isJoining: hasTaint(node, UNINITIALIZED_TAINT),
      })),
    );
    const read = known.flatMap((each, index) => (statuses[index] ? [{ ...each, status: statuses[index] }] : []));
    const nodes = await pLimit(CONCURRENT_LEASE_READS).map(read, (each) => this.#observeNode(each));
    const { description, pin } = await reader.scope();
    return {
      ...this.#options,
      nodes: await withLaggingMarked(reader, await this.#withUnreleased(nodes)),
      scope: description,
      scopeIsPinned: pin === 'same',
      shutdownTaints: reader.cloud.instances.shutdownTaints,
      apiServerBackAt: reader.apiServerBackAt,
      now: reader.clock.now(),
    };
  }

  plan(observed: ObservedNodes): Plan<never> {
    return planNodes(observed);
  }

  /** A record of deletion is found in a list, where a bare "not found" takes a call of its own. */
  #likelyAnswer(node: Node, notes: Notes): InstanceQuery['likely'] {
    if (notes.absentFor !== undefined) return notes.isDeleted === true && !isReady(node) ? 'either' : 'absent';
    return isReady(node) || this.#options.without === 'cloud-node-lifecycle' ? 'found' : 'either';
  }

  async #observeNode({ node, status, notes: remembered }: ObservedNode): Promise<ObservedNode> {
    const { api, clock } = this.#reader;
    const notes = notesFor(status, remembered);
    const { state } = status.reading;
    const isAbsent = state === 'not-found' || state === 'terminated';
    const hasNoMoreToShow = isReady(node) && (state === 'terminated' || outlivedItsAbsence(notes));
    if (!isAbsent || hasNoMoreToShow || this.#options.without === 'cloud-node-lifecycle')
      return { node, status, notes };
    const startedAt = clock.now();
    const lease = await api.getLease({ namespace: KUBELET_LEASES, name: node.metadata.name });
    return { node, status, notes, kubeletLease: { lease, startedAt, endedAt: clock.now() } };
  }

  /** The right to list Pods is another controller's, so the lack of it must only delay a deletion. */
  async #withUnreleased(nodes: ObservedNode[]): Promise<ObservedNode[]> {
    if (!this.#options.withOutOfService) return nodes;
    const gone = nodes.flatMap(({ node, kubeletLease }) =>
      kubeletLease && !isReady(node) && node.spec.providerID ? [node] : [],
    );
    const read = await readUnreleased(this.#reader, gone).catch(() => undefined);
    return nodes.map((each) =>
      gone.includes(each.node) ? { ...each, unreleased: read?.get(each.node.metadata.uid) ?? 'unknown' } : each,
    );
  }

  #watched(node: Node): WatchedObject | undefined {
    if (node.metadata.deletionTimestamp) return undefined;
    const { without } = this.#options;
    const [initializes, followsLifecycle] = [without !== 'cloud-node', without !== 'cloud-node-lifecycle'];
    const isNew = initializes && hasTaint(node, UNINITIALIZED_TAINT);
    const needs = [
      followsLifecycle && !isReady(node),
      isNew,
      followsLifecycle && hasTaint(node, SHUTDOWN_TAINT.key),
      initializes && Object.keys(labelsBehindLegacy(node)).length > 0,
      initializes && addressesDisagreeWithAnnotation(node),
    ];
    const basis = [needs, node.spec.providerID, node.metadata.annotations?.[NODE_IP_ANNOTATION]];
    return {
      ref: refTo('Node', node),
      // A Node that is held for want of a pin is due as soon as there is one.
      fingerprint: digest(this.#reader.isPinned() ? basis : [...basis, 'unpinned']),
      reread: needs.includes(true) ? 'always' : 'never',
      isUrgent: isNew,
    };
  }
}
