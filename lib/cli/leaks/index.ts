import { loadCensus } from '../../clouds/census.js';
import type { CloseLater } from '../../model/census.js';
import { findLeaks } from '../../operations/leaks/index.js';
import type { LeaksFlags } from '../commands/leaks.js';
import type { Invocation } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { cleanupLine, shellLine } from './command-lines.js';
import { reportLines } from './lines.js';
import { openMembers } from './members.js';

export async function leaks(invocation: Invocation<LeaksFlags>): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const clients: Parameters<CloseLater>[0][] = [];
  const closeLater: CloseLater = (client) => {
    if (terminal.signal.aborted) client.close();
    else clients.push(client);
  };
  // Whatever is under way or still to come fails at once, and so the search ends.
  const stop = (): void => clients.forEach((each) => each.close());
  terminal.signal.addEventListener('abort', stop);
  const report = await findLeaks({
    members: await openMembers(invocation, closeLater),
    prices: flags.price ?? {},
    loadCensus,
    closeLater,
    cleanupLine: (call) => cleanupLine(call, flags),
    shellLine,
    clock: terminal.clock,
    report: console.report,
  }).finally(stop);
  if (terminal.signal.aborted) throw new Error('Interrupted before the report was complete.');
  console.result(report, reportLines(report));
  return report.errors.length > 0 ? EXIT.unsettled : EXIT.done;
}
