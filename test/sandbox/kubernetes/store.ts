import { randomUUID } from 'node:crypto';
import type { Clock } from '../../../lib/model/clock.js';
import { isObject, mergePatch, sameJson } from '../json.js';
import { toSeconds, validateMetadata } from './metadata.js';
import type { ApiObject, Resource } from './resource.js';
import { alreadyExists, badRequest, conflict, failure, invalid, invalidObject, notFound } from './status.js';

export interface Target {
  resource: Resource;
  namespace?: string;
  name?: string;
  subresource?: 'status';
}

export interface Write {
  /** Missing on create. */
  old?: ApiObject;
  /** Missing once the object is gone. */
  stored?: ApiObject;
  /** What the caller is shown. */
  result: ApiObject;
}

export interface Preconditions {
  uid?: string;
  resourceVersion?: string;
}

const STALE = 'the object has been modified; please apply your changes to the latest version and try again';

const keyOf = ({ namespace = '', name = '' }: { namespace?: string; name?: string }) => `${namespace}/${name}`;

/** The rules that all kinds share. A stored object is never changed in place, so lists are snapshots. */
export class Store {
  revision = 0;
  private readonly tables = new Map<string, Map<string, ApiObject>>();

  constructor(private readonly clock: Pick<Clock, 'now'>) {}

  find(target: Target): ApiObject | undefined {
    return this.table(target.resource.plural).get(keyOf(target));
  }

  get(target: Target): ApiObject {
    const object = this.find(target);
    if (!object) throw notFound(target.resource.plural, target.name ?? '');
    return object;
  }

  list({ resource, namespace }: Target): ApiObject[] {
    return [...this.table(resource.plural)]
      .filter(([, { metadata }]) => !namespace || metadata.namespace === namespace)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, object]) => object);
  }

  create(target: Target, body: unknown, dryRun = false): Write {
    const { resource, namespace } = target;
    const object = decode(target, body);
    const { metadata } = object;
    if (namespace && !this.table('namespaces').has(keyOf({ name: namespace }))) throw notFound('namespaces', namespace);
    if (metadata.resourceVersion && !target.name)
      throw failure(500, 'InternalError', 'resourceVersion should not be set on objects to be created');
    if (metadata.generateName) metadata.name ??= metadata.generateName.slice(0, 58) + randomUUID().slice(0, 5);
    metadata.uid = randomUUID();
    metadata.creationTimestamp = toSeconds(this.clock.now());
    metadata.deletionTimestamp = metadata.deletionGracePeriodSeconds = undefined;
    this.admit(resource, object, undefined);
    if (this.table(resource.plural).has(keyOf(metadata))) throw alreadyExists(resource.plural, metadata.name ?? '');
    return this.save(resource, object, undefined, dryRun);
  }

  replace(target: Target, body: unknown, dryRun: boolean): Write {
    const { resource, name = '' } = target;
    const object = decode(target, body);
    const { uid, resourceVersion } = object.metadata;
    if (uid) checkPreconditions(target, { uid }, this.find(target));
    if (!this.find(target) && resource.createsOnUpdate && !target.subresource) return this.create(target, body, dryRun);
    const old = this.get(target);
    if (!resourceVersion && resource.requiresVersion) {
      throw invalidObject(resource.kind, name, [
        invalid('metadata.resourceVersion', 0, 'must be specified for an update'),
      ]);
    }
    return this.update(target, object, old, dryRun);
  }

  patch(target: Target, patch: unknown, dryRun: boolean): Write {
    const old = this.get(target);
    if (!isObject(patch)) throw badRequest('error decoding patch: it must be a JSON object');
    const patched = decode(target, mergePatch(old, patch), (why) =>
      invalidObject(target.resource.kind, '', [invalid('patch', patch, why)]),
    );
    return this.update(target, patched, old, dryRun);
  }

  delete(target: Target, preconditions: Preconditions, dryRun: boolean): Write {
    const old = this.get(target);
    checkPreconditions(target, preconditions, old);
    if (!old.metadata.finalizers) return this.remove(target.resource, old, old, dryRun);
    const deletion = { deletionTimestamp: toSeconds(this.clock.now()), deletionGracePeriodSeconds: 0 };
    const marked = old.metadata.deletionTimestamp ? old : { ...old, metadata: { ...old.metadata, ...deletion } };
    return this.save(target.resource, marked, old, dryRun);
  }

  /** The object stays until its kubelet deletes it. */
  deleteGracefully(target: Target, preconditions: Preconditions, seconds: number): Write {
    const old = this.get(target);
    checkPreconditions(target, preconditions, old);
    const deletion = {
      deletionTimestamp: toSeconds(this.clock.now() + seconds * 1000),
      deletionGracePeriodSeconds: seconds,
    };
    const marked = old.metadata.deletionTimestamp ? old : { ...old, metadata: { ...old.metadata, ...deletion } };
    return this.save(target.resource, marked, old, false);
  }

  private update(target: Target, sent: ApiObject, old: ApiObject, dryRun: boolean): Write {
    const { resource, name = '' } = target;
    const { resourceVersion, creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds } = old.metadata;
    if ((sent.metadata.resourceVersion ?? resourceVersion) !== resourceVersion)
      throw conflict(resource.plural, name, STALE);

    const metadata = { ...sent.metadata, resourceVersion, creationTimestamp, deletionGracePeriodSeconds };
    metadata.uid ??= old.metadata.uid;
    if (deletionTimestamp) metadata.deletionTimestamp = deletionTimestamp;
    // /status protects the spec, but not the metadata.
    const object = structuredClone(
      target.subresource ? { ...old, metadata, status: sent.status } : { ...sent, metadata, status: old.status },
    );
    this.admit(resource, object, old);
    if (deletionTimestamp && !metadata.finalizers) return this.remove(resource, object, old, dryRun);
    return this.save(resource, object, old, dryRun);
  }

  private admit(resource: Resource, object: ApiObject, old: ApiObject | undefined): void {
    const others = () => [...this.table(resource.plural).values()].filter((other) => other !== old);
    resource.prepare?.(object, old, others);
    resource.track?.(object, old, this.clock.now());
    const causes = [
      ...validateMetadata(object.metadata, old?.metadata, resource.namePattern),
      ...(resource.validate?.(object, old, others) ?? []),
    ];
    if (causes.length > 0) throw invalidObject(resource.kind, object.metadata.name ?? '', causes);
  }

  private save(resource: Resource, object: ApiObject, old: ApiObject | undefined, dryRun: boolean): Write {
    if (!dryRun && !sameJson(object, old)) {
      object.metadata.resourceVersion = String(++this.revision);
      this.table(resource.plural).set(keyOf(object.metadata), object);
    }
    return { old, stored: object, result: object };
  }

  private remove(resource: Resource, result: ApiObject, old: ApiObject, dryRun: boolean): Write {
    if (!dryRun) {
      this.revision += 1;
      this.table(resource.plural).delete(keyOf(old.metadata));
    }
    return { old, result };
  }

  private table(plural: string): Map<string, ApiObject> {
    if (!this.tables.has(plural)) this.tables.set(plural, new Map());
    return this.tables.get(plural)!;
  }
}

function checkPreconditions(
  { resource, name = '' }: Target,
  expected: Preconditions,
  object: ApiObject | undefined,
): void {
  for (const [field, label] of [
    ['uid', 'UID'],
    ['resourceVersion', 'ResourceVersion'],
  ] as const) {
    const actual = object?.metadata[field] ?? '';
    if (expected[field] !== undefined && expected[field] !== actual) {
      const why = `Precondition failed: ${label} in precondition: ${expected[field]}, ${label} in object meta: ${actual}`;
      throw conflict(resource.plural, name, why);
    }
  }
}

function decode({ resource, namespace, name }: Target, body: unknown, refuse = badRequest): ApiObject {
  const unreadable = (why: string) =>
    refuse(`${resource.kind} in version "v1" cannot be handled as a ${resource.kind}: ${why}`);
  if (!isObject(body)) throw unreadable('the body is not a JSON object');
  for (const field of ['kind', 'apiVersion'] as const) {
    if (body[field] && body[field] !== resource[field]) throw unreadable(`${field} must be ${resource[field]}`);
  }
  // To Go's decoder, null is the same as absent.
  const parsed = resource.schema.safeParse(JSON.parse(JSON.stringify(body, (_, value: unknown) => value ?? undefined)));
  if (!parsed.success)
    throw unreadable(parsed.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join());

  const { metadata } = parsed.data;
  if (namespace && (metadata.namespace ?? namespace) !== namespace) {
    throw badRequest('the namespace of the provided object does not match the namespace sent on the request');
  }
  if (name && metadata.name !== name) {
    throw badRequest(`the name of the object (${metadata.name ?? ''}) does not match the name on the URL (${name})`);
  }
  metadata.namespace = namespace;
  return parsed.data;
}
