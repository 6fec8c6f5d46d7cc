import { stringify } from 'yaml';
import { isKnownToken } from '../../http/tokens.js';
import {
  admissionManifest,
  AUDIT_FLAGS,
  auditKubeconfig,
  auditPolicy,
  rbacManifests,
  type Receiver,
} from '../../kubernetes/manifests.js';
import { rightsFor } from '../../kubernetes/rights.js';
import { DEFAULT_SETTINGS } from '../../model/cluster.js';
import { ConfigError } from '../../model/errors.js';
import { registeredRecipients, registryOf } from '../../operations/registry.js';
import { openHome } from '../home.js';
import { type ReceiverFlags, receiverOf, tokenFrom } from '../receiver.js';
import { DEFAULT_CLUSTER_NAME, type Invocation, openCluster } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { settingsFrom } from '../settings.js';
import { controllersOf } from '../../controllers/all.js';
import type { Cloud } from '../../model/cloud.js';
import type { Configured } from '../../model/selection.js';

export const AUDIT_PARTS = ['policy', 'kubeconfig', 'flags'] as const;
const HOW_TO_GET_A_WEBHOOK = 'Set OUTRIGGER_WEBHOOK_TOKEN, and give --webhook-url or --stage.';

type ManifestFlags = ReceiverFlags & { audit?: (typeof AUDIT_PARTS)[number]; watch?: boolean };

export async function manifests(invocation: Invocation<ManifestFlags>): Promise<ExitCode> {
  const { flags, console } = invocation;
  if (flags.audit === 'flags') {
    console.result({ flags: AUDIT_FLAGS }, AUDIT_FLAGS);
  } else if (flags.audit === 'policy') {
    const policy = auditPolicy(controllersOf(await configurationOf(invocation)));
    console.result(policy, yamlLines([policy]));
  } else if (flags.audit === 'kubeconfig') {
    const receiver = await checkedReceiver(invocation);
    if (!receiver)
      throw new ConfigError(`The audit kubeconfig needs the webhook's address and token. ${HOW_TO_GET_A_WEBHOOK}`);
    console.result(auditKubeconfig(receiver), yamlLines([auditKubeconfig(receiver)]));
  } else {
    const cluster = await withCloud(invocation);
    const controllers = controllersOf(cluster);
    const rbac = rbacManifests(rightsFor(controllers, cluster, { mayWatch: flags.watch }));
    const receiver = await checkedReceiver(invocation);
    if (!receiver)
      console.report({ type: 'info', message: `The optional admission webhook is left out. ${HOW_TO_GET_A_WEBHOOK}` });
    const items = [...rbac, ...(receiver ? [admissionManifest(receiver, controllers)] : [])];
    console.result({ apiVersion: 'v1', kind: 'List', items }, yamlLines(items));
  }
  return EXIT.done;
}

/** It needs no cloud configuration, and a cluster that is not registered yet has the usual controllers. */
async function configurationOf({ flags, terminal }: Invocation): Promise<Configured> {
  const registered =
    flags.cluster === undefined
      ? undefined
      : await registryOf((await openHome(flags, terminal)).store).get(flags.cluster);
  const base: Configured = registered ?? {
    provider: flags.cloudProvider,
    settings: { ...DEFAULT_SETTINGS, mode: 'observe' },
  };
  return { provider: base.provider, settings: settingsFrom(flags, base) };
}

/** Some clouds need more rights than the rest, depending on their configuration. */
async function withCloud(invocation: Invocation): Promise<Configured & { cloud?: Cloud }> {
  const { flags } = invocation;
  if ((flags.cluster ?? flags.cloudProvider ?? flags.cloudConfig) === undefined) return configurationOf(invocation);
  const { engine, cluster } = await openCluster({ ...invocation, mayBeDead: true });
  engine.disconnect();
  return cluster;
}

async function checkedReceiver(invocation: Invocation<ManifestFlags>): Promise<Receiver | undefined> {
  const { flags, terminal } = invocation;
  const [home, token] = [await openHome(flags, terminal), tokenFrom(terminal)];
  const cluster = flags.cluster ?? flags.clusterName ?? DEFAULT_CLUSTER_NAME;
  const isRegistered = flags.cluster !== undefined || flags.stage !== undefined;
  // A wrong token would fail in silence, since the API server ignores the webhook's failures.
  if (
    token &&
    isRegistered &&
    !isKnownToken(token, (await registeredRecipients(home.store)(cluster))?.tokenDigests ?? [])
  )
    throw new ConfigError(
      `OUTRIGGER_WEBHOOK_TOKEN is not a token of the cluster ${cluster} in ${home.place}. Check it, and --cluster.`,
    );
  return receiverOf(invocation, home, { cluster, token });
}

function yamlLines(documents: object[]): string[] {
  const texts = documents.map((document) =>
    stringify(document, { lineWidth: 0, aliasDuplicateObjects: false, version: '1.1' }),
  );
  return texts.join('---\n').trimEnd().split('\n');
}
