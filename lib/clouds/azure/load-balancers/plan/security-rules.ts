import { createHash } from 'node:crypto';
import { canonicalIp, familyOf } from '../../../../config/ip.js';
import { groupBy, sameSet } from '../../../../model/collections.js';
import { type DiffLine, removed } from '../../../shared/diff.js';
import { same, startsWith } from '../../arm/ids.js';
import { type SecurityGroup, type SecurityRule, withProperties } from '../../arm/resources.js';
import { lookupBy, memo } from '../../memo.js';
import { refused } from './service-plan.js';

const MANAGED_PREFIX = 'k8s-azure-lb';
const PRIORITIES = { first: 500, last: 4095 };
const MAX_RULES = 1000;
const MAX_ADDRESSES = 4000;

export interface Port {
  protocol: string;
  port: string;
}

export interface Grant extends Port {
  sources: string[];
  /** Grants share a rule only if they have the same one, besides the same protocol and sources. */
  bundle?: string;
}

/** Who may reach one address. */
export interface Access {
  grants: Grant[];
  /** On every port. */
  deniesOthers: boolean;
  /** The ports on which others are denied, at an address that has other uses too. */
  denied: Port[];
}

/** One thing that an address allows or denies. */
type Clause = Omit<DiffLine, 'sign'>;

interface Entry {
  rule: SecurityRule;
  /** As written, by canonical address. Missing on a rule that is not managed. */
  destinations?: Map<string, string>;
  isEdited?: boolean;
}

const spellingsIn = memo((rule: SecurityRule) =>
  destinationsIn(rule).map((text) => [text.includes(':') ? (canonicalIp(text) ?? text) : text, text] as const),
);

const byDestination = lookupBy((rule: SecurityRule) =>
  isManaged(rule) ? spellingsIn(rule).map(([address]) => address) : [],
);

function ruleName(verb: string, family: string, protocol: string, sources: string[], ports: string[]): string {
  const key = [protocol, sources.toSorted().join(','), ports.toSorted().join(',')].join('_');
  return `${MANAGED_PREFIX}_${verb}_${family}_${createHash('md5').update(key).digest('hex')}`;
}

function ruleKeyOf({ bundle, protocol, sources }: Grant): string {
  return [bundle, protocol, ...sources.toSorted()].join();
}

/** Splitting a rule repeats its sources, for which a full group has no room, and that must not keep a port open. */
function inPlaceIfOnlyFewer(wanted: Grant[], current: Grant[]): Grant[] {
  const effectKey = (grant: Grant): string => `${grant.port} ${ruleKeyOf({ ...grant, bundle: '' })}`.toLowerCase();
  const bundles = new Map(current.map((grant) => [effectKey(grant), grant.bundle]));
  if (!wanted.every((grant) => bundles.has(effectKey(grant)))) return wanted;
  return wanted.map((grant) => ({ ...grant, bundle: bundles.get(effectKey(grant)) }));
}

/** A security group seen by destination. Services share rules, so each owns addresses in them and never a rule. */
export class SecurityRules {
  readonly diff: DiffLine[] = [];
  readonly #group: SecurityGroup;
  /** Most Services change nothing, so the rules are copied only for an edit. */
  #copies: Entry[] | undefined;

  constructor(group: SecurityGroup) {
    this.#group = group;
  }

  get #entries(): Entry[] {
    return (this.#copies ??= (this.#group.properties.securityRules ?? []).map((rule) => ({
      rule,
      destinations: isManaged(rule) ? new Map(spellingsIn(rule)) : undefined,
    })));
  }

  get destinations(): string[] {
    return [...new Set(this.#entries.flatMap(({ destinations }) => [...(destinations?.keys() ?? [])]))];
  }

  accessTo(address: string): Access {
    const rules =
      this.#copies?.filter(({ destinations }) => destinations?.has(address)).map(({ rule }) => rule) ??
      byDestination(this.#group.properties.securityRules, address);
    const entriesThat = (access: string): Grant[] =>
      rules
        .filter(({ properties }) => same(properties.access, access))
        .flatMap((rule) =>
          portsIn(rule).map((port) => ({
            protocol: rule.properties.protocol,
            port,
            sources: sourcesIn(rule),
            bundle: rule.name,
          })),
        );
    const denials = entriesThat('Deny');
    return {
      grants: entriesThat('Allow'),
      deniesOthers: denials.some(({ port }) => port === '*'),
      denied: denials.filter(({ port }) => port !== '*'),
    };
  }

  /** Those that any rule names for the address. */
  portsAt(address: string): Port[] {
    const { grants, denied } = this.accessTo(address);
    return [...grants, ...denied];
  }

  /** Priorities and the split into rules depend on history, so nothing is touched while the effect is the same. */
  set(address: string, access: Access): void {
    const current = this.accessTo(address);
    const [before, after] = [describe(current), describe(access)];
    const effectsOf = (clauses: Clause[]): string[] => clauses.map(({ text }) => text.toLowerCase());
    if (sameSet(effectsOf(before), effectsOf(after))) return;
    const linesFor = (sign: DiffLine['sign'], clauses: Clause[], others: Clause[]): DiffLine[] =>
      clauses
        .filter(({ text }) => !others.some((other) => other.text === text))
        .map(({ text, about }) => ({ sign, text: `${text} to ${address}`, about }));
    this.diff.push(...linesFor('-', before, after), ...linesFor('+', after, before));
    const allowed = inPlaceIfOnlyFewer(access.grants, current.grants);
    for (const entry of this.#entries) if (entry.destinations?.delete(address)) entry.isEdited = true;
    const family = familyOf(address);
    const denials = access.denied.map(({ protocol, port }): Grant => ({ protocol, port, sources: ['*'] }));
    for (const [verb, all] of Object.entries({ Allow: allowed, Deny: denials }))
      for (const grants of groupBy(all, ruleKeyOf).values()) {
        const [{ protocol }] = grants;
        const sources = grants[0].sources.toSorted();
        const ports = [...new Set(grants.map(({ port }) => port))].toSorted();
        const source = sources.length === 1 ? { sourceAddressPrefix: sources[0] } : { sourceAddressPrefixes: sources };
        this.#join(address, ruleName(verb.toLowerCase(), family, protocol, sources, ports), {
          access: verb,
          protocol,
          ...source,
          destinationPortRanges: ports,
        });
      }
    const denial = { access: 'Deny', protocol: '*', sourceAddressPrefix: '*', destinationPortRange: '*' };
    if (access.deniesOthers) this.#join(address, `${MANAGED_PREFIX}_deny-all_${family}`, denial);
  }

  drop(isDropped: (rule: SecurityRule) => boolean): void {
    for (const { rule } of this.#entries) if (isDropped(rule)) this.diff.push(removed(`rule ${rule.name}`));
    this.#copies = this.#entries.filter(({ rule }) => !isDropped(rule));
  }

  /** Throws if it has grown past what Azure allows. */
  result(): SecurityGroup {
    const securityRules = this.#entries.flatMap(({ rule, destinations, isEdited }) => {
      if (!isEdited || !destinations) return [rule];
      // Upstream would write the group again to sort them.
      const addresses = [...destinations.values()].toSorted();
      const [one, several] = addresses.length === 1 ? [addresses[0], undefined] : [undefined, addresses];
      return addresses.length > 0
        ? [withProperties(rule, { destinationAddressPrefix: one, destinationAddressPrefixes: several })]
        : [];
    });
    const limits = [
      ['rules', MAX_RULES, (rule: SecurityRule) => [rule.name]],
      ['source addresses', MAX_ADDRESSES, sourcesIn],
      ['destination addresses', MAX_ADDRESSES, destinationsIn],
    ] as const;
    for (const [what, limit, itemsOf] of limits) {
      const allowed = Math.max(limit, this.#group.properties.securityRules?.flatMap(itemsOf).length ?? 0);
      if (securityRules.flatMap(itemsOf).length > allowed)
        throw this.#full(`more than the ${limit} ${what} that Azure allows`);
    }
    return withProperties(this.#group, { securityRules });
  }

  #join(address: string, name: string, shape: Omit<SecurityRule['properties'], 'priority' | 'direction'>): void {
    const found = this.#entries.find(({ rule }) => same(rule.name, name));
    if (found && !found.destinations)
      throw refused(
        'SecurityRuleTaken',
        `The security rule ${name} has been moved out of the priorities 500 to 4096. Move it back, or rename it.`,
      );
    const priority = found?.rule.properties.priority ?? this.#freePriority(shape.access === 'Deny');
    const rule = { name, properties: { priority, direction: 'Inbound', sourcePortRange: '*', ...shape } };
    const entry: Entry = found ?? { rule, destinations: new Map<string, string>() };
    if (!found) this.#entries.push(entry);
    // Its name says what it allows, so a rule that has been edited by hand is put right.
    else if (effectOf(found.rule) !== effectOf(rule)) found.rule = rule;
    entry.destinations?.set(address, address);
    entry.isEdited = true;
  }

  #freePriority(fromTheEnd: boolean): number {
    const inbound = this.#entries.filter(({ rule }) => same(rule.properties.direction, 'Inbound'));
    const taken = new Set(inbound.map(({ rule }) => rule.properties.priority));
    const { first, last } = PRIORITIES;
    for (let step = 0; step <= last - first; step++) {
      const priority = fromTheEnd ? last - step : first + step;
      if (!taken.has(priority)) return priority;
    }
    throw this.#full('no free priority');
  }

  #full(what: string): Error {
    return refused(
      'SecurityGroupFull',
      `The network security group ${this.#group.name} would have ${what}. Remove rules that are no longer used, or merge source ranges.`,
    );
  }
}

function isManaged({ name, properties: { priority, direction } }: SecurityRule): boolean {
  return startsWith(name, MANAGED_PREFIX) && priority >= PRIORITIES.first && same(direction, 'Inbound');
}

/** Whether a line takes an allow rule away or adds a deny rule. */
export function keepsClientsOut({ sign, about }: DiffLine): boolean {
  return sign === (about === 'deny-rule' ? '+' : '-');
}

function describe({ grants, deniesOthers, denied }: Access): Clause[] {
  const allowed = grants.flatMap(({ protocol, port, sources }) =>
    sources.map((source) => `allow ${protocol} ${port} from ${source}`),
  );
  const denials = denied.map(({ protocol, port }) => `deny ${protocol} ${port} from all else`);
  if (deniesOthers) denials.push('deny all else');
  return [
    ...[...new Set(allowed)].map((text) => ({ text })),
    ...[...new Set(denials)].map((text): Clause => ({ text, about: 'deny-rule' })),
  ];
}

function effectOf(rule: SecurityRule): string {
  return [rule.properties.access, rule.properties.protocol, ...sourcesIn(rule).toSorted(), ...portsIn(rule).toSorted()]
    .join()
    .toLowerCase();
}

function either(one: string | undefined, several: string[] = []): string[] {
  return one ? [one, ...several] : several;
}

function sourcesIn({ properties }: SecurityRule): string[] {
  return either(properties.sourceAddressPrefix, properties.sourceAddressPrefixes);
}

function destinationsIn({ properties }: SecurityRule): string[] {
  return either(properties.destinationAddressPrefix, properties.destinationAddressPrefixes);
}

function portsIn({ properties }: SecurityRule): string[] {
  return either(properties.destinationPortRange, properties.destinationPortRanges);
}
