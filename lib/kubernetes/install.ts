import { isDeepStrictEqual } from 'node:util';
import type { Reporter } from '../model/activity.js';
import { type Clock, MINUTE } from '../model/clock.js';
import { ConfigError } from '../model/errors.js';
import { type KubernetesObject, qualifiedName } from '../model/objects.js';
import type { PolicyRule } from '../model/ports.js';
import type { KubernetesAccess, KubernetesClient } from './client.js';
import { expiryOf } from './expiry.js';
import { admissionManifest, type Manifest, rbacManifests, type Receiver, SERVICE_ACCOUNT } from './manifests.js';
import { releaseOf } from './versions.js';
import type { ControllerDefinition } from '../model/definition.js';

const YEAR_MS = 365 * 24 * 60 * MINUTE;
const TOKEN_LIFETIME_MS = 10 * YEAR_MS;

interface Installation {
  rights: PolicyRule[];
  controllers: ControllerDefinition[];
  receiver?: Receiver;
  /** Takes no right from the ServiceAccount, which an Outrigger with another registry may be using. */
  keepsRights?: boolean;
}

/**
 * Applies the manifests as an administrator, and resolves to an access that has only their rights. The token is
 * requested, not read from a Secret, since filling a Secret takes a controller that a broken cluster may lack.
 */
export async function install(
  admin: KubernetesClient,
  { server, proxy, tls: { ca, servername, rejectUnauthorized } }: KubernetesAccess,
  { rights, controllers, receiver, keepsRights }: Installation,
  { clock, report }: { clock: Clock; report: Reporter },
): Promise<KubernetesAccess> {
  const { tooOld, noAdmission } = (await releaseOf(admin)) ?? {};
  if (tooOld) throw new ConfigError(`${tooOld} Nothing was applied or stored.`);
  if (receiver && noAdmission)
    report({ type: 'warning', message: `${noAdmission} It is left out. The audit webhook does the same job.` });
  const webhooks = receiver && !noAdmission ? [admissionManifest(receiver, controllers)] : [];
  for (const manifest of [...rbacManifests(rights), ...webhooks]) {
    await admin.apply(keepsRights ? await withPresentRules(admin, manifest) : manifest);
    report({ type: 'info', message: `Applied the ${manifest.kind} ${qualifiedName(manifest.metadata)}.` });
  }
  const headers = { Authorization: `Bearer ${await admin.requestToken(SERVICE_ACCOUNT, TOKEN_LIFETIME_MS)}` };
  const end = expiryOf(undefined, headers) ?? Infinity;
  if (end - clock.now() < YEAR_MS) {
    const message = `The API server ends the ServiceAccount's token at ${new Date(end).toISOString()}. Run "outrigger cluster add --admin-kubeconfig" before then, or give --kubeconfig with the token of a kubernetes.io/service-account-token Secret.`;
    report({ type: 'warning', message });
  }
  return { server, proxy, tls: { ca, servername, rejectUnauthorized }, headers };
}

async function withPresentRules(admin: KubernetesClient, manifest: Manifest): Promise<Manifest> {
  const { apiVersion, kind, metadata, rules } = manifest;
  if (!Array.isArray(rules)) return manifest;
  const [group = '', version = ''] = apiVersion.split('/');
  const roles = { kind, group, version, resource: `${kind.toLowerCase()}s` };
  const present = (await admin.get<KubernetesObject & { rules?: unknown[] }>(roles, metadata))?.rules ?? [];
  const added = rules.filter((rule) => !present.some((each) => isDeepStrictEqual(each, rule)));
  return { ...manifest, rules: [...present, ...added] };
}
