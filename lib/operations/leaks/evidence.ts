import type { BackendState, Details } from '../../model/census.js';
import { describeObject } from '../../model/objects.js';
import { isAnswering, type Scene, type Unowned } from './ownership.js';

/** Strongest first. */
export const EVIDENCE = ['proven orphan', 'no running backend', 'unknown cluster'] as const;
export type Evidence = (typeof EVIDENCE)[number];

export interface Verdict {
  /** Missing if it cannot be told from what a known cluster uses or has kept. */
  evidence?: Evidence;
  why: string;
}

/** The name of the cluster that each instance is a Node of. */
export function clustersByInstance({ census, members }: Scene): Map<string | undefined, string> {
  return new Map(
    members
      .filter(isAnswering)
      .flatMap(({ name, answer }) =>
        answer.nodes
          .flatMap(({ spec }) => census.instanceOf(spec.providerID ?? '') ?? [])
          .map((id) => [id, name] as const),
      ),
  );
}

export function verdictOn(
  { orphanOf, suspect, keeper, looksKept, cluster }: Unowned,
  { backends, isFree }: Details & { isFree: boolean },
  nodeClusters: ReadonlyMap<string | undefined, string>,
): Verdict {
  if (orphanOf) {
    const { member, find } = orphanOf;
    const proof = find.proof === 'ledger' ? 'recorded as owned' : find.proof;
    const why = `It is the cluster ${member.name}'s (${proof}), and its ${describeObject(find.owner)} no longer exists.`;
    return { evidence: 'proven orphan', why };
  }
  if (keeper) return { why: `The cluster ${keeper.name} seems to have kept it on purpose.` };
  const kept = looksKept ? ' It may have been kept on purpose.' : '';
  const doubt = suspect ? ` It may be the cluster ${suspect.name}'s, which cannot be read.` : '';
  const idle = whyIdle(backends, isFree);
  if (idle) return { evidence: 'no running backend', why: idle + kept + doubt };
  if (suspect) return { why: doubt.trim() };
  const running = backends?.filter(({ state }) => state === 'running') ?? [];
  const [host, ...others] = new Set(running.map(({ instance }) => nodeClusters.get(instance)));
  if (host !== undefined && others.length === 0 && cluster.uid === undefined) {
    const why = `Its backends are Nodes of the cluster ${host}, which has no Service for it. Nothing proves that it is that cluster's.`;
    return { evidence: 'unknown cluster', why };
  }
  const life =
    running.length > 0
      ? `Backends that still run: ${running.length} of ${backends?.length}.`
      : 'Whether anything runs behind it is not known.';
  return { evidence: 'unknown cluster', why: `Its cluster is not known, and may be alive. ${life}` };
}

function whyIdle(backends: BackendState[] | undefined, isFree: boolean): string | undefined {
  if (!backends) return isFree ? 'No load balancer uses it.' : undefined;
  if (backends.length === 0) return 'It has no backends.';
  return backends.every(({ state }) => state === 'not running')
    ? 'The instances of its backends are all stopped or gone.'
    : undefined;
}
