import { RequestError } from '../../model/errors.js';
import type { PowerControl, PowerReading, PowerStates } from '../../model/power.js';
import { AwsError } from './faults.js';
import { type Machine, readMachines } from './machines.js';
import { instanceIdOf, locate } from './provider-id.js';
import type { Session } from './session.js';

export function ec2PowerStates(session: Session, region: string): PowerStates {
  return {
    async read(queries) {
      const places = queries.map(({ providerId }) => locate(providerId, region));
      const ids = places.flatMap((place) => ('id' in place && instanceIdOf(place.id) ? [place] : []));
      const machines = await readMachines(session, ids).catch((error: unknown) => ({ error }));
      return places.map((place): PowerReading => {
        if ('why' in place) return place;
        if (!instanceIdOf(place.id)) return { state: 'foreign', why: 'It runs on Fargate' };
        if ('error' in machines) return { state: 'unknown', error: machines.error };
        const machine = machines.get(place.id);
        if (machine instanceof AwsError) return { state: 'unknown', error: machine };
        return machine ? powerOf(machine) : { state: 'not-found' };
      });
    },
  };
}

export function ec2PowerControl(session: Session): PowerControl {
  return {
    async powerOff(providerId, permit) {
      // Force alone would wait for the hung system to shut down first.
      const input = { InstanceIds: [requireInstance(providerId)], Force: true, SkipOsShutdown: true };
      await session.write('ec2:StopInstances', input, permit);
    },
    async start(providerId, permit) {
      await session.write('ec2:StartInstances', { InstanceIds: [requireInstance(providerId)] }, permit);
    },
  };
}

export function whyNotStoppable({ RootDeviceType }: Machine): string | undefined {
  return RootDeviceType === 'instance-store'
    ? 'EC2 cannot stop an instance whose root is an instance store'
    : undefined;
}

function powerOf(machine: Machine): PowerReading {
  const shows = machine.State?.Name ?? 'no state';
  if (shows === 'running') return { state: 'on', cannotStop: whyNotStoppable(machine) };
  if (shows === 'terminated') return { state: 'terminated' };
  if (shows === 'pending') return { state: 'starting', shows };
  if (shows === 'stopping' || shows === 'shutting-down') return { state: 'stopping', shows };
  if (shows !== 'stopped') return { state: 'unproven', shows };
  return mayBeHibernated(machine) ? { state: 'unproven', shows: 'stopped, and maybe hibernated' } : { state: 'off' };
}

/** Spot and the guest itself can hibernate an instance too, and EC2 has no code that says so. */
function mayBeHibernated({ StateReason, HibernationOptions }: Machine): boolean {
  if (StateReason?.Code === 'Client.UserInitiatedHibernate') return true;
  return HibernationOptions?.Configured === true && StateReason?.Code !== 'Client.UserInitiatedShutdown';
}

function requireInstance(providerId: string): string {
  const id = instanceIdOf(providerId);
  if (!id) throw new RequestError(`${providerId} is not an EC2 instance.`, { kind: 'rejected' });
  return id;
}
