import { path } from '../../http/urls.js';
import { RequestError, unlessNotFound } from '../../model/errors.js';
import type { Permit } from '../../model/permit.js';
import type { PowerControl, PowerReading, PowerStates } from '../../model/power.js';
import { locate, serverIdOf } from './provider-id.js';
import type { Session } from './session.js';
import { WITH_FLAVOR_NAME } from './versions.js';

/** Not SOFT_DELETED: while its hypervisor is out of reach, Nova records that without stopping the server. */
const OFF = ['SHUTOFF', 'SHELVED', 'SHELVED_OFFLOADED'];
const STARTING = ['BUILD', 'REBOOT', 'HARD_REBOOT', 'REBUILD'];
const STARTS = /^(powering-on|reboot|unshelving|spawning|rebuild)/;
const STOPS = /^(powering-off|deleting|soft-deleting|shelving)/;

interface Server {
  status: string;
  /** Null if there is no task. An old Nova's policy can hide it. */
  'OS-EXT-STS:task_state'?: string | null;
  locked?: boolean;
}

export function novaPowerStates(session: Session, region: string | undefined): PowerStates {
  async function readOne(providerId: string): Promise<PowerReading> {
    const place = locate(providerId, region);
    if ('why' in place) return place;
    const reply = await unlessNotFound(
      session.get<{ server: Server }>('Nova', path`/servers/${place.serverId}`, { headers: WITH_FLAVOR_NAME }),
    );
    return reply ? powerOf(reply.server) : { state: 'not-found' };
  }
  const unknown = (error: unknown): PowerReading => ({ state: 'unknown', error });
  return { read: (queries) => Promise.all(queries.map(({ providerId }) => readOne(providerId).catch(unknown))) };
}

/** Nova has no forced stop: it gives the guest its `shutdown_timeout`, a minute by default, and then cuts the power. */
export function novaPowerControl(session: Session): PowerControl {
  async function act(action: string, providerId: string, permit: Permit): Promise<void> {
    const id = serverIdOf({ providerId });
    if (!id) throw new RequestError(`${providerId} is not an OpenStack server.`, { kind: 'rejected' });
    const body = { [action]: null };
    await session.write({ service: 'Nova', method: 'POST', path: path`/servers/${id}/action`, body }, permit);
  }
  return {
    powerOff: (providerId, permit) => act('os-stop', providerId, permit),
    start: (providerId, permit) => act('os-start', providerId, permit),
  };
}

function powerOf({ status, 'OS-EXT-STS:task_state': task, locked }: Server): PowerReading {
  // That too may only be a record, so it gets the second reading that a missing server gets.
  if (status === 'DELETED') return { state: 'not-found' };
  if (task === undefined) return { state: 'unproven', shows: `${status}, with its task hidden` };
  const shows = task ? `${status}, with the task ${task}` : status;
  if (STARTING.includes(status) || STARTS.test(task ?? '')) return { state: 'starting', shows };
  if (STOPS.test(task ?? '')) return { state: 'stopping', shows };
  if (OFF.includes(status)) return task ? { state: 'stopping', shows } : { state: 'off' };
  if (status !== 'ACTIVE') return { state: 'unproven', shows };
  if (locked) return { state: 'on', cannotStop: 'Nova does not stop a locked server' };
  return { state: 'on', cannotStop: task ? `Nova does not stop a server during the task ${task}` : undefined };
}
