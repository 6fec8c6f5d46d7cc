import type { Command } from 'commander';
import type { Invocation } from './target.js';
import type { ExitCode } from './terminal.js';

/** Turns a command's function into commander's handler for it. */
export type Action = <Own>(run: (invocation: Invocation<Own>) => Promise<ExitCode>) => (this: Command) => Promise<void>;
