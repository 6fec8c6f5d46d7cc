import type { BackendState, Details, Sighting } from '../../../model/census.js';
import { unlessNotFound } from '../../../model/errors.js';
import { AwsError } from '../faults.js';
import { PROTECTED } from '../discovery/index.js';
import { Inventory } from '../load-balancers/observe/inventory.js';
import { isProtected, KINDS } from '../load-balancers/plan/resources.js';
import { classicTargets } from '../load-balancers/plan/targets.js';
import { type Machines, readMachines } from '../machines.js';
import type { Session } from '../session.js';
import { fromTagList } from '../tags.js';
import type { Region } from './region.js';
import type { AwsSighting } from './sightings.js';

/** A single rule has none: another load balancer's traffic may come in through it. */
const DELETIONS: Record<string, string[]> = {
  [KINDS.network]: ['elbv2', 'delete-load-balancer', '--load-balancer-arn'],
  [KINDS.classic]: ['elb', 'delete-load-balancer', '--load-balancer-name'],
  [KINDS.targetGroup]: ['elbv2', 'delete-target-group', '--target-group-arn'],
  [KINDS.securityGroup]: ['ec2', 'delete-security-group', '--group-id'],
};

export async function examine(
  leaks: Sighting[],
  sightings: AwsSighting[],
  region: Region,
  session: Session,
  regionName: string,
): Promise<Details[]> {
  const balancersOf = new Map(sightings.map(({ id, balancers }) => [id, balancers]));
  const balancers = [...new Set(leaks.flatMap(({ id }) => balancersOf.get(id) ?? []))];
  const targets = new Map(
    await Promise.all(balancers.map(async (id) => [id, await targetsOf(id, region, session)] as const)),
  );
  const instances = [...new Set([...targets.values()].flat())].filter(isInstanceId);
  const machines = await readMachines(
    session,
    instances.map((id) => ({ id })),
  );
  return Promise.all(
    leaks.map(async ({ kind, id }): Promise<Details> => {
      const homes = balancersOf.get(id) ?? [];
      const backends = new Set(homes.flatMap((home) => targets.get(home) ?? []));
      const deletion = DELETIONS[kind];
      return {
        backends: homes.length > 0 ? [...backends].map((target) => stateOf(target, machines)) : undefined,
        charges: chargesOf(id, region),
        obstacle: kind === KINDS.network && (await hasProtection(id, session)) ? PROTECTED : undefined,
        command: deletion && ['aws', ...deletion, id, '--region', regionName],
      };
    }),
  );
}

async function targetsOf(id: string, region: Region, session: Session): Promise<string[]> {
  const classic = region.classicBalancers.find(({ LoadBalancerName }) => LoadBalancerName === id);
  const inventory = new Inventory(session);
  const lists = region.targetGroups
    .filter(({ LoadBalancerArns }) => LoadBalancerArns?.includes(id))
    .map(async ({ TargetGroupArn = '' }) => (await unlessNotFound(inventory.targets(TargetGroupArn))) ?? []);
  return (classic ? classicTargets(classic) : (await Promise.all(lists)).flat()).flatMap(({ Id }) => Id ?? []);
}

function isInstanceId(target: string): boolean {
  return target.startsWith('i-');
}

function stateOf(name: string, machines: Machines): BackendState {
  const machine = machines.get(name);
  if (!isInstanceId(name) || machine instanceof AwsError) return { name, state: 'unknown' };
  const isOff = !machine || ['stopped', 'terminated'].includes(machine.State?.Name ?? '');
  return { name, state: isOff ? 'not running' : 'running', instance: name };
}

async function hasProtection(LoadBalancerArn: string, session: Session): Promise<boolean> {
  const reply = await unlessNotFound(session.read('elbv2:DescribeLoadBalancerAttributes', { LoadBalancerArn }));
  return isProtected({ attributes: fromTagList(reply?.Attributes) });
}

/** A public load balancer has an address in each zone. An Elastic IP is the user's, and is paid for without it too. */
function chargesOf(id: string, { networkBalancers, classicBalancers }: Region): Details['charges'] {
  const network = networkBalancers.find(({ LoadBalancerArn }) => LoadBalancerArn === id);
  const classic = classicBalancers.find(({ LoadBalancerName }) => LoadBalancerName === id);
  const balancer = network ?? classic;
  if (!balancer) return undefined;
  const zones =
    network?.AvailabilityZones?.filter(
      ({ LoadBalancerAddresses = [] }) => !LoadBalancerAddresses.some(({ AllocationId }) => AllocationId),
    ) ?? classic?.Subnets;
  return {
    [network ? 'aws-network-load-balancer' : 'aws-classic-load-balancer']: 1,
    'aws-public-ipv4': balancer.Scheme === 'internal' ? 0 : (zones?.length ?? 0),
  };
}
