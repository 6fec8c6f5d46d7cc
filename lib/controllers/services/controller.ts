import type {
  Backend,
  Endpoints,
  LoadBalancerRequest,
  LoadBalancers,
  RelatedObjects,
  ServiceOutcome,
} from '../../model/cloud.js';
import {
  type BatchSize,
  capabilityOf,
  type Controller,
  type ObjectState,
  type Owners,
  type Reader,
  type WatchedObject,
} from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import {
  ingressOf,
  instanceQueryFor,
  isIgnored,
  NODES,
  type ObjectRef,
  refTo,
  type Service,
  SERVICES,
} from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import type { Notes, Plan, StateWrite } from '../../model/plan.js';
import { apiAddressOf } from '../../model/public-addresses.js';
import { BackendCache } from '../shared/backend-cache.js';
import { asBackend, isOff, takesTraffic } from '../shared/backends.js';
import { ignoreMarks } from '../shared/services.js';
import { alreadyExposed } from './already-exposed.js';
import { readEndpoints, recheckDelay } from './endpoints.js';
import { hasFinalizer, planServices } from './plan.js';
import { relevantAnnotations } from './warnings.js';

interface Observed {
  request: LoadBalancerRequest<Service>;
  /** The outcomes of some of its targets. `cloud` was read for the rest. */
  exposed: ServiceOutcome[];
  rest: LoadBalancerRequest<Service>;
  cloud: unknown;
}

/** Gives each LoadBalancer Service its load balancer, and takes it away again. */
export class ServiceController implements Controller<Observed> {
  readonly component = 'service-controller';
  readonly failureReason = 'SyncLoadBalancerFailed';
  readonly batchSize: BatchSize;
  readonly #reader: Reader;
  readonly #cloud: LoadBalancers;
  readonly #owners: Owners;
  #nodes: Backend[] = [];
  #backends: Backend[] = [];
  /** Of what every Service's plan rests on. */
  #sharedDigest = '';
  #related: RelatedObjects | undefined;
  #hasReadEndpoints = false;
  #listingMs = 0;

  constructor(reader: Reader, owners: Owners) {
    this.#reader = reader;
    this.#cloud = capabilityOf(reader, 'loadBalancers');
    this.#owners = owners;
    this.batchSize = { min: 4, max: 50, inResync: this.#cloud.resyncBatchSize };
  }

  async list(notesOf: (ref: ObjectRef) => Notes): Promise<{ objects: WatchedObject[]; save: StateWrite[] }> {
    const reader = this.#reader;
    const startedAt = reader.clock.now();
    const all = await reader.list(SERVICES);
    const services = all.filter((service) => this.#isInOurCare(service));
    const nodes = services.length > 0 ? await reader.list(NODES) : [];
    this.#nodes = nodes.map(asBackend);
    const eligible = nodes.filter(takesTraffic);
    const cache = new BackendCache(reader);
    const current = await cache.remember(
      eligible.filter((node) => !isIgnored(node)).map(asBackend),
      reader.clock.now(),
    );
    const pruned = await cache.recentlyGone(reader.clock.now());
    this.#backends = eligible.map(asBackend).filter(({ providerId }) => !pruned.has(providerId));
    this.#sharedDigest = digest([reader.configDigest, this.#backends]);
    const present = new Set(this.#nodes.map(({ providerId }) => providerId?.toLowerCase()));
    const formerBackends = current.left.filter((providerId) => !present.has(providerId.toLowerCase()));
    this.#related = await this.#cloud.readRelated({
      services,
      formerBackends,
      offBackends: eligible.filter(isOff).map(instanceQueryFor),
      list: (kind) => reader.list(kind),
      instances: (queries) => reader.instances(queries),
      notesOf: (service) => notesOf(refTo('Service', service)),
      endpoints: () => this.#endpointsOf(services),
    });
    this.#listingMs += reader.clock.now() - startedAt;
    return {
      objects: services.map((service) => this.#watched(service)),
      save: [...current.save, ...pruned.save, ...ignoreMarks(all, this.#owners)],
    };
  }

  object({ uid }: ObjectRef): WatchedObject | undefined {
    const service = this.#reader.get(SERVICES, uid);
    return service && this.#isInOurCare(service) ? this.#watched(service) : undefined;
  }

  rateLimitSpentMs(): number {
    return this.#cloud.rateLimitSpentMs();
  }

  recheckInMs(): number | undefined {
    return this.#hasReadEndpoints ? recheckDelay(this.#listingMs) : undefined;
  }

  async observe(states: ObjectState[]): Promise<Observed> {
    const targets = states.flatMap(({ ref, ...state }) => {
      const service = this.#reader.get(SERVICES, ref.uid);
      return service ? [{ ...state, service, wanted: this.#wantsLoadBalancer(service) }] : [];
    });
    const request = {
      clusterUid: this.#reader.clusterUid,
      apiAddress: apiAddressOf(this.#reader.settings),
      targets,
      services: await this.#reader.list(SERVICES),
      backends: this.#backends,
      nodes: this.#nodes,
      related: this.#related,
    };
    const exposed = await alreadyExposed(this.#cloud, request);
    const isOpen = ({ metadata }: Service): boolean => exposed.every(({ owner }) => owner.uid !== metadata.uid);
    const rest = { ...request, targets: targets.filter(({ service }) => isOpen(service)) };
    return { request, exposed, rest, cloud: await this.#cloud.observe(rest) };
  }

  plan({ request, exposed, rest, cloud }: Observed): Plan {
    const foreign = request.targets.filter(({ service }) => this.#isAnotherControllers(service));
    const { changes, outcomes } = this.#cloud.plan(rest, cloud);
    return planServices({
      request,
      cloudPlan: { changes, outcomes: [...outcomes, ...exposed] },
      foreign: new Set(foreign.map(({ service }) => service.metadata.uid)),
      cloud: this.#cloud,
    });
  }

  assertSendable(operation: unknown): void {
    this.#cloud.assertSendable?.(operation);
  }

  apply(operation: unknown, permit: Permit): Promise<string | undefined> {
    return this.#cloud.apply(operation, permit);
  }

  async #endpointsOf(services: Service[]): Promise<Endpoints> {
    const endpoints = await readEndpoints(this.#reader, services);
    this.#hasReadEndpoints = true;
    return endpoints;
  }

  #isAnotherControllers(service: Service): boolean {
    return (
      service.spec.type === 'LoadBalancer' &&
      (service.spec.loadBalancerClass !== undefined || !this.#cloud.serves(service))
    );
  }

  #wantsLoadBalancer(service: Service): boolean {
    return (
      service.spec.type === 'LoadBalancer' &&
      !service.metadata.deletionTimestamp &&
      !this.#isAnotherControllers(service)
    );
  }

  /** Upstream leaves its finalizer on other controllers' Services too, and removes it when they are deleted. */
  #isInOurCare(service: Service): boolean {
    if (this.#wantsLoadBalancer(service) || this.#owners.get(service.metadata.uid)) return true;
    return (
      hasFinalizer(service) &&
      (service.metadata.deletionTimestamp !== undefined || !this.#isAnotherControllers(service))
    );
  }

  #watched(service: Service): WatchedObject {
    const { spec, metadata } = service;
    const related = this.#related?.concerning(service) ?? [];
    const relevant = (): unknown => relevantAnnotations(service, this.#cloud.annotationKeys(service));
    const digestWith = (annotations: unknown): string => {
      const state = [spec, annotations, metadata.deletionTimestamp, hasFinalizer(service), ingressOf(service)];
      return digest([state, this.#sharedDigest, ...related]);
    };
    return {
      ref: refTo('Service', service),
      fingerprint: digestWith(metadata.annotations),
      basis: () => digestWith(relevant()),
      intent: () => digest([spec, relevant(), metadata.deletionTimestamp]),
      reread: 'on-change',
      isUrgent: !this.#wantsLoadBalancer(service) || ingressOf(service).length === 0,
    };
  }
}
