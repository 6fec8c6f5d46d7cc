import type { Clock } from '../../../model/clock.js';
import {
  ENDPOINTS_RIGHT,
  type ClusterObjects,
  type LoadBalancerPlan,
  type LoadBalancerRequest,
  type LoadBalancers,
  type RelatedObjects,
  type ServiceReview,
} from '../../../model/cloud.js';
import { failedAs, RequestError } from '../../../model/errors.js';
import { isLocal, type Service } from '../../../model/objects.js';
import type { Permit } from '../../../model/permit.js';
import { ANNOTATIONS } from '../annotations.js';
import type { Config } from '../config.js';
import type { Call, Session } from '../session.js';
import { octaviaMinor } from '../versions.js';
import { type Found, observeService } from './observe/index.js';
import { Inventory } from './observe/inventory.js';
import { needsNoPools } from './observe/partial-read.js';
import { type Desired, desiredFor, type KnownEndpoints } from './plan/desired.js';
import { type Observation, planServices, type SharedPlanInput } from './plan/index.js';
import { settingsOf } from './plan/settings.js';
import { sharingIntentsOf } from './plan/sharing.js';
import { FOLLOWS_ENDPOINTS, withUnmonitoredMembers } from './plan/traffic.js';
import { OctaviaPruning } from './pruning.js';
import { FollowedEndpoints } from './related.js';

interface Observed {
  observations: Observation[];
  now: number;
}

export class OctaviaLoadBalancers implements LoadBalancers<Observed, Call> {
  readonly rights = [
    { ...ENDPOINTS_RIGHT, ifMissing: 'a Local Service with no HTTP monitor sends traffic to Nodes that drop it' },
  ];
  readonly pruning: OctaviaPruning;
  readonly #session: Session;
  readonly #config: Config;
  readonly #clock: Clock;
  #minor: Promise<number> | undefined;

  constructor(session: Session, config: Config, clock: Clock) {
    this.pruning = new OctaviaPruning(session, config);
    this.#session = session;
    this.#config = config;
    this.#clock = clock;
  }

  serves(): boolean {
    return true;
  }

  annotationKeys(): string[] {
    return Object.keys(ANNOTATIONS);
  }

  review(service: Service): ServiceReview {
    const { ignoredRestrictions } = settingsOf(service, this.#config);
    return { ignoredRestrictions, families: [service.spec.ipFamilies?.[0] ?? 'IPv4'], needsNodePorts: true };
  }

  readRelated(cluster: ClusterObjects): Promise<RelatedObjects> {
    return FollowedEndpoints.of(cluster);
  }

  /** OpenStack's APIs have no rate limit of their own. */
  rateLimitSpentMs(): number {
    return 0;
  }

  async observe(request: LoadBalancerRequest): Promise<Observed> {
    const inventory = new Inventory(this.#session, request.targets.length);
    const followed = request.related instanceof FollowedEndpoints ? request.related : undefined;
    const observed = await this.#observeWith(request, inventory, followed?.known);
    if (!followed || followed.known || !this.#needsEndpoints(request, observed)) return observed;
    await followed.read();
    return this.#observeWith(request, inventory, followed.known);
  }

  plan(request: LoadBalancerRequest, { observations, now }: Observed): LoadBalancerPlan<Call> {
    return planServices(observations, this.#sharedInput(request, now));
  }

  /** A create's reply is one key, the resource's kind, around the resource. */
  async apply(call: Call, permit: Permit): Promise<string | undefined> {
    const reply = await this.#session
      .write<Record<string, { id?: string }> | undefined>(call, permit)
      .catch((error: unknown) => {
        // Here a 404 or 409 is about the body, and sending that again at once would leave another VIP port behind.
        const isNewBalancer = call.method === 'POST' && call.path.endsWith('/loadbalancers');
        if (!isNewBalancer || !(error instanceof RequestError) || !failedAs(error, 'not-found', 'conflict'))
          throw error;
        throw new RequestError(error.message, { ...error.failure, kind: 'rejected' });
      });
    if (call.method !== 'POST') return undefined;
    return Object.values(reply ?? {})[0]?.id;
  }

  async #observeWith(
    request: LoadBalancerRequest,
    inventory: Inventory,
    endpoints?: KnownEndpoints,
  ): Promise<Observed> {
    const shared = this.#sharedInput(request, this.#clock.now());
    const observations = await Promise.all(
      request.targets.map(async (target) => {
        const desired = { ...desiredFor(target, request, this.#config), endpoints };
        try {
          return { desired, found: await this.#observeService(desired, shared, inventory) };
        } catch (error) {
          return { desired, error };
        }
      }),
    );
    return { observations, now: this.#clock.now() };
  }

  /** The inventory keeps its answers, so a partial read that proves too little costs no call. */
  async #observeService(desired: Desired, shared: SharedPlanInput, inventory: Inventory): Promise<Found> {
    const octaviaMinor = await this.#apiMinor();
    // The members of a pool with no monitor are read in full only if they differ from those wanted.
    const sought = withUnmonitoredMembers(desired);
    if (desired.wanted && desired.mayReadPartially && desired.isEdited) {
      const partial = await observeService(sought, inventory, { octaviaMinor, withoutPools: true });
      if (needsNoPools(desired, partial, shared)) return partial;
    }
    return observeService(sought, inventory, { octaviaMinor });
  }

  #sharedInput({ nodes, services }: LoadBalancerRequest, now: number): SharedPlanInput {
    return { nodes, now, sharingIntents: sharingIntentsOf(services, this.#config) };
  }

  #needsEndpoints(request: LoadBalancerRequest, observed: Observed): boolean {
    return (
      request.targets.some(({ service }) => isLocal(service)) &&
      this.plan(request, observed).outcomes.some(({ notes }) => notes?.[FOLLOWS_ENDPOINTS])
    );
  }

  /** Only an answer is kept. Without one nothing is planned, since a guess could drop source ranges or miss a guest. */
  #apiMinor(): Promise<number> {
    return (this.#minor ??= octaviaMinor(this.#session).catch((error: unknown) => {
      this.#minor = undefined;
      throw error;
    }));
  }
}
