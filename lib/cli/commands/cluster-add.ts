import { readTextFile } from '../../config/files.js';
import { StateStore } from '../../engine/state/store.js';
import { type KubernetesAccess, KubernetesClient } from '../../kubernetes/client.js';
import { install } from '../../kubernetes/install.js';
import { rightsFor } from '../../kubernetes/rights.js';
import { DEFAULT_SETTINGS, isValidName } from '../../model/cluster.js';
import { ConfigError, failedAs, messageOf, RequestError } from '../../model/errors.js';
import { addCluster, newToken, refuseSecondName, removeCluster } from '../../operations/enrol.js';
import { type Registration, registryOf } from '../../operations/registry.js';
import { type ClusterSource, connectCluster, disconnect } from '../../runtime/connect.js';
import { storedSource } from '../../runtime/registered.js';
import { type OpenHome, openHome } from '../home.js';
import { type ReceiverFlags, receiverOf, tokenFrom } from '../receiver.js';
import { type Invocation, readKubeconfig, sourceFrom } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { checkLogin } from './login-check.js';
import { settingsFrom } from '../settings.js';
import { controllersOf } from '../../controllers/all.js';
import { isPinnedTo } from '../../engine/guard/pins.js';

export interface AddFlags extends ReceiverFlags {
  adminKubeconfig?: string;
  rotateToken?: boolean;
  retireToken?: boolean;
}

type Add = Invocation<AddFlags>;

export async function clusterAdd(invocation: Add): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const name = nameOf(invocation);
  const warn = (message: string): void => console.report({ type: 'warning', message });
  const home = await openHome(flags, terminal, { report: console.report });
  await home.database?.secrets.checkKey();
  const existing = await registryOf(home.store).get(name);
  const given = tokenFrom(terminal);
  if (given && flags.rotateToken)
    throw new ConfigError(
      '--rotate-token makes a token, and OUTRIGGER_WEBHOOK_TOKEN gives one. Unset the variable, or leave the flag out.',
    );
  const made = flags.rotateToken || !(existing || given) ? newToken() : undefined;
  const token = given ?? made;

  const source = { ...(await sourceOf(invocation, home, name, existing)), stageRegion: await home.region?.() };
  if (!existing || flags.cloudConfig) source.registration = 'new';
  const { cluster, files, env } = await connectCluster(source, { clock: terminal.clock, report: console.report });
  const registered = existing && (() => storedSource(home, name, existing, terminal.clock));
  const scope = await checkLogin(cluster, registered, { clock: terminal.clock, report: console.report }).finally(() =>
    disconnect(cluster),
  );
  let kubernetes = await source.access();
  const client = new KubernetesClient(source.access, terminal.clock);
  let clusterUid: string | undefined;
  try {
    if (!existing || flags.kubeconfig || flags.adminKubeconfig) {
      clusterUid = await identify(client, invocation, existing);
      await refuseSecondName(home.store, name, kubernetes, clusterUid);
    }
    if (flags.adminKubeconfig) {
      const receiver = await receiverOf(invocation, home, { cluster: name, token });
      const controllers = controllersOf(cluster);
      kubernetes = await install(
        client,
        kubernetes,
        { rights: rightsFor(controllers, cluster, { mayWatch: !home.functions }), controllers, receiver },
        { clock: terminal.clock, report: console.report },
      );
    }
  } finally {
    client.close();
  }

  const { configFile, overrides, settings } = source;
  const credentials = { kubernetes, configFile, overrides, files, env };
  const enrolment = { ...source, name, credentials, clusterUid, token, retiresToken: flags.retireToken };
  const { tokenDigests } = await addCluster(home, enrolment, terminal.clock.now());
  if (!existing && clusterUid === undefined) await identifyFromStage(invocation, home, name, kubernetes);
  const pins = await new StateStore(home.store, name).pins.get();
  if (clusterUid && pins && clusterUid !== pins.clusterUid)
    warn(`${name} was another cluster, with the UID ${pins.clusterUid}. Nothing is written until "outrigger repin".`);
  if (scope && pins && !isPinnedTo(pins, scope))
    warn(
      `The login is for ${scope.description}, but ${name} is pinned to ${pins.scope}. Nothing is written until the cloud configuration is corrected, or "outrigger repin".`,
    );
  console.result({ cluster: name, mode: settings.mode, token: made }, [
    `${existing ? 'Updated' : 'Added'} ${name} in ${home.place}, in the mode ${settings.mode}.`,
    ...(made ? [`Its webhook token, which is not shown again: ${made}`] : []),
    ...(tokenDigests.length > 1 ? ['Its previous webhook token is valid too, until --retire-token.'] : []),
    ...(existing ? [] : [`Next: "outrigger doctor" and "outrigger plan", with --cluster ${name}.`]),
  ]);
  return EXIT.done;
}

function nameOf({ args, flags }: Add): string {
  const name = args[0] ?? flags.cluster ?? flags.clusterName;
  if (name === undefined) throw new ConfigError('Name the cluster: outrigger cluster add NAME --kubeconfig ...');
  if (!isValidName(name))
    throw new ConfigError(
      `"${name}" cannot name a cluster. Use up to 100 letters, digits, dots, dashes and underscores.`,
    );
  if ((flags.webhookUrl ?? flags.webhookCa) !== undefined && !flags.adminKubeconfig)
    throw new ConfigError('Applying the webhook takes --admin-kubeconfig. Without it, use "outrigger manifests".');
  return name;
}

/** What the flags leave out stays as it is registered. A --cloud-config and its --set flags count as one. */
async function sourceOf(
  { flags, terminal }: Add,
  home: OpenHome,
  name: string,
  existing: Registration | undefined,
): Promise<ClusterSource> {
  const file = flags.adminKubeconfig ?? flags.kubeconfig;
  const kubeconfig = file === undefined ? undefined : await readKubeconfig(file, terminal);
  if (kubeconfig?.plugin && !flags.adminKubeconfig) {
    throw new ConfigError(
      `${file} logs in through ${kubeconfig.plugin}, which cannot run in Lambda or be stored. Give it as --admin-kubeconfig instead: Outrigger then makes a ServiceAccount, and stores only its token.`,
    );
  }
  const clusterName = flags.clusterName ?? existing?.clusterName;
  const base = existing?.settings ?? { ...DEFAULT_SETTINGS, mode: 'observe' };
  if (!existing || (kubeconfig && flags.cloudConfig)) {
    const cloudProvider = flags.cloudProvider ?? existing?.provider;
    return sourceFrom({ flags: { ...flags, kubeconfig: file, cloudProvider, clusterName }, terminal }, base);
  }
  const stored = await storedSource(home, name, existing, terminal.clock);
  const readEnv = (variable: string): string | undefined => terminal.env[variable];
  const cloud = flags.cloudConfig
    ? { configFile: flags.cloudConfig, overrides: [], readFile: readTextFile, readEnv }
    : stored;
  return {
    ...stored,
    ...cloud,
    provider: flags.cloudProvider ?? stored.provider,
    clusterName: clusterName || stored.clusterName,
    overrides: flags.set ?? cloud.overrides,
    settings: settingsFrom(flags, { provider: flags.cloudProvider ?? stored.provider, settings: base }),
    access: kubeconfig?.access ?? stored.access,
  };
}

/** Undefined if the API server does not say, as when it is not up yet. */
async function identify(
  client: KubernetesClient,
  { flags, console }: Add,
  existing: Registration | undefined,
): Promise<string | undefined> {
  try {
    return await client.clusterUid();
  } catch (error) {
    if (error instanceof RequestError && error.failure.status === 401)
      throw new ConfigError(`${messageOf(error)}. Nothing was stored. Give a kubeconfig with valid credentials.`);
    if (flags.adminKubeconfig)
      throw new Error(
        `${messageOf(error)}. Nothing was stored. --admin-kubeconfig needs an API server that answers; --kubeconfig does not.`,
      );
    // Only credentials that have worked are known to be better than these.
    if (failedAs(error, 'denied') && existing?.clusterUid !== undefined)
      throw new ConfigError(
        `${messageOf(error)}. The stored credentials stay. Apply "outrigger manifests" to give the new ones their rights first.`,
      );
    const advice = failedAs(error, 'denied')
      ? 'Apply "outrigger manifests" to give it its rights.'
      : 'That is fine if it is not up yet, or not reachable from here.';
    console.report({ type: 'warning', message: `${messageOf(error)}. ${advice}` });
    return undefined;
  }
}

/** A private API server answers only the functions, and they need the credentials stored first. */
async function identifyFromStage(
  { terminal }: Add,
  home: OpenHome,
  name: string,
  access: KubernetesAccess,
): Promise<void> {
  const functions = await home.functions?.();
  const { clusterUid } =
    (await functions
      ?.invoke<{ clusterUid: string }>('inspect', { cluster: name, command: 'identity' }, terminal.signal)
      .catch(() => undefined)) ?? {};
  if (clusterUid === undefined) return;
  try {
    await refuseSecondName(home.store, name, access, clusterUid);
  } catch (error) {
    await removeCluster(home, name);
    throw error;
  }
  await registryOf(home.store).update((current) => current && { ...current, clusterUid }, name);
}
