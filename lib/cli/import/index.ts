import pLimit from 'p-limit';
import { type ApiCluster, listClusters } from '../../cluster-api/clusters.js';
import { Management } from '../../cluster-api/management.js';
import { KubernetesClient } from '../../kubernetes/client.js';
import { groupBy } from '../../model/collections.js';
import { ConfigError, failedAs, messageOf } from '../../model/errors.js';
import { knownClusters } from '../../operations/enrol.js';
import { openHome } from '../home.js';
import { counted } from '../lines.js';
import { readKubeconfig } from '../target.js';
import { EXIT, type ExitCode, type Line, render } from '../terminal.js';
import { type Candidate, examine } from './examine.js';
import { type Import, type Wanted, wantedBy } from './flags.js';
import { register } from './register.js';
import { failed, remarksOn, type Row, sourceOf, tableOf, tally, worstFirst } from './rows.js';
import type { Run } from './run.js';

const CONCURRENT_CLUSTERS = 16;

export async function clusterImport(invocation: Import): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const wanted = wantedBy(invocation);
  const { access } = await readKubeconfig(flags.managementKubeconfig, terminal);
  const home = await openHome(flags, terminal, { report: console.report });
  // Before any cluster is given a ServiceAccount whose token could then not be stored.
  if (!flags.dryRun) await home.database?.secrets.checkKey();
  const client = new KubernetesClient(access, terminal.clock);
  try {
    const run = { ...invocation, home, management: new Management(client), known: await knownClusters(home.store) };
    const clusters = await selectClusters(run, wanted);
    const candidates = withoutTwins(await each(run, 'Examining', clusters, (cluster) => examine(run, cluster)));
    const outcomes = flags.dryRun ? candidates.map(({ row }) => row) : await registerAll(run, candidates);
    const rows = worstFirst([...outcomes, ...notFound(wanted, clusters)]);
    console.result({ dryRun: flags.dryRun === true, clusters: rows }, report(run, rows));
    return rows.some(({ state }) => state === 'failed') ? EXIT.unsettled : EXIT.done;
  } finally {
    client.close();
  }
}

async function selectClusters({ flags, management }: Run, wanted: Wanted[]): Promise<ApiCluster[]> {
  const namespaces = wanted.length === 0 ? [undefined] : [...new Set(wanted.map(({ namespace }) => namespace))];
  const listed: ApiCluster[] = [];
  try {
    if (!(await management.serves('Cluster')))
      throw new ConfigError(
        `The cluster in ${flags.managementKubeconfig} does not serve Cluster API's Clusters in v1beta2 or v1beta1. Give the kubeconfig of a management cluster.`,
      );
    for (const namespace of namespaces)
      listed.push(...(await listClusters(management, { namespace, labelSelector: flags.selector })));
  } catch (error) {
    if (failedAs(error, 'rejected') && flags.selector)
      throw new ConfigError(`${messageOf(error)}. Correct --selector.`);
    if (failedAs(error, 'denied'))
      throw new ConfigError(`${messageOf(error)}. Give --management-kubeconfig the rights in docs/cluster-api.md.`);
    throw error;
  }
  const clusters = listed.filter((cluster) => wanted.length === 0 || wanted.some((one) => covers(one, cluster)));
  const providers = new Set(clusters.flatMap(({ provider }) => provider ?? []));
  if (providers.size > 1 && (flags.cloudConfig ?? flags.set))
    throw new ConfigError(
      `--cloud-config and --set are for one provider, but these Clusters are on ${[...providers].join(' and ')}. Name fewer, or add --selector.`,
    );
  return clusters;
}

function covers({ namespace, name }: Wanted, cluster: ApiCluster): boolean {
  return namespace === cluster.namespace && (name ?? cluster.name) === cluster.name;
}

function notFound(wanted: Wanted[], clusters: ApiCluster[]): Row[] {
  const message = 'No such Cluster was found. Check the name, and --selector if you gave one.';
  return wanted
    .filter((one) => !clusters.some((cluster) => covers(one, cluster)))
    .map(({ namespace, name = '*' }) => ({
      source: sourceOf({ namespace, name }),
      state: 'failed',
      message,
      notes: [],
    }));
}

/** Of two Clusters that lead to one UID, one may be an impostor, and coming first must not win it the place. */
function withoutTwins(candidates: Candidate[]): Candidate[] {
  const byUid = groupBy(candidates, ({ row }) => row.clusterUid ?? row.source);
  return candidates.map((candidate) => {
    const { cluster, row, source } = candidate;
    const twins = (byUid.get(row.clusterUid ?? row.source) ?? []).filter((other) => other !== candidate);
    if (!source || twins.length === 0) return candidate;
    const message = `Its API server gives the same kube-system UID as that of ${twins.map((twin) => twin.row.source).join(' and ')}. Import the genuine one alone: outrigger cluster import NAMESPACE/NAME.`;
    return { cluster, row: failed(row, new ConfigError(message)) };
  });
}

async function registerAll(run: Run, candidates: Candidate[]): Promise<Row[]> {
  const { terminal, console, home } = run;
  const fresh = candidates.filter(({ source }) => source);
  if (fresh.length > 0) {
    const heading = `Registering ${counted(fresh.length, 'cluster')} in ${home.place}, in the mode observe:`;
    console.endProgress();
    for (const line of [heading, ...tableOf(fresh.map(({ row }) => row)), ''])
      terminal.stderr.write(`${render(line, terminal.stderr, terminal)}\n`);
  }
  const done = await each(run, 'Registering', fresh, async (candidate) => {
    const row = await register(run, candidate);
    console.report({ type: 'info', message: `${row.source}: ${row.state}` });
    return row;
  });
  return [...done, ...candidates.flatMap(({ row, source }) => (source ? [] : row))];
}

function each<Item, Result>(
  { console }: Run,
  doing: string,
  items: Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  let done = 0;
  const show = (): void =>
    console.report({ type: 'progress', message: `${doing} clusters: ${done} of ${items.length}` });
  show();
  return pLimit(CONCURRENT_CLUSTERS).map(items, async (item) => {
    const result = await work(item);
    done++;
    show();
    return result;
  });
}

function report({ flags, home }: Run, rows: Row[]): Line[] {
  if (rows.length === 0)
    return [`The management cluster has no Cluster${flags.selector ? ' that matches --selector' : ''}.`];
  const remarks = rows.flatMap(remarksOn);
  const imported = rows.find(({ state }) => state === 'imported');
  return [
    ...tableOf(rows),
    '',
    ...(remarks.length > 0 ? [...remarks, ''] : []),
    `${counted(rows.length, 'cluster')}: ${tally(rows)}.`,
    ...(flags.dryRun ? [`Nothing was written. Without --dry-run, the new ones are registered in ${home.place}.`] : []),
    ...(imported ? [`Next: "outrigger doctor" and "outrigger plan", with --cluster ${imported.cluster}.`] : []),
  ];
}
