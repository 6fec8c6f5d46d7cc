import { seconds } from './measure.js';

/** One turn's figures for a row. */
export interface Sample {
  ms?: number;
  details: string;
}

/** The samples of a race, by row and contender. */
export class Results {
  readonly #rows = new Map<string, Map<string, Sample[]>>();

  add(row: string, contender: string, sample: Sample) {
    const cells = this.#rows.get(row) ?? new Map<string, Sample[]>();
    this.#rows.set(row, cells.set(contender, [...(cells.get(contender) ?? []), sample]));
    console.error(`${contender}: ${row}: ${describe([sample])}\n`);
  }

  table(contenders: string[]): string[][] {
    return [...this.#rows].map(([row, cells]) => [row, ...contenders.map((name) => describe(cells.get(name) ?? []))]);
  }
}

/** The run with the median time, and the range of them all. */
function describe(samples: Sample[]): string {
  const sorted = samples.toSorted((left, right) => (left.ms ?? 0) - (right.ms ?? 0));
  const median = sorted[Math.floor(sorted.length / 2)];
  if (median?.ms === undefined) return median?.details ?? 'not run';
  const range = sorted.length > 1 ? ` (${sorted.map(({ ms = 0 }) => seconds(ms)).join(', ')})` : '';
  return `${seconds(median.ms)}${range}; ${median.details}`;
}
