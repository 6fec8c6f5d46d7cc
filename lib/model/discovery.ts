import type { InstanceQuery } from './cloud.js';
import type { NodeAddress, ObjectRef, Service } from './objects.js';
import type { CloudChange, OwnedEntries } from './plan.js';

/**
 * How a cloud says what there is of a cluster. It removes nothing: that is done by the planners of
 * `LoadBalancers` and `Routes`, given a stand-in for the owner that has only its name, its UID and its holdings.
 */

export interface DiscoveryRequest {
  clusterUid: string;
  /** It is spared. */
  apiAddress?: string;
  ownedResources: { owner: ObjectRef; owned: OwnedEntries }[];
  /** The Services that exist, of any type. None if the cluster is dead. */
  services: Service[];
  /** The Nodes that exist, likewise. */
  nodes: { ref: ObjectRef; podCidrs: string[]; addresses: NodeAddress[] }[];
  /** May be empty, even if routes were once made. */
  clusterCidrs: string[];
  /** Set when a person's cleanup asks. Only that is shown what no one object owns, and only `all` what the cluster shares. */
  cleanup?: 'orphans' | 'all';
}

/** A resource, or an entry in a shared one, that bears this cluster's identity, or upstream's marks for its name. */
export interface DiscoveredResource<Operation = unknown> {
  /** As in the change that would delete it. */
  resource: { kind: string; name: string; id: string };
  /**
   * Whom it was made for. Marks without a UID that name an existing object mean that object. Otherwise a missing
   * UID is made up, the same on every survey, and so that the planners find the resource through it.
   */
  owner: ObjectRef;
  /** Missing if it matches by name only. A UID in a name proves something only if the ledger or the cluster has it. */
  proof?: 'identity tag' | 'ledger' | 'UID in its name' | 'made on our load balancer';
  /** The ledger slot in which the planners take it for the owner's. */
  entryKey?: string;
  /** Set where thousands share `slot`: it is noted as this item of the list, with commas, that is the slot's ID. */
  item?: string;
  createdAt?: number;
  /** Why it is never deleted: it is another cluster's, the user's own, attached elsewhere, or marked to keep. */
  spared?: string;
  /** An existing Service or Node, other than the owner, that refers to it or shows its address. */
  usedBy?: ObjectRef;
  /** What will stop its deletion, such as deletion protection. */
  obstacle?: string;
  /** Its listeners that are still open. */
  forwards?: Forward<Operation>[];
}

export interface Forward<Operation = unknown> {
  nodePort: number;
  /** The write for `LoadBalancers.apply` that closes this listener. Missing while the cloud is busy with it. */
  close?: Pick<CloudChange<Operation>, 'action' | 'resource' | 'diff' | 'operation'>;
}

export interface Discovery<Operation = unknown> {
  /** Each kind that it can list. Nothing of these kinds is deleted for a gone owner unless a survey has listed it. */
  kinds: readonly string[];
  /** Only reads. It throws if any list fails, and lists what belongs to existing objects too. */
  find(request: DiscoveryRequest): Promise<DiscoveredResource<Operation>[]>;
  /** The instances that the load balancers among these finds send traffic to. */
  backendsOf(resources: DiscoveredResource[]): Promise<InstanceQuery[]>;
}
