import type { Finding } from '../../../model/diagnosis.js';
import { messageOf } from '../../../model/errors.js';
import type { Machine } from '../machines.js';
import { hookTimeoutMs } from '../notices/terminations.js';
import type { Session } from '../session.js';
import { fromTagList, GROUP_TAG } from '../tags.js';

const check = 'AWS lifecycle hook';

/** Whether Auto Scaling can be read, and whether the groups of the cluster's instances have the hook. */
export async function checkLifecycleHook(name: string, machines: Machine[], session: Session): Promise<Finding[]> {
  const groups = [...new Set(machines.flatMap(({ Tags }) => fromTagList(Tags)[GROUP_TAG] ?? []))];
  let timeouts: (number | undefined)[];
  try {
    await session.read('autoscaling:DescribeAutoScalingInstances', { MaxRecords: 1 });
    timeouts = await Promise.all(groups.map((group) => hookTimeoutMs(session, group, name)));
  } catch (error) {
    const fix = 'Compare the IAM policy with the one in docs/drain.md, and check the route to Auto Scaling.';
    return [{ check, status: 'failed', message: messageOf(error), fix }];
  }
  return [
    findingOn(name, groups, timeouts),
    {
      check: 'AWS permission autoscaling:CompleteLifecycleAction',
      status: 'warning',
      message: 'Not checked: AWS has no dry run for it.',
      fix: 'Compare the IAM policy with the one in docs/drain.md, or try "aws iam simulate-principal-policy".',
    },
  ];
}

function findingOn(name: string, groups: string[], timeouts: (number | undefined)[]): Finding {
  const without = groups.filter((_, index) => timeouts[index] === undefined);
  if (groups.length === 0) {
    const message = "None of the cluster's running instances is in an Auto Scaling group.";
    return { check, status: 'warning', message, fix: 'Remove --drain-lifecycle-hook, unless some will be.' };
  }
  if (without.length === 0) return { check, status: 'ok', message: `Each Auto Scaling group has the hook ${name}.` };
  return {
    check,
    status: 'warning',
    message: `There is no terminate hook ${name} in ${without.join(', ')}, so instances there go before they are drained.`,
    fix: 'Add it with "aws autoscaling put-lifecycle-hook", or correct --drain-lifecycle-hook.',
  };
}
