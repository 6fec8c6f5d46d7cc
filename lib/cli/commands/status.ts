import { InvalidArgumentError } from 'commander';
import { KubernetesClient } from '../../kubernetes/client.js';
import { isInTheFuture, MINUTE } from '../../model/clock.js';
import { UNAVAILABLE } from '../../model/cloud.js';
import { needsAttention } from '../../model/cluster.js';
import { groupBy } from '../../model/collections.js';
import { describeObject, parseQualifiedName, qualifiedName } from '../../model/objects.js';
import type { Blocked, Warning } from '../../operations/blocked.js';
import { readCredentials } from '../../operations/credentials.js';
import { withAlarms } from '../../operations/fleet-status.js';
import { registryOf } from '../../operations/registry.js';
import { clusterStatus, serviceStatus, type ServiceStatusReport, type StatusReport } from '../../operations/status.js';
import type { FleetFlags } from '../fleet.js';
import type { OpenHome } from '../home.js';
import { conditionLine, relative, warningLine } from '../lines.js';
import { deploymentOf } from '../runner.js';
import { type Invocation, openState, readKubeconfig } from '../target.js';
import { EXIT, type ExitCode, type Line } from '../terminal.js';
import { statusOfAll } from './fleet-status.js';

const STALE_AFTER_MS = 5 * MINUTE;

export interface StatusFlags extends FleetFlags {
  service?: { namespace: string; name: string };
}

export function serviceName(text: string): StatusFlags['service'] {
  const service = parseQualifiedName(text);
  if (!service) throw new InvalidArgumentError('Give NAMESPACE/NAME, such as default/web.');
  return service;
}

export async function status(invocation: Invocation<StatusFlags>): Promise<ExitCode> {
  const { flags, terminal, console } = invocation;
  if (flags.all) return statusOfAll(invocation);
  const { home, name } = await openState(invocation);
  const now = terminal.clock.now();
  if (!flags.service) {
    const report = await withAlarms(home.store, await clusterStatus(home.store, name), now);
    const calm =
      report.lastPass && report.blocked.length === 0 && !report.warnings?.length
        ? ['', 'Nothing waits, fails or is held.']
        : [];
    console.result(report, [
      ...clusterLines(report, home, now),
      ...(report.alarms ? [['red', `  Alarms:          ${report.alarms.join(', ')}`] satisfies Line] : []),
      ...calm,
      ...report.blocked.flatMap((each) => blockedLines(each, now)),
      ...warningLines(report.warnings),
      ...discoveryLines(report),
    ]);
    return EXIT.done;
  }
  const remote = await deploymentOf(invocation);
  const kubernetes = remote ? undefined : await apiServerOf(invocation, home, name);
  const report = await (remote?.invoke<ServiceStatusReport>('inspect', {
    command: 'status',
    service: qualifiedName(flags.service),
  }) ?? serviceStatus(home.store, name, flags.service, kubernetes).finally(() => kubernetes?.close()));
  const { service, blocked, warnings = [] } = report;
  const others = warnings.filter(({ reason }) => blocked.length > 0 || reason !== UNAVAILABLE);
  const verdict: Line[] =
    blocked.length > 0
      ? blocked.flatMap((each) => blockedLines(each, now))
      : ['', ['bold', `Service ${service.name}`], `  ${service.state}: ${service.message}`];
  console.result(report, [
    ...clusterLines(report, home, now),
    ...verdict,
    ...others.map((each) => warningLine(each, '  ')),
  ]);
  return EXIT.done;
}

async function apiServerOf(
  { flags, terminal }: Invocation,
  { store, secrets }: OpenHome,
  name: string,
): Promise<KubernetesClient | undefined> {
  if (flags.kubeconfig)
    return new KubernetesClient((await readKubeconfig(flags.kubeconfig, terminal)).access, terminal.clock);
  const { clock } = terminal;
  const registration = await registryOf(store).get(name);
  if (!registration) return undefined;
  return new KubernetesClient(
    async () => (await readCredentials(secrets, name, registration, clock)).kubernetes,
    clock,
  );
}

function clusterLines(
  { cluster, standing, lastPass, lastFullRead, pins }: StatusReport,
  { place }: OpenHome,
  now: number,
): Line[] {
  if (!standing)
    return [
      `Cluster ${cluster}: no reconcile is on record in ${place}. Run "outrigger sweep", or check --state-dir, --state-url and --stage.`,
    ];
  const isStale = lastPass !== undefined && now - Date.parse(lastPass) > STALE_AFTER_MS;
  const isAhead = lastPass !== undefined && isInTheFuture(Date.parse(lastPass), now);
  const doubt = isStale ? ', so this may be out of date' : isAhead ? ", so its clock or this machine's is wrong" : '';
  return [
    [needsAttention(standing) ? 'red' : 'bold', `Cluster ${cluster}: ${standing.state}`],
    `  ${standing.message}`,
    `  Last sweep:      ${relative(lastPass, now)}${doubt}`,
    `  Last resync:     ${relative(lastFullRead, now)}`,
    `  Pinned to:       ${pins ? `${pins.scope}; cluster ${pins.clusterUid}` : 'nothing, as none of its instances has been seen'}`,
  ];
}

function blockedLines(blocked: Blocked, now: number): Line[] {
  const { object, since, nextTry } = blocked;
  const next = nextTry && Date.parse(nextTry) > now ? relative(nextTry, now) : 'at the next pass';
  return [
    '',
    ['bold', describeObject(object)],
    conditionLine(blocked, '  '),
    ['dim', `  Since ${relative(since, now)}. Next try ${next}.`],
  ];
}

function warningLines(warnings: Warning[] = []): Line[] {
  return [...groupBy(warnings, ({ object }) => describeObject(object))].flatMap(([heading, some]): Line[] => [
    '',
    ['bold', heading],
    ...some.map((each) => warningLine(each, '  ')),
  ]);
}

function discoveryLines({ survey }: StatusReport): Line[] {
  const { unproven = [], error } = survey ?? {};
  const advice =
    'These have no owner, and match this cluster by name only or were left by an ignored Service. "outrigger cleanup --orphans --include-unproven" can delete them:';
  const listed = unproven.map(
    ({ resource, owner }) => `  ${resource.kind} ${resource.name}, made for ${describeObject(owner)}`,
  );
  const failure: Line[] = error ? ['', ['yellow', `The last search for orphans failed: ${error}`]] : [];
  return [...failure, ...(listed.length > 0 ? ['', advice, ...listed] : [])];
}
