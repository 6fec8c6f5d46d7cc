import type { Condition } from '../../model/plan.js';
import type { WatchedNode } from '../shared/node-watch.js';
import type { Unreleased } from '../shared/release.js';
import type { Census } from './census.js';
import type { FencingSettings } from './definition.js';

export const FENCING_FAILED = 'FencingFailed';

export interface Unsent {
  /** The time in its step, by which that is told from another Outrigger's. */
  plannedAt: number;
  why: Condition;
}

export interface FencingCandidate extends WatchedNode {
  /** Read while it is off and out of service, and may be started. */
  unreleased?: Unreleased;
  /** This reconcile has noted a request on the Node that then had no effect for certain. */
  unsent?: Unsent;
}

export interface ObservedFencing {
  nodes: FencingCandidate[];
  census: Census;
  settings: FencingSettings;
  now: number;
}
