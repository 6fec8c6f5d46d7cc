import type { Activity, Reporter } from '../model/activity.js';
import { needsAttention } from '../model/cluster.js';
import { formatDuration } from '../model/duration.js';
import { describeObject } from '../model/objects.js';
import { conditionLine, doneLine } from './lines.js';
import { isInteractive, type Line, render, renderJson, type Terminal } from './terminal.js';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const COUNT_EVERY_MS = 10_000;
const CLEAR_LINE = '\r\u001b[2K';

export interface ConsoleOptions {
  json: boolean;
  /** For a long-running log: each line gets the time and the cluster, and there is no progress line. */
  asLog?: boolean;
}

/** The result goes to standard output. Progress and logs go to standard error, live if that is a terminal. */
export class Console {
  readonly #terminal: Terminal;
  readonly #options: ConsoleOptions;
  readonly #startedAt: number;
  readonly #standings = new Map<string, string>();
  #countedAt: number;
  #progress = '';
  #frame = 0;
  #spinner: NodeJS.Timeout | undefined;

  constructor(terminal: Terminal, options: ConsoleOptions) {
    this.#terminal = terminal;
    this.#options = options;
    this.#startedAt = this.#countedAt = terminal.clock.now();
  }

  readonly report: Reporter = (activity) => {
    if (activity.type === 'pass') return;
    if (activity.type === 'progress') return this.#showProgress(activity.message);
    if (activity.type === 'standing' && !this.#isNewStanding(activity.cluster, activity.standing.message)) return;
    const { stderr, clock } = this.#terminal;
    const time = new Date(clock.now()).toISOString();
    if (this.#options.asLog && this.#options.json) return void stderr.write(renderJson({ time, ...activity }));
    const prefix = this.#options.asLog ? `${time} ${activity.cluster ? `[${activity.cluster}] ` : ''}` : '';
    stderr.write(`${this.#spinner ? CLEAR_LINE : ''}${prefix}${render(lineOf(activity), stderr, this.#terminal)}\n`);
  };

  /** Progress through many things. Where there is no live line, as in a pipeline's log, it is said now and then. */
  count(done: number, total: number, things: string): void {
    const message = `${done} of ${total} ${things} done`;
    const { stderr, clock } = this.#terminal;
    if (isInteractive(stderr, this.#terminal)) return this.#showProgress(message);
    if (clock.now() - this.#countedAt < COUNT_EVERY_MS) return;
    this.#countedAt = clock.now();
    this.report({ type: 'info', message });
  }

  /** Prints a command's one result, as JSON or as lines. */
  result(document: object, lines: Line[]): void {
    this.endProgress();
    const { stdout } = this.#terminal;
    if (this.#options.json) stdout.write(renderJson(document, 2));
    else stdout.write(`${lines.map((line) => render(line, stdout, this.#terminal)).join('\n')}\n`);
  }

  endProgress(): void {
    if (this.#spinner) this.#terminal.stderr.write(CLEAR_LINE);
    clearInterval(this.#spinner);
    this.#spinner = undefined;
  }

  /** Both work queues report the same standing. */
  #isNewStanding(cluster: string, message: string): boolean {
    const isNew = this.#standings.get(cluster) !== message;
    this.#standings.set(cluster, message);
    return isNew;
  }

  #showProgress(message: string): void {
    if (this.#options.asLog || !isInteractive(this.#terminal.stderr, this.#terminal)) return;
    this.#progress = message;
    this.#spinner ??= setInterval(() => this.#draw(), FRAME_MS).unref();
    this.#draw();
  }

  #draw(): void {
    const { stderr, clock } = this.#terminal;
    const elapsed = formatDuration(Math.floor((clock.now() - this.#startedAt) / 1000) * 1000);
    const text = `${SPINNER[this.#frame++ % SPINNER.length]} ${this.#progress} (${elapsed})`.slice(
      0,
      (stderr.columns || 80) - 1,
    );
    stderr.write(CLEAR_LINE + render(['dim', text], stderr, this.#terminal));
  }
}

function lineOf(activity: Exclude<Activity, { type: 'pass' }>): Line {
  switch (activity.type) {
    case 'write':
      return doneLine(activity.change);
    case 'blocked':
      return conditionLine(activity.blocker, `${describeObject(activity.object)}: `);
    case 'standing':
      return [
        needsAttention(activity.standing) ? 'red' : 'dim',
        `${activity.standing.state}: ${activity.standing.message}`,
      ];
    case 'warning':
    case 'error':
      return [activity.type === 'error' ? 'red' : 'yellow', `${activity.type}: ${activity.message}`];
    default:
      return activity.message;
  }
}
