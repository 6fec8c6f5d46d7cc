/** What a scenario may know about its servers. The sandbox and the lab both provide these. */

export interface LoggedRequest {
  /** `kubernetes`, `keystone`, `neutron`, `octavia` or `nova`. */
  service: string;
  method: string;
  /** With the query string. */
  path: string;
  agent: string;
  status: number;
}

export interface KubernetesServer {
  /** `https://127.0.0.1:PORT` */
  url: string;
  /** PEM. */
  ca: string;
  /** A bearer token with every right. */
  adminToken: string;
  /** Every request answered so far, oldest first. */
  requests(): LoggedRequest[];
  /** Refuses connections until `resume`, keeping its data and its port. */
  suspend(): Promise<void>;
  resume(): Promise<void>;
  close(): Promise<void>;
}

export interface OpenStackTenant {
  username: string;
  password: string;
  projectId: string;
  userId: string;
}

export interface OpenStackServer {
  /** Without a version, such as `http://127.0.0.1:22000`. */
  urls: { keystone: string; neutron: string; octavia: string; nova: string };
  region: string;
  /**
   * Owns the network `nodes` (10.0.0.0/20) and its router to `public` (198.18.0.0/20). Its domain ID is `default`.
   * The user `auditor`, with the same password, has only `reader` and `load-balancer_observer` in its project.
   */
  tenant: OpenStackTenant;
  /** A second project, with nothing in it. */
  otherTenant: OpenStackTenant;
  /** Belongs to `tenant`, and is named `lab`. */
  applicationCredential: { id: string; secret: string };
  ids: { network: string; subnet: string; externalNetwork: string; router: string; flavor: string; image: string };
  /** Every request answered so far, oldest first. */
  requests(): LoggedRequest[];
  /**
   * Octavia's own faults: work that ends in ERROR, and a one-call create that leaves its children pending.
   * They hit the load balancers whose name contains the text. A scenario must give one, since the lab is shared.
   */
  setOctaviaFault(fault: 'provisioning-fails' | 'children-stay-pending', on: boolean, nameContains?: string): void;
}

export interface AwsServer {
  /** One endpoint for EC2, both load balancing APIs and STS. The account is 123456789012, and starts with no cluster. */
  url: string;
  region: string;
  /** The ARN of a certificate that listeners can use. */
  certificate: string;
  /** Every request answered so far, oldest first. A path is such as `ec2:DescribeInstances`. */
  requests(): LoggedRequest[];
}
