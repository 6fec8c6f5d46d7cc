import { adminAccess } from '../../cluster-api/admin-access.js';
import { type Ccm, findCcms, flagOf, isUnresolved } from '../../cluster-api/ccm.js';
import type { SetupRequest } from '../../cluster-api/cloud-setup.js';
import type { ApiCluster, Provider } from '../../cluster-api/clusters.js';
import { type Gap, Missing } from '../../cluster-api/missing.js';
import { SETUPS } from '../../cluster-api/providers.js';
import { controllersOf } from '../../controllers/all.js';
import { fencing } from '../../controllers/index.js';
import type { KubernetesAccess, KubernetesClient } from '../../kubernetes/client.js';
import { isValidName } from '../../model/cluster.js';
import { ConfigError } from '../../model/errors.js';
import { hasSameAuthority, isSameCluster } from '../../operations/enrol.js';
import { type ClusterSource, connectCluster, disconnect } from '../../runtime/connect.js';
import { DEFAULT_CLUSTER_NAME } from '../target.js';
import { settingsOfCcm } from './ccm-settings.js';
import { suppliedBy } from './flags.js';
import { failed, notingIn, type Row, sourceOf } from './rows.js';
import { asAdmin, type Run, stopIfInterrupted } from './run.js';

export interface Candidate {
  cluster: ApiCluster;
  row: Row;
  /** Only a new cluster has it. Its access is still the administrator's. */
  source?: ClusterSource;
}

/** Works out what would become of one Cluster. It writes nothing, and never throws. */
export async function examine(run: Run, cluster: ApiCluster): Promise<Candidate> {
  const { provider, hold } = cluster;
  const row: Row = { source: sourceOf(cluster), provider, state: hold ? 'skipped' : 'new', ...hold, notes: [] };
  if (!provider) return { cluster, row: cluster.damage ? failed(row, cluster.damage) : row };
  try {
    stopIfInterrupted(run);
    const access = await adminAccess(run.management, cluster, run.terminal.clock);
    // One that is on hold is asked who it is only if it looks like a registered one, as it does during a move.
    if (hold && !run.known.some((each) => hasSameAuthority(each, access))) return { cluster, row };
    return await asAdmin(run, access, async (admin) => {
      Object.assign(row, { server: access.server, clusterUid: await identify(admin) });
      const registered = recognize(run, row, access);
      if (registered || hold) return { cluster, row: registered ?? row };
      const source = await sourceFor(run, { ...cluster, provider }, row, { admin, access });
      const ports = { clock: run.terminal.clock, report: notingIn(row) };
      disconnect((await connectCluster(source, ports)).cluster);
      return { cluster, row: { ...row, cluster: source.name, clusterName: source.clusterName }, source };
    });
  } catch (error) {
    return { cluster, row: hold ? row : failed(row, error) };
  }
}

/** The UID goes into the keys of records and into tags. */
async function identify(admin: KubernetesClient): Promise<string> {
  const uid: unknown = await admin.clusterUid();
  if (typeof uid === 'string' && /^[\da-f-]{36}$/i.test(uid)) return uid;
  throw new ConfigError('Its API server gives kube-system no valid UID. Check the server in its kubeconfig.');
}

function recognize({ known }: Run, row: Row, access: KubernetesAccess): Row | undefined {
  const same = known.find((each) => isSameCluster(each, access, row.clusterUid));
  if (!same) return undefined;
  const { name, registration } = same;
  if (!registration)
    throw new ConfigError(`The registration of ${name} cannot be read. "outrigger cluster list" says why.`);
  if (!hasSameAuthority(same, access))
    throw new ConfigError(
      `Its API server claims to be the registered cluster ${name}, but has another certificate authority. Nothing was changed. If ${name} is the genuine one, leave this Cluster out with --selector. If not, run "outrigger cluster remove ${name}" first.`,
    );
  if (registration.server !== access.server)
    row.notes.push(`Its kubeconfig has the server ${access.server}. ${name} keeps ${registration.server}.`);
  if (row.reason === 'paused' && controllersOf(registration).includes(fencing))
    row.notes.push(`Fencing goes on while a Cluster is paused. To stop it, run "outrigger pause --cluster ${name}".`);
  return { ...row, state: 'registered', cluster: name, clusterName: registration.clusterName };
}

/** Names every gap at once, so that one more run is enough. */
async function sourceFor(
  run: Run,
  cluster: ApiCluster & { provider: Provider },
  row: Row,
  { admin, access }: { admin: KubernetesClient; access: KubernetesAccess },
): Promise<ClusterSource> {
  const { flags, management, home } = run;
  const { provider } = cluster;
  const ccms = await findCcms(admin, provider, flags.ccmNamespace);
  const ccm = ccms.length === 1 ? ccms[0] : undefined;
  const whyNoCcm =
    ccms.length === 0
      ? `No cloud-controller-manager was found in ${flags.ccmNamespace} (--ccm-namespace).`
      : `It has several controllers: ${ccms.map(({ description }) => description).join(', ')}.`;
  const note = (message: string): void => void row.notes.push(message);
  const request = { management, cluster, ccm, whyNoCcm, supplied: suppliedBy(run), note };

  const gaps: Gap[] = [];
  const orGap = async <Value>(find: () => Value | Promise<Value>): Promise<Value | undefined> => {
    try {
      return await find();
    } catch (error) {
      if (!(error instanceof Missing)) throw error;
      gaps.push(...error.gaps);
      return undefined;
    }
  };
  const name = await orGap(() => freeName(run, cluster));
  const clusterName = await orGap(() => clusterNameOf(run, request));
  const setup = await orGap(() => SETUPS[provider](request));
  if (!name || !clusterName || !setup) throw new Missing(...gaps);

  const { login, ...cloud } = setup;
  row.login = login;
  if (!ccm)
    note(
      `${whyNoCcm} Its settings are the defaults, with Pod routes ${flags.configureCloudRoutes ? 'on' : 'off (--configure-cloud-routes)'}.`,
    );
  return {
    ...cloud,
    name,
    provider,
    clusterName,
    overrides: request.supplied.overrides,
    settings: settingsOfCcm([...(ccm?.flags ?? []), ...routeFlags(run, request)], provider, notingIn(row)),
    stageRegion: await home.region?.(),
    registration: 'new',
    access: () => Promise.resolve(access),
  };
}

/** A namespace's name has no dot, so no two Clusters of one management cluster get the same name. */
function freeName({ flags, known }: Run, cluster: ApiCluster): string {
  const name = flags.name ?? `${cluster.namespace}.${cluster.name}`;
  // Some file systems ignore case.
  const isTaken = known.some((each) => each.name.toLowerCase() === name.toLowerCase());
  if (isValidName(name) && !isTaken) return name;
  const why = isTaken
    ? `Another cluster is registered as ${name}, perhaps an earlier one that is gone.`
    : `${name} has more than 100 characters.`;
  throw new Missing({ what: 'a name for the registry', why, flag: '--name' });
}

function clusterNameOf({ flags }: Run, { ccm, whyNoCcm, note }: SetupRequest): string {
  const given = flags.clusterName;
  const its = ccm && (flagOf(ccm, '--cluster-name') ?? DEFAULT_CLUSTER_NAME);
  if (its && !isUnresolved(its)) {
    if (given && given !== its) note(`--cluster-name is not used, since the ${ccm.description} runs as ${its}.`);
    return its;
  }
  if (given) return given;
  const why = ccm ? `The ${ccm.description} does not spell it out.` : whyNoCcm;
  throw new Missing({ what: "the in-cluster controller's cluster name", why, flag: '--cluster-name' });
}

/** Most network plugins need no routes, so a Cluster's Pod ranges alone turn none on. */
function routeFlags({ flags: { configureCloudRoutes } }: Run, { ccm, cluster }: SetupRequest): Ccm['flags'] {
  if (configureCloudRoutes === undefined) return [];
  const choice: Ccm['flags'] = [['--configure-cloud-routes', String(configureCloudRoutes)]];
  if (!configureCloudRoutes || flagOf(ccm, '--cluster-cidr')) return choice;
  if (cluster.podCidrs.length === 0)
    throw new ConfigError("--configure-cloud-routes needs the Pods' ranges. Set spec.clusterNetwork.pods.cidrBlocks.");
  return [...choice, ['--cluster-cidr', cluster.podCidrs.join(',')]];
}
