import { lastDiscovery, type DiscoveryRecord } from '../controllers/orphans/report.js';
import { pausedStatus } from '../engine/guard/decide.js';
import {
  StateStore,
  type ObjectRecord,
  type Pins,
  type WorkQueueProgress,
  type WorkQueueRecord,
} from '../engine/state/store.js';
import { UNAVAILABLE } from '../model/cloud.js';
import { type ClusterStatus, overallStatus } from '../model/cluster.js';
import { earliest } from '../model/collections.js';
import { messageOf } from '../model/errors.js';
import { IGNORE_ANNOTATION, ingressOf, isIgnored, qualifiedName, type Service, SERVICES } from '../model/objects.js';
import type { KubernetesApi, Store } from '../model/ports.js';
import { type Blocked, blockedAmong, isoTime, type Warning, warningsAmong } from './blocked.js';

export interface StatusReport {
  cluster: string;
  /** Missing before the first reconcile. */
  standing?: Pick<ClusterStatus, 'state' | 'message'> & { since?: string };
  /** Of the work queue that has gone longest without one. */
  lastPass?: string;
  lastFullRead?: string;
  pins?: Pick<Pins, 'clusterUid' | 'scope'>;
  blocked: Blocked[];
  /** Missing from a stage that runs release 0.1.0. */
  warnings?: Warning[];
  /** Missing if the last search for orphans worked and found nothing that it could not prove. */
  survey?: DiscoveryRecord;
}

export interface ServiceStatusReport extends StatusReport {
  service: {
    name: string;
    state: 'settled' | 'unavailable' | 'unseen' | 'not-ours' | Blocked['state'];
    message: string;
  };
}

interface StatusRecords {
  workQueues: Map<string, WorkQueueRecord>;
  objects: Map<string, ObjectRecord>;
  pause: { since: number; reason?: string } | undefined;
  pins: Pins | undefined;
  survey: DiscoveryRecord | undefined;
}

/** From the state store alone, so it works whatever state the cluster is in. */
export async function clusterStatus(store: Store, cluster: string): Promise<StatusReport> {
  return statusFrom(cluster, await readStatusRecords(new StateStore(store, cluster)));
}

async function readStatusRecords(stateStore: StateStore): Promise<StatusRecords> {
  const [workQueues, objects, pause, pins, survey] = await Promise.all([
    stateStore.workQueues.all(),
    stateStore.allObjects.all(),
    stateStore.pause.get(),
    stateStore.pins.get(),
    lastDiscovery(stateStore),
  ]);
  return { workQueues, objects, pause, pins, survey };
}

export function statusFrom(cluster: string, { workQueues, objects, pause, pins, survey }: StatusRecords): StatusReport {
  const { progress, records } = inUseAmong(workQueues, objects);
  const standings = progress.map(({ standing }) => (standing.state === 'paused' && !pause ? RESUMED : standing));
  const standing = overallStatus(pause ? [...standings, pausedStatus(pause)] : standings);
  const since =
    standing?.state === 'paused' ? pause?.since : progress.find((each) => each.standing === standing)?.standingSince;
  return {
    cluster,
    standing: standing && { state: standing.state, message: standing.message, since: isoTime(since) },
    lastPass: isoTime(earliest(progress.map(({ lastPassAt }) => lastPassAt))),
    lastFullRead: isoTime(
      earliest(progress.flatMap(({ fullReads }) => Object.values(fullReads).map(({ finishedAt }) => finishedAt))),
    ),
    pins: pins && { clusterUid: pins.clusterUid, scope: pins.scope },
    blocked: blockedAmong(records),
    warnings: warningsAmong(records),
    survey,
  };
}

const RESUMED: ClusterStatus = { state: 'standing-by', message: 'Resumed. The next reconcile takes up the work.' };

/** Answers "why is this still pending?". The API server, if it can be asked, explains what the state store does not know. */
export async function serviceStatus(
  store: Store,
  cluster: string,
  service: { namespace: string; name: string },
  kubernetes: KubernetesApi | undefined,
): Promise<ServiceStatusReport> {
  const name = qualifiedName(service);
  const stored = await readStatusRecords(new StateStore(store, cluster));
  const status = statusFrom(cluster, stored);
  const { records } = inUseAmong(stored.workQueues, stored.objects);
  const live = await lookUp(service, kubernetes);
  const isIt = ({ ref }: ObjectRecord): boolean =>
    ref.kind === 'Service' && qualifiedName(ref) === name && (live.service?.metadata.uid ?? ref.uid) === ref.uid;
  const known = live.notOurs === undefined ? records.filter(isIt) : [];
  const blocked = blockedAmong(known);
  const warnings = warningsAmong(known);
  const causes = warnings.filter(({ reason }) => reason === UNAVAILABLE).map(({ message }) => message);
  const unavailable = causes.length > 0 ? ({ state: 'unavailable', message: causes.join(' ') } as const) : undefined;
  return {
    ...status,
    blocked,
    warnings,
    service: { name, ...explain(live, known.length > 0, blocked[0] ?? unavailable) },
  };
}

type Verdict = Omit<ServiceStatusReport['service'], 'name'>;

interface Live {
  service?: Service;
  /** Why no load balancer is to be expected. */
  notOurs?: string;
  error?: string;
}

async function lookUp(name: { namespace: string; name: string }, kubernetes: KubernetesApi | undefined): Promise<Live> {
  if (!kubernetes) return {};
  try {
    const service = await kubernetes.get(SERVICES, name);
    if (!service) return { notOurs: 'There is no such Service.' };
    return {
      service,
      notOurs: isIgnored(service) ? `It is left alone because of its annotation ${IGNORE_ANNOTATION}.` : undefined,
    };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

function explain({ service, notOurs, error }: Live, isKnown: boolean, trouble: Verdict | undefined): Verdict {
  if (trouble) return { state: trouble.state, message: trouble.message };
  if (notOurs) return { state: 'not-ours', message: notOurs };
  if (isKnown) {
    const addresses = service ? ingressOf(service).map(({ ip, hostname }) => ip ?? hostname) : [];
    return {
      state: 'settled',
      message: `The last reconcile left nothing to do.${addresses.length > 0 ? ` It is at ${addresses.join(', ')}.` : ''}`,
    };
  }
  const { type, loadBalancerClass } = service?.spec ?? { type: 'LoadBalancer' };
  if (type !== 'LoadBalancer') return { state: 'not-ours', message: `Its type is ${type}, not LoadBalancer.` };
  if (loadBalancerClass)
    return { state: 'not-ours', message: `Its loadBalancerClass ${loadBalancerClass} gives it to another controller.` };
  return {
    state: 'unseen',
    message: `No reconcile has taken it up. Check that sweeps are running and load balancers are enabled.${error ? ` ${error}` : ''}`,
  };
}

/** Leaves out the work queues whose controllers have since been turned off. `progress` is oldest first. */
function inUseAmong(
  workQueues: StatusRecords['workQueues'],
  objects: StatusRecords['objects'],
): { progress: WorkQueueProgress[]; records: ObjectRecord[] } {
  const all = [...workQueues]
    .flatMap(([name, { progress }]) => (progress ? [{ name, progress }] : []))
    .toSorted((left, right) => left.progress.lastPassAt - right.progress.lastPassAt);
  const inUse = all.findLast(({ progress }) => progress.workQueues)?.progress.workQueues;
  return {
    progress: all.flatMap(({ name, progress }) => (inUse?.includes(name) === false ? [] : [progress])),
    records: [...objects].flatMap(([id, record]) =>
      inUse?.some((name) => id.startsWith(`${name}/`)) === false ? [] : [record],
    ),
  };
}
