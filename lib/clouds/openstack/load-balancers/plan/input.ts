import type { ServiceOutcome } from '../../../../model/cloud.js';
import type { Condition } from '../../../../model/plan.js';
import { waitingForLoadBalancer } from '../../../shared/conditions.js';
import type { Found } from '../observe/index.js';
import type { Desired } from './desired.js';
import type { Attachment } from './ownership.js';
import type { LoadBalancer } from './resources.js';
import type { PortEdit } from './security-groups.js';
import type { SharingIntents } from './sharing.js';
import type { Step } from './steps.js';

/** One Service, once ownership is decided. */
export interface PlanInput {
  desired: Desired;
  found: Found;
  /** Every load balancer that it is proven to be on, or asks to join. */
  attachments: Attachment[];
  sharingIntents: SharingIntents;
  now: number;
}

export interface PlanResult extends Omit<ServiceOutcome, 'owner' | 'claims' | 'releasedKeys'> {
  /** The writes possible now. */
  steps?: Step[];
  /** Apart from the steps, since other Services' edits of a port go in the same write. */
  portEdits?: PortEdit[];
}

export function waitingFor({ id, provisioning_status }: LoadBalancer): Condition {
  return waitingForLoadBalancer(`Octavia is working on the load balancer ${id} (${provisioning_status}).`);
}
