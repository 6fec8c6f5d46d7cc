import { canonicalIp } from '../../../config/ip.js';
import { KEYS, type Sighting } from '../../../model/census.js';
import { isIgnored, type Service } from '../../../model/objects.js';
import { same } from '../arm/ids.js';
import {
  type Frontend,
  type LoadBalancer,
  poolsOf,
  type PrivateLink,
  type PublicIp,
  type Resource,
  type SecurityGroup,
} from '../arm/resources.js';
import type { Config } from '../config.js';
import { markOn, nameOn } from '../discovery/owners.js';
import { DESTINATION, has, portOf } from '../load-balancers/plan/access.js';
import { configuredBalancers, FRONTEND, KINDS, RULE } from '../load-balancers/plan/context.js';
import { desiredOf } from '../load-balancers/plan/desired.js';
import { frontendsIn } from '../load-balancers/plan/frontends.js';
import { childId, frontendId, INTERNAL_SUFFIX, markIn } from '../load-balancers/plan/names.js';
import { addressIn, publicIpList, whyKept } from '../load-balancers/plan/public-ips.js';
import { usersOf } from '../load-balancers/plan/rules.js';
import { SecurityRules } from '../load-balancers/plan/security-rules.js';
import { signatureOf, signersOf } from '../load-balancers/plan/signatures.js';
import { CLUSTER_NAME, CLUSTER_TAG, OWNER_SERVICE, servicesIn, tagOf } from '../tags.js';
import type { Groups } from './groups.js';

export const SECURITY_RULE = 'security rule';

export interface AzureSighting extends Sighting {
  /** The IDs of the load-balancing rules that carry its traffic. Missing if it is on no load balancer. */
  rules?: string[];
  /** As it was read, unless it is an entry. */
  resource?: Resource;
  /** Set for an address in a security group. `forwarders` are the marks of the rules that lead to a Node's port. */
  entry?: { group: string; address: string; forwarders: string[] };
}

type Origin = Pick<Sighting, 'service' | 'cluster'>;

export function keysFor(config: Config, services: Service[]): string[] {
  return services
    .filter(({ spec }) => spec.type === 'LoadBalancer')
    .flatMap((service) => {
      const desired = desiredOf(service, config);
      const pins = Object.values(desired.pins);
      return [
        ...pins.flatMap(({ address }) => (address ? KEYS.address(address) : [])),
        ...pins.flatMap(({ publicIpName: name }) => (name ? KEYS.id(`${publicIpList(config, desired)}/${name}`) : [])),
        ...(service.spec.ports ?? []).map(({ nodePort }) => nodePortKey(String(nodePort))),
        // An ignored Service keeps the public IPs that are tagged with its name.
        ...(isIgnored(service) ? [nameKey(config.clusterName, desired.name)] : []),
      ];
    });
}

function nodePortKey(port: string): string {
  return `node port ${port}`;
}

function nameKey(cluster: string | undefined, service: string): string {
  return `name ${cluster} ${service}`.toLowerCase();
}

function markKey(mark: string): string {
  return KEYS.service(mark.slice(1));
}

export function sightingsIn(groups: Groups, configs: Config[]): AzureSighting[] {
  const survey = new Survey(groups, configs);
  return [
    ...survey.balanced,
    ...groups.links.flatMap((link) => survey.link(link) ?? []),
    ...groups.publicIps.flatMap((publicIp) => survey.publicIp(publicIp) ?? []),
    ...groups.securityGroups.flatMap((group) => [...survey.entries(group), ...survey.oldRules(group)]),
  ];
}

class Survey {
  /** The load balancers, and the Services' entries in them. */
  readonly balanced: AzureSighting[];
  readonly #groups: Groups;
  readonly #configs: Config[];
  /** These two are by lower-case ID. */
  readonly #publicIps: ReadonlyMap<string, PublicIp>;
  readonly #frontends = new Map<string | undefined, AzureSighting>();
  /** Every frontend's address, with its sighting if a CCM made it. */
  readonly #addresses = new Map<string | undefined, AzureSighting | undefined>();
  /** By mark. Entries take no tags, so a public IP or a Private Link Service speaks for them. */
  readonly #tagged: ReadonlyMap<string | undefined, Origin>;

  constructor(groups: Groups, configs: Config[]) {
    this.#groups = groups;
    this.#configs = configs;
    this.#publicIps = new Map(groups.publicIps.map((each) => [each.id.toLowerCase(), each]));
    this.#tagged = new Map([...groups.links, ...groups.publicIps].map((each) => [markOn(each), originOn(each)]));
    for (const frontend of groups.balancers.flatMap(frontendsIn))
      this.#addresses.set(this.#addressOf(frontend), undefined);
    this.balanced = groups.balancers.filter(groups.isInScope).flatMap((balancer) => this.#balancer(balancer));
  }

  link(link: PrivateLink): AzureSighting | undefined {
    if (tagOf(link, OWNER_SERVICE) === undefined) return undefined;
    const [frontend] = link.properties.loadBalancerFrontendIpConfigurations ?? [];
    return this.#onFrontend(KINDS.privateLink, link, frontend?.id, []);
  }

  publicIp(publicIp: PublicIp): AzureSighting | undefined {
    const { ipConfiguration, natGateway } = publicIp.properties;
    const services = servicesIn(publicIp);
    const clusterName = tagOf(publicIp, ...CLUSTER_NAME);
    // Upstream's old key is `service`, which people use too.
    const isMade = services.length > 0 && (clusterName ?? markOn(publicIp)) !== undefined;
    if (!isMade || natGateway || whyKept(publicIp, {})) return undefined;
    const keys = [
      KEYS.address(addressIn(publicIp) ?? publicIp.id),
      ...services.map((name) => nameKey(clusterName, name)),
    ];
    return this.#onFrontend(KINDS.publicIp, publicIp, ipConfiguration?.id, keys);
  }

  /** Services and clusters share a security group's rules, and own the addresses in them. */
  entries(group: SecurityGroup): AzureSighting[] {
    const rules = new SecurityRules(group);
    const direct = this.#groups.balancers.flatMap((balancer) =>
      (balancer.properties.loadBalancingRules ?? [])
        .filter(({ properties }) => !properties.enableFloatingIP)
        .map((rule) => ({ rule, balancer })),
    );
    return rules.destinations.filter(canonicalIp).flatMap((address): AzureSighting[] => {
      const named = (
        name: string,
        forwarders: string[] = [],
      ): Pick<AzureSighting, 'kind' | 'name' | 'id' | 'entry'> => ({
        kind: DESTINATION,
        name: `${name} in ${group.name}`,
        id: childId(group, 'destinations', name),
        entry: { group: group.id.toLowerCase(), address, forwarders },
      });
      const publicIp = this.#groups.publicIps.find((each) => addressIn(each) === address);
      if (
        this.#addresses.has(address) ||
        publicIp?.properties.ipConfiguration ||
        (publicIp && this.publicIp(publicIp))
      ) {
        const whole = this.#addresses.get(address) ?? (publicIp && this.publicIp(publicIp));
        if (!whole) return [];
        const { service, cluster, rules: carriers } = whole;
        return [{ ...named(address), service, cluster, rules: carriers, keys: [...whole.keys, KEYS.id(whole.id)] }];
      }
      // It is a Node's, or one that has been released.
      const ports = new Map(rules.portsAt(address).map((port) => [`${port.protocol}-${port.port}`, port]));
      if (ports.size === 0) return [{ ...named(address), cluster: {}, keys: [KEYS.address(address)] }];
      return [...ports].flatMap(([label, port]): AzureSighting[] => {
        const forwarding = direct.filter(({ rule }) => has([portOf(rule)], port));
        const marks = forwarding.flatMap(({ rule }) => markIn(rule) ?? []);
        if (marks.length < forwarding.length) return [];
        const [first] = forwarding;
        return [
          {
            ...named(`${address}-${label}`, marks),
            ...(first ? this.#originOf(first.rule, first.balancer) : { cluster: {} }),
            keys: [KEYS.address(address), nodePortKey(port.port), ...marks.map(markKey)],
            rules: first && forwarding.map(({ rule, balancer }) => ruleId(balancer, rule)),
          },
        ];
      });
    });
  }

  /** Upstream wrote one rule per Service until 1.28. */
  oldRules(group: SecurityGroup): AzureSighting[] {
    return (group.properties.securityRules ?? []).flatMap(({ name }) => {
      const mark = markIn({ name });
      if (!mark) return [];
      const home = this.balanced.find((each) => each.kind === FRONTEND && each.keys.includes(markKey(mark)));
      // Its load balancer is in another resource group, or its frontend is one that the user needs.
      if (!home && this.#groups.balancers.flatMap(frontendsIn).some((one) => markIn(one) === mark)) return [];
      const { service, cluster } = home ?? this.#tagged.get(mark) ?? { cluster: {} };
      const id = childId(group, 'securityRules', name);
      return [{ kind: SECURITY_RULE, name, id, service, cluster, keys: [markKey(mark)], rules: home?.rules }];
    });
  }

  #balancer(balancer: LoadBalancer): AzureSighting[] {
    const { loadBalancingRules = [], probes = [] } = balancer.properties;
    const rulesAmong = (entries: { name: string }[]): string[] =>
      loadBalancingRules.filter((rule) => entries.includes(rule)).map((rule) => ruleId(balancer, rule));
    const entryOf = (kind: string, id: string, entry: { name: string }, users: { name: string }[]): AzureSighting[] => {
      const marks = [entry, ...users].map(markIn);
      // What a rule of the user's needs is the user's.
      if (!marks.every((mark) => mark !== undefined)) return [];
      const name = `${balancer.name}/${entry.name}`;
      return [
        { kind, name, id, ...this.#originOf(entry, balancer), keys: marks.map(markKey), rules: rulesAmong(users) },
      ];
    };
    const frontends = frontendsIn(balancer).flatMap((frontend) => {
      const [id, address] = [frontendId(balancer, frontend), this.#addressOf(frontend)];
      const shown = [
        address && KEYS.address(address),
        frontend.properties.publicIPAddress && KEYS.id(frontend.properties.publicIPAddress.id),
      ];
      return entryOf(FRONTEND, id, frontend, usersOf(balancer, frontend)).map((entry) => {
        const sighting = { ...entry, keys: [...entry.keys, ...shown.flatMap((key) => key || [])] };
        this.#frontends.set(id.toLowerCase(), sighting);
        this.#addresses.set(address, sighting);
        return sighting;
      });
    });
    const entries = [
      ...loadBalancingRules.flatMap((rule) => entryOf(RULE, ruleId(balancer, rule), rule, [rule])),
      ...probes.flatMap((probe) => {
        const id = childId(balancer, 'probes', probe.name);
        return entryOf(
          'probe',
          id,
          probe,
          loadBalancingRules.filter(({ properties }) => same(properties.probe?.id, id)),
        );
      }),
      ...frontends,
    ];
    const isPreconfigured = this.#specsOf(balancer).some((spec) => spec.isPreconfigured);
    const [first] = frontends;
    if (!first || frontends.length < frontendsIn(balancer).length || isPreconfigured) return entries;
    if (hasUsersPool(balancer, first.cluster.name)) return entries;
    const whole = {
      kind: KINDS.loadBalancer,
      name: balancer.name,
      id: balancer.id,
      cluster: { uid: tagOf(balancer, CLUSTER_TAG), name: first.cluster.name },
      keys: entries.flatMap(({ id, keys }) => [KEYS.id(id), ...keys]),
      rules: rulesAmong(loadBalancingRules),
      resource: balancer,
    };
    return [whole, ...entries];
  }

  /** Undefined if it is attached to what no CCM made, or if neither it nor that is in the clusters' groups. */
  #onFrontend(kind: string, resource: Resource, user: string | undefined, keys: string[]): AzureSighting | undefined {
    const home = this.#frontends.get(user?.toLowerCase());
    if (!home && (user !== undefined || !this.#groups.isInScope(resource))) return undefined;
    const mark = markOn(resource);
    return {
      kind,
      name: resource.name,
      id: resource.id,
      ...originOn(resource),
      keys: [...keys, ...(mark ? [markKey(mark)] : []), ...(home ? [...home.keys, KEYS.id(home.id)] : [])],
      rules: home?.rules,
      resource,
    };
  }

  #originOf(entry: { name: string }, balancer: LoadBalancer): Origin {
    const mark = markIn(entry) ?? '';
    const { service, cluster = {} } = this.#tagged.get(mark) ?? {};
    const { name: own } = balancer;
    const name =
      cluster.name ??
      this.#specsOf(balancer)[0]?.clusterName ??
      (own.endsWith(INTERNAL_SUFFIX) ? own.slice(0, -INTERNAL_SUFFIX.length) : own);
    return { service, cluster: { uid: cluster.uid ?? signersOf(balancer).get(signatureOf(mark)), name } };
  }

  #specsOf(balancer: LoadBalancer): { clusterName: string; isPreconfigured: boolean }[] {
    return this.#configs.flatMap((config) =>
      configuredBalancers(config)
        .filter(({ id }) => same(id, balancer.id))
        .map(({ isPreconfigured }) => ({ clusterName: config.clusterName, isPreconfigured })),
    );
  }

  #addressOf({ properties: { publicIPAddress, privateIPAddress } }: Frontend): string | undefined {
    const publicIp = this.#publicIps.get(publicIPAddress?.id.toLowerCase() ?? '');
    return publicIp ? addressIn(publicIp) : canonicalIp(privateIPAddress ?? '');
  }
}

/** A CCM's pools are named after its cluster, or have one of its rules. */
function hasUsersPool({ properties }: LoadBalancer, clusterName: string | undefined): boolean {
  const used = (properties.loadBalancingRules ?? []).flatMap(poolsOf);
  const made = [clusterName, `${clusterName}-IPv6`, ...used];
  return (properties.backendAddressPools ?? []).some(({ name }) => !made.some((one) => same(one, name)));
}

function ruleId(balancer: LoadBalancer, { name }: { name: string }): string {
  return childId(balancer, 'loadBalancingRules', name);
}

function originOn(resource: Resource): Origin {
  return {
    service: nameOn(resource),
    cluster: { uid: tagOf(resource, CLUSTER_TAG), name: tagOf(resource, ...CLUSTER_NAME) },
  };
}
