import type { Capability } from '../../../model/cloud.js';
import { groupBy } from '../../../model/collections.js';
import type { DiagnosisRequest, Finding } from '../../../model/diagnosis.js';
import { failedAs, messageOf } from '../../../model/errors.js';
import { type Action, COMMANDS, permissionFor } from '../actions.js';
import type { Config } from '../config.js';
import { AwsError, isForbidden } from '../faults.js';
import type { Session } from '../session.js';
import { type Checkable, probesFor } from './probes.js';
import { type ObservedSetup, samplesOf } from './settings.js';

/** The actions that are checked only if a controller needs that capability. */
const ONLY_FOR: Partial<Record<Action, Capability>> = {
  'ec2:AssociateAddress': 'publicAddresses',
  'ec2:DescribeAddresses': 'publicAddresses',
  'ec2:DisassociateAddress': 'publicAddresses',
  'ec2:CreateRoute': 'routes',
  'ec2:DeleteRoute': 'routes',
  'ec2:DescribeInstanceStatus': 'notices',
  'ec2:DescribeSpotInstanceRequests': 'notices',
  'ec2:ModifyInstanceAttribute': 'routes',
  'ec2:ModifyNetworkInterfaceAttribute': 'routes',
  'ec2:StartInstances': 'powerControl',
  'ec2:StopInstances': 'powerControl',
};
const FOR_INSTANCE_TAGS = ['ec2:CreateTags', 'ec2:DeleteTags'] as const;
/** Without these, only Nodes or Services of a certain kind lack something. */
const OPTIONAL: Record<string, string> = {
  'ec2:DescribeInstanceTopology': 'Nodes get no topology labels.',
  'ec2:DescribeNetworkInterfaces':
    'Fargate Nodes are not initialized, nor is a Node without a providerID while a zone is down.',
  'ec2:DisassociateAddress': 'address-pools cannot take an address back from a Node.',
  'ec2:GetSecurityGroupsForVpc': 'AWS may refuse to create an NLB.',
  'ec2:ModifyNetworkInterfaceAttribute': 'A Node with several network interfaces gets no Pod route.',
  'ec2:StartInstances': 'With --fence-action reboot, a fenced instance stays off.',
};
const BY_HAND = 'Compare the IAM policy with the one in docs/aws.md, or try "aws iam simulate-principal-policy".';

interface ProbeResult {
  permission: string;
  verdict: 'allowed' | 'denied' | 'unclear';
  /** Of AWS's answer, where that shows the call to be allowed. */
  code?: string;
  why?: string;
}

export async function checkPermissions(
  { needs }: DiagnosisRequest,
  setup: ObservedSetup,
  session: Session,
  config: Config,
): Promise<Finding[]> {
  const samples = { ...samplesOf(setup, config), account: await session.account() };
  const probes = probesFor(samples, config);
  const actions = (Object.keys(probes) as Checkable[]).filter((action) => {
    const capability = ONLY_FOR[action];
    return !capability || needs.includes(capability);
  });
  const isRead = (action: Action): boolean => /:(Describe|Get)/.test(action);
  const attempt = (action: Checkable): Promise<ProbeResult> =>
    probeResult(action, session.read(action, probes[action]));

  const reads = await Promise.all(actions.filter(isRead).map(attempt));
  // An endpoint that only imitates EC2 could carry a dry run out.
  const honoursDryRun = reads.some(({ code }) => code === 'DryRunOperation');
  const writes = await Promise.all(
    actions
      .filter((action) => !isRead(action))
      .map((action) => (honoursDryRun ? attempt(action) : Promise.resolve(untried(action)))),
  );
  const onInstance = await Promise.all(
    FOR_INSTANCE_TAGS.flatMap((action) =>
      needs.includes('instanceTags') && honoursDryRun && samples.instance
        ? [probeResult(action, session.read(action, { ...probes[action], Resources: [samples.instance] }))]
        : [],
    ),
  );
  return [...findingsOf([...reads, ...writes, ...onInstance]), uncheckable(probes)];
}

async function probeResult(action: Action, call: Promise<unknown>): Promise<ProbeResult> {
  const permission = permissionFor(action);
  try {
    await call;
    return { permission, verdict: 'allowed' };
  } catch (error) {
    const code = error instanceof AwsError ? error.code : undefined;
    if (error instanceof AwsError && isForbidden(error)) return { permission, verdict: 'denied' };
    // Load balancing looks for a resource only after it has let the caller in. EC2 may look first.
    if (code === 'DryRunOperation' || (action.startsWith('elb') && failedAs(error, 'not-found')))
      return { permission, verdict: 'allowed', code };
    return { permission, verdict: 'unclear', why: messageOf(error) };
  }
}

function untried(action: Action): ProbeResult {
  const why = 'No read showed that the endpoint honours DryRun, so no write was tried.';
  return { permission: permissionFor(action), verdict: 'unclear', why };
}

function findingsOf(probeResults: ProbeResult[]): Finding[] {
  const allowed: string[] = [];
  const findings = [...groupBy(probeResults, ({ permission }) => permission)].flatMap(
    ([permission, tries]): Finding[] => {
      const check = `AWS permission ${permission}`;
      if (tries.some(({ verdict }) => verdict === 'denied')) {
        const loss = OPTIONAL[permission];
        const message = loss ? `It is denied. ${loss}` : 'It is denied.';
        return [{ check, status: loss ? 'warning' : 'failed', message, fix: `Allow ${permission} in the IAM policy.` }];
      }
      const unclear = tries.find(({ verdict }) => verdict === 'unclear');
      if (unclear)
        return [{ check, status: 'warning', message: `It could not be checked. ${unclear.why}`, fix: BY_HAND }];
      allowed.push(permission);
      return [];
    },
  );
  if (allowed.length === 0) return findings;
  const message = `${allowed.length} are allowed, by a read or a dry run of each.`;
  return [{ check: 'AWS permissions', status: 'ok', message }, ...findings];
}

function uncheckable(probes: object): Finding {
  const writes = (Object.keys(COMMANDS) as Action[]).filter(
    (action) => action.startsWith('elb') && !(action in probes),
  );
  const count = new Set(writes.map(permissionFor)).size;
  return {
    check: 'AWS permissions: load balancer writes',
    status: 'warning',
    message: `Not checked: the ${count} elasticloadbalancing actions that write, and iam:CreateServiceLinkedRole. AWS has no dry run for them.`,
    fix: BY_HAND,
  };
}
