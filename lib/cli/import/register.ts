import { rereadCluster } from '../../cluster-api/clusters.js';
import { controllersOf } from '../../controllers/all.js';
import { install } from '../../kubernetes/install.js';
import { rightsFor } from '../../kubernetes/rights.js';
import { addCluster, refuseSecondName } from '../../operations/enrol.js';
import { connectCluster, disconnect } from '../../runtime/connect.js';
import { checkLogin } from '../commands/login-check.js';
import type { Candidate } from './examine.js';
import { failed, notingIn, type Row } from './rows.js';
import { asAdmin, type Run, stopIfInterrupted } from './run.js';

/** Makes Outrigger's ServiceAccount in a new cluster, and registers it with only that one's token. It never throws. */
export async function register(run: Run, { cluster: listed, row, source }: Candidate): Promise<Row> {
  if (!source) return row;
  const { home, management, terminal } = run;
  const ports = { clock: terminal.clock, report: notingIn(row) };
  try {
    stopIfInterrupted(run);
    // In a large fleet, the list is minutes old by now.
    const { hold } = await rereadCluster(management, listed);
    if (hold) return { ...row, state: 'skipped', cluster: undefined, ...hold };
    const access = await source.access();
    await refuseSecondName(home.store, source.name, access, row.clusterUid);

    const { cluster, files, env } = await connectCluster(source, ports);
    await checkLogin(cluster, undefined, ports).finally(() => disconnect(cluster));
    const controllers = controllersOf(cluster);
    const rights = rightsFor(controllers, cluster, { mayWatch: !home.functions });
    const installation = { rights, controllers, keepsRights: true };
    const kubernetes = await asAdmin(run, access, (admin) => install(admin, access, installation, ports));
    const credentials = { kubernetes, configFile: source.configFile, overrides: source.overrides, files, env };
    await addCluster(
      home,
      { ...source, credentials, clusterUid: row.clusterUid, mustBeNew: true },
      terminal.clock.now(),
    );
    return { ...row, state: 'imported' };
  } catch (error) {
    return failed(row, error);
  }
}
