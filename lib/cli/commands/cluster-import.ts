import { type Command, InvalidArgumentError, Option } from 'commander';
import { goBoolean } from '../../config/types.js';
import type { Action } from '../action.js';
import { withHomeFlags } from '../flags.js';
import type { ImportFlags } from '../import/flags.js';

export function addClusterImport(parent: Command, action: Action): void {
  const command = parent
    .command('import')
    .description("Register a Cluster API management cluster's clusters, in the mode observe")
    .argument('[namespace[/name]...]', 'only the Clusters of these namespaces, or of these names')
    .requiredOption('--management-kubeconfig <file>', 'its current context is the management cluster')
    .option('-l, --selector <labels>', 'only the Clusters with these labels, written as for kubectl')
    .option('--dry-run', 'show what would be registered, and write nothing')
    .optionsGroup('What cannot be worked out:')
    .option('--cluster-name <name>', "the in-cluster controller's, where that cannot be read")
    .option('--ccm-namespace <name>', "the in-cluster controller's namespace", 'kube-system')
    .option(
      '--configure-cloud-routes <boolean>',
      "whether to route the Pods' ranges (default: as that controller does)",
      boolean,
    )
    .option('--aws-role-name <name>', "a role to assume, in the account of each cluster's identity", roleName)
    .option('--capa-namespace <name>', "the AWS provider's, which has its static identities' Secrets", 'capa-system')
    .optionsGroup('Only for the namespaces or Clusters that you name:')
    .option('--cloud-config <file>', "in place of the cluster's own")
    .option(
      '--set <Section.Key=value>',
      'overrides a key of the cloud config; may be repeated',
      (value: string, earlier: string[] | undefined) => [...(earlier ?? []), value],
    )
    .addOption(
      new Option('--own-credentials', "on AWS, assume no role and act as Outrigger's own identity").conflicts([
        'awsRoleName',
        'stage',
      ]),
    )
    .option('--name <name>', 'for one Cluster, its name in the registry (default: NAMESPACE.NAME)');
  withHomeFlags(command).action(
    action<ImportFlags>(async (invocation) => (await import('../import/index.js')).clusterImport(invocation)),
  );
}

function boolean(text: string): boolean {
  const value = goBoolean.parse(text);
  if (value === undefined) throw new InvalidArgumentError('It must be true or false.');
  return value;
}

function roleName(text: string): string {
  if (/^[\w+=,.@-]+(\/[\w+=,.@-]+)*$/.test(text)) return text;
  throw new InvalidArgumentError("Give a role's name, such as outrigger. For an ARN, use --set Global.RoleARN=ARN.");
}
