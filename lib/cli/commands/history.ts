import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../../model/duration.js';
import { DAY, type HistoryEntry } from '../../model/history.js';
import { clusterHistory } from '../../operations/history.js';
import { counted, diffLine, ownersOf } from '../lines.js';
import { type Invocation, openState } from '../target.js';
import { EXIT, type ExitCode, type Line } from '../terminal.js';
import { serviceName, type StatusFlags } from './status.js';

const COLOURS = { made: 'bold', failed: 'red', unknown: 'yellow' } as const;
/** Keeps the start of a period within what a date can hold. */
const LONGEST_MS = 3650 * DAY;

interface HistoryFlags extends Pick<StatusFlags, 'service'> {
  node?: string;
  since: number;
}

export function withHistoryFilters(command: Command): Command {
  return command
    .optionsGroup('Which writes:')
    .addOption(new Option('--service <namespace/name>', 'those for one Service').argParser(serviceName))
    .addOption(new Option('--node <name>', 'those for one Node').conflicts('service'))
    .addOption(
      new Option('--since <duration>', 'how far back, such as 90m or 7d').argParser(period).default(DAY, '24h'),
    );
}

export function withRetentionFlag(command: Command): Command {
  return command
    .optionsGroup('How to act:')
    .option('--history-retention <duration>', 'how long "history" keeps a write; 0 keeps none (default: 30d)', period)
    .optionsGroup('Options:');
}

/** Kubernetes' durations have no days, but a history is counted in them. */
function period(text: string): number {
  const ms = /^\d+d$/.test(text) ? parseInt(text, 10) * DAY : parseDuration(text);
  if (ms === undefined || ms > LONGEST_MS)
    throw new InvalidArgumentError('Give a duration with its unit, such as 90m, 24h or 7d, of at most 3650d.');
  return ms;
}

export async function history(invocation: Invocation<HistoryFlags>): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const { home, name, isKnown } = await openState(invocation);
  const start = terminal.clock.now() - flags.since;
  const node = flags.node === undefined ? undefined : { kind: 'Node', name: flags.node };
  const object = flags.service ? { kind: 'Service', ...flags.service } : node;
  const report = await clusterHistory(home.store, name, { start, object });
  const { changes, unreadable } = report;
  if (unreadable) {
    const message = `${counted(unreadable, 'page')} of the history in ${home.place} cannot be read, so writes may be missing.`;
    console.report({ type: 'warning', message });
  }
  const none = isKnown
    ? `No such write is on record since ${new Date(start).toISOString()}. Use --since to look further back.`
    : `No reconcile of ${name} is on record in ${home.place}. Check --state-dir, --state-url and --stage.`;
  console.result(report, changes.length > 0 ? changes.flatMap(entryLines) : [none]);
  return EXIT.done;
}

function entryLines(entry: HistoryEntry): Line[] {
  const { at, outcome, action, resource, reason, controller, requestId, error, diff = [] } = entry;
  const request = requestId ? `, in request ${requestId}` : '';
  return [
    [COLOURS[outcome], `${at} ${outcome}: ${action} ${resource.kind} ${resource.name}`],
    `  For ${ownersOf(entry)}, by the ${controller} controller${request}`,
    `  Reason: ${reason}`,
    ...diff.map((line) => diffLine(line, '    ')),
    ...(error === undefined ? [] : [[COLOURS[outcome], `  Error: ${error}`] satisfies Line]),
  ];
}
