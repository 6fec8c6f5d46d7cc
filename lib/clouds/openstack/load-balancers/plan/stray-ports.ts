import { path } from '../../../../http/urls.js';
import { SECOND } from '../../../../model/clock.js';
import type { Condition, Claim, Notes } from '../../../../model/plan.js';
import { waiting } from '../../../shared/conditions.js';
import { createdAt, ifUnchanged, type Port } from '../../ports.js';
import type { Desired } from './desired.js';
import { KINDS, ENTRY_KEYS } from './resources.js';
import type { Step } from './steps.js';

/**
 * Octavia makes the VIP's port before it looks at the rest of a create, and leaves it behind if it then refuses. The
 * port bears no mark of ours. It is recorded as owned if it appeared where and when our create was sent, and is deleted
 * only if the load balancer that it names goes on not existing.
 */

const ENTRY_KEY = 'stray-port/';
const SENT = 'last create';
/** Until a create has ended, its port looks like a stray one, whoever sent it. */
const LONGEST_CREATE_MS = 90 * SECOND;

interface SentCreate {
  at: number;
  /** A subnet's or a network's ID. */
  place?: string;
  /** The second in which the newest VIP port before it was made, and the ports of that second. */
  newest: number;
  known: string[];
}

/** For the create's step: what tells its port from earlier ones, without comparing our clock with Neutron's. */
export function sentNote(before: Port[], place: string | undefined, now: number): Notes {
  const newest = Math.max(0, ...before.map(createdAt));
  const known = before.filter((port) => createdAt(port) === newest).map(shortId);
  return { [SENT]: JSON.stringify({ at: now, place, newest, known } satisfies SentCreate) };
}

/** The load balancer that a VIP's port was made for. OVN's later releases name it as the port's device too. */
export function loadBalancerIdOf({ name = '', device_id }: Port): string | undefined {
  const [, prefix, id] = /^(octavia-lb|ovn-lb-vip)-([\da-f-]{36})$/.exec(name) ?? [];
  return device_id === `lb-${id}` || (prefix === 'ovn-lb-vip' && device_id === '') ? id : undefined;
}

export function ownedStrayPortIds({ owned }: Desired): string[] {
  return Object.entries(owned).flatMap(([entryKey, { id }]) => (id && entryKey.startsWith(ENTRY_KEY) ? id : []));
}

export interface StrayPlan {
  steps: Step[];
  claims: Claim[];
  notes: Notes;
  condition?: Condition;
}

export function planStrayPorts({ owned, notes }: Desired, strays: Port[], now: number): StrayPlan {
  const dueAt = ({ id }: Port): number => (owned[ENTRY_KEY + id]?.at ?? now) + LONGEST_CREATE_MS;
  const young = strays.find((port) => now < dueAt(port));
  const entry = owned[ENTRY_KEYS.loadBalancer];
  const isInFlight = entry !== undefined && entry.id === undefined;
  return {
    steps: strays.filter((port) => now >= dueAt(port)).map(deletion),
    claims: strays.map(({ id }) => ({ entryKey: ENTRY_KEY + id, kind: KINDS.strayPort, id })),
    notes: notes?.[SENT] && !isInFlight ? { [SENT]: '' } : {},
    condition:
      young &&
      waiting(
        'RemovingStrayPort',
        `Octavia refused a create and left the port ${young.id}. It is deleted if no load balancer has it after ${LONGEST_CREATE_MS / SECOND} s.`,
      ),
  };
}

export function unsuccessfulCreate({
  owned,
  notes,
  vipPortId,
  vipSubnetId,
  vipNetworkId,
}: Desired): SentCreate | undefined {
  const entry = owned[ENTRY_KEYS.loadBalancer];
  if (entry?.id !== undefined) return undefined;
  if (notes?.[SENT]) return JSON.parse(String(notes[SENT])) as SentCreate;
  if (!entry || vipPortId) return undefined;
  // The reconcile was killed before it saved its notes, so the time on the owned entry has to do.
  return { at: entry.at, place: vipNetworkId ?? vipSubnetId, newest: entry.at - (entry.at % SECOND), known: [] };
}

export function appearedWith({ at, place, newest, known }: SentCreate, port: Port): boolean {
  const isThere = !place || port.network_id === place || port.fixed_ips.some(({ subnet_id }) => subnet_id === place);
  const isNew = createdAt(port) >= newest && !known.includes(shortId(port));
  return isThere && isNew && createdAt(port) <= at + LONGEST_CREATE_MS;
}

function deletion(port: Port): Step {
  const { id, name = id } = port;
  return {
    action: 'delete',
    resource: { kind: KINDS.strayPort, name, id },
    reason: 'Octavia left it behind when it refused to create the load balancer',
    operation: { service: 'Neutron', method: 'DELETE', path: path`/ports/${id}`, headers: ifUnchanged(port) },
    independent: true,
  };
}

function shortId({ id }: Port): string {
  return id.slice(0, 8);
}
