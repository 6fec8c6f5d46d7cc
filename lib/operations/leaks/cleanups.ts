import { isOrphan, type Judged } from '../../controllers/orphans/discovery.js';
import { isPinnedTo } from '../../engine/guard/pins.js';
import { type Census, type ClusterMarks, KEYS } from '../../model/census.js';
import type { CloudInput } from '../../model/cloud.js';
import { groupBy } from '../../model/collections.js';
import { type Connection, identityOf, type Known, ownersIn } from './members.js';
import { discoverFrom, idOf, isAnswering, type Scene, type Unowned, type Viewpoint, viewpointOf } from './ownership.js';

/** No cluster has it. It keeps a cleanup from taking the identity that is pinned under the same name. */
const NO_IDENTITY = '00000000-0000-0000-0000-000000000000';
const UID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const NOTHING_LIVE = { services: [], nodes: [] };

/** What to give `outrigger cleanup`. */
export interface CleanupCall {
  /** The cluster whose flags or registration it takes. */
  via: Known & { connection: Connection };
  /** Set for `--all`, and missing for `--orphans`. */
  deadUid?: string;
  /** Set if it describes another cluster than `via`, whose kubeconfig is then left out. */
  other?: Pick<CloudInput, 'clusterName' | 'overrides'>;
  includeUnproven: boolean;
}

export interface Cleanup {
  call: CleanupCall;
  /** All the leaks that it deletes. */
  removes: Unowned[];
}

interface Candidate extends Omit<CleanupCall, 'includeUnproven'> {
  viewpoint: () => Promise<Viewpoint>;
  /** Whether it may be offered with --include-unproven. */
  mayGuess: boolean;
}

/**
 * By each leak's ID, the narrowest cleanup that lists it. One that would also delete something that is no leak is never
 * offered, as when a live cluster has the same name.
 */
export async function findCleanups(scene: Scene, leaks: Unowned[]): Promise<Map<string, Cleanup>> {
  const { census } = scene;
  const byId = new Map(leaks.map((leak) => [KEYS.id(leak.id), leak]));
  const sighted = new Set(census.sightings.map(({ id }) => KEYS.id(id)));
  const mustStay = (find: Judged): boolean =>
    !byId.has(idOf(find)) && (sighted.has(idOf(find)) || (census.kinds.includes(find.resource.kind) && !find.obstacle));
  const candidates = [
    ...scene.members.flatMap((member) => ownCleanup(member, scene)),
    ...strangersCleanups(scene, leaks),
  ];
  const cleanups = new Map<string, Cleanup>();
  for (const includeUnproven of [false, true])
    for (const { viewpoint, mayGuess, ...call } of candidates) {
      if (cleanups.size === leaks.length) return cleanups;
      if (includeUnproven && !mayGuess) continue;
      const finds = await discoverFrom(census, await viewpoint(), call.deadUid ? 'all' : 'orphans');
      const doomed = finds.filter((find) => isOrphan(find) && (find.proof || includeUnproven));
      const listed = doomed.flatMap((find) => byId.get(idOf(find)) ?? []);
      const isSafe = !doomed.some(mustStay) && listed.every(({ suspect = call.via }) => suspect === call.via);
      if (!isSafe) continue;
      const stuck = new Set(doomed.filter(({ obstacle }) => obstacle).map(idOf));
      const cleanup = { call: { ...call, includeUnproven }, removes: listed };
      for (const { id } of listed) if (!stuck.has(KEYS.id(id)) && !cleanups.has(id)) cleanups.set(id, cleanup);
    }
  return cleanups;
}

function isConnected(member: Known): member is CleanupCall['via'] {
  return member.connection !== undefined && member.scope !== undefined;
}

/** For a cluster that answers, of its orphans. For one that is down, of all that it left. */
function ownCleanup(member: Known, { members }: Scene): Candidate[] {
  const { pins, scope, silence } = member;
  if (!isConnected(member) || (pins && scope && !isPinnedTo(pins, scope))) return [];
  if (isAnswering(member)) {
    const wouldAct =
      !member.isLedByOther && (pins?.clusterUid ?? member.answer.clusterUid) === member.answer.clusterUid;
    return wouldAct ? [{ via: member, mayGuess: true, viewpoint: async () => viewpointOf(member) }] : [];
  }
  const deadUid = identityOf(member) ?? NO_IDENTITY;
  if (!silence?.isDown || members.some((other) => other.name !== member.name && other.pins?.clusterUid === deadUid))
    return [];
  const { input, cluster } = member.connection;
  const viewpoint = {
    input,
    clusterUid: deadUid,
    settings: cluster.settings,
    owners: member.owners,
    live: NOTHING_LIVE,
  };
  return [{ via: member, deadUid, mayGuess: true, viewpoint: async () => viewpoint }];
}

/** For each cluster that we know only from its marks. */
function strangersCleanups({ census, members, neighbours }: Scene, leaks: Unowned[]): Candidate[] {
  const clusters = [...members, ...neighbours].filter(({ origin }) => origin !== 'login');
  const knownUids = new Set(clusters.flatMap((each) => [identityOf(each), each.answer?.clusterUid]));
  const knownNames = new Set(
    members.filter(isConnected).flatMap((each) => (each.origin === 'login' ? [] : nameOf(each, census))),
  );
  const logins = members.filter(isConnected).filter(({ silence }) => !silence);
  const strangers = leaks
    .filter(({ orphanOf, suspect }) => !orphanOf && !suspect)
    .map(({ cluster }) => cluster)
    .filter(({ uid, name }) => (uid === undefined ? name !== undefined : UID.test(uid) && !knownUids.has(uid)));
  return [...groupBy(strangers, ({ uid, name, network }) => JSON.stringify([uid, name, network])).values()].flatMap(
    ([marks]) => {
      const via =
        logins.find((each) => isDescribedBy(each, marks, census)) ??
        logins.find(({ origin }) => origin !== 'registry') ??
        logins[0];
      return via ? [strangersCleanup(via, marks, census, knownNames)] : [];
    },
  );
}

/** A registration cannot be told to describe another cluster, so it finds only what bears the identity. */
function strangersCleanup(
  via: CleanupCall['via'],
  marks: ClusterMarks,
  census: Census,
  knownNames: Set<string>,
): Candidate {
  const { input: own, cluster } = via.connection;
  const other =
    via.origin === 'registry' || isDescribedBy(via, marks, census) ? undefined : census.describe(own, marks);
  const input = other ? { ...own, ...other, overrides: [...own.overrides, ...other.overrides] } : own;
  const clusterUid = marks.uid ?? NO_IDENTITY;
  const settings = other ? { ...cluster.settings, clusterCidrs: [] } : cluster.settings;
  return {
    via,
    deadUid: clusterUid,
    other,
    // By name alone, it would go on to match whatever a live cluster of that name makes later.
    mayGuess: !knownNames.has(census.nameOf(input)),
    viewpoint: async () => ({
      input,
      clusterUid,
      settings,
      owners: await ownersIn(via.store, clusterUid),
      live: (other ? undefined : via.answer) ?? NOTHING_LIVE,
    }),
  };
}

function nameOf({ connection }: CleanupCall['via'], census: Census): string {
  return census.nameOf(connection.input);
}

function isDescribedBy({ connection: { input } }: CleanupCall['via'], marks: ClusterMarks, census: Census): boolean {
  const { clusterName, overrides } = census.describe(input, marks);
  return clusterName === input.clusterName && overrides.length === 0;
}
