import type { DiagnosisRequest, Finding } from '../../../model/diagnosis.js';
import { failedAs, messageOf, unlessNotFound } from '../../../model/errors.js';
import { expiresSoon } from '../../shared/expiry.js';
import type { ArmClient } from '../arm/client.js';
import { Facts } from '../arm/facts.js';
import { nameIn, parentOf } from '../arm/ids.js';
import { AWS_TOKEN } from '../arm/login.js';
import type { Config } from '../config.js';
import { checkAddressPools } from './address-pools.js';
import { checkFencing } from './fencing.js';
import { checkLinks } from './links.js';
import { type Need, needsOf } from './needs.js';
import { checkOutbound } from './outbound.js';
import { allows, type Permission, permissionsPath, ROLE } from './permissions.js';

const RETRY = 'Check that ARM can be reached from here, and try again.';

export async function diagnose(arm: ArmClient, config: Config, request: DiagnosisRequest): Promise<Finding[]> {
  const login = await checkLogin(arm);
  const findings = [login, checkExpiry(arm)];
  if (login.status !== 'ok') return findings;
  const perNeed = await Promise.all(needsOf(config, request).map((need) => checkNeed(arm, need)));
  return [
    ...findings,
    ...perNeed.flat(),
    await checkZones(arm, config),
    ...(await judge(arm, 'Azure permissions on linked resources', (facts) => checkLinks(facts, config))),
    ...(await judge(arm, 'Azure outbound access', (facts) => checkOutbound(facts, config))),
    ...(request.needs.includes('powerControl')
      ? await judge(arm, 'Azure fencing', (facts) => checkFencing(facts, config))
      : []),
    ...(request.needs.includes('publicAddresses')
      ? await judge(arm, 'Azure address pools', (facts) => checkAddressPools(facts, config))
      : []),
  ];
}

async function judge(arm: ArmClient, check: string, verdictsOn: (facts: Facts) => Finding[]): Promise<Finding[]> {
  try {
    return verdictsOn(await Facts.gather(arm, verdictsOn));
  } catch (error) {
    const fix = failedAs(error, 'denied') ? `Assign ${ROLE} on that resource's group.` : RETRY;
    return [{ check, status: 'warning', message: `It cannot be checked. ${messageOf(error)}`, fix }];
  }
}

async function checkLogin({ login }: ArmClient): Promise<Finding> {
  const check = 'Azure login';
  try {
    await login.token();
    return { check, status: 'ok', message: `Logged in with a ${login.credential.kind}.` };
  } catch (error) {
    const fix = failedAs(error, 'denied')
      ? login.credential.kind === AWS_TOKEN
        ? 'Give the application a federated credential for this AWS identity, as docs/azure.md shows.'
        : `Renew the ${login.credential.kind}, or correct tenantId and aadClientId.`
      : 'Check that the authority and ARM can be reached from here. A private CA goes in NODE_EXTRA_CA_CERTS.';
    return { check, status: 'failed', message: messageOf(error), fix };
  }
}

function checkExpiry({ login: { credential }, clock }: ArmClient): Finding {
  const check = 'Azure credential expiry';
  const { kind } = credential;
  const expiresAt = credential.expiresAt?.();
  if (expiresAt === undefined) {
    const message =
      kind === 'managed identity'
        ? 'Azure renews a managed identity itself.'
        : kind === AWS_TOKEN
          ? 'AWS STS gives a new token for each login.'
          : `This ${kind} does not say when it expires. Entra ID shows that.`;
    return { check, status: 'ok', message };
  }
  const left = expiresAt - clock.now();
  const message = `The ${kind} ${left > 0 ? 'expires' : 'expired'} at ${new Date(expiresAt).toISOString()}.`;
  if (!expiresSoon(expiresAt, clock.now())) return { check, status: 'ok', message };
  const fix =
    kind === 'certificate'
      ? 'Give the application a new certificate, and put it at aadClientCertPath.'
      : 'Have its file renewed. A registered cluster keeps a copy that is not, so give that useAwsWebIdentity, a secret or a certificate.';
  return { check, status: left > 0 ? 'warning' : 'failed', message, fix };
}

async function checkZones(arm: ArmClient, { subscriptionId }: Config): Promise<Finding> {
  const check = 'Azure zones';
  try {
    await arm.get(`/subscriptions/${subscriptionId}/providers/Microsoft.Compute`);
    return { check, status: 'ok', message: "The region's zones, which new addresses get, can be read." };
  } catch (error) {
    const fix = `Correct subscriptionId, or allow Microsoft.Resources/subscriptions/providers/read on /subscriptions/${subscriptionId}.`;
    return { check, status: 'failed', message: messageOf(error), fix: failedAs(error, 'transient') ? RETRY : fix };
  }
}

async function checkNeed(arm: ArmClient, need: Need): Promise<Finding[]> {
  const { title, keys, scope, probe = '', ifMissing } = need;
  const check = `Azure ${title}`;
  const missing = (message: string, fix: string): Finding =>
    ifMissing
      ? { check, status: 'warning', message: `${message} ${ifMissing}`, fix }
      : { check, status: 'failed', message, fix };
  if (!scope) return [missing('azure.json names none.', `Set ${keys}.`)];
  try {
    if ((await unlessNotFound(arm.get(probe))) !== undefined)
      return [{ check, status: 'ok', message: `${nameIn(scope)} exists.` }, ...(await checkRights(arm, need, scope))];
    const absent = missing(`There is no ${scope}.`, `Create it, or correct ${keys} in azure.json.`);
    // What we are to create needs the rights on its group.
    return [absent, ...(ifMissing ? await checkRights(arm, need, parentOf(scope, 4)) : [])];
  } catch (error) {
    const isDenied = failedAs(error, 'denied');
    const fix = isDenied ? `Assign ${ROLE} on ${scope}, or correct ${keys} in azure.json.` : RETRY;
    const rights = isDenied ? await checkRights(arm, need, scope) : [];
    return [{ check, status: 'failed', message: messageOf(error), fix }, ...rights];
  }
}

async function checkRights(arm: ArmClient, { title, actions, optional = {} }: Need, scope: string): Promise<Finding[]> {
  if (actions.length === 0) return [];
  const check = `Azure permissions on the ${title}`;
  const fix = `Assign ${ROLE} on ${scope}.`;
  let permissions: Permission[];
  try {
    permissions = (await arm.list(permissionsPath(scope))) as Permission[];
  } catch (error) {
    if (failedAs(error, 'not-found'))
      return [{ check, status: 'failed', message: `There is no ${scope}.`, fix: 'Create it, or correct azure.json.' }];
    const message = `They cannot be listed. ${messageOf(error)}`;
    return [{ check, status: 'warning', message, fix: failedAs(error, 'denied') ? fix : RETRY }];
  }
  const lacking = (some: string[]): string => some.filter((action) => !allows(permissions, action)).join(', ');
  const failures: Finding[] = lacking(actions)
    ? [{ check, status: 'failed', message: `The identity lacks ${lacking(actions)}.`, fix }]
    : [];
  const warnings = Object.entries(optional).flatMap(([feature, some]): Finding[] =>
    lacking(some)
      ? [{ check, status: 'warning', message: `A Service with ${feature} would need ${lacking(some)}.`, fix }]
      : [],
  );
  const findings = [...failures, ...warnings];
  return findings.length > 0 ? findings : [{ check, status: 'ok', message: 'Every action that it needs is allowed.' }];
}
