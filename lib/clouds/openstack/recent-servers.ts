import { type Clock, SECOND } from '../../model/clock.js';

const KEPT_MS = 15 * SECOND;

/** The last list of the project's servers. Nodes that join together come in several batches, and each would list again. */
export class RecentServers<Server extends { id: string }> {
  readonly #clock: Clock;
  #list: { byId: Map<string, Server>; at: number } | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get(id: string): Server | undefined {
    if (this.#list && Math.abs(this.#clock.now() - this.#list.at) > KEPT_MS) this.#list = undefined;
    return this.#list?.byId.get(id);
  }

  keep(servers: Server[]): void {
    this.#list = { byId: new Map(servers.map((server) => [server.id, server])), at: this.#clock.now() };
  }
}
