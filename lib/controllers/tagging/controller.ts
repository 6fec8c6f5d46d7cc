import type { InstanceTags } from '../../model/cloud.js';
import {
  capabilityOf,
  type Controller,
  type ObjectState,
  type Owners,
  type Reader,
  type WatchedObject,
} from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import { type Node, NODES, type ObjectRef } from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import type { Plan } from '../../model/plan.js';
import { hasTaint, presentAndGoneNodes, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import { type ObservedTagging, planTagging, type TagOperation, TAGS_KEY } from './plan.js';

/** Tags the instance of each Node, and untags it once the Node is gone. The Node's label spares reading the cloud. */
export class TaggingController implements Controller<ObservedTagging, TagOperation> {
  readonly component = 'tagging-controller';
  readonly failureReason = 'FailedToTagInstance';
  readonly batchSize = { min: 16, max: 200, inResync: 200 };
  readonly plan: (observed: ObservedTagging) => Plan<TagOperation> = planTagging;
  readonly #reader: Reader;
  readonly #cloud: InstanceTags;
  readonly #tags: Record<string, string>;
  readonly #label: ObservedTagging['label'];
  readonly #untagged = new Set<string>();
  readonly #owners: Owners;

  constructor(reader: Reader, owners: Owners, tags: Record<string, string>) {
    this.#reader = reader;
    this.#cloud = capabilityOf(reader, 'instanceTags');
    this.#owners = owners;
    this.#tags = tags;
    this.#label = this.#cloud.label(tags);
  }

  async list(): Promise<{ objects: WatchedObject[] }> {
    return {
      objects: (await presentAndGoneNodes(this.#reader, this.#owners)).flatMap((ref) => this.object(ref) ?? []),
    };
  }

  object(ref: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, ref.uid);
    if (!node) return this.#owners.get(ref.uid) && { ref, fingerprint: 'gone', reread: 'always', isUrgent: false };
    if (hasTaint(node, UNINITIALIZED_TAINT) || !this.#instanceOf(node)) return undefined;
    const shown = node.metadata.labels?.[this.#label.key];
    return { ref, fingerprint: digest([this.#label, shown]), reread: 'on-change', isUrgent: false };
  }

  async observe(states: ObjectState[]): Promise<ObservedTagging> {
    const inUse = new Set((await this.#reader.list(NODES)).map((node) => this.#instanceOf(node)));
    const targets = states.map(({ ref: owner, owned }) => {
      const node = this.#reader.get(NODES, owner.uid);
      const instance = (node ? this.#instanceOf(node) : owned[TAGS_KEY]?.id) ?? '';
      return { owner, node, instance, needsUntagging: !inUse.has(instance) && !this.#untagged.has(instance) };
    });
    return { targets, tags: this.#tags, label: this.#label };
  }

  async apply({ verb, instance }: TagOperation, permit: Permit): Promise<undefined> {
    await this.#cloud[verb](instance, this.#tags, permit);
    if (verb === 'remove') this.#untagged.add(instance);
  }

  #instanceOf({ spec }: Node): string | undefined {
    return this.#cloud.instanceOf(spec.providerID ?? '');
  }
}
