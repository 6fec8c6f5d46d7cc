import type { IpFamily } from '../../../../config/ip.js';
import { type ObjectRef, type Service, type ServicePort, uidStem } from '../../../../model/objects.js';
import { same } from '../../arm/ids.js';
import type { Config } from '../../config.js';
import { memo } from '../../memo.js';

const MAX_NAME_LENGTH = 80;
const MAX_BASE_LENGTH = 75;
const PREFIX_LENGTH = 32;

export const INTERNAL_SUFFIX = '-internal';
export const SHARED_PROBE = 'cluster-service-shared-health-probe';
/** Finds the mark of any Service, of any cluster. */
export const SERVICE_MARK = /a[\da-f]{31}/i;
const EVERY_MARK = new RegExp(`(?=(${SERVICE_MARK.source}))`, 'gi');

type Named = { metadata: Omit<ObjectRef, 'kind'>; spec: Service['spec'] };

export function markOf(uid: string): string {
  return `a${uidStem(uid)}`;
}

/** The mark that starts the name of a frontend, a rule or a probe. */
export const markIn = memo(({ name }: { name: string }): string | undefined => {
  const match = SERVICE_MARK.exec(name);
  return match?.index === 0 ? match[0].toLowerCase() : undefined;
});

/** Wherever they stand in a name. The text around a mark can look like one too, so these may overlap. */
export function marksIn(name: string): string[] {
  return [...name.matchAll(EVERY_MARK)].flatMap(([, mark]) => mark ?? []);
}

/** Upstream's names for one Service's parts. Each starts with, or holds, a mark made from its UID. */
export class Names {
  readonly mark: string;
  readonly #service: Named;
  readonly #subnet: string | undefined;

  /** `subnet` is the annotated one, if any. */
  constructor(service: Named, subnet: string | undefined) {
    this.mark = markOf(service.metadata.uid);
    this.#service = service;
    this.#subnet = subnet;
  }

  owns(entry: { name: string }): boolean {
    return markIn(entry) === this.mark;
  }

  frontend(family: IpFamily): string {
    const base = this.#subnet ? `${this.mark}-${this.#subnet}` : this.mark;
    const cut = base.length > MAX_BASE_LENGTH ? base.slice(0, MAX_BASE_LENGTH).replace(/[^a-z]$/i, '_') : base;
    return cut + this.#suffix(family);
  }

  /** Also the name of the rule's probe. */
  rule({ protocol, port }: Pick<ServicePort, 'protocol' | 'port'>, family: IpFamily): string {
    const tail = `-${protocol}-${port}`;
    const subnet = this.#subnet ? `-${this.#subnet}`.slice(0, MAX_BASE_LENGTH - PREFIX_LENGTH - tail.length) : '';
    return this.mark + subnet + tail + this.#suffix(family);
  }

  publicIp({ clusterName }: Config, family: IpFamily, prefixName: string | undefined): string {
    const base = [clusterName, this.mark, prefixName].filter(Boolean).join('-');
    // A name may not end in a dot or a hyphen.
    return (base.slice(0, MAX_BASE_LENGTH) + this.#suffix(family)).replace(/[.-]$/, '_');
  }

  localPool(family: IpFamily): string {
    const { namespace, name } = this.#service.metadata;
    const [base, suffix] = [`${namespace}-${name}`, family === 'IPv6' ? '-ipv6' : ''];
    if (base.length + suffix.length <= MAX_NAME_LENGTH) return base + suffix;
    // Azure would refuse upstream's name, so no pool has it.
    return `${base.slice(0, MAX_BASE_LENGTH - PREFIX_LENGTH - 1)}-${this.mark}${suffix}`;
  }

  #suffix(family: IpFamily): string {
    return family === 'IPv6' && this.#service.spec.ipFamilies?.length === 2 ? '-IPv6' : '';
  }
}

export function clusterPool({ clusterName }: Config, family: IpFamily): string {
  return family === 'IPv6' ? `${clusterName}-IPv6` : clusterName;
}

export function isClusterPool(config: Config, name: string): boolean {
  return same(name, clusterPool(config, 'IPv4')) || same(name, clusterPool(config, 'IPv6'));
}

export function childId(parent: { id: string }, collection: string, name: string): string {
  return `${parent.id}/${collection}/${name}`;
}

export function frontendId(loadBalancer: { id: string }, { name }: { name: string }): string {
  return childId(loadBalancer, 'frontendIPConfigurations', name);
}

export function poolId(loadBalancer: { id: string }, name: string): string {
  return childId(loadBalancer, 'backendAddressPools', name);
}
