import type { SandboxRig } from '../../sandbox/rig.js';
import type { SimulatedAddresses } from '../../support/public-addresses.js';
import type { World } from '../../support/world.js';

export const EVERYONE = '0.0.0.0/0';

export interface ServiceShape {
  ports: number[];
  ranges: string[];
  internal: boolean;
  /** The cloud's other kind of load balancer: an NLB on AWS, the traffic policy Local elsewhere. */
  variant: boolean;
  /** The Service whose load balancer it joins, where that must be asked for. */
  host?: string;
  /** It is a ClusterIP Service for now. */
  demoted?: boolean;
}

/** A port on which a load balancer listens. */
export interface Door {
  address: string;
  /** The private address behind a public one, on which it listens as well. */
  behind?: string;
  port: number;
  isPublic: boolean;
  /** The ranges that get through. */
  sources: string[];
  /** Where it leads, if that is not a pool that all doors share. */
  backends?: string[];
}

export interface Machine {
  name: string;
  destroy(): unknown;
  /** Only where the campaign's pools have no health check. */
  stop?(): unknown;
  power: {
    /** What a request for it names. */
    id: string;
    read(): 'on' | 'off' | 'changing' | 'gone';
    /** At once, and with no request. */
    set(power: 'on' | 'off'): unknown;
    neverConfirm(): void;
  };
}

/** One cloud, as the campaign drives and inspects it. It reads the simulator's state, with none of the product's code. */
export interface Testbed {
  world: World<SandboxRig>;
  /** All that a checkpoint must cover. */
  state: object[];
  /** Whether an existing load balancer follows the internal annotation. */
  changesScheme: boolean;
  /** Has the next command configured for the twin cluster, or for this one again. */
  actAsTwin?(isTwin: boolean): unknown;
  grantPowerRights?(): unknown;
  /** Where `api-failover` runs. It grants the rights for that. */
  failover?(): { addresses: SimulatedAddresses; hasPrecondition: boolean };
  boot(label: string): Promise<Machine>;
  manifest(shape: ServiceShape): Promise<{ annotations: Record<string, string | null> } & Record<string, unknown>>;
  /** Each resource, and each entry of a shared one. The key of a container that clusters share starts with `shared`. */
  items(): Map<string, unknown>;
  /** It stays for the guests of the Service that it was made for. */
  isLeftToGuests?(key: string): boolean;
  doors(): Door[];
  /** Another writer adds entries to the shared resources. */
  meddle(serial: number): unknown;
  /** Fields that only history decides. */
  incidental: string[];
  /** Blanks the names and addresses that the cloud, or a hash, gave out. */
  anonymize(text: string): string;
}

export function localPolicy({ variant, demoted, ports }: ServiceShape): object {
  const healthCheckNodePort = 31_000 + Math.floor(ports[0]! / 10);
  return variant && !demoted ? { externalTrafficPolicy: 'Local', healthCheckNodePort } : {};
}
