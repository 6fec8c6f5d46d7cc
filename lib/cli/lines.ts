import { UNAVAILABLE } from '../model/cloud.js';
import type { Finding } from '../model/diagnosis.js';
import { formatDuration } from '../model/duration.js';
import { describeObject } from '../model/objects.js';
import type { Condition, ChangeSummary, Event } from '../model/plan.js';
import type { Colour, Line } from './terminal.js';

const SIGNS = { create: '+', update: '~', delete: '-' } as const;
const COLOURS: Record<string, Colour> = { '+': 'green', '~': 'yellow', '-': 'red' };
const CONDITION_COLOURS = { waiting: 'dim', deferred: 'dim', held: 'yellow', failed: 'red' } as const;
const FINDING_COLOURS = { ok: 'green', warning: 'yellow', failed: 'red' } as const;
const FINDING_INDENT = 'warning  '.length;

export interface Row {
  cells: string[];
  colour?: Colour;
}

export function diffLine(text: string, indent: string): Line {
  return [COLOURS[text.charAt(0)] ?? 'dim', indent + text];
}

export function plannedLine({ action, resource, reason }: ChangeSummary, indent: string): Line {
  return diffLine(`${SIGNS[action]} ${action} ${resource.kind} ${resource.name}: ${reason}`, indent);
}

/** It stands alone in a log, so it also has the start of the diff. */
export function doneLine({ action, resource, reason, diff: [first, ...rest] = [] }: ChangeSummary): Line {
  const detail = first ? `: ${first}${rest.length > 0 ? `, and ${rest.length} more` : ''}` : '';
  return diffLine(`${SIGNS[action]} ${action}d ${resource.kind} ${resource.name}${detail} (reason: ${reason})`, '');
}

export function conditionLine(
  { state, message, requestId }: Pick<Condition, 'state' | 'message' | 'requestId'>,
  prefix: string,
): Line {
  return [CONDITION_COLOURS[state], `${prefix}${state}: ${message}${requestId ? ` [request ${requestId}]` : ''}`];
}

export function warningLine({ reason, message }: Event, prefix: string): Line {
  return reason === UNAVAILABLE
    ? ['red', `${prefix}unavailable: ${message}`]
    : ['yellow', `${prefix}warning: ${message}`];
}

export function findingLines(finding: Finding): Line[] {
  const line: Line = [
    FINDING_COLOURS[finding.status],
    `${finding.status.padEnd(FINDING_INDENT)}${finding.check}: ${finding.message}`,
  ];
  return finding.status === 'ok' ? [line] : [line, `${' '.repeat(FINDING_INDENT)}Fix: ${finding.fix}`];
}

export function relative(time: string | undefined, now: number): string {
  if (time === undefined) return 'never';
  const ahead = Date.parse(time) - now;
  return ahead > 0 ? `in ${formatDuration(ahead)}` : `${formatDuration(-ahead)} ago`;
}

export function ownersOf({ owners }: ChangeSummary): string {
  return owners.map(describeObject).join(', ');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function table(headings: string[], rows: string[][]): Line[] {
  return colouredTable(
    headings,
    rows.map((cells) => ({ cells })),
  );
}

export function colouredTable(headings: string[], rows: Row[]): Line[] {
  const widths = headings.map((heading, column) =>
    rows.reduce((width, { cells }) => Math.max(width, cells[column]?.length ?? 0), heading.length),
  );
  const padded = (row: string[]): string =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd();
  return [
    ['bold', padded(headings)],
    ...rows.map(({ cells, colour }): Line => (colour ? [colour, padded(cells)] : padded(cells))),
  ];
}
