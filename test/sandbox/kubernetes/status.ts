import { Refusal } from '../router.js';

/** One reason why an object is invalid. */
export interface Cause {
  reason: string;
  message: string;
  field: string;
}

export function failure(code: number, reason: string | undefined, message: string, details?: object): Refusal {
  const body = { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Failure', message, reason, details, code };
  return new Refusal({ status: code, body });
}

export const badRequest = (message: string) => failure(400, 'BadRequest', message);

export const notFound = (resource: string, name: string) =>
  failure(404, 'NotFound', `${resource} "${name}" not found`, { name, kind: resource });

export const alreadyExists = (resource: string, name: string) =>
  failure(409, 'AlreadyExists', `${resource} "${name}" already exists`, { name, kind: resource });

export const conflict = (resource: string, name: string, why: string) =>
  failure(409, 'Conflict', `Operation cannot be fulfilled on ${resource} "${name}": ${why}`, { name, kind: resource });

export function invalidObject(kind: string, name: string, causes: Cause[]): Refusal {
  const lines = causes.map(({ field, message }) => `${field}: ${message}`);
  const summary = lines.length > 1 ? `[${lines.join(', ')}]` : lines.join();
  return failure(422, 'Invalid', `${kind} "${name}" is invalid: ${summary}`, { name, kind, causes });
}

export function invalid(field: string, value: unknown, why: string): Cause {
  return { reason: 'FieldValueInvalid', message: `Invalid value: ${JSON.stringify(value ?? '')}: ${why}`, field };
}

export function forbidden(field: string, why: string): Cause {
  return { reason: 'FieldValueForbidden', message: `Forbidden: ${why}`, field };
}

export function required(field: string): Cause {
  return { reason: 'FieldValueRequired', message: 'Required value', field };
}

export function duplicate(field: string, value: unknown): Cause {
  return { reason: 'FieldValueDuplicate', message: `Duplicate value: ${JSON.stringify(value)}`, field };
}

export function* oneOf(field: string, value: string | undefined, supported: string[]): Iterable<Cause> {
  if (value === undefined || supported.includes(value)) return;
  const message = `Unsupported value: "${value}": supported values: "${supported.join('", "')}"`;
  yield { reason: 'FieldValueNotSupported', message, field };
}
