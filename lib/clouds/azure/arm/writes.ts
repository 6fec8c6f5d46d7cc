import { SECOND } from '../../../model/clock.js';
import type { Condition, CloudChange } from '../../../model/plan.js';
import { waitingForLoadBalancer } from '../../shared/conditions.js';
import type { Config } from '../config.js';
import type { Resource } from './resources.js';

/** One request. A POST is an action on a machine, and the others are conditional. */
export interface Write {
  method: 'PUT' | 'DELETE' | 'POST';
  id: string;
  body?: object;
  etag?: string;
  creates?: boolean;
}

export type AzureChange = CloudChange<Write>;
type Written = Pick<AzureChange, 'target' | 'action' | 'resource' | 'operation'>;

const POLL_MS = 2 * SECOND;
const SLOWEST_POLL_MS = 32 * SECOND;

/**
 * Whoever waits is woken on the same tick, so that Services that came together stay in one batch. Ticks double in
 * length, up to a tenth of the time that has been waited `since`.
 */
export function nextPoll(now: number, since = now): number {
  let tick = POLL_MS;
  while (tick < SLOWEST_POLL_MS && 2 * tick <= (now - since) / 10) tick *= 2;
  return Math.ceil((now + POLL_MS / 4) / tick) * tick;
}

export function waitingFor(what: string, now: number, since = now): Condition {
  return {
    ...waitingForLoadBalancer(`Waiting for ${what}.`),
    retryAt: nextPoll(now, since),
  };
}

/** The start of a resource that does not exist yet. */
export function blank(config: Config, id: string): Omit<Resource, 'properties'> {
  const { location, extendedLocationName: name, extendedLocationType: type } = config;
  return {
    id,
    name: id.slice(id.lastIndexOf('/') + 1),
    location,
    ...(name && type && { extendedLocation: { name, type } }),
  };
}

/** `current` is the resource as it was read, if it exists. */
export function put(kind: string, body: Resource, current: Resource | undefined): Written {
  const { id, name } = body;
  return {
    target: 'cloud',
    action: current ? 'update' : 'create',
    resource: { kind, name, id },
    operation: { method: 'PUT', id, body, etag: current?.etag, creates: !current },
  };
}

export function remove(kind: string, { id, name, etag }: Pick<Resource, 'id' | 'name' | 'etag'>): Written {
  // Discovery's list is matched by ID, and ARM's letter case varies.
  const resource = { kind, name, id: id.toLowerCase() };
  return { target: 'cloud', action: 'delete', resource, operation: { method: 'DELETE', id, etag } };
}
