import type { Engine } from '../engine/context.js';
import { pausedStatus } from '../engine/guard/decide.js';
import { StateStore } from '../engine/state/store.js';
import { PinCheck } from '../engine/guard/pins.js';
import { rightsFor } from '../kubernetes/rights.js';
import { versionFinding } from '../kubernetes/versions.js';
import { MINUTE } from '../model/clock.js';
import type { Cluster } from '../model/cluster.js';
import type { DiagnosisRequest, Finding } from '../model/diagnosis.js';
import { failedAs, messageOf, RequestError } from '../model/errors.js';
import { NODES, qualifiedName } from '../model/objects.js';
import type { PolicyRule } from '../model/ports.js';
import { PRODUCT } from '../model/version.js';
import type { ControllerDefinition } from '../model/definition.js';
import { enabledControllers, settingsOf } from '../model/selection.js';
import { controllerFindings } from './controller-findings.js';

const EXPIRY_WARNING_MS = 30 * 24 * 60 * MINUTE;
const NODES_SAMPLED = 20;
const APPLY_RBAC = 'Apply the output of "outrigger manifests" for this cluster.';
const RENEW = 'Run "outrigger cluster add" with a new --kubeconfig, or with --admin-kubeconfig.';

export interface DoctorReport {
  cluster: string;
  /** Nothing failed. */
  healthy: boolean;
  findings: Finding[];
}

/** It writes nothing, and goes on after a failure with whatever does not depend on it. */
export async function diagnoseCluster({ store, clock, controllers }: Engine, cluster: Cluster): Promise<DoctorReport> {
  const { kubernetes, cloud } = cluster;
  const stateStore = new StateStore(store, cluster.name);
  const enabled = enabledControllers(controllers, cluster);
  const findings = [...configuration(cluster), ...controllerFindings(controllers, cluster)];
  async function check(name: string, fix: (error: unknown) => string, run: () => Promise<Finding[]>): Promise<boolean> {
    try {
      findings.push(...(await run()));
      return true;
    } catch (error) {
      findings.push({ check: name, status: 'failed', message: messageOf(error), fix: fix(error) });
      return false;
    }
  }

  await check(
    'State folder',
    () => 'Mend that first: no reconcile can run without it.',
    async () => {
      await store.tryWriting?.();
      return [];
    },
  );
  let clusterUid: string | undefined;
  await check('API server', apiServerFix, async () => {
    clusterUid = await kubernetes.clusterUid();
    return [ok('API server', `It answers. The cluster's UID is ${clusterUid}.`)];
  });
  await check(
    'Kubernetes credentials',
    () => RENEW,
    async () => [expiry(await kubernetes.credentialsExpireAt(), clock.now())],
  );
  if (clusterUid !== undefined) {
    await check('Kubernetes version', apiServerFix, async () => [await versionFinding(kubernetes)]);
    await check('Kubernetes rights', apiServerFix, async () => [await rights(cluster, enabled)]);
    if (enabled.some((each) => each.lease === 'upstream'))
      await check('Lease', apiServerFix, async () => [await lease(cluster)]);
  }

  const cloudFix = (error: unknown): string =>
    failedAs(error, 'transient')
      ? "Check the cloud configuration's endpoints, and the route or proxy to them."
      : 'Correct the cloud configuration\'s credentials. For a registered cluster, run "outrigger cluster add" again.';
  const isLoggedIn = await check('Cloud login', cloudFix, async () => [
    ok('Cloud login', `It is for ${(await cloud.scope()).description}.`),
  ]);
  if (isLoggedIn) {
    const request: DiagnosisRequest = { needs: [...new Set(enabled.flatMap(({ needs }) => needs))] };
    for (const each of enabled) Object.assign(request, each.toDiagnose?.(settingsOf(each, cluster.settings)));
    await check('Cloud', cloudFix, () => cloud.diagnose(request));
  }
  if (isLoggedIn && clusterUid !== undefined) {
    const pins = new PinCheck(cluster, stateStore, clusterUid, await stateStore.pins.get());
    await check('Pins', cloudFix, async () => [await pinned(pins)]);
    await check(
      'Instances',
      () => 'Mend the failures above first.',
      async () => [await instances(cluster)],
    );
    for (const each of enabled)
      await check(each.name, cloudFix, async () => each.diagnose?.(cluster, settingsOf(each, cluster.settings)) ?? []);
  }
  const pause = await stateStore.pause.get();
  if (pause)
    findings.push({
      check: 'Pause',
      status: 'warning',
      message: pausedStatus(pause).message,
      fix: 'Resume it, or no write is made.',
    });
  return { cluster: cluster.name, healthy: findings.every(({ status }) => status !== 'failed'), findings };
}

function ok(check: string, message: string): Finding {
  return { check, status: 'ok', message };
}

function configuration({ warnings, settings }: Cluster): Finding[] {
  const check = 'Configuration';
  const findings = warnings.map((message): Finding => ({
    check,
    status: 'warning',
    message,
    fix: 'Correct the key, or remove it.',
  }));
  return findings.length > 0 ? findings : [ok(check, `It is valid. The mode is ${settings.mode}.`)];
}

function apiServerFix(error: unknown): string {
  if (!failedAs(error, 'denied'))
    return "Check the kubeconfig's server and certificate authority, and the route or proxy to it. A deployment reaches a private server through its VPC parameters.";
  return error instanceof RequestError && error.failure.status === 401 ? RENEW : APPLY_RBAC;
}

function expiry(at: number | undefined, now: number): Finding {
  const check = 'Kubernetes credentials';
  if (at === undefined) return ok(check, 'They name no expiry.');
  const message = `They ${at > now ? 'expire' : 'expired'} at ${new Date(at).toISOString()}.`;
  if (at - now > EXPIRY_WARNING_MS) return ok(check, message);
  return { check, status: at > now ? 'warning' : 'failed', message, fix: RENEW };
}

async function rights({ kubernetes, settings, cloud }: Cluster, enabled: ControllerDefinition[]): Promise<Finding> {
  const check = 'Kubernetes rights';
  const needed = rightsFor(enabled, { settings, cloud }).flatMap((right) =>
    right.verbs.map((verb) => ({ right, verb })),
  );
  const allowed = await Promise.all(needed.map(({ right, verb }) => kubernetes.allows(right, verb)));
  const missing = needed.filter((_, index) => !allowed[index]);
  if (missing.length === 0) return ok(check, `It has all ${needed.length}.`);
  const canWork = missing.every(
    ({ right, verb }) => right.ifMissing || (settings.mode === 'observe' && verb !== 'get' && verb !== 'list'),
  );
  const rules = missing.map(({ right, verb }) => describeRule(right, verb)).join(', ');
  const losses = missing.flatMap(({ right }) => (right.ifMissing ? [`, so ${right.ifMissing}`] : []));
  const message = `It may not ${rules}${losses.length === missing.length ? losses.join('') : ''}.`;
  return { check, status: canWork ? 'warning' : 'failed', message, fix: APPLY_RBAC };
}

function describeRule({ resource, name, namespace }: PolicyRule, verb: string): string {
  return [verb, resource, name, namespace && `in ${namespace}`].filter(Boolean).join(' ');
}

async function lease({ kubernetes, settings }: Cluster): Promise<Finding> {
  const [check, name] = ['Lease', qualifiedName(settings.lease)];
  const found = await kubernetes.getLease(settings.lease);
  const holder = found?.spec?.holderIdentity;
  if (found) {
    const who = holder?.startsWith(`${PRODUCT}_`) ? 'an Outrigger' : holder || 'nobody';
    return ok(check, `${name} was last held by ${who}${found.spec?.renewTime ? `, at ${found.spec.renewTime}` : ''}.`);
  }
  if (settings.mode === 'sole') return ok(check, `There is no ${name} yet, as is right if no other controller runs.`);
  return {
    check,
    status: settings.mode === 'standby' ? 'failed' : 'warning',
    message: `There is no ${name}, so standby would never act.`,
    fix: "Give the in-cluster controller's --leader-elect-resource-name and --leader-elect-resource-namespace. If there is none, use --mode sole.",
  };
}

async function pinned(pins: PinCheck): Promise<Finding> {
  await pins.readScope();
  if (!pins.mismatch)
    return ok('Pins', pins.isPinned ? 'The cluster and its cloud scope are as pinned.' : 'Nothing is pinned yet.');
  return { check: 'Pins', status: 'failed', message: pins.mismatch.cause, fix: pins.mismatch.fix };
}

/** A login for the wrong project works, and finds nothing. */
async function instances({ kubernetes, cloud }: Cluster): Promise<Finding> {
  const check = 'Instances';
  const nodes = (await kubernetes.list(NODES)).slice(0, NODES_SAMPLED);
  if (nodes.length === 0) return ok(check, 'The cluster has no Node yet.');
  const readings = await cloud.instances.read(
    nodes.map(({ metadata, spec }) => ({
      nodeName: metadata.name,
      providerId: spec.providerID,
      labels: metadata.labels,
    })),
  );
  for (const reading of readings) if (reading.state === 'unknown') throw reading.error;
  const seen = readings.filter((reading) => 'instance' in reading).length;
  const message = `${seen} of ${nodes.length} Nodes looked at have an instance there.`;
  if (seen > 0) return ok(check, message);
  const fix =
    "Check the cloud configuration's account, project or subscription, and region. A Node without a providerID must have its instance's name.";
  return { check, status: 'failed', message, fix };
}
