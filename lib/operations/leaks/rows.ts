import type { ClusterMarks, Details } from '../../model/census.js';
import { groupBy } from '../../model/collections.js';
import { qualifiedName } from '../../model/objects.js';
import { isoTime } from '../blocked.js';
import { type CleanupCall, findCleanups } from './cleanups.js';
import { clustersByInstance, type Evidence, verdictOn } from './evidence.js';
import { findUnowned, type Scene, type Unowned } from './ownership.js';
import { costOf, type Prices } from './prices.js';

interface Row {
  id: string;
  kind: string;
  name: string;
  /** The cloud scope, in words. */
  scope: string;
  /** `namespace/name`. */
  service?: string;
  /** What its marks say. `known` is our name for the cluster that it is proven to be of, or may be. */
  cluster: ClusterMarks & { known?: string };
  createdAt?: string;
  why: string;
}

export interface Leak extends Row, Pick<Details, 'quota' | 'obstacle'> {
  evidence: Evidence;
  monthlyCost?: number;
  /** For a POSIX shell. */
  command?: string;
  /** Set if the command deletes something that is not a proven orphan. */
  caution?: string;
}

/** It cannot be told from what a known cluster uses or has kept. */
export type Unchecked = Row;

export interface RowOptions {
  prices: Prices;
  /** Undefined if the call cannot be written as one line. */
  cleanupLine(call: CleanupCall): string | undefined;
  shellLine(words: string[]): string | undefined;
}

const CAUTIONS = {
  'no running backend':
    'This deletes what is not proven to be an orphan. Its cluster may be alive, with its machines stopped or being replaced.',
  'unknown cluster': 'This deletes what a cluster that may be alive is perhaps still using. Make sure that it is not.',
};

export async function rowsOf(
  scene: Scene,
  scope: string,
  options: RowOptions,
): Promise<{ leaks: Leak[]; unchecked: Unchecked[] }> {
  const unowned = doubtingSharedOrphans(await findUnowned(scene));
  const details = await scene.census.examine(unowned);
  const nodeClusters = clustersByInstance(scene);
  const sighted = new Set(scene.census.sightings.map(({ id }) => id));
  const judged = unowned.map((each, index) => {
    const detail = details[index] ?? {};
    return { each, detail, ...verdictOn(each, { ...detail, isFree: sighted.has(each.id) }, nodeClusters) };
  });
  const evidenceOf = new Map(judged.map(({ each, evidence }) => [each.id, evidence]));
  const cleanups = await findCleanups(
    scene,
    judged.flatMap(({ each, evidence }) => (evidence ? each : [])),
  );

  function removalOf(
    { id, suspect }: Unowned,
    { obstacle, command: words }: Details,
  ): Pick<Leak, 'command' | 'caution'> {
    if (obstacle) return {};
    const cleanup = cleanups.get(id);
    const line = cleanup && options.cleanupLine(cleanup.call);
    const command = line ?? (words && !suspect ? options.shellLine(words) : undefined);
    const removed = cleanup && line ? cleanup.removes.map((each) => each.id) : [id];
    const weakest = (['unknown cluster', 'no running backend'] as const).find((evidence) =>
      removed.some((each) => evidenceOf.get(each) === evidence),
    );
    return command === undefined ? {} : { command, caution: weakest && CAUTIONS[weakest] };
  }

  const shown = judged.filter(({ each: { within } }) => within === undefined || !evidenceOf.has(within));
  return {
    leaks: shown.flatMap(({ each, detail, evidence, why }): Leak[] => {
      if (!evidence) return [];
      const { charges, quota, obstacle } = detail;
      const monthlyCost = costOf(charges, options.prices);
      return [{ ...rowOf(each, scope), evidence, why, monthlyCost, quota, obstacle, ...removalOf(each, detail) }];
    }),
    unchecked: shown.flatMap(({ each, evidence, why }) => (evidence ? [] : { ...rowOf(each, scope), why })),
  };
}

/** An orphan's proof does not cover what another Service has put inside it. */
function doubtingSharedOrphans(unowned: Unowned[]): Unowned[] {
  const contents = groupBy(unowned, ({ within = '' }) => within);
  return unowned.map((each) => {
    const guest = contents.get(each.id)?.find(({ orphanOf, service }) => !orphanOf && service !== each.service);
    return guest ? { ...each, orphanOf: undefined, suspect: each.suspect ?? guest.suspect } : each;
  });
}

function rowOf(
  { id, kind, name, service, cluster, createdAt, orphanOf, suspect }: Unowned,
  scope: string,
): Omit<Row, 'why'> {
  const owner = orphanOf?.find.owner;
  return {
    id,
    kind,
    name,
    scope,
    service: service ?? (owner?.kind === 'Service' ? qualifiedName(owner) : undefined),
    cluster: { ...cluster, known: (orphanOf?.member ?? suspect)?.name },
    createdAt: isoTime(createdAt),
  };
}
