import type { CloseLater } from '../../model/census.js';
import { DEFAULT_SETTINGS } from '../../model/cluster.js';
import { ConfigError } from '../../model/errors.js';
import type { Connection, Member } from '../../operations/leaks/members.js';
import { registryOf } from '../../operations/registry.js';
import { type ClusterSource, connectCluster, disconnect } from '../../runtime/connect.js';
import { storedSource } from '../../runtime/registered.js';
import type { LeaksFlags } from '../commands/leaks.js';
import { openHome } from '../home.js';
import { settingsFrom } from '../settings.js';
import { describesCluster, type Invocation, notRegistered, sourceFrom } from '../target.js';

const HOW_TO_CHOOSE = 'Give one of --all, --cluster NAME, and --cloud-provider with --cloud-config and --kubeconfig.';

/** The cluster that the flags describe, if they do, and every registered one. */
export async function openMembers(invocation: Invocation<LeaksFlags>, closeLater: CloseLater): Promise<Member[]> {
  const { flags, terminal, console } = invocation;
  const { clock } = terminal;
  const ways = [flags.all === true, flags.cluster !== undefined, describesCluster(flags)].filter(Boolean);
  if (ways.length !== 1)
    throw new ConfigError(
      `${ways.length === 0 ? 'No cluster is given.' : 'Those flags cannot be mixed.'} ${HOW_TO_CHOOSE}`,
    );

  async function connect(source: ClusterSource, isQuiet: boolean): Promise<Connection> {
    const { cluster } = await connectCluster(source, { clock, report: isQuiet ? () => undefined : console.report });
    closeLater({ close: () => disconnect(cluster) });
    return { cluster, input: { ...source, clock, warn: () => undefined } };
  }

  const members: Member[] = [];
  if (describesCluster(flags)) {
    const source = await sourceFrom({ ...invocation, mayBeDead: true }, { ...DEFAULT_SETTINGS, mode: 'sole' });
    const connection = await connect(source, false);
    const { store } = await openHome(flags, terminal, { server: source.kubeconfig?.server });
    const { name, provider, kubeconfig } = source;
    const origin = kubeconfig ? 'flags' : 'login';
    members.push({ name, provider, origin, store, isSelected: true, connect: () => Promise.resolve(connection) });
  }

  const home = await openHome(flags, terminal);
  const registry = registryOf(home.store);
  const registered = await registry.each();
  if (flags.cluster !== undefined && !registered.has(flags.cluster)) throw await notRegistered(flags.cluster, home);
  if (flags.all && registered.size === 0)
    throw new ConfigError(
      `No cluster is registered in ${home.place}. Add one with "outrigger cluster add", or give --kubeconfig, --cloud-provider and --cloud-config.`,
    );
  if (!describesCluster(flags)) await home.database?.secrets.checkKey();
  for (const [name, listed] of registered) {
    const overridden = name === flags.cluster && listed ? settingsFrom(flags, listed) : undefined;
    members.push({
      name,
      provider: listed?.provider,
      clusterUid: listed?.clusterUid,
      origin: 'registry',
      store: home.store,
      isSelected: flags.all === true || name === flags.cluster,
      async connect() {
        // Reading a record that could not be listed says what is wrong with it.
        const registration = listed ?? (await registry.get(name));
        if (!registration) throw await notRegistered(name, home);
        const source = await storedSource(home, name, registration, clock);
        return connect({ ...source, settings: overridden ?? source.settings }, name !== flags.cluster);
      },
    });
  }
  return members;
}
