import type { Finding } from '../../model/diagnosis.js';
import { diagnoseCluster, type DoctorReport } from '../../operations/doctor.js';
import { type ClusterError, isError, worstFirst } from '../../operations/fleet-status.js';
import { registryOf } from '../../operations/registry.js';
import type { StageDiagnosis } from '../../runtime/deployed/diagnosis.js';
import { fleetNames, forEachCluster } from '../fleet.js';
import { colouredTable, counted, findingLines, type Row } from '../lines.js';
import { settingsFrom } from '../settings.js';
import { type Invocation, notRegistered, openRegistry } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { windDown } from '../wind-down.js';

const HEADINGS = ['NAME', 'PASSED', 'WARNINGS', 'FAILED', 'DETAIL'];

/** `stage` is set if the clusters are to be checked from its functions. */
export async function doctorOfAll(invocation: Invocation, stage: StageDiagnosis | undefined): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  const { home, engine } = await openRegistry(invocation, (settings) => settings);
  const names = await fleetNames(home);
  const functions = stage && (await home.functions?.());
  const { signal, finish } = windDown(engine, terminal.signal);

  async function diagnose(name: string): Promise<DoctorReport> {
    if (stage?.broken.includes('inspect'))
      throw new Error('It was not checked, since that is the job of the function inspect. Add --local.');
    if (functions) {
      const registration = await registryOf(home.store).get(name);
      const settings = registration && settingsFrom(flags, registration);
      return functions.invoke('inspect', { command: 'doctor', cluster: name, settings }, terminal.signal);
    }
    const cluster = await engine.cluster(name);
    if (!cluster) throw await notRegistered(name, home);
    return diagnoseCluster({ ...engine, signal, report: () => undefined }, cluster);
  }

  const reports = await forEachCluster(invocation, names, diagnose).finally(finish);
  const clusters = worstFirst(reports, ({ findings }) => [count(findings, 'failed'), count(findings, 'warning')]);
  const sick = clusters.filter((each) => isError(each) || !each.healthy).length;
  const findings = stage?.findings ?? [];
  const healthy = sick === 0 && count(findings, 'failed') === 0;
  console.result({ healthy, findings, clusters }, [
    ...(findings.length > 0 ? [...findings.flatMap(findingLines), ''] : []),
    ...colouredTable(HEADINGS, clusters.map(rowOf)),
    '',
    `${sick} of ${counted(clusters.length, 'cluster')} failed. For every finding and its fix, use --cluster NAME in place of --all.`,
  ]);
  return healthy ? EXIT.done : EXIT.unsettled;
}

function count(findings: Finding[], status: Finding['status']): number {
  return findings.filter((each) => each.status === status).length;
}

function rowOf(report: DoctorReport | ClusterError): Row {
  if (isError(report)) return { colour: 'red', cells: [report.cluster, '-', '-', '-', report.error] };
  const { cluster, findings, healthy } = report;
  const worst = findings.find(({ status }) => status === (healthy ? 'warning' : 'failed'));
  const counts = (['ok', 'warning', 'failed'] as const).map((status) => String(count(findings, status)));
  return {
    colour: worst && (healthy ? 'yellow' : 'red'),
    cells: [cluster, ...counts, worst ? `${worst.check}: ${worst.message}` : ''],
  };
}
