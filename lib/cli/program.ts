import { Command, CommanderError, Option } from 'commander';
import { MINUTE } from '../model/clock.js';
import { ConfigError, messageOf } from '../model/errors.js';
import { PRODUCT, VERSION } from '../model/version.js';
import type { Action } from './action.js';
import { cleanup } from './commands/cleanup.js';
import { clusterAdd } from './commands/cluster-add.js';
import { addClusterImport } from './commands/cluster-import.js';
import { clusterList, clusterRemove } from './commands/cluster.js';
import { pause, repin, resume } from './commands/controls.js';
import { doctor } from './commands/doctor.js';
import { history, withHistoryFilters, withRetentionFlag } from './commands/history.js';
import { init } from './commands/init.js';
import { addLeaks } from './commands/leaks.js';
import { AUDIT_PARTS, manifests } from './commands/manifests.js';
import { plan } from './commands/plan.js';
import { listenAddress, serve } from './commands/serve.js';
import { addStateCommands } from './commands/state.js';
import { serviceName, status } from './commands/status.js';
import { sweep } from './commands/sweep.js';
import { Console } from './console.js';
import { type Flags, positiveDuration, withClusterFlags, withHomeFlags, withOutputFlag } from './flags.js';
import { withFleetFlag } from './fleet.js';
import { type CommandLine, splitCommandLine } from './pasted.js';
import { withReceiverFlags } from './receiver.js';
import type { Invocation } from './target.js';
import { EXIT, type ExitCode, render, renderJson, type Terminal } from './terminal.js';
import { withUpstreamFlags } from './upstream-behaviour.js';

/** Runs one command line, and never throws. */
export async function runCli(argv: string[], terminal: Terminal): Promise<ExitCode> {
  let exitCode: ExitCode = EXIT.done;
  let line: CommandLine;
  const action: Action = <Own>(run: (invocation: Invocation<Own>) => Promise<ExitCode>) =>
    async function (this: Command) {
      const own = this.opts<Flags & Own>();
      const console = new Console(terminal, { json: own.output === 'json', asLog: this.name() === 'serve' });
      const flags = withUpstreamFlags(own, line.upstream, console.report);
      exitCode = await run({ flags, args: this.args, terminal, console }).finally(() => console.endProgress());
    };
  try {
    const root = program(terminal, action);
    line = splitCommandLine(root, argv);
    await root.parseAsync(line.argv, { from: 'user' });
    return exitCode;
  } catch (error) {
    return reportFailure(error, argv, terminal);
  }
}

function program(terminal: Terminal, action: Action): Command {
  const { stdout, stderr } = terminal;
  const root = new Command(PRODUCT)
    .description("Does the job of Kubernetes' cloud-controller-manager from outside the cluster.")
    .version(VERSION)
    .addHelpText(
      'after',
      '\nExit codes: 0 done or standing by; 1 failed, held or not settled; 2 bad usage or configuration.',
    )
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      // It quotes what the user gave.
      outputError: (text, write) => write(`${render(text.trimEnd(), stderr, terminal)}\n`),
    })
    .showHelpAfterError('Add --help to see the flags.')
    .exitOverride();
  const command = (name: string, description: string): Command =>
    withClusterFlags(root.command(name).description(description));
  const remoteCommand = (name: string, description: string): Command =>
    command(name, description).option('--local', "with --stage and --cluster: run here, not in the stage's functions");

  remoteCommand('plan', 'Show what a sweep would change, and why. Writes nothing').action(action(plan));
  withRetentionFlag(remoteCommand('sweep', 'Read everything, and work until the cluster is settled'))
    .addOption(timeout())
    .action(action(sweep));
  withRetentionFlag(command('serve', 'Watch the clusters, and run the controllers, the schedule and the webhooks'))
    .option('--listen <host:port>', 'where the webhooks, /metrics and /healthz are served', listenAddress)
    .option('--tls-cert <file>', 'with --listen: PEM; the API server sends its token over TLS only')
    .option('--tls-key <file>', 'with --listen: PEM')
    .option('--no-watch', 'notice changes only by webhooks and sweeps')
    .addOption(
      new Option('--sweep-interval <duration>', 'the time between sweeps')
        .argParser(positiveDuration)
        .default(MINUTE, '1m'),
    )
    .addHelpText(
      'after',
      '\nWith no cluster given, it serves the whole registry. With --listen, a cluster given by flags has the token in $OUTRIGGER_WEBHOOK_TOKEN.',
    )
    .action(action(serve));
  remoteCommand('cleanup', 'List what is left without an owner, and delete it once confirmed')
    .optionsGroup('What to clean up:')
    .option('--orphans', 'cloud resources whose Service or Node is gone')
    .option('--service <namespace/name>', 'a Service that is stuck in its deletion')
    .option('--nodes', 'Nodes without an instance that are held back')
    .option('--all', 'everything of a dead cluster; --kubeconfig may be left out')
    .option('--include-unproven', 'also what matches by name only')
    .option('--cluster-uid <uid>', "with --all: the UID of the dead cluster's kube-system")
    .option('--confirm <token>', "the dry run's token; without it nothing is deleted")
    .addOption(timeout())
    .action(action(cleanup));
  addLeaks(root, action);
  withFleetFlag(remoteCommand('status', 'Show whether Outrigger is acting, and what waits, fails or is held'))
    .option('--service <namespace/name>', 'explain one Service', serviceName)
    .action(action(status));
  withHistoryFilters(command('history', 'Show the writes that were made or tried')).action(action(history));
  withFleetFlag(remoteCommand('doctor', 'Check reachability, credentials, permissions and configuration'))
    .addHelpText('after', "\nWith --stage, it also starts each of the stage's functions once, and needs no cluster.")
    .action(action(doctor));
  withReceiverFlags(command('manifests', 'Print what goes inside the cluster: RBAC and the admission webhook'))
    .option('--watch', 'also grant the right to watch, which serve uses')
    .addOption(new Option('--audit <part>', "print a part of the audit webhook's set-up instead").choices(AUDIT_PARTS))
    .addHelpText('after', '\nA webhook needs the token in $OUTRIGGER_WEBHOOK_TOKEN.')
    .action(action(manifests));
  withFleetFlag(command('pause', 'Stop all writes, from the next one on'))
    .option('--reason <text>', 'shown by status')
    .action(action(pause));
  withFleetFlag(command('resume', 'End a pause')).action(action(resume));
  command('repin', "Accept a change of the cluster's identity or its cloud scope").action(action(repin));

  withOutputFlag(
    root
      .command('init <dir>')
      .description('Write a folder in which "serverless deploy" deploys this package to Lambda'),
  ).action(action(init));

  const cluster = root.command('cluster').description('Manage the registry of clusters');
  const add = withClusterFlags(cluster.command('add [name]').description('Register a cluster, or update one'));
  withReceiverFlags(withRetentionFlag(add))
    .addOption(
      new Option(
        '--admin-kubeconfig <file>',
        "apply the manifests with it, and store only their ServiceAccount's token",
      ).conflicts('kubeconfig'),
    )
    .option('--rotate-token', 'make a new webhook token; the current one stays valid beside it')
    .option('--retire-token', 'end the previous webhook token')
    .action(action(clusterAdd));
  addClusterImport(cluster, action);
  withHomeFlags(cluster.command('list').description('List the registered clusters')).action(action(clusterList));
  withHomeFlags(cluster.command('remove [name]').description('Forget a cluster and its credentials'))
    .option('--cluster <name>', 'instead of the argument')
    .action(action(clusterRemove));
  addStateCommands(root, action);
  return root;
}

function timeout(): Option {
  return new Option('--timeout <duration>', 'when to give up').argParser(positiveDuration).default(10 * MINUTE, '10m');
}

function reportFailure(error: unknown, argv: string[], terminal: Terminal): ExitCode {
  const isUsage = error instanceof CommanderError;
  if (isUsage && error.exitCode === 0) return EXIT.done;
  const message = messageOf(error).replace(/^error: /, '');
  if (!isUsage) terminal.stderr.write(`${render(['red', `error: ${message}`], terminal.stderr, terminal)}\n`);
  // The flags may be what failed to parse, so the wish for JSON is read from the raw words.
  if (/(^| )(--output[ =]|-o ?)json( |$)/.test(argv.join(' '))) terminal.stdout.write(renderJson({ error: message }));
  return isUsage || error instanceof ConfigError ? EXIT.usage : EXIT.unsettled;
}
