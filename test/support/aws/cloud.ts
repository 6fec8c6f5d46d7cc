import { newId } from '../../sandbox/aws/account.js';
import { errorReply } from '../../sandbox/aws/index.js';
import type { SimulatedCloud } from '../test-cloud.js';
import { isWrite } from './actions.js';
import { awsPower } from './power.js';
import { awsAddresses } from './public-addresses.js';
import { awsSandbox } from './start.js';

/** Its Services get Classic load balancers, as they do by default. */
export async function awsCloud(): Promise<SimulatedCloud> {
  const world = await awsSandbox();
  const { aws, user, kubectl } = world;
  const { ec2 } = user;
  const addresses = new Map<string, string>();

  /** The UID is kept, so that a story can look while the API server is down. */
  async function balancer(service: string) {
    if (!world.uids.has(service)) world.uids.set(service, (await kubectl.service(service)).metadata.uid);
    return world.balancer(service);
  }

  return {
    world,
    faults: aws.faults,
    power: awsPower(aws),
    addresses: awsAddresses(aws, user),
    async boot(label, name = `${label}-${world.suffix}`) {
      const { id, providerID, ip = '' } = await world.launch();
      const instance = () => aws.account.instances.get(id)!;
      const InstanceIds = [id];
      instance().PrivateDnsName = name;
      addresses.set(id, ip);
      return {
        id,
        name,
        providerID,
        ip,
        setPower: (power) =>
          power === 'on' ? ec2.startInstances({ InstanceIds }) : ec2.stopInstances({ InstanceIds }),
        // EC2 shows a terminated instance for an hour, and then forgets it.
        destroy: () => ec2.terminateInstances({ InstanceIds }).then(() => aws.account.instances.delete(id)),
        addPublicAddress: async () => (instance().PublicIpAddress = '203.0.113.9'),
      };
    },
    async bootWithManyAddresses() {
      world.configure({ NodeIPFamilies: 'ipv4' }, 'NodeIPFamilies = ipv6');
      const { id, name, providerID, ip = '' } = await world.launch();
      const [ipv4, ipv6] = [[ip, '10.0.11.201', '10.0.11.202'], ['2001:db2::1']];
      Object.assign(aws.account.instances.get(id)!.NetworkInterfaces![0]!, {
        PrivateIpAddresses: ipv4.map((PrivateIpAddress) => ({ PrivateIpAddress })),
        Ipv6Addresses: ipv6.map((Ipv6Address) => ({ Ipv6Address })),
      });
      const others = () => ['InternalDNS', 'Hostname'].map((type) => ({ type, address: name }));
      return { providerID, ipv4, ipv6, others };
    },
    async bootTerminable() {
      const { id, name } = await world.launch();
      return { name, terminate: () => ec2.terminateInstances({ InstanceIds: [id] }) };
    },
    missingProviderId: () => `aws:///${aws.region}a/${newId('i')}`,
    foreignProviderId: `aws:///eu-west-1a/${newId('i')}`,
    async logInElsewhere() {
      const accountId = '210987654321';
      Object.assign(world, { aws: await world.rig.aws({ accountId }) });
      return accountId;
    },

    internalAnnotation: 'service.beta.kubernetes.io/aws-load-balancer-internal',
    async parts() {
      const groups = await user.securityGroups();
      return [
        ...(await user.classicBalancers()),
        ...groups.flatMap((group) => (group.GroupId === world.ids.nodeGroup ? group.rules : [group])),
      ];
    },
    balancers: () => user.classicBalancers(),
    backends: async (service) => (await balancer(service)).targets.map((id) => addresses.get(id)).toSorted(),
    async sources(service) {
      const { SecurityGroups, ListenerDescriptions } = await balancer(service);
      const rules = (await world.rules(SecurityGroups[0])).map((rule) => rule.split(' '));
      const admitted = (port) => rules.filter((rule) => rule[0] === 'tcp' && rule[1] === String(port));
      const ports = ListenerDescriptions.map(({ Listener }) => Listener.LoadBalancerPort);
      return Object.fromEntries(ports.map((port) => [port, admitted(port).map((rule) => rule[2])]));
    },
    hasPublicAddress: async (service) => (await balancer(service)).Scheme !== 'internal',
    async isPublished(service) {
      const { Scheme, DNSName, listeners } = await balancer(service);
      return Scheme !== 'internal' && listeners.length > 0 && DNSName === (await kubectl.address(service));
    },
    async unpublish(service) {
      const { LoadBalancerName } = await balancer(service);
      await user.elb.deleteLoadBalancerListeners({ LoadBalancerName, LoadBalancerPorts: [80] });
    },

    requests: () => aws.requests().filter(({ agent }) => !agent.includes('scenario')),
    isLogin: ({ path }) => path.startsWith('sts:'),
    isWrite: ({ path }) => isWrite(path),
    isInstanceRead: ({ path }) => path === 'ec2:DescribeInstances',
    isLoadBalancerRead: ({ path }) => /^elb(v2)?:Describe/.test(path),
    isCreateOf: {
      'load balancer': ({ path }) => path === 'elb:CreateLoadBalancer',
      'other part': ({ path }) => path === 'ec2:CreateSecurityGroup',
    },
    async land({ body }) {
      const headers = { authorization: 'scenario', 'user-agent': 'scenario' };
      const reply = await fetch(aws.url, { method: 'POST', headers, body: String(body) });
      if (!reply.ok) throw new Error(await reply.text());
    },
    error: (status, code, message) => ({
      ...errorReply('elb', code, message, status),
      headers: { 'x-amzn-requestid': 'req-42' },
    }),
  };
}
