import { groupBy } from '../../../model/collections.js';
import type { DiscoveredResource, Forward } from '../../../model/discovery.js';
import type { Origin } from '../../shared/origin.js';
import type { Operation } from '../actions.js';
import type { Lists } from '../load-balancers/observe/inventory.js';
import type { RuleHandovers } from '../load-balancers/observe/neighbours.js';
import { isLoadBalancerName } from '../load-balancers/plan/names.js';
import { clientRulesOf } from '../load-balancers/plan/node-rules.js';
import { KINDS, type SecurityGroup } from '../load-balancers/plan/resources.js';
import {
  idleMtuRules,
  isBareRuleFrom,
  isClientRule,
  markOf,
  MTU_MARK,
  RULE_KIND,
  ruleId,
} from '../load-balancers/plan/rule-marks.js';
import { describeRule, editRules, type Rule } from '../load-balancers/plan/rules.js';
import { hasClusterTag } from '../tags.js';
import { balancerOf, type Marks, seedOf, standIn } from './marks.js';
import { originOf } from './parts.js';

type Part = DiscoveredResource<Operation>;
type Source = Origin & Pick<DiscoveredResource, 'usedBy'>;

/** The single rules on groups that the cluster shares. A rule has no tags, so it goes by its owner's other parts. */
export class RuleDiscovery {
  readonly #marks: Marks;
  readonly #groups: SecurityGroup[];
  readonly #existing: Set<string | undefined>;
  readonly #byBalancer: Map<string, [Part, ...Part[]]>;
  readonly #generated: Map<string, Part>;

  constructor(lists: Lists, parts: Part[], marks: Marks) {
    this.#marks = marks;
    this.#groups = lists.securityGroups;
    this.#existing = new Set(
      [...lists.networkBalancers, ...lists.classicBalancers].map((each) => each.LoadBalancerName),
    );
    this.#byBalancer = groupBy(parts, ({ owner }) => balancerOf(owner));
    this.#generated = new Map(
      parts.filter(({ resource }) => resource.kind === KINDS.securityGroup).map((find) => [find.resource.id, find]),
    );
  }

  /** The load balancers whose rules may be removed. */
  leaving(): Set<string> {
    const names = this.#groups.flatMap((group) =>
      group.rules.flatMap((rule) => {
        const name = markOf(rule)?.balancer;
        if (name === undefined || this.#marks.live.has(name)) return [];
        const source = this.#sourceOf(group, rule);
        return source && !source.spared && !source.usedBy ? [name] : [];
      }),
    );
    return new Set(names);
  }

  resources(handovers: RuleHandovers): Part[] {
    return this.#groups.flatMap((group) => {
      const resources = new Map<Rule, Part>();
      for (const rule of group.rules) {
        const source = this.#sourceOf(group, rule);
        if (!source) continue;
        const neighbour = handovers.get(ruleId(group, rule))?.balancer;
        const obstacle = neighbour && `The load balancer ${neighbour} needs it too, so it is renamed for that one.`;
        const find = { ...found(group, rule, source), obstacle };
        const isOpen = isClientRule(rule) && !neighbour && this.#marks.mayExpose(find);
        resources.set(rule, isOpen ? { ...find, forwards: [this.#forwardOf(group, rule)] } : find);
      }
      const mtu = group.rules.filter(({ description }) => description === MTU_MARK);
      return [...resources.values(), ...mtu.flatMap((rule) => this.#discoveredMtuRule(group, rule, resources) ?? [])];
    });
  }

  #sourceOf(group: SecurityGroup, rule: Rule): Source | undefined {
    const isClusters = hasClusterTag(group.tags, this.#marks.config);
    const generated = this.#generated.get(rule.source);
    if (generated && isBareRuleFrom(rule, generated.resource.id)) {
      // On any other group, a user may have written the same rule.
      const proof = this.#marks.holderOf(ruleId(group, rule)) ? 'ledger' : isClusters ? generated.proof : undefined;
      return { ...originOf(generated), proof, usedBy: generated.usedBy };
    }
    const name = markOf(rule)?.balancer ?? '';
    if (!isLoadBalancerName(name)) return undefined;
    const parts = this.#byBalancer.get(name);
    const balancer = parts?.find(({ resource }) => resource.name === name);
    if (balancer) return { ...originOf(balancer), proof: balancer.proof && 'UID in its name', usedBy: balancer.usedBy };
    if (this.#existing.has(name)) return undefined;
    const owner = this.#marks.ownerByName(name) ?? parts?.find(({ proof }) => proof)?.owner;
    if (owner) return { owner, proof: 'UID in its name' };
    if (parts) return originOf(parts[0]);
    return isClusters ? { owner: standIn({ seed: seedOf(name) }) } : undefined;
  }

  /** It goes with the last client rule of its range. */
  #discoveredMtuRule(group: SecurityGroup, rule: Rule, resources: Map<Rule, Part>): Part | undefined {
    const clients = group.rules.filter((each) => isClientRule(each) && each.source === rule.source);
    if (clients.length === 0) {
      const id = ruleId(group, rule);
      const holder = this.#marks.holderOf(id);
      if (holder) return found(group, rule, { owner: holder, proof: 'ledger' });
      const owner = standIn({ seed: `${group.id}-${rule.source.replace(/\W/g, '-')}` });
      return hasClusterTag(group.tags, this.#marks.config) ? found(group, rule, { owner }) : undefined;
    }
    const leaving = clients
      .flatMap((each) => resources.get(each) ?? [])
      .filter(
        ({ owner, spared, usedBy, obstacle }) =>
          !spared && !usedBy && !obstacle && !this.#marks.live.has(balancerOf(owner)),
      );
    const last = leaving.find(({ proof }) => !proof) ?? leaving[0];
    return last && leaving.length === clients.length ? found(group, rule, originOf(last)) : undefined;
  }

  /** The rule admits clients to the node port directly too. If the port's new Service needs it, it is renamed. */
  #forwardOf(group: SecurityGroup, rule: Rule): Forward<Operation> {
    const nextOwner = [...this.#marks.live.values()]
      .filter(({ kind, name }) => kind === 'network' && this.#existing.has(name))
      .flatMap(clientRulesOf)
      .find((each) => describeRule(each) === describeRule(rule));
    const idle = idleMtuRules(group.rules.filter((each) => each !== rule));
    const [close] = nextOwner
      ? editRules('handOver', group, [nextOwner])
      : editRules('revoke', group, [rule, ...idle.filter(({ source }) => source === rule.source)]);
    return { nodePort: rule.from ?? 0, close };
  }
}

function found(group: SecurityGroup, rule: Rule, source: Source): Part {
  return { ...source, resource: ruleResource(group, rule) };
}

/** Once a rule is renamed for another load balancer, it is no longer the one that was found. */
export function ruleResource(group: SecurityGroup, rule: Rule): Part['resource'] {
  const [name, mark] = [ruleId(group, rule), markOf(rule)];
  return { kind: RULE_KIND, name, id: mark ? `${name} for ${mark.balancer}` : name };
}
