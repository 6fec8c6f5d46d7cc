import type { Guard } from '../guards.js';

const FAILOVER = 'lib/controllers/api-failover';
const AS_OFTEN = 'the address moves only as often as it must';

export const FAILOVER_GUARDS: Record<string, Guard> = {
  'failover-last-look': {
    alterations: [
      [`${FAILOVER}/controller.ts`, 'isDeepStrictEqual(placeOf(address, this.#holdersPort), from)', 'true'],
    ],
    cloud: 'openstack',
    points: ['failover-stranger-between'],
    promise: 'the address is never taken from a stranger',
  },
  'failover-precondition': {
    alterations: [['lib/clouds/openstack/public-addresses.ts', 'headers: ifUnchanged(current)', 'headers: {}']],
    cloud: 'openstack',
    points: ['failover-stranger-later:PUT:land-late'],
    promise: 'the address is never taken from a stranger',
  },
  'failover-displaces-nothing': {
    alterations: [
      ['lib/clouds/aws/public-addresses.ts', "if (ip && IpOwnerId !== 'amazon') return", 'if (false) return'],
      ['lib/clouds/aws/public-addresses.ts', 'replaces: ip,', ''],
    ],
    cloud: 'aws',
    points: ['failover-occupied'],
    promise: 'no other address is displaced',
  },
  'failover-other-mover': {
    alterations: [
      [`${FAILOVER}/custody.ts`, 'isWell(state) && !observed.memory.wasUnwell', 'false'],
      [`${FAILOVER}/custody.ts`, 'return isFirst ?', 'return true ?'],
    ],
    cloud: 'aws',
    points: ['failover-other-mover'],
    promise: AS_OFTEN,
  },
  'failover-keeps-failing': {
    alterations: [
      [`${FAILOVER}/verdict.ts`, 'failing.looks >= FAILING_LOOKS && now - failing.since >= FAILING_FOR_MS', 'true'],
    ],
    cloud: 'openstack',
    points: ['failover-blip'],
    promise: AS_OFTEN,
  },
  'failover-witness': {
    alterations: [[`${FAILOVER}/verdict.ts`, "other !== holder && other.probe?.state === 'ready'", 'true']],
    cloud: 'openstack',
    points: ['failover-quorum-returns'],
    promise: AS_OFTEN,
  },
  'failover-hold-down': {
    alterations: [[`${FAILOVER}/plan.ts`, 'if (last && isWithin(', 'if (false && isWithin(']],
    cloud: 'aws',
    points: ['failover-hold-down'],
    promise: 'the address does not flap',
  },
  'failover-cap': {
    alterations: [[`${FAILOVER}/plan.ts`, 'counted.length >= MOVES_PER_HOUR', 'false']],
    cloud: 'openstack',
    points: ['failover-relay'],
    promise: 'the address does not flap',
  },
  'failover-repair': {
    alterations: [[`${FAILOVER}/custody.ts`, 'ownMove(observed, memory, holder) ??', '']],
    cloud: 'aws',
    points: ['failover-target-dies-later:AssociateAddress:land-late'],
    promise: 'it converges',
  },
  'failover-overdue-request': {
    alterations: [
      [`${FAILOVER}/custody.ts`, 'isWithin(SIGNATURE_LASTS_MS, at, now)', 'isWithin(REQUEST_LASTS_MS, at, now)'],
    ],
    cloud: 'aws',
    points: ['failover-target-dies:AssociateAddress:freeze-before'],
    promise: 'it converges',
  },
};
