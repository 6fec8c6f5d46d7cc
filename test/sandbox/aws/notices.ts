import type * as ec2 from '@aws-sdk/client-ec2';
import { type Account, newId, refuse } from './account.js';

const TERMINATING = 'autoscaling:EC2_INSTANCE_TERMINATING';

interface Member {
  group: string;
  state: string;
  /** The hooks that hold it. */
  waitsFor: Set<string>;
}

/** What AWS says before it takes an instance away. No API call causes these, so a test does. */
export class Notices {
  readonly spotRequests = new Map<string, ec2.SpotInstanceRequest>();
  /** By instance ID. */
  readonly events = new Map<string, ec2.InstanceStatusEvent[]>();
  readonly members = new Map<string, Member>();
  /** By group: its hooks. */
  readonly hooks = new Map<
    string,
    { LifecycleHookName: string; LifecycleTransition: string; HeartbeatTimeout: number }[]
  >();

  constructor(private readonly account: Account) {}

  setSpotStatus(InstanceId: string, Code: string, at = this.account.now): void {
    const Status = { Code, UpdateTime: new Date(at) };
    this.spotRequests.set(InstanceId, { SpotInstanceRequestId: newId('sir'), InstanceId, Status });
  }

  schedule(id: string, at: number, Description = 'The instance is scheduled for a reboot'): void {
    this.events.set(id, [{ Code: 'system-reboot', Description, NotBefore: new Date(at) }]);
  }

  addHook(group: string, LifecycleHookName: string, HeartbeatTimeout = 300, LifecycleTransition = TERMINATING): void {
    this.hooks.set(group, [
      ...(this.hooks.get(group) ?? []),
      { LifecycleHookName, LifecycleTransition, HeartbeatTimeout },
    ]);
  }

  join(id: string, group: string): void {
    this.members.set(id, { group, state: 'InService', waitsFor: new Set() });
    this.account.instances.get(id)!.Tags.push({ Key: 'aws:autoscaling:groupName', Value: group });
  }

  scaleIn(id: string): void {
    const member = this.members.get(id)!;
    const hooks = (this.hooks.get(member.group) ?? []).filter((hook) => hook.LifecycleTransition === TERMINATING);
    member.waitsFor = new Set(hooks.map(({ LifecycleHookName }) => LifecycleHookName));
    member.state = hooks.length > 0 ? 'Terminating:Wait' : 'Terminating';
  }
}

export function noticeActions(account: Account, { spotRequests, events }: Notices) {
  function valuesOf(Filters: { Name: string; Values: string[] }[] = [], known: string): string[] | undefined {
    for (const { Name } of Filters)
      if (Name !== known) refuse('InvalidParameterValue', `The filter '${Name}' is invalid`);
    return Filters[0]?.Values;
  }

  return {
    DescribeSpotInstanceRequests({ Filters, NextToken, MaxResults }) {
      const codes = valuesOf(Filters, 'status-code');
      const all = [...spotRequests.values()].filter(({ Status }) => codes?.includes(Status!.Code!) ?? true);
      const { items, next } = account.page(all, NextToken, MaxResults);
      return { SpotInstanceRequests: items, NextToken: next };
    },
    DescribeInstanceStatus({ Filters, IncludeAllInstances, NextToken, MaxResults }) {
      const codes = valuesOf(Filters, 'event.code');
      const all = [...account.instances]
        .filter(([, { State }]) => IncludeAllInstances || State!.Name === 'running')
        .map(([InstanceId, { State }]) => ({ InstanceId, InstanceState: State, Events: events.get(InstanceId) }))
        .filter(({ Events = [] }) => !codes || Events.some(({ Code }) => codes.includes(Code!)));
      const { items, next } = account.page(all, NextToken, MaxResults);
      return { InstanceStatuses: items, NextToken: next };
    },
  };
}

export function autoScalingActions(account: Account, { members, hooks }: Notices) {
  return {
    DescribeAutoScalingInstances({ InstanceIds, NextToken, MaxRecords = 50 }) {
      if (InstanceIds?.length > 50) refuse('ValidationError', 'At most 50 instance IDs may be given');
      const all = [...members]
        .filter(([id]) => InstanceIds?.includes(id) ?? true)
        .map(([InstanceId, { group, state }]) => ({ InstanceId, AutoScalingGroupName: group, LifecycleState: state }));
      const { items, next } = account.page(all, NextToken, MaxRecords);
      return { AutoScalingInstances: items, NextToken: next };
    },
    DescribeLifecycleHooks: ({ AutoScalingGroupName }) => ({ LifecycleHooks: hooks.get(AutoScalingGroupName) ?? [] }),
    CompleteLifecycleAction({ AutoScalingGroupName, LifecycleHookName, InstanceId, LifecycleActionResult }) {
      const member = members.get(InstanceId);
      if (!member || member.group !== AutoScalingGroupName || !member.waitsFor.delete(LifecycleHookName))
        refuse('ValidationError', `No active Lifecycle Action found with instance ID ${InstanceId}`);
      if (LifecycleActionResult === 'ABANDON') member.waitsFor.clear();
      if (member.waitsFor.size === 0) member.state = 'Terminating:Proceed';
    },
  };
}
