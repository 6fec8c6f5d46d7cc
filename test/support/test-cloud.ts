import type { FaultRequest, Faults } from '../sandbox/faults.js';
import type { SandboxRig } from '../sandbox/rig.js';
import type { Reply } from '../sandbox/router.js';
import type { SimulatedPower } from './power.js';
import type { SimulatedAddresses } from './public-addresses.js';
import type { LoggedRequest } from './servers.js';
import type { World } from './world.js';

export interface Machine {
  id: string;
  /** Its label, a hyphen and the world's suffix. A Node of this name is matched with it. */
  name: string;
  providerID: string;
  ip: string;
  /** Each of these resolves once the cloud shows it. */
  setPower(power: 'on' | 'off'): unknown;
  /** From then on, the cloud answers "not found". */
  destroy(): unknown;
  addPublicAddress(): Promise<string>;
}

/** A request to the cloud, as a fault or the log sees it. */
export type RequestTest = (request: Pick<LoggedRequest, 'service' | 'method' | 'path'>) => boolean;

/** What a provider-neutral story may do to a cloud and ask of it, with none of the product's code. */
export interface TestCloud {
  world: World;
  boot(label: string, name?: string): Promise<Machine>;
  /** With as many InternalIPs of each family as the cloud reports. `others` are the rest of a Node's addresses. */
  bootWithManyAddresses(): Promise<{
    providerID: string;
    ipv4: string[];
    ipv6: string[];
    others: (nodeName: string) => { type: string; address: string }[];
  }>;
  /** A new one each time, of an instance that would be in this account and region. */
  missingProviderId(): string;
  /** Of an instance in another region or subscription. */
  foreignProviderId: string;
  /** Has later commands log in to another, empty account, and resolves to its ID. */
  logInElsewhere(): Promise<string>;

  internalAnnotation: string;
  /** Every resource and entry that this Service has, where it is the only one. */
  parts(service: string): Promise<unknown[]>;
  /** In full, the load balancer of each cluster's Service of this name. */
  balancers(service: string): Promise<unknown[]>;
  /** The addresses of the machines behind it, sorted. */
  backends(service: string): Promise<string[]>;
  /** The ranges that get through, by port. */
  sources(service: string): Promise<Record<number, string[]>>;
  hasPublicAddress(service: string): Promise<boolean>;
  /** Whether the internet reaches its load balancer at the address in its status. */
  isPublished(service: string): Promise<boolean>;
  /** Ends that behind the product's back. */
  unpublish(service: string): Promise<unknown>;
}

/** For a story that injects faults or needs hours to pass. */
export interface SimulatedCloud extends TestCloud {
  world: World<SandboxRig>;
  faults: Faults;
  power: SimulatedPower;
  addresses?: SimulatedAddresses;
  /** The product's, oldest first. */
  requests(): LoggedRequest[];
  isLogin: RequestTest;
  isWrite: RequestTest;
  isInstanceRead: RequestTest;
  isLoadBalancerRead: RequestTest;
  /** The creates that a new Service needs. `other part` is a public address, or on AWS a security group. */
  isCreateOf: Record<'load balancer' | 'other part', RequestTest>;
  /** Carries out a create that a fault kept from the cloud. */
  land(request: FaultRequest): unknown;
  /** An error in the cloud's own format, with the request ID `req-42`. */
  error(status: number, code: string, message?: string): Reply;
  /** A machine that the cloud can show as terminated, rather than not at all. */
  bootTerminable(): Promise<{ name: string; terminate(): unknown }>;
}
