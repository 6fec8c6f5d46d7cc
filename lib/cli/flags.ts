import { type Command, InvalidArgumentError, Option } from 'commander';
import { CLOUD_NAMES } from '../clouds/index.js';
import { type Mode, MODES } from '../model/cluster.js';
import { parseDuration } from '../model/duration.js';
import { withControllerFlags } from './controllers.js';

/** The flags that all commands share. Durations are in milliseconds. */
export interface Flags {
  output: 'text' | 'json';
  stateDir?: string;
  /** It may hold a password, so it is never printed. */
  stateUrl?: string;
  stage?: string;
  local?: boolean;
  cluster?: string;
  kubeconfig?: string;
  cloudProvider?: string;
  cloudConfig?: string;
  clusterName?: string;
  mode?: Mode;
  set?: string[];
  leaderElectResourceName?: string;
  leaderElectResourceNamespace?: string;
  controllers?: string[];
  /** The one controller's setting that an upstream flag also gives. */
  nodeGrace?: number;
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('Give a duration with its unit, such as 30s or 10m.');
  return ms;
}

export function positiveDuration(text: string): number {
  const ms = duration(text);
  // Beyond this, Node's timers fire at once.
  if (ms < 1 || ms >= 2 ** 31) throw new InvalidArgumentError('It must be more than zero and at most 596h.');
  return ms;
}

export function withHomeFlags(command: Command): Command {
  command
    .optionsGroup('Where the registry and the state are:')
    .option('--state-dir <dir>', 'a folder (default: under ~/.local/state/outrigger)')
    .addOption(
      new Option(
        '--state-url <url>',
        'a PostgreSQL database, as postgres://USER@HOST/NAME (or set $OUTRIGGER_STATE_URL)',
      ).conflicts(['stateDir', 'stage']),
    )
    .addOption(
      new Option('--stage <name>', 'a deployment, in the AWS account and region of the environment').conflicts(
        'stateDir',
      ),
    )
    .optionsGroup('Options:');
  return withOutputFlag(command);
}

export function withOutputFlag(command: Command): Command {
  return command.addOption(
    new Option('-o, --output <format>', 'with json, standard output is one JSON document')
      .choices(['text', 'json'])
      .default('text'),
  );
}

export function withClusterFlags(command: Command): Command {
  command
    .optionsGroup('Which cluster:')
    .option('--cluster <name>', 'one from the registry, instead of the next five flags')
    .option('--kubeconfig <file>', 'its current context is used; $KUBECONFIG never is')
    .option('--cloud-provider <name>', CLOUD_NAMES.join(', '))
    .option('--cloud-config <file>', "the in-cluster controller's file, such as cloud.conf")
    .option(
      '--cluster-name <name>',
      "as given to the in-cluster controller: it is part of resources' names (default: kubernetes)",
    )
    .option(
      '--set <Section.Key=value>',
      'overrides a key of the cloud config; may be repeated',
      (value: string, earlier: string[] | undefined) => [...(earlier ?? []), value],
    )
    .optionsGroup('How to act:')
    .addOption(new Option('--mode <mode>', 'default: sole by flags, observe for cluster add').choices(MODES))
    .option(
      '--leader-elect-resource-name <name>',
      "the in-cluster controller's Lease (default: cloud-controller-manager)",
    )
    .option('--leader-elect-resource-namespace <name>', "that Lease's namespace (default: kube-system)");
  withControllerFlags(command.optionsGroup('Which controllers:')).addHelpText(
    'after',
    "\nThe in-cluster controller's whole command line may be pasted among these flags.",
  );
  return withHomeFlags(command);
}
