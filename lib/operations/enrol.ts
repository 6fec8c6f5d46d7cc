import { randomBytes, randomUUID } from 'node:crypto';
import { digest } from '../model/digest.js';
import { HistoryStore } from '../engine/state/history.js';
import { OwnedResources } from '../engine/state/owned-resources.js';
import { StateStore } from '../engine/state/store.js';
import { DamagedRecord } from '../engine/state/records.js';
import { tokenDigest } from '../http/tokens.js';
import type { KubernetesAccess } from '../kubernetes/client.js';
import { ConfigError } from '../model/errors.js';
import type { Secrets, Store } from '../model/ports.js';
import { type Credentials, deleteCredentials, writeCredentials } from './credentials.js';
import { type Registration, registryOf } from './registry.js';

export interface Home {
  store: Store;
  secrets: Secrets;
  /** The AWS region of a stage. A state folder has none. */
  region?: () => Promise<string>;
}

export interface Enrolment extends Pick<Registration, 'provider' | 'clusterName' | 'settings' | 'clusterUid'> {
  name: string;
  credentials: Credentials;
  /** A new one becomes the current token, and the current one stays valid beside it. */
  token?: string;
  /** Only the current token stays valid. */
  retiresToken?: boolean;
  /** A cluster that already has the name is not updated. */
  mustBeNew?: boolean;
}

export function newToken(): string {
  return randomBytes(24).toString('hex');
}

/** Adds or updates a cluster. */
export async function addCluster({ store, secrets }: Home, enrolment: Enrolment, now: number): Promise<Registration> {
  const { name, provider, clusterName, settings, credentials, token, retiresToken } = enrolment;
  const { server } = credentials.kubernetes;
  const endpoint = endpointOf(credentials.kubernetes);
  const before = await registryOf(store).get(name);
  if (before && enrolment.mustBeNew)
    throw new ConfigError(`Another cluster was registered as ${name} meanwhile. Try again.`);
  const last = before?.credentialsWrittenAt;
  const writtenAt = await writeCredentials(secrets, name, credentials, { last, now });
  return registryOf(store).update((existing) => {
    const known = existing?.tokenDigests ?? [];
    const digests = token === undefined ? known : [...new Set([tokenDigest(token), ...known])];
    return {
      provider,
      clusterName,
      server,
      endpoint,
      clusterUid: enrolment.clusterUid ?? (existing?.endpoint === endpoint ? existing.clusterUid : undefined),
      settings,
      tokenDigests: digests.slice(0, retiresToken ? 1 : 2),
      addedAt: existing?.addedAt ?? now,
      revision: randomUUID(),
      credentialsWrittenAt: writtenAt,
    };
  }, name);
}

export async function refuseSecondName(
  store: Store,
  name: string,
  access: KubernetesAccess,
  clusterUid: string | undefined,
): Promise<void> {
  const other = (await knownClusters(store)).find(
    (each) => each.name !== name && isSameCluster(each, access, clusterUid),
  )?.name;
  if (other !== undefined) {
    throw new ConfigError(
      `This cluster is already registered as ${other}. Update it with "outrigger cluster add ${other}", or first run "outrigger cluster remove ${other}".`,
    );
  }
}

export interface KnownCluster {
  name: string;
  /** Missing if it cannot be read. */
  registration?: Registration;
  clusterUid?: string;
}

export async function knownClusters(store: Store): Promise<KnownCluster[]> {
  const known: KnownCluster[] = [];
  for (const [name, registration] of await registryOf(store).each()) {
    const clusterUid =
      registration?.clusterUid ?? (await new StateStore(store, name).pins.get().catch(unlessDamaged))?.clusterUid;
    known.push({ name, registration, clusterUid });
  }
  return known;
}

/** Identities decide where both are known, since a new cluster may have an old one's address. */
export function isSameCluster(known: KnownCluster, access: KubernetesAccess, clusterUid: string | undefined): boolean {
  return clusterUid && known.clusterUid
    ? clusterUid === known.clusterUid
    : endpointOf(access) === known.registration?.endpoint;
}

/** Any server can claim a UID, but only the cluster has a certificate from its authority, at whichever address. */
export function hasSameAuthority({ registration }: KnownCluster, access: KubernetesAccess): boolean {
  if (!registration) return false;
  const server = access.tls.ca === undefined ? access.server : registration.server;
  return endpointOf({ ...access, server }) === registration.endpoint;
}

/** Private addresses repeat from one network to the next, but certificate authorities do not. */
function endpointOf({ server, tls }: KubernetesAccess): string {
  return digest([new URL(server).href.replace(/\/+$/, ''), tls.ca?.replace(/\s/g, '')]);
}

export interface Removal {
  /** Missing if its API server never answered. */
  clusterUid?: string;
  /** How many Services have cloud resources in its ledger. */
  services: number;
}

/** Undefined if there is no such cluster. The ledger stays: it is filed under the cluster's UID. */
export async function removeCluster({ store, secrets }: Home, name: string): Promise<Removal | undefined> {
  const registry = registryOf(store);
  const registration = await registry.get(name).catch(unlessDamaged);
  if (registration === undefined) return undefined;
  const stateStore = new StateStore(store, name);
  const clusterUid = (await stateStore.pins.get().catch(unlessDamaged))?.clusterUid ?? registration?.clusterUid;
  const ownedResources =
    clusterUid === undefined
      ? []
      : [...((await new OwnedResources(store, clusterUid).all().catch(unlessDamaged))?.values() ?? [])];
  const records = stateStore.records('');
  await records.discardDamaged();
  const ids = (await records.all()).keys();
  await deleteCredentials(secrets, name);
  if (!registration) await registry.discardDamaged((id) => id === name);
  // A new revision has warm functions look for the credentials, so no reconcile starts once the pause and the pins are gone.
  await registry.update(
    (current) => current && { ...current, clusterUid, revision: randomUUID(), credentialsWrittenAt: undefined },
    name,
  );
  for (const id of ids) await records.update(() => undefined, id);
  await new HistoryStore(store, name).clear();
  // Last, so that an interrupted removal can be repeated.
  await registry.update(() => undefined, name);
  return { clusterUid, services: ownedResources.filter(({ owner }) => owner.kind === 'Service').length };
}

/** Null stands for a record that is there and cannot be read. */
function unlessDamaged(error: unknown): null {
  if (!(error instanceof DamagedRecord)) throw error;
  return null;
}
