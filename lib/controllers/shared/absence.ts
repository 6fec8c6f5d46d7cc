import { SECOND } from '../../model/clock.js';
import type { InstanceStatus } from '../../model/controller.js';
import { isDeleted } from '../../model/deleted.js';
import type { Notes } from '../../model/plan.js';

const CONFIRM_AFTER_MS = 10 * SECOND;

export interface Absence {
  /** When a second reading would prove it. Missing once it is proven. */
  confirmAt?: number;
  notes: Notes;
}

/** Undefined unless the cloud says that the instance is terminated or not found. */
export function absenceOf(
  { reading, startedAt, endedAt, question }: InstanceStatus,
  notes: Notes,
): Absence | undefined {
  if (reading.state === 'terminated') return { notes: {} };
  if (reading.state !== 'not-found') return undefined;
  const absentSince = notes.absentFor === question ? Math.min(Number(notes.absentSince), endedAt) : endedAt;
  if (isDeleted(reading)) return { notes: { absentFor: question, absentSince, isDeleted: true } };
  const confirmAt = absentSince + CONFIRM_AFTER_MS;
  return { confirmAt: startedAt >= confirmAt ? undefined : confirmAt, notes: { absentFor: question, absentSince } };
}

/** The notes that bear on this reading. What was concluded from the answers to another question does not. */
export function notesFor({ reading, question }: InstanceStatus, notes: Notes): Notes {
  const isOtherQuestion = reading.state === 'not-found' && notes.absentFor !== question;
  const isOtherAnswer = reading.state === 'terminated' && notes.absentFor !== undefined;
  return isOtherQuestion || isOtherAnswer ? {} : notes;
}
