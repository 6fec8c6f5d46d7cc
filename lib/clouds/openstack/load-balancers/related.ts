import type { ClusterObjects, RelatedObjects } from '../../../model/cloud.js';
import { RequestError } from '../../../model/errors.js';
import { isLocal, qualifiedName, type Service } from '../../../model/objects.js';
import type { KnownEndpoints } from './plan/desired.js';
import { FOLLOWS_ENDPOINTS } from './plan/traffic.js';

/**
 * The endpoints of the Services whose pools follow them. Only its load balancer shows whether a Service is one of
 * those, so its plan leaves a note, and a cluster with no such note lists no EndpointSlices.
 */
export class FollowedEndpoints implements RelatedObjects {
  /** Missing until a Service needs them. */
  known: KnownEndpoints | undefined;
  readonly #cluster: ClusterObjects;
  readonly #followers: Set<string>;

  static async of(cluster: ClusterObjects): Promise<FollowedEndpoints> {
    const followed = new FollowedEndpoints(cluster);
    if (followed.#followers.size > 0) await followed.read();
    return followed;
  }

  private constructor(cluster: ClusterObjects) {
    const followers = cluster.services.filter((each) => isLocal(each) && cluster.notesOf(each)[FOLLOWS_ENDPOINTS]);
    this.#cluster = cluster;
    this.#followers = new Set(followers.map(({ metadata }) => metadata.uid));
  }

  /** The manifests of earlier releases do not grant the right, so a 403 must not stop the controller. */
  async read(): Promise<void> {
    this.known = await this.#cluster.endpoints().catch((error: unknown) => {
      if (error instanceof RequestError && error.failure.status === 403) return 'forbidden' as const;
      throw error;
    });
  }

  concerning({ metadata }: Service): unknown[] {
    if (!this.#followers.has(metadata.uid)) return [];
    if (this.known === 'forbidden') return [this.known];
    const { ready = [], draining = [] } = this.known?.get(qualifiedName(metadata)) ?? {};
    return [ready, draining];
  }
}
