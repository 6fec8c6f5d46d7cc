import { MINUTE } from '../../../model/clock.js';
import type { Session } from '../session.js';
import type { Found } from './found.js';

const WARNING_MS = 2 * MINUTE;

/** A request says "terminated" from the warning on, while its instance still runs. Experiments are AWS FIS's. */
const INTERRUPTED = [
  'marked-for-stop',
  'marked-for-stop-by-experiment',
  'marked-for-termination',
  'instance-terminated-by-experiment',
  'instance-terminated-by-price',
  'instance-terminated-no-capacity',
];

/** Those of the whole region, which takes one call however many Nodes there are. */
export async function readInterruptions(session: Session): Promise<Found[]> {
  const Filters = [{ Name: 'status-code', Values: INTERRUPTED }];
  const pages = await session.pages('ec2:DescribeSpotInstanceRequests', { Filters, MaxResults: 1000 });
  return pages
    .flatMap(({ SpotInstanceRequests = [] }) => SpotInstanceRequests)
    .flatMap(({ InstanceId: instance, Status: { Code = '', UpdateTime } = {} }): Found[] => {
      if (!instance || !INTERRUPTED.includes(Code)) return [];
      const at = UpdateTime && UpdateTime.getTime() + WARNING_MS;
      return [{ instance, notice: { kind: 'interruption', what: `a Spot interruption (${Code})`, at } }];
    });
}
