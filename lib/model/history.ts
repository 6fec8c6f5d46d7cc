import { MINUTE } from './clock.js';
import type { ClusterSettings } from './cluster.js';
import type { ChangeSummary } from './plan.js';

export const DAY = 24 * 60 * MINUTE;
const DEFAULT_RETENTION_MS = 30 * DAY;

/** A write that was sent. This is a stored format. */
export interface HistoryEntry extends ChangeSummary {
  /** When it ended, in ISO 8601. */
  at: string;
  controller: string;
  /** `unknown`: no answer said that it was over, so it may have taken effect. */
  outcome: 'made' | 'failed' | 'unknown';
  error?: string;
  /** The cloud's, or the API server's audit ID. */
  requestId?: string;
}

/** Zero if no history is kept. */
export function retentionOf({ historyRetentionMs = DEFAULT_RETENTION_MS }: ClusterSettings): number {
  return historyRetentionMs;
}
