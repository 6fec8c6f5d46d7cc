import { needsAttention } from '../../model/cluster.js';
import { groupBy } from '../../model/collections.js';
import { describeObject } from '../../model/objects.js';
import { type ClusterError, fleetStatus, isError, type MemberStatus } from '../../operations/fleet-status.js';
import { registeredFleet } from '../../operations/registry.js';
import { nothingRegistered } from '../fleet.js';
import { openHome } from '../home.js';
import { colouredTable, counted, relative, type Row } from '../lines.js';
import type { Invocation } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';

const HEADINGS = ['NAME', 'STATE', 'LAST SWEEP', 'UNSETTLED', 'ALARMS', 'DETAIL'];

export async function statusOfAll({ flags, terminal, console }: Invocation): Promise<ExitCode> {
  const home = await openHome(flags, terminal);
  console.report({ type: 'progress', message: `Reading ${home.place}` });
  const now = terminal.clock.now();
  const clusters = await fleetStatus(home.store, await registeredFleet(home.store), now);
  const states = [...groupBy(clusters, stateOf)].map(([state, some]) => `${some.length} ${state}`);
  const summary = `${counted(clusters.length, 'cluster')}: ${states.join(', ')}. For more on one, use --cluster NAME in place of --all.`;
  const rows = clusters.map((each) => rowOf(each, now));
  console.result(
    { clusters },
    clusters.length > 0 ? [...colouredTable(HEADINGS, rows), '', summary] : [nothingRegistered(home)],
  );
  return clusters.some(isError) ? EXIT.unsettled : EXIT.done;
}

function stateOf(report: MemberStatus | ClusterError): string {
  return isError(report) ? 'unreadable' : (report.standing?.state ?? 'unseen');
}

function rowOf(report: MemberStatus | ClusterError, now: number): Row {
  if (isError(report)) return { colour: 'red', cells: [report.cluster, stateOf(report), '-', '-', '-', report.error] };
  const { cluster, standing, lastPass, blocked, alarms = [] } = report;
  const unsettled = [...groupBy(blocked, ({ state }) => state)].map(([state, some]) => `${some.length} ${state}`);
  const detail = detailOf(report);
  const isUrgent = alarms.length > 0 || (standing && needsAttention(standing));
  return {
    colour: isUrgent ? 'red' : detail ? 'yellow' : undefined,
    cells: [
      cluster,
      stateOf(report),
      relative(lastPass, now),
      unsettled.join(', ') || '-',
      alarms.join(',') || '-',
      detail,
    ],
  };
}

/** The gravest thing that there is to say. */
function detailOf({ standing, blocked, warnings = [] }: MemberStatus): string {
  if (!standing) return 'No reconcile is on record.';
  if (needsAttention(standing) || standing.state === 'paused') return standing.message;
  const first = blocked.find(({ state }) => state === 'failed' || state === 'held') ?? warnings[0];
  return first ? `${describeObject(first.object)}: ${first.message}` : '';
}
