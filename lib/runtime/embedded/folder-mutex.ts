import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { SECOND } from '../../model/clock.js';
import { unlessCode } from './files.js';
import { localProcesses } from './processes.js';

const STUCK_AFTER_MS = 5 * SECOND;
const POLL_MS = 3;
/** Few enough that a turn never looks stuck. */
const MOST_PER_TURN = 16;

interface Turn {
  subjects: Set<string>;
  results: Promise<unknown>[];
  stage: Promise<string>;
  ended: Promise<void>;
}

/**
 * Mutual exclusion between processes that a kill or a freeze cannot wedge.
 *
 * The holder owns the one subfolder of `held/`. Renaming a folder onto `held/` succeeds only while that is
 * empty or missing. A dead or stuck holder's subfolder is taken away, and since a holder commits by renaming
 * through its subfolder, one that wakes up later fails with ENOENT instead of overwriting anything.
 */
export class FolderMutex {
  readonly #folder: string;
  readonly #held: string;
  /** The last one queued, for as long as work can join it. */
  #nextTurn: Turn | undefined;
  #lastEnd: Promise<unknown> = Promise.resolve();
  #tidied = false;

  constructor(folder: string) {
    this.#folder = folder;
    this.#held = join(folder, 'held');
  }

  /**
   * `work` gets a path in the holder's subfolder, and must make its one visible change by a rename to or from it.
   * Waiting work on different subjects shares one turn, since taking a turn costs more than most work does.
   */
  run<Result>(subject: string, work: (staged: string) => Promise<Result>): Promise<Result> {
    let turn = this.#nextTurn;
    if (!turn || turn.subjects.has(subject) || turn.subjects.size === MOST_PER_TURN) turn = this.#queueTurn();
    turn.subjects.add(subject);
    const name = String(turn.subjects.size);
    const result = turn.stage.then((stage) => work(join(stage, name)));
    turn.results.push(result.catch(() => undefined));
    return turn.ended.then(() => result);
  }

  #queueTurn(): Turn {
    const stage = this.#lastEnd
      .then(() => this.#acquire())
      .finally(() => {
        if (this.#nextTurn === turn) this.#nextTurn = undefined;
      });
    const ended = stage.then(async (folder) => {
      await Promise.all(turn.results);
      rmSync(folder, { recursive: true, force: true });
    });
    const turn: Turn = { subjects: new Set(), results: [], stage, ended };
    this.#lastEnd = ended.catch(() => undefined);
    this.#nextTurn = turn;
    return turn;
  }

  async #acquire(): Promise<string> {
    const name = `${localProcesses.self}~${randomUUID()}`;
    const bid = join(this.#folder, name);
    mkdirSync(join(bid, name), { recursive: true, mode: 0o700 });
    if (!this.#tidied) this.#removeLeftovers();
    for (;;) {
      const won = await unlessCode(
        () => {
          renameSync(bid, this.#held);
          return true;
        },
        'ENOTEMPTY',
        'EEXIST',
      );
      if (won) return join(this.#held, name);
      for (const holder of readdirSync(this.#held)) await this.#evictIfStuck(holder);
      await setTimeout(POLL_MS);
    }
  }

  async #evictIfStuck(holder: string): Promise<void> {
    const held = statSync(this.#held, { throwIfNoEntry: false });
    if (!isGone(holder) && Math.abs(Date.now() - (held?.ctimeMs ?? Date.now())) < STUCK_AFTER_MS) return;
    const discarded = join(this.#folder, `${localProcesses.self}~${randomUUID()}`);
    await unlessCode(() => renameSync(join(this.#held, holder), discarded), 'ENOENT');
    rmSync(discarded, { recursive: true, force: true });
  }

  #removeLeftovers(): void {
    this.#tidied = true;
    for (const name of readdirSync(this.#folder)) {
      if (isGone(name)) rmSync(join(this.#folder, name), { recursive: true, force: true });
    }
  }
}

function isGone(folderName: string): boolean {
  return localProcesses.isGone(folderName.split('~')[0] ?? '');
}
