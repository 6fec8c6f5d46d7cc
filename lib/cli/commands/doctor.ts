import type { Finding } from '../../model/diagnosis.js';
import { registryOf } from '../../operations/registry.js';
import type { StageDiagnosis } from '../../runtime/deployed/diagnosis.js';
import type { FleetFlags } from '../fleet.js';
import { openHome } from '../home.js';
import { counted, findingLines } from '../lines.js';
import { runnerFor } from '../runner.js';
import { DEFAULT_CLUSTER_NAME, describesCluster, type Invocation, notRegistered } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';
import { doctorOfAll } from './fleet-doctor.js';

export async function doctor(invocation: Invocation<FleetFlags>): Promise<ExitCode> {
  const { flags } = invocation;
  const stage = flags.local ? undefined : await diagnoseDeployment(invocation);
  if (flags.all) return doctorOfAll(invocation, stage);
  const { cluster, findings: ofCluster } = await diagnoseGivenCluster(invocation, stage);
  const findings = [...(stage?.findings ?? []), ...ofCluster];
  const report = { cluster, healthy: findings.every(({ status }) => status !== 'failed'), findings };
  const count = (status: Finding['status']): number => report.findings.filter((each) => each.status === status).length;
  const total = `${count('ok')} passed, ${counted(count('warning'), 'warning')}, ${count('failed')} failed.`;
  invocation.console.result(report, [...report.findings.flatMap(findingLines), '', ['bold', total]]);
  return report.healthy ? EXIT.done : EXIT.unsettled;
}

async function diagnoseDeployment({ flags, terminal, console }: Invocation): Promise<StageDiagnosis | undefined> {
  if (flags.stage === undefined) return undefined;
  const home = await openHome(flags, terminal);
  // A stage or a name that does not exist is bad usage, and no reason to start anything.
  const registration = await registryOf(home.store).get(flags.cluster ?? DEFAULT_CLUSTER_NAME);
  if (flags.cluster !== undefined && !registration) throw await notRegistered(flags.cluster, home);
  const functions = await home.functions?.();
  console.report({ type: 'progress', message: `Starting the functions of ${home.place}` });
  const { diagnoseStage } = await import('../../runtime/deployed/diagnosis.js');
  return functions && diagnoseStage(functions, terminal.signal);
}

async function diagnoseGivenCluster(
  invocation: Invocation,
  stage: StageDiagnosis | undefined,
): Promise<{ cluster?: string; findings: Finding[] }> {
  const { cluster } = invocation.flags;
  if (stage && !describesCluster(invocation.flags)) {
    if (cluster === undefined) return { findings: [] };
    if (stage.broken.includes('inspect')) {
      const message = 'It was not checked, since that is the job of the function inspect.';
      return {
        cluster,
        findings: [{ check: 'Cluster', status: 'warning', message, fix: 'Add --local to check it from here.' }],
      };
    }
  }
  return (await runnerFor(invocation)).doctor();
}
