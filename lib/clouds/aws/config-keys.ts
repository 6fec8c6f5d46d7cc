import { defaulted, optional } from '../../config/declarations.js';
import { boolean, id, integer, matching, oneOf, text, url, type ValueType } from '../../config/types.js';
import { exactly, httpPath } from './value-types.js';

export const REGION_OF_ZONE = /^([a-z]+-)+\d+/i;

const family = oneOf('ipv4', 'ipv6');
const families: ValueType<('ipv4' | 'ipv6')[]> = {
  expected: 'ipv4 or ipv6; the key may be repeated',
  parse(value) {
    const parsed = family.parse(value);
    return parsed && [parsed];
  },
  join: (earlier, later) => [...earlier, ...later],
};

const pattern: ValueType<RegExp> = {
  expected: 'a regular expression',
  parse(value) {
    try {
      return new RegExp(value);
    } catch {
      return undefined;
    }
  },
};

const KUBE_PROXY_PORT = 10256;

/** Upstream cannot tell 0 from a key that is left out. */
const probePort: ValueType<number> = {
  expected: 'a port number, or 0 for the default',
  parse(value) {
    const port = integer(0, 65535).parse(value);
    return port === 0 ? KUBE_PROXY_PORT : port;
  },
};

const arn = matching(/^arn:[\w-]+:[\w-]+:[\w-]*:\d*:.+$/, 'an ARN');

export const GLOBAL = {
  Region: optional(matching(/^([a-z]+-)+\d+$/, 'a region such as eu-west-1'), 'Required, unless `Zone` is set.'),
  Zone: optional(matching(REGION_OF_ZONE, 'a zone such as eu-west-1a'), 'Gives the region, and wins over `Region`.'),
  VPC: optional(matching(/^vpc-\w+$/, 'a VPC ID'), "The cluster's VPC. Required."),
  KubernetesClusterID: optional(text, 'The ID in the tag `kubernetes.io/cluster/<id>`. Required.'),
  KubernetesClusterTag: optional(text, 'The same ID, for a cluster that uses the legacy tag `KubernetesCluster`.'),
  SubnetID: optional(id, 'The subnet for load balancers, if Outrigger discovers no suitable one.'),
  RouteTableID: optional(id, "The route table for Pod routes. The default is the one that has the cluster's tag."),
  RoleARN: optional(matching(/^arn:[\w-]+:iam::\d{12}:role\/.+$/, "a role's ARN"), 'A role to assume for every call.'),
  SourceARN: optional(arn, 'Sent to STS as `x-amz-source-arn` when assuming `RoleARN`.'),
  DisableSecurityGroupIngress: defaulted(boolean, 'false', "Adds no rules to the Nodes' security groups."),
  ElbSecurityGroup: optional(
    id,
    'One security group for all Classic load balancers. Outrigger never edits or deletes it.',
  ),
  NLBSecurityGroupMode: optional(exactly('Managed'), 'Gives each new NLB a security group.'),
  NodeIPFamilies: defaulted(families, 'ipv4', "The families of a Node's addresses, in order."),
  ClusterServiceLoadBalancerHealthProbeMode: defaulted(
    oneOf('ServiceNodePort', 'Shared'),
    'ServiceNodePort',
    'With `Shared`, Services whose `externalTrafficPolicy` is `Cluster` probe kube-proxy.',
  ),
  ClusterServiceSharedLoadBalancerHealthProbePort: defaulted(
    probePort,
    String(KUBE_PROXY_PORT),
    'The port of that probe.',
  ),
  ClusterServiceSharedLoadBalancerHealthProbePath: defaulted(httpPath, '/healthz', 'The path of that probe.'),
  SupportedTopologyInstanceTypePattern: defaulted(
    pattern,
    String.raw`^(hpc|trn|p)[0-9]+[a-z]*(-[a-z0-9]+)?(\.[0-9a-z]*)$`,
    'A Node of a matching instance type is not initialized until its network topology can be read.',
  ),
};

export const SERVICE_OVERRIDE = {
  Service: optional(
    text,
    '`Auto Scaling`, `EC2`, `Elastic Load Balancing`, `Elastic Load Balancing v2`, `STS`, or `elasticloadbalancing` for both kinds. Required.',
  ),
  Region: optional(text, "The override applies only if this is the cluster's region. Required."),
  URL: optional(url, 'The endpoint. Required.'),
  SigningRegion: optional(text, 'The region in signatures. Required.'),
  SigningName: optional(text, 'The service name in signatures.'),
  SigningMethod: optional(
    text,
    'Has no effect, as with upstream. Requests are always signed with Signature Version 4.',
  ),
};
