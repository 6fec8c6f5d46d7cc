import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { GAUGES } from '../../lib/operations/health.js';
import { deployableCopy } from '../support/project-copy.js';
import { FUNCTIONS } from '../support/stage.js';

/** Runs `serverless package` in a copy with nothing built, and applies the template's conditions. */
async function packaged(stage: string, parameters: Record<string, string> = {}) {
  const { folder, serverless } = deployableCopy('http://127.0.0.1:9');
  const flags = Object.entries(parameters).map(([name, value]) => `--param=${name}=${value}`);
  expect(await serverless('package', '--stage', stage, ...flags)).toMatchObject({ code: 0 });
  const output = join(folder, '.serverless');
  const text = readFileSync(join(output, 'cloudformation-template-update-stack.json'), 'utf8');
  const { Parameters } = JSON.parse(text);
  const withValues = JSON.stringify(JSON.parse(text, (_, value) => Parameters[value?.Ref]?.Default ?? value));
  const { Conditions } = JSON.parse(withValues);
  const holds = (name: string) => new Set(Conditions[name]['Fn::Not'][0]['Fn::Equals']).size > 1;
  const { Resources } = JSON.parse(withValues, (_, value) => {
    if (value?.['Fn::If']) return value['Fn::If'][holds(value['Fn::If'][0]) ? 1 : 2];
    if (value?.['Fn::Split']) return value['Fn::Split'][1].split(value['Fn::Split'][0]);
    return value?.Ref === 'AWS::NoValue' || (value?.Type && value.Condition && !holds(value.Condition))
      ? undefined
      : value;
  });
  const all = (type: string) =>
    Object.values<{ Type: string; Properties }>(Resources).flatMap(({ Type, Properties }) =>
      Type === `AWS::${type}` ? [Properties] : [],
    );
  return { output, Resources, all };
}

test('`serverless package` builds one small bundle per function, and the resources around them', async () => {
  const { output, Resources, all } = await packaged('prod');

  expect(all('Lambda::Function').map(({ FunctionName }) => FunctionName)).toEqual(
    FUNCTIONS.map((name) => `outrigger-prod-${name}`),
  );
  const rights = {};
  for (const { Handler, Runtime, FunctionName, Role, Environment, VpcConfig, ReservedConcurrentExecutions } of all(
    'Lambda::Function',
  )) {
    const name = FunctionName.replace('outrigger-prod-', '');
    const zip = join(output, `${name}.zip`);
    expect([Runtime, VpcConfig, ReservedConcurrentExecutions]).toEqual(['nodejs24.x', undefined, undefined]);
    const bundle = Handler.replace('.handler', '');
    expect(new Set(readFileSync(zip, 'latin1').match(/dist\/[\w/-]+\.cjs/g))).toEqual(
      new Set([`${bundle}.cjs`, ...readdirSync(join(output, '..', bundle)).map((chunk) => `${bundle}/${chunk}`)]),
    );
    expect(statSync(zip).size).toBeLessThan(/reconcile|cleanup|inspect/.test(name) ? 1_000_000 : 200_000);
    expect(['OUTRIGGER_STAGE', 'OUTRIGGER_QUEUE_URL', 'HTTPS_PROXY', 'NO_PROXY']).toEqual(
      expect.arrayContaining(Object.keys(Environment.Variables)),
    );
    const { Policies, ManagedPolicyArns } = Resources[Role['Fn::GetAtt'][0]].Properties;
    expect([Policies.length, ManagedPolicyArns]).toEqual([1, undefined]);
    rights[name] = Policies[0].PolicyDocument.Statement.flatMap(({ Action }) => Action).join();
    expect(JSON.stringify(Policies)).not.toMatch(/"\*"|:\*"/);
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
  expect(Resources.HintQueue.Properties.RedrivePolicy.deadLetterTargetArn).toEqual({
    'Fn::GetAtt': ['DeadLetterQueue', 'Arn'],
  });

  const alarms = all('CloudWatch::Alarm');
  expect(Object.fromEntries(alarms.map(({ MetricName, Threshold }) => [MetricName, Threshold]))).toEqual({
    ...Object.fromEntries(Object.entries(GAUGES).map(([name, { alarmAt }]) => [name, alarmAt])),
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
    expect(Resources.Dashboard.Properties.DashboardBody['Fn::Sub']).toContain(`:alarm:${AlarmName}"`);
    expect(AlarmActions).toEqual([{ Ref: 'AlarmTopic' }]);
    expect(headings).toContain(AlarmDescription.split('#')[1]);
  }
  expect(all('SNS::Subscription')).toEqual([]);
});

test("parameters give a VPC, an alarm address and caps, and every name is the stage's own", async () => {
  const { Resources, all } = await packaged('blue', {
    subnets: 'subnet-1,subnet-2',
    securityGroups: 'sg-1',
    alarmEmail: 'oncall@example.com',
    reconcileConcurrency: '7',
    webhookConcurrency: '9',
    logRetentionDays: '90',
    httpsProxy: 'http://proxy.example.com:3128',
  });

  const inVpc = all('Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
  expect(inVpc.map(({ FunctionName }) => FunctionName.split('-').at(-1))).toEqual(['reconcile', 'cleanup', 'inspect']);
  for (const { VpcConfig, Role, Environment } of inVpc) {
    expect(VpcConfig).toEqual({ SubnetIds: ['subnet-1', 'subnet-2'], SecurityGroupIds: ['sg-1'] });
    expect(Environment.Variables.HTTPS_PROXY).toBe('http://proxy.example.com:3128');
    expect(JSON.stringify(Resources[Role['Fn::GetAtt'][0]].Properties.ManagedPolicyArns)).toContain(
      'AWSLambdaVPCAccessExecutionRole',
    );
  }
  expect(all('SNS::Subscription')).toMatchObject([{ Protocol: 'email', Endpoint: 'oncall@example.com' }]);
  expect(all('Lambda::EventSourceMapping')).toMatchObject([{ ScalingConfig: { MaximumConcurrency: '7' } }]);
  expect(Resources.WebhookLambdaFunction.Properties.ReservedConcurrentExecutions).toBe('9');
  expect(all('Logs::LogGroup')[0].RetentionInDays).toBe('90');
  const names = Object.values<{ Properties? }>(Resources).flatMap(({ Properties = {} }) =>
    Object.entries(Properties).flatMap(([key, value]) =>
      key.endsWith('Name') && key !== 'MetricName' && typeof value === 'string' ? [value] : [],
    ),
  );
  expect(names.length).toBeGreaterThan(20);
  expect(names.filter((name) => !name.includes('outrigger-blue'))).toEqual([]);
});
