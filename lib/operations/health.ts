import { type WorkQueueRecord, StateStore, type Tally, type WorkQueueProgress } from '../engine/state/store.js';
import { Records } from '../engine/state/records.js';
import { MINUTE, SECOND } from '../model/clock.js';
import { needsAttention, overallStatus, type ClusterStatus } from '../model/cluster.js';
import { earliest } from '../model/collections.js';
import { messageOf } from '../model/errors.js';
import type { Store } from '../model/ports.js';
import type { FleetMember } from './registry.js';

/** Deletions that no passing of time releases. */
const AWAITS_A_PERSON = new Set([
  'TooManyOrphans',
  'TurnedOff',
  'NotListed',
  'ScopeNotPinned',
  'InstanceUnknown',
  'InstanceOutOfSight',
]);

/** The controllers that take a Node's Pods away. Each Node that one of them has not settled is an incident. */
const RESCUERS = ['out-of-service', 'fencing', 'drain'];
const ADDRESS_KEEPERS = ['api-failover', 'address-pools'];

/** What is watched, and the value from which it is an alarm. deploy/monitoring.yml has the same thresholds. */
export const GAUGES = {
  SweepAgeSeconds: { alarmAt: (5 * MINUTE) / SECOND, help: 'Since the last reconcile of the slowest work queue' },
  Degraded: { alarmAt: 1, help: '1 if the cluster is degraded, halted or failing' },
  HeldDeletions: { alarmAt: 1, help: 'Nodes and orphans that only a person can release' },
  PendingServiceSeconds: { alarmAt: (15 * MINUTE) / SECOND, help: 'How long the oldest unsettled Service has been so' },
  UndoneWorkSeconds: { alarmAt: (15 * MINUTE) / SECOND, help: 'How long work has waited for the holder of the Lease' },
  UnservedChangeSeconds: { alarmAt: (5 * MINUTE) / SECOND, help: 'How long the oldest change has waited for its turn' },
  HeldRescues: { alarmAt: 1, help: 'Steps of a rescue, a fencing or a drain that need a person' },
  HeldAddresses: { alarmAt: 1, help: "The API address and the pools' Nodes that need a person" },
  OutOfServiceNodes: { help: 'Nodes that the out-of-service controller is at work on' },
  FencingNodes: { help: 'Nodes that the fencing controller is at work on' },
  DrainingNodes: { help: 'Nodes that the drain controller is at work on' },
} satisfies Record<string, { alarmAt?: number; help: string }>;

export type Gauge = keyof typeof GAUGES;
export const GAUGE_NAMES = Object.keys(GAUGES) as Gauge[];

export interface Health {
  cluster: string;
  standing?: ClusterStatus;
  gauges: Record<Gauge, number>;
}

/** From the work queues' records, which are read together. */
export function fleetHealth(store: Store, clusters: FleetMember[], now: number): Promise<Health[]> {
  const wanted = clusters.flatMap(({ name, workQueues }) => {
    const records = new StateStore(store, name).workQueues;
    return workQueues.map((workQueue): [Records<WorkQueueRecord>, string] => [records, workQueue]);
  });
  const reads = Records.getMany(store, wanted).values();
  const nextReads = ({ workQueues }: FleetMember): Promise<WorkQueueRecord | undefined>[] =>
    workQueues.flatMap(() => reads.next().value ?? []);
  return Promise.all(clusters.map((member) => healthOf(member, nextReads(member), now)));
}

/** `own` reads the record of each of the member's work queues. */
export async function healthOf(
  { name, since }: FleetMember,
  own: Promise<WorkQueueRecord | undefined>[],
  now: number,
): Promise<Health> {
  const age = (time: number | undefined): number => Math.max(0, Math.round((now - (time ?? now)) / SECOND));
  const { standing, tallies, lastPassAt = since, unservedSince } = await readWorkQueues(own);
  const oldest = (matches: (tally: Tally) => boolean): number =>
    age(earliest(tallies.filter(matches).map((tally) => tally.since)));
  const count = (matches: (tally: Tally) => boolean): number =>
    tallies.filter(matches).reduce((sum, tally) => sum + tally.count, 0);
  const forAPerson = (matches: (tally: Tally) => boolean): number =>
    standing?.state === 'observing' ? 0 : count(matches);
  const stuckIn = (ids: string[]): number =>
    forAPerson(({ controller, state }) => ids.includes(controller) && (state === 'held' || state === 'failed'));
  const incidentsOf = (id: string): number =>
    count(({ controller, state }) => controller === id && state !== 'deferred');
  const isOurJob = standing?.state === 'acting';
  return {
    cluster: name,
    standing,
    gauges: {
      SweepAgeSeconds: age(lastPassAt),
      Degraded: standing && needsAttention(standing) ? 1 : 0,
      HeldDeletions: forAPerson(({ state, reason }) => state === 'held' && AWAITS_A_PERSON.has(reason)),
      PendingServiceSeconds: isOurJob
        ? oldest(({ controller, state }) => controller === 'services' && state !== 'deferred')
        : 0,
      UndoneWorkSeconds: standing?.state === 'standing-by' ? oldest(({ state }) => state === 'deferred') : 0,
      UnservedChangeSeconds: age(unservedSince),
      HeldRescues: stuckIn(RESCUERS),
      HeldAddresses: stuckIn(ADDRESS_KEEPERS),
      OutOfServiceNodes: incidentsOf('out-of-service'),
      FencingNodes: incidentsOf('fencing'),
      DrainingNodes: incidentsOf('drain'),
    },
  };
}

export function alarmsOf({ gauges }: Health): Gauge[] {
  return GAUGE_NAMES.filter((name) => {
    const gauge = GAUGES[name];
    return 'alarmAt' in gauge && gauges[name] >= gauge.alarmAt;
  });
}

/** One unreadable record must not hide the rest of the fleet. */
async function readWorkQueues(
  reads: Promise<WorkQueueRecord | undefined>[],
): Promise<{ standing?: ClusterStatus; tallies: Tally[]; lastPassAt?: number; unservedSince?: number }> {
  try {
    const workQueues = (await Promise.all(reads))
      .flatMap((record) => record?.progress ?? [])
      .toSorted((left, right) => left.lastPassAt - right.lastPassAt);
    return {
      standing: overallStatus(workQueues.map(({ standing }) => standing)),
      tallies: workQueues.flatMap(({ tallies }) => tallies),
      lastPassAt: workQueues.length < reads.length ? undefined : workQueues[0]?.lastPassAt,
      unservedSince: earliest(workQueues.flatMap(unservedSinceOf)),
    };
  } catch (error) {
    return { standing: { state: 'failing', message: messageOf(error) }, tallies: [] };
  }
}

function unservedSinceOf({ schedules = {} }: WorkQueueProgress): (number | undefined)[] {
  return Object.values(schedules).map(({ backlog }) => backlog?.[0]?.since);
}
