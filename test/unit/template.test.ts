import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { unzipSync } from 'fflate';
import { GAUGES } from '../../lib/operations/health.js';
import { FUNCTION_NAMES as FUNCTIONS } from '../../lib/runtime/deployed/functions.js';
import { packageCheckout } from '../support/lambda/artifacts.js';
import { arn, stackOf } from '../support/lambda/stack.js';

async function packaged(stage: string, parameters?: Record<string, string>) {
  const { template, zips } = await packageCheckout(stage, parameters);
  const { resources: Resources, all } = stackOf(template);
  return { zips, Resources, all, roleOf: (role: string) => all('IAM::Role').find(({ Arn }) => Arn === role) };
}

test('`serverless package` builds one small bundle per function, and the resources around them', async () => {
  const { zips, Resources, all, roleOf } = await packaged('prod');

  expect(all('Lambda::Function').map(({ FunctionName }) => FunctionName)).toEqual(
    FUNCTIONS.map((name) => `outrigger-prod-${name}`),
  );
  const rights = {};
  for (const { Handler, Runtime, FunctionName, Role, Environment, VpcConfig, ReservedConcurrentExecutions } of all(
    'Lambda::Function',
  )) {
    const name = FunctionName.replace('outrigger-prod-', '');
    const zip = zips.get(`${name}.zip`)!;
    expect([Runtime, VpcConfig, ReservedConcurrentExecutions]).toEqual(['nodejs24.x', undefined, undefined]);
    const bundle = Handler.replace('.handler', '');
    const files = Object.entries(unzipSync(zip));
    const required = files.flatMap(
      ([, code]) => String(Buffer.from(code)).match(/(?<=require\("\.[^"]*\/)\w+\.cjs/g) ?? [],
    );
    expect(required).not.toEqual([]);
    const names = files.map(([file]) => file);
    expect(names.filter((file) => !file.startsWith(`${bundle}.chunks/`))).toEqual([`${bundle}.cjs`]);
    expect(names).toEqual(expect.arrayContaining(required.map((chunk) => `${bundle}.chunks/${chunk}`)));
    expect(zip.length).toBeLessThan(/reconcile|cleanup|inspect/.test(name) ? 1_000_000 : 200_000);
    expect(['OUTRIGGER_STAGE', 'OUTRIGGER_QUEUE_URL', 'HTTPS_PROXY', 'NO_PROXY']).toEqual(
      expect.arrayContaining(Object.keys(Environment.Variables)),
    );
    const { Policies, ManagedPolicyArns } = roleOf(Role);
    expect([Policies.length, ManagedPolicyArns]).toEqual([1, undefined]);
    rights[name] = Policies[0].PolicyDocument.Statement.flatMap(({ Action }) => Action).join();
    // A log group's ARN ends in the wildcard for its streams.
    // Asking STS for a token names no resource.
    const text = JSON.stringify(Policies).replace('"sts:GetWebIdentityToken","Resource":"*"', '');
    expect(text.replace(`${FunctionName}:*`, '')).not.toMatch(/"\*"|:\*"/);
  }
  const whoMay = (action: RegExp) => FUNCTIONS.filter((name) => action.test(rights[name]));
  expect(all('IAM::Role')).toHaveLength(FUNCTIONS.length);
  expect(whoMay(/secretsmanager|sts:/)).toEqual(['reconcile', 'cleanup', 'inspect']);
  expect(whoMay(/PutItem|DeleteItem/)).toEqual(['reconcile', 'cleanup']);

  expect(all('Lambda::Url')).toMatchObject([{ AuthType: 'NONE' }]);
  expect(all('Events::Rule')).toContainEqual(expect.objectContaining({ ScheduleExpression: 'rate(1 minute)' }));
  expect(all('Lambda::EventSourceMapping')).toMatchObject([{ FunctionResponseTypes: ['ReportBatchItemFailures'] }]);
  expect(all('Logs::LogGroup').map(({ RetentionInDays }) => RetentionInDays)).toEqual(FUNCTIONS.map(() => 30));
  expect(Resources.MemoryTable).toMatchObject({
    DeletionPolicy: 'Retain',
    UpdateReplacePolicy: 'Retain',
    Properties: { TableName: 'outrigger-prod', PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
  });
  const reconcile = Resources.ReconcileLambdaFunction.Properties;
  expect(reconcile.RecursiveLoop).toBe('Allow');
  expect(Resources.HintQueue.Properties.VisibilityTimeout).toBeGreaterThan(reconcile.Timeout);
  expect(Resources.HintQueue.Properties.RedrivePolicy.deadLetterTargetArn).toBe(
    arn('sqs', 'outrigger-prod-dead-letters'),
  );

  const alarms = all('CloudWatch::Alarm');
  expect(Object.fromEntries(alarms.map(({ MetricName, Threshold }) => [MetricName, Threshold]))).toEqual({
    ...Object.fromEntries(
      Object.entries(GAUGES).flatMap(([name, gauge]) => ('alarmAt' in gauge ? [[name, gauge.alarmAt]] : [])),
    ),
    ApproximateNumberOfMessagesVisible: 1,
  });
  expect(Resources.StaleSweepAlarm.Properties).toMatchObject({
    Namespace: 'outrigger/prod',
    TreatMissingData: 'breaching',
  });
  const headings = readFileSync('docs/alarms.md', 'utf8')
    .match(/(?<=^## ).*/gm)!
    .map((each) => each.toLowerCase().replaceAll(' ', '-'));
  for (const { AlarmName, AlarmActions, AlarmDescription } of alarms) {
    expect(Resources.Dashboard.Properties.DashboardBody).toContain(`:alarm:${AlarmName}"`);
    expect(AlarmActions).toEqual(['AlarmTopic']);
    expect(headings).toContain(AlarmDescription.split('#')[1]);
  }
  expect(all('SNS::Subscription')).toEqual([]);
});

test("parameters give a VPC, an alarm address and caps, and every name is the stage's own", async () => {
  const { Resources, all, roleOf } = await packaged('blue', {
    subnets: 'subnet-1,subnet-2',
    securityGroups: 'sg-1',
    alarmEmail: 'oncall@example.com',
    reconcileConcurrency: '7',
    reconcileMemory: '1024',
    webhookConcurrency: '9',
    logRetentionDays: '90',
    httpsProxy: 'http://proxy.example.com:3128',
  });

  const inVpc = all('Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
  expect(inVpc.map(({ FunctionName }) => FunctionName.split('-').at(-1))).toEqual(['reconcile', 'cleanup', 'inspect']);
  for (const { VpcConfig, Role, Environment } of inVpc) {
    expect(VpcConfig).toEqual({ SubnetIds: ['subnet-1', 'subnet-2'], SecurityGroupIds: ['sg-1'] });
    expect(Environment.Variables.HTTPS_PROXY).toBe('http://proxy.example.com:3128');
    expect(JSON.stringify(roleOf(Role).ManagedPolicyArns)).toContain('AWSLambdaVPCAccessExecutionRole');
  }
  expect(all('SNS::Subscription')).toMatchObject([{ Protocol: 'email', Endpoint: 'oncall@example.com' }]);
  expect(all('Lambda::EventSourceMapping')).toMatchObject([{ ScalingConfig: { MaximumConcurrency: '7' } }]);
  expect(Resources.WebhookLambdaFunction.Properties.ReservedConcurrentExecutions).toBe('9');
  expect(Resources.ReconcileLambdaFunction.Properties.MemorySize).toBe(1024);
  expect(all('Logs::LogGroup')[0].RetentionInDays).toBe('90');
  const names = Object.values<{ Properties? }>(Resources).flatMap(({ Properties = {} }) =>
    Object.entries(Properties).flatMap(([key, value]) =>
      key.endsWith('Name') && key !== 'MetricName' && typeof value === 'string' ? [value] : [],
    ),
  );
  expect(names.length).toBeGreaterThan(20);
  expect(names.filter((name) => !name.includes('outrigger-blue'))).toEqual([]);
});
