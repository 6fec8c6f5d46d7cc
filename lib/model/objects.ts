import type { InstanceQuery } from './cloud.js';

/** The parts of Kubernetes objects that we read, as they are on the wire. */

export interface Metadata {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
}

export interface NodeAddress {
  type: 'InternalIP' | 'ExternalIP' | 'Hostname' | 'InternalDNS' | 'ExternalDNS';
  address: string;
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Node {
  metadata: Metadata;
  spec: { providerID?: string; taints?: Taint[]; podCIDRs?: string[]; unschedulable?: boolean };
  status?: {
    addresses?: NodeAddress[];
    conditions?: { type: string; status: string; reason?: string }[];
    volumesAttached?: { name: string }[];
  };
}

export interface ServicePort {
  name?: string;
  protocol: 'TCP' | 'UDP' | 'SCTP';
  appProtocol?: string;
  port: number;
  targetPort?: number | string;
  nodePort?: number;
}

export interface Ingress {
  ip?: string;
  hostname?: string;
  ipMode?: 'VIP' | 'Proxy';
}

export interface Service {
  metadata: Metadata;
  spec: {
    type?: string;
    ports?: ServicePort[];
    loadBalancerClass?: string;
    loadBalancerIP?: string;
    loadBalancerSourceRanges?: string[];
    externalTrafficPolicy?: 'Cluster' | 'Local';
    healthCheckNodePort?: number;
    sessionAffinity?: 'None' | 'ClientIP';
    ipFamilies?: ('IPv4' | 'IPv6')[];
    ipFamilyPolicy?: 'SingleStack' | 'PreferDualStack' | 'RequireDualStack';
  };
  status?: { loadBalancer?: { ingress?: Ingress[] } };
}

/** What a cloud's plan reads of a Service. It lacks what only a stored object has, so it can describe one that is gone. */
export interface PlannedService extends Omit<Service, 'metadata'> {
  metadata: Omit<Metadata, 'resourceVersion' | 'creationTimestamp'>;
}

export interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}

export interface Lease {
  metadata: Metadata;
  spec?: LeaseSpec;
  /** Not on the wire: for how long it had gone unrenewed when it was read, if the API server's own clock shows that. */
  unrenewedMs?: number;
}

export interface KubernetesObject {
  metadata: Metadata;
}

/** How the API server names one kind of object. */
export interface ResourceKind<Item extends KubernetesObject = KubernetesObject> {
  kind: string;
  /** Empty for the core group. */
  group: string;
  version: string;
  /** The plural, as in paths and RBAC rules. */
  resource: string;
  /** Limits a list. A reconcile lists each kind once, so the first selector holds for all of it. */
  labelSelector?: string;
  /** Likewise. */
  fieldSelector?: string;
  /** Drops what nobody reads from a listed object, to keep a large cluster's reconcile small. */
  trim?(item: Item): Item;
}

export const SERVICES: ResourceKind<Service> = { kind: 'Service', group: '', version: 'v1', resource: 'services' };

export const NODES: ResourceKind<Node> = {
  kind: 'Node',
  group: '',
  version: 'v1',
  resource: 'nodes',
  // Most of a Node is its images and managed fields.
  trim: ({ metadata, status: { addresses, conditions, volumesAttached } = {}, ...rest }) => ({
    ...rest,
    metadata: { ...metadata, managedFields: undefined },
    status: { addresses, conditions, volumesAttached },
  }),
};

export interface EndpointSlice extends KubernetesObject {
  endpoints?:
    { nodeName?: string; conditions?: { ready?: boolean; serving?: boolean; terminating?: boolean } }[] | null;
}

export const SERVICE_NAME_LABEL = 'kubernetes.io/service-name';

export const ENDPOINT_SLICES: ResourceKind<EndpointSlice> = {
  kind: 'EndpointSlice',
  group: 'discovery.k8s.io',
  version: 'v1',
  resource: 'endpointslices',
  trim: ({ metadata, endpoints }) => ({
    metadata: nameAndLabels(metadata),
    endpoints: endpoints?.map(({ nodeName, conditions }) => ({ nodeName, conditions })),
  }),
};

export function nameAndLabels({
  name,
  namespace,
  uid,
  resourceVersion,
  creationTimestamp,
  labels,
}: Metadata): Metadata {
  return { name, namespace, uid, resourceVersion, creationTimestamp, labels };
}

export function apiVersionOf({ group, version }: ResourceKind): string {
  return group === '' ? version : `${group}/${version}`;
}

export interface ObjectRef {
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
}

export function refTo(
  kind: string,
  { metadata: { namespace, name, uid } }: { metadata: Omit<ObjectRef, 'kind'> },
): ObjectRef {
  return namespace === undefined ? { kind, name, uid } : { kind, namespace, name, uid };
}

/** Reads a Service's `namespace/name`. */
export function parseQualifiedName(text: string): { namespace: string; name: string } | undefined {
  const [, namespace, name] = /^([a-z\d-]+)\/([a-z\d-]+)$/.exec(text) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** What upstream's names keep of a Service's UID: all but the last digit. */
export function uidStem(uid: string): string {
  return uid.replaceAll('-', '').slice(0, 31);
}

export function qualifiedName({ namespace, name }: { namespace?: string; name: string }): string {
  return namespace === undefined ? name : `${namespace}/${name}`;
}

export function describeObject(ref: ObjectRef): string {
  return `${ref.kind} ${qualifiedName(ref)}`;
}

export function ingressOf(service: PlannedService): Ingress[] {
  return service.status?.loadBalancer?.ingress ?? [];
}

export function isLocal({ spec }: PlannedService): boolean {
  return spec.externalTrafficPolicy === 'Local';
}

export const SHUTDOWN_TAINT: Taint = { key: 'node.cloudprovider.kubernetes.io/shutdown', effect: 'NoSchedule' };
export const SERVICE_FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';
export const NODE_IP_ANNOTATION = 'alpha.kubernetes.io/provided-node-ip';
export const IGNORE_ANNOTATION = 'outrigger/ignore';
export const ADOPT_ANNOTATION = 'outrigger/adopt';

/** Any value but "false" counts, so that a typing mistake errs toward leaving the object alone. */
export function isIgnored({ metadata }: { metadata: Pick<Metadata, 'annotations'> }): boolean {
  const value = metadata.annotations?.[IGNORE_ANNOTATION];
  return value !== undefined && value.trim().toLowerCase() !== 'false';
}

export function isReady(node: Node): boolean {
  return node.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}

export function instanceQueryFor({ metadata: { uid, name, labels }, spec }: Node): InstanceQuery & { uid: string } {
  return { uid, nodeName: name, providerId: spec.providerID || undefined, labels };
}

/** A Lease's times must have exactly six decimals. */
export function microTime(time: number): string {
  return new Date(time).toISOString().replace('Z', '000Z');
}
