import type { PassContext } from '../../engine/context.js';
import { digest } from '../../engine/digest.js';
import type { LedgerRecord } from '../../engine/ledger.js';
import type { RoutedNode, RouteRequest, Routes } from '../../model/cloud.js';
import type { Case, Controller, Subject } from '../../model/controller.js';
import { isIgnored, type Node, type ObjectRef } from '../../model/objects.js';
import type { Holdings, Plan } from '../../model/plan.js';
import { presentAndGoneNodes, TAGS_SLOT } from '../nodes/holdings.js';
import { hasTaint, UNINITIALIZED_TAINT } from '../nodes/state.js';
import { asBackend } from '../services/backends.js';
import { handOver, networkCondition, planRoutes } from './plan.js';

interface Observed {
  request: RouteRequest;
  nodes: Map<string, Node>;
  heldByLiving: Set<string | undefined>;
  failing: Set<string>;
  cloud: unknown;
  now: number;
}

/** Routes each Node's Pod CIDRs to it, and removes the routes that the ledger holds for a Node that is gone. */
export class RouteController implements Controller<Observed> {
  readonly name = 'routes';
  readonly component = 'route_controller';
  readonly failureReason = 'FailedToCreateRoute';
  readonly batchSize = 1000;
  readonly #context: PassContext;
  readonly #cloud: Routes;
  #ledger: ReadonlyMap<string, LedgerRecord> = new Map();

  constructor(context: PassContext, cloud: Routes) {
    this.#context = context;
    this.#cloud = cloud;
  }

  async subjects(): Promise<Subject[]> {
    const { view, ledger } = this.#context;
    this.#ledger = await ledger.all();
    return (await presentAndGoneNodes(view, this.#ledger)).flatMap((ref) => this.subject(ref) ?? []);
  }

  subject(ref: ObjectRef): Subject | undefined {
    const { view, cluster } = this.#context;
    const node = view.get('Node', ref.uid);
    if (!node) {
      const holdsRoutes = Object.keys(routesAmong(this.#ledger.get(ref.uid)?.holdings)).length > 0;
      return holdsRoutes ? { ref, fingerprint: 'gone', reread: 'every-pass' } : undefined;
    }
    if (isIgnored(node) || hasTaint(node, UNINITIALIZED_TAINT) || !node.spec.podCIDRs?.length) return undefined;
    const { podCIDRs, providerID } = node.spec;
    const state = [podCIDRs, providerID, node.status?.addresses, networkCondition(node)?.reason, cluster.configDigest];
    return { ref, fingerprint: digest(state), reread: 'on-change' };
  }

  async observe(cases: Case[]): Promise<Observed> {
    const { view, pins, cluster, clock } = this.#context;
    const nodes = new Map((await view.all('Node')).map((node) => [node.metadata.uid, node]));
    const targets = cases.map(({ ref, holdings }) => {
      const node = nodes.get(ref.uid);
      return { owner: ref, holdings: routesAmong(holdings), node: node && asRouted(node) };
    });
    const request = {
      clusterUid: pins.clusterUid,
      clusterCidrs: cluster.settings.clusterCidrs,
      targets,
      nodes: [...nodes.values()].map(asRouted),
    };
    const failing = new Set(cases.filter(({ hasFailed }) => hasFailed).map(({ ref }) => ref.uid));
    const records = [...this.#ledger.values()].filter(({ owner }) => nodes.has(owner.uid));
    const heldByLiving = new Set(records.flatMap(({ holdings }) => Object.values(holdings).map(({ id }) => id)));
    return { request, nodes, heldByLiving, failing, cloud: await this.#cloud.observe(request), now: clock.now() };
  }

  plan({ request, nodes, heldByLiving, failing, cloud, now }: Observed): Plan {
    const gone = request.targets.filter(({ node }) => !node);
    return handOver(planRoutes(this.#cloud.plan(request, cloud), nodes, failing, now), gone, heldByLiving);
  }

  apply(operation: unknown): Promise<string | undefined> {
    return this.#cloud.apply(operation);
  }
}

function routesAmong({ [TAGS_SLOT]: _, ...routes }: Holdings = {}): Holdings {
  return routes;
}

export function asRouted(node: Node): RoutedNode {
  return { ...asBackend(node), podCidrs: node.spec.podCIDRs ?? [] };
}
