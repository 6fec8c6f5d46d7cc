import type { Controller, CrowdedResync, ObjectState, Owners, Reader, WatchedObject } from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import { messageOf } from '../../model/errors.js';
import { isBraked } from '../../model/limits.js';
import { isIgnored, type ObjectRef, SERVICES } from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import type { CloudChange, Outcome, Plan, StateWrite } from '../../model/plan.js';
import { hasFinalizer } from '../services/plan.js';
import { ignoreMarks } from '../shared/services.js';
import { isLeaving } from './cleanup-controller.js';
import { ORPHAN_BRAKE } from './definition.js';
import {
  byOwner,
  claimsOn,
  discoverResources,
  isOrphan,
  type Judged,
  type LiveObjects,
  liveObjectsIn,
  makerOf,
} from './discovery.js';
import { GarbageCollector, type Routed, type ObservedOwners } from './garbage-collector.js';
import { judgeOrphan, nodePortsOf, type OrphanFacts, planClosing } from './plan.js';
import { discoveryReport, failureReport, lastDiscovery } from './report.js';

interface Reading extends OrphanFacts {
  live: LiveObjects;
  discovered: Judged[];
  /** Proven ours, by the UID of the Service that is gone. */
  orphans: Map<string, Judged[]>;
}

interface Observed {
  reading: Reading;
  states: ObjectState[];
  /** Of those that may be removed, and those of which the discovery found nothing. */
  observedOwners: ObservedOwners;
}

/** Removes what a Service left when it vanished without being cleaned up. The routes controller does so for Nodes. */
export class OrphanController implements Controller<Observed, Routed> {
  readonly component = 'service-controller';
  readonly failureReason = 'DeleteLoadBalancerFailed';
  /** Every batch needs a discovery of its own, which costs more than its objects do. */
  readonly batchSize = { min: 50, max: 50 };
  readonly ownsAs = makerOf;
  readonly #reader: Reader;
  readonly #owners: Owners;
  readonly #graceMs: number;
  readonly #collector: GarbageCollector;
  #reading: Promise<Reading> | undefined;
  #nodePorts = '';

  constructor(reader: Reader, owners: Owners, graceMs: number) {
    this.#reader = reader;
    this.#owners = owners;
    this.#graceMs = graceMs;
    this.#collector = new GarbageCollector(reader);
  }

  async list(): Promise<{ objects: WatchedObject[]; save: StateWrite[] }> {
    const services = await this.#reader.list(SERVICES);
    const gone = this.#owners.all().filter(({ owner }) => !this.#reader.get(SERVICES, owner.uid));
    if (gone.length > 0) this.#nodePorts = digest([...nodePortsOf(services).keys()]);
    return {
      objects: gone.flatMap(({ owner }) => this.object(owner) ?? []),
      save: ignoreMarks(services, this.#owners),
    };
  }

  /** It is urgent when the node ports change, since one of its listeners may then expose another Service. */
  object(ref: ObjectRef): WatchedObject | undefined {
    const known = this.#owners.get(ref.uid);
    if (!known || known.ignored || this.#reader.get(SERVICES, ref.uid)) return undefined;
    const nodePorts = this.#nodePorts;
    return { ref, fingerprint: nodePorts, intent: () => nodePorts, reread: 'on-change', isUrgent: true };
  }

  rateLimitSpentMs(): number {
    return this.#reader.cloud.loadBalancers?.rateLimitSpentMs() ?? 0;
  }

  /**
   * Finds what no owner is known to have. A search that fails makes no orphan. Even a light resync searches after a
   * failure, and once the node ports have changed, since an orphan may forward to one of them.
   */
  async discover(crowdedResync?: CrowdedResync): Promise<StateWrite[]> {
    const reader = this.#reader;
    const inUse = nodePortsOf(await reader.list(SERVICES));
    const nodePorts = inUse.size > 0 ? digest([...inUse]) : undefined;
    if (crowdedResync === 'light') {
      const last = await lastDiscovery(reader);
      if (last?.error === undefined && last?.nodePorts === nodePorts) return [];
    }
    try {
      if ((await reader.scope()).pin === 'other') return [];
      const { discovered, orphans } = await this.#read();
      // Owning something is what puts a Service that has no finalizer in the service controller's care.
      const unwanted = discovered.filter(({ owner, proof, keep }) => {
        const service = reader.get(SERVICES, owner.uid);
        return service && isLeaving(service) && !hasFinalizer(service) && !isIgnored(service) && proof && !keep;
      });
      return [
        ...claimsOn([...[...orphans.values()].flat(), ...unwanted], this.#owners),
        discoveryReport(
          discovered.filter((each) => isOrphan(each) && !each.proof),
          nodePorts,
        ),
      ];
    } catch (error) {
      reader.log('warning', `The search for orphans failed: ${messageOf(error)}`);
      return [failureReport(error, await lastDiscovery(reader))];
    }
  }

  async observe(states: ObjectState[]): Promise<Observed> {
    const reading = await this.#read();
    const isDue = (each: ObjectState): boolean => {
      const resources = reading.orphans.get(each.ref.uid);
      return resources ? !judgeOrphan(each, resources, reading).condition : !wasTakenOver(each.ref, reading);
    };
    return { reading, states, observedOwners: await this.#collector.observe(states.filter(isDue), reading.live) };
  }

  plan({ reading, states, observedOwners }: Observed): Plan<Routed> {
    const ids = (resources: Judged[]): Set<string> => new Set(resources.map(({ resource }) => resource.id));
    const approval = {
      approved: ids([...reading.orphans.values()].flat()),
      spared: ids(reading.discovered.filter((each) => !isOrphan(each) || !each.proof)),
    };
    const collector = this.#collector.plan(observedOwners, approval, 'its Service no longer exists');
    const nodePorts = nodePortsOf(reading.live.services);
    const allowed = new Set<string>();
    const closings: CloudChange<Routed>[] = [];

    const outcomes = states.map((each): Outcome => {
      const { ref: owner } = each;
      const resources = reading.orphans.get(owner.uid);
      const collected = collector.outcomes.find((outcome) => outcome.owner.uid === owner.uid);
      if (collected?.isOver || (!resources && !collected)) return { owner, forget: true };
      // What the discovery did not list, such as rules in a shared group, waits for the grace period too.
      const verdict = judgeOrphan(each, resources ?? [], reading);
      const closing = planClosing(resources ?? [], nodePorts);
      if (collected && !verdict.condition) {
        allowed.add(owner.uid);
        // A deletion that is stuck closes nothing.
        if (each.lastFailure || collected.condition?.state === 'held')
          closings.push(...closing.changes.map((change) => ({ ...change, independent: true })));
        return { ...collected, notes: { ...collected.notes, ...verdict.notes } };
      }
      closings.push(...closing.changes);
      return { owner, ...verdict, condition: closing.condition ?? verdict.condition };
    });
    return {
      changes: [...closings, ...collector.changes.filter(({ owners }) => owners.every(({ uid }) => allowed.has(uid)))],
      outcomes,
      affected: { count: reading.orphanCount },
      allowList: collector.allowList,
    };
  }

  async apply(operation: Routed, permit: Permit): Promise<string | undefined> {
    try {
      return await this.#collector.apply(operation, permit);
    } finally {
      this.#reading = undefined;
    }
  }

  #read(): Promise<Reading> {
    return (this.#reading ??= this.#takeReading());
  }

  async #takeReading(): Promise<Reading> {
    const { clock } = this.#reader;
    const startedAt = clock.now();
    const live = await liveObjectsIn(this.#reader);
    const discovered = await discoverResources(this.#reader, live);
    const orphans = byOwner(discovered.filter((each) => isOrphan(each) && each.proof && each.owner.kind === 'Service'));
    if (isBraked(ORPHAN_BRAKE, { count: orphans.size })) {
      const message = `The resources of ${orphans.size} Services are orphaned at once, so none is deleted. See "outrigger status".`;
      this.#reader.log('error', message);
    }
    return {
      live,
      discovered,
      orphans,
      orphanCount: orphans.size,
      graceMs: this.#graceMs,
      startedAt,
      endedAt: clock.now(),
    };
  }
}

/** All that is left of it is to stay. */
function wasTakenOver({ uid }: ObjectRef, { discovered }: Reading): boolean {
  return discovered.some(({ owner, keep }) => owner.uid === uid && keep !== undefined);
}
