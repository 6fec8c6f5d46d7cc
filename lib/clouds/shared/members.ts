import type { Backend } from '../../model/cloud.js';

/** The warning for a Local Service whose load balancer cannot ask the Nodes which of them have a Pod. */
export const LOCAL_UNCHECKED = 'LocalTrafficNotHealthChecked';

/**
 * For a pool with no health check to notice a machine that is off. If all are off, traffic is lost either way, so the
 * pool keeps the members that it has.
 */
export function withoutThoseOff<Item extends Pick<Backend, 'isOff'>>(
  backends: Item[],
  isMember: (backend: Item) => boolean,
): Item[] {
  const live = backends.filter(({ isOff }) => !isOff);
  if (live.length > 0) return live;
  const members = backends.filter(isMember);
  return members.length > 0 ? members : backends;
}
