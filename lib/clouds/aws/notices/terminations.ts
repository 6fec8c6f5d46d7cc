import { SECOND } from '../../../model/clock.js';
import { chunks, groupBy } from '../../../model/collections.js';
import type { LifecycleHook, Notice } from '../../../model/notices.js';
import type { Permit } from '../../../model/permit.js';
import { AwsError } from '../faults.js';
import type { Session } from '../session.js';
import type { Found } from './found.js';

const INSTANCES_PER_CALL = 50;
const DEFAULT_TIMEOUT_SECONDS = 3600;

/** An instance still runs for a while in Terminating:Proceed, and that must not look like a withdrawn notice. */
const LEAVING = new Set(['Terminating', 'Terminating:Wait', 'Terminating:Proceed']);

export async function readTerminations(session: Session, ids: string[], name: string): Promise<Found[]> {
  const pages = await Promise.all(
    chunks(ids, INSTANCES_PER_CALL).map((InstanceIds) =>
      session.pages('autoscaling:DescribeAutoScalingInstances', { InstanceIds }),
    ),
  );
  const leaving = pages
    .flat()
    .flatMap(({ AutoScalingInstances = [] }) => AutoScalingInstances)
    .filter(({ LifecycleState = '' }) => LEAVING.has(LifecycleState));
  const groups = [...groupBy(leaving, ({ AutoScalingGroupName = '' }) => AutoScalingGroupName)];
  const found = groups.map(async ([group, members]): Promise<Found[]> => {
    const notice: Notice = { kind: 'termination', what: `its termination by the Auto Scaling group ${group}` };
    try {
      const timeoutMs = await hookTimeoutMs(session, group, name);
      return members.map(({ InstanceId: instance = '', LifecycleState }) => ({
        instance,
        notice: { ...notice, hook: { name, group, timeoutMs, isWaiting: LifecycleState === 'Terminating:Wait' } },
      }));
    } catch (error) {
      return members.map(({ InstanceId: instance = '' }) => ({ instance, notice, error }));
    }
  });
  return (await Promise.all(found)).flat();
}

/** Undefined if the group has no hook of that name for terminations. */
export async function hookTimeoutMs(session: Session, group: string, name: string): Promise<number | undefined> {
  const reply = await session.read('autoscaling:DescribeLifecycleHooks', { AutoScalingGroupName: group });
  const hook = reply.LifecycleHooks?.find(
    (each) => each.LifecycleHookName === name && each.LifecycleTransition === 'autoscaling:EC2_INSTANCE_TERMINATING',
  );
  return hook && (hook.HeartbeatTimeout ?? DEFAULT_TIMEOUT_SECONDS) * SECOND;
}

export async function completeHook(
  session: Session,
  InstanceId: string,
  { name, group }: Pick<LifecycleHook, 'name' | 'group'>,
  permit: Permit,
): Promise<void> {
  const hook = { AutoScalingGroupName: group, LifecycleHookName: name };
  try {
    // ABANDON would also skip the group's other hooks.
    const input = { ...hook, InstanceId, LifecycleActionResult: 'CONTINUE' };
    await session.write('autoscaling:CompleteLifecycleAction', input, permit);
  } catch (error) {
    // The group, the hook and the instance were just read, so this says that the action is completed or has timed out.
    if (!(error instanceof AwsError) || error.code !== 'ValidationError') throw error;
  }
}
