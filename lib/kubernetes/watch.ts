import { failureOf } from '../http/client.js';
import { RequestError } from '../model/errors.js';
import type { KubernetesObject, ResourceKind } from '../model/objects.js';
import type { WatchEvent } from '../model/ports.js';

interface Failure {
  type: 'ERROR';
  object: { code?: number; message?: string };
}

/** Reads one line of a watch. The API server reports a failure, such as a 410, in a line like any other. */
export function watchEventOf(kind: ResourceKind, line: unknown): WatchEvent {
  const event = line as { type: WatchEvent['type']; object?: KubernetesObject } | Failure | undefined;
  if (event?.type === 'ERROR') {
    const { code = 500, message } = event.object;
    throw new RequestError(`The API server ended the watch of ${kind.resource} with ${code}: ${message}`, {
      ...failureOf(code),
      fromApiServer: true,
    });
  }
  if (!event?.object?.metadata)
    throw new RequestError(`The watch of ${kind.resource} is not from a Kubernetes API`, { kind: 'rejected' });
  const { type, object } = event;
  return { type, object: type === 'BOOKMARK' ? object : (kind.trim?.(object) ?? object) };
}
