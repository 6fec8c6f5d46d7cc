import { hasOurTags } from '../plan/names.js';
import type { Desired } from '../plan/desired.js';
import { planServices, type SharedPlanInput } from '../plan/index.js';
import { isOvn } from '../plan/ovn/provider.js';
import { LISTENERS } from '../plan/steps.js';
import type { Found } from './index.js';

/**
 * Whether a reading without the pools will do. Octavia takes one write at a time, so they can wait if that write is an
 * update of a listener, such as narrower source ranges. They can be what proves an untagged load balancer ours, and
 * what shows that OVN is still at work.
 */
export function needsNoPools(desired: Desired, found: Found, shared: SharedPlanInput): boolean {
  if (!found.loadBalancers.every((each) => hasOurTags(each, desired.names) && !isOvn(each))) return false;
  const { changes, outcomes } = planServices([{ desired, found }], shared);
  const isListenerUpdate = changes.every(
    ({ action, resource }) => action === 'update' && resource.kind === LISTENERS.kind,
  );
  return changes.length === 1 && isListenerUpdate && outcomes.every(({ condition }) => !condition);
}
