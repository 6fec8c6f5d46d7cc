import type { Reader } from '../../model/controller.js';
import type { DiscoveredResource } from '../../model/discovery.js';
import { messageOf } from '../../model/errors.js';
import type { StateWrite } from '../../model/plan.js';
import { abridged } from '../../model/text.js';

export const DISCOVERY_RECORD = 'survey';
const MOST_LISTED = 50;

/** What the last search for orphans has to tell `status`. This is a stored format. */
export interface DiscoveryRecord {
  /** The first of the resources that have no owner and match by name only. */
  unproven: Pick<DiscoveredResource, 'resource' | 'owner'>[];
  error?: string;
  /** A digest of which Service had which node port then. */
  nodePorts?: string;
}

export function lastDiscovery(source: Pick<Reader, 'records'>): Promise<DiscoveryRecord | undefined> {
  return source.records<DiscoveryRecord>(DISCOVERY_RECORD).get();
}

export function discoveryReport(found: DiscoveredResource[], nodePorts?: string): StateWrite {
  const unproven = found.slice(0, MOST_LISTED).map(({ resource, owner }) => ({ resource, owner }));
  return { records: [[DISCOVERY_RECORD, unproven.length > 0 || nodePorts ? { unproven, nodePorts } : undefined]] };
}

export function failureReport(error: unknown, last: DiscoveryRecord | undefined): StateWrite {
  return { records: [[DISCOVERY_RECORD, { unproven: last?.unproven ?? [], error: abridged(messageOf(error)) }]] };
}
