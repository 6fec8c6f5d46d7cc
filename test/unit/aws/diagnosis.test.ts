import { afterEach, expect, test } from '@jest/globals';
import { COMMANDS, permissionFor, type Action } from '../../../lib/clouds/aws/actions.js';
import { MINUTE } from '../../../lib/model/clock.js';
import { errorReply } from '../../sandbox/aws/index.js';
import { documentedPermissions, isWrite } from '../../support/aws/actions.js';
import { awsSandbox } from '../../support/aws/start.js';
import { CLUSTER_TAG } from '../../support/aws/world.js';
import { POWER_RIGHTS } from '../../support/power.js';
import { AWS_ADDRESS_RIGHTS } from '../../support/public-addresses.js';

const UNCHECKABLE = 'AWS permissions: load balancer writes';
/** Those for fencing, draining and addresses have pages and tests of their own. */
const EXTRA = new Set([...POWER_RIGHTS.aws, ...documentedPermissions('drain.md'), ...AWS_ADDRESS_RIGHTS]);
const CALLED = (Object.keys(COMMANDS) as Action[])
  .filter((action) => !action.startsWith('sts') && !EXTRA.has(action))
  .map(permissionFor);

afterEach(() => {
  delete process.env['AWS_SESSION_TOKEN'];
  delete process.env['AWS_CREDENTIAL_EXPIRATION'];
});

async function healthy() {
  const world = await awsSandbox();
  await world.joinNode();
  /** What is not ok, as `status: message fix` by check. */
  async function troubles(request = {}) {
    const findings = (await world.diagnose(request)).filter(({ check }) => check !== UNCHECKABLE);
    return Object.fromEntries(
      findings.flatMap((each) =>
        each.status === 'ok' ? [] : [[each.check, `${each.status}: ${each.message} ${each.fix}`]],
      ),
    );
  }
  return { world, troubles };
}

test("the manual's IAM policy has every call, and beyond them only what load balancing needs of its caller", () => {
  const implicit = ['AccountAttributes', 'Addresses', 'InternetGateways'].map((name) => `ec2:Describe${name}`);
  expect(new Set(documentedPermissions())).toEqual(new Set([...CALLED, ...implicit, 'iam:CreateServiceLinkedRole']));
});

test('each permission that can be checked is reported by name when it is denied, and the rest are said to be unchecked', async () => {
  const { world, troubles } = await healthy();
  const { allowed } = world.aws.account;
  const unchecked: string[] = [];
  for (const permission of new Set(CALLED)) {
    allowed.delete(permission);
    const said = (await troubles())[`AWS permission ${permission}`];
    allowed.add(permission);
    if (said === undefined) unchecked.push(permission);
    else {
      const status = /Topology|NetworkInterface|ForVpc/.test(permission) ? 'warning' : 'failed';
      expect(said).toMatch(new RegExp(`^${status}: It is denied.*Allow ${permission} in`));
    }
  }
  expect(unchecked).toEqual([...new Set(CALLED)].filter((each) => /^elasticloadbalancing:(?!Describe)/.test(each)));
  expect((await world.diagnose()).find(({ check }) => check === UNCHECKABLE)).toMatchObject({
    status: 'warning',
    message: expect.stringContaining(`Not checked: the ${unchecked.length} `),
  });

  allowed.delete('ec2:CreateRoute');
  expect(await troubles({ needs: ['instanceTags'] })).toEqual({});
});

test('no write is tried on an endpoint that ignores DryRun', async () => {
  const { world, troubles } = await healthy();
  const isDryRun = ({ body }) => body.includes('DryRun');
  world.aws.faults.add({ match: isDryRun, effect: { status: 200, body: '<Response></Response>' } });
  const before = world.aws.requests().length;

  expect((await troubles())['AWS permission ec2:DeleteSecurityGroup']).toContain('warning: It could not be checked');
  const made = world.aws.requests().slice(before);
  expect(made.filter(({ path }) => isWrite(path))).toEqual([]);
});

test('what the configuration refers to must exist', async () => {
  const { world, troubles } = await healthy();
  const { ids } = world;
  world.configure({ SubnetID: ids.publicA, ElbSecurityGroup: ids.nodeGroup, RouteTableID: ids.publicTable });
  expect(await troubles()).toEqual({});

  world.configure({ SubnetID: 'subnet-1', ElbSecurityGroup: 'sg-1', RouteTableID: 'rtb-1' });
  expect(await troubles()).toEqual({
    'AWS SubnetID': `failed: ${ids.vpc} has no subnet-1. Correct SubnetID.`,
    'AWS ElbSecurityGroup': `failed: ${ids.vpc} has no sg-1. Correct ElbSecurityGroup.`,
    'AWS route table': `failed: ${ids.vpc} has no route table rtb-1. Correct RouteTableID.`,
  });

  world.configure({ VPC: 'vpc-1' });
  expect(await troubles()).toEqual({
    'AWS VPC': expect.stringMatching(/^failed: .*no vpc-1 in us-east-1.*Correct VPC/),
  });

  world.configure({ KubernetesClusterID: 'typo' });
  expect(await troubles({ needs: ['instanceTags'] })).toEqual({
    'AWS cluster tag': expect.stringMatching(/^failed: .*Correct KubernetesClusterID/),
    'AWS subnets for public load balancers': expect.stringMatching(/^warning: .*internet gateway/),
  });

  world.configure({});
  const { id } = await world.launch({ groups: [ids.nodeGroup, await world.addGroup('second', CLUSTER_TAG)] });
  expect(await troubles()).toEqual({ "AWS Nodes' security groups": expect.stringContaining(id) });
});

test('bad credentials and an untrusting role are one failure each, and credentials that will run out are a warning', async () => {
  const { world, troubles } = await healthy();
  world.configure({ RoleARN: 'arn:aws:iam::000000000000:role/ccm' });
  expect(await troubles()).toEqual({ 'AWS credentials': expect.stringMatching(/^failed: .*role\/ccm trust/) });

  world.configure({});
  const action = 'sts:GetCallerIdentity';
  const effect = errorReply(action, 'ExpiredToken', 'Expired', 403);
  world.aws.faults.add({ match: ({ path }) => path === action, effect, times: 1 });
  expect(await troubles()).toEqual({
    'AWS credentials': expect.stringMatching(/^failed: .*ExpiredToken.*AWS_PROFILE/),
  });

  process.env['AWS_SESSION_TOKEN'] = 'testing';
  process.env['AWS_CREDENTIAL_EXPIRATION'] = new Date(world.clock.now() + 40 * MINUTE).toISOString();
  expect(await troubles()).toEqual({
    'AWS credentials: expiry': expect.stringMatching(/^warning: They expire in 40m/),
  });
});
