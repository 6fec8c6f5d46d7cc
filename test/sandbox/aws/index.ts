import { randomUUID } from 'node:crypto';
import * as autoscaling from '@aws-sdk/client-auto-scaling';
import * as ec2 from '@aws-sdk/client-ec2';
import * as elb from '@aws-sdk/client-elastic-load-balancing';
import * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import * as sts from '@aws-sdk/client-sts';
import { NormalizedSchema } from '@smithy/core/schema';
import { MINUTE } from '../../../lib/model/clock.js';
import { actionOf, isWrite } from '../../support/aws/actions.js';
import type { LoggedRequest } from '../../support/servers.js';
import { FaultInjector } from '../faults.js';
import type { Reply, Request } from '../router.js';
import { startServer } from '../server.js';
import { Account, ACCOUNT_ID, AwsFault, type AwsOptions, refuse, REGION } from './account.js';
import { ec2Actions } from './ec2.js';
import { elbActions } from './elb.js';
import { elbv2Actions } from './elbv2.js';
import { reading, writing } from './lag.js';
import { autoScalingActions, noticeActions, Notices } from './notices.js';
import { securityGroupActions } from './security-groups.js';
import { throttle } from './throttle.js';
import { decodeQuery, encodeXml, escapeXml } from './wire.js';

export type SandboxAws = Awaited<ReturnType<typeof startAws>>;

const SDKS = { autoscaling, ec2, elb, elbv2, sts };

/** An error as that action's API would send it. Also for use as a fault's effect. */
export function errorReply(action: string, code: string, message = code, status = 400): Reply {
  const error = `<Error><Code>${code}</Code><Message>${escapeXml(message)}</Message></Error>`;
  const body = action.startsWith('ec2')
    ? `<Response><Errors>${error}</Errors></Response>`
    : `<ErrorResponse>${error}</ErrorResponse>`;
  return { status, body };
}

/** Tags in a create call need the right to tag as well, and an NLB's security groups the right to list them. */
function authorize({ allowed }: Account, api: string, name: string, form: URLSearchParams): void {
  const [service, tagging, code] =
    api === 'ec2'
      ? ['ec2', 'CreateTags', 'UnauthorizedOperation']
      : [api === 'autoscaling' ? api : 'elasticloadbalancing', 'AddTags', 'AccessDenied'];
  const tags = name.startsWith('Create') && [...form.keys()].some((key) => key.startsWith('Tag'));
  const listsGroups = api === 'elbv2' && name === 'CreateLoadBalancer' && form.has('SecurityGroups.member.1');
  const needed = [`${service}:${name}`, tags && `${service}:${tagging}`, listsGroups && 'ec2:GetSecurityGroupsForVpc'];
  const denied = needed.find((action) => action && !allowed.has(action));
  const caller = `arn:aws:sts::${ACCOUNT_ID}:assumed-role/ccm/${randomUUID()}`;
  if (denied) throw new AwsFault(code, `User: ${caller} is not authorized to perform: ${denied}`, 403);
}

/** Some of the regions that an account must enable. Only the cluster's own, whose role is assumed, has. */
const OPT_IN_REGIONS = ['af-south-1', 'ap-east-1', 'eu-central-2', 'il-central-1'];
const PARTITIONS = { cn: 'aws-cn', 'us-gov': 'aws-us-gov' };

function checkSts({ headers }: Request, role: string | null): void {
  const [, key, region = ''] = /Credential=(\w+)\/\d+\/([\w-]+)\//.exec(String(headers.authorization)) ?? [];
  if (key !== 'assumed' && OPT_IN_REGIONS.includes(region))
    throw new AwsFault('InvalidClientTokenId', 'The security token included in the request is invalid.', 403);
  const partition = PARTITIONS[/^(cn|us-gov)-/.exec(region)?.[1] ?? ''] ?? 'aws';
  if (role && role.split(':')[1] !== partition) throw new AwsFault('AccessDenied', 'AccessDenied', 403);
}

/** EC2, Auto Scaling, both load balancing APIs and STS, on one port. Faults and the log see `api:Action` as the path. */
export async function startAws(options: AwsOptions) {
  const account = new Account(options);
  const { accountId = ACCOUNT_ID } = options;
  const takeToken = throttle(options.clock);
  const notices = new Notices(account);
  const handlers = {
    autoscaling: autoScalingActions(account, notices),
    ec2: { ...ec2Actions(account), ...securityGroupActions(account), ...noticeActions(account, notices) },
    elb: elbActions(account),
    elbv2: elbv2Actions(account),
    sts: {
      GetCallerIdentity: () => ({ Account: accountId, Arn: `arn:aws:iam::${accountId}:user/tester` }),
      AssumeRole({ RoleArn }) {
        if (!RoleArn.includes(ACCOUNT_ID)) refuse('AccessDenied');
        const Expiration = new Date(account.now + 60 * MINUTE);
        return {
          Credentials: { AccessKeyId: 'assumed', SecretAccessKey: 'secret', SessionToken: 'session', Expiration },
        };
      },
    },
  };
  const log: LoggedRequest[] = [];
  const headers = new Map<string, Request['headers']>();

  function handle(request: Request): Reply {
    const action = actionOf(String(request.body));
    const [api = '', name = ''] = action.split(':');
    headers.set(action, request.headers);
    try {
      if (!request.headers.authorization) refuse('MissingAuthenticationToken');
      const isProduct = !request.agent.includes('scenario');
      if (options.throttles && isProduct) takeToken(action);
      const form = new URLSearchParams(String(request.body));
      if (api === 'sts') checkSts(request, form.get('RoleArn'));
      else if (isProduct) authorize(account, api, name, form);
      if (api === 'ec2' && form.get('DryRun') === 'true')
        throw new AwsFault('DryRunOperation', 'Request would have succeeded, but DryRun flag is set.', 412);
      const handler = handlers[api]?.[name] ?? refuse('InvalidAction', `The simulator has no ${action}`);
      const [input, output] = SDKS[api][`${name}$`].slice(4).map((schema) => NormalizedSchema.of(schema));
      const run = () => {
        const result = handler(decodeQuery(form, input, api === 'ec2'));
        return output.isStructSchema() ? encodeXml(result ?? {}, output) : '';
      };
      const read = isProduct ? () => reading(account, run) : run;
      const xml = isWrite(action) ? writing(account, api, form, isProduct, run) : read();
      const content = api === 'ec2' ? xml : `<${name}Result>${xml}</${name}Result>`;
      return { status: 200, body: `<${name}Response>${content}</${name}Response>` };
    } catch (error) {
      if (error instanceof AwsFault) return errorReply(action, error.code, error.message, error.status);
      throw error;
    }
  }

  const faults = new FaultInjector();
  const { url, close } = await startServer({
    service: 'aws',
    handle,
    faults,
    log,
    pathOf: ({ body }) => actionOf(String(body)),
    replyHeaders: () => ({ 'x-amzn-requestid': randomUUID() }),
  });
  return {
    url,
    close,
    faults,
    /** For what no API call can set up. */
    account,
    notices,
    region: REGION,
    certificate: `arn:aws:acm:${REGION}:${ACCOUNT_ID}:certificate/one`,
    requests: () => [...log],
    lastHeadersOf: (action: string) => headers.get(action),
  };
}
