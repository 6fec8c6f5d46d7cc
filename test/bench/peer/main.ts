// `npm run bench:peer`: Outrigger and upstream on the same lab. See docs/contributing/benchmarks.md.
import '../../support/loopback-only.js';
import os from 'node:os';
import path from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { openStackIn } from '../../lab/openstack.js';
import { runFolder } from '../../lab/run/folder.js';
import { startLab } from '../../lab/run/lifecycle.js';
import { ApiClient } from '../../support/api-client.js';
import { Tenant } from '../../support/openstack/tenant.js';
import { BALANCERS, countCallsForNode } from './aws/calls.js';
import { countCalls, SERVICES } from './azure/calls.js';
import { withCluster } from './cluster.js';
import { awsTrials } from './compatibility/aws.js';
import { azureTrials } from './compatibility/azure.js';
import { check, type Ground, type Trial } from './compatibility/check.js';
import { openStackTrials } from './compatibility/openstack.js';
import { bareScript, choosePeer, type Contender, outrigger, versionOf } from './contenders.js';
import { seconds, type Sizes } from './measure.js';
import { isIsolated, rerunIsolated } from './namespace.js';
import { initializeNodes, removeNodes } from './nodes.js';
import { reaction, reactionAmongNodes } from './reaction.js';
import { Results, type Sample } from './results.js';
import { ensureServers } from './servers.js';
import { FIRST_NODES, joinUnderServices, services } from './services.js';

const WORK = {
  services: { run: services, servers: () => FIRST_NODES },
  join: { run: joinUnderServices, servers: (sizes: Sizes) => FIRST_NODES + sizes.joining },
  initialize: { run: initializeNodes, servers: (sizes: Sizes) => sizes.servers ?? sizes.nodes },
  remove: { run: removeNodes, servers: () => 1 },
  reaction: { run: reaction, servers: () => 1 },
  'reaction-among-nodes': { run: reactionAmongNodes, servers: (sizes: Sizes) => sizes.nodes },
};
const SIDES = ['tuned', 'outrigger', 'defaults'] as const;
/** Work that takes longer than this is run only once. */
const REPEAT_UNDER_MS = 120_000;

interface Flags extends Sizes {
  peer?: string;
  awsPeer?: string;
  azurePeer?: string;
  operationSeconds: number;
  runs: number;
  compatibility?: true | string;
  rows: (keyof typeof WORK)[];
  sides: (typeof SIDES)[number][];
}

function atLeast(least: number) {
  return (text: string) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} up.`);
  };
}

const some = (flag: string, description: string, choices: readonly string[]) =>
  new Option(flag, description).choices(choices).default(choices, 'all');

const command = new Command('npm run bench:peer --')
  .option('--peer <binary>', 'openstack-cloud-controller-manager', (file) => path.resolve(file))
  .option('--aws-peer <binary>', 'aws-cloud-controller-manager, on the simulator', (file) => path.resolve(file))
  .option('--azure-peer <binary>', "Azure's cloud-controller-manager, on the simulator", (file) => path.resolve(file))
  .option('--compatibility [trial]', 'compare what both build instead, in the trials whose name has this text')
  .addOption(some('--rows <names...>', 'the work to measure', Object.keys(WORK)))
  .addOption(some('--sides <names...>', 'who does it', SIDES))
  .option('--runs <count>', 'runs of each row that takes under two minutes', atLeast(1), 3)
  .option('--services <count>', 'Services made at once', atLeast(1), 10)
  .option('--build-seconds <seconds>', 'how long a load balancer takes to build', atLeast(0), 60)
  .option('--joining <count>', 'Nodes that join under those Services', atLeast(1), 100)
  .option('--nodes <count>', 'Nodes to initialize, to remove, and to react among', atLeast(1), 500)
  .option('--servers <count>', 'servers that those Nodes share (default: one each)', atLeast(1))
  .option('--events <count>', 'edits whose reaction is timed', atLeast(1), 20)
  .option('--operation-seconds <seconds>', "how long Azure's operations take while calls are counted", atLeast(0), 3)
  .parse();
const flags = command.opts<Flags>();
if (flags.compatibility && !flags.peer && !flags.awsPeer && !flags.azurePeer)
  command.error('--compatibility needs --peer, --aws-peer or --azure-peer.');
const isolatedPeer = flags.awsPeer ?? flags.azurePeer;
if ([flags.peer, flags.awsPeer, flags.azurePeer].filter(Boolean).length > 1)
  command.error('--aws-peer and --azure-peer each run in a network of their own. Give one binary in each run.');
if (isolatedPeer && !isIsolated()) process.exit(rerunIsolated());
const peer = choosePeer(flags.peer);

function printTable(head: string[], rows: string[][]) {
  for (const cells of [head, head.map(() => '---'), ...rows]) console.log(`| ${cells.join(' | ')} |`);
}

async function bootServers(lab: string, count: number) {
  const [api, openstack] = [new ApiClient(), openStackIn(lab)];
  return ensureServers(new Tenant(api, openstack, openstack.tenant), openstack, count).finally(() => api.close());
}

async function race(lab: string) {
  console.log(`Upstream is ${peer.version}.`);
  console.log(`${os.availableParallelism()} cores of ${os.cpus()[0]?.model}, Node ${process.version}.\n`);
  const servers = await bootServers(lab, Math.max(...flags.rows.map((name) => WORK[name].servers(flags))));
  const contenders = flags.sides.map((side) => ({ ...peer, outrigger })[side]);
  const results = new Results();
  /** Resolves to whether it is worth another run. The reaction's one run has many samples. */
  async function takeTurn(name: keyof typeof WORK, contender: Contender) {
    let isQuick = !name.startsWith('reaction');
    const record = (row: string, sample: Sample) => {
      isQuick &&= (sample.ms ?? 0) < REPEAT_UNDER_MS;
      results.add(row, contender.name, sample);
    };
    await withCluster(lab, (cluster) => WORK[name].run({ cluster, contender, sizes: flags, servers, record }));
    return isQuick;
  }
  try {
    for (const name of flags.rows) {
      // They take turns, so that a change in the machine's speed meets them all.
      const open = new Set(name === 'services' ? [...contenders, bareScript] : contenders);
      for (let run = 0; run < flags.runs; run++)
        for (const contender of open) if (!(await takeTurn(name, contender))) open.delete(contender);
    }
  } finally {
    const names = [...contenders, bareScript].map(({ name }) => name);
    printTable(['Work', ...names], results.table(names));
  }
}

async function compare<On extends Ground>(upstream: string, trials: Trial<On>[]) {
  console.log(`Upstream is ${upstream}.\n`);
  const only = typeof flags.compatibility === 'string' ? flags.compatibility : '';
  const rows: string[][] = [];
  const removals: string[][] = [];
  const list = (title: string, lines: string[]) => {
    if (lines.length > 0) console.log(`${title}:\n\n${lines.map((line) => `- ${line}\n`).join('')}`);
    return String(lines.length);
  };
  for (const trial of trials.filter(({ name }) => name.includes(only))) {
    const result = await check(trial);
    const { services: count, compared, ourTakeover, theirTakeover, theirRestart, differences, removal } = result;
    const takeover = (who: string, { writes, changes }: typeof ourTakeover) =>
      `${list(`${trial.name}: ${who} writes`, writes)} writes, ${list(`${trial.name}: ${who} changes`, changes)} changes`;
    rows.push([
      trial.name,
      String(count),
      takeover('taking over, Outrigger', ourTakeover),
      takeover('taking over, upstream', theirTakeover),
      `${list(`${trial.name}: restarting on its own build, upstream writes`, theirRestart)} writes`,
      `${list(`${trial.name}: built by upstream -> by Outrigger`, differences)} of ${compared}`,
    ]);
    if (removal)
      removals.push([
        trial.name,
        list(`${trial.name}: some deleted by upstream -> by Outrigger`, removal.differences),
        list(`${trial.name}: before any Service -> all deleted by Outrigger`, removal.ourLeftovers),
        list(`${trial.name}: before any Service -> all deleted by upstream`, removal.theirLeftovers),
      ]);
  }
  printTable(
    ['Trial', 'Services', 'Outrigger takes over', 'Upstream takes over', 'Upstream restarts', 'Fields that differ'],
    rows,
  );
  if (removals.length === 0) return;
  console.log();
  printTable(
    ['Trial', 'Fields that differ after some deletions', 'Changed in the end by Outrigger', 'By upstream'],
    removals,
  );
}

async function onAzure(binary: string) {
  const upstream = `Azure's cloud-controller-manager ${versionOf(binary)}`;
  if (flags.compatibility) return compare(upstream, azureTrials(binary));
  console.log(`Upstream is ${upstream}. ${SERVICES} three-port Services are created at once.\n`);
  const rows: string[][] = [];
  for (const side of flags.sides) {
    const { calls, writes, polls, throttled, ms } = await countCalls(binary, side, flags.operationSeconds * 1000);
    rows.push([side, ...[calls, writes, polls, throttled].map(String), seconds(ms)]);
  }
  printTable(['Side', 'Calls', 'Of them writes', 'Of them polls of an operation', 'Throttled besides', 'Time'], rows);
}

async function onAws(binary: string) {
  const upstream = `aws-cloud-controller-manager ${versionOf(binary)}`;
  if (flags.compatibility) return compare(upstream, awsTrials(binary));
  console.log(`Upstream is ${upstream}. One Node joins under ${BALANCERS} three-port NLBs.\n`);
  const rows: string[][] = [];
  for (const side of flags.sides) {
    const { calls, writes, refused } = await countCallsForNode(binary, side);
    rows.push([side, ...[calls, writes, refused].map(String)]);
  }
  printTable(['Side', 'Calls', 'Of them writes', 'Of them refused'], rows);
}

const stopLab = await startLab({ withOpenStack: !isolatedPeer });
try {
  const lab = process.env.OUTRIGGER_LAB_OPENSTACK || runFolder('openstack');
  if (flags.azurePeer) await onAzure(flags.azurePeer);
  else if (flags.awsPeer) await onAws(flags.awsPeer);
  else if (!flags.compatibility) await race(lab);
  if (flags.compatibility && flags.peer)
    await compare(peer.version, openStackTrials(lab, peer.defaults, await bootServers(lab, 2), openStackIn(lab).ids));
} finally {
  await stopLab();
}
