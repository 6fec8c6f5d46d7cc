import type { Guard } from '../guards.js';

const POOLS = 'lib/controllers/address-pools';

export const POOL_GUARDS: Record<string, Guard> = {
  'pool-claim-is-conditional-on-aws': {
    alterations: [['lib/clouds/aws/public-addresses.ts', "holder.state !== 'free'", 'true']],
    cloud: 'aws',
    points: ['pool-raced'],
    promise: 'no address is taken from a stranger',
  },
  'pool-claim-is-conditional-on-openstack': {
    alterations: [['lib/clouds/openstack/public-addresses.ts', 'ifUnchanged(current)', '{}']],
    cloud: 'openstack',
    points: ['pool-raced'],
    promise: 'no address is taken from a stranger',
  },
  'pool-holder-is-proven-off': {
    alterations: [[`${POOLS}/supply.ts`, "power?.state !== 'off' &&", 'isReady(holder) &&']],
    cloud: 'azure',
    points: ['pool-holder-unready'],
    promise: 'no address is taken without cause',
  },
  'pool-waiter-runs': {
    alterations: [
      [`${POOLS}/supply.ts`, "power?.state !== 'on' || !slot", '!slot'],
      [`${POOLS}/controller.ts`, " && power.get(metadata.uid)?.state === 'on'", ''],
    ],
    cloud: 'openstack',
    points: ['pool-all-off'],
    promise: 'no address is taken without cause',
  },
  'pool-old-reads-are-doubted': {
    alterations: [
      [`${POOLS}/plan.ts`, 'if (doubted) {', 'if (false) {'],
      [`${POOLS}/plan.ts`, 'ip !== step?.operation.address.ip', 'true'],
    ],
    cloud: 'openstack',
    points: ['pool-joined:*:stale'],
    promise: 'no address flaps',
  },
  'pool-node-controller-keeps-off': {
    alterations: [['lib/controllers/nodes/plan.ts', 'keepsAddresses || ', '']],
    cloud: 'aws',
    points: ['pool-left:*:stale'],
    promise: 'no address flaps',
  },
};
