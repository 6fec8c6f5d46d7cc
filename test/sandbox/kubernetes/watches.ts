import { PassThrough } from 'node:stream';
import type { Reply } from '../router.js';
import type { ApiObject } from './resource.js';
import { failure } from './status.js';
import type { Store, Target, Write } from './store.js';

/** It keeps no past events, so a watch that has missed one gets a 410, as after a compaction. Selectors are not simulated. */
export class Watches {
  private readonly open = new Map<PassThrough, string>();
  private readonly changedAt = new Map<string, number>();

  constructor(private readonly store: Store) {}

  start(target: Target, query: URLSearchParams): Reply {
    const { plural, kind, apiVersion } = target.resource;
    const stream = new PassThrough();
    const since = Number(query.get('resourceVersion'));
    if (since > 0 && since < (this.changedAt.get(plural) ?? 0)) {
      stream.end(line('ERROR', failure(410, 'Expired', `too old resource version: ${since}`).reply.body));
      return { status: 200, stream };
    }
    if (since === 0) for (const object of this.store.list(target)) stream.write(line('ADDED', object));
    const end = () => {
      this.open.delete(stream);
      stream.end(line('BOOKMARK', { kind, apiVersion, metadata: { resourceVersion: String(this.store.revision) } }));
    };
    const timer = setTimeout(end, Number(query.get('timeoutSeconds') ?? 1800) * 1000).unref();
    this.open.set(stream, plural);
    stream.once('close', () => (clearTimeout(timer), this.open.delete(stream)));
    return { status: 200, stream };
  }

  tell({ resource: { plural } }: Target, { old, stored }: Write): void {
    if (stored && stored.metadata.resourceVersion === old?.metadata.resourceVersion) return;
    const { revision } = this.store;
    this.changedAt.set(plural, revision);
    const gone = (object: ApiObject) => ({
      ...object,
      metadata: { ...object.metadata, resourceVersion: `${revision}` },
    });
    for (const [stream, watched] of this.open)
      if (watched === plural)
        stream.write(stored ? line(old ? 'MODIFIED' : 'ADDED', stored) : line('DELETED', gone(old!)));
  }
}

const line = (type: string, object: unknown) => `${JSON.stringify({ type, object })}\n`;
