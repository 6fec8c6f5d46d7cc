import { groupBy } from '../../../model/collections.js';
import type { Notices } from '../../../model/notices.js';
import { instanceIdOf, locate } from '../provider-id.js';
import type { Session } from '../session.js';
import type { Found } from './found.js';
import { readMaintenance } from './maintenance.js';
import { readInterruptions } from './spot.js';
import { completeHook, readTerminations } from './terminations.js';

export function ec2Notices(session: Session, region: string): Notices {
  function instanceOf(providerId: string): string | undefined {
    const place = locate(providerId, region);
    return 'id' in place ? instanceIdOf(place.id) : undefined;
  }

  return {
    async read(providerIds, hook) {
      const ids = providerIds.map(instanceOf);
      const ours = [...new Set(ids)].filter((id) => id !== undefined);
      if (ours.length === 0) return ids.map(() => ({ notices: [] }));
      // One kind that cannot be read must not hide the others.
      const failed = (error: unknown): Found[] => ours.map((instance) => ({ instance, error }));
      const reads = [
        readInterruptions(session),
        readMaintenance(session),
        ...(hook === undefined ? [] : [readTerminations(session, ours, hook)]),
      ];
      const found = await Promise.all(reads.map((read) => read.catch(failed)));
      const byInstance = groupBy(found.flat(), ({ instance }) => instance);
      return ids.map((id) => {
        const own = (id && byInstance.get(id)) || [];
        return { notices: own.flatMap(({ notice }) => notice ?? []), error: own.find(({ error }) => error)?.error };
      });
    },
    completeHook: (providerId, hook, permit) => completeHook(session, instanceOf(providerId) ?? '', hook, permit),
  };
}
