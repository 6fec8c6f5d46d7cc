import type { Clock } from './clock.js';
import type { ObjectState, Reader } from './controller.js';
import type { DiagnosisRequest, Finding } from './diagnosis.js';
import type { Notices } from './notices.js';
import {
  ENDPOINT_SLICES,
  type Ingress,
  type NodeAddress,
  type ObjectRef,
  type PlannedService,
  type Service,
  type Taint,
} from './objects.js';
import type { Permit } from './permit.js';
import type { CloudChange, OwnedEntries, Event, Notes, Outcome } from './plan.js';
import type { PolicyRule } from './ports.js';
import type { PowerControl, PowerStates } from './power.js';
import type { PublicAddresses } from './public-addresses.js';
import type { Discovery } from './discovery.js';

/** What a cloud implements. `observe` only reads, `plan` is pure, and `apply` makes one write. */

export interface Instance {
  providerId: string;
  addresses: NodeAddress[];
  instanceType?: string;
  zone?: string;
  region?: string;
  /** The provider's own labels. */
  labels?: Record<string, string>;
}

export type InstanceReading =
  | { state: 'running' | 'stopped'; instance: Instance }
  | { state: 'terminated' }
  /** A not-found answer for this very ID or name, never an omission from a list. */
  | { state: 'not-found' }
  /** In another region or of another provider. */
  | { state: 'foreign'; why: string }
  | { state: 'unknown'; error: unknown };

export interface InstanceQuery {
  nodeName: string;
  providerId?: string;
  labels?: Record<string, string>;
  /** What the answer is likely to be, by which a cloud can choose the cheapest way to ask. Left out, it is `found`. */
  likely?: 'found' | 'either' | 'absent';
  /** The Node is yet to be initialized, for which it is enough that its instance was running seconds ago. */
  isJoining?: boolean;
}

export interface Instances {
  /** What upstream's controller for this cloud puts on the Node of a stopped instance. */
  shutdownTaints: Taint[];
  /** One reading per query, in order. */
  read(queries: InstanceQuery[]): Promise<InstanceReading[]>;
}

/** Tags on the instances of Nodes. `instance` is what `instanceOf` gave. */
export interface InstanceTags {
  /** Undefined if there is nothing to tag. */
  instanceOf(providerId: string): string | undefined;
  /** The label by which a Node shows that its instance has these tags. */
  label(tags: Record<string, string>): { key: string; value: string };
  add(instance: string, tags: Record<string, string>, permit: Permit): Promise<void>;
  /** Succeeds if the instance is gone. */
  remove(instance: string, tags: Record<string, string>, permit: Permit): Promise<void>;
}

/** A Node that load balancers should send traffic to. */
export interface Backend extends InstanceQuery {
  addresses: NodeAddress[];
  labels: Record<string, string>;
  /** The cloud has said that its instance is stopped, and the Node has not been Ready since. */
  isOff?: true;
}

/** The names of the Nodes that have a Service's endpoints, sorted. */
export interface EndpointNodes {
  all: string[];
  ready: string[];
  /** With an endpoint that is terminating, and still serves. */
  draining: string[];
}

/** By the Service's `namespace/name`. */
export type Endpoints = ReadonlyMap<string, EndpointNodes>;

/** What `ClusterObjects.endpoints` needs. */
export const ENDPOINTS_RIGHT: PolicyRule = {
  group: ENDPOINT_SLICES.group,
  resource: ENDPOINT_SLICES.resource,
  verbs: ['list'],
};

/** A Service, with what the engine remembers of it. Its notes last only as long as each outcome repeats them. */
export interface ServiceTarget<Item = PlannedService>
  extends Pick<ObjectState, 'owned'>, Partial<Omit<ObjectState, 'ref' | 'owned'>> {
  service: Item;
  /** False when every part is to be removed. */
  wanted: boolean;
}

/** What a cloud may read of the cluster, within its `rights`. */
export interface ClusterObjects extends Pick<Reader, 'list' | 'instances'> {
  /** Those in our care. */
  services: Service[];
  /** The providerIDs of backends whose Nodes were lately deleted. Their machines may still run. */
  formerBackends: string[];
  /** For the instances of the backends that are off. */
  offBackends: (InstanceQuery & { uid: string })[];
  /** Those of its last outcome. */
  notesOf(service: Service): Notes;
  /** Those of the Local Services. A reconcile that reads them is soon followed by another, to notice a Pod that moves. */
  endpoints(): Promise<Endpoints>;
}

/** What a cloud has read of the cluster for itself. Only that cloud knows the rest of its shape. */
export interface RelatedObjects {
  /** The parts that this Service's plan rests on. A change in them has it reconciled. */
  concerning(service: Service): unknown[];
}

/** For a cloud whose plans rest on Services and Nodes alone. */
export const NOTHING_RELATED: RelatedObjects = { concerning: () => [] };

export interface LoadBalancerRequest<Item = PlannedService> {
  clusterUid: string;
  /** It is the user's, even if it was made for a Service. */
  apiAddress?: string;
  /** The Services to plan for. In a cleanup, they may be gone. */
  targets: ServiceTarget<Item>[];
  /** Every Service of the cluster, for what they share. */
  services: Service[];
  backends: Backend[];
  /** Every Node, excluded ones too: a backend among them is evidence of ownership. */
  nodes: Backend[];
  /** From `readRelated`. */
  related?: RelatedObjects;
}

export interface ServiceOutcome extends Outcome {
  /** What status should show. It is written before the cloud changes; left out, status stays as it is. */
  ingress?: Ingress[];
  /** Annotations to write back; null removes one. */
  annotations?: Record<string, string | null>;
  /** Every part is proven gone, so the finalizer may go. */
  released?: boolean;
}

/** Upstream's reason for a load balancer with no backends. A Service with such a warning is not shown as ready. */
export const UNAVAILABLE = 'UnAvailableLoadBalancer';

/** The warning for an address that cannot carry the Service's traffic. The message names the cause and the fix. */
export function unavailable(message: string): Event {
  return { reason: UNAVAILABLE, message };
}

export function isAvailable(warnings: Event[] = []): boolean {
  return warnings.every(({ reason }) => reason !== UNAVAILABLE);
}

export interface LoadBalancerPlan<Operation> {
  changes: CloudChange<Operation>[];
  /** One per target. */
  outcomes: ServiceOutcome[];
}

/** What is remembered of a backend, for when the API server cannot say. */
export interface KnownBackend extends InstanceQuery {
  providerId: string;
  ips: string[];
}

export interface PruningRequest {
  targets: { owner: ObjectRef; owned: OwnedEntries }[];
  /** Proven gone. */
  gone: KnownBackend[];
  others: KnownBackend[];
}

/** Works from the owned resources alone. It drops gone backends, never a pool's last one, and does nothing else. */
export interface BackendPruning<Observed = unknown, Operation = unknown> {
  observe(request: PruningRequest): Promise<Observed>;
  plan(request: PruningRequest, observed: Observed): LoadBalancerPlan<Operation>;
}

/** What a cloud makes of a Service, for the checks that are the same on all. */
export interface ServiceReview {
  /** The annotations that ask for less exposure in vain. The cloud takes the Service for invalid if there are any. */
  ignoredRestrictions: { key: string; message: string }[];
  /** Those that its load balancer has. */
  families: ('IPv4' | 'IPv6')[];
  /** A port without a node port is left out, and the cloud's plan does not say so. */
  needsNodePorts: boolean;
}

export interface LoadBalancers<Observed = unknown, Operation = unknown> {
  /** Where Services share what is read for them: how many of them a resync checks against one reading. */
  resyncBatchSize?: number;
  /** False for a Service that the cloud leaves to another controller. It is then treated as wanting nothing. */
  serves(service: Service): boolean;
  /** Every annotation that it reads on this Service, so that a misspelt one can be pointed out. */
  annotationKeys(service: Service): string[];
  review(service: Service): ServiceReview;
  /** What it needs of the API server, beside the service controller's own rights. */
  rights: PolicyRule[];
  /** Reads what its plans depend on besides Nodes and the Services' specs and annotations. */
  readRelated(cluster: ClusterObjects): Promise<RelatedObjects>;
  /** The time for which the reads so far have used our part of the account's rate limit. Zero where it has none. */
  rateLimitSpentMs(): number;
  observe(request: LoadBalancerRequest): Promise<Observed>;
  plan(request: LoadBalancerRequest, observed: Observed): LoadBalancerPlan<Operation>;
  pruning: BackendPruning<unknown, Operation>;
  /** Resolves to the new resource's ID after a create. */
  apply(operation: Operation, permit: Permit): Promise<string | undefined>;
  /** Throws if the cloud is known to be throttling that write, which spares the state store a note of the try. */
  assertSendable?(operation: Operation): void;
}

export interface RouteTarget {
  owner: ObjectRef;
  /** Missing once the Node is gone: the routes that it owns are then to be removed. */
  node?: RoutedNode;
  owned: OwnedEntries;
}

export interface RoutedNode extends Backend {
  podCidrs: string[];
}

export interface RouteRequest {
  clusterUid: string;
  /** A route outside these is never the cluster's. */
  clusterCidrs: string[];
  targets: RouteTarget[];
  /** Every Node of the cluster: a gone Node's CIDR may be another's by now. */
  nodes: RoutedNode[];
}

export interface RoutePlan<Operation> {
  changes: CloudChange<Operation>[];
  /**
   * One per target. `routed` says whether all of its routes exist; left out, that is not known.
   * A gone Node's route that another Node needs is neither removed nor released.
   */
  outcomes: (Outcome & { routed?: boolean })[];
}

export interface Routes<Observed = unknown, Operation = unknown> {
  observe(request: RouteRequest): Promise<Observed>;
  plan(request: RouteRequest, observed: Observed): RoutePlan<Operation>;
  apply(operation: Operation, permit: Permit): Promise<string | undefined>;
}

/** Where a cloud login is for. */
export interface Scope {
  /** The account, project or subscription. */
  account: string;
  region: string;
  resourceGroup?: string;
  /** The same in words. A pin that has no fields yet is compared with it, so each cloud keeps its wording. */
  description: string;
}

/** The parts of a cloud that a controller can need, each in words. Not every cloud, or every configuration, has each. */
export const CAPABILITIES = {
  instances: 'instances',
  instanceTags: 'instance tags',
  loadBalancers: 'load balancers',
  notices: 'advance notice of a shutdown that can be read from outside the machine',
  powerControl: 'power control',
  powerStates: 'power states',
  publicAddresses: 'public addresses for Nodes',
  routes: 'Pod routes',
} as const;

export type Capability = keyof typeof CAPABILITIES;

export interface Cloud {
  /** It gets pinned. */
  scope(): Promise<Scope>;
  /** Fails with `isLoginRefused` if the cloud does not take the credentials. */
  logIn(): Promise<unknown>;
  /** It logs in as whoever runs it, so a refusal on one machine says little about another. */
  isLoginAmbient: boolean;
  instances: Instances;
  /** Missing when upstream has no tagging controller for the cloud. */
  instanceTags?: InstanceTags;
  /** Missing when the configuration turns load balancers off. */
  loadBalancers?: LoadBalancers;
  /** Missing where only the machine itself is told, or nobody. */
  notices?: Notices;
  powerStates?: PowerStates;
  /** Only `fencing` uses it, so only that needs the rights for it. */
  powerControl?: PowerControl;
  publicAddresses?: PublicAddresses;
  /** Missing when the cloud or its configuration has no Pod routes. */
  routes?: Routes;
  discovery: Discovery;
  /** Checks credentials, their expiry, permissions and what the configuration refers to. It changes nothing. */
  diagnose(request: DiagnosisRequest): Promise<Finding[]>;
  /** Ends every open request. */
  close(): void;
}

export interface CloudInput {
  /** Upstream's `--cluster-name`. */
  clusterName: string;
  /** The path of upstream's `--cloud-config`, for `readFile`. */
  configFile: string;
  /** Each `Section.Key=value`. */
  overrides: string[];
  /** The only way to files: a registered cluster has them stored with its credentials. */
  readFile: (
    path: string,
    options?: { /** It is rotated, so a copy from `connect` will not do. */ fresh: boolean },
  ) => string;
  /** The only way to upstream's environment variables, which are stored likewise. */
  readEnv: (name: string) => string | undefined;
  /** The AWS region of the stage that the cluster is registered in, if it is in one. */
  stageRegion?: string;
  /** Set for a configuration that is being registered, or already is. What is stored must open even if it would now be refused. */
  registration?: 'new' | 'stored';
  clock: Clock;
  warn: (message: string) => void;
}

/** Checks the configuration and throws ConfigError. It makes no request. */
export type ConnectCloud = (input: CloudInput) => Cloud;
