import { SECOND } from '../../../lib/model/clock.js';
import { Violation } from '../invariants.js';
import type { Table } from '../platform.js';
import { type Call, simulation } from '../simulation.js';
import type { Host } from './hosts.js';

/** How old a stale read of the cloud can be. */
export const STALE_MS = 20 * SECOND;
const IN_FLIGHT_MS = 90 * SECOND;
const LEASE_MS = 40 * SECOND;
/** No read can show what happens between it and the request, which a permit keeps this short. */
const BLIND_MS = 10 * SECOND;

interface Fencing {
  /** When a power-off was last noted on its Node, and how many Nodes were silent then. */
  noted?: { at: number; silent: number };
  /** Of the last power-off that was not plainly refused. */
  sentAt?: number;
  /** The cloud has acted on one. */
  isPoweredOff?: true;
  wasTainted?: boolean;
}

/** What must hold of every taint, power-off and start. It goes by the simulators, and by none of the product's code. */
export class Promises {
  /** A read of the API server has missed a write, so the last look before a power-off may have too. */
  hasReadStale = false;
  private readonly fencings: Map<Host, Fencing>;

  constructor(
    private readonly hosts: Host[],
    private readonly limits: { maxUnhealthy: number; areControlPlane: boolean },
  ) {
    this.fencings = new Map(hosts.map((host) => [host, {}]));
  }

  /** Judges a request as it leaves, whatever becomes of it. */
  sending(call: Call, isRefused: boolean): void {
    const { host, is } = this.powerCall(call) ?? {};
    if (!host) return;
    const fencing = this.fencings.get(host)!;
    const { name } = host.machine;
    if (is === 'start') {
      if (!fencing.noted && !fencing.isPoweredOff) throw new Violation("nobody else's stop is undone", name);
      if (host.hasPod) throw new Violation('no start before the release', name);
      return;
    }
    const now = simulation.time;
    const knownBy = Math.max(now - BLIND_MS, this.hasReadStale ? 0 : (fencing.noted?.at ?? now));
    if (host.renewals.some((at) => at <= knownBy && at > now - LEASE_MS))
      throw new Violation('no power-off of a Node whose kubelet is alive', name);
    const silent = Math.min(this.silentCount, fencing.noted?.silent ?? Infinity);
    if (silent > this.limits.maxUnhealthy) throw new Violation('no power-off while the brake holds', name);
    if (fencing.isPoweredOff || now - (fencing.sentAt ?? -Infinity) < IN_FLIGHT_MS)
      throw new Violation('at most one power-off per incident', name);
    const isAway = (other: Host) => this.fencings.get(other)!.isPoweredOff && other.readiness === 'Unknown';
    if (this.limits.areControlPlane && this.hosts.some((other) => other !== host && isAway(other)))
      throw new Violation('one control-plane Node at a time', name);
    if (!isRefused) fencing.sentAt = now;
  }

  around(call: Call, execute: () => unknown): unknown {
    const before = this.hosts.map((host) => ({
      host,
      isOff: host.noteIfOff(),
      wasOn: host.machine.power.read() === 'on',
      wasTainted: host.isTainted,
    }));
    const result = execute();
    for (const { host, isOff, wasOn, wasTainted } of before) {
      const { name } = host.machine;
      const fencing = this.fencings.get(host)!;
      if (call.peer === 'cloud' && wasOn && host.machine.power.read() !== 'on') fencing.isPoweredOff = true;
      if (!call.label.includes(`/nodes/${name}?`)) continue;
      if (call.body?.includes('powering-off')) fencing.noted = { at: simulation.time, silent: this.silentCount };
      // One that was started after it was read is still booting: nothing of its former life runs, nor yet of its next.
      const isBooting = host.offAt >= call.from.invokedAt - STALE_MS && host.lastRenewal < host.offAt;
      if (!wasTainted && host.isTainted && !isOff && !isBooting)
        throw new Violation('no taint on a machine that runs', name);
      fencing.wasTainted ||= host.isTainted;
      if (wasTainted && !host.isTainted && host.hasPod) throw new Violation('the taint stays until the release', name);
    }
    return result;
  }

  /** For the end of a story. */
  requireNoneForgotten(memories: Table[]): void {
    const records = memories.flatMap((table) => table.list('cluster/')).map(({ value }) => value.data);
    for (const [{ machine }, { isPoweredOff }] of this.fencings) {
      const isReported = records.some(
        ({ ref, trouble }) => ref?.name === machine.name && ['held', 'failed'].includes(trouble?.blocker.state),
      );
      if (isPoweredOff && ['off', 'changing'].includes(machine.power.read()) && !isReported)
        throw new Violation('no machine stays off unreported', machine.name);
    }
  }

  wasPoweredOff(host: Host): boolean {
    return this.fencings.get(host)!.isPoweredOff === true;
  }

  wasTainted(host: Host): boolean {
    return this.fencings.get(host)!.wasTainted === true;
  }

  private get silentCount(): number {
    return this.hosts.filter((host) => host.readiness === 'Unknown').length;
  }

  private powerCall({ peer, isWrite, label, body }: Call) {
    if (peer !== 'cloud' || !isWrite) return undefined;
    const text = `${label} ${body}`.toLowerCase();
    const host = this.hosts.find(({ machine }) => text.includes(machine.power.id.toLowerCase()))!;
    return { host, is: /stopinstances|poweroff|os-stop/.test(text) ? 'power-off' : 'start' };
  }
}
