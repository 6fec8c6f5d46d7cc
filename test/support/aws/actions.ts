import { readFileSync } from 'node:fs';

const APIS = {
  '2011-01-01': 'autoscaling',
  '2016-11-15': 'ec2',
  '2012-06-01': 'elb',
  '2015-12-01': 'elbv2',
  '2011-06-15': 'sts',
};

/** Such as `ec2:DescribeInstances`, from a request's body. */
export function actionOf(body: string): string {
  const form = new URLSearchParams(body);
  return `${APIS[form.get('Version') ?? '']}:${form.get('Action')}`;
}

/** The actions of the IAM policy on a page of the manual. */
export function documentedPermissions(page = 'aws.md'): string[] {
  const manual = readFileSync(new URL(`../../../docs/${page}`, import.meta.url), 'utf8');
  const [, json = ''] = /```json\n([^`]+)```/.exec(manual) ?? [];
  return JSON.parse(json).Statement.flatMap(({ Action }) => Action);
}

export function isWrite(action: string): boolean {
  return !/^sts:|:(Describe|Get)/.test(action);
}
