import { groupBy } from '../../model/collections.js';
import { PRODUCT } from '../../model/version.js';
import type { LeakReport } from '../../operations/leaks/index.js';
import type { Leak, Unchecked } from '../../operations/leaks/rows.js';
import { counted, table } from '../lines.js';
import type { Line } from '../terminal.js';

export function reportLines(report: LeakReport): Line[] {
  const { leaks, unchecked, scopes, errors } = report;
  // A row refers to its evidence and its command by number, since many rows share each.
  const reasons = [...new Set(leaks.map(reasonOf))];
  const removals = groupBy(
    leaks.filter(({ command }) => command),
    ({ command = '' }) => command,
  );
  const commands = [...removals.keys()];
  const rowOf = (leak: Leak): string[] => [
    `${leak.evidence} (${reasons.indexOf(reasonOf(leak)) + 1})`,
    ...cellsOf(leak),
    leak.monthlyCost?.toFixed(2) ?? '-',
    leak.command ? `[${commands.indexOf(leak.command) + 1}]` : '-',
  ];
  return [
    ...scopes.flatMap(({ scope, clusters }): Line[] => {
      const rows = leaks.filter((leak) => leak.scope === scope).map(rowOf);
      const doubtful = unchecked.filter((each) => each.scope === scope).map((each) => [...cellsOf(each), each.why]);
      return [
        ['bold', `In ${scope}`],
        clusters.length > 0
          ? `Compared with the Services of: ${clusters.join(', ')}`
          : ['yellow', 'No cluster was asked there, so everything that a CCM made counts as unowned.'],
        ...(rows.length > 0
          ? ['', ...table(['EVIDENCE', 'KIND', 'NAME', 'SERVICE', 'CLUSTER', 'MONTHLY', 'REMOVE'], rows)]
          : []),
        ...(doubtful.length > 0
          ? [
              '',
              'Not counted as leaks, since it cannot be told:',
              ...table(['KIND', 'NAME', 'SERVICE', 'CLUSTER', 'WHY'], doubtful),
            ]
          : []),
        '',
      ];
    }),
    ...paragraph(reasons.map((reason, index) => `(${index + 1}) ${reason}`)),
    ...paragraph(removalLines([...removals.values()].map(([leak]) => leak))),
    ...errors.map(({ cluster, scope, error }): Line => [
      'red',
      `Cannot read ${cluster ? `the cluster ${cluster}` : scope}: ${error}`,
    ]),
    ...summary(report),
  ];
}

function reasonOf({ why, obstacle }: Leak): string {
  return obstacle ? `${why} ${obstacle}` : why;
}

function cellsOf({ kind, name, service, cluster }: Unchecked): string[] {
  return [kind, name, service ?? '-', cluster.name ?? cluster.known ?? cluster.uid ?? '-'];
}

/** Each warning stands before the commands that it is for. */
function removalLines(leaks: Leak[]): Line[] {
  const numbered = leaks.map(({ command, caution }, index) => ({ line: `[${index + 1}] ${command}`, caution }));
  const lines = [...groupBy(numbered, ({ caution = '' }) => caution)].flatMap(([caution, group]): Line[] => [
    caution ? ['yellow', caution] : 'This deletes only proven orphans.',
    ...group.map(({ line }) => line),
  ]);
  const hasDryRuns = leaks.every(({ command }) => command?.startsWith(`${PRODUCT} `));
  return hasDryRuns ? lines : [...lines, ['yellow', "The cloud's own client deletes at once, with no dry run."]];
}

function paragraph(lines: Line[]): Line[] {
  return lines.length > 0 ? [...lines, ''] : [];
}

function summary({ leaks, total, prices, errors, scopes }: LeakReport): Line[] {
  if (leaks.length === 0) {
    if (errors.length === 0) return [['green', 'No leaks.']];
    return scopes.length > 0 ? ['No leaks among what could be checked.'] : [];
  }
  const counts = [...groupBy(leaks, ({ evidence }) => evidence)].map(
    ([evidence, some]) => `${evidence}: ${some.length}`,
  );
  const quota = Object.entries(total.quota).flatMap(([name, count]) => (count > 0 ? counted(count, name) : []));
  const basis =
    prices.overridden.length > 0
      ? `your prices, and otherwise US East list prices in dollars as of ${prices.asOf}`
      : `US East list prices in dollars as of ${prices.asOf}. Give your own with --price`;
  return [
    ['bold', `${counted(leaks.length, 'leak')} (${counts.join(', ')}).`],
    ...(leaks.some(({ monthlyCost }) => monthlyCost !== undefined)
      ? [`Estimated cost: ${total.monthlyCost.toFixed(2)} a month, at ${basis}.`]
      : []),
    ...(quota.length > 0 ? [`Quota used: ${quota.join(', ')}.`] : []),
  ];
}
