import type {
  PruningRequest,
  BackendPruning,
  ClusterObjects,
  LoadBalancerPlan,
  LoadBalancerRequest,
  LoadBalancers,
  RelatedObjects,
  ServiceReview,
} from '../../../model/cloud.js';
import type { Service } from '../../../model/objects.js';
import type { Permit } from '../../../model/permit.js';
import type { PolicyRule } from '../../../model/ports.js';
import { ANNOTATIONS, portAnnotations } from '../annotations.js';
import type { ArmClient } from '../arm/client.js';
import { Facts } from '../arm/facts.js';
import type { Write } from '../arm/writes.js';
import type { Config } from '../config.js';
import { memo } from '../memo.js';
import { desiredOf } from './plan/desired.js';
import { planLoadBalancers } from './plan/index.js';
import { LIMITS } from './plan/limits.js';
import { planPruning } from './plan/pruning.js';
import { readRelated, rightsToReadRelated } from './related.js';
import { type Leases, SHARED_LOCK_RIGHT, SharedLock } from './shared-lock.js';

/** ARM refills an identity's reads at 25 a second. Resyncs take two thirds of that, at most. */
const MS_PER_READ = 60;

export class AzureLoadBalancers implements LoadBalancers<Facts, Write> {
  /** As many as a load balancer has frontends. Each batch reads all of it, and every public IP. */
  readonly resyncBatchSize = LIMITS.frontends;
  readonly rights: PolicyRule[];
  readonly pruning: BackendPruning<Facts, Write>;
  readonly #arm: ArmClient;
  readonly #config: Config;

  /** Observing ends with the plan made, so it is not made a second time. */
  readonly #plans = memo((request: LoadBalancerRequest) =>
    memo((facts: Facts) => planLoadBalancers(this.#config, request, facts)),
  );

  /** One for each reconcile, since all of its permits have the same `leases`. */
  readonly #locks = memo((leases: Leases) => new SharedLock(leases, this.#arm.clock));

  constructor(arm: ArmClient, config: Config) {
    this.#arm = arm;
    this.#config = config;
    this.rights = [...rightsToReadRelated(config), SHARED_LOCK_RIGHT];
    const plan = (request: PruningRequest, facts: Facts): LoadBalancerPlan<Write> =>
      planPruning(config, request, facts);
    this.pruning = { plan, observe: (request) => Facts.gather(arm, (facts) => plan(request, facts)) };
  }

  serves(): boolean {
    return true;
  }

  annotationKeys({ spec }: Service): string[] {
    return [ANNOTATIONS, ...(spec.ports ?? []).map(({ port }) => portAnnotations(port))].flatMap((each) =>
      Object.keys(each),
    );
  }

  review(service: Service): ServiceReview {
    const { ignoredRestrictions, families } = desiredOf(service, this.#config);
    return { ignoredRestrictions, families, needsNodePorts: false };
  }

  readRelated(cluster: ClusterObjects): Promise<RelatedObjects> {
    return readRelated(this.#config, cluster);
  }

  rateLimitSpentMs(): number {
    return this.#arm.reads * MS_PER_READ;
  }

  observe(request: LoadBalancerRequest): Promise<Facts> {
    return Facts.gather(this.#arm, (facts) => this.plan(request, facts));
  }

  plan(request: LoadBalancerRequest, facts: Facts): LoadBalancerPlan<Write> {
    return this.#plans(request)(facts);
  }

  assertSendable(write: Write): void {
    this.#arm.assertSendable(write);
  }

  apply(write: Write, permit: Permit): Promise<string | undefined> {
    if (!permit.leases) return this.#arm.write(write, permit);
    return this.#locks(permit.leases).whileHeld(() => {
      permit.assertValid();
      return this.#arm.write(write, permit);
    });
  }
}
