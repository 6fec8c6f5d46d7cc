import { type Clock, SECOND } from '../model/clock.js';
import type { Cloud } from '../model/cloud.js';
import type { PowerQuery, PowerReading } from '../model/power.js';

/** A reading is proof only while it is fresh, so it is not kept for the whole reconcile, as an instance's is. */
const SHARED_FOR_MS = 3 * SECOND;

/** Lets the controllers and rounds of one reconcile share a reading, since clouds limit the reads of each machine. */
export class PowerReader {
  readonly #cloud: Cloud;
  readonly #clock: Clock;
  readonly #latest = new Map<string, { reading: PowerReading; askedAt: number }>();

  constructor(cloud: Cloud, clock: Clock) {
    this.#cloud = cloud;
    this.#clock = clock;
  }

  async read(queries: PowerQuery[]): Promise<PowerReading[]> {
    const { powerStates } = this.#cloud;
    if (!powerStates) throw new Error("A controller uses the cloud's powerStates, and does not say that it needs them");
    const askedAt = this.#clock.now();
    const isFresh = ({ providerId }: PowerQuery): boolean =>
      askedAt - (this.#latest.get(providerId)?.askedAt ?? -Infinity) < SHARED_FOR_MS;
    const unread = queries.filter((query) => !isFresh(query));
    const readings = unread.length > 0 ? await powerStates.read(unread) : [];
    for (const [index, { providerId, nodeName }] of unread.entries()) {
      const reading = readings[index];
      if (!reading) throw new Error(`The cloud gave no reading for Node ${nodeName}`);
      this.#latest.set(providerId, { reading, askedAt });
    }
    return queries.flatMap(({ providerId }) => this.#latest.get(providerId)?.reading ?? []);
  }
}
