import { path } from '../../../http/urls.js';
import type { Finding } from '../../../model/diagnosis.js';
import { failedAs, messageOf } from '../../../model/errors.js';
import { expiresSoon } from '../../shared/expiry.js';
import type { Identity, ServiceName } from '../session.js';
import { check, failed, ok, type DiagnosisInput, type CheckResult, warning } from './check.js';

const RENEW = 'Make a new application credential, put it in [Global], and run "outrigger cluster add" again.';
/** Each role that is needed, with those that stand for it under the default policies. */
const ROLES = {
  member: ['member', '_member_', 'admin'],
  'load-balancer_member': ['load-balancer_member', 'load-balancer_admin', 'admin'],
  reader: ['reader', 'admin'],
};
const READ_ONLY = /^(reader|load-balancer_(global_)?observer)$/;
const OCTAVIAS = 'load-balancer_member';

type Expiring = { expires_at?: string | null };

export async function identityFindings(
  input: DiagnosisInput,
  identity: Identity,
  usable: Set<ServiceName>,
): Promise<Finding[]> {
  return [
    await check('OpenStack credential expiry', RENEW, () => expiry(input, identity)),
    { check: 'OpenStack roles', ...roles(input, identity, usable) },
    ...(input.request.needs.includes('powerControl') ? [{ check: 'OpenStack fencing', ...fencing(identity) }] : []),
  ];
}

/** Nova has no dry run. */
function fencing(identity: Identity): CheckResult {
  if (identity.roles?.some(({ name }) => ROLES.member.includes(name.toLowerCase())))
    return ok("The login's roles may stop and start servers under Nova's default policy.");
  const message = "Nova's default policy lets only the role member stop and start servers, and the login lacks it.";
  return failed(message, fixFor(['member'], identity));
}

async function expiry({ session, config, now }: DiagnosisInput, identity: Identity): Promise<CheckResult> {
  const { user, application_credential: credential, 'OS-TRUST:trust': trust } = identity;
  if (config.isTokenLogin) return warning(`The login is a token, which expires at ${identity.expires_at}.`, RENEW);
  const ends: [what: string, at: string | null | undefined][] = [];
  if (!credential) ends.push([`The password of ${user.name}`, user.password_expires_at]);
  try {
    if (credential) {
      const where = path`/users/${user.id}/application_credentials/${credential.id}`;
      const reply = await session.get<{ application_credential: Expiring }>('Keystone', where);
      ends.push([`The application credential ${credential.name}`, reply.application_credential.expires_at]);
    } else if (trust) {
      const reply = await session.get<{ trust: Expiring }>('Keystone', path`/OS-TRUST/trusts/${trust.id}`);
      ends.push([`The trust ${trust.id}`, reply.trust.expires_at]);
    }
  } catch (error) {
    if (!failedAs(error, 'denied', 'not-found')) throw error;
    const show = credential ? `application credential show ${credential.id}` : `trust show ${trust?.id}`;
    return warning(
      `The login may not read its own expiry: ${messageOf(error)}`,
      `Run "openstack ${show}" as its owner.`,
    );
  }
  // Keystone's times are UTC, and not all say so.
  const [first] = ends
    .flatMap(([what, at]) => (at ? [{ what, at: Date.parse(at.replace(/Z?$/, 'Z')) }] : []))
    .toSorted((left, right) => left.at - right.at);
  if (!first) return ok('The credential does not expire.');
  const message = `${first.what} expires at ${new Date(first.at).toISOString()}.`;
  return expiresSoon(first.at, now) ? warning(message, RENEW) : ok(message);
}

/** An operator can rewrite any policy, so only a login with nothing but read-only roles is sure to fail. */
function roles({ config }: DiagnosisInput, identity: Identity, usable: Set<ServiceName>): CheckResult {
  const held = (identity.roles ?? []).map(({ name }) => name.toLowerCase()).toSorted();
  const has = `The login has the roles ${held.join(', ')}`;
  const lacking = Object.entries(ROLES).flatMap(([role, equals]) =>
    equals.some((each) => held.includes(each)) ? [] : role,
  );
  // An Octavia that lets a login read without any role of its own goes by Keystone's roles, as from 2025.1.
  const isUnasked = usable.has('Octavia') && !held.some((role) => role.startsWith('load-balancer_'));
  const missing = lacking.filter((role) => role !== OCTAVIAS || (config.loadBalancer.enabled && !isUnasked));
  if (missing.length === 0)
    return ok(isUnasked && lacking.length > 0 ? `${has}. This Octavia does not ask for ${OCTAVIAS}.` : `${has}.`);
  const fix = fixFor(missing, identity);
  if (held.every((role) => READ_ONLY.test(role))) return failed(`${has}, which may only read.`, fix);
  const risks = [
    ...(missing.some((role) => role !== 'reader') ? ["the cloud's policy may refuse writes"] : []),
    ...(missing.includes('reader') ? ['Nova refuses to show servers from OpenStack 2023.1 on'] : []),
  ];
  return warning(`${has}, but not ${missing.join(' or ')}, so ${risks.join(', and ')}.`, fix);
}

function fixFor(missing: string[], { user, project, roles: held = [], application_credential }: Identity): string {
  const options = [...held.map(({ name }) => name), ...missing].map((role) => `--role ${role}`).join(' ');
  const renew = `a new application credential with ${options}`;
  // A user who has member has reader too, but before 2024.2 a credential gets only the roles that it names.
  const toGrant = application_credential ? missing.filter((role) => role !== 'reader') : missing;
  if (toGrant.length === 0) return `Make ${renew}.`;
  const grants = toGrant.map((role) => `"openstack role add --user ${user.id} --project ${project.id} ${role}"`);
  return `Have an administrator run ${grants.join(' and ')}${application_credential ? `, then make ${renew}` : ''}.`;
}
