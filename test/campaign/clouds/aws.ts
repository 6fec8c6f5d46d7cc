import type { Rule } from '../../sandbox/aws/account.js';
import type { SandboxRig } from '../../sandbox/rig.js';
import { awsPower } from '../../support/aws/power.js';
import { awsAddresses } from '../../support/aws/public-addresses.js';
import { annotations, AwsWorld } from '../../support/aws/world.js';
import type { Door, Machine, Testbed } from './testbed.js';

const POWER = { running: 'on', stopped: 'off', terminated: 'gone' };

export async function start(rig: SandboxRig): Promise<Testbed> {
  const aws = await rig.aws({ releaseAfterMs: 3000 });
  const world = await new AwsWorld(rig, aws).build();
  const { account } = aws;
  const rulesOf = (groups: string[] = []) => groups.flatMap((id) => account.groups.get(id)?.rules ?? []);
  const admitted = (rules: Rule[], port: number | undefined) =>
    rules
      .filter((rule) => rule.IpProtocol === 'tcp' && rule.FromPort === port && !rule.Description?.includes('/health='))
      .map(({ source }) => source);
  const targetsOf = ({ drainedAt }) => [...drainedAt].flatMap(([id, at]) => (at === Infinity ? [id] : []));
  const powerOf = (id: string): Machine['power'] => ({
    id,
    read() {
      const { State, stopsAt = Infinity } = account.instances.get(id) ?? { State: { Name: 'terminated' } };
      return stopsAt <= account.now ? 'off' : (POWER[State!.Name!] ?? 'changing');
    },
    set: (power) =>
      Object.assign(account.instances.get(id)!, {
        State: { Name: power === 'on' ? 'running' : 'stopped' },
        stopsAt: undefined,
      }),
    neverConfirm: () => void account.neverStopping.add(id),
  });

  return {
    world,
    state: [account],
    changesScheme: false,
    async boot() {
      const { id, name } = await world.launch();
      return { name, destroy: () => world.user.ec2.terminateInstances({ InstanceIds: [id] }), power: powerOf(id) };
    },
    grantPowerRights: () => awsPower(aws),
    failover: () => ({ addresses: awsAddresses(aws, world.user), hasPrecondition: false }),
    manifest: async ({ internal, variant }) => ({
      annotations: annotations({ internal: internal ? 'true' : null, type: variant ? 'nlb' : null }),
    }),
    items() {
      const items = new Map<string, unknown>();
      for (const [id, { rules, ...group }] of account.groups) {
        items.set(`group ${id}`, group);
        for (const rule of rules)
          items.set(`rule ${id} ${rule.IpProtocol} ${rule.FromPort} ${rule.source}`, { on: group.GroupName, ...rule });
      }
      for (const [id, { Routes = [] }] of account.routeTables)
        for (const route of Routes) items.set(`route ${id} ${route.DestinationCidrBlock}`, route);
      for (const [id, group] of account.targetGroups) items.set(id, { ...group, targets: targetsOf(group) });
      for (const table of [account.classic, account.network, account.listeners])
        for (const [id, item] of table) items.set(id, item);
      return items;
    },
    doors() {
      const classic = [...account.classic.values()].flatMap((balancer) =>
        balancer.ListenerDescriptions!.map(({ Listener }): Door => ({
          address: balancer.DNSName!,
          port: Listener!.LoadBalancerPort!,
          isPublic: balancer.Scheme !== 'internal',
          sources: admitted(rulesOf(balancer.SecurityGroups), Listener!.LoadBalancerPort),
          backends: balancer.Instances!.map(({ InstanceId }) => InstanceId!),
        })),
      );
      const network = [...account.listeners.values()].map((listener): Door => {
        const balancer = account.network.get(listener.LoadBalancerArn!)!;
        const group = account.targetGroups.get(listener.DefaultActions![0]!.TargetGroupArn!)!;
        const own = rulesOf([world.ids.nodeGroup]).filter((rule) =>
          rule.Description?.endsWith(balancer.LoadBalancerName!),
        );
        return {
          address: balancer.DNSName!,
          port: listener.Port!,
          isPublic: balancer.Scheme !== 'internal',
          sources: admitted(own, group.Port),
          backends: targetsOf(group),
        };
      });
      return [...classic, ...network];
    },
    meddle(serial) {
      const rule = { IpProtocol: 'tcp', FromPort: 2200 + serial, ToPort: 2200 + serial, source: '192.0.2.0/24' };
      account.groups.get(world.ids.nodeGroup)!.rules.push(rule);
      const route = { DestinationCidrBlock: `172.16.${serial}.0/24`, GatewayId: 'vgw-1', State: 'active' as const };
      account.routeTables.get(world.ids.podTable)!.Routes!.push(route);
    },
    incidental: ['createdAt', 'CreatedTime', 'request', 'drainedAt', 'State'],
    anonymize: (text) =>
      text.replace(/(k8s-default-\w+)-[\da-f]{10}/g, '$1').replace(/(sg-|eni-|\/|>-)[\da-f]{16,17}\b/g, '$1'),
  };
}
