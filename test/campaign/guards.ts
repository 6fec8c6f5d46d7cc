import { FAILOVER_GUARDS } from './failover/guards.js';
import type { Alteration } from './launch.js';
import { POOL_GUARDS } from './pools/guards.js';

export interface Guard {
  /** What breaks it. Where a second guard would make up for the first, both are broken. */
  alterations: Alteration[];
  /** Where the campaign looks: a cloud, and fault points or a number of histories. */
  cloud: string;
  points?: string[];
  seed?: number;
  count?: number;
  /** The promise that must then be found broken. */
  promise: string;
}

const GUARD = 'lib/engine/guard/guard.ts';
const DECIDE = 'lib/engine/guard/decide.ts';
const TAINTS = 'lib/controllers/out-of-service/plan.ts';
const FENCING = 'lib/controllers/fencing';
const OPENSTACK = 'lib/clouds/openstack/load-balancers/plan';

export const GUARDS: Record<string, Guard> = {
  ...POOL_GUARDS,
  ...FAILOVER_GUARDS,
  'ledger-first-create': {
    alterations: [[DECIDE, 'if (!once || !earlier) return', 'if (true) return']],
    cloud: 'openstack',
    points: ['created:POST:land-late'],
    promise: 'nothing is doubled',
  },
  'lost-reply-is-in-flight': {
    alterations: [['lib/http/client.ts', 'mayBeInFlight: attempt.connected', 'mayBeInFlight: false']],
    cloud: 'openstack',
    points: ['created:POST:land-late'],
    promise: 'nothing is doubled',
  },
  'finalizer-first': {
    alterations: [['lib/controllers/services/plan.ts', 'before.push(...addFinalizer', 'after.push(...addFinalizer']],
    cloud: 'azure',
    points: ['created:*:die-after'],
    promise: 'nothing exists without the finalizer',
  },
  'finalizer-hold': {
    alterations: [[DECIDE, 'inFlightUntil > now', 'false']],
    cloud: 'openstack',
    points: ['deleted-while-built:*:land-late'],
    promise: 'nothing exists without the finalizer',
  },
  'finalizer-last': {
    alterations: [['lib/controllers/services/plan.ts', 'outcome.released === true && !changing.has(uid)', 'true']],
    cloud: 'aws',
    points: ['deleted:*:die-after'],
    promise: 'nothing exists without the finalizer',
  },
  'owner-reread': {
    alterations: [[DECIDE, 'if (facts.changedOwner)', 'if (false)']],
    cloud: 'openstack',
    points: ['wanted-again'],
    promise: 'no live load balancer is deleted',
  },
  'lock-deadline': {
    alterations: [[DECIDE, 'now > deadline - END_MARGIN_MS', 'false']],
    cloud: 'openstack',
    points: ['node-joins:/nodes:freeze-after'],
    promise: 'no write after the lock',
  },
  'deadline-before-sending': {
    alterations: [[GUARD, 'if (time.now <= endsAt && !isOutOfTime(time)) return;', 'return;']],
    cloud: 'openstack',
    points: ['created:put ledger:freeze-after'],
    promise: 'no write after the lock',
  },
  'permit-after-waiting': {
    alterations: [['lib/clouds/aws/session.ts', 'permit?.assertValid();', '']],
    cloud: 'aws',
    seed: 403,
    count: 1,
    promise: 'no write after the lock',
  },
  'lock-expiry': {
    alterations: [['lib/engine/state/lock.ts', 'current.lock.expiresAt > this.startedAt', 'true']],
    cloud: 'openstack',
    points: ['node-unready:*:die-after'],
    promise: 'it converges',
  },
  'ownership-proof': {
    alterations: [
      [
        `${OPENSTACK}/ownership.ts`,
        'if (isMadeFor(loadBalancer, desired))',
        'if (!desired.wanted || isMadeFor(loadBalancer, desired))',
      ],
    ],
    cloud: 'openstack',
    points: ['deleted:*:die-after'],
    promise: 'nothing foreign is changed',
  },
  'entries-not-containers': {
    alterations: [
      [
        'lib/clouds/aws/load-balancers/plan/node-rules.ts',
        'markOf(rule)?.balancer === desired.name',
        'markOf(rule) !== undefined',
      ],
    ],
    cloud: 'aws',
    points: ['created:*:die-after'],
    promise: 'nothing foreign is changed',
  },
  'conditional-writes': {
    alterations: [['lib/clouds/azure/arm/client.ts', "{ 'if-match': etag }", '{}']],
    cloud: 'azure',
    count: 300,
    promise: 'nothing foreign is changed',
  },
  'unknown-is-not-absent': {
    alterations: [
      [
        'lib/controllers/shared/absence.ts',
        "reading.state === 'terminated'",
        "['terminated', 'unknown'].includes(reading.state)",
      ],
      ['lib/controllers/nodes/controller.ts', "isAbsent = state === 'not-found'", "isAbsent = state === 'unknown'"],
      ['lib/controllers/nodes/plan.ts', "terminated = state === 'terminated'", 'terminated = true'],
    ],
    cloud: 'openstack',
    points: ['node-unready:*:500'],
    promise: 'no live Node is deleted',
  },
  'lease-read-times': {
    alterations: [['lib/controllers/nodes/controller.ts', 'endedAt: clock.now()', 'endedAt: status.endedAt']],
    cloud: 'azure',
    seed: 400,
    count: 1,
    promise: 'no Node is deleted while its kubelet renews',
  },
  'silence-in-an-outage': {
    alterations: [['lib/controllers/shared/kubelet.ts', 'apiServerBackAt + durationMs', '0']],
    cloud: 'azure',
    seed: 100,
    count: 1,
    promise: 'no Node is deleted while its kubelet renews',
  },
  'outlived-absence': {
    alterations: [['lib/controllers/nodes/removal.ts', '!terminated && !isConfirmed', 'false']],
    cloud: 'aws',
    seed: 100,
    count: 1,
    promise: 'no Node that outlived its absence is deleted',
  },
  'close-first': {
    alterations: [
      [
        `${OPENSTACK}/ensure.ts`,
        '[...addressPlan.steps, ...inOctavia, ...groupSteps]',
        '(inOctavia.length > 0 || !isActive ? inOctavia : [...addressPlan.steps, ...groupSteps])',
      ],
    ],
    cloud: 'openstack',
    points: ['to-internal:*:die-after'],
    promise: 'no internal Service is exposed',
  },
  'public-stays-shut': {
    alterations: [['lib/clouds/aws/load-balancers/plan/ensure.ts', 'found[kind]?.isInternal === false', 'false']],
    cloud: 'aws',
    points: ['marked-internal:0'],
    promise: 'no internal Service is exposed',
  },
  'open-last': {
    alterations: [[`${OPENSTACK}/ensure.ts`, "!pending.some(({ purpose }) => purpose === 'closes')", 'true']],
    cloud: 'openstack',
    points: ['to-public:*:die-after'],
    promise: 'no source range is wider than asked for',
  },
  'taint-needs-proof': {
    alterations: [[TAINTS, "power?.state === 'off') return", "power?.state === 'stopping') return"]],
    cloud: 'openstack',
    points: ['rescue-stuck'],
    promise: 'no taint on a machine that runs',
  },
  'taint-outlasts-pods': {
    alterations: [[TAINTS, 'isOverdue && unreleased.pods === 0', 'true']],
    cloud: 'azure',
    points: ['rescue-stopped:0'],
    promise: 'the taint stays until the release',
  },
  'idle-recheck': {
    alterations: [['lib/controllers/out-of-service/controller.ts', '_MS = 30 * SECOND', '_MS = 60 * SECOND']],
    cloud: 'openstack',
    points: ['rescue-stopped-l*'],
    promise: 'it is quick',
  },
  'renewal-is-life': {
    alterations: [
      ['lib/controllers/shared/silence.ts', 'notes.renewTime === renewTime', 'notes.renewTime !== undefined'],
    ],
    cloud: 'azure',
    points: ['rescue-unready'],
    promise: 'no power-off of a Node whose kubelet is alive',
  },
  'last-look': {
    alterations: [[`${FENCING}/controller.ts`, '=== renewTime ? undefined : changed', '? undefined : undefined']],
    cloud: 'openstack',
    points: ['rescue-returns'],
    promise: 'no power-off of a Node whose kubelet is alive',
  },
  'fencing-brake': {
    alterations: [['lib/model/limits.ts', 'return count >', 'return 0 >']],
    cloud: 'aws',
    points: ['rescue-storm'],
    promise: 'no power-off while the brake holds',
  },
  'power-off-in-flight': {
    alterations: [[`${FENCING}/progress.ts`, 'SEND_WITHIN_MS + 90 * SECOND', '10 * SECOND']],
    cloud: 'aws',
    points: ['rescue-hung:StopInstances:land-late'],
    promise: 'at most one power-off per incident',
  },
  probation: {
    alterations: [[`${FENCING}/progress.ts`, 'PROBATION_MS = 30 * MINUTE', 'PROBATION_MS = 0']],
    cloud: 'openstack',
    points: ['rescue-hangs-again'],
    promise: 'at most one power-off per incident',
  },
  'control-plane-turns': {
    alterations: [[`${FENCING}/census.ts`, 'if (!isControlPlane(node)) return', 'if (true) return']],
    cloud: 'azure',
    points: ['rescue-control-plane'],
    promise: 'one control-plane Node at a time',
  },
  'step-before-call': {
    alterations: [[`${FENCING}/steps.ts`, 'return changes.map(', 'return changes.toReversed().map(']],
    cloud: 'azure',
    points: ['rescue-hung:powerOff:die-after'],
    promise: 'no machine stays off unreported',
  },
  'release-deadline': {
    alterations: [['lib/controllers/shared/release.ts', '= 5 * MINUTE', '= 500 * MINUTE']],
    cloud: 'openstack',
    points: ['rescue-unreleased'],
    promise: 'no machine stays off unreported',
  },
};
