/** What OVN itself has of one load balancer, which can differ from what Octavia shows. */
export class OvnRecord {
  /** The IDs of its listeners and pools. */
  readonly parts = new Set<string>();
  /** Each member's subnet, which is part of its identity, by ID. */
  readonly members = new Map<string, string | null>();
  /** Missing until the first job has run. */
  createdAt?: number;
  private readonly rows = new Map<string, Row>();

  has(protocol: string): boolean {
    return this.rows.has(protocol);
  }

  /** All listeners and pools of one protocol share a row. */
  row(protocol: string): Row {
    const row = this.rows.get(protocol) ?? { checks: new Map(), probed: new Set() };
    this.rows.set(protocol, row);
    return row;
  }
}

interface Row {
  /** The port that each monitor checks, by the monitor's ID. */
  checks: Map<string, number | undefined>;
  /** The addresses that OVN knows how to probe. A checked port sends traffic to no other. */
  probed: Set<string>;
}
