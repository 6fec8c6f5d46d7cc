import type { Clock } from '../../../model/clock.js';
import {
  type LoadBalancerPlan,
  type LoadBalancerRequest,
  type LoadBalancers,
  NOTHING_RELATED,
  type RelatedObjects,
  type ServiceReview,
} from '../../../model/cloud.js';
import { chunks } from '../../../model/collections.js';
import type { Service } from '../../../model/objects.js';
import type { Permit } from '../../../model/permit.js';
import type { InputOf, Operation } from '../actions.js';
import { ANNOTATIONS, prefixed } from '../annotations.js';
import type { Config } from '../config.js';
import { AwsError } from '../faults.js';
import type { Network } from '../network.js';
import type { Session } from '../session.js';
import { type Observed, Observer } from './observe/index.js';
import { Inventory } from './observe/inventory.js';
import { desiredOf, isServed } from './plan/desired.js';
import { planLoadBalancers } from './plan/index.js';
import { TargetPruning } from './pruning.js';

/** An account's reads are refilled at 10 a second. Resyncs take nine of those, at most. */
const MS_PER_READ = 111;

export class ElasticLoadBalancers implements LoadBalancers<Observed, Operation> {
  readonly serves: (service: Service) => boolean = isServed;
  readonly rights = [];
  readonly pruning: TargetPruning;
  readonly #session: Session;
  readonly #config: Config;
  readonly #observer: Observer;

  constructor(session: Session, network: Network, config: Config, clock: Clock) {
    this.pruning = new TargetPruning(new Inventory(session));
    this.#session = session;
    this.#config = config;
    this.#observer = new Observer(session, network, config, clock);
  }

  annotationKeys(): string[] {
    return Object.keys(prefixed(ANNOTATIONS));
  }

  review(service: Service): ServiceReview {
    const { ignoredRestrictions, ports } = desiredOf(service, this.#config);
    return { ignoredRestrictions, families: ['IPv4'], needsNodePorts: ports.length > 0 };
  }

  readRelated(): Promise<RelatedObjects> {
    return Promise.resolve(NOTHING_RELATED);
  }

  rateLimitSpentMs(): number {
    return this.#session.balancerReads * MS_PER_READ;
  }

  observe(request: LoadBalancerRequest): Promise<Observed> {
    const gapMs = request.targets.some(({ crowdedResync }) => crowdedResync) ? MS_PER_READ : 0;
    return this.#session.spacingReads(gapMs, async () => {
      // A reading without the account's lists can show that all is well, and no more: no change rests on it.
      const recorded = await this.#observer.observeRecorded(request);
      return recorded && changesNothing(this.plan(request, recorded)) ? recorded : this.#observer.observe(request);
    });
  }

  plan(request: LoadBalancerRequest, observed: Observed): LoadBalancerPlan<Operation> {
    return planLoadBalancers(request, observed, this.#config);
  }

  async apply(operation: Operation, permit: Permit): Promise<string | undefined> {
    try {
      return await this.#write(operation, permit);
    } catch (error) {
      // The cause may be an instance that has stopped since it was read.
      if (operation.action.includes(':Register')) this.#observer.forgetMachines();
      throw error;
    }
  }

  async #write({ action, input }: Operation, permit: Permit): Promise<string | undefined> {
    const session = this.#session;
    switch (action) {
      case 'ec2:CreateSecurityGroup':
        return (await session.write(action, input, permit)).GroupId;
      case 'elbv2:CreateLoadBalancer':
        return (await session.write(action, input, permit)).LoadBalancers?.[0]?.LoadBalancerArn;
      case 'elbv2:CreateTargetGroup':
        return (await session.write(action, input, permit)).TargetGroups?.[0]?.TargetGroupArn;
      case 'elb:CreateLoadBalancer':
        await session.write(action, input, permit);
        return input.LoadBalancerName;
      case 'ec2:RevokeSecurityGroupIngress':
        await this.#revoke(input, permit);
        return undefined;
      default:
        await session.write(action, input, permit);
        return undefined;
    }
  }

  /** One rule that only a lagging read still shows fails the whole call, and must not keep the others open. */
  async #revoke(input: InputOf<'ec2:RevokeSecurityGroupIngress'>, permit: Permit): Promise<void> {
    try {
      await this.#session.write('ec2:RevokeSecurityGroupIngress', input, permit);
    } catch (error) {
      if (!(error instanceof AwsError) || error.code !== 'InvalidPermission.NotFound') throw error;
      const { IpPermissions: rules = [] } = input;
      if (rules.length < 2) return;
      const halves = chunks(rules, Math.ceil(rules.length / 2));
      await Promise.all(halves.map((IpPermissions) => this.#revoke({ ...input, IpPermissions }, permit)));
    }
  }
}

function changesNothing({ changes, outcomes }: LoadBalancerPlan<Operation>): boolean {
  return changes.length === 0 && outcomes.every(({ releasedKeys = [] }) => releasedKeys.length === 0);
}
