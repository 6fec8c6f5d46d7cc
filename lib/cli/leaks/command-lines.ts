import { apiAddressOf } from '../../model/public-addresses.js';
import { PRODUCT } from '../../model/version.js';
import type { CleanupCall } from '../../operations/leaks/cleanups.js';
import type { Flags } from '../flags.js';

const SECRET_KEY = /^[^=]*(password|secret|token)\s*=|:\/\/.*@/i;
const HIDDEN = '...';

/** For a POSIX shell. Undefined if a word has a character that cannot be shown as it is. */
export function shellLine(words: string[]): string | undefined {
  if (words.some((word) => /[\p{C}\p{Zl}\p{Zp}]/u.test(word))) return undefined;
  return words
    .map((word) => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(' ');
}

export function cleanupLine(call: CleanupCall, flags: Flags): string | undefined {
  const { via, deadUid, includeUnproven } = call;
  return shellLine([
    PRODUCT,
    'cleanup',
    ...(deadUid === undefined ? ['--orphans'] : ['--all', '--cluster-uid', deadUid]),
    ...(includeUnproven ? ['--include-unproven'] : []),
    ...(via.origin === 'registry' ? ['--cluster', via.name] : describing(call, flags)),
    ...(via.origin !== 'registry' || via.name === flags.cluster ? settingsGiven(call, flags) : []),
    ...(via.connection.cluster.settings.mode === 'sole' && !flags.mode ? [] : ['--mode', 'sole']),
    ...given({ '--state-dir': flags.stateDir, '--stage': flags.stage, '--state-url': withoutPassword(flags.stateUrl) }),
  ]);
}

function describing({ other }: CleanupCall, flags: Flags): string[] {
  const overrides = (flags.set ?? []).map((each) =>
    SECRET_KEY.test(each) ? each.replace(/=.*/s, `=${HIDDEN}`) : each,
  );
  return [
    ...given({
      '--kubeconfig': other ? undefined : flags.kubeconfig,
      '--cloud-provider': flags.cloudProvider,
      '--cloud-config': flags.cloudConfig,
      '--cluster-name': other?.clusterName ?? flags.clusterName,
    }),
    ...[...overrides, ...(other?.overrides ?? [])].flatMap((each) => ['--set', each]),
  ];
}

/** Those that decide what a cleanup lists, and whether it acts. */
function settingsGiven({ via, other }: CleanupCall, flags: Flags): string[] {
  const { settings } = via.connection.cluster;
  const apiAddress = apiAddressOf(settings);
  return given({
    '--leader-elect-resource-name': flags.leaderElectResourceName,
    '--leader-elect-resource-namespace': flags.leaderElectResourceNamespace,
    '--cluster-cidr': other || !('clusterCidr' in flags) ? undefined : settings.clusterCidrs.join() || undefined,
    ...('apiAddress' in flags && apiAddress && { '--controllers': '*,api-failover', '--api-address': apiAddress }),
  });
}

function given(values: Record<string, string | undefined>): string[] {
  return Object.entries(values).flatMap(([flag, value]) => (value === undefined ? [] : [flag, value]));
}

function withoutPassword(text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  if (!URL.canParse(text)) return HIDDEN;
  const url = new URL(text);
  url.password = '';
  for (const key of new Set(url.searchParams.keys())) if (/password/i.test(key)) url.searchParams.delete(key);
  return url.href;
}
