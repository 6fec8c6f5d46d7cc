import { type Clock, MINUTE } from '../../model/clock.js';
import { RequestError } from '../../model/errors.js';
import type { Session } from './session.js';

const LOOKS_BACK_MS = 24 * 60 * MINUTE;
/** However much the project has changed, no more of its servers than this are listed. */
const MAX_ROWS = 1000;
/** Generous, since Nodes are asked about in batches, and the rows that one batch does not need serve the next. */
const ROWS_PER_SERVER = 64;
/** For servers that change between the two lists, and push the others down. */
const NEWER_ROWS = 20;
/** Long enough for the other batches and for the watch on the kubelets. Nova cannot undo a deletion. */
const REMEMBERED_MS = 2 * MINUTE;

interface Row {
  id: string;
  status?: string;
}

/** Nova's records of deleted servers. A list with `changes-since` has them until the cloud's operator archives them. */
export class DeletedServers {
  readonly #session: Session;
  readonly #clock: Clock;
  readonly #seenAt = new Map<string, number>();
  #failedAt = -Infinity;

  constructor(session: Session, clock: Clock) {
    this.#session = session;
    this.#clock = clock;
  }

  /** False says nothing about the server. */
  has(id: string): boolean {
    return this.#isRecent(this.#seenAt.get(id) ?? -Infinity);
  }

  /** Reads the records if enough of these servers are among the latest. A failure only leaves them to be asked for by ID. */
  async lookFor(ids: string[], { present, moreThan }: { present: Set<string>; moreThan: number }): Promise<void> {
    if (this.#isRecent(this.#failedAt)) return;
    try {
      const rows = await this.#latest('/servers', MAX_ROWS);
      const depth = depthThatPays(rows, new Set(ids), moreThan);
      if (depth === 0) return;
      // Only the details tell a deleted server from a soft-deleted one. Later batches' servers may follow right below.
      const nextLive = rows.findIndex(({ id }, index) => index >= depth && present.has(id));
      const end = nextLive === -1 ? MAX_ROWS : nextLive + NEWER_ROWS;
      this.#remember(await this.#latest('/servers/detail', Math.min(2 * depth, end, MAX_ROWS)));
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      this.#failedAt = this.#clock.now();
    }
  }

  /** Nova lets only an administrator filter for deleted servers, so live ones that have changed are listed too. */
  #latest(path: string, atMost: number): Promise<Row[]> {
    const since = new Date(this.#clock.now() - LOOKS_BACK_MS).toISOString();
    const query = { 'changes-since': since, sort_key: 'updated_at', sort_dir: 'desc', limit: String(atMost) };
    return this.#session.list('Nova', path, 'servers', { query, atMost });
  }

  #remember(rows: Row[]): void {
    for (const id of this.#seenAt.keys()) if (!this.has(id)) this.#seenAt.delete(id);
    for (const { id, status } of rows) if (status === 'DELETED') this.#seenAt.set(id, this.#clock.now());
  }

  #isRecent(time: number): boolean {
    return Math.abs(this.#clock.now() - time) < REMEMBERED_MS;
  }
}

/** How many rows from the top are worth their details: 0 if calls by ID are cheaper. */
function depthThatPays(rows: Row[], wanted: Set<string>, moreThan: number): number {
  const depths = rows.flatMap(({ id }, index) => (wanted.has(id) ? [index + 1] : []));
  return depths.findLast((depth, index) => index >= moreThan && depth <= (index + 1) * ROWS_PER_SERVER) ?? 0;
}
