import type { LiveObjects } from '../../controllers/orphans/discovery.js';
import { OwnedResources } from '../../engine/state/owned-resources.js';
import { type Pins, StateStore } from '../../engine/state/store.js';
import { SECOND } from '../../model/clock.js';
import type { CloudInput, Scope } from '../../model/cloud.js';
import type { Cluster } from '../../model/cluster.js';
import type { Owners } from '../../model/controller.js';
import { failedAs, messageOf, RequestError } from '../../model/errors.js';
import { type KubernetesObject, NODES, SERVICES } from '../../model/objects.js';
import type { Store } from '../../model/ports.js';

/** A cluster that we know of, from the registry or from flags. */
export interface Member {
  name: string;
  /** Missing if its registration cannot be read. */
  provider?: string;
  /** Its scope is one of those to be read. */
  isSelected: boolean;
  /** `login` is a cloud configuration without a kubeconfig, which stands for no cluster. */
  origin: 'registry' | 'flags' | 'login';
  store: Store;
  /** As it was when it was registered. */
  clusterUid?: string;
  connect(): Promise<Connection>;
}

export interface Connection {
  cluster: Cluster;
  input: CloudInput;
}

/** A member, and the scope that it is in. */
export interface Placed extends Member {
  connection?: Connection;
  pins?: Pins;
  /** Its login's. */
  scope?: Scope;
  /** Why it has no connection or no scope. */
  error?: string;
}

export interface Answer extends LiveObjects {
  clusterUid: string;
}

export interface Silence {
  why: string;
  /** Nothing answers at its address. A server that refuses or throttles is still there. */
  isDown: boolean;
}

/** A member, with what its API server and its records say. */
export interface Known extends Placed {
  answer?: Answer;
  silence?: Silence;
  owners: Owners;
  /** Another controller is renewing the Lease, so a cleanup would stand by. */
  isLedByOther: boolean;
}

const NO_OWNERS: Owners = { get: () => undefined, all: () => [] };
const USUAL_LEASE_SECONDS = 15;
/** The holder's clock is not ours. */
const CLOCK_SKEW_MS = 30 * SECOND;

export async function place(member: Member): Promise<Placed> {
  const placed: Placed = { ...member };
  try {
    placed.pins = await new StateStore(member.store, member.name).pins.get();
    placed.connection = await member.connect();
    placed.scope = await placed.connection.cluster.cloud.scope();
  } catch (error) {
    placed.error = messageOf(error);
  }
  return placed;
}

export async function ask({ connection, error = '' }: Placed): Promise<Answer | Silence> {
  if (!connection) return { why: error, isDown: false };
  const { kubernetes } = connection.cluster;
  try {
    const clusterUid = await kubernetes.clusterUid();
    const [services, nodes] = await Promise.all([kubernetes.list(SERVICES), kubernetes.list(NODES)]).catch(
      (failure: unknown) => Promise.reject(new Error(messageOf(failure))),
    );
    return { clusterUid, services, nodes };
  } catch (failure) {
    const isThrottled = failure instanceof RequestError && failure.failure.status === 429;
    return { why: messageOf(failure), isDown: failedAs(failure, 'transient') && !isThrottled };
  }
}

/**
 * For after the cloud has been read. A Service that was created meanwhile is in the second answer, and one that was
 * deleted meanwhile, with its resources, is in the first. Neither has leaked.
 */
export async function askAgain(member: Placed, first: Answer | Silence, now: number): Promise<Known> {
  const second = 'why' in first ? first : await ask(member);
  const answer = 'why' in first || 'why' in second ? undefined : merged(first, second);
  const silence = 'why' in second ? second : undefined;
  const clusterUid = answer?.clusterUid ?? identityOf(member);
  try {
    const owners = clusterUid === undefined ? NO_OWNERS : await ownersIn(member.store, clusterUid);
    return { ...member, answer, silence, owners, isLedByOther: answer ? await isLedByOther(member, now) : false };
  } catch (error) {
    return { ...member, silence: { why: messageOf(error), isDown: false }, owners: NO_OWNERS, isLedByOther: false };
  }
}

/** The UID that it was last known by. */
export function identityOf({ pins, clusterUid }: Placed): string | undefined {
  return pins?.clusterUid ?? clusterUid;
}

export function ownersIn(store: Store, clusterUid: string): Promise<Owners> {
  return new OwnedResources(store, clusterUid).owners(['services', 'routes']);
}

function merged(first: Answer, second: Answer): Answer {
  // An object that changed is there twice, so that an address it had for a moment counts too.
  const both = <Item extends KubernetesObject>(before: Item[], after: Item[]): Item[] => {
    const versionOf = ({ metadata }: Item): string => `${metadata.uid} ${metadata.resourceVersion}`;
    return [...new Map([...before, ...after].map((item) => [versionOf(item), item])).values()];
  };
  return { ...second, services: both(first.services, second.services), nodes: both(first.nodes, second.nodes) };
}

/** A login that may not read the Lease could not run a cleanup either. */
async function isLedByOther({ connection, store, name }: Placed, now: number): Promise<boolean> {
  if (!connection) return false;
  const { kubernetes, settings } = connection.cluster;
  const own = await new StateStore(store, name).lease().get();
  return kubernetes.getLease(settings.lease).then(
    (lease) => {
      const { holderIdentity, renewTime = '', leaseDurationSeconds = USUAL_LEASE_SECONDS } = lease?.spec ?? {};
      const hasLapsed = Date.parse(renewTime) + leaseDurationSeconds * SECOND + CLOCK_SKEW_MS < now;
      return Boolean(holderIdentity) && holderIdentity !== own?.identity && !hasLapsed;
    },
    () => true,
  );
}
