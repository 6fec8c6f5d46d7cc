import type { Supplied } from '../../cluster-api/cloud-setup.js';
import { readTextFile } from '../../config/files.js';
import { isValidName } from '../../model/cluster.js';
import { ConfigError } from '../../model/errors.js';
import { quoted } from '../../model/text.js';
import type { Invocation } from '../target.js';

export interface ImportFlags {
  managementKubeconfig: string;
  selector?: string;
  dryRun?: boolean;
  ccmNamespace: string;
  configureCloudRoutes?: boolean;
  awsRoleName?: string;
  capaNamespace: string;
  ownCredentials?: boolean;
  name?: string;
}

export type Import = Invocation<ImportFlags>;

/** A whole namespace, or one Cluster. */
export interface Wanted {
  namespace: string;
  name?: string;
}

/** Checks the command line, before any request. None stands for every namespace. */
export function wantedBy({ args, flags }: Import): Wanted[] {
  const wanted = [...new Set(args)].map((word) => {
    const [, namespace, name] = /^([a-z\d-]+)(?:\/([a-z\d][a-z\d.-]*))?$/.exec(word) ?? [];
    if (!namespace) throw new ConfigError(`${quoted(word)} must be a NAMESPACE, or a Cluster as NAMESPACE/NAME.`);
    return { namespace, name };
  });
  const lending = {
    '--cloud-config': flags.cloudConfig,
    '--set': flags.set,
    '--own-credentials': flags.ownCredentials,
  };
  const [lender] = Object.entries(lending).find(([, value]) => value !== undefined) ?? [];
  if (lender && wanted.length === 0)
    throw new ConfigError(
      `${lender} can lend your credentials, so name the namespaces or Clusters that it is for: outrigger cluster import NAMESPACE[/NAME]. A selector is not enough, since tenants choose their own labels.`,
    );
  if (flags.name !== undefined && (wanted.length !== 1 || !wanted[0]?.name))
    throw new ConfigError('--name is for one Cluster. Name it: outrigger cluster import NAMESPACE/NAME.');
  if (flags.name !== undefined && !isValidName(flags.name))
    throw new ConfigError(`--name takes up to 100 letters, digits, dots, dashes and underscores.`);
  if (flags.clusterName === '')
    throw new ConfigError('--cluster-name is empty. Give the name that the in-cluster controller has.');
  if (flags.cloudConfig !== undefined) readTextFile(flags.cloudConfig);
  return wanted;
}

export function suppliedBy({ flags, terminal }: Import): Supplied {
  const { cloudConfig, set: overrides = [], awsRoleName, ownCredentials, capaNamespace } = flags;
  const local = { readFile: readTextFile, readEnv: (variable: string) => terminal.env[variable] };
  return { cloudConfig, overrides, awsRoleName, ownCredentials, capaNamespace, ...local };
}
