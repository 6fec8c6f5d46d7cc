import { groupBy } from '../../model/collections.js';
import { describeObject } from '../../model/objects.js';
import type { PlanReport } from '../../operations/plan.js';
import { conditionLine, counted, diffLine, ownersOf, plannedLine } from '../lines.js';
import { runnerFor } from '../runner.js';
import type { Invocation } from '../target.js';
import { EXIT, type ExitCode, type Line } from '../terminal.js';

export async function plan(invocation: Invocation): Promise<ExitCode> {
  const report = await (await runnerFor(invocation)).plan();
  invocation.console.result(report, [...objectLines(report), ...summary(report)]);
  const isStuck =
    ['halted', 'degraded'].includes(report.standing.state) || report.blocked.some(({ state }) => state !== 'waiting');
  return isStuck ? EXIT.unsettled : EXIT.done;
}

function objectLines({ changes, follows, blocked, warnings }: PlanReport): Line[] {
  const entries: { heading: string; lines: Line[] }[] = [
    ...changes.map((change) => ({
      heading: ownersOf(change),
      lines: [plannedLine(change, '  '), ...(change.diff ?? []).map((line) => diffLine(line, '      '))],
    })),
    ...blocked.map((each) => ({ heading: describeObject(each.object), lines: [conditionLine(each, '  ')] })),
    ...follows.map(({ object, step }) => ({
      heading: describeObject(object),
      lines: [['dim', `  then: ${step}`] satisfies Line],
    })),
    ...warnings.map(({ object, message }) => ({
      heading: describeObject(object),
      lines: [['yellow', `  warning: ${message}`] satisfies Line],
    })),
  ];
  return [...groupBy(entries, ({ heading }) => heading)].flatMap(([heading, group]): Line[] => [
    ['bold', heading],
    ...group.flatMap(({ lines }) => lines),
    '',
  ]);
}

function summary({ changes, blocked, standing }: PlanReport): Line[] {
  if (standing.state === 'halted') return [['red', `halted: ${standing.message}`]];
  const count = (action: string): number => changes.filter((change) => change.action === action).length;
  const unsettled = blocked.length > 0 ? ` ${counted(blocked.length, 'object')} cannot be settled yet.` : '';
  if (changes.length === 0 && standing.state === 'degraded') return [['red', `degraded: ${standing.message}`]];
  if (changes.length === 0)
    return [unsettled ? `No changes are possible now.${unsettled}` : 'No changes. The cluster is settled.'];
  const total = `Plan: ${count('create')} to create, ${count('update')} to update, ${count('delete')} to delete.${unsettled}`;
  return standing.state === 'acting' ? [total] : [total, ['dim', `${standing.state}: ${standing.message}`]];
}
