import type { CloudInput } from './cloud.js';
import type { DiscoveredResource, DiscoveryRequest } from './discovery.js';
import { ingressOf, type Service, uidStem } from './objects.js';

/**
 * One read of a whole cloud scope, for what any cluster's CCM made there. Discovery answers for one cluster, and
 * leaves out what bears another's name. A census is taken before the clusters are asked, and changes nothing.
 */

/** What a resource's marks say of its cluster. */
export interface ClusterMarks {
  /** From our identity tag. */
  uid?: string;
  /** From upstream's marks, so it proves nothing. */
  name?: string;
  /** Set where a cluster's configuration sees only one network. */
  network?: string;
}

/** A resource, or an entry in a shared one, that a CCM made. The user's own and those marked to keep are none. */
export interface Sighting {
  kind: string;
  name: string;
  /** As discovery has it, but for letter case. */
  id: string;
  /** `namespace/name`, if its marks have that. */
  service?: string;
  cluster: ClusterMarks;
  /** It is in use if a Service has one of these. */
  keys: string[];
  /** The ID of a sighting whose deletion takes this one with it. */
  within?: string;
  /** It is just as its cluster would have left it if it had been asked to keep it. */
  looksKept?: boolean;
  createdAt?: number;
}

export interface BackendState {
  name: string;
  state: 'running' | 'not running' | 'unknown';
  /** As `Census.instanceOf` gives it. */
  instance?: string;
}

export const PRICE_NAMES = [
  'aws-network-load-balancer',
  'aws-classic-load-balancer',
  'aws-public-ipv4',
  'azure-load-balancer',
  'azure-further-rule',
  'azure-public-ip',
  'openstack-load-balancer',
  'openstack-floating-ip',
] as const;

export type PriceName = (typeof PRICE_NAMES)[number];

/** What is read only of the sightings that nobody owns. */
export interface Details {
  /** Those of the load balancer that it is, or is a part of. Missing if there is none. */
  backends?: BackendState[];
  /** How many of each its removal would stop paying for. */
  charges?: Partial<Record<PriceName, number>>;
  /** How much it uses of each quota, by the quota's name in the singular. */
  quota?: Record<string, number>;
  /** What will stop its deletion. */
  obstacle?: string;
  /** The words of the command by which the cloud's own client deletes it, and nothing else. */
  command?: string[];
}

export interface Census {
  sightings: Sighting[];
  /** Those of which it has every resource that a CCM made. */
  kinds: readonly string[];
  /** The keys that this cloud adds to `keysOf`, for the Services of one cluster. */
  keysFor(cluster: CloudInput, services: Service[]): string[];
  /** What upstream's marks call this cluster. */
  nameOf(cluster: CloudInput): string;
  instanceOf(providerId: string): string | undefined;
  /** The name and the further overrides with which this configuration describes the cluster that has these marks. */
  describe(cluster: CloudInput, marks: ClusterMarks): Pick<CloudInput, 'clusterName' | 'overrides'>;
  /** What that cluster's discovery would list, from what was already read. */
  discover(cluster: CloudInput, request: DiscoveryRequest): Promise<DiscoveredResource[]>;
  /** One for each, in order. */
  examine(leaks: Sighting[]): Promise<Details[]>;
}

/** Takes a client before its first request, so that an interruption can cut that. */
export type CloseLater = (client: { close(): void }) => void;

/** It logs in as `login`. `clusters` are all those in its scope. It throws if any list fails. */
export type TakeCensus = (login: CloudInput, clusters: CloudInput[], closeLater: CloseLater) => Promise<Census>;

export const KEYS = {
  /** From a Service's UID, or from as much of it as upstream's names keep. */
  service: (uid: string): string => `service ${uidStem(uid).toLowerCase()}`,
  address: (address: string): string => `address ${address.toLowerCase()}`,
  id: (id: string): string => `id ${id.toLowerCase()}`,
};

/** What a Service owns or refers to, on any cloud. */
export function keysOf(service: Service): string[] {
  const shown = ingressOf(service).flatMap(({ ip, hostname }) => [ip, hostname]);
  const addresses = [...shown, service.spec.loadBalancerIP?.trim()].flatMap((address) => address || []);
  return [KEYS.service(service.metadata.uid), ...addresses.map(KEYS.address)];
}
