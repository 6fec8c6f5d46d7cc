import type { RouteRequest, Routes } from '../../model/cloud.js';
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
import { asRouted } from '../shared/backends.js';
import { hasTaint, presentAndGoneNodes, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import { handOver, isRouted, networkCondition, planRoutes } from './plan.js';

interface Observed {
  request: RouteRequest;
  nodes: Map<string, Node>;
  heldByLive: Set<string | undefined>;
  failing: Set<string>;
  cloud: unknown;
  now: number;
}

/** Routes each Node's Pod CIDRs to it, and removes the routes that a gone Node owns. */
export class RouteController implements Controller<Observed> {
  readonly component = 'route_controller';
  readonly failureReason = 'FailedToCreateRoute';
  readonly batchSize = { min: 100, max: 1000, inResync: 1000 };
  readonly #reader: Reader;
  readonly #cloud: Routes;
  readonly #owners: Owners;

  constructor(reader: Reader, owners: Owners) {
    this.#reader = reader;
    this.#cloud = capabilityOf(reader, 'routes');
    this.#owners = owners;
  }

  async list(): Promise<{ objects: WatchedObject[] }> {
    return {
      objects: (await presentAndGoneNodes(this.#reader, this.#owners)).flatMap((ref) => this.object(ref) ?? []),
    };
  }

  object(ref: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, ref.uid);
    if (!node) return this.#owners.get(ref.uid) && { ref, fingerprint: 'gone', reread: 'always', isUrgent: true };
    if (hasTaint(node, UNINITIALIZED_TAINT) || !node.spec.podCIDRs?.length) return undefined;
    const { podCIDRs, providerID } = node.spec;
    const state = [
      podCIDRs,
      providerID,
      node.status?.addresses,
      networkCondition(node)?.reason,
      this.#reader.configDigest,
    ];
    return { ref, fingerprint: digest(state), reread: 'on-change', isUrgent: !isRouted(node) };
  }

  async observe(states: ObjectState[]): Promise<Observed> {
    const { clusterUid, settings, clock } = this.#reader;
    const nodes = new Map((await this.#reader.list(NODES)).map((node) => [node.metadata.uid, node]));
    const targets = states.map(({ ref, owned }) => {
      const node = nodes.get(ref.uid);
      return { owner: ref, owned, node: node && asRouted(node) };
    });
    const request = {
      clusterUid,
      clusterCidrs: settings.clusterCidrs,
      targets,
      nodes: [...nodes.values()].map(asRouted),
    };
    const failing = new Set(states.filter(({ lastFailure }) => lastFailure).map(({ ref }) => ref.uid));
    const live = this.#owners.all().filter(({ owner }) => nodes.has(owner.uid));
    const heldByLive = new Set(live.flatMap(({ owned }) => Object.values(owned).map(({ id }) => id)));
    return { request, nodes, heldByLive, failing, cloud: await this.#cloud.observe(request), now: clock.now() };
  }

  plan({ request, nodes, heldByLive, failing, cloud, now }: Observed): Plan {
    const gone = request.targets.filter(({ node }) => !node);
    return handOver(planRoutes(this.#cloud.plan(request, cloud), nodes, failing, now), gone, heldByLive);
  }

  apply(operation: unknown, permit: Permit): Promise<string | undefined> {
    return this.#cloud.apply(operation, permit);
  }
}
