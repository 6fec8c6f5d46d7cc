import { SECOND } from '../../model/clock.js';
import { codeOf, type FailureKind, messageOf, RequestError, type RequestFailure } from '../../model/errors.js';
import { type Action, permissionFor } from './actions.js';

export const THROTTLED = 'Throttling';
const LOOK_AGAIN_MS = 5 * SECOND;

const THROTTLING = /Throttl|^(RequestLimitExceeded|TooManyRequestsException)$/;
const FORBIDDEN = /^(UnauthorizedOperation|AccessDenied|AccessDeniedException)$/;
const BAD_LOGIN = /^(AuthFailure|InvalidClientTokenId|SignatureDoesNotMatch|ExpiredToken|CredentialsProviderError)$/;
const OUTDATED = /Duplicate|AlreadyExists|AlreadyAssociated|^InvalidTarget$|^InvalidInstance$/;
const QUOTA = /^TooMany|LimitExceeded$/;
/** A bare `NotFound` is the SDK's word for any 404, such as a proxy's, and says nothing about a resource. */
const ABSENT = /.NotFound$/;
const IAM_ACTION = /\b(?:acm|autoscaling|ec2|elasticloadbalancing|iam|sts):[A-Z][A-Za-z\d]{2,63}\b/;
const NEVER_SENT = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN']);

/** What AWS frees some time after its user is gone. */
const STILL_HELD: Record<string, string> = {
  'ec2:DeleteSecurityGroup DependencyViolation':
    "The security group is still in use (DependencyViolation). AWS frees it some minutes after its load balancer is gone. If this lasts, a network interface or another group's rule refers to it: move what needs that to another group first.",
  'elbv2:DeleteTargetGroup ResourceInUse':
    'The target group is still in use (ResourceInUse). If this lasts, give the listener that forwards to it another target group.',
  'elbv2:DeleteLoadBalancer ResourceInUse':
    'The load balancer is in use (ResourceInUse). Move the VPC endpoint service that is built on it to another load balancer, or delete that service once no endpoint uses it.',
  'elbv2:CreateLoadBalancer ResourceInUse':
    'An address that it asks for is in use (ResourceInUse). AWS frees one some minutes after its load balancer is gone. If this lasts, something else has it: name another.',
};

/** A failed call, with the code that was on the wire. */
export class AwsError extends RequestError {
  readonly code: string;

  constructor(code: string, message: string, failure: RequestFailure) {
    super(message, failure);
    this.code = code;
  }
}

interface SdkError {
  name?: string;
  Code?: string;
  $metadata?: { httpStatusCode?: number; requestId?: string };
}

/** The login is good, and IAM does not allow the call. */
export function isForbidden({ code }: AwsError): boolean {
  return FORBIDDEN.test(code);
}

/** While a zone is disrupted, a call that covers any of its instances fails. AWS does not say with which code. */
export function mayBeZoneOutage(error: unknown): error is AwsError {
  if (!(error instanceof AwsError) || error.code.startsWith('InvalidInstanceID.')) return false;
  return error.failure.kind !== 'denied' && error.code !== THROTTLED;
}

export function throttled(now: number, requestId?: string): AwsError {
  const message = 'AWS is throttling the calls of this account, so Outrigger has slowed down.';
  return new AwsError(THROTTLED, message, { kind: 'transient', retryAt: now + LOOK_AGAIN_MS, requestId });
}

export function toRequestError(action: Action, error: unknown, now: number): RequestError {
  if (error instanceof RequestError) return error;
  const { name = 'Error', Code: code = name, $metadata = {} } = error as SdkError;
  const { httpStatusCode: status, requestId } = $metadata;
  const fail = (kind: FailureKind, message: string, more?: Partial<RequestFailure>): AwsError =>
    new AwsError(code, message, { kind, status, requestId, ...more });

  if (THROTTLING.test(code) || status === 429) return throttled(now, requestId);
  const held = STILL_HELD[`${action} ${code}`];
  if (held) return fail('transient', held, { retryAt: now + LOOK_AGAIN_MS });
  // AWS's own words for these two differ between tries, and can quote the request's headers.
  if (FORBIDDEN.test(code)) {
    // One call can need several actions. The name is only shown, so other wording costs no more than that advice.
    const [permission = permissionFor(action)] = IAM_ACTION.exec(messageOf(error)) ?? [];
    const trust = action === 'sts:AssumeRole' ? ", and check the trust policy of RoleARN's role" : '';
    return fail('denied', `AWS denied ${action} (${code}). Allow ${permission} in the IAM policy${trust}.`, {
      isLoginRefused: action === 'sts:AssumeRole',
    });
  }
  if (BAD_LOGIN.test(code)) {
    const isOptIn = action.startsWith('sts:') && code === 'InvalidClientTokenId';
    const optIn = isOptIn ? ' STS also says this in a region that their account has not enabled.' : '';
    return fail('denied', `There are no valid AWS credentials (${code}). Renew them, or set AWS_PROFILE.${optIn}`, {
      isLoginRefused: true,
    });
  }
  if (status === undefined || status < 400) {
    const cause = name === 'AbortError' ? 'no answer in time' : messageOf(error);
    return fail('transient', `${action} failed: ${cause}`, { mayBeInFlight: !NEVER_SENT.has(codeOf(error) ?? '') });
  }
  if (status >= 500) return fail('transient', `${action} failed with status ${status}`, { mayBeInFlight: true });
  const said = `${action} failed (${code}): ${messageOf(error).replace(/\.$/, '')}.`;
  if (QUOTA.test(code)) return fail('rejected', `${said} Raise the limit in Service Quotas, or remove what is unused.`);
  return fail(ABSENT.test(code) ? 'not-found' : OUTDATED.test(code) ? 'conflict' : 'rejected', said);
}
