import { loadCensus } from '../../clouds/census.js';
import type { Census } from '../../model/census.js';
import { findLeaks } from '../../operations/leaks/index.js';
import type { LeaksFlags } from '../commands/leaks.js';
import type { Invocation } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { cleanupLine, shellLine } from './command-lines.js';
import { reportLines } from './lines.js';
import { openMembers } from './members.js';

export async function leaks(invocation: Invocation<LeaksFlags>): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const { members, ...registry } = await openMembers(invocation);
  const censuses: Census[] = [];
  const search = findLeaks({
    members,
    prices: flags.price ?? {},
    async loadCensus(provider) {
      const takeCensus = await loadCensus(provider);
      return async (...inputs) => {
        terminal.signal.throwIfAborted();
        const census = await takeCensus(...inputs);
        censuses.push(census);
        return census;
      };
    },
    cleanupLine: (call) => cleanupLine(call, flags),
    shellLine,
    clock: terminal.clock,
    report: console.report,
  });
  // Whatever is under way fails at once, and so the search ends.
  const stop = (): void => [...censuses, registry].forEach((each) => each.close());
  terminal.signal.addEventListener('abort', stop);
  const report = await search.finally(stop);
  if (terminal.signal.aborted) throw new Error('Interrupted before the report was complete.');
  console.result(report, reportLines(report));
  return report.errors.length > 0 ? EXIT.unsettled : EXIT.done;
}
