import { MINUTE, SECOND } from '../../model/clock.js';
import type { Notice } from '../../model/notices.js';

/** For a notice that names no time. */
const SHORTEST_NOTICE_MS = 2 * MINUTE;
const LONGEST_HANDOVER_MS = MINUTE;
const LONGEST_ALARM_LEAD_MS = 10 * MINUTE;

export interface Timetable {
  /** The notice that takes the machine first. */
  notice: Notice;
  deadline: number;
  /** By then, load balancers are taken to have stopped sending to the Node. */
  handedOverAt: number;
  /** From then on, a Pod that cannot be evicted needs a person. */
  alarmAt: number;
  pollMs: number;
}

/** Maintenance counts only from `leadMs` before it starts. */
export function dueAmong(notices: Notice[], leadMs: number, now: number): Notice[] {
  return notices.filter(({ kind, at = now }) => kind !== 'maintenance' || at - leadMs <= now);
}

/**
 * For a drain that began at `since`. Whichever controller has the load balancers, nothing tells when their traffic has
 * stopped, so they get a fixed share of the time: 20 s of Spot's two minutes.
 */
export function timetableOf(notices: [Notice, ...Notice[]], since: number): Timetable {
  const deadlineOf = ({ at, hook }: Notice): number => at ?? since + (hook?.timeoutMs ?? SHORTEST_NOTICE_MS);
  const notice = notices.reduce((first, other) => (deadlineOf(other) < deadlineOf(first) ? other : first));
  const deadline = deadlineOf(notice);
  const spanMs = Math.max(deadline - since, 0);
  return {
    notice,
    deadline,
    handedOverAt: since + Math.min(Math.round(spanMs / 6), LONGEST_HANDOVER_MS),
    alarmAt: deadline - Math.min(Math.round(spanMs / 4), LONGEST_ALARM_LEAD_MS),
    pollMs: (notice.kind === 'maintenance' ? 15 : 5) * SECOND,
  };
}
