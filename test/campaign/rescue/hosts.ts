import { SECOND } from '../../../lib/model/clock.js';
import { leases } from '../../sandbox/kubernetes/leases.js';
import { nodes } from '../../sandbox/kubernetes/nodes.js';
import { pods } from '../../sandbox/kubernetes/pods.js';
import { OUT_OF_SERVICE } from '../../support/workloads.js';
import type { Machine } from '../clouds/testbed.js';
import type { Cluster } from '../cluster.js';
import { simulation } from '../simulation.js';

export const TICK_MS = 5 * SECOND;
const RENEWAL_MS = 10 * SECOND;
const GRACE_MS = 50 * SECOND;
const POD_GC_MS = 20 * SECOND;
const BOOT_MS = 20 * SECOND;

/** A machine with one Pod and one volume, its kubelet, and what kube-controller-manager does to its Node. */
export class Host {
  /** `hung` is also a partition, as the cluster sees it. An `unready` kubelet lives. A boot cures both. */
  health: 'well' | 'hung' | 'unready' = 'well';
  /** How far its clock is off. */
  skewMs = 0;
  /** When it was last seen off or gone. */
  offAt = -Infinity;
  readonly renewals: number[] = [];
  private unreleasedSince: number | undefined;
  private readonly store;

  constructor(
    readonly machine: Machine,
    cluster: Cluster,
  ) {
    this.store = cluster.kubernetes.store;
    const { name } = machine;
    this.store.create({ resource: pods, namespace: 'default' }, { metadata: { name }, spec: { nodeName: name } });
    this.store.create({ resource: leases, namespace: 'kube-node-lease' }, { metadata: { name } });
    this.patchStatus({ volumesAttached: [{ name }] });
    this.report();
  }

  get node() {
    return this.store.find({ resource: nodes, name: this.machine.name });
  }

  get readiness(): string | undefined {
    return this.node?.status.conditions.find(({ type }) => type === 'Ready').status;
  }

  get isTainted(): boolean {
    return this.node?.spec.taints?.some(({ key }) => key === OUT_OF_SERVICE) ?? false;
  }

  get hasPod(): boolean {
    return this.store.find(this.pod) !== undefined;
  }

  get lastRenewal(): number {
    return this.renewals.at(-1)!;
  }

  /** By the simulator's state. A machine that is on its way off may still write. */
  noteIfOff(): boolean {
    const isOff = ['off', 'gone'].includes(this.machine.power.read());
    if (isOff) [this.offAt, this.health] = [simulation.time, 'well'];
    return isOff;
  }

  tick({ isApiUp, releases }: { isApiUp: boolean; releases: boolean }): void {
    const now = simulation.time;
    const runs = !this.noteIfOff() && now >= this.offAt + BOOT_MS && this.health !== 'hung';
    if (!isApiUp || !this.node) return;
    // Before the kubelet, as when the controller is the first to reach an API server that is back.
    if (now - this.lastRenewal > GRACE_MS && this.readiness !== 'Unknown') this.setReadiness('Unknown');
    else if (runs && now - this.lastRenewal >= RENEWAL_MS) this.report();
    this.unreleasedSince = this.isTainted && releases ? (this.unreleasedSince ?? now) : undefined;
    if (now - (this.unreleasedSince ?? now) < POD_GC_MS) return;
    if (this.hasPod) this.store.delete(this.pod, {}, false);
    else this.patchStatus({ volumesAttached: null });
  }

  renew(): void {
    const renewTime = new Date(simulation.time + this.skewMs).toISOString().replace('Z', '000Z');
    const lease = { resource: leases, namespace: 'kube-node-lease', name: this.machine.name };
    this.store.patch(lease, { spec: { renewTime, leaseDurationSeconds: 40 } }, false);
    this.renewals.push(simulation.time);
  }

  private report(): void {
    this.renew();
    const readiness = this.health === 'unready' ? 'False' : 'True';
    if (this.readiness !== readiness) this.setReadiness(readiness);
  }

  private get pod() {
    return { resource: pods, namespace: 'default', name: this.machine.name };
  }

  private setReadiness(status: string): void {
    this.patchStatus({ conditions: [{ type: 'Ready', status }] });
  }

  private patchStatus(status: object): void {
    this.store.patch({ resource: nodes, name: this.machine.name, subresource: 'status' }, { status }, false);
  }
}
