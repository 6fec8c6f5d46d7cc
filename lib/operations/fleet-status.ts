import pLimit from 'p-limit';
import { CONTROLLERS } from '../controllers/all.js';
import { DISCOVERY_RECORD, type DiscoveryRecord } from '../controllers/orphans/report.js';
import { Records } from '../engine/state/records.js';
import { StateStore, type WorkQueueRecord } from '../engine/state/store.js';
import { needsAttention } from '../model/cluster.js';
import { messageOf } from '../model/errors.js';
import type { Store } from '../model/ports.js';
import { workQueuesOf } from '../model/selection.js';
import { alarmsOf, type Gauge, healthOf } from './health.js';
import { type FleetMember, registeredFleet } from './registry.js';
import { statusFrom, type StatusReport } from './status.js';

const CONCURRENT_LISTS = 16;
const WORK_QUEUES = workQueuesOf([...CONTROLLERS]);

export interface MemberStatus extends StatusReport {
  /** The metrics that are over their alarm's threshold. Missing if none is. */
  alarms?: Gauge[];
}

/** In place of a cluster's report, as for a single command that could not run. */
export interface ClusterError {
  cluster: string;
  error: string;
}

/** Worst first. All clusters' records are read together, and objects are listed only where one has something to tell. */
export async function fleetStatus(
  store: Store,
  members: FleetMember[],
  now: number,
): Promise<(MemberStatus | ClusterError)[]> {
  const stores = members.map(({ name }) => new StateStore(store, name));
  const ofEach = <Value>(pick: (each: StateStore) => Records<Value>, id?: string): Promise<Value | undefined>[] =>
    Records.getMany(
      store,
      stores.map((each) => [pick(each), id]),
    );
  const pauses = ofEach(({ pause }) => pause);
  const allPins = ofEach(({ pins }) => pins);
  const surveys = ofEach((each) => each.records<DiscoveryRecord>(DISCOVERY_RECORD));
  const byWorkQueue = WORK_QUEUES.map((name) => ({ name, reads: ofEach(({ workQueues }) => workQueues, name) }));
  const limit = pLimit(CONCURRENT_LISTS);

  async function statusOf(member: FleetMember, index: number): Promise<MemberStatus> {
    const [pause, pins, survey, found] = await Promise.all([
      pauses[index],
      allPins[index],
      surveys[index],
      Promise.all(byWorkQueue.map(async ({ name, reads }) => ({ name, record: await reads[index] }))),
    ]);
    const workQueues = new Map(found.flatMap(({ name, record }) => (record ? [[name, record] as const] : [])));
    const objects = [...workQueues.values()].every(isCalm)
      ? new Map()
      : await limit(() => new StateStore(store, member.name).allObjects.all());
    const own = member.workQueues.map((name) => Promise.resolve(workQueues.get(name)));
    const report = statusFrom(member.name, { workQueues, objects, pause, pins, survey });
    return alarmed(report, alarmsOf(await healthOf(member, own, now)));
  }

  const reports = await Promise.all(
    members.map((member, index) =>
      statusOf(member, index).catch((error: unknown) => ({ cluster: member.name, error: messageOf(error) })),
    ),
  );
  return worstFirst(reports, severityOf);
}

/** Only a registered cluster is swept, and so has alarms. */
export async function withAlarms(store: Store, report: StatusReport, now: number): Promise<MemberStatus> {
  const member = (await registeredFleet(store)).find(({ name }) => name === report.cluster);
  if (!member) return report;
  const { workQueues } = new StateStore(store, member.name);
  const own = member.workQueues.map((name) => workQueues.get(name));
  return alarmed(report, alarmsOf(await healthOf(member, own, now)));
}

function alarmed(report: StatusReport, alarms: Gauge[]): MemberStatus {
  return alarms.length > 0 ? { ...report, alarms } : report;
}

/** Compares the severities' numbers in order. Equals keep their order, and an error comes before all. */
export function worstFirst<Report extends object>(
  reports: (Report | ClusterError)[],
  severity: (report: Report) => number[],
): (Report | ClusterError)[] {
  const ranked = reports.map((report) => ({ report, rank: isError(report) ? [1] : [0, ...severity(report)] }));
  const difference = (left: number[], right: number[]): number =>
    left.map((value, index) => (right[index] ?? 0) - value).find((each) => each !== 0) ?? 0;
  return ranked.toSorted((left, right) => difference(left.rank, right.rank)).map(({ report }) => report);
}

export function isError(report: object): report is ClusterError {
  return 'error' in report;
}

/** A reconcile that is under way, was killed or failed may have changed objects' records without counting them. */
function isCalm({ lock, progress }: WorkQueueRecord): boolean {
  return !lock && progress?.notableObjects === 0 && !needsAttention(progress.standing);
}

function severityOf({ standing, alarms = [], blocked, warnings = [] }: MemberStatus): number[] {
  const count = (state: string): number => blocked.filter((each) => each.state === state).length;
  return [
    Number(standing !== undefined && needsAttention(standing)),
    alarms.length,
    count('failed') + count('held'),
    Number(standing === undefined || standing.state === 'paused'),
    blocked.length,
    warnings.length,
  ];
}
