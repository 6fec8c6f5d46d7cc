import type { ApiCluster, Hold } from '../../cluster-api/clusters.js';
import { type Gap, Missing } from '../../cluster-api/missing.js';
import type { Reporter } from '../../model/activity.js';
import { messageOf } from '../../model/errors.js';
import { abridged } from '../../model/text.js';
import { table } from '../lines.js';
import type { Line } from '../terminal.js';

/** Worst first. Only a dry run ends with `new`. */
const STATES = ['failed', 'new', 'imported', 'registered', 'skipped'] as const;

/** One Cluster's outcome, as the JSON has it. */
export interface Row {
  /** NAMESPACE/NAME in the management cluster. */
  source: string;
  state: (typeof STATES)[number];
  provider?: string;
  /** Its name in the registry. */
  cluster?: string;
  clusterName?: string;
  clusterUid?: string;
  server?: string;
  login?: string;
  reason?: Hold['reason'];
  message?: string;
  missing?: Gap[];
  notes: string[];
}

export function sourceOf({ namespace, name }: Pick<ApiCluster, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}

export function failed({ cluster: _notTaken, ...row }: Row, error: unknown): Row {
  const missing = error instanceof Missing ? error.gaps : undefined;
  return { ...row, state: 'failed', message: abridged(messageOf(error)), missing };
}

/** Keeps a cluster's warnings with its row, since many clusters are worked on at once. */
export function notingIn({ notes }: Row): Reporter {
  return (activity) => {
    if (activity.type === 'warning' && !notes.includes(activity.message)) notes.push(activity.message);
  };
}

export function worstFirst(rows: Row[]): Row[] {
  return rows.toSorted((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state) || a.source.localeCompare(b.source));
}

export function tableOf(rows: Row[]): Line[] {
  return table(
    ['CLUSTER', 'PROVIDER', 'STATE', 'NAME', 'CLUSTER NAME', 'CLOUD LOGIN'],
    rows.map((row) =>
      [row.source, row.provider, row.state, row.cluster, row.clusterName, row.login].map((cell) =>
        abridged(cell ?? '-', 120),
      ),
    ),
  );
}

export function remarksOn({ source, state, message, missing, notes }: Row): Line[] {
  const messages = missing?.map((gap) => new Missing(gap).message) ?? (message ? [message] : []);
  return [
    ...messages.map((each): Line => [state === 'failed' ? 'red' : 'dim', `${source}: ${each}`]),
    ...notes.map((note): Line => ['yellow', `${source}: ${note}`]),
  ];
}

export function tally(rows: Row[]): string {
  const counts = STATES.map((state) => [rows.filter((row) => row.state === state).length, state] as const);
  return counts.flatMap(([count, state]) => (count > 0 ? `${count} ${state}` : [])).join(', ');
}
