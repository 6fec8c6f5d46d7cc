import * as autoscaling from '@aws-sdk/client-auto-scaling';

/** Only a cluster with a lifecycle hook calls Auto Scaling, so the session loads this file on demand. */

export { AutoScalingClient } from '@aws-sdk/client-auto-scaling';

export const AUTO_SCALING_COMMANDS = {
  'autoscaling:CompleteLifecycleAction': autoscaling.CompleteLifecycleActionCommand,
  'autoscaling:DescribeAutoScalingInstances': autoscaling.DescribeAutoScalingInstancesCommand,
  'autoscaling:DescribeLifecycleHooks': autoscaling.DescribeLifecycleHooksCommand,
};
