import { isDeepStrictEqual } from 'node:util';
import type { Command } from 'commander';
import { ConfigError } from '../../model/errors.js';
import { copyState } from '../../operations/copy-state.js';
import { readIdleFolder } from '../../runtime/embedded/folder-contents.js';
import type { Action } from '../action.js';
import { withOutputFlag } from '../flags.js';
import { openDatabase, stateFolderOf, stateUrlOf } from '../home.js';
import { counted } from '../lines.js';
import type { Invocation } from '../target.js';
import { EXIT, type ExitCode, type Line } from '../terminal.js';

const MOST_NAMED = 10;

export function addStateCommands(parent: Command, action: Action): void {
  const state = parent.command('state').description('Manage the state store');
  withOutputFlag(
    state
      .command('copy')
      .description('Copy a state folder into PostgreSQL. Overwrites nothing, and leaves the folder as it is')
      .option('--state-dir <dir>', 'the folder (default: ~/.local/state/outrigger)')
      .option('--state-url <url>', 'the database (default: $OUTRIGGER_STATE_URL)'),
  )
    .addHelpText('after', '\nThe credentials are encrypted with $OUTRIGGER_STATE_KEY.')
    .action(action(stateCopy));
}

async function stateCopy({ flags, terminal, console }: Invocation): Promise<ExitCode> {
  const url = stateUrlOf({ stateUrl: flags.stateUrl }, terminal);
  if (url === undefined) throw new ConfigError('No database is given. Give --state-url, or set OUTRIGGER_STATE_URL.');
  const folder = stateFolderOf(flags, terminal);
  const contents = await readIdleFolder(folder, terminal.clock.now());
  if (contents.records.length + contents.secrets.length === 0)
    throw new ConfigError(`There is no state in ${folder}. Give --state-dir the folder that has records/ in it.`);
  const database = await openDatabase(url, terminal);
  console.report({ type: 'progress', message: `Copying ${folder} into ${database.place}` });
  const report = await copyState(contents, database);
  const { copied, unchanged, differing } = report;
  if (!isDeepStrictEqual(contents, await readIdleFolder(folder, terminal.clock.now()))) {
    throw new Error(
      `The state folder ${folder} changed while it was copied. Stop the Outrigger that uses it, and copy it into an empty database.`,
    );
  }
  const summary = `Copied ${counted(copied.records, 'record')} and ${counted(copied.secrets, 'secret')} from ${folder} into ${database.place}.`;
  const done: Line[] = [
    ...(unchanged > 0 ? [`The database already had the other ${unchanged}.`] : []),
    'Next: start "outrigger serve" with the database, and no longer use the folder.',
  ];
  const refused: Line[] = [
    ['red', 'The database has other content for these, and nothing was overwritten:'],
    ...differing.slice(0, MOST_NAMED).map((name) => `  ${name}`),
    ...(differing.length > MOST_NAMED ? [`  and ${differing.length - MOST_NAMED} more`] : []),
    'If replicas have used the database since an earlier copy, it is the newer one. Otherwise, copy into an empty database.',
  ];
  console.result(report, [summary, ...(differing.length > 0 ? refused : done)]);
  return differing.length > 0 ? EXIT.unsettled : EXIT.done;
}
