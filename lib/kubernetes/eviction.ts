import type { HttpReply } from '../http/client.js';
import { RequestError } from '../model/errors.js';
import type { EvictionRefusal } from '../model/plan.js';
import type { Status } from './status.js';
import { retryTime } from './throttling.js';

/** To an eviction, a 403, a 429 and a 500 speak of the Pod. Undefined for an answer that means what it always does. */
export function evictionRefusal({ status, headers, body }: HttpReply, now: number): RequestError | undefined {
  const said = (body ?? {}) as Status;
  const code = codeOf(status, said);
  if (!code) return undefined;
  // Only the cause names the budget.
  const words = said.details?.causes?.find(({ message }) => message)?.message ?? said.message ?? 'no reason given';
  const retryAt = status === 429 ? retryTime(now, headers['retry-after']) : undefined;
  return new RequestError(`The API server answered ${status}: ${words}`, { kind: 'rejected', status, code, retryAt });
}

function codeOf(status: number, { kind, reason, details }: Status): EvictionRefusal | undefined {
  const hasCause = (cause: string): boolean => details?.causes?.some((each) => each.reason === cause) ?? false;
  if (status === 429) return hasCause('DisruptionBudget') ? 'DisruptionBudget' : 'TryLater';
  if (status === 403) {
    if (hasCause('NamespaceTerminating')) return 'NamespaceTerminating';
    // A budget that is overdrawn, or has too many evictions pending. Its controller mends both.
    return details?.group === 'policy' ? 'DisruptionBudget' : 'Forbidden';
  }
  // Nothing else marks the answer for two budgets. The server's own faults mostly have the reason InternalError.
  return status === 500 && kind === 'Status' && !reason ? 'Unsupported' : undefined;
}
