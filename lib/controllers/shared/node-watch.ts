import pLimit from 'p-limit';
import type { ObjectState, Reader } from '../../model/controller.js';
import { instanceQueryFor, isReady, type Lease, type Node, NODES, type ResourceKind } from '../../model/objects.js';
import type { Notes } from '../../model/plan.js';
import type { PowerReading } from '../../model/power.js';
import { KUBELET_LEASES } from '../nodes/definition.js';
import type { LeaseReading } from './kubelet.js';
import { looksOverdue, seemsSilent, type Silence, watchSilence } from './silence.js';

const CONCURRENT_LEASE_READS = 16;

const LEASES: ResourceKind<Lease> = {
  kind: 'Lease',
  group: 'coordination.k8s.io',
  version: 'v1',
  resource: 'leases',
  fieldSelector: `metadata.namespace=${KUBELET_LEASES}`,
  trim: ({ metadata: { name, namespace, uid, resourceVersion, creationTimestamp }, spec }) => ({
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
    spec,
  }),
};

export interface WatchedNode {
  node: Node;
  silence: Silence;
  /** Not read while nothing depends on it. */
  power?: PowerReading;
  notes: Notes;
}

/** Reads what `out-of-service` and `fencing` both go by: the kubelets' Leases, and the power of their machines. */
export class NodeWatch {
  readonly #reader: Reader;
  #leases = new Map<string, Lease>();
  #listedAt = 0;

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  async list(): Promise<Node[]> {
    const reader = this.#reader;
    const [nodes, leases] = await Promise.all([reader.list(NODES), reader.list(LEASES)]);
    this.#leases = new Map(leases.map((lease) => [lease.metadata.name, lease]));
    this.#listedAt ||= reader.clock.now();
    return nodes;
  }

  /** Whether its kubelet is worth watching. */
  isSuspect(node: Node): boolean {
    const isAmiss = !isReady(node) || looksOverdue(this.#leases.get(node.metadata.name), this.#listedAt);
    return isAmiss && Boolean(node.spec.providerID);
  }

  /** By the listing, which is good for a count or a schedule. Only `observe` gives proof. */
  listedSilence(node: Node, notes: Notes): Silence {
    const reading = { lease: this.#leases.get(node.metadata.name), startedAt: this.#listedAt, endedAt: this.#listedAt };
    return watchSilence(reading, notes, this.#reader.apiServerBackAt);
  }

  /** The Lease is read last, so that a kubelet which comes back while the cloud is asked is not missed. */
  async observe(states: ObjectState[], isInIncident: (node: Node) => boolean): Promise<WatchedNode[]> {
    const reader = this.#reader;
    const known = states.flatMap(({ ref, notes }) => {
      const node = reader.get(NODES, ref.uid);
      return node ? [{ node, notes }] : [];
    });
    const asked = known.filter(
      ({ node, notes }) => isInIncident(node) || seemsSilent(node, this.listedSilence(node, notes)),
    );
    const powers = await this.#readPower(asked.map(({ node }) => node));
    return pLimit(CONCURRENT_LEASE_READS).map(known, async ({ node, notes }) => ({
      node,
      notes,
      power: powers.get(node),
      silence: watchSilence(await this.readLease(node.metadata.name), notes, reader.apiServerBackAt),
    }));
  }

  async readLease(name: string): Promise<LeaseReading> {
    const { api, clock } = this.#reader;
    const startedAt = clock.now();
    const lease = await api.getLease({ namespace: KUBELET_LEASES, name });
    return { lease, startedAt, endedAt: clock.now() };
  }

  async #readPower(nodes: Node[]): Promise<Map<Node, PowerReading | undefined>> {
    const queries = nodes.map((node) => ({ ...instanceQueryFor(node), providerId: node.spec.providerID ?? '' }));
    const readings = await this.#reader.power(queries);
    return new Map(nodes.map((node, index) => [node, readings[index]]));
  }
}
