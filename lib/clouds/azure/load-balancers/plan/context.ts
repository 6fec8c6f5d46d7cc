import { canonicalIp } from '../../../../config/ip.js';
import type { Backend, LoadBalancerRequest } from '../../../../model/cloud.js';
import { isIgnored, type ObjectRef, type Service } from '../../../../model/objects.js';
import type { OwnedEntries } from '../../../../model/plan.js';
import { Diff } from '../../../shared/diff.js';
import { each, type Facts } from '../../arm/facts.js';
import { nameIn, networkId, parentOf, same } from '../../arm/ids.js';
import type { Frontend, LoadBalancer, PublicIp, Resource, Rule } from '../../arm/resources.js';
import { blank } from '../../arm/writes.js';
import { type Config, isPreconfigured, regionName } from '../../config.js';
import type { LoadBalancerEntry } from '../../config-keys.js';
import { internalIps } from '../../machines.js';
import { lookupBy, memo } from '../../memo.js';
import { CLUSTER_TAG } from '../../tags.js';
import { type Desired, desiredOf } from './desired.js';
import { INTERNAL_SUFFIX, markIn, markOf } from './names.js';

export const KINDS = {
  publicIp: 'public IP',
  loadBalancer: 'load balancer',
  securityGroup: 'network security group',
  subnet: 'subnet',
  privateLink: 'Private Link Service',
  pool: 'backend pool',
  scaleSet: 'scale set',
  instance: 'scale-set instance',
  nic: 'network interface',
} as const;
export type Kind = (typeof KINDS)[keyof typeof KINDS];

/** Entries in shared resources, as owned resources and discovery name them. */
export const FRONTEND = 'frontend';
export const RULE = 'load-balancing rule';

/** A resource with the edits of every Service in the batch. It becomes at most one write. */
export class Draft<Item extends Resource = Resource> {
  readonly kind: Kind;
  readonly current: Item | undefined;
  next: Item;
  isDeleted = false;
  /** It keeps clients out of a Service that stays, so it must not wait for that Service to stop changing. */
  narrows = false;
  readonly owners = new Set<ObjectRef>();
  readonly diff = new Diff();

  constructor(kind: Kind, current: Item | undefined, next: Item) {
    this.kind = kind;
    this.current = current;
    this.next = next;
  }

  get title(): string {
    return `the ${this.kind} ${this.next.name}`;
  }

  /** Completes "Waiting for …" while it is being written. */
  get completion(): string {
    return `Azure to finish with ${this.title}`;
  }

  get isRetried(): boolean {
    return this.diff.lines.some(({ about }) => about === 'retry');
  }
}

export interface Balancer {
  draft: Draft<LoadBalancer>;
  entry: LoadBalancerEntry;
  isInternal: boolean;
  /** Its pools are someone else's to fill. */
  isPreconfigured: boolean;
  /** The configuration no longer names it, but Services still own entries on it. Services can only leave it. */
  isFormer?: boolean;
}

type BalancerSpec = Omit<Balancer, 'draft'> & { id: string };

/** The load balancers that the configuration names, whether or not they exist. */
export function configuredBalancers(config: Config): BalancerSpec[] {
  const multiple = config.multipleStandardLoadBalancerConfigurations ?? [];
  const entries = multiple.length > 0 ? multiple : [{ name: config.loadBalancerName ?? config.clusterName }];
  return entries.flatMap((entry) =>
    [false, true].map((isInternal) => {
      const path = `loadBalancers/${entry.name}${isInternal ? INTERNAL_SUFFIX : ''}`;
      const id = networkId(config, config.loadBalancerResourceGroup, path);
      return { id, entry, isInternal, isPreconfigured: isPreconfigured(config, isInternal) };
    }),
  );
}

/** The IDs of the load balancers on which these owners have entries. */
export function balancersIn(ownedResources: { owned: OwnedEntries }[]): string[] {
  const entries = ownedResources.flatMap(({ owned }) => Object.values(owned));
  return [...new Set(entries.flatMap(({ kind, id }) => ([FRONTEND, RULE].includes(kind) && id ? parentOf(id) : [])))];
}

/** Every Service that has, or should have, a load balancer. Ignored ones keep what they have. */
export function desiredServicesAmong(services: Service[], config: Config): Desired[] {
  return services
    .filter(({ spec }) => spec.type === 'LoadBalancer' && spec.loadBalancerClass === undefined)
    .filter((service) => !service.metadata.deletionTimestamp || isIgnored(service))
    .map((service) => desiredOf(service, config));
}

/** The input and the drafts that the Services of one batch share while they are planned. */
export class PlanContext {
  readonly config: Config;
  readonly request: LoadBalancerRequest;
  readonly facts: Facts;
  readonly drafts = new Map<string, Draft>();
  readonly balancers: Balancer[];
  readonly isMultiple: boolean;
  readonly nodeAddresses: ReadonlySet<string>;
  readonly #leavers = new Map<string, Set<string>>();
  readonly #marks: ReadonlySet<string>;
  #desiredServices: Desired[] | undefined;

  constructor(config: Config, request: LoadBalancerRequest, facts: Facts) {
    this.config = config;
    this.request = request;
    this.facts = facts;
    this.nodeAddresses = new Set(request.nodes.flatMap((node) => internalIps(node)));
    this.isMultiple = Boolean(config.multipleStandardLoadBalancerConfigurations?.length);
    this.#marks = new Set(request.services.map(({ metadata }) => markOf(metadata.uid)));
    const balancerSpecs = configuredBalancers(config);
    const former = balancersIn(request.targets).filter(
      (id) => !balancerSpecs.some((balancerSpec) => same(balancerSpec.id, id)),
    );
    this.balancers = [
      ...each(balancerSpecs, (balancerSpec) => this.#balancer(balancerSpec)),
      ...each(former, (id) => this.#former(id)).flat(),
    ];
  }

  get desiredServices(): Desired[] {
    return (this.#desiredServices ??= desiredServicesAmong(this.request.services, this.config));
  }

  /** `initial` is the starting point if the resource does not exist yet. */
  draft<Item extends Resource>(kind: Kind, current: Item | undefined, initial?: Item): Draft<Item> {
    const start = current ?? initial;
    if (!start) throw new Error(`A draft of a ${kind} needs a start`);
    const key = start.id.toLowerCase();
    if (!this.drafts.has(key)) this.drafts.set(key, new Draft(kind, current, start));
    return this.drafts.get(key) as Draft<Item>;
  }

  /** Whether an entry's name bears the mark of one of this cluster's Services. */
  isOursByMark(entry: { name: string }): boolean {
    return this.#marks.has(markIn(entry) ?? '');
  }

  noteLeaver(poolId: string, nodeName: string): void {
    const key = poolId.toLowerCase();
    this.#leavers.set(key, (this.#leavers.get(key) ?? new Set<string>()).add(nodeName));
  }

  /** The Nodes that this plan takes out of a pool. */
  leaversOf(poolId: string): Backend[] {
    const names = this.#leavers.get(poolId.toLowerCase());
    return names ? this.request.nodes.filter(({ nodeName }) => names.has(nodeName)) : [];
  }

  publicIp(id: string): PublicIp | undefined {
    return this.facts.find(id, parentOf(id, 1));
  }

  readonly addressOf = memo(({ properties }: Frontend): string | undefined => {
    const id = properties.publicIPAddress?.id;
    return canonicalIp((id ? this.publicIp(id)?.properties.ipAddress : properties.privateIPAddress) ?? '');
  });

  readonly byAddress = lookupBy((frontend: Frontend) => [this.addressOf(frontend)]);

  /** Those that bear the mark of a Service that is not in the cluster. */
  readonly foreignAmong = memo((rules: Rule[]) => rules.filter((rule) => markIn(rule) && !this.isOursByMark(rule)));

  /** Every zone of the region, for a new address. */
  zones(): string[] | undefined {
    if (this.config.extendedLocationName && this.config.extendedLocationType) return undefined;
    type Provider = {
      resourceTypes?: { resourceType: string; zoneMappings?: { location: string; zones?: string[] }[] }[];
    };
    const provider = this.facts.get<Provider>(
      `/subscriptions/${this.config.subscriptionId}/providers/Microsoft.Compute`,
    );
    const mappings = provider?.resourceTypes?.find(
      ({ resourceType }) => resourceType === 'virtualMachines',
    )?.zoneMappings;
    const zones = mappings?.find(({ location }) => regionName(location) === this.config.location)?.zones;
    return zones?.length ? zones.toSorted() : undefined;
  }

  #balancer({ id, ...balancerSpec }: BalancerSpec): Balancer {
    const initial = {
      ...blank(this.config, id),
      sku: { name: 'Standard' },
      tags: { [CLUSTER_TAG]: this.request.clusterUid },
      properties: {},
    };
    return { ...balancerSpec, draft: this.draft<LoadBalancer>(KINDS.loadBalancer, this.facts.get(id), initial) };
  }

  #former(id: string): Balancer[] {
    const current = this.facts.get<LoadBalancer>(id);
    if (!current) return [];
    const isInternal =
      current.properties.frontendIPConfigurations?.some(({ properties }) => properties.subnet) ?? false;
    const balancerSpec = { id, entry: { name: nameIn(id) }, isInternal, isFormer: true };
    return [this.#balancer({ ...balancerSpec, isPreconfigured: isPreconfigured(this.config, isInternal) })];
  }
}
