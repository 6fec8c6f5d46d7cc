import type { Store } from '../../model/ports.js';
import { dropPins, pauseCluster, resumeCluster } from '../../operations/controls.js';
import { isError, worstFirst } from '../../operations/fleet-status.js';
import { type FleetFlags, fleetNames, forEachCluster } from '../fleet.js';
import { openHome } from '../home.js';
import { colouredTable, counted, type Row } from '../lines.js';
import { type Invocation, openState } from '../target.js';
import { EXIT, type ExitCode } from '../terminal.js';

export async function pause(invocation: Invocation<FleetFlags & { reason?: string }>): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  if (flags.all)
    return controlAll(invocation, true, (store, name) => pauseCluster(store, name, terminal.clock.now(), flags.reason));
  const { home, name, isKnown } = await openState(invocation);
  await pauseCluster(home.store, name, terminal.clock.now(), flags.reason);
  if (!isKnown) {
    const message = `No reconcile of ${name} is on record in ${home.place}. An Outrigger with another --state-dir, --state-url, --stage or cluster name is not paused.`;
    console.report({ type: 'warning', message });
  }
  console.result({ cluster: name, paused: true }, [`Paused ${name}: no write starts until "outrigger resume".`]);
  return EXIT.done;
}

export async function resume(invocation: Invocation<FleetFlags>): Promise<ExitCode> {
  if (invocation.flags.all) return controlAll(invocation, false, resumeCluster);
  const { home, name } = await openState(invocation);
  await resumeCluster(home.store, name);
  invocation.console.result({ cluster: name, paused: false }, [
    `Resumed ${name}: the next reconcile takes up the work.`,
  ]);
  return EXIT.done;
}

async function controlAll(
  invocation: Invocation,
  paused: boolean,
  control: (store: Store, name: string) => Promise<void>,
): Promise<ExitCode> {
  const home = await openHome(invocation.flags, invocation.terminal);
  const reports = await forEachCluster(invocation, await fleetNames(home), async (cluster) => {
    await control(home.store, cluster);
    return { cluster, paused };
  });
  const clusters = worstFirst(reports, () => []);
  const done = paused ? 'paused' : 'resumed';
  const rows = clusters.map((each): Row =>
    isError(each)
      ? { colour: 'red', cells: [each.cluster, `not ${done}: ${each.error}`] }
      : { cells: [each.cluster, done] },
  );
  const failed = clusters.filter(isError).length;
  invocation.console.result({ clusters }, [
    ...colouredTable(['NAME', 'RESULT'], rows),
    '',
    `${clusters.length - failed} of ${counted(clusters.length, 'cluster')} ${done}.`,
  ]);
  return failed > 0 ? EXIT.unsettled : EXIT.done;
}

export async function repin(invocation: Invocation): Promise<ExitCode> {
  const { home, name } = await openState(invocation);
  const dropped = await dropPins(home.store, name);
  const was = dropped
    ? `is no longer pinned to ${dropped.scope} and the cluster ${dropped.clusterUid}`
    : 'was not pinned';
  invocation.console.result({ cluster: name, dropped: dropped ?? null }, [
    `${name} ${was}. It is pinned anew when one of its instances is next seen.`,
  ]);
  return EXIT.done;
}
