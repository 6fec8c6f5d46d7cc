import type { Session } from '../session.js';
import type { Found } from './found.js';

const CODES = ['instance-reboot', 'instance-retirement', 'instance-stop', 'system-maintenance', 'system-reboot'];

/** An event has no state. These prefixes of its description are the API's only sign that it is over. */
const OVER = /^\[(Completed|Canceled)\]/;

/** The scheduled events of the whole region, which takes one call however many Nodes there are. */
export async function readMaintenance(session: Session): Promise<Found[]> {
  const query = { Filters: [{ Name: 'event.code', Values: CODES }], IncludeAllInstances: true, MaxResults: 1000 };
  const pages = await session.pages('ec2:DescribeInstanceStatus', query);
  return pages
    .flatMap(({ InstanceStatuses = [] }) => InstanceStatuses)
    .flatMap(({ InstanceId: instance = '', Events = [] }) =>
      Events.flatMap(({ Code, Description = '', NotBefore }): Found[] => {
        if (!NotBefore || OVER.test(Description)) return [];
        const what = `scheduled maintenance (${Code}) at ${NotBefore.toISOString()}`;
        return [{ instance, notice: { kind: 'maintenance', what, at: NotBefore.getTime() } }];
      }),
    );
}
