import { Command } from 'commander';
import { type Ccm, isUnresolved } from '../../cluster-api/ccm.js';
import { controllersOf } from '../../controllers/all.js';
import type { Reporter } from '../../model/activity.js';
import { type ClusterSettings, DEFAULT_SETTINGS } from '../../model/cluster.js';
import { ConfigError, messageOf } from '../../model/errors.js';
import { type Flags, withClusterFlags } from '../flags.js';
import { splitCommandLine } from '../pasted.js';
import { settingsFrom } from '../settings.js';
import { withUpstreamFlags } from '../upstream-behaviour.js';
import { SHARED_FLAGS, UPSTREAM_FLAGS } from '../upstream-flags.js';

/** These are worked out elsewhere. */
const NO_SETTINGS = /^--(cloud-config.*|cloud-provider|cluster-name|kubeconfig|master|enable-dynamic-reloading)$/;

/** The settings that `cluster add` would store if upstream's flags among these were pasted. Outrigger's own are not read. */
export function settingsOfCcm(flags: Ccm['flags'], provider: string, report: Reporter): ClusterSettings {
  const words = flags
    .filter(([name, value]) => SHARED_FLAGS.has(name) || (UPSTREAM_FLAGS.has(name) && !isUnresolved(value)))
    .flatMap(([name, value]) => (NO_SETTINGS.test(name) ? [] : `${name}=${value}`));
  const command = withClusterFlags(new Command())
    .exitOverride()
    .configureOutput({ outputError: () => undefined });
  try {
    const { argv, upstream } = splitCommandLine(command, words);
    const own = command.parse(argv, { from: 'user' }).opts<Flags>();
    const pasted = withUpstreamFlags({ ...own, mode: 'observe' as const }, upstream, report);
    const settings = settingsFrom(pasted, { provider, settings: { ...DEFAULT_SETTINGS, mode: 'observe' } });
    // Those that upstream lacks can disrupt, so they need the operator's consent.
    const ours = controllersOf({ provider, settings }).find(({ lease }) => lease === 'own');
    if (ours) throw new ConfigError(`--controllers names ${ours.name}, which only you can turn on.`);
    return settings;
  } catch (error) {
    throw new ConfigError(
      `The in-cluster controller's flags cannot be used: ${messageOf(error).replace(/^error: /, '')} To choose the flags yourself, register the cluster with "outrigger cluster add --admin-kubeconfig".`,
    );
  }
}
