import { ConfigError } from '../model/errors.js';

/** A fact that neither Cluster API nor the cluster gives. */
export interface Gap {
  what: string;
  /** The flag of `cluster import` that supplies it. */
  flag: string;
  /** A sentence on why it is not known. */
  why: string;
}

export class Missing extends ConfigError {
  readonly gaps: Gap[];

  constructor(...gaps: Gap[]) {
    super(gaps.map(({ what, flag, why }) => `Could not work out ${what}. ${why} Give ${flag}.`).join(' '));
    this.gaps = gaps;
  }
}
