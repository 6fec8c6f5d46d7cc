import { SECOND } from '../model/clock.js';
import type { Cluster } from '../model/cluster.js';
import { cleanUp, type CleanupReport, type DryRun } from '../operations/cleanup/index.js';
import { cleanupRequest } from '../operations/cleanup/request.js';
import { diagnoseCluster, type DoctorReport } from '../operations/doctor.js';
import { planCluster, type PlanReport } from '../operations/plan.js';
import { registryOf } from '../operations/registry.js';
import { sweepCluster, type SweepReport } from '../operations/sweep.js';
import type { FunctionName, Functions } from '../runtime/deployed/functions.js';
import { Replica } from '../runtime/embedded/replica.js';
import type { ConnectedEngine } from '../runtime/engine.js';
import type { SweepSlice } from '../runtime/handlers/reconcile.js';
import { openHome } from './home.js';
import { describesCluster, type Invocation, notRegistered, openCluster } from './target.js';
import { windDown } from './wind-down.js';
import { settingsFrom } from './settings.js';

export type CleanupFlags = Parameters<typeof cleanupRequest>[0];

/** The work that needs a cluster's network, wherever it is done. */
export interface Runner {
  plan(): Promise<PlanReport>;
  doctor(): Promise<DoctorReport>;
  sweep(timeoutMs: number): Promise<SweepReport>;
  cleanup(flags: CleanupFlags, timeoutMs: number): Promise<DryRun | CleanupReport>;
}

export async function runnerFor(invocation: Invocation): Promise<Runner> {
  const remote = await deploymentOf(invocation);
  return remote ? deployedRunner(invocation, remote) : localRunner(invocation);
}

export interface Remote {
  invoke<Result>(name: FunctionName, payload: object): Promise<Result>;
}

/** For a cluster that is registered in a stage. It may be that only the functions can reach it. */
export async function deploymentOf({ flags, terminal, console }: Invocation): Promise<Remote | undefined> {
  const { cluster, stage, local } = flags;
  if (stage === undefined || cluster === undefined || local || describesCluster(flags)) return undefined;
  const home = await openHome(flags, terminal);
  const registration = await registryOf(home.store).get(cluster);
  if (!registration) throw await notRegistered(cluster, home);
  const settings = settingsFrom(flags, registration);
  const functions: Functions | undefined = await home.functions?.();
  return (
    functions && {
      invoke(name, payload) {
        console.report({ type: 'progress', cluster, message: `Running in the function ${name} of ${home.place}` });
        return functions.invoke(name, { cluster, settings, ...payload }, terminal.signal);
      },
    }
  );
}

function localRunner(invocation: Invocation): Runner {
  async function run<Report>(
    work: (engine: ConnectedEngine, cluster: Cluster) => Promise<Report>,
    { timeoutMs = Infinity, mayBeDead = false, takesLocks = false } = {},
  ): Promise<Report> {
    const { engine, cluster, home } = await openCluster({ ...invocation, mayBeDead });
    const replica = takesLocks && home.database ? new Replica(home.database, engine) : undefined;
    const { signal, finish } = windDown(engine, invocation.terminal.signal, timeoutMs);
    try {
      await replica?.start();
      return await work({ ...engine, signal, processes: replica?.processes ?? engine.processes }, cluster);
    } finally {
      finish();
      await replica?.stop();
    }
  }
  return {
    plan: () => run(planCluster),
    doctor: () => run(diagnoseCluster),
    sweep: (timeoutMs) =>
      run((engine, cluster) => sweepCluster(engine, cluster, timeoutMs), { timeoutMs, takesLocks: true }),
    cleanup(flags, timeoutMs) {
      const request = cleanupRequest(flags);
      return run((engine, cluster) => cleanUp(engine, cluster, request, timeoutMs), {
        timeoutMs,
        mayBeDead: request.scope.of === 'all',
        takesLocks: true,
      });
    },
  };
}

function deployedRunner({ terminal: { clock }, console }: Invocation, remote: Remote): Runner {
  function tell({ cluster, changes }: Pick<SweepReport, 'cluster' | 'changes'>): void {
    for (const change of changes) console.report({ type: 'write', cluster, change });
  }
  return {
    plan: () => remote.invoke('inspect', { command: 'plan' }),
    doctor: () => remote.invoke('inspect', { command: 'doctor' }),
    async sweep(timeoutMs) {
      const end = clock.now() + timeoutMs;
      const changes: SweepReport['changes'] = [];
      for (let resumed: number | undefined; ; await clock.sleep(SECOND)) {
        const payload = { command: 'sweep', startedAt: resumed, timeoutMs: Math.max(0, end - clock.now()) };
        const { startedAt, ...report } = await remote.invoke<SweepSlice>('reconcile', payload);
        tell(report);
        changes.push(...report.changes);
        if (!report.timedOut || clock.now() + SECOND >= end) return { ...report, changes };
        resumed = startedAt;
      }
    },
    async cleanup({ orphans, service, nodes, all, includeUnproven, clusterUid, confirm }, timeoutMs) {
      const payload = { orphans, service, nodes, all, includeUnproven, clusterUid, confirm, timeoutMs };
      const report = await remote.invoke<DryRun | CleanupReport>('cleanup', payload);
      if (!('confirm' in report)) tell(report);
      return report;
    },
  };
}
