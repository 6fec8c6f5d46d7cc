import type { InstanceQuery } from '../../../model/cloud.js';
import type { DiscoveredResource, Discovery, DiscoveryRequest } from '../../../model/discovery.js';
import { unlessNotFound } from '../../../model/errors.js';
import type { Operation } from '../actions.js';
import type { Config } from '../config.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import { Neighbours } from '../load-balancers/observe/neighbours.js';
import { deleteClassicListener, listenersOf } from '../load-balancers/plan/classic-listeners.js';
import { deleteListener, targetGroupOf } from '../load-balancers/plan/listeners.js';
import { isLoadBalancerName } from '../load-balancers/plan/names.js';
import { isProtected, KINDS } from '../load-balancers/plan/resources.js';
import type { Network } from '../network.js';
import { ROUTE_KIND } from '../routes/plan/owned.js';
import type { Session } from '../session.js';
import type { Tags } from '../tags.js';
import { backendsOf } from './backends.js';
import { Marks } from './marks.js';
import { discoveredParts, type ObservedResources } from './parts.js';
import { discoveredRoutes } from './routes.js';
import { RuleDiscovery } from './rules.js';

export const PROTECTED = 'It has deletion protection. Turn that off to let the deletion go on.';

export class AwsDiscovery implements Discovery<Operation> {
  readonly kinds = [...Object.values(KINDS), ROUTE_KIND];
  readonly #session: Session;
  readonly #inventory: Inventory;
  readonly #network: Network;
  readonly #config: Config;

  constructor(session: Session, network: Network, config: Config) {
    this.#session = session;
    this.#inventory = new Inventory(session);
    this.#network = network;
    this.#config = config;
  }

  async find(request: DiscoveryRequest): Promise<DiscoveredResource<Operation>[]> {
    const marks = new Marks(request, this.#config);
    const [observed, routes] = await Promise.all([
      this.#observed(marks),
      discoveredRoutes(request, this.#session, this.#network, this.#config),
    ]);
    const parts = discoveredParts(observed, marks);
    const rules = new RuleDiscovery(observed, parts, marks);
    const [detailed, handovers] = await Promise.all([
      Promise.all(parts.map((find) => this.#withDetails(find, observed, marks))),
      new Neighbours(this.#session, this.#network).handovers(rules.leaving(), request.services, observed),
    ]);
    return [...detailed, ...rules.resources(handovers), ...routes];
  }

  async backendsOf(resources: DiscoveredResource[]): Promise<InstanceQuery[]> {
    return backendsOf(resources, await this.#inventory.lists(this.#network), this.#inventory);
  }

  /** Tags cost a call per 20, so they are not read for a live Service's owned resources. */
  async #observed(marks: Marks): Promise<ObservedResources> {
    const lists = await this.#inventory.lists(this.#network);
    const { vpc } = this.#config;
    const candidates = {
      elb: lists.classicBalancers
        .filter(({ LoadBalancerName = '', VPCId = vpc }) => VPCId === vpc && isLoadBalancerName(LoadBalancerName))
        .map(({ LoadBalancerName = '' }) => LoadBalancerName),
      elbv2: [
        ...lists.networkBalancers
          .filter(({ LoadBalancerName = '', VpcId }) => VpcId === vpc && isLoadBalancerName(LoadBalancerName))
          .map(({ LoadBalancerArn = '' }) => LoadBalancerArn),
        ...lists.targetGroups
          .filter(({ TargetGroupName = '', VpcId }) => VpcId === vpc && TargetGroupName.startsWith('k8s-'))
          .map(({ TargetGroupArn = '' }) => TargetGroupArn),
      ],
    };
    const tags = new Map<string | undefined, Tags>();
    for (const api of ['elb', 'elbv2'] as const) {
      for (const id of candidates[api]) if (marks.isHeldByLiveService(id)) tags.set(id, {});
      const unread = candidates[api].filter((id) => !tags.has(id));
      for (const [id, read] of await this.#inventory.tags(api, unread)) tags.set(id, read);
    }
    return { ...lists, tags };
  }

  /** Adds a load balancer's open listeners and its deletion protection, where they can matter. */
  async #withDetails(
    find: DiscoveredResource<Operation>,
    observed: ObservedResources,
    marks: Marks,
  ): Promise<DiscoveredResource<Operation>> {
    const { kind, id, name } = find.resource;
    if (find.spared || marks.live.has(name)) return find;
    const mayExpose = marks.mayExpose(find);
    const classic = kind === KINDS.classic && observed.classicBalancers.find((each) => each.LoadBalancerName === id);
    if (classic && mayExpose) {
      const forwards = listenersOf(classic).map((listener) => ({
        nodePort: listener.InstancePort ?? 0,
        close: deleteClassicListener(name, listener, ''),
      }));
      return { ...find, forwards };
    }
    const raw = kind === KINDS.network && observed.networkBalancers.find((each) => each.LoadBalancerArn === id);
    const network = raw && (await unlessNotFound(this.#inventory.networkBalancer(raw, {})));
    if (!network) return find;
    const forwards = (mayExpose ? network.listeners : []).map((listener) => ({
      nodePort:
        observed.targetGroups.find(({ TargetGroupArn }) => TargetGroupArn === targetGroupOf(listener))?.Port ?? 0,
      close: deleteListener(name, listener, ''),
    }));
    return { ...find, forwards, obstacle: isProtected(network) ? PROTECTED : undefined };
  }
}
