import * as z from 'zod/mini';
import type { KubernetesClient } from '../kubernetes/client.js';
import { once } from '../model/collections.js';
import { ConfigError } from '../model/errors.js';
import type { ResourceKind } from '../model/objects.js';
import { coreKind, describe, Meta, type Name, parsed, readData } from './objects.js';

export const CORE_GROUP = 'cluster.x-k8s.io';
export const INFRASTRUCTURE_GROUP = `infrastructure.${CORE_GROUP}`;
/** Those whose fields are known, best first. Each kind is served in versions of its own. */
const VERSIONS = ['v1beta2', 'v1beta1', 'v1alpha1'];

/** Reads a management cluster, and never writes to it. */
export class Management {
  readonly #client: KubernetesClient;
  readonly #kinds: () => Promise<ResourceKind[]>;

  constructor(client: KubernetesClient) {
    this.#client = client;
    this.#kinds = once(async () =>
      (await Promise.all([CORE_GROUP, INFRASTRUCTURE_GROUP].map((group) => client.servedKinds(group)))).flat(),
    );
  }

  async serves(kind: string): Promise<boolean> {
    return (await this.#served(kind)) !== undefined;
  }

  /** A kind that is not installed has no objects. */
  async list<Value>(
    kind: string,
    schema: z.ZodMiniType<Value>,
    { namespace, labelSelector }: { namespace?: string; labelSelector?: string },
  ): Promise<Value[]> {
    const served = await this.#served(kind);
    const objects = served ? await this.#client.list({ ...served, labelSelector }, namespace) : [];
    return objects.map((object) => parsed(schema, object, describe(kind, object.metadata)));
  }

  async get<Value>(kind: string, name: Name, schema: z.ZodMiniType<Value>): Promise<Value> {
    const served = await this.#served(kind);
    if (!served) throw new ConfigError(`The management cluster does not serve ${kind} in ${VERSIONS.join(' or ')}.`);
    const object = await this.#client.get(served, name);
    if (!object) throw new ConfigError(`The ${describe(kind, name)} does not exist.`);
    return parsed(schema, object, describe(kind, name));
  }

  secret(name: Name): Promise<Map<string, string> | undefined> {
    return readData(this.#client, 'Secret', name);
  }

  async labelsOf(namespace: string): Promise<Record<string, string>> {
    const object = await this.#client.get(coreKind('Namespace'), { name: namespace });
    return parsed(z.object({ metadata: Meta }), object, `Namespace ${namespace}`).metadata.labels ?? {};
  }

  async #served(kind: string): Promise<ResourceKind | undefined> {
    const served = (await this.#kinds()).filter((each) => each.kind === kind);
    return VERSIONS.flatMap((version) => served.filter((each) => each.version === version))[0];
  }
}
